"""Survivorship rules, which select or aggregate each entity's values in one column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import is_non_blank, repeat_string, take_or_blank, to_text_array
from erdesk.columnar.strings import get_byte_lengths, to_bool_array
from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import take_or_default
from erdesk.common.groups import SortKey
from erdesk.outputs.golden.candidate_values import CandidateValues
from erdesk.outputs.golden.schema import AGGREGATE_RULES
from erdesk.recipe.formulas.functions import cast_to_text

# Sources seldom give the same coordinates to the same precision.
_NON_CONFLICTING_FIELDS = ("latitude", "longitude")
# These may already be part of the surviving address line.
_ADDRESS_LINE_FIELDS = ("house_number", "address_2")
_ONE_LINE_FIELDS = ("city", "postcode")
OVERRIDE_RULE = "override"
ORIGIN_SCHEMA = pa.schema(
    [("entity", pa.int32())]
    + [(name, pa.string()) for name in ("value", "source", "record_key", "rule")]
)


@dataclass(frozen=True)
class SurvivingValues:
    """One column's value for each entity, and the candidate records that supplied them.

    An entity has one contributing record, several for an aggregate, or none if its value comes from
    an override or a consent statement. `external_origins` describes the last kind.
    """

    candidate_values: CandidateValues
    values: pa.Array
    contributing_records: IntArray
    external_origins: pa.Table = field(default_factory=ORIGIN_SCHEMA.empty_table)

    def apply_overrides(self, origins: pa.Table) -> SurvivingValues:
        """Return a copy with the values in `origins`: `ORIGIN_SCHEMA` rows in entity order."""
        groups = self.candidate_values.groups
        is_overridden = np.zeros(groups.group_count, bool)
        is_overridden[origins["entity"].to_numpy()] = True
        retained_origins = self.external_origins.filter(
            ~is_overridden[self.external_origins["entity"].to_numpy()]
        )
        return replace(
            self,
            values=pc.replace_with_mask(
                self.values, is_overridden, to_text_array(origins["value"])
            ),
            contributing_records=self.contributing_records[
                ~is_overridden[groups.group_ids[self.contributing_records]]
            ],
            external_origins=pa.concat_tables(
                [retained_origins, origins.select(ORIGIN_SCHEMA.names).cast(ORIGIN_SCHEMA)]
            ),
        )

    def override_where(
        self, mask: BoolArray, values: pa.Array, rule: str = OVERRIDE_RULE
    ) -> SurvivingValues:
        """Return a copy with `values`, attributed to `rule`, for the entities in `mask`."""
        labels = (repeat_string(label, len(values)) for label in ("", "", rule))
        return self.apply_overrides(
            pa.table([np.flatnonzero(mask), values, *labels], schema=ORIGIN_SCHEMA)
        )

    def replace_values(
        self, mask: BoolArray, values: pa.Array, added_records: IntArray | None = None
    ) -> SurvivingValues:
        """Return a copy with `values`, derived from records' cells, for the entities in `mask`.

        `added_records` has the record of each value, if those entities had no contributing record.
        """
        records = self.contributing_records
        if added_records is not None:
            records = np.union1d(records, added_records[is_non_blank(values)])
        values = pc.replace_with_mask(self.values, mask, values)
        return replace(self, values=values, contributing_records=records)

    def mark_external(self) -> BoolArray:
        """Mark the entities whose value comes from an override or a consent statement."""
        mask = np.zeros(len(self.values), bool)
        mask[self.external_origins["entity"].to_numpy()] = True
        return mask

    @property
    def is_aggregate(self) -> bool:
        return self.candidate_values.output_column.rule in AGGREGATE_RULES

    def build_origin_table(self) -> pa.Table:
        """Return an `ORIGIN_SCHEMA` row for each contributing record and external value."""
        records = self.candidate_values.candidate_records.records
        contributing_records = self.contributing_records
        entities = self.candidate_values.groups.group_ids[contributing_records]
        origin_columns = [
            entities,
            self.candidate_values.cells.take(contributing_records)
            if self.is_aggregate
            else self.values.take(entities),
            *(column.take(contributing_records) for column in (records.sources, records.keys)),
            repeat_string(self.candidate_values.output_column.rule, len(contributing_records)),
        ]
        return pa.concat_tables(
            [pa.table(origin_columns, schema=ORIGIN_SCHEMA), self.external_origins]
        )

    def get_value_times(self) -> FloatArray:
        """Return the record time of each entity's value, or infinity for an override."""
        candidates = self.candidate_values
        times = np.full(self.candidate_values.groups.group_count, -np.inf)
        contributing_records = self.contributing_records[
            candidates.valid_mask[self.contributing_records]
        ]
        times[candidates.groups.group_ids[contributing_records]] = (
            candidates.candidate_records.record_times[contributing_records]
        )
        times[self.external_origins["entity"].to_numpy()] = np.inf
        return times

    def find_losing_records(self) -> IntArray:
        """Return one record for each distinct value of an entity that did not survive."""
        candidates = self.candidate_values
        groups = self.candidate_values.groups
        is_losing = to_bool_array(
            pc.not_equal(candidates.cells, self.values.take(groups.group_ids))
        )
        is_losing &= get_byte_lengths(candidates.cells) > 0
        if self.is_aggregate:
            is_losing[self.contributing_records] = False
        return groups.find_first_distinct(candidates.codes, is_losing)


def take_winners(candidates: CandidateValues, winners: IntArray) -> SurvivingValues:
    """Return the cells of `winners`: one candidate index per entity, or -1 for no value."""
    return SurvivingValues(
        candidates, take_or_blank(candidates.cells, winners), winners[winners >= 0]
    )


def apply_survivorship(candidates: CandidateValues) -> SurvivingValues:
    """Apply the column's rule to `candidates`."""
    groups = candidates.groups
    rule = candidates.output_column.rule
    contributing_records: IntArray
    if rule == "sum":
        is_numeric = candidates.eligible_mask & ~np.isnan(candidates.numbers)
        totals = pa.array(
            groups.sum_by_group(np.nan_to_num(candidates.numbers)),
            mask=groups.sum_by_group(is_numeric) == 0,
        )
        values = to_text_array(cast_to_text(pa.chunked_array([totals])))
        contributing_records = np.flatnonzero(is_numeric)
    elif rule == "count":
        values = to_text_array(pa.array(groups.sum_by_group(candidates.eligible_mask).astype(int)))
        contributing_records = np.flatnonzero(candidates.eligible_mask)
    elif rule == "all":
        is_valid = candidates.eligible_mask & candidates.valid_mask
        is_included = (
            is_valid
            | candidates.eligible_mask & (groups.sum_by_group(is_valid) == 0)[groups.group_ids]
        )
        contributing_records = groups.find_first_distinct(candidates.value_codes, is_included)
        values = groups.join_strings(candidates.cells, contributing_records, "; ")
    else:
        return take_winners(
            candidates, groups.select_best(candidates.eligible_mask, iter_sort_keys(candidates))
        )
    return SurvivingValues(candidates, values, contributing_records)


def iter_sort_keys(candidates: CandidateValues) -> Iterator[SortKey]:
    yield candidates.valid_mask
    yield from candidates.iter_rule_keys()
    yield from candidates.iter_spelling_keys()


def apply_group_survivorship(
    parts: Sequence[CandidateValues], preferred_mask: BoolArray
) -> list[SurvivingValues]:
    """Select all `parts` from one record, filling its gaps only from records that agree.

    The records in `preferred_mask` outrank the others, whatever the rule.
    """
    groups = parts[0].groups
    lead = parts[0]
    filled_counts = np.sum([part.eligible_mask for part in parts], axis=0)

    def iter_group_keys() -> Iterator[SortKey]:
        yield preferred_mask
        yield lead.eligible_mask & lead.valid_mask
        yield lead.eligible_mask
        yield from lead.iter_rule_keys()
        yield filled_counts
        for part in parts[1:]:
            yield part.count_support()
        yield from lead.iter_spelling_keys()
        # A spreadsheet may have removed the leading zeros of a postcode.
        yield from (part.lengths for part in parts if part.output_column.field == "postcode")

    best = groups.select_best(filled_counts > 0, iter_group_keys())
    # An address on one line would repeat the town, so prefer the same address in separate parts.
    city = next((part for part in parts[1:] if part.output_column.field == "city"), None)
    if city and (is_one_line := ~city.eligible_mask & (city.normalised_codes >= 0)).any():
        localities = [part for part in parts if part.output_column.field in _ONE_LINE_FIELDS]
        is_equivalent = (
            take_or_default(is_one_line & lead.eligible_mask, best, False)[groups.group_ids]
            & city.eligible_mask
            & (lead.value_codes == take_or_default(lead.value_codes, best)[groups.group_ids])
            & ~_mark_conflicting(localities, [best] * len(localities))
        )
        equivalents = groups.select_best(is_equivalent, iter_group_keys())
        best = np.where(equivalents >= 0, equivalents, best)
    winners = [np.where((best >= 0) & part.eligible_mask[best], best, -1) for part in parts]
    is_agreeing = _mark_agreeing(parts, best)
    for index, part in enumerate(parts):
        is_missing = winners[index] < 0
        if part.output_column.field in _ADDRESS_LINE_FIELDS:
            is_missing &= take_or_default(part.normalised_codes, best) < 0
        if (is_donor := part.eligible_mask & is_agreeing & is_missing[groups.group_ids]).any():
            is_donor &= ~_mark_conflicting(
                parts, [np.where(part_winners < 0, best, part_winners) for part_winners in winners]
            )
            winners[index] = np.maximum(
                winners[index], groups.select_best(is_donor, iter_sort_keys(part))
            )
    return [
        take_winners(part, part_winners) for part, part_winners in zip(parts, winners, strict=True)
    ]


def _mark_agreeing(parts: Sequence[CandidateValues], best: IntArray) -> BoolArray:
    """Mark the records that agree with their entity's `best` on its most specific part."""
    group_ids = parts[0].groups.group_ids
    is_agreeing = np.zeros(len(group_ids), bool)
    for part in reversed(parts):
        winning_codes = take_or_default(part.normalised_codes, best)[group_ids]
        is_agreeing = np.where(
            winning_codes >= 0, part.normalised_codes == winning_codes, is_agreeing
        )
    return is_agreeing


def _mark_conflicting(parts: Sequence[CandidateValues], winners: Sequence[IntArray]) -> BoolArray:
    """Mark the records that disagree with their entity's `winners` on any of `parts`."""
    group_ids = parts[0].groups.group_ids
    is_conflicting = np.zeros(len(group_ids), bool)
    for part, part_winners in zip(parts, winners, strict=True):
        if part.output_column.field not in _NON_CONFLICTING_FIELDS:
            winning_codes = take_or_default(part.normalised_codes, part_winners)[group_ids]
            is_conflicting |= (
                (part.normalised_codes >= 0)
                & (winning_codes >= 0)
                & (part.normalised_codes != winning_codes)
            )
    return is_conflicting
