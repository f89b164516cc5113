"""Lenient tests of whether a column's contents fit the semantic type of its header."""

from erdesk.fields.registry import FIELDS
from erdesk.recipe.inference.column_predicates import (
    MAX_CATEGORY_COUNT,
    MAX_CATEGORY_DISTINCT_RATIO,
    MAX_LABEL_DISTINCT_RATIO,
    MIN_CELLS_FOR_CARDINALITY,
    MIN_LOOSE_FORMAT_FRACTION,
    SHORT_TEXT_WORD_LIMIT,
    SINGLE_WORD_LIMIT,
    ColumnPredicate,
    build_pattern_check,
    has_majority,
    holds_dates,
    is_boolean,
    is_text,
    is_url,
)
from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile
from erdesk.recipe.inference.consent import MAX_DISTINCT_ANSWERS

_HANDLE_WORD_LIMIT = 1.5

# Thresholds for confirming a header. They are low because real columns have many invalid cells.
_MIN_DISTINCTIVE_FORMAT_FRACTION = 0.3  # Emails, dates and platform names.
_MIN_LETTER_PREFIX_FRACTION = 0.9
_MAX_DATE_FRACTION_IN_PHONES = 0.8
_MIN_SHORT_CODE_FRACTION = 0.6
_HOUSE_NUMBER_FRACTION_RANGE = (0.25, 0.95)
_MIN_NUMERIC_REGION_FRACTION = 0.9
_MIN_PLATFORM_WORD_FRACTION = 0.8
_MAX_GENDER_COUNT = 6


def confirms_semantic_type(column: ColumnProfile, semantic_type: str) -> bool:
    """Return False only if the cells of `column` clearly contradict `semantic_type`."""
    has_pattern = semantic_type in FIELDS and FIELDS[semantic_type].pattern
    default_check = build_pattern_check(semantic_type) if has_pattern else is_text
    check = _CONFIRMATION_CHECKS.get(semantic_type, default_check)
    return column.non_empty_count == 0 or check(column)


def _is_categorical(column: ColumnProfile) -> bool:
    return (
        column.distinct_count <= MAX_CATEGORY_COUNT
        or column.distinct_ratio < MAX_CATEGORY_DISTINCT_RATIO
    )


def _is_single_word(column: ColumnProfile) -> bool:
    return column.mean_word_count < SINGLE_WORD_LIMIT


def _is_alphabetic(column: ColumnProfile) -> bool:
    return has_majority(column, "letters") and not has_majority(column, "digits")


def _may_be_name(column: ColumnProfile) -> bool:
    return is_text(column) and not has_majority(column, "digits")


def _may_be_name_part(column: ColumnProfile) -> bool:
    """Accept numbered names, such as "Ann2", as well as plain ones."""
    return _may_be_name(column) or (
        column.get_pattern_fraction("letter_prefix") >= _MIN_LETTER_PREFIX_FRACTION
        and has_majority(column, "code")
    )


def _may_be_birth_date(column: ColumnProfile) -> bool:
    date_fraction = max(column.date_fraction, column.get_pattern_fraction("birth_date"))
    return date_fraction >= _MIN_DISTINCTIVE_FORMAT_FRACTION


def _may_be_code(column: ColumnProfile) -> bool:
    has_other_format = (
        column.get_pattern_fraction("email") > MAJORITY_FRACTION
        or is_boolean(column)
        or column.mean_word_count > SHORT_TEXT_WORD_LIMIT
    )
    return has_majority(column, "digits") and not has_other_format


def _may_be_phone(column: ColumnProfile) -> bool:
    has_dates = column.date_fraction > _MAX_DATE_FRACTION_IN_PHONES and not has_majority(
        column, "integer"
    )
    return (
        column.get_pattern_fraction("phone_digits") >= MIN_LOOSE_FORMAT_FRACTION
        and not has_majority(column, "email")
        and not has_dates
    )


def _may_be_postcode(column: ColumnProfile) -> bool:
    """Postcodes have one length, apart from lost leading zeros; house numbers vary in length."""
    low, high = _HOUSE_NUMBER_FRACTION_RANGE
    varies_in_length = (
        column.non_empty_count >= MIN_CELLS_FOR_CARDINALITY
        and low < column.get_pattern_fraction("small_number") < high
    )
    is_short = column.get_pattern_fraction("short_code") >= _MIN_SHORT_CODE_FRACTION
    return (
        is_short
        and has_majority(column, "digits")
        and not varies_in_length
        and not has_majority(column, "formatted_phone")
    )


def _may_be_gender(column: ColumnProfile) -> bool:
    return has_majority(column, "gender") or (
        column.distinct_count <= _MAX_GENDER_COUNT and _is_single_word(column)
    )


def _may_be_name_suffix(column: ColumnProfile) -> bool:
    return _is_single_word(column) and _is_categorical(column)


def _may_be_address(column: ColumnProfile) -> bool:
    return is_text(column) and not has_majority(column, "platform")


def _may_be_address_line_2(column: ColumnProfile) -> bool:
    return not has_majority(column, "email") and not is_boolean(column)


def _may_be_region(column: ColumnProfile) -> bool:
    return (
        _may_be_name(column)
        or column.get_pattern_fraction("small_number") > _MIN_NUMERIC_REGION_FRACTION
    )


def _may_be_country(column: ColumnProfile) -> bool:
    return _is_alphabetic(column) and column.mean_word_count < SHORT_TEXT_WORD_LIMIT


def _may_be_website(column: ColumnProfile) -> bool:
    has_urls = column.get_pattern_fraction("url") >= MIN_LOOSE_FORMAT_FRACTION
    return has_urls and not has_majority(column, "image_url")


def _may_be_platform(column: ColumnProfile) -> bool:
    return column.get_pattern_fraction("platform") >= _MIN_DISTINCTIVE_FORMAT_FRACTION or (
        _is_categorical(column)
        and column.get_pattern_fraction("word") > _MIN_PLATFORM_WORD_FRACTION
    )


def _is_single_token(column: ColumnProfile) -> bool:
    return column.mean_word_count < _HANDLE_WORD_LIMIT and not is_boolean(column)


def _may_be_handle(column: ColumnProfile) -> bool:
    return _is_single_token(column) and not has_majority(column, "email")


def _may_be_social_account(column: ColumnProfile) -> bool:
    """Reject integers, which under a platform's name are follower counts."""
    return _is_single_token(column) and not has_majority(column, "integer")


def _may_be_category(column: ColumnProfile) -> bool:
    return not is_boolean(column) and not is_url(column)


def _may_be_consent(column: ColumnProfile) -> bool:
    structured_fraction = max(
        column.date_fraction,
        column.get_pattern_fraction("email"),
        column.get_pattern_fraction("url"),
    )
    return column.distinct_count <= MAX_DISTINCT_ANSWERS and structured_fraction < MAJORITY_FRACTION


def _may_be_brand(column: ColumnProfile) -> bool:
    return is_text(column) and column.mean_word_count < SHORT_TEXT_WORD_LIMIT


def _may_be_model(column: ColumnProfile) -> bool:
    """Reject prose and categories. "CPU model" repeats, because it is the model of a component."""
    min_distinct_ratio = (
        MAX_CATEGORY_DISTINCT_RATIO if column.header.is_exact else MAX_LABEL_DISTINCT_RATIO
    )
    return (
        not is_boolean(column)
        and column.mean_word_count < SHORT_TEXT_WORD_LIMIT
        and (
            column.distinct_ratio >= min_distinct_ratio
            or column.non_empty_count < MIN_CELLS_FOR_CARDINALITY
        )
    )


def _may_be_title(column: ColumnProfile) -> bool:
    return is_text(column) and not has_majority(column, "honorific")


_CONFIRMATION_CHECKS: dict[str, ColumnPredicate] = {
    **dict.fromkeys(("name", "city"), _may_be_name),
    **dict.fromkeys(("first_name", "last_name"), _may_be_name_part),
    **dict.fromkeys(
        ("updated_at", "last_seen", "created", "consent_date", "death_date"), holds_dates
    ),
    **dict.fromkeys(
        ("national_id", "tax_id", "vat_id", "registration_id", "bank_account", "barcode"),
        _may_be_code,
    ),
    **dict.fromkeys(("latitude", "longitude"), build_pattern_check("measure")),
    **dict.fromkeys(("price", "age", "duration", "year"), build_pattern_check("digits")),
    "name_prefix": build_pattern_check("honorific"),
    "trade_name": is_text,
    "second_address": _may_be_address,
    "middle_name": _is_alphabetic,
    "name_suffix": _may_be_name_suffix,
    "gender": _may_be_gender,
    "birth_date": _may_be_birth_date,
    "email": build_pattern_check("email", _MIN_DISTINCTIVE_FORMAT_FRACTION),
    "phone": _may_be_phone,
    "address": _may_be_address,
    "address_2": _may_be_address_line_2,
    "postcode": _may_be_postcode,
    "region": _may_be_region,
    "country": _may_be_country,
    "website": _may_be_website,
    "platform": _may_be_platform,
    "handle": _may_be_handle,
    "social": _may_be_social_account,
    "creator_key": _is_single_word,
    "brand": _may_be_brand,
    "model": _may_be_model,
    "title": _may_be_title,
    "category": _may_be_category,
    "consent": _may_be_consent,
    "status": _is_categorical,
    "headline": _may_be_title,
    "fax": lambda _: True,
}
