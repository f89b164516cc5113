"""Builds golden records: survivorship first, then effective consent, then overrides."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import deduplicate_names
from erdesk.columnar.frame import Frame
from erdesk.columnar.strings import to_bool_array
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.groups import ContiguousGroups
from erdesk.ledger import LedgerEntry
from erdesk.outputs.consent.bounces import Bounces
from erdesk.outputs.consent.effective_consent import CONTACT_PARTS, ConsentIndex
from erdesk.outputs.golden.candidate_values import CandidateRecords, CandidateValues
from erdesk.outputs.golden.carried_refusals import keep_refusals
from erdesk.outputs.golden.names import reconcile_overridden_names, select_names
from erdesk.outputs.golden.repeated_localities import remove_repeated_localities
from erdesk.outputs.golden.schema import NAME_FIELDS, GoldenSchema, OutputColumn
from erdesk.outputs.golden.survivorship import (
    ORIGIN_SCHEMA,
    OVERRIDE_RULE,
    SurvivingValues,
    apply_group_survivorship,
    apply_survivorship,
    take_winners,
)
from erdesk.outputs.record_dates import RecordDates
from erdesk.recipe.consent.cells import ConsentValue, ParseMode
from erdesk.recipe.consent.columns import parse_cells
from erdesk.recipe.model import Recipe
from erdesk.sources import RecordSet
from erdesk.sources.cell_reader import CellReader, ColumnCache

OVERRIDE_ENTRY_KIND = "override"
CHOSEN_RULE = "chosen"
CONSENT_AFFECTED_FIELDS = frozenset({"consent", "consent_date", "status"})
"""The fields whose golden value an effective consent statement can replace."""


class GoldenRecordBuilder:
    """Builds golden records for any grouping of the records in `record_set`."""

    def __init__(
        self,
        record_set: RecordSet,
        recipe: Recipe,
        get_frame: Callable[[], Frame],
        record_dates: RecordDates,
        get_consent: Callable[[], ConsentIndex],
        overrides: Sequence[LedgerEntry],
    ) -> None:
        self.record_set = record_set
        self.recipe = recipe
        self.get_frame = get_frame
        self.record_dates = record_dates
        self.get_consent = get_consent
        self.schema = GoldenSchema(recipe, record_set.loads)
        self._overrides = [entry for entry in overrides if "channel" not in entry.payload]

    @cached_property
    def bounces(self) -> Bounces:
        return Bounces(self.get_consent(), self.get_frame)

    @cached_property
    def primary_channel(self) -> str:
        """The contact channel to which the main consent column applies."""
        mapped_channels = [
            name for name, field in CONTACT_PARTS.items() if field in self.schema.fields
        ]
        default_channel = mapped_channels[0] if mapped_channels else "email"
        return next(filter(self.get_consent().covers_channel, mapped_channels), default_channel)

    @cached_property
    def consent_columns(self) -> dict[str, str]:
        """The channel of each output column that shows an effective statement, by column name."""
        main_columns = self.schema.filter_mapped_fields(["consent", "status"])[:1]
        if main_columns != ["consent"]:
            is_contactable = self.schema.filter_mapped_fields(
                [*CONSENT_AFFECTED_FIELDS, *CONTACT_PARTS.values()]
            )
            if (
                not is_contactable
                or (self.get_consent().consent_values == ConsentValue.UNCLEAR).all()
            ):
                return {}
        main_columns = main_columns or deduplicate_names(
            ["consent"], [*self.schema.output_columns], prefix=""
        )
        other_channels = [
            name for name in self.get_consent().channels if name != self.primary_channel
        ]
        names = deduplicate_names(
            (f"consent_{name}" for name in other_channels), [*self.schema.output_columns], prefix=""
        )
        return dict(
            zip([*main_columns, *names], [self.primary_channel, *other_channels], strict=True)
        )

    @cached_property
    def output_columns(self) -> dict[str, OutputColumn]:
        output_columns = self.schema.output_columns
        added_names = (name for name in self.consent_columns if name not in output_columns)
        return output_columns | {
            name: OutputColumn(
                name, field=None, field_type=None, rule="newest", read_cells=lambda *_: ()
            )
            for name in added_names
        }

    def get_output_column(self, name: str) -> OutputColumn:
        return self.output_columns.get(name) or self.schema.get_output_column(name)

    def gather_candidates(
        self,
        record_indices: IntArray,
        groups: ContiguousGroups,
        column_cache: ColumnCache | None = None,
    ) -> CandidateRecords:
        """Return the records of `groups` as input for `build_columns`.

        `record_indices` must ascend within each group, so that ties do not depend on row order.
        """
        records = CellReader(self.record_set, record_indices, column_cache)
        return CandidateRecords(records, groups, self.recipe, self.record_dates, self.get_frame())

    def build_columns(
        self, candidate_records: CandidateRecords, names: Collection[str] | None = None
    ) -> dict[str, SurvivingValues]:
        """Return the surviving values of the columns `names` (default: all), by name."""
        # Consent is computed over all records, so skip it unless a requested column needs it.
        skip_consent = names is not None and not any(
            name in CONSENT_AFFECTED_FIELDS or name.startswith("consent_") for name in names
        )
        output_columns = self.schema.output_columns if skip_consent else self.output_columns
        requested = [name for name in output_columns if names is None or name in names]
        grouped_columns: dict[str, SurvivingValues] = {}
        for column_group in self.schema.get_column_groups():
            if any(column.name in requested for column in column_group):
                grouped_columns |= self._build_column_group(candidate_records, column_group)
        columns: dict[str, SurvivingValues] = {}
        for name in requested:
            if name not in grouped_columns:
                survivors = apply_survivorship(
                    CandidateValues(candidate_records, output_columns[name])
                )
                columns[name] = keep_refusals(
                    survivors, partial(self._find_opted_in, candidate_records)
                )
        if not skip_consent:
            columns |= dict(self._iter_consent_columns(candidate_records, columns))
        return {
            name: grouped_columns.get(name) or self._apply_overrides(name, columns[name])
            for name in requested
        }

    def _build_column_group(
        self, candidate_records: CandidateRecords, column_group: Sequence[OutputColumn]
    ) -> dict[str, SurvivingValues]:
        """Return the columns of an address, a name or a birth date, with overrides applied."""
        parts = {column.name: CandidateValues(candidate_records, column) for column in column_group}
        lead = parts[column_group[0].name]
        if is_name := column_group[0].field in NAME_FIELDS:
            custom_parts = (parts[name] for name in parts if name in self.recipe.outputs.rules)
            columns = select_names(parts, next(custom_parts, lead))
        else:
            survivors = apply_group_survivorship([*parts.values()], self._mark_chosen_streets(lead))
            columns = dict(zip(parts, survivors, strict=True))
        columns = {name: self._apply_overrides(name, column) for name, column in columns.items()}
        return (reconcile_overridden_names if is_name else remove_repeated_localities)(columns)

    def _mark_chosen_streets(self, candidates: CandidateValues) -> BoolArray:
        """Mark the records whose street address an override selects, so that its town follows."""
        if candidates.output_column.field != "address" or "address" not in self.overrides:
            return np.zeros(len(candidates.cells), bool)
        overridden = self._apply_overrides(
            "address", take_winners(candidates, np.full(candidates.groups.group_count, -1))
        )
        chosen_cells = overridden.values.take(candidates.groups.group_ids)
        return candidates.eligible_mask & to_bool_array(pc.equal(candidates.cells, chosen_cells))

    def _find_opted_in(self, candidate_records: CandidateRecords, channel: str | None) -> BoolArray:
        consent = self.get_consent()
        effective_statements = consent.find_effective_statements(
            channel or self.primary_channel,
            candidate_records.records.record_indices,
            candidate_records.groups,
        )
        return consent.get_stances(effective_statements) == ConsentValue.OPT_IN

    def _iter_consent_columns(
        self, candidate_records: CandidateRecords, columns: dict[str, SurvivingValues]
    ) -> Iterator[tuple[str, SurvivingValues]]:
        """Yield the consent columns with their rule's result replaced by effective statements."""
        if not self.consent_columns:
            return
        for name in columns.keys() & {"consent_date", *self.consent_columns}:
            candidates = columns[name].candidate_values
            statements = self._get_effective_statements(
                candidate_records, self.consent_columns.get(name, self.primary_channel)
            )
            if name == "consent_date":
                statements = statements.drop_columns("value").rename_columns({"date": "value"})
            fallback = (
                columns[name]
                if name == "status"
                else take_winners(candidates, np.full(candidate_records.groups.group_count, -1))
            )
            yield name, fallback.apply_overrides(statements)
        if "status" in columns and "status" not in self.consent_columns:
            yield "status", self._reconcile_status(candidate_records, columns["status"])

    def _get_effective_statements(
        self, candidate_records: CandidateRecords, channel: str
    ) -> pa.Table:
        """Return each group's effective statement for `channel`, with an `entity` column."""
        effective_statements = self.get_consent().find_effective_statements(
            channel, candidate_records.records.record_indices, candidate_records.groups
        )
        if channel == "email":
            effective_statements = self.bounces.apply_to_effective_statements(
                effective_statements,
                candidate_records.records.record_indices,
                candidate_records.groups,
            )
        entities = np.flatnonzero(effective_statements >= 0)
        return (
            self.get_consent()
            .statements.take(effective_statements[entities])
            .append_column("entity", [entities])
        )

    def _reconcile_status(
        self, candidate_records: CandidateRecords, status: SurvivingValues
    ) -> SurvivingValues:
        """Replace each `status` value that contradicts the effective statement."""
        statements = self._get_effective_statements(candidate_records, self.primary_channel)
        entities = statements["entity"].to_numpy()
        status_values = parse_cells(status.values, ParseMode.LIST_STATUS)[entities]
        is_opt_in = statements["stance"].to_numpy() == ConsentValue.OPT_IN
        opposite = np.where(is_opt_in, ConsentValue.REFUSAL, ConsentValue.OPT_IN)
        return status.apply_overrides(statements.filter(status_values == opposite))

    @cached_property
    def overrides(self) -> dict[str, dict[int, LedgerEntry]]:
        """Override entries by column and record index. Each follows its first live record."""
        entries_by_record: dict[str, dict[int, LedgerEntry]] = {}
        for entry in self._overrides:
            record_indices = self.record_set.find_indices(entry.refs)
            record_indices = record_indices[record_indices >= 0]
            if len(record_indices):
                column_entries = entries_by_record.setdefault(entry.payload["column"], {})
                column_entries[int(record_indices[0])] = entry
        return entries_by_record

    def find_latest_overrides(
        self, name: str, record_indices: IntArray, group_ids: IntArray
    ) -> dict[int, LedgerEntry]:
        """Return each group's latest override of the column `name`, in group order.

        `group_ids` gives the group of each of `record_indices`.
        """
        if not (entries_by_record := self.overrides.get(name)):
            return {}
        items = np.flatnonzero(np.isin(record_indices, list(entries_by_record)))
        entries_with_groups = sorted(
            ((entries_by_record[record_indices[item]], int(group_ids[item])) for item in items),
            key=lambda pair: pair[0].seq,
        )
        return dict(sorted({group: entry for entry, group in entries_with_groups}.items()))

    def _apply_overrides(self, name: str, survivors: SurvivingValues) -> SurvivingValues:
        candidate_records = survivors.candidate_values.candidate_records
        entries = self.find_latest_overrides(
            name, candidate_records.records.record_indices, candidate_records.groups.group_ids
        )
        rows = [
            {"entity": group, "value": entry.payload["value"]} | _describe_origin(entry)
            for group, entry in entries.items()
        ]
        if not rows:
            return survivors
        return survivors.apply_overrides(pa.Table.from_pylist(rows, ORIGIN_SCHEMA))


def _describe_origin(entry: LedgerEntry) -> dict[str, str]:
    """Return the provenance of an override. A value chosen in review has a source record."""
    if "chosen_in" in entry.payload:
        record = entry.records[0]
        return {"source": record.source, "record_key": record.key, "rule": CHOSEN_RULE}
    return {"source": "", "record_key": "", "rule": OVERRIDE_RULE}
