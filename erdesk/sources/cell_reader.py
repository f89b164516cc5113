"""Reads the raw cells of selected records by column, across any number of loads."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from erdesk.columnar.cells import repeat_string, take_or_blank, to_text_array
from erdesk.columnar.strings import to_string_array
from erdesk.common.array_types import FloatArray, IntArray
from erdesk.common.parallel import map_parallel
from erdesk.sources.load import Load
from erdesk.sources.record_index import RecordSet


class ColumnCache:
    """A thread-safe cache of whole stored columns, for work that scans every record."""

    def __init__(self) -> None:
        self._columns: dict[tuple[int, str], pa.Array] = {}
        self._lock = threading.Lock()

    def read_loads(self, loads: Iterable[Load]) -> None:
        """Cache the keys and cells of `loads` in parallel. `get_column` reads one at a time."""

        def read_column(item: tuple[Load, str]) -> None:
            load, stored_name = item
            cells = to_text_array(load.read_stored_column(stored_name))
            self._columns[load.number, stored_name] = cells

        map_parallel(
            read_column, ((load, name) for load in loads for name in ("key", *load.stored_names))
        )

    def get_column(self, load: Load, stored_name: str) -> pa.Array:
        with self._lock:
            if (load.number, stored_name) not in self._columns:
                self._columns[load.number, stored_name] = to_text_array(
                    load.read_stored_column(stored_name)
                )
        return self._columns[load.number, stored_name]


class LoadSlice:
    """The rows of `load` at `row_indices`. Without a `cache`, only their row groups are read."""

    def __init__(self, load: Load, row_indices: IntArray, cache: ColumnCache | None = None) -> None:
        self.load, self.row_indices, self._cache = load, row_indices, cache
        self.columns, self.row_count = load.columns, len(row_indices)

    def read_column(self, column: str) -> pa.ChunkedArray:
        return self.read_stored_column(self.load.get_stored_name(column))

    def read_stored_column(self, stored_name: str) -> pa.ChunkedArray:
        if self._cache:
            return pa.chunked_array(
                [self._cache.get_column(self.load, stored_name).take(self.row_indices)]
            )
        return self._selected_rows[stored_name]

    @cached_property
    def _selected_rows(self) -> pa.Table:
        return self.load.take_rows(self.row_indices, ["key", *self.load.stored_names])


class CellReader:
    """Reads columns for the records at `record_indices`, in that order."""

    def __init__(
        self, record_set: RecordSet, record_indices: IntArray, cache: ColumnCache | None = None
    ) -> None:
        self.record_set, self.record_indices = record_set, record_indices
        positions = record_set.row_positions[record_indices]
        self.load_indices = np.searchsorted(record_set.load_offsets, positions, side="right") - 1
        self.load_slices = [
            LoadSlice(
                record_set.loads[load_index],
                positions[self.load_indices == load_index] - record_set.load_offsets[load_index],
                cache,
            )
            for load_index in np.flatnonzero(np.bincount(self.load_indices)).tolist()
        ]

    def gather_text(
        self, read_cells: Callable[[LoadSlice], pa.Array | pa.ChunkedArray | None]
    ) -> pa.Array:
        """Concatenate `read_cells` of each load slice in record order; None gives blanks."""
        results = ((load_slice, read_cells(load_slice)) for load_slice in self.load_slices)
        columns = [
            repeat_string("", load_slice.row_count) if cells is None else to_text_array(cells)
            for load_slice, cells in results
        ]
        if len(columns) == 1:
            return columns[0]
        return pa.concat_arrays([to_string_array([]), *columns]).take(self._inverse_order)

    def gather_numbers(self, read_values: Callable[[LoadSlice], FloatArray]) -> FloatArray:
        """Return one numeric column from `read_values` of each load slice."""
        return np.concatenate([[], *map(read_values, self.load_slices)])[self._inverse_order]

    def gather_aligned_column(self, names: dict[int, str]) -> pa.Array:
        """Return one column, given its name in each load as `names[load.number]`."""
        return self.gather_text(
            lambda load_slice: (
                load_slice.read_column(names[load_slice.load.number])
                if load_slice.load.number in names
                else None
            )
        )

    @cached_property
    def keys(self) -> pa.Array:
        return self.gather_text(lambda load_slice: load_slice.read_stored_column("key"))

    @cached_property
    def sources(self) -> pa.Array:
        return take_or_blank(
            to_string_array(load.source for load in self.record_set.loads), self.load_indices
        )

    @cached_property
    def _inverse_order(self) -> IntArray:
        order = np.empty(len(self.record_indices), np.int64)
        order[np.argsort(self.load_indices, kind="stable")] = np.arange(len(self.record_indices))
        return order


def align_columns(
    loads: Iterable[Load], columns: Callable[[Load], Sequence[str]] = lambda load: load.columns
) -> dict[str, dict[int, str]]:
    """Match the columns of `loads` by name, ignoring case.

    Returns aligned name -> load number -> the column's name in that load.
    """
    aligned: dict[str, dict[int, str]] = {}
    spellings: dict[str, str] = {}
    for load in loads:
        load_columns = columns(load)
        for name in load_columns:
            first_spelling = spellings.setdefault(name.casefold(), name)
            keeps_spelling = (
                name in aligned
                or first_spelling in load_columns
                or load.number in aligned.get(first_spelling, ())
            )
            aligned.setdefault(name if keeps_spelling else first_spelling, {})[load.number] = name
    return aligned
