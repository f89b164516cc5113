"""Inference of the field type and role of each column that no built-in field takes."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from erdesk.columnar.strings import replace_regex
from erdesk.common.array_types import BoolArray
from erdesk.fields.field_type import Role
from erdesk.fields.presets import Preset
from erdesk.fields.types.value_list import ITEM_DELIMITER_PATTERN
from erdesk.recipe.inference.column_predicates import is_boolean, is_url
from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile, SourceProfile
from erdesk.recipe.inference.consent import infer_consent_field
from erdesk.recipe.inference.date_headers import is_code_header
from erdesk.recipe.inference.field_candidates import (
    get_confirmed_types,
    get_primary_field,
    is_excluded_by_header,
)
from erdesk.recipe.inference.field_selection import ColumnsByField
from erdesk.recipe.inference.header_parser import get_custom_field_type
from erdesk.recipe.inference.numeric_columns import (
    has_identifier_header,
    has_page_ranges,
    has_sequential_numbers,
    is_row_metadata,
)
from erdesk.recipe.inference.row_pairs import (
    RowPairs,
    compare_codes,
    compute_chance_agreement,
    get_name_columns,
)
from erdesk.recipe.inference.unlabelled_columns import get_unmapped_columns
from erdesk.recipe.inference.variant_axes import find_variant_axes

# Thresholds for choosing a field type.
_MIN_YEAR_FRACTION = 0.8
_MIN_TYPE_FRACTION = 0.7
_MAX_CODE_EXCESS = 0.5  # Numbers and times also match the code pattern.
_MIN_CODE_DISTINCT_RATIO = 0.3
_MAX_CATEGORY_COUNT = 50
_MAX_CATEGORY_DISTINCT_RATIO = 0.2
_CATEGORY_WORD_LIMIT = 3
_MIN_LIST_FRACTION = 0.3
_MAX_WORDS_PER_ITEM = 5

# Thresholds for choosing a role.
_MIN_FILL_RATE = 0.02
_MIN_DESCRIPTIVE_FILL_RATE = 0.2
_MAX_CONTEXT_DISTINCT_RATIO = 0.5
_MIN_NAME_AGREEMENT_RATE = 0.6
_MIN_FOLLOWING_RATE = 0.3
_MIN_PAIRS_FOR_RATE = 3
_MIN_PAIRS_FOR_DEPENDENCY = 30
_MIN_DEPENDENCY_RATE = 0.95
_MAX_INITIAL_COUNT = 4

_ROLES_BY_SEMANTIC_TYPE: dict[str, Role] = {
    **dict.fromkeys(("birth_place", "occupation", "death_date"), "descriptive"),
    **dict.fromkeys(("authors", "artist", "duration"), "descriptive"),
    **dict.fromkeys(("birth_region", "nationality", "venue", "publisher", "genre"), "context"),
}
_UNCOMPARED_TYPES = frozenset(
    ("updated_at", "last_seen", "consent", "consent_date", "status", "age")
)
_LOCATION_FIELDS = ("postcode", "city", "region", "country")


@dataclass(frozen=True)
class ColumnRole:
    """The custom field type and the role that are inferred for a column."""

    field_type: str
    role: Role


ColumnRoles = dict[ColumnProfile, ColumnRole]
AXIS_ROLE = ColumnRole("category", "descriptive")
CONTEXT_ROLE = ColumnRole("category", "context")


def infer_column_roles(
    profile: SourceProfile, mapping: ColumnsByField, preset: Preset
) -> ColumnRoles:
    """Return the role of each informative column of `profile` that `mapping` leaves unmapped."""
    rows = RowPairs(profile, get_name_columns(mapping))
    columns = list(filter(may_be_evidence, get_unmapped_columns(profile, mapping)))
    is_listing = preset.compares_other_columns
    axes = set()
    if is_listing:
        axes = find_variant_axes([column for column in columns if not is_transient(column)], rows)
    roles: ColumnRoles = dict.fromkeys(sorted(axes, key=lambda column: column.name), AXIS_ROLE)
    mapped_columns = [column for columns in mapping.values() for column in columns]
    for column in sorted(set(columns) - axes, key=lambda column: (-column.fill_rate, column.name)):
        column_role = _classify_column(column, rows, preset)
        if column_role and not (
            any(is_recoding(column, other, rows) for other in (*mapped_columns, *roles))
            or (not is_listing and _repeats_mapped_values(column, mapping, rows))
        ):
            # Few pairs can estimate a sparse column's weights, so its conflicts must count little.
            is_sparse = not is_listing and column.fill_rate < _MIN_DESCRIPTIVE_FILL_RATE
            roles[column] = replace(column_role, role="context") if is_sparse else column_role
    return roles


def get_known_type(column: ColumnProfile) -> str | None:
    """Return the confirmed semantic type of `column` that becomes a custom field, or None."""
    return next(filter(get_custom_field_type, get_confirmed_types(column)), None)


def infer_field_type(column: ColumnProfile) -> str:
    """Return the custom field type that fits the values of `column`."""
    has_years = column.get_pattern_fraction("year_format") >= _MIN_YEAR_FRACTION
    if has_years or get_confirmed_types(column) == ["year"]:
        return "category"
    if has_page_ranges(column):
        return "text"
    if column.date_fraction >= _MIN_TYPE_FRACTION and not is_code_header(column.header):
        return "date"
    code_fraction = column.get_pattern_fraction("code")
    numeric_fraction = sum(map(column.get_pattern_fraction, ("number", "time_of_day")))
    has_quantities = column.get_pattern_fraction("measure") >= _MIN_TYPE_FRACTION
    if has_quantities and code_fraction <= numeric_fraction + _MAX_CODE_EXCESS:
        is_varied = column.distinct_ratio > _MIN_CODE_DISTINCT_RATIO
        return "code" if is_varied and has_identifier_header(column) else "number"
    if _has_lists(column):
        return "list"
    if (
        column.distinct_count <= _MAX_CATEGORY_COUNT
        and column.distinct_ratio <= _MAX_CATEGORY_DISTINCT_RATIO
        and column.mean_word_count < _CATEGORY_WORD_LIMIT
    ):
        return "category"
    return "code" if code_fraction >= _MIN_TYPE_FRACTION or is_url(column) else "text"


def may_be_evidence(column: ColumnProfile) -> bool:
    """Return False for a key, a constant, a flag, consent, a link or a file name."""
    return not (
        column.is_key
        or column.distinct_count <= 1
        or column.fill_rate < _MIN_FILL_RATE
        or is_boolean(column)
        or is_url(column)
        or column.get_pattern_fraction("file") > MAJORITY_FRACTION
        or infer_consent_field(column)
    )


def is_transient(column: ColumnProfile) -> bool:
    """Return True if `column` describes the row or its latest transaction, not the entity."""
    header = column.header
    if not _UNCOMPARED_TYPES.isdisjoint(header.semantic_types[:1]):
        return True
    if get_known_type(column) or set(header.tokens) - {"no", "number", "code"} == {"batch"}:
        return False
    has_timestamps = (
        column.date_fraction > MAJORITY_FRACTION
        and column.get_pattern_fraction("time_of_day") > MAJORITY_FRACTION
    )
    is_field_metadata = bool(header.semantic_types) and "about" in header.qualifiers
    return (
        has_timestamps or is_field_metadata or is_row_metadata(column) or "passing" in header.tags
    )


def is_recoding(column: ColumnProfile, other_column: ColumnProfile, rows: RowPairs) -> bool:
    """Return True if `column` is a copy of `other_column`, or each determines the other."""
    codes, other_codes = rows.get_codes(column), rows.get_codes(other_column)
    if np.any((codes >= 0) & (other_codes < 0)):
        return False
    if pc.all(pc.equal(column.cells, other_column.cells)).as_py():
        return True
    # Two columns also determine each other trivially, if only duplicates repeat their values.
    return (
        column.distinct_ratio < _MAX_CATEGORY_DISTINCT_RATIO
        and _is_determined_by(column, other_column, rows)
        and _is_determined_by(other_column, column, rows)
    )


def _classify_column(column: ColumnProfile, rows: RowPairs, preset: Preset) -> ColumnRole | None:
    """Return the role of `column`, or None if it is to be ignored."""
    if is_transient(column):
        return None
    field_type, is_listing = infer_field_type(column), preset.compares_other_columns
    if role := _ROLES_BY_SEMANTIC_TYPE.get(get_known_type(column) or ""):
        # In listings, a descriptive category would be a variant axis.
        is_axis_type = is_listing and (field_type, role) == ("category", "descriptive")
        return ColumnRole("text" if is_axis_type else field_type, role)
    name_agreement_mask = rows.compare_names_of_repeats(column)
    determines_name = _reaches_rate(name_agreement_mask, _MIN_NAME_AGREEMENT_RATE, min_count=1)
    if determines_name and has_sequential_numbers(column):
        return None  # Another tool's cluster ids.
    if field_type == "date" and not _follows_name(column, rows):
        return _classify_unconfirmed_date(column, rows) if is_listing else None
    is_shared = column.distinct_ratio <= _MAX_CONTEXT_DISTINCT_RATIO and not determines_name
    if field_type == "list":
        return ColumnRole("list", "context" if is_shared else "descriptive")
    if field_type == "category" or (is_shared and field_type != "date"):
        return ColumnRole("text", "context") if field_type == "text" else CONTEXT_ROLE
    if field_type == "code" or has_identifier_header(column):
        if not len(name_agreement_mask):
            return None  # A row id.
        is_own_code = determines_name and not is_excluded_by_header(column)
        return ColumnRole("code", "identifying") if is_own_code else CONTEXT_ROLE
    # A number beside a person or an account is usually a running total, not a measurement.
    is_measurable = get_primary_field(preset) in ("company", "title")
    if field_type == "number" and (
        has_sequential_numbers(column) or not (is_measurable or _follows_name(column, rows))
    ):
        return None
    is_other_party = not is_listing and is_excluded_by_header(column)
    return ColumnRole(field_type, "context" if is_other_party else "descriptive")


def _classify_unconfirmed_date(column: ColumnProfile, rows: RowPairs) -> ColumnRole | None:
    """Return the role of a listing's date that same-title rows are not seen to share."""
    # Dates of imports and batches take few values, and differ between duplicates.
    if column.distinct_ratio <= _MAX_CATEGORY_DISTINCT_RATIO or "bookkeeping" in column.header.tags:
        return None
    # With few same-title pairs, different dates may be different events, so they must make a case.
    may_be_timestamp = rows.same_name_pairs.shape[1] >= _MIN_PAIRS_FOR_DEPENDENCY
    return ColumnRole("date", "context" if may_be_timestamp else "descriptive")


def _has_lists(column: ColumnProfile) -> bool:
    """Return True if many cells have several short items. "Surname, Name" is one value."""
    cells = [cell.strip(" ;|,") for cell in column.sampled_cells.to_pylist()]
    item_counts = [len(re.split(ITEM_DELIMITER_PATTERN, cell)) for cell in cells]
    list_count = sum(
        item_count > 1 + ("," in cell) for cell, item_count in zip(cells, item_counts, strict=True)
    )
    return list_count > _MIN_LIST_FRACTION * len(
        cells
    ) and column.mean_word_count <= _MAX_WORDS_PER_ITEM * sum(item_counts) / len(cells)


def _follows_name(column: ColumnProfile, rows: RowPairs) -> bool:
    """Return True if rows with one name often have one value in `column`."""
    return _reaches_rate(
        compare_codes(rows.get_codes(column), rows.same_name_pairs), _MIN_FOLLOWING_RATE
    )


def _repeats_mapped_values(column: ColumnProfile, mapping: ColumnsByField, rows: RowPairs) -> bool:
    """Return True if `column` is part of a mapped column, contains the name or follows a place."""
    return (
        any(
            column.measure_containment(other_column) > MAJORITY_FRACTION
            for columns in mapping.values()
            for other_column in columns
        )
        or any(
            name_column.measure_containment(column) > MAJORITY_FRACTION
            or _has_initials_of(column, name_column)
            for name_column in get_name_columns(mapping)
        )
        or any(
            _is_determined_by(column, other_column, rows)
            for field in _LOCATION_FIELDS
            for other_column in mapping.get(field, ())
        )
    )


def _has_initials_of(column: ColumnProfile, name_column: ColumnProfile) -> bool:
    """Return True if `column` has a few letters that start as `name_column` does, as in "J.S."."""
    letters = replace_regex(column.cells, r"[^\pL]")
    first_letters = (pc.utf8_slice_codeunits(cells, 0, 1) for cells in (letters, name_column.cells))
    is_short = pc.less_equal(pc.utf8_length(letters), _MAX_INITIAL_COUNT)
    initials_fraction = pc.mean(pc.and_(is_short, pc.equal(*first_letters))).as_py()
    return (initials_fraction or 0) > MAJORITY_FRACTION


def _is_determined_by(column: ColumnProfile, other_column: ColumnProfile, rows: RowPairs) -> bool:
    """Return True if differently named rows that agree in `other_column` agree in `column`."""
    codes, pairs = rows.get_codes(column), rows.get_unrelated_pairs(other_column)
    return compute_chance_agreement(codes) <= MAJORITY_FRACTION and _reaches_rate(
        compare_codes(codes, pairs), _MIN_DEPENDENCY_RATE, _MIN_PAIRS_FOR_DEPENDENCY
    )


def _reaches_rate(mask: BoolArray, min_rate: float, min_count: int = _MIN_PAIRS_FOR_RATE) -> bool:
    return len(mask) >= min_count and bool(mask.mean() >= min_rate)
