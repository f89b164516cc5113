"""Many small files with one header are inferred and normalised together."""

from erdesk.recipe.inference.source_pooling import MIN_POOLED_SOURCES
from erdesk.resolve.preprocessing import small_loads
from erdesk.resolve.preprocessing.normalisation import build_frame
from erdesk.sources import RecordSet
from tests.support.town import generate_town_rows, write_rows


def test_small_files_get_one_mapping_and_the_values_that_each_gives_alone(
    workspace, tmp_path, monkeypatch
):
    rows = generate_town_rows(0, 20)
    rows[0]["email"] = "ann@a.example; ann@b.example"
    for row, phone in zip(
        rows[0::MIN_POOLED_SOURCES], ["+44 20 7946 0018", "44 20 7946 0019"], strict=False
    ):
        row["phone"] = phone
    rows[1]["phone"] = "44 20 7946 0019"
    for row in rows[1::MIN_POOLED_SOURCES]:
        row["email"] = ""
    workspace.load(
        *(
            write_rows(tmp_path / f"branch {index}.csv", rows[index::MIN_POOLED_SOURCES])
            for index in range(MIN_POOLED_SOURCES)
        )
    )
    recipe = workspace.recipe.read_required()
    assert [rules.columns["email"] for rules in recipe.sources.values()] == [
        ["email"]
    ] * MIN_POOLED_SOURCES

    def read_values():
        record_set = RecordSet(load for source in workspace.sources.list() for load in source.loads)
        columns = build_frame(record_set, recipe).columns
        return {
            part: (column.codes.tolist(), column.values.to_pylist())
            for part, column in columns.items()
        }

    values_together = read_values()
    monkeypatch.setattr(small_loads, "MAX_SMALL_LOAD_ROWS", 0)
    assert values_together == read_values()
