"""Strict tests that infer a column's semantic type from its contents alone."""

from erdesk.recipe.inference.column_predicates import (
    MAX_CATEGORY_COUNT,
    MAX_LABEL_DISTINCT_RATIO,
    MIN_CELLS_FOR_CARDINALITY,
    MIN_LOOSE_FORMAT_FRACTION,
    MIN_STRICT_INFERENCE_FRACTION,
    ColumnPredicate,
    are_birth_years,
    build_pattern_check,
    has_majority,
    holds_dates,
    is_boolean,
    is_url,
)
from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile

_ADDRESS_WORD_LIMIT = 14

# Thresholds for inferring a type without a header.
_MIN_UNAMBIGUOUS_FRACTION = 0.6  # Emails and handles, which nothing else resembles.
_MIN_INFERENCE_FRACTION = 0.7
_MIN_UNFORMATTED_PHONE_FRACTION = 0.9
_MAX_IMAGE_URL_FRACTION = 0.3
_MIN_DISTINCT_BARCODES = 3

UNAMBIGUOUS_TYPES = ("email", "phone", "website", "handle")
# Other data has these formats: a salary resembles a postcode, and a hire date a birth date.
AMBIGUOUS_TYPES = ("birth_date", "postcode", "region", "country", "price")


def infer_types_from_content(column: ColumnProfile) -> list[str]:
    """Return the semantic types that the cells of `column` show, most reliable first."""
    if not column.non_empty_count:
        return []
    return [semantic_type for semantic_type, check in _INFERENCE_CHECKS.items() if check(column)]


def _is_handle(column: ColumnProfile) -> bool:
    return (
        column.get_pattern_fraction("profile") + column.get_pattern_fraction("at_sign")
        >= _MIN_UNAMBIGUOUS_FRACTION
    )


def _is_website(column: ColumnProfile) -> bool:
    """Reject image links, and a few repeated URLs, which label the rows' origin."""
    is_label = (
        column.distinct_count <= MAX_CATEGORY_COUNT
        and column.distinct_ratio < MAX_LABEL_DISTINCT_RATIO
    )
    return (
        is_url(column)
        and column.get_pattern_fraction("image_url") < _MAX_IMAGE_URL_FRACTION
        and not is_label
    )


def _is_birth_date(column: ColumnProfile) -> bool:
    """Return True for dates without times that span many years and are mostly not recent."""
    if (
        column.date_fraction < _MIN_INFERENCE_FRACTION
        or column.get_pattern_fraction("time_of_day") > MAJORITY_FRACTION
    ):
        return False
    return are_birth_years(column.years)


def _is_phone(column: ColumnProfile) -> bool:
    if has_majority(column, "formatted_phone") and not holds_dates(column):
        return True
    return (
        column.get_pattern_fraction("ten_digits") >= _MIN_UNFORMATTED_PHONE_FRACTION
        and not column.is_key
        and column.is_unnamed
    )


def _is_platform(column: ColumnProfile) -> bool:
    return (
        column.get_pattern_fraction("platform") >= _MIN_INFERENCE_FRACTION
        and column.mean_word_count * column.distinct_count > 1
    )


def _is_gender(column: ColumnProfile) -> bool:
    fraction = column.get_pattern_fraction("gender") - column.get_pattern_fraction("honorific")
    return fraction >= MIN_STRICT_INFERENCE_FRACTION and column.distinct_count > 1


def _is_address(column: ColumnProfile) -> bool:
    fraction = column.get_pattern_fraction("street") + column.get_pattern_fraction("street_name")
    return fraction >= MIN_LOOSE_FORMAT_FRACTION and column.mean_word_count < _ADDRESS_WORD_LIMIT


def _is_postcode(column: ColumnProfile) -> bool:
    """Reject unique values, which in a large sample are ids."""
    may_repeat = column.distinct_ratio < 1 or column.non_empty_count < MIN_CELLS_FOR_CARDINALITY
    # A fixed-width quantity, such as 00069, has more leading zeros than any postcode system.
    fraction = column.get_pattern_fraction("postcode_format")
    fraction -= column.get_pattern_fraction("zero_padded")
    return fraction >= _MIN_INFERENCE_FRACTION and may_repeat


def _is_region(column: ColumnProfile) -> bool:
    min_fraction = max(_MIN_INFERENCE_FRACTION, column.get_pattern_fraction("countries"))
    return column.get_pattern_fraction("regions") >= min_fraction


def _is_country(column: ColumnProfile) -> bool:
    has_countries = column.get_pattern_fraction("countries") >= _MIN_INFERENCE_FRACTION
    return has_countries and not is_boolean(column)


def _is_barcode(column: ColumnProfile) -> bool:
    is_varied = column.distinct_count >= min(column.non_empty_count, _MIN_DISTINCT_BARCODES)
    return (
        column.get_pattern_fraction("barcode_format") >= MIN_STRICT_INFERENCE_FRACTION and is_varied
    )


def _is_price(column: ColumnProfile) -> bool:
    return (
        column.get_pattern_fraction("money") + column.get_pattern_fraction("cents")
        >= _MIN_INFERENCE_FRACTION
    )


# Most reliable first.
_INFERENCE_CHECKS: dict[str, ColumnPredicate] = {
    "email": build_pattern_check("email", _MIN_UNAMBIGUOUS_FRACTION),
    "handle": _is_handle,
    "website": _is_website,
    "consent": build_pattern_check("statements"),
    "national_id": build_pattern_check("ssn", _MIN_INFERENCE_FRACTION),
    "bank_account": build_pattern_check("iban", _MIN_INFERENCE_FRACTION),
    "vat_id": build_pattern_check("vat_format", _MIN_INFERENCE_FRACTION),
    "birth_date": _is_birth_date,
    "phone": _is_phone,
    "platform": _is_platform,
    "gender": _is_gender,
    "address": _is_address,
    "postcode": _is_postcode,
    "region": _is_region,
    "country": _is_country,
    "name_suffix": build_pattern_check("name_suffix", MIN_STRICT_INFERENCE_FRACTION),
    "name_prefix": build_pattern_check("honorific", _MIN_INFERENCE_FRACTION),
    "barcode": _is_barcode,
    "price": _is_price,
}
