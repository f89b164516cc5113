"""A source's previous records, aligned with the columns of a new load."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.hashing import hash_strings
from erdesk.job import Job
from erdesk.sources.load import SYSTEM_SCHEMA, Load
from erdesk.sources.record_identity.row_hashing import is_in_sorted

_MAX_BUFFERED_FRACTION = 0.25
_SKETCH_SIZE = 500
_RENAMED_COLUMN_THRESHOLD = 0.3


class _Part:
    """The rows of `load` in `row_mask`. `column_map` has its column by the new load's column."""

    def __init__(self, load: Load, row_mask: BoolArray, column_map: dict[str, str]) -> None:
        self.load, self._row_mask, self.column_map = load, row_mask, column_map
        self.row_count = int(row_mask.sum())
        # An old load contributes few rows, so they are read once instead of for each column.
        is_sparse = self.row_count <= _MAX_BUFFERED_FRACTION * load.row_count
        self._rows = load.take_rows(np.flatnonzero(row_mask)) if is_sparse else None

    def read_stored_column(self, name: str) -> pa.ChunkedArray:
        if self._rows is not None:
            return self._rows[name]
        cells = self.load.read_stored_column(name)
        return cells if self.row_count == len(cells) else cells.filter(pa.array(self._row_mask))

    def read_column(self, column: str) -> pa.ChunkedArray:
        if column not in self.column_map:
            return pa.chunked_array([pa.repeat("", self.row_count)])
        return self.read_stored_column(self.load.get_stored_name(self.column_map[column]))


class PreviousRecords:
    """The latest version of each record that a row of `new_load` could match.

    The first `replaced_count` come from `replaced_loads`, and the rest from `retired_loads`, newest
    first. Records that stay live in `retained_loads` are excluded.
    """

    def __init__(
        self,
        new_load: Load,
        replaced_loads: Sequence[Load],
        retained_loads: Sequence[Load],
        retired_loads: Sequence[Load],
        job: Job,
    ) -> None:
        self._job = job
        self._parts: list[_Part] = []
        seen_refs = np.sort(
            np.concatenate([np.zeros(0, np.int64), *map(_read_refs, retained_loads)])
        )
        for load in *replaced_loads, *reversed(retired_loads):
            job.raise_if_cancelled()
            refs = _read_refs(load)
            if (unseen_mask := ~is_in_sorted(refs, seen_refs)).any():
                self._parts.append(_Part(load, unseen_mask, _align_columns(new_load, load)))
                seen_refs = np.sort(np.concatenate([seen_refs, refs[unseen_mask]]))
        self.row_count = sum(part.row_count for part in self._parts)
        self.replaced_count = sum(load.row_count for load in replaced_loads)
        self._latest_count = max(len(replaced_loads), 1)
        latest_maps = [part.column_map for part in self._parts[: self._latest_count]]
        self.columns = [
            column
            for column in new_load.columns
            if any(column in column_map for column_map in latest_maps)
        ]

    def read_stored_column(self, name: str) -> pa.ChunkedArray:
        return self._read_parts(
            lambda part: part.read_stored_column(name), SYSTEM_SCHEMA.field(name).type
        )

    def read_column(self, column: str) -> pa.ChunkedArray:
        """Return the previous values of the new load's `column`; blank where a load lacked it."""
        return self._read_parts(lambda part: part.read_column(column), pa.string())

    def _read_parts(
        self, read_cells: Callable[[_Part], pa.ChunkedArray], data_type: pa.DataType
    ) -> pa.ChunkedArray:
        latest_chunks: list[pa.Array] = []
        older_chunks: list[pa.Array] = []
        for index, part in enumerate(self._parts):
            self._job.raise_if_cancelled()
            chunks = latest_chunks if index < self._latest_count else older_chunks
            chunks += read_cells(part).chunks
        # Arrow compiles a regular expression again for each chunk.
        if older_chunks:
            latest_chunks.append(pa.concat_arrays(older_chunks))
        return pa.chunked_array(latest_chunks, data_type)


def _read_refs(load: Load) -> IntArray:
    return load.read_stored_column("ref").to_numpy()


def _align_columns(new_load: Load, previous_load: Load) -> dict[str, str]:
    """Map new columns to previous ones: by name or, if renamed, by overlap of their values."""
    unmatched_previous = {
        column.casefold(): column
        for column in previous_load.columns
        if column != previous_load.key_column
    }
    new_columns = [column for column in new_load.columns if column != new_load.key_column]
    column_map = {
        column: unmatched_previous.pop(column.casefold())
        for column in new_columns
        if column.casefold() in unmatched_previous
    }
    if not unmatched_previous or len(column_map) == len(new_columns):
        return column_map
    previous_sketches = {
        column: _compute_sketch(previous_load, column) for column in unmatched_previous.values()
    }
    new_sketches = {
        column: _compute_sketch(new_load, column)
        for column in new_columns
        if column not in column_map
    }
    overlaps = [
        (
            _compute_overlap(new_sketches[column], previous_sketches[previous_column]),
            column,
            previous_column,
        )
        for column in new_sketches
        for previous_column in previous_sketches
    ]
    for overlap, column, previous_column in sorted(overlaps, reverse=True):
        if (
            overlap >= _RENAMED_COLUMN_THRESHOLD
            and column not in column_map
            and previous_column not in column_map.values()
        ):
            column_map[column] = previous_column
    return column_map


def _compute_sketch(load: Load, column: str) -> frozenset[int]:
    """Return a bottom-k MinHash sketch of the distinct values in `column`."""
    hashes = hash_strings(load.read_column(column))
    return frozenset(np.unique(hashes[hashes != 0])[:_SKETCH_SIZE].tolist())


def _compute_overlap(left_sketch: frozenset[int], right_sketch: frozenset[int]) -> float:
    return len(left_sketch & right_sketch) / max(len(left_sketch), len(right_sketch), 1)
