"""Writes a labelled data set of any size: its CSV files, truth.csv and about.json."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from erdesk.sample_data import GROUND_TRUTH_FILENAME, SampleDataset
from erdesk.sample_data.makers import businesses, creators, listings, people, suppliers, vendors
from erdesk.sample_data.makers.sampler import HashSampler, RecordBatch
from erdesk.sample_data.makers.text import (
    StringArray,
    concatenate,
    format_integers,
    transform_where,
)

from erdesk.common.array_types import IntArray

GENERATORS = {
    "people": people,
    "businesses": businesses,
    "creators": creators,
    "listings": listings,
}
_GENERATORS_BY_SAMPLE = {"suppliers": suppliers, "vendors": vendors}
BATCH_SIZE = 100_000
Columns = dict[str, StringArray]


class DatasetHooks:
    """Hooks that a subclass overrides to skew a data set. The defaults change nothing."""

    def adjust_group_sizes(self, group_sizes: IntArray) -> IntArray:
        return group_sizes

    def adjust_record_indices(self, record_indices: IntArray) -> IntArray:
        return record_indices

    def adjust_fields(self, batch: RecordBatch, fields: Columns) -> Columns:
        return fields

    def adjust_columns(self, batch: RecordBatch, columns: Columns) -> Columns:
        return columns


def write_dataset(
    preset: str,
    record_count: int,
    directory: Path,
    seed: int = 1,
    hooks: DatasetHooks | None = None,
    generator: ModuleType | None = None,
) -> list[Path]:
    """Write `record_count` records of `preset` to `directory`, and return the source paths.

    `generator` defaults to the preset's own.
    """
    generator, hooks = generator or GENERATORS[preset], hooks or DatasetHooks()
    group_sizes = hooks.adjust_group_sizes(
        generator.draw_group_sizes(HashSampler(np.arange(max(record_count, 2)), seed, "group"))
    )
    filenames = [f"{name}.csv" for name in generator.FILE_FRACTIONS]
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        *files, ground_truth_file = (
            stack.enter_context((directory / name).open("wb"))
            for name in (*filenames, GROUND_TRUTH_FILENAME)
        )
        for batch, ids in _iter_batches(
            record_count, seed, group_sizes, generator.COPY_COUNT_WEIGHTS, hooks
        ):
            file_indices = _assign_files(batch, list(generator.FILE_FRACTIONS.values()))
            layouts = generator.build_file_layouts(
                hooks.adjust_fields(batch, generator.generate_fields(batch))
            )
            for file_index, (file, layout) in enumerate(zip(files, layouts, strict=True)):
                table = pa.table(hooks.adjust_columns(batch, {"id": ids} | layout))
                _append_csv(file, table.filter(file_indices == file_index))
            group_columns = (
                {generator.GROUP_COLUMN: format_integers(batch.group_ids)}
                if generator.GROUP_COLUMN
                else {}
            )
            _append_csv(
                ground_truth_file,
                pa.table({"id": ids, "entity": format_integers(batch.entity_ids)} | group_columns),
            )
    metadata = {
        "name": directory.name,
        "kind": preset,
        "files": filenames,
        "records": record_count,
        "sources_duplicate_free": False,
        "synthetic": True,
    }
    (directory / "about.json").write_text(
        json.dumps(metadata, indent=2) + "\n", "utf-8", newline="\n"
    )
    return [directory / name for name in filenames]


def write_sample(sample: SampleDataset, directory: Path) -> list[Path]:
    """Write the bundled `sample` to `directory`, and return the source paths."""
    generator = _GENERATORS_BY_SAMPLE.get(sample.name)
    return write_dataset(sample.preset, sample.record_count, directory, generator=generator)


def _iter_batches(
    record_count: int,
    seed: int,
    group_sizes: IntArray,
    copy_count_weights: tuple[float, ...],
    hooks: DatasetHooks,
) -> Iterator[tuple[RecordBatch, StringArray]]:
    """Yield batches with their record ids, shuffled so that order does not reveal entities."""
    group_ids, member_indices = _expand_runs(group_sizes, record_count)
    entities_by_record, copy_indices = _expand_runs(
        1
        + HashSampler(np.arange(record_count), seed).draw_weighted_index(
            "copies", copy_count_weights
        ),
        record_count,
    )
    order = np.argsort(
        HashSampler(np.arange(record_count), seed).draw_uniform("order"), kind="stable"
    )
    for start in range(0, record_count, BATCH_SIZE):
        record_indices = hooks.adjust_record_indices(order[start : start + BATCH_SIZE])
        entity_ids = entities_by_record[record_indices]
        batch = RecordBatch(
            record_count,
            seed,
            record_indices,
            group_ids[entity_ids],
            group_sizes[group_ids[entity_ids]],
            member_indices[entity_ids],
            entity_ids,
            copy_indices[record_indices],
        )
        yield (
            batch,
            concatenate(
                "r",
                format_integers(start + 1 + np.arange(len(record_indices)), len(str(record_count))),
            ),
        )


def _expand_runs(counts: IntArray, item_count: int) -> tuple[IntArray, IntArray]:
    """Return the run index and the offset in the run of the first `item_count` items.

    `counts` has the length of each run.
    """
    ends = np.cumsum(counts)
    run_indices = np.searchsorted(ends, np.arange(item_count), side="right")
    return run_indices, np.arange(item_count) - (ends - counts)[run_indices]


def _assign_files(batch: RecordBatch, file_fractions: list[float]) -> IntArray:
    """Return each record's file index. An entity's copies mostly go to different files."""
    file_offset = batch.copy_indices - batch.record_sampler.draw_mask("same file", 0.15)
    return (batch.entity_sampler.draw_weighted_index("file", file_fractions) + file_offset) % len(
        file_fractions
    )


def _append_csv(file: BinaryIO, table: pa.Table) -> None:
    """Append `table` to `file`. Arrow's writer would quote every cell, unlike real exports."""
    if not file.tell():
        file.write((",".join(table.column_names) + "\n").encode())
    cells = (_quote_cells(column.combine_chunks()) for column in table.columns)
    lines = concatenate(pc.binary_join_element_wise(*cells, ","), "\n")
    if len(lines):
        file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _quote_cells(cells: StringArray) -> StringArray:
    return transform_where(
        pc.match_substring(cells, ","), cells, lambda text: concatenate('"', text, '"')
    )
