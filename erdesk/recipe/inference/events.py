"""Detection of tables of events, such as invoices, whose rows are not the party they name."""

from erdesk.fields.presets import Preset
from erdesk.recipe.inference.column_predicates import is_text
from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile, SourceProfile
from erdesk.recipe.inference.column_roles import (
    AXIS_ROLE,
    CONTEXT_ROLE,
    ColumnRole,
    ColumnRoles,
    infer_field_type,
    is_transient,
    may_be_evidence,
)
from erdesk.recipe.inference.field_candidates import get_confirmed_types, is_unlabelled
from erdesk.recipe.inference.field_selection import select_field_columns
from erdesk.recipe.inference.numeric_columns import is_row_metadata
from erdesk.recipe.inference.row_pairs import RowPairs, compare_codes, get_name_columns
from erdesk.recipe.inference.unlabelled_columns import infer_missing_fields
from erdesk.recipe.inference.variant_axes import has_header_word

_MAX_PARTY_DISTINCT_RATIO = 0.4
_MIN_FILL_RATE = 0.7
_MIN_CODE_FRACTION = 0.7
_MIN_UNLABELLED_NUMBER_DISTINCT_RATIO = 0.8
_MAX_NUMBER_WORD_COUNT = 2.5
_MAX_AGREEMENT_WITHIN_PARTY = 0.5
_MIN_LINE_PAIR_COUNT = 10
_PARTY_TYPES = frozenset(("company", "place", "name", "first_name", "last_name"))
# A file with these is loaded to find its customers or its items, even if its rows are orders.
_ENTITY_FIELDS = frozenset(("email", "phone", "birth_date", "handle", "barcode"))


def infer_event_roles(profile: SourceProfile, preset: Preset) -> ColumnRoles:
    """Return the column roles of `profile` if its rows are events, or else an empty dict.

    Rows are events if the name that `preset` would match repeats heavily, while a document
    number, a date and an amount vary among the rows with one name.
    """
    dates = [column for column in profile.columns if _is_event_date(column)]
    if not dates:
        return {}
    mapping = select_field_columns(profile, preset)
    infer_missing_fields(profile, mapping, preset)
    party_columns = get_name_columns(mapping)
    # Beside a number such as "invoice no", a title is only the memo or the product of the event.
    if not party_columns or ("title" in mapping and any(map(_has_event_header, profile.columns))):
        party_columns = [
            column
            for column in profile.columns
            if not _PARTY_TYPES.isdisjoint(get_confirmed_types(column)[:1])
        ] or party_columns
    if not party_columns or any(
        not is_unlabelled(column) or field == "email"
        for field in _ENTITY_FIELDS & mapping.keys()
        for column in mapping[field]
    ):
        return {}
    rows = RowPairs(profile, party_columns)
    name_codes = rows.name_codes[rows.name_codes >= 0]
    if len(set(name_codes)) > _MAX_PARTY_DISTINCT_RATIO * len(name_codes):
        return {}
    varying_columns = [column for column in profile.columns if _varies_within_party(column, rows)]
    dates = [column for column in dates if column in varying_columns]
    other_columns = [column for column in varying_columns if column not in dates]
    numbers = list(filter(_is_document_number, other_columns))
    amounts = [column for column in other_columns if column not in numbers and _is_amount(column)]
    if not (dates and numbers and amounts):
        return {}
    number = max(numbers, key=lambda column: _rank_document_number(column, dates, rows))
    date = max(dates, key=lambda column: (_shares_header_word(column, [number]), column.name))
    amount = max(amounts, key=lambda column: (column.distinct_count, column.name))
    roles = {
        number: ColumnRole("code", "identifying"),
        date: ColumnRole("date", "descriptive"),
        amount: ColumnRole("number", "descriptive"),
    }
    for column in filter(may_be_evidence, profile.columns):
        if column in roles or column in dates:
            continue
        if _distinguishes_lines(column, number, rows) and column not in amounts:
            roles[column] = AXIS_ROLE
        elif column in party_columns:
            roles[column] = CONTEXT_ROLE
        elif is_text(column) and not is_transient(column):
            roles[column] = ColumnRole(infer_field_type(column), "context")
    return roles


def _has_event_header(column: ColumnProfile) -> bool:
    return (
        has_header_word(column, "documents")
        and is_row_metadata(column)
        and "identifier" in column.header.tags
    )


def _is_event_date(column: ColumnProfile) -> bool:
    return (
        column.fill_rate >= _MIN_FILL_RATE
        and column.date_fraction > MAJORITY_FRACTION
        and "birth_date" not in column.header.semantic_types
        and not {"last", "latest", "first", "since"} & set(column.header.tokens)
    )


def _varies_within_party(column: ColumnProfile, rows: RowPairs) -> bool:
    agreement_mask = compare_codes(rows.get_codes(column), rows.same_name_pairs)
    return (
        column.fill_rate >= _MIN_FILL_RATE
        and len(agreement_mask) > 0
        and bool(agreement_mask.mean() <= _MAX_AGREEMENT_WITHIN_PARTY)
    )


def _is_document_number(column: ColumnProfile) -> bool:
    if (
        column.get_pattern_fraction("cents") > MAJORITY_FRACTION
        or column.get_pattern_fraction("money") > MAJORITY_FRACTION
        or column.mean_word_count > _MAX_NUMBER_WORD_COUNT
    ):
        return False
    if has_header_word(column, "documents"):
        return "identifier" in column.header.tags or len(column.header.tokens) == 1
    return (
        not column.is_key
        and column.header.tokens != ("id",)
        and column.distinct_ratio >= _MIN_UNLABELLED_NUMBER_DISTINCT_RATIO
        and column.get_pattern_fraction("code") >= _MIN_CODE_FRACTION
        and (is_unlabelled(column) or _has_unknown_number_header(column))
    )


def _has_unknown_number_header(column: ColumnProfile) -> bool:
    """Return True for a header such as "load no", but not for "customer no" or "row id"."""
    return "identifier" in column.header.tags and not (
        column.header.is_exact or is_row_metadata(column)
    )


def _is_amount(column: ColumnProfile) -> bool:
    return (
        not column.is_key
        and "identifier" not in column.header.tags
        and infer_field_type(column) == "number"
    )


def _rank_document_number(
    column: ColumnProfile, dates: list[ColumnProfile], rows: RowPairs
) -> tuple[bool, bool, bool, bool, int, str]:
    """Prefer the number that a double entry repeats over one that is assigned to each row."""
    has_repeats = bool(rows.compare_names_of_repeats(column).any())
    return (
        not column.is_key,
        has_repeats,
        _shares_header_word(column, dates),
        has_header_word(column, "documents"),
        column.distinct_count,
        column.name,
    )


def _shares_header_word(column: ColumnProfile, other_columns: list[ColumnProfile]) -> bool:
    return any(
        not set(column.header.tokens).isdisjoint(other.header.tokens) for other in other_columns
    )


def _distinguishes_lines(column: ColumnProfile, number: ColumnProfile, rows: RowPairs) -> bool:
    """Return True if `column` mostly differs among the lines of one document."""
    agreement_mask = compare_codes(rows.get_codes(column), rows.find_pairs(rows.get_codes(number)))
    return (
        number.distinct_ratio < _MIN_UNLABELLED_NUMBER_DISTINCT_RATIO
        and column.distinct_ratio < 1
        and len(agreement_mask) >= _MIN_LINE_PAIR_COUNT
        and bool(agreement_mask.mean() < MAJORITY_FRACTION)
    )
