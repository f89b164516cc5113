"""Converts golden values to standard formats, using what their records say about their locale."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.columnar.cells import dictionary_encode, is_non_blank, take_or_blank, to_text_array
from erdesk.common.array_types import IntArray
from erdesk.common.arrays import take_or_default
from erdesk.fields.formats import dates, phones, places, text
from erdesk.fields.parsers.region import count_phone_regions
from erdesk.fields.registry import FIELDS
from erdesk.outputs.golden.builder import GoldenRecordBuilder
from erdesk.outputs.golden.schema import NAME_FIELDS, OutputColumn
from erdesk.outputs.golden.survivorship import OVERRIDE_RULE, SurvivingValues
from erdesk.outputs.record_dates import DateReader, get_load_rules
from erdesk.recipe.column_mapping import read_field_cells
from erdesk.recipe.date_orders import is_date_field
from erdesk.recipe.inference.date_headers import is_code_header, is_date_header
from erdesk.recipe.inference.header_parser import parse_header
from erdesk.sources import Load

_NAME_FORMATTERS = dict.fromkeys(NAME_FIELDS, text.format_person_names) | {
    "company": text.format_company_names,
    "trade_name": text.format_company_names,
    "employer": text.format_company_names,
    "city": text.format_place_names,
}
_VALUE_FORMATTERS = {"email": text.format_emails, "country": places.format_countries}
_LOCAL_FORMATTERS = {"phone": phones.format_phones, "region": places.format_subdivisions}
_HEADER_PATTERNS = {
    "phone": r"(phone|mobile|fax|\btel|\bcell)\W*(number|no|\d)?$",
    "email": r"e\W?mail\W*(address|\d)?$",
    "country": r"country\W*(code|name)?$",
    "region": r"(state|province)\W*(code|name)?$",
    "first_name": r"(contact|first|last|full|middle)\W*name$",
}
"""The field that an unmapped column is formatted as, by the end of its header."""
_UNKNOWN_DATE_ORDERS = ("dmy", "mdy")
_MIN_UNLABELLED_DATE_SHARE = 0.9
_SAMPLE_SIZE = 2000
_PHONE_SAMPLE_SIZE = 200
_MIN_COUNTRY_SHARE = 0.01
_MAIN_COUNTRY_COUNT, _MIN_MAIN_COUNTRIES_SHARE = 3, 0.9
"""A source that is spread more widely than this probably has countries that it does not show."""


class StandardFormatter:
    """Formats the golden columns of one snapshot. Thread-safe."""

    def __init__(self, golden_builder: GoldenRecordBuilder) -> None:
        self._loads = golden_builder.record_set.loads
        self._get_rules = partial(get_load_rules, golden_builder.recipe)
        self._date_reader = DateReader(self._loads, self._get_rules)
        self._cache: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def format_origins(
        self, survivors: SurvivingValues, golden_columns: Mapping[str, SurvivingValues]
    ) -> pa.Table:
        """Return the origin table of `survivors`, with each unformatted value in `original`."""
        origins = survivors.build_origin_table()
        originals = to_text_array(origins["value"])
        column = survivors.candidate_values.output_column
        if column.rule in ("sum", "count"):
            return origins.append_column("original", originals)
        field = self._get_cached(("field", column.name), lambda: self._find_field(column))
        is_code = field in ("postcode", "phone") or (
            field in FIELDS and FIELDS[field].type_name == "code"
        )
        values = text.remove_apostrophes(originals, is_code=is_code)
        records = _find_origin_records(survivors)
        if field in _NAME_FORMATTERS:
            # The letter case of a typed override is deliberate.
            is_typed = strings.is_in(to_text_array(origins["rule"]), [OVERRIDE_RULE])
            values = strings.transform_where(values, ~is_typed, _NAME_FORMATTERS[field])
        elif field in _VALUE_FORMATTERS:
            values = _map_distinct(_VALUE_FORMATTERS[field], values)
        elif field in _LOCAL_FORMATTERS:
            countries = self._list_origin_countries(survivors, origins, golden_columns, field)
            values = _map_by_context(_LOCAL_FORMATTERS[field], values, *countries)
        elif (is_date := is_date_field(field, column.field_type)) or not column.field:
            orders = [self._get_date_orders(load, column, field) for load in self._loads]
            values = _map_by_context(
                partial(dates.format_dates, allow_numbers=is_date),
                values,
                [*orders, _UNKNOWN_DATE_ORDERS if any(orders) else ()],
                _find_load_indices(survivors, records),
            )
        origins = origins.set_column(origins.column_names.index("value"), "value", values)
        return origins.append_column("original", originals)

    def _get_cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._cache:
                self._cache[key] = compute()
            return self._cache[key]

    def _find_field(self, column: OutputColumn) -> str | None:
        """Return the field whose format `column` has, even if it is a second or unmapped column."""
        fields = (self._get_rules(load).get_column_field(column.name) for load in self._loads)
        if field := next((field for field in (column.field, *fields) if field in FIELDS), None):
            return field
        header = column.name.lower().replace("_", " ")
        matches = (name for name, pattern in _HEADER_PATTERNS.items() if re.search(pattern, header))
        return next(matches, None)

    def _get_date_orders(
        self, load: Load, column: OutputColumn, field: str | None
    ) -> tuple[str, ...]:
        """Return the possible date orders of `column` in `load`, or none if it holds no dates."""

        def infer_orders() -> tuple[str, ...]:
            cells = _concatenate_filled(column.read_cells(load, load))
            sample = _take_sample(pc.unique(cells), _SAMPLE_SIZE)
            if not is_date_field(field, None) and not _holds_dates(column, sample):
                return ()
            order = self._date_reader.infer_order(load, cells)
            return (order.assumed,) if order.is_settled else _UNKNOWN_DATE_ORDERS

        return self._get_cached(("orders", load.number, column.name), infer_orders)

    def _list_origin_countries(
        self,
        survivors: SurvivingValues,
        origins: pa.Table,
        golden_columns: Mapping[str, SurvivingValues],
        field: str,
    ) -> tuple[list[tuple[str, ...]], IntArray]:
        """Return sets of possible countries, and the index of the set of each of `origins`."""
        records = _find_origin_records(survivors)
        load_indices = _find_load_indices(survivors, records)
        names = take_or_blank(
            survivors.candidate_values.candidate_records.read_field("country"), records
        )
        if "country" in golden_columns:
            golden_names = golden_columns["country"].values.take(origins["entity"].to_numpy())
            names = pc.if_else(is_non_blank(names), names, golden_names)
        name_codes, distinct_names = dictionary_encode(names)
        stated = [
            (code,) * bool(code) for code in places.find_country_codes(distinct_names.to_pylist())
        ]
        is_stated = is_non_blank(names)
        if field == "phone":
            has_setting = np.array(
                [*(bool(self._get_rules(load).phone_region) for load in self._loads), False]
            )
            is_stated &= ~has_setting[load_indices]
        inferred = [self._get_countries(load, field) for load in (*self._loads, None)]
        return [*stated, *inferred], np.where(is_stated, name_codes, len(stated) + load_indices)

    def _get_countries(self, load: Load | None, field: str) -> tuple[str, ...]:
        """Return the countries that occur in `load` or, if it shows none, in the workspace."""
        if load and field == "phone" and (region := self._get_rules(load).phone_region):
            return (region,)
        loads = [load] if load and self._count_countries(load) else self._loads
        counts = sum(map(self._count_countries, loads), Counter[str]())
        main_count = sum(count for _, count in counts.most_common(_MAIN_COUNTRY_COUNT))
        if field == "phone" and main_count < _MIN_MAIN_COUNTRIES_SHARE * counts.total():
            return ()
        min_count = _MIN_COUNTRY_SHARE * counts.total()
        return tuple(sorted(code for code, count in counts.items() if count >= min_count))

    def _count_countries(self, load: Load) -> Counter[str]:
        def read_field(field: str) -> pa.Array:
            return _concatenate_filled(read_field_cells(self._get_rules(load), field, load))

        def count_countries() -> Counter[str]:
            counts = count_phone_regions(
                text.remove_apostrophes(_take_sample(read_field("phone"), _PHONE_SAMPLE_SIZE))
            )
            name_counts = _count_values(read_field("country"))
            codes = places.find_country_codes(name_counts)
            for code, count in zip(codes, name_counts.values(), strict=True):
                counts.update({code: count} if code else {})
            region_counts = {} if name_counts else _count_values(read_field("region"))
            if region_counts and (country := places.infer_subdivision_country(region_counts)):
                counts[country] += sum(region_counts.values())
            return counts

        return self._get_cached(("countries", load.number), count_countries)


def assemble_values(survivors: SurvivingValues, origins: pa.Table) -> pa.Array:
    """Return each entity's value from `origins`, a result of `format_origins`."""
    rule = survivors.candidate_values.output_column.rule
    if rule in ("sum", "count"):
        return survivors.values
    if rule == "all":
        origins = origins.group_by("entity", use_threads=False).aggregate([("value", "distinct")])
        origins = origins.append_column("value", pc.binary_join(origins["value_distinct"], "; "))
    rows = np.full(len(survivors.values), -1)
    rows[origins["entity"].to_numpy()] = np.arange(len(origins))
    return take_or_blank(to_text_array(origins["value"]), rows)


def _holds_dates(column: OutputColumn, sample: pa.Array) -> bool:
    """Return whether `column`, which is no built-in field, holds dates and not similar codes."""
    header = parse_header(column.name)
    if is_date_header(header):
        is_date = dates.mark_complete_dates(sample)
        return column.field_type == "date" or 2 * int(is_date.sum()) > len(sample)
    sample = sample.filter(strings.match_regex(sample, r"\d"))
    date_count = int(dates.mark_evident_dates(sample).sum())
    return not is_code_header(header) and date_count > _MIN_UNLABELLED_DATE_SHARE * len(sample)


def _find_origin_records(survivors: SurvivingValues) -> IntArray:
    """Return the record of each origin. An override has one that holds its value, or else -1."""
    external_entities = survivors.external_origins["entity"].to_numpy()
    if not len(external_entities):
        return survivors.contributing_records
    candidates = survivors.candidate_values
    is_equal = pc.equal(candidates.cells, survivors.values.take(candidates.groups.group_ids))
    equal_records = candidates.groups.select_best(strings.to_bool_array(is_equal))
    return np.append(survivors.contributing_records, equal_records[external_entities])


def _find_load_indices(survivors: SurvivingValues, records: IntArray) -> IntArray:
    """Return the load index of each of `records`, or the number of loads for -1."""
    reader = survivors.candidate_values.candidate_records.records
    return take_or_default(reader.load_indices, records, default=len(reader.record_set.loads))


def _map_distinct(transform: Callable[[pa.Array], pa.Array], values: pa.Array) -> pa.Array:
    codes, distinct_values = dictionary_encode(values)
    return transform(distinct_values).take(codes)


def _map_by_context(
    transform: Callable[[pa.Array, Sequence[str]], pa.Array],
    values: pa.Array,
    contexts: Sequence[tuple[str, ...]],
    context_indices: IntArray,
) -> pa.Array:
    """Apply `transform(values, context)`, where each value has an index into `contexts`."""

    def transform_subset(context: tuple[str, ...], subset: pa.Array) -> pa.Array:
        return _map_distinct(lambda distinct_values: transform(distinct_values, context), subset)

    for context in dict.fromkeys(contexts):
        mask = np.array([other == context for other in contexts])[context_indices]
        values = strings.transform_where(values, mask, partial(transform_subset, context))
    return values


def _concatenate_filled(columns: Sequence[pa.ChunkedArray]) -> pa.Array:
    cells = pa.concat_arrays([strings.to_string_array([]), *map(to_text_array, columns)])
    return cells.filter(is_non_blank(cells))


def _take_sample(cells: pa.Array, size: int) -> pa.Array:
    """Return up to `size` of `cells`, independently of their order."""
    return cells.take(strings.hash_in_batches(cells).argsort()[:size])


def _count_values(cells: pa.Array) -> dict[str, int]:
    return dict(
        zip(*(column.to_pylist() for column in cells.value_counts().flatten()), strict=True)
    )
