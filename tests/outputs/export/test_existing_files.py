"""erdesk overwrites or removes only a file that it wrote and that is unmodified."""

import json
import shutil
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest

from erdesk import ErdeskError
from erdesk.outputs.export import previous_export
from erdesk.storage import publishing
from erdesk.storage.manifest import MANIFEST_NAME
from erdesk.storage.publishing import publish_files
from tests.outputs.export.test_exporter import SHOP, read_files

NEXT_MONTH = SHOP.replace("08817,yes", "08817,no")
NEWS = "id,Name,E-mail\nc3,Zoë Parekh,zoe@example.com\n"


def list_names(directory):
    return {path.as_posix() for path in read_files(directory)} - {MANIFEST_NAME}


@pytest.fixture
def resolve(run_cli, write_source, tmp_path):
    def resolve(text, *options, workspace="w"):
        source = write_source("in/shop.csv", text)
        return run_cli("resolve", source, "-w", tmp_path / workspace, *options)

    return resolve


@pytest.mark.parametrize("cells", [b",keep,,,a1", b",,,ask Bo,a1"], ids=["verdict", "note"])
@pytest.mark.parametrize("workspace", ["w", "another"])
def test_a_filled_in_sheet_is_kept(resolve, tmp_path, cells, workspace):
    resolve(SHOP, "--out", output := tmp_path / "out")
    blank = (sheet := output / "review.csv").read_bytes()
    sheet.write_bytes(filled := blank.replace(b",,,,a1", cells))
    assert filled != blank
    printed = resolve(NEXT_MONTH, "--out", output, workspace=workspace).out
    assert "Kept the earlier review.csv as review (kept).csv" in printed
    assert [path.read_bytes() for path in output.glob("*(*")] == [filled]


@pytest.mark.parametrize("name", ["cleaned.csv", "cleaned.parquet", "erdesk.xlsx"])
def test_a_users_own_file_is_kept_each_time(shop, name):
    for text in "first", "second":
        path = shop.write(f"out/{name}", text)
        shop.workspace.export(shop.output_directory, format=path.suffix[1:])
    assert not shop.workspace.export(shop.output_directory, format=path.suffix[1:]).changes.renamed
    assert path.with_stem(f"{path.stem} (kept)").read_text() == "first"
    assert path.with_stem(f"{path.stem} (kept 2)").read_text() == "second"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["pairs"], "pairs.csv"),
        (["ledger", "--out"], "ledger.xlsx"),
        (["changes", "--out"], "changes.parquet"),
        (["pack"], "cases.erpack"),
        (["report"], "report.html"),
        (["recipe", "save"], "saved.toml"),
    ],
)
def test_every_command_keeps_a_modified_file(
    resolve, run_cli, write_source, tmp_path, command, name
):
    resolve(SHOP)
    path = write_source(f"out/{name}", "a day's work")
    kept_path = path.with_stem(f"{path.stem} (kept)")
    assert f"as {kept_path.name}" in run_cli(*command, path, "-w", tmp_path / "w").err
    resolve(NEXT_MONTH)
    assert "Kept" not in run_cli(*command, path, "-w", tmp_path / "w").err
    assert list_names(path.parent) == {name, kept_path.name}
    assert kept_path.read_text() == "a day's work"


def test_the_files_of_a_removed_source_are_deleted(harness, run_cli):
    harness.load_and_resolve(shop=SHOP, news=NEWS).workspace.export(
        harness.output_directory, only="all"
    )
    harness.write("out/deduplicated/news.csv", "edited")
    harness.workspace.close()
    run_cli("remove", "news", "-w", harness.workspace.directory)
    printed = run_cli(
        "resolve", "-w", harness.workspace.directory, "--out", harness.output_directory
    ).out
    assert "with_ids/news.csv" in printed
    assert not (harness.output_directory / "with_ids").exists()
    assert not (harness.output_directory / "membership.csv").exists()
    assert read_files(harness.output_directory / "deduplicated") == {
        Path("news (out of date).csv"): b"edited"
    }


def test_only_leaves_the_files_that_are_still_current(shop):
    workspace = shop.workspace
    workspace.export(shop.output_directory, only="cleaned")
    workspace.resolve()
    workspace.export(shop.output_directory, only="lookup")
    assert list_names(shop.output_directory) == {"cleaned.csv", "lookup.csv"}
    shop.outputs.entities.override(shop.get_ids()["c1"], "first_name", "Zo")
    workspace.export(shop.output_directory, only="lookup")
    assert list_names(shop.output_directory) == {"lookup.csv"}


def test_an_audience_is_stale_on_the_next_day(shop, monkeypatch):
    shop.workspace.export(shop.output_directory, only=["audience", "cleaned"])
    monkeypatch.setattr(previous_export, "date", SimpleNamespace(today=lambda: date.max))
    shop.workspace.export(shop.output_directory, only="lookup", format="parquet")
    assert list_names(shop.output_directory) == {"cleaned.csv", "lookup.parquet"}


def test_a_directory_without_a_manifest_loses_nothing_and_keeps_nothing_stale(shop):
    shop.workspace.export(shop.output_directory, only="all")
    (shop.output_directory / MANIFEST_NAME).unlink()
    shop.write("out/audience_notes.csv", "who,why\n")
    before = read_files(shop.output_directory)
    shop.load_and_resolve(shop=NEXT_MONTH).workspace.export(
        shop.output_directory, only="lookup", format="parquet"
    )
    assert set(before.values()) <= set(read_files(shop.output_directory).values())
    current = {name for name in list_names(shop.output_directory) if "(out of date)" not in name}
    assert current == {"lookup.parquet", "audience_notes.csv"}


def test_an_identical_file_needs_no_copy(shop):
    shop.workspace.export(shop.output_directory)
    (shop.output_directory / MANIFEST_NAME).write_text("damaged")
    assert not shop.workspace.export(shop.output_directory).changes.renamed


def test_an_exported_file_that_became_a_source_is_not_moved(shop):
    shop.workspace.export(shop.output_directory, only="deduplicated")
    before = (path := shop.output_directory / "deduplicated/shop.csv").read_bytes()
    shop.workspace.load(path, source="shop")
    shop.workspace.resolve()
    shop.workspace.export(shop.output_directory)
    assert path.read_bytes() == before
    with pytest.raises(ErdeskError, match="would overwrite"):
        shop.workspace.decisions.export_pairs(path)


def test_a_manifest_cannot_name_a_file_outside_its_directory(shop):
    shop.workspace.export(shop.output_directory)
    outside = shop.write("outside.csv", "mine")
    entry = {"checksums": [], "revision": "old"}
    manifest = dict.fromkeys(["../outside.csv", str(outside)], entry)
    (shop.output_directory / MANIFEST_NAME).write_text(json.dumps(manifest))
    shop.workspace.export(shop.output_directory)
    assert outside.read_text() == "mine"


def publish_texts(directory, text):
    with publish_files(directory) as publication:
        for name in "a.csv", "b.csv", "c.csv":
            publication.add_file(name, text).write_text(text)


def test_a_kill_between_any_two_renames_loses_nothing(tmp_path, monkeypatch):
    publish_texts(output := tmp_path / "out", "old")
    (output / "b.csv").write_text("edited")
    snapshots = []

    def move_and_snapshot(moves):
        for index, (source, destination) in enumerate(moves):
            source.replace(destination)
            snapshots.append(shutil.copytree(output, tmp_path / str(index)))

    with monkeypatch.context() as patch:
        patch.setattr(publishing, "_move_files", move_and_snapshot)
        publish_texts(output, "new")
    assert len(snapshots) == 6
    for snapshot in snapshots:
        assert not {"old", "new"} <= {path.read_text() for path in snapshot.glob("*.csv")}
        publish_texts(snapshot, "newest")
        assert list_names(snapshot) == {"a.csv", "b.csv", "c.csv", "b (kept).csv"}
        assert (snapshot / "b (kept).csv").read_text() == "edited"


def test_every_unreadable_recipe_is_kept(shop, caplog):
    recipe_file = shop.workspace.recipe
    recipe = recipe_file.read_required()
    for text in "first = [", "second = [":
        recipe_file.path.write_text(text)
        recipe_file.write(recipe)
    kept_paths = recipe_file.path.parent.glob("recipe.unreadable*")
    assert {path.read_text() for path in kept_paths} == {"first = [", "second = ["}
    assert "recipe.unreadable (kept).toml" in caplog.text
