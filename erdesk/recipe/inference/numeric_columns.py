"""Classification of numeric columns as row metadata or as entity identifiers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.fuzz import token_set_ratio
from rapidfuzz.utils import default_process

from erdesk.fields.registry import FIELDS
from erdesk.recipe.inference.column_predicates import MIN_CELLS_FOR_CARDINALITY, SINGLE_WORD_LIMIT
from erdesk.recipe.inference.column_profile import (
    MAJORITY_FRACTION,
    PROFILE_SAMPLE_SIZE,
    ColumnProfile,
)
from erdesk.recipe.inference.field_candidates import (
    allows_content_inference,
    is_excluded_by_header,
)
from erdesk.recipe.inference.field_selection import ColumnsByField, MappingsBySource
from erdesk.recipe.inference.header_parser import parse_header
from erdesk.recipe.inference.row_pairs import MIN_NAME_SIMILARITY, NAME_FIELDS

_MAX_ID_ABBREVIATION_LENGTH = 4  # Such as "CID" or "UUID".
_NEARLY_ALL_FRACTION = 0.9
_MIN_ID_DISTINCT_RATIO = 0.15  # Below this, the values are category codes.
_MIN_LONG_NUMBER_FRACTION = 0.8
_MIN_LONG_NUMBER_DIGITS = 6
_MIN_RANGE_PER_ROW = 100
_MIN_NAME_AGREEMENT_RATE = 0.6
_MAX_SEQUENCE_RANGE_PER_VALUE = 3
_MAX_PAGE_COUNT = 100
_RANGE_PATTERN = re.compile(r"(?:pp?\.? ?)?[a-z]?(\d{1,6}) ?[-–]+ ?[a-z]?(\d{1,6})")
_SEQUENCE_PATTERN = re.compile(r"\D{0,10}(\d{1,12})(?:\.0)?")


def is_row_metadata(column: ColumnProfile) -> bool:
    """Return True if the header denotes a row number, a source name or a cluster id."""
    header = column.header
    token_tags = [parse_header(word).tags & {"bookkeeping", "identifier"} for word in header.tokens]
    has_metadata_header = "bookkeeping" in header.tags and (
        all(token_tags) or "identifier" in header.tags
    )
    return has_metadata_header or "cluster" in header.tokens or header.tokens[-1:] == ("source",)


def has_identifier_header(column: ColumnProfile) -> bool:
    """Return True if the header denotes an id or a code, such as "customer no", "SKU" or "CID"."""
    words = column.header.tokens
    last_word = words[-1] if words else ""
    is_short_id = (
        last_word.endswith("id")
        and len(last_word) <= _MAX_ID_ABBREVIATION_LENGTH
        and column.get_pattern_fraction("digits") > _NEARLY_ALL_FRACTION
    )
    is_identifier = (
        "identifier" in column.header.tags and column.distinct_ratio > _MIN_ID_DISTINCT_RATIO
    )
    is_identifier = is_identifier and (
        "id" in words or column.get_pattern_fraction("small_number") < _NEARLY_ALL_FRACTION
    )
    return "codes" in column.header.tags or is_identifier or is_short_id


def has_page_ranges(column: ColumnProfile) -> bool:
    """Return True if most cells are short ascending ranges, such as "120-134" or "120-34"."""
    cells = column.sampled_cells.to_pylist()
    bounds = [match.groups() for cell in cells if (match := _RANGE_PATTERN.fullmatch(cell))]
    range_count = sum(
        0 <= int(first[: -len(last)] + last) - int(first) <= _MAX_PAGE_COUNT and first[0] != "0"
        for first, last in bounds
    )
    return range_count > MAJORITY_FRACTION * len(
        cells
    ) and range_count > _NEARLY_ALL_FRACTION * len(bounds)


def has_sequential_numbers(column: ColumnProfile) -> bool:
    """Return True if `column` counts rows or clusters, leaving few gaps in its range."""
    if column.fill_rate < _NEARLY_ALL_FRACTION or column.distinct_ratio <= _MIN_ID_DISTINCT_RATIO:
        return False
    values = pc.unique(column.cells.drop_null()).to_pylist()
    numbers = [int(match[1]) for value in values if (match := _SEQUENCE_PATTERN.fullmatch(value))]
    if len(numbers) < len(values) or len(set(numbers)) < len(numbers):
        return False
    # A sample of a large file has gaps, but its numbers still start near zero.
    spacing = (max(numbers) - min(numbers)) / len(numbers)
    is_evenly_spread = (
        min(numbers) <= _MAX_SEQUENCE_RANGE_PER_VALUE * spacing
        and column.distinct_ratio > _NEARLY_ALL_FRACTION
        and column.get_pattern_fraction("integer") == 1
    )
    return spacing <= _MAX_SEQUENCE_RANGE_PER_VALUE or is_evenly_spread


def find_shared_identifier_columns(mappings: MappingsBySource) -> Iterator[list[ColumnProfile]]:
    """Yield groups of columns, one per source, in which equal values have similar names."""
    pending_columns = [
        column
        for profile, mapping in mappings.items()
        for column in profile.columns
        if _may_be_identifier(column, mapping)
    ]
    while pending_columns:
        group = [pending_columns.pop(0)]
        for other_column in list(pending_columns):
            is_new_source = all(
                other_column.source_profile is not column.source_profile for column in group
            )
            if is_new_source and any(
                _agrees_with_names(mappings, column, other_column) for column in group
            ):
                group.append(other_column)
                pending_columns.remove(other_column)
        if len(group) > 1 or _agrees_with_names(mappings, group[0]):
            yield group


def _may_be_identifier(column: ColumnProfile, mapping: ColumnsByField) -> bool:
    header = column.header
    is_mapped = any(column in columns for field, columns in mapping.items() if field in FIELDS)
    if (
        is_mapped
        or is_excluded_by_header(column)
        or is_row_metadata(column)
        or has_page_ranges(column)
        or column.get_pattern_fraction("digits") < MAJORITY_FRACTION
    ):
        return False
    # A bare "id" numbers the rows; only a header such as "customer id" names an entity.
    suggests_entity_id = "codes" in header.tags or (
        "identifier" in header.tags and len(header.tokens) > 1
    )
    suggests_entity_id = suggests_entity_id or (
        allows_content_inference(column) and _has_sparse_numbers(column)
    )
    return (
        suggests_entity_id
        and column.distinct_ratio > _MIN_ID_DISTINCT_RATIO
        and column.mean_word_count < SINGLE_WORD_LIMIT
        and column.date_fraction < _NEARLY_ALL_FRACTION
    )


def _has_sparse_numbers(column: ColumnProfile) -> bool:
    """Return True for long numbers from a wide range, unlike cluster ids, which are sequential."""
    if (
        column.get_pattern_fraction("long_number") < _MIN_LONG_NUMBER_FRACTION
        or column.non_empty_count < MIN_CELLS_FOR_CARDINALITY
    ):
        return False
    digits = pc.replace_substring_regex(column.sampled_cells, r"\D", "").to_pylist()
    numbers = [int(text) for text in digits if len(text) >= _MIN_LONG_NUMBER_DIGITS]
    return (
        bool(numbers)
        and max(numbers) - min(numbers) > _MIN_RANGE_PER_ROW * column.source_profile.row_count
    )


def _agrees_with_names(mappings: MappingsBySource, *columns: ColumnProfile) -> bool:
    """Return True if rows with an equal value in `columns` mostly have similar names.

    With two columns, only pairs of rows from different sources count.
    """
    is_cross_source = len(columns) > 1
    rows = pa.concat_tables(
        _build_name_table(column, mappings[column.source_profile]) for column in columns
    )
    counts = rows.group_by("value").aggregate([("source", "count_distinct"), ([], "count_all")])
    repeated_mask = pc.greater(
        counts["source_count_distinct" if is_cross_source else "count_all"], 1
    )
    values = counts["value"].filter(repeated_mask).combine_chunks().sort()[:PROFILE_SAMPLE_SIZE]
    groups = defaultdict(list)
    for row in rows.filter(pc.is_in(rows["value"], values)).to_pylist():
        groups[row["value"]].append((row["source"], row["name"]))
    agreements = [
        _are_names_similar(name, other_name)
        for group in groups.values()
        for (source, name), (other_source, other_name) in pairwise(sorted(group))
        if source != other_source or not is_cross_source
    ]
    return bool(agreements) and sum(agreements) >= _MIN_NAME_AGREEMENT_RATE * len(agreements)


def _build_name_table(column: ColumnProfile, mapping: ColumnsByField) -> pa.Table:
    names = [
        name_column.cells.fill_null("")
        for field in NAME_FIELDS
        for name_column in mapping.get(field, ())
    ]
    empty_strings = pa.repeat(pa.scalar(""), len(column.cells))
    table = {
        "value": column.cells,
        "name": pc.binary_join_element_wise(empty_strings, *names, " "),
        "source": pa.repeat(pa.scalar(column.source_profile.source), len(empty_strings)),
    }
    return pa.table(table).filter(column.cells.is_valid())


def _are_names_similar(left_name: str, right_name: str) -> bool:
    return token_set_ratio(left_name, right_name, processor=default_process) >= MIN_NAME_SIMILARITY
