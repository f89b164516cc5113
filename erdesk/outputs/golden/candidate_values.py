"""The candidate values for one golden column, and the keys that rank them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import (
    dictionary_encode,
    find_string_indices,
    is_non_blank,
    normalise_case,
    to_text_array,
)
from erdesk.columnar.column import EncodedColumn
from erdesk.columnar.encoded_array import EncodedArray
from erdesk.columnar.frame import Frame
from erdesk.columnar.strings import is_non_ascii, match_regex, to_bool_array, to_string_array
from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import take_or_default
from erdesk.common.groups import ContiguousGroups, SortKey, factorise_rows
from erdesk.fields.parsers.company_aliases import STATUS_PATTERN
from erdesk.fields.partial_dates import get_known_components, mark_partial_dates
from erdesk.fields.registry import FIELDS, mark_placeholders
from erdesk.outputs.golden.legal_names import rank_legal_names
from erdesk.outputs.golden.schema import BIRTH_PARTS, OutputColumn
from erdesk.outputs.record_dates import RecordDates, get_load_rules, parse_cell_numbers
from erdesk.recipe.column_mapping import read_field_cells
from erdesk.recipe.date_orders import is_date_field
from erdesk.recipe.model import Recipe
from erdesk.sources.cell_reader import CellReader, LoadSlice

_CONTACT_FIELDS = ("email", "phone")
_STREET_PARTS = ("house_number", "street")
_VERBATIM_FIELDS = (*BIRTH_PARTS, "name_prefix", "employer")
"""Fields whose normalised parts omit what distinguishes their cells, as for Dr and Prof."""
# Ã, Â, â and Å are excluded, since text that was decoded wrongly has them.
_ACCENT_PATTERN = r"[ÄÆ-ÖØ-áã-öø-ž]"
_INITIAL_PATTERN = r"^\s*[\p{Latin}\p{Cyrillic}\p{Greek}](\.|\s|$)"


@dataclass
class CandidateRecords:
    """Records grouped by entity, with per-record data that all columns share."""

    records: CellReader
    groups: ContiguousGroups
    recipe: Recipe
    record_dates: RecordDates
    frame: Frame

    @cached_property
    def record_times(self) -> FloatArray:
        return self.record_dates.get_record_times(self.records)

    @cached_property
    def trust_ranks(self) -> IntArray:
        """Each record's source rank: higher is more trusted, and unranked sources are lowest."""
        order = self.recipe.outputs.trusted[::-1]
        if not order:
            return np.zeros(len(self.records.record_indices), np.int32)
        return find_string_indices(self.records.sources, to_string_array(order))

    @cached_property
    def current_mask(self) -> BoolArray:
        """False for a record with a note such as "DO NOT USE" in its business name."""
        is_contested = (self.groups.sizes > 1)[self.groups.group_ids]
        mask = np.ones(len(is_contested), bool)
        if "company" in self.frame.columns and is_contested.any():
            names = self.read_field("company").filter(is_contested)
            mask[is_contested] = ~match_regex(names, STATUS_PATTERN)
        return mask

    def read_field(self, field: str) -> pa.Array:
        """Return each record's cell in the first column that is mapped to `field`."""

        def read_first_column(load_slice: LoadSlice) -> pa.ChunkedArray | None:
            rules = get_load_rules(self.recipe, load_slice.load)
            return next(iter(read_field_cells(rules, field, load_slice)), None)

        return self.records.gather_text(read_first_column)


class CandidateValues:
    """Each record's cell for `output_column`, compared by its normalised value."""

    def __init__(self, candidate_records: CandidateRecords, output_column: OutputColumn) -> None:
        self.candidate_records = candidate_records
        self.output_column = output_column
        self.groups = candidate_records.groups
        self.cells = candidate_records.records.gather_text(
            lambda load_slice: self._coalesce_cells(
                output_column.read_cells(load_slice.load, load_slice)
            )
        )
        self.codes, self._texts = dictionary_encode(self.cells)
        self._parts = (
            [] if output_column.field in _VERBATIM_FIELDS else self._get_normalised_parts()
        )

    def _get_normalised_parts(self) -> list[EncodedColumn]:
        name = self.output_column.field or ""
        columns = self.candidate_records.frame.columns
        parts: Sequence[str] = FIELDS[name].display_parts if name in FIELDS else [name]
        if name == "address":
            parts = _STREET_PARTS
        return [columns[part] for part in parts if part in columns]

    def _coalesce_cells(self, columns: Sequence[pa.ChunkedArray]) -> pa.Array | None:
        """Return each row's first cell in `columns` that is not a placeholder, or else its last."""
        coalesced = to_text_array(columns[0]) if columns else None
        for cells in columns[1:]:
            coalesced = pc.if_else(
                to_bool_array(mark_placeholders(self.output_column.field, coalesced)),
                to_text_array(cells),
                coalesced,
            )
        return coalesced

    def _mark_preferred_cells(self, fallback_loads: frozenset[int]) -> BoolArray:
        """Mark the records whose cell comes from the main kind of column, not from a fallback."""

        def read_preferred_cells(load_slice: LoadSlice) -> pa.ChunkedArray | None:
            if load_slice.load.number in fallback_loads:
                return None
            return next(iter(self.output_column.read_cells(load_slice.load, load_slice)), None)

        preferred_cells = self.candidate_records.records.gather_text(read_preferred_cells)
        return to_bool_array(pc.equal(self.cells, preferred_cells))

    @cached_property
    def _is_contested(self) -> BoolArray:
        """Whether the record's entity has several eligible cells."""
        return (self.groups.sum_by_group(self.eligible_mask) > 1)[self.groups.group_ids]

    @cached_property
    def _own_codes(self) -> IntArray | None:
        """Codes of the normalised contested cells, or -1, if the frame has other columns' too."""
        column = self.output_column
        if column.fallback_loads is None or column.field not in _CONTACT_FIELDS:
            return None
        mask = self._is_contested & self.eligible_mask
        codes = np.full(len(mask), -1)
        if mask.any():
            encoded = EncodedArray.from_strings(self.cells.filter(mask))
            codes[mask] = encoded.map_values(column.normalise_values).codes
        return codes

    @cached_property
    def _normalised_mask(self) -> BoolArray:
        """Whether the record has a normalised value for this field."""
        record_indices = self.candidate_records.records.record_indices
        parts = self._parts[-1:] if self.output_column.field == "address" else self._parts
        return np.any(
            [
                np.zeros(len(record_indices), bool),
                *(part.codes[0].take(record_indices) >= 0 for part in parts),
            ],
            axis=0,
        )

    @cached_property
    def eligible_mask(self) -> BoolArray:
        """Whether each cell can survive: it is neither blank nor a placeholder.

        In an unmapped column "none" may be a real value, so it stays eligible but ranks last.
        """
        is_filled = is_non_blank(self._texts)[self.codes]
        field = self.output_column.field
        if not field:
            return is_filled
        # The parts of a name or an address may have been read from another of the record's cells.
        is_composite = field in FIELDS and FIELDS[field].type_name in ("name", "address")
        return is_filled & ~self._mark_placeholders(
            is_filled if is_composite else is_filled & ~self._normalised_mask
        )

    def _mark_placeholders(self, mask: BoolArray) -> BoolArray:
        """Mark placeholder cells, testing only the distinct texts of the records in `mask`."""
        text_mask = np.zeros(len(self._texts), bool)
        text_mask[self.codes[mask]] = True
        if text_mask.any():
            text_mask[text_mask] = to_bool_array(
                mark_placeholders(self.output_column.field, self._texts.filter(text_mask))
            )
        return text_mask[self.codes]

    @cached_property
    def normalised_codes(self) -> IntArray:
        """A code that is equal for spellings of one value, even within another cell, or -1."""
        record_indices = self.candidate_records.records.record_indices
        is_unparsed = self.eligible_mask & ~self._normalised_mask
        text_codes = np.full(len(record_indices), -1)
        if is_unparsed.any():
            text_codes[is_unparsed] = dictionary_encode(
                normalise_case(self.cells.filter(is_unparsed))
            )[0]
        codes = factorise_rows(
            text_codes,
            *(layer.take(record_indices) for part in self._parts for layer in part.codes),
        )
        return np.where(is_unparsed | self._normalised_mask, codes, -1)

    @cached_property
    def value_codes(self) -> IntArray:
        """`normalised_codes` of eligible cells, or -1. Addresses also differ by unit."""
        codes = self.normalised_codes
        if (own_codes := self._own_codes) is not None:
            codes = factorise_rows(own_codes, np.where(own_codes < 0, self.codes, -1))
        if self.output_column.field == "address":
            record_indices = self.candidate_records.records.record_indices
            units = self.candidate_records.frame.get_column("unit").codes[0, record_indices]
            codes = factorise_rows(codes, units)
        return np.where(self.eligible_mask, codes, -1)

    @cached_property
    def valid_mask(self) -> BoolArray:
        """False for a last-resort value: one that is malformed, generic or partial."""
        field = self.output_column.field
        record_indices = self.candidate_records.records.record_indices
        if not self._parts:
            return self.eligible_mask if field else ~self._mark_placeholders(self._is_contested)
        if field in (*_CONTACT_FIELDS, *self.candidate_records.recipe.matching.block):
            # With fallback columns, only the first value of a record can be that of its cell.
            layers = slice(None if self._own_codes is None else 1)
            is_valid: BoolArray = np.any(
                [
                    part.usable_codes[layers].take(record_indices, axis=1).max(axis=0) >= 0
                    for part in self._parts
                ],
                axis=0,
            )
            if self._own_codes is not None:
                is_valid &= (self._own_codes >= 0) | ~self._is_contested
            return is_valid
        if field == "birth_date":
            is_partial = mark_partial_dates(get_known_components(self._parts[0]))
            return take_or_default(~is_partial, self._parts[0].codes[0, record_indices], False)
        if field in ("name", "first_name", "middle_name"):
            return self._normalised_mask & ~match_regex(self._texts, _INITIAL_PATTERN)[self.codes]
        return self._normalised_mask

    @cached_property
    def lengths(self) -> IntArray:
        return self._expand_to_records(pc.utf8_length(pc.utf8_trim_whitespace(self._texts)))

    @cached_property
    def numbers(self) -> FloatArray:
        return parse_cell_numbers(self._texts)[self.codes]

    def iter_rule_keys(
        self, count_support: Callable[[], SortKey] | None = None
    ) -> Iterator[SortKey]:
        """Lazily yield the sort keys of the column's rule, then the tie-breaking keys.

        `count_support` replaces the count of the entity's records that have each value.
        """
        rule = self.output_column.rule
        candidate_records = self.candidate_records
        if rule in ("newest", "supported") and self.output_column.field != "updated_at":
            # Typing the note often made the record the newest.
            yield candidate_records.current_mask
        if self.output_column.field == "website":
            # Prefer the business's own domain to a page on a shared site.
            record_indices = candidate_records.records.record_indices
            yield candidate_records.frame.get_column("domain").codes[0, record_indices] >= 0
        if self.output_column.field == "company" and rule in ("newest", "supported"):
            trade_names = candidate_records.read_field("trade_name")
            yield rank_legal_names(self.cells, trade_names, self.groups)
        if (fallback_loads := self.output_column.fallback_loads) is not None:
            yield self._mark_preferred_cells(fallback_loads)
        if rule == "newest":
            yield candidate_records.record_times
        elif rule == "trusted":
            yield candidate_records.trust_ranks
            yield candidate_records.record_times
        elif rule == "longest":
            yield self.lengths
        elif rule in ("least", "greatest"):
            yield from self._iter_magnitude_keys(1 if rule == "greatest" else -1)
        yield (count_support or self.count_support)()
        yield candidate_records.trust_ranks
        if rule == "supported":
            yield candidate_records.record_times

    def count_support(self) -> IntArray:
        """Return, for each eligible cell, the number of its entity's records with that value."""
        return self.groups.count_equal_codes(self.value_codes) * self.eligible_mask

    def iter_spelling_keys(self) -> Iterator[SortKey]:
        """Yield keys that prefer normal case, then the commonest spelling, accents and length."""
        first_codes = self.codes[self.groups.select_best(self.eligible_mask)][self.groups.group_ids]
        has_variants = (
            self.groups.sum_by_group(self.eligible_mask & (self.codes != first_codes)) > 0
        )
        if not len(items := np.flatnonzero(has_variants[self.groups.group_ids])):
            return
        cells = self.cells.take(items)
        format_scores = np.zeros(len(self.codes), np.int8)
        allows_lower = self.output_column.field in ("email", "website")
        is_trimmed = to_bool_array(pc.equal(pc.utf8_trim_whitespace(cells), cells))
        format_scores[items] = 2 * ~_mark_single_case(cells, allows_lower=allows_lower) + is_trimmed
        yield format_scores
        yield self.groups.count_equal_codes(self.codes)
        if self.output_column.field not in ("email", "website"):
            yield match_regex(self._texts, _ACCENT_PATTERN)[self.codes]
        yield self.lengths

    def _iter_magnitude_keys(self, sign: int) -> Iterator[SortKey]:
        """Yield keys that sort by number, then date, then text. `sign` is -1 for the least."""
        times = self.candidate_records.record_dates.read_timestamps(
            self.candidate_records.records, self.output_column.name, self.output_column.read_cells
        )
        # In a date field, a number is a serial date and ranks among the text dates.
        is_date = is_date_field(self.output_column.field, self.output_column.field_type)
        for values in (times,) if is_date else (self.numbers, times):
            yield np.where(np.isnan(values), -np.inf, sign * values)
        yield sign * self._expand_to_records(
            pc.rank(pc.utf8_lower(self._texts), tiebreaker="dense")
        ).astype(int)

    def _expand_to_records(self, by_text: pa.Array) -> IntArray:
        """Expand `by_text`, which has a value per distinct text, to a value per record."""
        return by_text.to_numpy(zero_copy_only=False)[self.codes]


def _mark_single_case(cells: pa.Array, *, allows_lower: bool) -> BoolArray:
    """Mark the `cells` in upper case and, unless `allows_lower`, those in lower case."""
    unicode_indices = np.flatnonzero(is_non_ascii(cells))
    mask = np.zeros(len(cells), bool)
    kernels = (pc.ascii_is_upper, pc.utf8_is_upper), (pc.ascii_is_lower, pc.utf8_is_lower)
    for ascii_kernel, unicode_kernel in kernels[: 1 if allows_lower else 2]:
        case_mask = to_bool_array(ascii_kernel(cells))  # Several times faster.
        case_mask[unicode_indices] = to_bool_array(unicode_kernel(cells.take(unicode_indices)))
        mask |= case_mask
    return mask
