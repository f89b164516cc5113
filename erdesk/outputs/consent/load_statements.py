"""The consent statements of one load, and the first load in which each statement appeared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import to_text_array
from erdesk.columnar.strings import hash_in_batches
from erdesk.common.array_types import BoolArray, HashArray, IntArray
from erdesk.common.arrays import hash_columns
from erdesk.ledger import LedgerEntry
from erdesk.outputs.consent.statements import CHANNELS, ConsentColumns, build_override_statements
from erdesk.outputs.record_dates import DateReader
from erdesk.recipe.consent.cells import ConsentValue
from erdesk.recipe.model import SourceRules
from erdesk.sources import Load

_INHERITED_COLUMNS = ("loaded", "load_number")
NO_FIRST_LOADS = pa.schema(
    {"ref": pa.int64(), "loaded": pa.float64(), "load_number": pa.int32(), "key": pa.uint64()}
).empty_table()
"""An empty table of the time and number of the load in which each statement first appeared."""


@dataclass(frozen=True)
class LoadStatements:
    """`table` has the columns of `STATEMENT_SCHEMA`, and then "ref"."""

    load: Load
    rules: SourceRules
    table: pa.Table
    is_misaligned: BoolArray
    """By row of `load`."""
    notes: Sequence[str] = ()

    @property
    def rows(self) -> IntArray:
        return self.table["row"].to_numpy()

    @cached_property
    def keys(self) -> HashArray:
        return hash_statements(self.table)

    def inherit_first_loads(self, first_loads: pa.Table) -> LoadStatements:
        """Give each statement in `first_loads` the time and number of its first load."""
        if not len(first_loads):
            return self
        table = self.table
        inherited = first_loads.take(pc.index_in(self.keys, first_loads["key"]))
        for name in _INHERITED_COLUMNS:
            values = pc.coalesce(inherited[name], table[name])
            table = table.set_column(table.column_names.index(name), name, values)
        return replace(self, table=table)

    def update_first_loads(self, first_loads: pa.Table) -> pa.Table:
        """Return `first_loads` with these statements in place of their records' earlier ones."""
        if len(first_loads):
            is_reloaded = pc.is_in(first_loads["ref"], self.load.read_stored_column("ref"))
            first_loads = first_loads.filter(pc.invert(is_reloaded))
        table = self.table.select(["ref", *_INHERITED_COLUMNS]).append_column("key", [self.keys])
        return pa.concat_tables([first_loads, table]).combine_chunks()


def read_load_statements(
    load: Load,
    rules: SourceRules,
    date_reader: DateReader,
    overrides: Sequence[LedgerEntry],
    *,
    is_in_run: bool,
) -> LoadStatements:
    """Return the statements in the columns of `load`, and the `overrides` of its records."""
    columns = ConsentColumns(load, rules, date_reader)
    tables = list(columns.iter_statements())
    if not is_in_run and columns.list_stance is ConsentValue.UNCLEAR:
        # Removing an unexplained list shows that it was not a suppression list.
        tables = []
    table = pa.concat_tables([*tables, build_override_statements(load, overrides)])
    return LoadStatements(
        load, rules, append_refs(table, load), columns.is_misaligned, columns.notes
    )


def append_refs(table: pa.Table, load: Load) -> pa.Table:
    """Return the statements `table` with the "ref" of each one's row in `load`."""
    if not len(table):
        return table.append_column("ref", pa.array([], pa.int64()))
    return table.append_column("ref", load.read_stored_column("ref").take(table["row"]))


def hash_statements(table: pa.Table) -> HashArray:
    """Return a hash of each statement, which is equal across reloads if it is unchanged."""
    date_hashes = hash_in_batches(to_text_array(table["date"]))
    times = np.nan_to_num(table["time"].to_numpy())
    numbers = (table[name].to_numpy() for name in ("ref", "stance", "seq", *CHANNELS))
    return hash_columns([date_hashes, times, *numbers])
