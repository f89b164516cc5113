"""Loading the same rows again changes no export."""

import csv
import random
import shutil

import pytest

from tests.support.town import generate_town_rows, get_cases, write_rows

EXPORTS = "cleaned", "lookup", "audience", "audience_held_back", "provenance", "review"


def read_exports(workspace, directory):
    workspace.resolve()
    workspace.export(directory, only=[name for name in EXPORTS if name != "audience_held_back"])
    return {name: (directory / f"{name}.csv").read_text("utf-8") for name in EXPORTS}


def shuffle_rows(path, generator):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    generator.shuffle(rows)
    write_rows(path, rows)


def test_the_customers_sample_survives_shuffling_and_removal(
    workspace, tmp_path, customers_excerpt
):
    paths = [tmp_path / path.name for path in customers_excerpt.files]
    for original in customers_excerpt.files:
        shutil.copy(original, tmp_path)
    workspace.load(*paths)
    expected = read_exports(workspace, tmp_path / "out")
    shuffle_rows(paths[1], random.Random(0))
    workspace.load(paths[1])
    assert read_exports(workspace, tmp_path / "out") == expected
    workspace.sources.remove(paths[0].stem)
    workspace.resolve()
    row_count = len(paths[0].read_bytes().splitlines()) - 1
    assert f"{row_count} returned" in workspace.load(paths[0]).notes[0]
    assert read_exports(workspace, tmp_path / "out") == expected


@pytest.mark.parametrize("seed", range(2))
def test_random_reloads_and_removals_change_nothing(workspace, tmp_path, seed):
    generator = random.Random(seed)
    rows = [
        row
        | {"marketing_consent": generator.choice(["yes", "yes", "no", ""])}
        | {"consent_date": generator.choice(["", "2021-03-14", "2024-11-20"])}
        for row in generate_town_rows(seed, 40)
    ]
    paths = [write_rows(tmp_path / f"shop{index}.csv", rows[index::3]) for index in range(3)]
    workspace.load(*paths, key="id" if seed % 2 else "")
    workspace.resolve()
    workspace.decisions.decide_cases(sorted(get_cases(workspace))[:3], "suggested")
    expected = read_exports(workspace, tmp_path / "out")
    for _ in range(2):
        selected = generator.sample(paths, generator.randint(1, 2))
        for path in selected:
            shuffle_rows(path, generator)
            if generator.random() < 0.7:
                workspace.sources.remove(path.stem)
                workspace.resolve()
        for path in generator.sample(selected, len(selected)):
            workspace.load(path)
            workspace.resolve()
        assert read_exports(workspace, tmp_path / "out") == expected
