"""The consent statements of all loads in one table, linked to records and addresses."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa

from erdesk.columnar.cells import find_string_indices, repeat_string
from erdesk.columnar.frame import Frame
from erdesk.common.array_types import IntArray
from erdesk.history import History
from erdesk.ledger import LedgerEntry
from erdesk.outputs.consent.absent_loads import AbsentLoads, SourceHistories
from erdesk.outputs.consent.load_statements import LoadStatements, read_load_statements
from erdesk.outputs.consent.retired_statements import RetiredStatements
from erdesk.outputs.consent.statement_addresses import ADDRESS_CHANNELS, find_address_codes
from erdesk.outputs.consent.statements import STATEMENT_SCHEMA
from erdesk.recipe.column_mapping import ArrowColumnReader
from erdesk.recipe.model import SourceRules
from erdesk.sources import Load, RecordSet
from erdesk.sources.cell_reader import ColumnCache, LoadSlice
lazy from erdesk.outputs.consent.removed_records import RemovedRecords, find_successors

_EMPTY = np.zeros(0, np.int64)
_SCHEMA = pa.schema(
    [
        *STATEMENT_SCHEMA,
        ("ref", pa.int64()),
        ("record_key", pa.string()),
        ("rid", pa.int64()),  # -1 in a load outside this run.
        ("source", pa.string()),
        ("origin", pa.int32()),  # A number for its source, or -1 for an override.
        ("live", pa.bool_()),
        *((f"{channel}_code", pa.int64()) for channel in ADDRESS_CHANNELS),
    ]
)


class StatementLog:
    """Collects the statements of all loads in `table`.

    `statement_indices` and `record_indices` pair each statement with the live records to which it
    applies. `removed_contacts` holds, by channel, the statement indices and address codes of
    removed records.
    """

    def __init__(
        self,
        record_set: RecordSet,
        get_rules: Callable[[Load], SourceRules],
        overrides: Sequence[LedgerEntry],
        get_frame: Callable[[], Frame],
        absent_loads: AbsentLoads | None,
    ) -> None:
        self._record_set = record_set
        self._overrides = overrides
        self._get_frame = get_frame
        self.record_count = record_set.record_count
        self.notes: list[str] = []
        self.removed_contacts: dict[str, list[tuple[IntArray, IntArray]]] = {}
        self._get_rules = get_rules
        self._absent_loads = absent_loads
        self._histories = SourceHistories(record_set, get_rules, absent_loads)
        self._tables = [_SCHEMA.empty_table()]
        self._pairs: list[tuple[IntArray, IntArray]] = [(_EMPTY, _EMPTY)]
        for origin, source in enumerate(self._histories.sources):
            self._add_source(source, origin)
        self.table = pa.concat_tables(self._tables)
        self.statement_indices, self.record_indices = map(
            np.concatenate, zip(*self._pairs, strict=True)
        )

    def _read_load(self, load: Load, rules: SourceRules, *, is_in_run: bool) -> LoadStatements:
        date_reader = self._histories.date_reader
        return read_load_statements(load, rules, date_reader, self._overrides, is_in_run=is_in_run)

    def _add_source(self, source: str, origin: int) -> None:
        log, newer_loads = self._histories.read_source(source)
        log.add_overrides(self._overrides)
        live_loads = [
            self._read_load(load, self._get_rules(load), is_in_run=True).inherit_first_loads(
                log.first_loads
            )
            for load in self._record_set.loads
            if load.source == source
        ]
        for statements in live_loads:
            self.notes += statements.notes
            self._add_live_statements(statements, origin)
            if newer_loads:
                log.first_loads = statements.update_first_loads(log.first_loads)
        for absent in newer_loads:
            log.add_load(self._read_load(absent.load, absent.get_rules(), is_in_run=False))
        for batch in log.batches:
            assert self._absent_loads
            self._add_retired_statements(batch, live_loads, origin, self._absent_loads.history)

    def _add_live_statements(self, statements: LoadStatements, origin: int) -> None:
        load, rows, record_set = statements.load, statements.rows, self._record_set
        if not len(rows):
            return
        start = int(record_set.load_offsets[record_set.loads.index(load)])
        record_indices = record_set.index_by_position[start : start + load.row_count]
        table = statements.table.append_column(
            "record_key", load.read_stored_column("key").take(rows)
        )
        address_codes = find_address_codes(
            load,
            statements.rules,
            table["column"].to_numpy(),
            lambda mask: LoadSlice(load, rows[mask], ColumnCache()),
            record_indices[rows],
            statements.is_misaligned[rows],
            self._get_frame(),
        )
        indices = self._append_table(
            table, load.source, record_indices[rows], origin, address_codes
        )
        self._pairs.append((indices, record_indices[rows]))

    def _add_retired_statements(
        self,
        statements: RetiredStatements,
        live_loads: Sequence[LoadStatements],
        origin: int,
        history: History,
    ) -> None:
        """Add `statements`, each paired with the successors of its record.

        A statement that the live record repeats applies only to that record.
        """
        table, frame = statements.table, self._get_frame()
        address_codes = find_address_codes(
            statements.load,
            statements.rules,
            table["column"].to_numpy(),
            lambda mask: ArrowColumnReader(statements.cells.filter(mask)),
            None,
            statements.get_attribute("is_misaligned"),
            frame,
        )
        indices = self._append_table(
            table, statements.load.source, np.full(len(table), -1), origin, address_codes
        )
        refs = table["ref"].to_numpy()
        live_keys = pa.chunked_array([load.keys for load in live_loads], pa.uint64())
        is_repeated = find_string_indices(statements.attributes["key"], live_keys) >= 0
        self._pairs.append((indices[is_repeated], self._record_set.find_indices(refs[is_repeated])))
        removed_records = RemovedRecords(
            ArrowColumnReader(statements.cells), statements.rules, frame
        )
        for channel in ADDRESS_CHANNELS:
            positions, codes = removed_records.find_live_codes(channel)
            self.removed_contacts.setdefault(channel, []).append((indices[positions], codes))
        for positions, record_indices in (
            *find_successors(refs, self._record_set, history),
            *removed_records.find_matching_records(),
        ):
            is_removed = ~is_repeated[positions]
            self._pairs.append((indices[positions[is_removed]], record_indices[is_removed]))

    def _append_table(
        self,
        table: pa.Table,
        source: str,
        record_indices: IntArray,
        origin: int,
        address_codes: Iterable[IntArray],
    ) -> IntArray:
        """Complete `table` to `_SCHEMA` and append it. Return the indices of its statements."""
        indices = sum(map(len, self._tables)) + np.arange(len(table))
        added_columns = [
            record_indices,
            repeat_string(source, len(table)),
            np.where(table["seq"].to_numpy() > 0, -1, origin),
            record_indices >= 0,
            *address_codes,
        ]
        self._tables.append(pa.table([*table.columns, *added_columns], schema=_SCHEMA))
        return indices
