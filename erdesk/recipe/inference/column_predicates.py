"""General tests of what a column holds, such as text, URLs or coordinates."""

from collections.abc import Callable

import numpy as np

from erdesk.common.array_types import FloatArray
from erdesk.recipe.inference.column_profile import MAJORITY_FRACTION, ColumnProfile

type ColumnPredicate = Callable[[ColumnProfile], bool]

# With fewer cells than this, the distinct count is uninformative.
MIN_CELLS_FOR_CARDINALITY = 20
# A categorical column has few distinct values, in number or relative to its cell count.
MAX_CATEGORY_COUNT = 12
MAX_CATEGORY_DISTINCT_RATIO = 0.1
# Limits on the mean word count, which leave room for a few longer cells.
SINGLE_WORD_LIMIT = 2
SHORT_TEXT_WORD_LIMIT = 5

# Fractions of cells that identify a general format.
_MIN_BOOLEAN_FRACTION = 0.9
_MIN_URL_FRACTION = 0.6
_MIN_EXPLICIT_URL_FRACTION = 0.4  # "j.smith" also has the form of a host name.
_MAX_CODE_FRACTION_IN_TEXT = 0.6
MIN_LOOSE_FORMAT_FRACTION = 0.4  # Phones, URLs and streets.
MIN_STRICT_INFERENCE_FRACTION = 0.8  # Formats that often match by chance, such as "M" or "Jr".
MAX_LABEL_DISTINCT_RATIO = 0.5
_MEDIAN_BIRTH_YEAR_LIMIT = 2008  # Most people in a customer file are adults.
_MIN_BIRTH_YEAR_RANGE = 15
_EARLIEST_RECORD_YEAR = 1990
MAX_LATITUDE = 90


def is_boolean(column: ColumnProfile) -> bool:
    return column.get_pattern_fraction("flags") > _MIN_BOOLEAN_FRACTION


def is_url(column: ColumnProfile) -> bool:
    return (
        column.get_pattern_fraction("url") >= _MIN_URL_FRACTION
        and column.get_pattern_fraction("explicit_url") >= _MIN_EXPLICIT_URL_FRACTION
    )


def is_text(column: ColumnProfile) -> bool:
    """Return True if `column` holds words, and not codes, emails, dates, URLs or booleans."""
    is_structured = (
        column.get_pattern_fraction("email") > MAJORITY_FRACTION
        or column.date_fraction > MAJORITY_FRACTION
        or is_url(column)
        or is_boolean(column)
    )
    return (
        has_majority(column, "letters")
        and column.get_pattern_fraction("code") < _MAX_CODE_FRACTION_IN_TEXT
        and not is_structured
    )


def has_old_dates(column: ColumnProfile) -> bool:
    """Return True if the median date of `column` is too early to be a record's timestamp."""
    return bool(np.median(column.years) < _EARLIEST_RECORD_YEAR)


def are_birth_years(years: FloatArray) -> bool:
    """Return True if `years`, which is not empty, has a wide range and an adult's median."""
    min_year_span = min(len(years), _MIN_BIRTH_YEAR_RANGE) - 1
    return bool(np.median(years) < _MEDIAN_BIRTH_YEAR_LIMIT and np.ptp(years) >= min_year_span)


def is_coordinate(column: ColumnProfile) -> bool:
    """Return True for decimal degrees. Fractions from 0 to 1 are more often scores."""
    return bool(
        column.get_pattern_fraction("degrees") > MIN_STRICT_INFERENCE_FRACTION
        and 1 < np.abs(column.numbers).max() <= 2 * MAX_LATITUDE
    )


def has_majority(column: ColumnProfile, pattern_name: str) -> bool:
    return column.get_pattern_fraction(pattern_name) >= MAJORITY_FRACTION


def build_pattern_check(
    pattern_name: str, min_fraction: float = MAJORITY_FRACTION
) -> ColumnPredicate:
    return lambda column: column.get_pattern_fraction(pattern_name) >= min_fraction


def holds_dates(column: ColumnProfile) -> bool:
    return column.date_fraction >= MAJORITY_FRACTION
