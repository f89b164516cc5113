"""Column access to all the loads of one source, and sparse updates of its cells."""

from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import is_non_blank, repeat_string, take_or_blank, to_text_array
from erdesk.columnar.strings import get_byte_lengths, to_bool_array
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.outputs.record_dates import get_load_rules
from erdesk.outputs.snapshot import OutputSnapshot
from erdesk.sources.cell_reader import align_columns

# Enough for the parts of one address and the contact columns, which are read together.
_COLUMN_CACHE_SIZE = 14


class SourceTable:
    """A `ColumnReader` over the loads of `source`. A row is an index into their concatenation."""

    def __init__(self, snapshot: OutputSnapshot, source: str) -> None:
        record_set = snapshot.record_set
        self.source = source
        self.loads = [load for load in record_set.loads if load.source == source]
        self.rules = get_load_rules(snapshot.recipe, self.loads[0])
        self._names_by_load = align_columns(self.loads)
        self.columns = list(self._names_by_load)
        is_in_source = np.repeat(
            [load.source == source for load in record_set.loads], np.diff(record_set.load_offsets)
        )
        self.record_indices: IntArray = record_set.index_by_position[is_in_source]
        """The record index of each row."""
        self.row_count = len(self.record_indices)

    @cached_property
    def key_column(self) -> str | None:
        key_columns = (
            name
            for load in self.loads
            for name, names_by_load in self._names_by_load.items()
            if load.key_column and names_by_load.get(load.number) == load.key_column
        )
        return next(key_columns, None)

    def read_column(self, column: str) -> pa.ChunkedArray:
        """Return the cells of `column`, which are blank for a load that lacks it."""
        names_by_load = self._names_by_load[column]
        chunks = (
            load.read_column(names_by_load[load.number]).chunks
            if load.number in names_by_load
            else [repeat_string("", load.row_count)]
            for load in self.loads
        )
        return pa.chunked_array([*load_chunks for load_chunks in chunks], pa.string())

    def read_text(self, column: str) -> pa.Array:
        return to_text_array(self.read_column(column))

    def read_keys(self) -> pa.Array:
        """Return each row's `record_key`, which is a content hash if it has no key."""
        keys = [*load.read_stored_column("key").chunks for load in self.loads]
        return to_text_array(pa.chunked_array(keys, pa.string()))

    def list_field_columns(self, field: str) -> list[str]:
        return [name for name in self.rules.columns.get(field, ()) if name in self._names_by_load]


class CellUpdates:
    """New values for cells of `table`. A blank means no change, so no cell can be cleared."""

    def __init__(self, table: SourceTable) -> None:
        self.table = table
        self._read_text = lru_cache(_COLUMN_CACHE_SIZE)(table.read_text)
        self._columns: dict[str, pa.Array] = {}

    def read_original(self, column: str, rows: IntArray) -> pa.Array:
        return self._read_text(column).take(rows)

    def read_current(self, column: str, rows: IntArray) -> pa.Array:
        """Return the cells at `rows` with the updates applied."""
        cells = self.read_original(column, rows)
        if column in self._columns:
            return apply_updates(cells, self._columns[column].take(rows))
        return cells

    def write_cells(self, column: str, rows: IntArray, values: pa.Array) -> None:
        """Set `column` at the distinct `rows`. Blank or unchanged `values` are ignored."""
        is_change = is_non_blank(values) & to_bool_array(
            pc.not_equal(values, self.read_current(column, rows))
        )
        if not is_change.any():
            return
        value_indices = np.full(self.table.row_count, -1)
        value_indices[rows[is_change]] = np.flatnonzero(is_change)
        updates = take_or_blank(values, value_indices)
        previous_updates = self._columns.get(column)
        self._columns[column] = (
            updates if previous_updates is None else apply_updates(previous_updates, updates)
        )

    def get_columns(self) -> dict[str, pa.Array]:
        """Return a value per row for each changed column, in the order of the source."""
        return {name: self._columns[name] for name in self.table.columns if name in self._columns}

    def mark_changed_rows(self) -> BoolArray:
        mask = np.zeros(self.table.row_count, bool)
        for updates in self._columns.values():
            mask |= get_byte_lengths(updates) > 0
        return mask

    def clear_cache(self) -> None:
        self._read_text.cache_clear()


def apply_updates(cells: pa.Array, updates: pa.Array) -> pa.Array:
    """Return `cells`, replaced wherever `updates` is not empty."""
    return pc.if_else(get_byte_lengths(updates) > 0, updates, cells)
