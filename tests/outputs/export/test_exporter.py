import errno
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from erdesk import ErdeskError, Job, Workspace
from erdesk.columnar.cells import escape_formulas
from erdesk.outputs.writers import xlsx
from erdesk.outputs.writers.table import write_table

SHOP = """
    id,first_name,last_name,email,phone,street,zip,opt_in,source
    a1,Gerald,Whitcombe,gwhitcombe@example.com,804-555-0139,16 Foundry Lane,23220,yes,web
    b1,Gerald,Whitcombe,skatepark@example.net,804-555-0139,16 Foundry Lane,23220,yes,=1+1
    c1,Zoë,Parekh,zoe@example.com,732-555-0152,,08817,yes,
    c2,Zoë,Parekh,zoe@example.com,732-555-0152,8 Linden Ave,08817,,till
"""
EXPECTED_HEADERS = {
    "cleaned": "entity_id,first_name,last_name",
    "lookup": "source,record_key,entity_id,match_status,confidence,group_size,evidence",
    "review": "case_id,rank,reasons,record_ref,source,record_key,entity_id,verdict,part,note,id",
    "edges": "source_a,key_a,source_b,key_b,signal,weight",
    "provenance": "entity_id,column,value,source,record_key,rule",
    "relationships": "from_entity,to_entity,type,evidence",
    "projections": "projection,group_id,entity_id",
    "audience": "entity_id,first_name,last_name,email",
}


def read_files(directory):
    return {
        path.relative_to(directory): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


def test_default_files_have_their_columns_and_count_the_open_cases(shop):
    report = shop.workspace.export(shop.output_directory)
    for name, header in EXPECTED_HEADERS.items():
        assert (
            (shop.output_directory / f"{name}.csv").read_text("utf-8").startswith("\ufeff" + header)
        )
    assert (
        report.open_case_count == len({row["case_id"] for row in shop.export_rows("review")}) == 1
    )
    assert "1 case is still open" in report.summary()
    assert [row["source_source"] for row in shop.export_rows("lookup")] == [
        "web",
        "'=1+1",
        "",
        "till",
    ]


def test_the_weights_of_a_pair_sum_to_its_score(shop):
    result = shop.workspace.resolver.result
    [link] = result.explain_pairs(
        [tuple(result.record_set.find_indices([shop.get_refs()["c1"], shop.get_refs()["c2"]]))]
    )
    weights = [float(row["weight"]) for row in shop.export_rows("edges") if row["key_a"][0] == "c"]
    assert sum(weights) == pytest.approx(link.score, abs=0.01)


@pytest.mark.parametrize("format", ["csv", "parquet", "xlsx"])
def test_the_same_state_gives_the_same_bytes_even_without_the_cache(
    shop, tmp_path, run_cli, format
):
    shop.workspace.export(tmp_path / "one", only="all", format=format)
    shop.workspace.close()
    options = "-w", shop.workspace.directory, "--only", "all", "--format", format
    run_cli("export", *options, "--out", tmp_path / "two")
    (shop.workspace.directory / "data.duckdb").unlink()
    run_cli("export", *options, "--out", tmp_path / "three")
    assert read_files(tmp_path / "one") == read_files(tmp_path / "two") != {}
    assert read_files(tmp_path / "one") == read_files(tmp_path / "three")


def test_parquet_and_the_workbook_keep_cells_as_they_came(shop):
    shop.workspace.export(shop.output_directory, format="parquet")
    assert (
        pq.read_table(shop.output_directory / "lookup.parquet")["source_source"][1].as_py()
        == "=1+1"
    )
    shop.workspace.export(shop.output_directory, format="xlsx")
    workbook = CalamineWorkbook.from_path(shop.output_directory / "erdesk.xlsx")
    assert set(EXPECTED_HEADERS) <= set(workbook.sheet_names)
    cells = {
        cell
        for row in workbook.get_sheet_by_name("lookup", load_merged_cells=False).to_python()
        for cell in row
    }
    assert {"08817", "=1+1", "Zoë", 2} <= cells


def test_a_long_table_continues_in_another_sheet_and_special_characters_round_trip(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(xlsx, "MAX_DATA_ROWS", 3)
    cells = [" a<b>&", "bell\x07", "_x0041_", "two\r\nlines"]
    write_table(tmp_path / "t.xlsx", [pa.table({"x": cells[:2]}), pa.table({"x": cells[2:]})])
    workbook = CalamineWorkbook.from_path(tmp_path / "t.xlsx")
    sheets = [
        workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in workbook.sheet_names
    ]
    assert sheets == [[["x"], [cells[0]], [cells[1]]], [["x"], [cells[2]], [cells[3]]]]
    with pytest.raises(ErdeskError, match="32,767"):
        write_table(tmp_path / "t.xlsx", pa.table({"x": ["y" * 40_000]}))


def test_only_formulas_are_escaped():
    formulas = [
        "=1+1",
        " \t=A1",
        "@SUM(4+5)",
        "+ABS(7)",
        "-2+LEN(A1)",
        "-2+3",
        "+A1",
        "+cmd|' /C x'!A0",
        "＝1",
    ]
    non_formulas = [
        "+1 415 555 0100",
        "+44 (0)20 7946-0958 x12",
        "-12.50",
        "-1.5E+10",
        "@maya",
        "-",
        "- note",
        "a=b",
        "",
    ]
    assert (
        escape_formulas(pa.array(formulas + non_formulas)).to_pylist()
        == ["'" + formula for formula in formulas] + non_formulas
    )


@given(st.lists(st.lists(st.text('ab,";\t\r\n é', max_size=5), min_size=2, max_size=2), max_size=5))
def test_any_cells_round_trip_through_csv(tmp_path_factory, rows):
    import csv

    path = tmp_path_factory.getbasetemp() / "any.csv"
    columns = [pa.array([row[index] for row in rows], pa.string()) for index in (0, 1)]
    write_table(path, pa.table(columns, ["x,", "y"]))
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file, strict=True)) == [["x,", "y"], *rows]


def test_per_source_exports_keep_the_source_columns(harness):
    harness.load_entities(shop=SHOP, news="id,Name,E-mail\nc3,Zoë Parekh,zoe@example.com\n")
    assert harness.export_rows("with_ids/news") == [
        {
            "id": "c3",
            "Name": "Zoë Parekh",
            "E-mail": "zoe@example.com",
            "entity_id": harness.get_ids()["c1"],
        }
    ]
    rows = harness.export_rows("deduplicated/shop")
    assert [row["id"] for row in rows] == ["a1", "b1", "c2"]
    assert ",".join(rows[0]) == SHOP.split()[0]
    assert len(harness.export_rows("deduplicated/news")) == 1


def test_retired_ids_and_an_earlier_state(shop):
    before = shop.get_ids()
    first = shop.export_rows("cleaned")
    shop.workspace.decisions.decide("keep", [[shop.get_refs()["a1"], shop.get_refs()["b1"]]])
    shop.outputs.entities.override(before["c1"], "first_name", "Zo")
    after = shop.load_and_resolve(shop=SHOP.replace("Linden", "Larch")).get_ids()
    [retired] = shop.export_rows("retired_ids")
    assert {retired["entity_id"], retired["successor_id"]} == {before["a1"], before["b1"]}
    assert shop.outputs.entities.entity(retired["entity_id"]).entity_id == after["a1"]
    assert shop.export_rows("cleaned", as_of=1) == first
    assert {
        row["record_key"]: row["entity_id"] for row in shop.export_rows("lookup", as_of="1")
    } == before
    assert shop.export_rows("cleaned", as_of=date.max.replace(year=2999)) == shop.export_rows(
        "cleaned"
    )
    assert [row["end_cause"] for row in shop.export_rows("membership") if row["end"]] == ["review"]
    with pytest.raises(ErdeskError, match="only exported as it stands now"):
        shop.workspace.export(shop.output_directory, only="audience", as_of=1)


def test_a_source_file_is_never_overwritten(harness):
    source = harness.write("out/lookup.csv", SHOP)
    harness.workspace.load(source, key="id")
    harness.workspace.resolve()
    before = read_files(harness.output_directory)
    with pytest.raises(ErdeskError, match="would overwrite"):
        harness.workspace.export(harness.output_directory / ".." / "out")
    assert read_files(harness.output_directory) == before


@pytest.mark.parametrize("fault", ["cancelled", "disk full", "file in use"])
def test_a_failed_export_leaves_the_previous_export_intact(shop, monkeypatch, fault):
    shop.workspace.export(shop.output_directory)
    before = read_files(shop.output_directory)
    shop.load_and_resolve(shop=SHOP.replace("Zoë", "Zara"))
    replace = Path.replace

    def on_progress(stage, fraction):
        if "edges" in stage and fault == "cancelled":
            job.cancel()
        elif "edges" in stage and fault == "disk full":
            raise OSError(errno.ENOSPC, "No space left on device")

    def replace_unless_locked(path, target):
        if path == shop.output_directory / "edges.csv":
            raise PermissionError(errno.EACCES, "Access is denied", str(path))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    with pytest.raises(
        ErdeskError,
        match={"cancelled": "Cancelled", "disk full": "No space"}.get(fault, "edges.csv open"),
    ):
        shop.workspace.export(shop.output_directory, job=(job := Job(on_progress)))
    assert read_files(shop.output_directory) == before
    assert not [path for path in shop.output_directory.iterdir() if path.is_dir()]


@pytest.mark.parametrize("options", [{"format": "parquet"}, {"as_of": 1}])
def test_no_stale_audience_is_left_beside_newer_files(shop, options):
    shop.workspace.export(shop.output_directory)
    user_file = shop.write("out/audience_notes.csv", "who,why\n")
    shop.load_and_resolve(shop=SHOP.replace("08817,yes", "08817,no"))
    report = shop.workspace.export(shop.output_directory, **options)
    assert list(shop.output_directory.glob("audience*.csv")) == [user_file]
    assert "Removed the out-of-date audience.csv" in report.summary()


def test_an_earlier_audience_is_brought_up_to_date_by_any_export(harness):
    assert harness.load_entities(shop=SHOP).export_audience() == "abc"
    harness.load_entities(shop=SHOP.replace("08817,yes", "08817,no")).export_rows("lookup")
    assert len(harness.read(harness.output_directory / "audience.csv")) == 2


def test_unknown_consent_values_and_rule_columns_are_reported(harness):
    workspace = harness.load_and_resolve(shop=SHOP.replace("08817,,", "08817,weekly,")).workspace
    workspace.recipe.update(lambda recipe: recipe.copy_with(outputs={"rules": {"emial": "all"}}))
    notes = " ".join(workspace.export(harness.output_directory).notes)
    assert "“weekly”" in notes
    assert "Did you mean “email”" in notes


@pytest.mark.parametrize("preset", ["people", "businesses"])
def test_a_workspace_with_nothing_in_it_exports(harness, preset):
    harness.load_and_resolve(preset, blank="id,name,email,opt_in\na1,,,\n")
    report = harness.workspace.export(harness.output_directory, only="all")
    assert report.row_counts["cleaned"] == report.row_counts["lookup"] == 1
    assert len(harness.outputs.entities.listing().page()) == 1


def test_invalid_arguments_are_named_in_errors(shop):
    file = shop.write("file", "")
    for directory, options, message in [
        (shop.output_directory, {"only": "lokup"}, "Did you mean “lookup”"),
        (shop.output_directory, {"format": "pdf"}, "not a format"),
        (shop.output_directory, {"as_of": 9}, "no run 9"),
        (file, {}, "is a file"),
        (shop.workspace.directory / "sources", {}, "part of a workspace"),
    ]:
        with pytest.raises(ErdeskError, match=message):
            shop.workspace.export(directory, **options)


def test_a_source_is_still_protected_after_its_directory_has_moved(tmp_path, write_source):
    source = write_source("before/cleaned.csv", "id,name\n1,Ann Poe\n")
    with Workspace(source.parent / "workspace") as workspace:
        workspace.load(source)
        workspace.resolve()
    moved = source.parent.rename(tmp_path / "after")
    with Workspace(moved / "workspace") as workspace, pytest.raises(ErdeskError, match="source"):
        workspace.export(moved)
    assert (moved / "cleaned.csv").read_text() == "id,name\n1,Ann Poe\n"
