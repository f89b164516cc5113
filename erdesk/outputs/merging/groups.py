"""The groups of duplicate rows in one source, and the survivor of each."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from erdesk.columnar.cells import dictionary_encode, is_non_blank, normalise_case
from erdesk.columnar.strings import match_regex, replace_regex
from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import take_or_default
from erdesk.common.formatting import format_invalid_choice
from erdesk.common.groups import ContiguousGroups, SortKey
from erdesk.common.parallel import map_parallel
from erdesk.errors import RecipeError
from erdesk.fields.parsers.company_aliases import STATUS_PATTERN
from erdesk.ledger import LedgerEntry
from erdesk.outputs.merging.column_layout import ColumnLayout
from erdesk.outputs.merging.source_table import SourceTable
from erdesk.outputs.record_dates import parse_cell_numbers
from erdesk.outputs.snapshot import OutputSnapshot
from erdesk.recipe.merge_settings import COLUMN_RULES, MergeSettings
from erdesk.sources.cell_reader import CellReader
from erdesk.sources.ingestion.key_detection import hash_keys
from erdesk.sources.record_identity.row_hashing import mark_duplicates

SURVIVOR_ENTRY_KIND = "survivor"


class MergeGroups:
    """The rows of `source` that are merged, grouped by entity.

    An item is an index into `rows`. Within a group the items are in record order, so that ties do
    not depend on the order of the file.
    """

    def __init__(self, snapshot: OutputSnapshot, source: str) -> None:
        self.snapshot = snapshot
        self.table = table = SourceTable(snapshot, source)
        self.settings = snapshot.recipe.outputs.merge_plan.get(source, MergeSettings())
        entities = snapshot.entities
        self.row_entities: IntArray = entities.entity_indices[table.record_indices]
        self.has_unusable_key = self._mark_unusable_keys()
        """By row: whether its key is blank or repeated, so that a plan cannot name it."""
        # A row with surplus cells may hold a refusal in the wrong column.
        surplus = np.concatenate([load.read_stored_column("surplus") for load in table.loads])
        is_usable = ~self.has_unusable_key & (surplus <= 0)
        entity_sizes, usable_sizes = (
            np.bincount(row_entities, minlength=entities.entity_count)
            for row_entities in (self.row_entities, self.row_entities[is_usable])
        )
        is_open = _mark_open_entities(snapshot)
        self.is_updatable: BoolArray = is_usable & ~is_open[self.row_entities]
        """By row: whether it may be merged or have its gaps filled."""
        self.open_group_count = int(np.count_nonzero(is_open & (usable_sizes > 1)))
        self.unusable_row_count = int(
            np.count_nonzero(~is_usable & (entity_sizes > 1)[self.row_entities])
        )
        is_merged = ~is_open & (usable_sizes > 1)
        self.entities: IntArray = np.flatnonzero(is_merged)
        self.groups = ContiguousGroups(usable_sizes[is_merged])
        merged_rows = np.flatnonzero(is_usable & is_merged[self.row_entities])
        row_by_record = np.full(snapshot.record_set.record_count, -1, np.int32)
        row_by_record[table.record_indices[merged_rows]] = merged_rows
        member_rows = row_by_record[entities.members]
        self.rows: IntArray = member_rows[member_rows >= 0]
        self.record_indices: IntArray = table.record_indices[self.rows]

    def _mark_unusable_keys(self) -> BoolArray:
        if self.table.key_column is None:
            return np.zeros(self.table.row_count, bool)
        hashes = hash_keys(self.table.read_text(self.table.key_column))
        return (hashes == 0) | mark_duplicates(hashes)

    @cached_property
    def layout(self) -> ColumnLayout:
        return ColumnLayout(self.table)

    @cached_property
    def survivors(self) -> IntArray:
        """The surviving item of each group. The fullest wins a tie."""
        if self.settings.survivor in COLUMN_RULES:
            validate_rule_column(self.table, self.settings.column or "")

        def iter_keys() -> Iterator[SortKey]:
            yield from self._iter_survivor_keys()
            yield self.filled_counts

        return self.groups.select_best(np.ones(len(self.rows), bool), iter_keys())

    @cached_property
    def merged_away_items(self) -> IntArray:
        return np.delete(np.arange(len(self.rows)), self.survivors)

    @cached_property
    def is_surviving(self) -> BoolArray:
        """By row: whether it remains in the source after the merges."""
        mask = np.ones(self.table.row_count, bool)
        mask[self.rows[self.merged_away_items]] = False
        return mask

    @cached_property
    def choice_seqs(self) -> IntArray:
        """By item: the seq of the latest live entry that chose it as the survivor, or 0."""
        entries = list_survivor_entries(self.snapshot)
        record_set = self.snapshot.record_set
        record_indices = record_set.find_indices([entry.refs[0] for entry in entries])
        seqs = np.array([entry.seq for entry in entries], np.int64)
        seq_by_record = np.zeros(record_set.record_count, np.int64)
        np.maximum.at(seq_by_record, record_indices[record_indices >= 0], seqs[record_indices >= 0])
        return seq_by_record[self.record_indices]

    @cached_property
    def _records(self) -> CellReader:
        return CellReader(self.snapshot.record_set, self.record_indices)

    @cached_property
    def update_times(self) -> FloatArray:
        """By item: its `updated_at` time, or minus infinity."""
        return self.snapshot.golden_builder.record_dates.get_record_times(self._records)

    @cached_property
    def filled_counts(self) -> FloatArray:
        """By item: the number of its non-blank cells."""

        def mark_filled(column: str) -> BoolArray:
            chunks = self.table.read_column(column).chunks
            return np.concatenate([np.zeros(0, bool), *map(is_non_blank, chunks)])[self.rows]

        counts = np.zeros(len(self.rows))
        for filled_mask in map_parallel(mark_filled, self.table.columns):
            counts += filled_mask
        return counts

    def _iter_survivor_keys(self) -> Iterator[SortKey]:
        """Yield the sort keys: manual choices, no retirement note, the rule, and then recency."""
        yield self.choice_seqs
        # An account named "Acme - DO NOT USE" is often the newest, because the note was an edit.
        for column in self.table.list_field_columns("company"):
            yield ~match_regex(self.table.read_text(column).take(self.rows), STATUS_PATTERN)
        rule = self.settings.survivor
        if rule in COLUMN_RULES:
            yield from self._iter_column_keys(1 if rule == "greatest" else -1)
        elif rule == "fullest":
            yield self.filled_counts
        elif rule == "oldest":
            yield _to_sort_key(self._read_creation_times(), -1)
            yield np.where(np.isinf(self.update_times), -np.inf, -self.update_times)
        if rule == "newest" and (is_undated := np.isinf(self.update_times)).any():
            # Many systems leave the modification time blank until the first edit.
            creation_keys = _to_sort_key(self._read_creation_times(), 1)
            yield np.where(is_undated, creation_keys, self.update_times)
        elif rule != "oldest":
            yield self.update_times

    def _read_creation_times(self) -> FloatArray:
        column = self.layout.created_column
        return self._read_times(column) if column else np.full(len(self.rows), np.nan)

    def _read_times(self, column: str) -> FloatArray:
        return self.snapshot.golden_builder.record_dates.read_timestamps(
            self._records,
            f"column:{column}",
            lambda load, _: [load.read_column(column)] if column in load.columns else [],
        )

    def _iter_column_keys(self, sign: int) -> Iterator[SortKey]:
        """Yield keys that order the rule's column by number, date, then text. Blanks lose."""
        column = self.settings.column or ""
        cells = self.table.read_text(column).take(self.rows)
        yield is_non_blank(cells)
        codes, values = dictionary_encode(replace_regex(normalise_case(cells), "^'"))
        yield _to_sort_key(take_or_default(parse_cell_numbers(values), codes, np.nan), sign)
        yield _to_sort_key(self._read_times(column), sign)
        yield sign * pc.rank(values, tiebreaker="dense").to_numpy().astype(np.int64)[codes]


def get_merge_groups(snapshot: OutputSnapshot, source: str) -> MergeGroups:
    """Return the cached groups of `source`. Raise `RecipeError` if it is not a source."""
    if source not in snapshot.record_set.sources:
        raise RecipeError(format_invalid_choice(source, snapshot.record_set.sources, "a source"))
    return snapshot.get_or_compute((MergeGroups, source), lambda: MergeGroups(snapshot, source))


def validate_rule_column(table: SourceTable, column: str) -> str:
    if column not in table.columns:
        problem = format_invalid_choice(column, table.columns, f"a column of “{table.source}”")
        raise RecipeError(f"The surviving record cannot be chosen. {problem}")
    return column


def list_survivor_entries(snapshot: OutputSnapshot) -> list[LedgerEntry]:
    position = snapshot.step.ledger_position if snapshot.step else None
    return snapshot.ledger.list_live_entries(SURVIVOR_ENTRY_KIND, position)


def _mark_open_entities(snapshot: OutputSnapshot) -> BoolArray:
    """Mark the entities with a record in an open case. An earlier run has no cases."""
    if snapshot.result is None:
        return np.zeros(snapshot.entities.entity_count, bool)
    open_records = snapshot.result.case_queries.get_open_records()
    return snapshot.entities.mark_entities(open_records["rid"].to_numpy())


def _to_sort_key(values: FloatArray, sign: int) -> FloatArray:
    return np.where(np.isnan(values), -np.inf, sign * values)
