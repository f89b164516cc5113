"""Generates a labelled data set of any size, for timing and scoring.

    python benchmarks/generate.py people 1000000 build/people_1m
    python benchmarks/generate.py people 1000000 build/namesakes --skew namesakes

The output is the CSV files, truth.csv and about.json, and is deterministic.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from erdesk.sample_data import GROUND_TRUTH_FILENAME
from erdesk.sample_data.makers.datasets import GENERATORS, Columns, DatasetHooks, write_dataset
from erdesk.sample_data.makers.sampler import RecordBatch
from erdesk.sample_data.makers.text import concatenate, load_words, where

from erdesk.common.array_types import IntArray
lazy from erdesk import Workspace
lazy from erdesk.review.decisions.entry_builder import build_entries
lazy from erdesk.review.views import Verdict

LEDGER_BATCH_SIZE = 10_000


@dataclass
class Skew(DatasetHooks):
    """A skew whose `amount` is limited by `MAX_AMOUNT` and by `MAX_FRACTION` of the records.

    A subclass's docstring is its --help text.
    """

    amount: int
    PRESETS: ClassVar[tuple[str, ...]] = tuple(GENERATORS)
    MAX_AMOUNT: ClassVar[float] = np.inf
    MAX_FRACTION: ClassVar[float] = 0.5


class Namesakes(Skew):
    """50,000 records named John Smith"""

    PRESETS, MAX_AMOUNT = ("people",), 50_000

    def adjust_group_sizes(self, sizes: IntArray) -> IntArray:
        sizes[: self.amount * 6 // 10] = 1  # Single-person households, with 1.7 records each.
        return sizes

    def adjust_fields(self, batch: RecordBatch, fields: Columns) -> Columns:
        mask = batch.record_indices < self.amount
        email = where(
            pc.equal(fields["email"], ""),
            "",
            concatenate("jsmith", batch.entity_ids, "@example.com"),
        )
        overrides = {"first": "John", "last": "Smith", "email": email}
        return fields | {name: where(mask, text, fields[name]) for name, text in overrides.items()}


class SharedPhone(Skew):
    """one phone on a fifth of the rows"""

    PRESETS, MAX_FRACTION = ("people", "businesses"), 0.2

    def adjust_fields(self, batch: RecordBatch, fields: Columns) -> Columns:
        mask = batch.record_sampler.draw_mask("call centre", self.amount / batch.record_count)
        return fields | {"phone": where(mask, "877-555-0142", fields["phone"])}


class Identical(Skew):
    """100,000 rows that differ only in their id"""

    MAX_AMOUNT = 100_000

    def adjust_record_indices(self, record_indices: IntArray) -> IntArray:
        return np.where(record_indices < self.amount, 0, record_indices)


class Chain(Skew):
    """a chain of 5,000 branches"""

    PRESETS, MAX_AMOUNT, MAX_FRACTION = ("businesses",), 5_000, 0.25

    def adjust_group_sizes(self, sizes: IntArray) -> IntArray:
        sizes[0] = self.amount
        return sizes


class Wide(Skew):
    """300 columns in each file"""

    MAX_AMOUNT, MAX_FRACTION = 300, np.inf

    def adjust_columns(self, batch: RecordBatch, columns: Columns) -> Columns:
        sampler = batch.record_sampler
        for column_index in range(len(columns), self.amount):
            name = f"attribute_{column_index}"
            values = (
                concatenate(sampler.draw_integer(name, 0, 1000))
                if column_index % 2
                else sampler.draw_word(name, load_words("things"))
            )
            columns[name] = where(sampler.draw_mask(f"{name} given", 0.4), values)
        return columns


class LongText(Skew):
    """a column of notes, with 100 words in each cell"""

    MAX_AMOUNT, MAX_FRACTION = 100, np.inf

    def adjust_columns(self, batch: RecordBatch, columns: Columns) -> Columns:
        sampler, vocabulary = batch.record_sampler, load_words("things")
        words = (sampler.draw_word(f"note {index}", vocabulary) for index in range(self.amount))
        return columns | {"notes": pc.binary_join_element_wise(*words, " ")}


class Decisions(Skew):
    """a resolved workspace, in FOLDER/workspace, whose ledger has 100,000 correct verdicts"""

    MAX_AMOUNT, MAX_FRACTION = 100_000, 0.1


SKEWS: dict[str, type[Skew]] = {
    "namesakes": Namesakes,
    "one-phone": SharedPhone,
    "identical": Identical,
    "chain": Chain,
    "wide": Wide,
    "long-text": LongText,
    "decisions": Decisions,
}


def generate_dataset(
    preset: str, record_count: int, directory: Path, seed: int = 1, skew: str | None = None
) -> list[Path]:
    """Write a labelled data set to `directory`, and return its source paths."""
    skew_class = SKEWS[skew] if skew else None
    hooks = (
        skew_class(int(min(skew_class.MAX_AMOUNT, skew_class.MAX_FRACTION * record_count)))
        if skew_class
        else None
    )
    files = write_dataset(preset, record_count, directory, seed, hooks)
    if isinstance(hooks, Decisions):
        _record_verdicts(files, preset, directory, hooks.amount)
    return files


def _record_verdicts(files: list[Path], preset: str, directory: Path, verdict_count: int) -> None:
    """Record correct verdicts on adjacent ground-truth rows: duplicates or related entities."""
    ground_truth = pyarrow.csv.read_csv(directory / GROUND_TRUTH_FILENAME).sort_by("entity")[
        : 2 * verdict_count
    ]
    with Workspace(directory / "workspace") as workspace:
        workspace.load(*files, preset=preset, key="id")
        workspace.resolve()
        result = workspace.resolver.result
        record_indices = pc.index_in(
            ground_truth["id"], result.record_set.read_stored_column("key").cast(pa.string())
        )
        refs = (
            result.record_set.read_stored_column("ref")
            .take(record_indices)
            .to_numpy()
            .reshape(-1, 2)
            .tolist()
        )
        entities = ground_truth["entity"].to_numpy().reshape(-1, 2)
        verdicts = [
            Verdict("keep", [[left_ref, right_ref]])
            if is_match
            else Verdict("split", [[left_ref], [right_ref]])
            for (left_ref, right_ref), is_match in zip(
                refs, entities[:, 0] == entities[:, 1], strict=True
            )
        ]
        for start in range(0, verdict_count, LEDGER_BATCH_SIZE):
            workspace.ledger.append_entries(
                build_entries(result, verdicts[start : start + LEDGER_BATCH_SIZE], bulk=False)
            )
        workspace.apply_pending_decisions()


def main() -> None:
    skews = "\n".join(f"  {name:<11}{skew_class.__doc__}" for name, skew_class in SKEWS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"skews, which shrink to fit a small set:\n{skews}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("preset", choices=GENERATORS)
    parser.add_argument("records", type=int)
    parser.add_argument("directory", type=Path, metavar="FOLDER")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--skew", choices=SKEWS)
    args = parser.parse_args()
    if args.records < 1:
        parser.error(f"records must be at least 1, got {args.records}")
    if args.skew and args.preset not in SKEWS[args.skew].PRESETS:
        parser.error(
            f"--skew {args.skew} requires the preset {' or '.join(SKEWS[args.skew].PRESETS)}"
        )
    print(
        *generate_dataset(args.preset, args.records, args.directory, args.seed, args.skew), sep="\n"
    )


if __name__ == "__main__":
    main()
