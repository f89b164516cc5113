"""Detects that a file is a newer export of a loaded source, from a sample of that source."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.common.array_types import BoolArray, FloatArray, HashArray, IntArray
from erdesk.common.arrays import expand_runs, take_or_default
from erdesk.common.hashing import hash_strings
from erdesk.job import Job
from erdesk.sources.ingestion.key_detection import hash_keys
from erdesk.sources.load import Load
from erdesk.sources.readers import RowBlock, TableReader
from erdesk.sources.record_identity.row_hashing import concatenate_hashes, salt_with_column

SAMPLE_SIZE = 500
MIN_COLUMN_OVERLAP = 0.7
MIN_CELL_AGREEMENT = 0.4
MIN_COLUMNS_TO_IGNORE_ONE = 5
COVERAGE_THRESHOLD = 0.5
MAX_CHANCE_AGREEMENT = 0.1


class _Layout(NamedTuple):
    """The columns of a load that a table has too: those that are compared, and its key."""

    columns: tuple[str, ...]
    key_column: str | None


class _HashedRows(NamedTuple):
    """`cells` has shape (column count, row count), with 0 for a blank cell."""

    cells: HashArray
    keys: HashArray


class _Sample(NamedTuple):
    rows: _HashedRows
    is_distinctive: BoolArray
    """Shaped like `rows.cells`."""


# Each file of an import is compared with every load.
_SAMPLES_BY_LOAD: WeakKeyDictionary[Load, dict[_Layout, _Sample]] = WeakKeyDictionary()


def find_refreshed_source(table: TableReader, live_loads: Sequence[Load], job: Job) -> str | None:
    """Return the source whose columns and most of whose records `table` has, or None."""
    find_layout = cache(partial(_find_layout, table))
    loads_by_layout = defaultdict(list)
    row_counts: dict[str, int] = defaultdict(int)
    for load in live_loads:
        row_counts[load.source] += load.row_count
        if layout := find_layout(load.columns, load.key_column):
            loads_by_layout[layout].append(load)
    covered_counts = dict.fromkeys(row_counts, 0.0)
    for layout, loads in loads_by_layout.items():
        job.report_progress(f"Comparing {table.format_location()} with {loads[0].source}", 0)
        coverages = _measure_coverages(table, loads, layout, job)
        for load, coverage in zip(loads, coverages.tolist(), strict=True):
            covered_counts[load.source] += coverage * load.row_count
    fractions = {
        source: count / row_counts[source]
        for source, count in covered_counts.items()
        if count > COVERAGE_THRESHOLD * row_counts[source]
    }
    return max(fractions, key=fractions.__getitem__, default=None)


def _find_layout(
    table: TableReader, load_columns: tuple[str, ...], key_column: str | None
) -> _Layout | None:
    shared_columns = [column for column in load_columns if table.find_column(column)]
    if len(shared_columns) < MIN_COLUMN_OVERLAP * (len(load_columns) + len(table.columns)) / 2:
        return None
    columns = tuple(column for column in shared_columns if column != key_column)
    return (
        _Layout(columns, key_column if key_column in shared_columns else None) if columns else None
    )


def _measure_coverages(
    table: TableReader, loads: Sequence[Load], layout: _Layout, job: Job
) -> FloatArray:
    """Return the estimated fraction of the records of each of `loads` that are in `table`."""
    matcher = _SampleMatcher([_get_sample(load, layout) for load in loads], layout)
    names = [*layout.columns, *filter(None, [layout.key_column])]

    def match_blocks(blocks: Iterator[RowBlock]) -> None:
        for block in blocks:
            rows = table.to_arrow([block]).select([table.find_column(name) for name in names])
            matcher.match_rows(_hash_rows(rows.rename_columns(names), layout))

    table.stream_blocks(match_blocks, job)
    return matcher.get_coverages()


def _get_sample(load: Load, layout: _Layout) -> _Sample:
    samples = _SAMPLES_BY_LOAD.setdefault(load, {})
    if layout not in samples:
        rows = _hash_rows(load.read_sample(SAMPLE_SIZE), layout)
        is_distinctive = np.array([[_is_distinctive(hashes)] for hashes in rows.cells])
        samples[layout] = _Sample(rows, np.broadcast_to(is_distinctive, rows.cells.shape))
    return samples[layout]


def _hash_rows(rows: pa.Table, layout: _Layout) -> _HashedRows:
    cells = [
        salt_with_column(hash_strings(pc.utf8_lower(pc.utf8_trim_whitespace(rows[name]))), name)
        for name in layout.columns
    ]
    keys = hash_keys(rows[layout.key_column]) if layout.key_column else concatenate_hashes([])
    return _HashedRows(np.stack(cells), keys)


class _SampleMatcher:
    """Marks the records of `samples` that occur in the rows passed to `match_rows`.

    Equal keys are not enough, because unrelated systems also number their rows from 1.
    """

    def __init__(self, samples: Sequence[_Sample], layout: _Layout) -> None:
        self._cells = np.hstack([sample.rows.cells for sample in samples])
        self._signatures = _compute_signatures(self._cells)
        self._keys = concatenate_hashes(sample.rows.keys for sample in samples)
        self._is_distinctive = np.hstack([sample.is_distinctive for sample in samples])
        self._sizes = np.array([sample.rows.cells.shape[1] for sample in samples])
        self._has_key: BoolArray = np.full(self._sizes.sum(), layout.key_column is None)
        self._has_content: BoolArray = np.zeros(self._sizes.sum(), bool)

    def match_rows(self, rows: _HashedRows) -> None:
        for sampled_hashes, file_hashes in zip(
            self._signatures, _compute_signatures(rows.cells), strict=True
        ):
            self._has_content |= _find_hash_indices(sampled_hashes, file_hashes) >= 0
        if len(self._keys):
            indices = _find_hash_indices(self._keys, rows.keys)
            is_found = indices >= 0
            self._has_key |= is_found
            self._has_content[is_found] |= self._mark_agreeing_rows(
                is_found, rows.cells[:, indices[is_found]]
            )

    def get_coverages(self) -> FloatArray:
        """Count keys and content separately, so that a renumbered export is detected too."""
        sample_indices, _ = expand_runs(self._sizes)
        key_counts, content_counts = (
            np.bincount(sample_indices, mask, len(self._sizes))
            for mask in (self._has_key, self._has_content)
        )
        coverages: FloatArray = np.minimum(key_counts, content_counts) / np.maximum(self._sizes, 1)
        return coverages

    def _mark_agreeing_rows(self, sample_mask: BoolArray, file_cells: HashArray) -> BoolArray:
        sampled_cells = self._cells[:, sample_mask]
        is_compared = (
            (sampled_cells != 0) & (file_cells != 0) & self._is_distinctive[:, sample_mask]
        )
        equal_count = (is_compared & (sampled_cells == file_cells)).sum(axis=0)
        min_count = MIN_CELL_AGREEMENT * is_compared.sum(axis=0)
        is_agreeing: BoolArray = equal_count >= np.maximum(min_count, 1)
        return is_agreeing


def _compute_signatures(cells: HashArray) -> HashArray:
    """Return row hashes: for wide rows, one that omits each column, such as an export date."""
    total: HashArray = cells.sum(axis=0, keepdims=True, dtype=np.uint64)
    return np.subtract(total, cells) if len(cells) >= MIN_COLUMNS_TO_IGNORE_ONE else total


def _is_distinctive(hashes: HashArray) -> bool:
    """Return whether two records rarely agree by chance in the column with these `hashes`."""
    counts = np.unique(hashes[hashes != 0], return_counts=True)[1]
    pair_count = counts.sum() * (counts.sum() - 1)
    return bool((counts * (counts - 1)).sum() <= MAX_CHANCE_AGREEMENT * pair_count)


def _find_hash_indices(sampled_hashes: HashArray, file_hashes: HashArray) -> IntArray:
    """Return the index in `file_hashes` of each of `sampled_hashes`; -1 if absent or blank."""
    is_candidate = file_hashes != 0
    if len(file_hashes) > len(sampled_hashes):  # Put only the smaller side in a hash table.
        is_candidate &= np.asarray(pc.is_in(file_hashes, pa.array(sampled_hashes)), bool)
    candidates = np.flatnonzero(is_candidate)
    candidate_indices = (
        pc.index_in(sampled_hashes, pa.array(file_hashes[candidates])).fill_null(-1).to_numpy()
    )
    return take_or_default(candidates, candidate_indices)
