"""Writes a load's Parquet file under a temporary name, until the catalog is committed."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from erdesk.common.array_types import BoolArray, HashArray, IntArray
from erdesk.job import Job
from erdesk.sources.ingestion.corruption_checks import CorruptionScanner
from erdesk.sources.ingestion.key_detection import derive_keys_and_refs, hash_keys
from erdesk.sources.load import SAMPLE_ROWS, Load, build_stored_schema, find_lowest_indices
from erdesk.sources.readers import RowBlock, TableReader

STAGING_FILE_GLOB = "*.draft"
# Small row groups make one record quick to fetch. They must be smaller still in a wide file.
_ROW_GROUP_SIZE, _WIDE_ROW_GROUP_SIZE = 4096, 1024
_MIN_WIDE_COLUMNS = 40


@dataclass(frozen=True)
class StagedLoad:
    """An uncommitted load. `sample` caches the rows with the lowest `refs`, if still valid."""

    load: Load
    refs: IntArray
    sample: pa.Table | None = None
    notes: tuple[str, ...] = ()
    blank_key_count: int = 0
    refs_changed: bool = False

    def get_sample(self) -> pa.Table:
        if self.sample is None:
            return self.load.read_cells(find_lowest_indices(self.refs, SAMPLE_ROWS))
        return self.sample

    def hash_key_column(self, column: str) -> HashArray:
        if column == self.load.key_column and not self.blank_key_count:
            return self.refs.view(np.uint64)
        return hash_keys(self.load.read_column(column))


def make_staging_path(directory: Path) -> Path:
    return directory / STAGING_FILE_GLOB.replace("*", secrets.token_hex(6))


def stage_load(
    table: TableReader, load: Load, job: Job, progress_range: tuple[float, float]
) -> StagedLoad:
    """Write `table` to `load.path` with refs from its keys. A first load rarely needs a rewrite."""

    def write_blocks(blocks: Iterator[RowBlock]) -> StagedLoad:
        described_load = replace(load, columns=table.columns, unloaded_sheets=table.unloaded_sheets)
        converter = _BlockConverter(described_load, table.expected_cell_count)
        _write_parquet(
            converter.load, (converter.convert_block(block) for block in report_progress(blocks))
        )
        converter.load = replace(converter.load, unknown_ranges=table.list_unknown_ranges())
        return converter.build_staged_load(table.format_location())

    def report_progress(blocks: Iterator[RowBlock]) -> Iterator[RowBlock]:
        start, end = progress_range
        for block in blocks:
            progress = start + block.progress * (end - start)
            job.report_progress(f"Reading {table.format_location()}", progress)
            yield block

    return table.stream_blocks(write_blocks, job)


class _BlockConverter:
    """Converts row blocks to stored batches, collecting refs, a sample and notes in one pass."""

    def __init__(self, load: Load, expected_cell_count: int) -> None:
        self.load = load
        self._expected_cell_count = expected_cell_count
        self._schema = build_stored_schema(len(load.columns))
        self._refs: list[IntArray] = [np.zeros(0, np.int64)]
        self._sample = self._schema.empty_table()
        self._max_sample_ref = np.iinfo(np.int64).max
        self._blank_key_count = 0
        self._corruption_scanner = CorruptionScanner(load.columns)

    def convert_block(self, block: RowBlock) -> pa.RecordBatch:
        load = self.load
        keys, refs, blank_key_count = derive_keys_and_refs(
            load.source, load.columns, block.columns, load.key_column
        )
        first_load_numbers = np.full(len(block), load.number, np.int32)
        possible_refs = pa.nulls(len(block), pa.int64())
        surplus = block.cell_counts - self._expected_cell_count
        system_columns = [
            refs,
            keys,
            block.line_numbers,
            first_load_numbers,
            possible_refs,
            surplus,
        ]
        batch = pa.record_batch([*system_columns, *block.columns], schema=self._schema)
        self._refs.append(refs)
        self._blank_key_count += blank_key_count
        self._corruption_scanner.scan_block(block)
        self._add_to_sample(batch.take(np.flatnonzero(refs <= self._max_sample_ref)))
        return batch

    def _add_to_sample(self, batch: pa.RecordBatch) -> None:
        self._sample = pa.concat_tables([self._sample, pa.table(batch)])
        if len(self._sample) > 2 * SAMPLE_ROWS:
            self._sample = self._take_lowest_refs()
            self._max_sample_ref = self._sample["ref"][-1].as_py()

    def _take_lowest_refs(self) -> pa.Table:
        return self._sample.take(find_lowest_indices(self._sample["ref"].to_numpy(), SAMPLE_ROWS))

    def build_staged_load(self, location: str) -> StagedLoad:
        refs = np.concatenate(self._refs)
        sample = (
            self._take_lowest_refs()
            .select(self.load.stored_names)
            .rename_columns(self.load.columns)
        )
        load = replace(self.load, row_count=len(refs))
        return StagedLoad(
            load,
            refs,
            sample,
            self._corruption_scanner.build_notes(location),
            self._blank_key_count,
        )


def rewrite_load(
    load: Load, job: Job, new_columns: Mapping[str, pa.Array], keep_mask: BoolArray | None = None
) -> Load:
    """Replace `load` with a copy that has `new_columns` and the rows in `keep_mask`."""
    new_load = copy_load(load, make_staging_path(load.path.parent), job, new_columns, keep_mask)
    load.path.unlink()
    return new_load


def copy_load(
    load: Load,
    path: Path,
    job: Job,
    new_columns: Mapping[str, pa.Array],
    keep_mask: BoolArray | None = None,
) -> Load:
    """Write a copy of `load` to `path`, with `new_columns` and the rows in `keep_mask`."""
    schema = build_stored_schema(len(load.columns))

    def iter_batches() -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in load.iter_batches():
            job.raise_if_cancelled()
            rows = slice(start, start := start + len(batch))
            columns = [
                new_columns[name][rows] if name in new_columns else batch[name]
                for name in schema.names
            ]
            batch = pa.record_batch(columns, schema=schema)
            yield batch if keep_mask is None else batch.filter(pa.array(keep_mask[rows]))

    row_count = load.row_count if keep_mask is None else int(keep_mask.sum())
    new_load = replace(load, path=path, row_count=row_count)
    _write_parquet(new_load, iter_batches())
    return new_load


def _write_parquet(load: Load, batches: Iterable[pa.RecordBatch]) -> None:
    """Write `batches`, compressing each on a second thread while the next is prepared."""
    is_wide = len(load.columns) >= _MIN_WIDE_COLUMNS
    row_group_size = _WIDE_ROW_GROUP_SIZE if is_wide else _ROW_GROUP_SIZE
    with (
        pq.ParquetWriter(
            load.path,
            build_stored_schema(len(load.columns)),
            compression="lz4",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        ) as writer,
        ThreadPoolExecutor(1) as pool,
    ):
        # The last batch is written here, so that a small load starts no thread.
        pending_write: Future[None] | None = None
        filled_batches = (batch for batch in batches if len(batch))
        for batch, next_batch in pairwise(chain(filled_batches, [None])):
            if pending_write:
                pending_write.result()
            if next_batch is None:
                writer.write_batch(batch, row_group_size)
            else:
                pending_write = pool.submit(writer.write_batch, batch, row_group_size)
