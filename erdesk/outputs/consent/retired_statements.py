"""The refusals and bounces of loads outside the run, without those that a later load supersedes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import find_string_indices, to_text_array
from erdesk.columnar.strings import hash_in_batches
from erdesk.common.array_types import IntArray
from erdesk.common.arrays import hash_columns
from erdesk.ledger import LedgerEntry
from erdesk.outputs.consent.load_statements import (
    NO_FIRST_LOADS,
    LoadStatements,
    append_refs,
    hash_statements,
)
from erdesk.outputs.consent.statements import CHANNELS, build_override_statements
from erdesk.recipe.consent.cells import ConsentValue
from erdesk.recipe.model import SourceRules
from erdesk.sources import Load
lazy from erdesk.outputs.consent.removed_records import list_identity_columns

# A statement that a live record repeats applies to that record alone, and a record repeats at most
# one version. Of two later versions, one therefore applies wherever the earlier version did.
_VERSIONS_TO_SUPERSEDE = 2


@dataclass(frozen=True)
class RetiredStatements:
    """Statements from loads outside the run, all with the `rules` and the columns of `load`."""

    load: Load
    rules: SourceRules
    table: pa.Table
    cells: pa.Table
    """By statement, the cells that identify its record."""
    attributes: pa.Table
    """By statement: `is_misaligned`, its `key` from `hash_statements`, a `fingerprint` of its cells
    and of everything but its date, and the `version_count` of later dates with that fingerprint."""

    @classmethod
    def from_load(cls, statements: LoadStatements) -> RetiredStatements:
        load, rules, rows = statements.load, statements.rules, statements.rows
        is_misaligned = statements.is_misaligned[rows]
        identity_columns = list_identity_columns(rules)
        # In a misaligned row, an email address can be in any column.
        names = [name for name in load.columns if name in identity_columns or is_misaligned.any()]
        names = names or [load.columns[0]]  # A table with no column would lose its row count.
        stored = load.take_rows(rows, ["key", *map(load.get_stored_name, names)])
        table = statements.table.append_column("record_key", stored["key"])
        cells = {
            name: column if name in identity_columns else pc.if_else(is_misaligned, column, "")
            for name, column in zip(names, stored.drop_columns("key").columns, strict=True)
        }
        parts = [table[name].to_numpy() for name in ("ref", "stance", "seq", "column", *CHANNELS)]
        parts += [is_misaligned, *map(hash_in_batches, map(to_text_array, cells.values()))]
        attributes = {
            "is_misaligned": is_misaligned,
            "key": hash_statements(table),
            "fingerprint": hash_columns(parts),
            "version_count": np.zeros(len(table), np.int8),
        }
        return cls(load, rules, table, pa.table(cells), pa.table(attributes))

    @property
    def layout(self) -> object:
        """Equal for two instances whose cells are read in the same way."""
        return self.load.columns, self.cells.column_names, self.rules

    def get_attribute(self, name: str) -> np.ndarray:
        return self.attributes[name].to_numpy()

    def merge_later(self, later: RetiredStatements) -> RetiredStatements:
        """Return the statements that `later` does not supersede, followed by those of `later`."""
        matches = find_string_indices(
            self.attributes["fingerprint"], later.attributes["fingerprint"]
        )
        is_outranked = matches >= 0
        for name in "time", "loaded", "load_number":
            values, later_values = (
                self.table[name].to_numpy(),
                later.table[name].to_numpy()[matches],
            )
            is_outranked &= (later_values >= values) | (np.isnan(values) & np.isnan(later_values))
        is_equal = (matches >= 0) & (
            self.get_attribute("key") == later.get_attribute("key")[matches]
        )
        is_new_version = np.ones(len(later.table), bool)
        is_new_version[matches[is_equal]] = False
        counts = self.get_attribute("version_count") + (is_outranked & is_new_version[matches])
        mask = pa.array(~(is_outranked & is_equal) & (counts < _VERSIONS_TO_SUPERSEDE))
        attributes = self.attributes.drop_columns("version_count")
        attributes = attributes.append_column("version_count", [counts])
        return replace(
            self,
            table=pa.concat_tables([self.table.filter(mask), later.table]).combine_chunks(),
            cells=pa.concat_tables([self.cells.filter(mask), later.cells]).combine_chunks(),
            attributes=pa.concat_tables([attributes.filter(mask), later.attributes]),
        )


@dataclass(frozen=True)
class RetiredLoad:
    """A load, with the rules by which it was read and the indices of its misaligned rows."""

    load: Load
    rules: SourceRules
    misaligned_rows: IntArray


@dataclass
class RetiredLog:
    """Accumulates one source's loads outside the run, oldest first. Each batch has one layout."""

    loads: list[RetiredLoad] = field(default_factory=list)
    batches: list[RetiredStatements] = field(default_factory=list)
    first_loads: pa.Table = field(default_factory=lambda: NO_FIRST_LOADS)

    def add_load(self, statements: LoadStatements) -> None:
        statements = statements.inherit_first_loads(self.first_loads)
        self.first_loads = statements.update_first_loads(self.first_loads)
        misaligned_rows = np.flatnonzero(statements.is_misaligned)
        self.loads.append(RetiredLoad(statements.load, statements.rules, misaligned_rows))
        self._add_statements(statements)

    def add_overrides(self, overrides: Sequence[LedgerEntry]) -> None:
        """Add the refusals among `overrides`, as statements by the records of all `loads`."""
        override_log = RetiredLog()  # Separate, so that the large batches are copied only once.
        for retired in self.loads if overrides else ():
            load = retired.load
            table = append_refs(build_override_statements(load, overrides), load)
            is_misaligned = np.zeros(load.row_count, bool)
            is_misaligned[retired.misaligned_rows] = True
            override_log._add_statements(LoadStatements(load, retired.rules, table, is_misaligned))
        for batch in override_log.batches:
            self._add_batch(batch)

    def _add_statements(self, statements: LoadStatements) -> None:
        # An opt-in expires when its row is removed.
        table = statements.table.filter(
            statements.table["stance"].to_numpy() != ConsentValue.OPT_IN
        )
        if len(table):
            self._add_batch(RetiredStatements.from_load(replace(statements, table=table)))

    def _add_batch(self, batch: RetiredStatements) -> None:
        for index, earlier in enumerate(self.batches):
            if earlier.layout == batch.layout:
                batch = self.batches.pop(index).merge_later(batch)
                break
        self.batches.append(batch)
