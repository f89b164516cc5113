"""Dates and times in ISO 8601."""

from collections.abc import Sequence
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.columnar.cells import concatenate_strings, normalise_case
from erdesk.common.array_types import BoolArray
from erdesk.fields.parsers.date import parse_dates
from erdesk.fields.vocabulary import load_spelling_map

_PART = r"(0?[1-9]|[12]\d|3[01])"
_YEAR = r"(1[5-9]|2[01])\d\d"
_ZONE = r"(z|utc|gmt|[+-]\d\d:?\d\d)"
_TIME = rf"[\st,]+\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*{_ZONE}?"
_ISO_PATTERN = r"^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d)(?:\.0+)?(\.\d+)?(Z|[+-]\d\d:\d\d)?)$"
_CODE_PATTERN = r"^\s*\d+[-.]\d+[-.]\d+\s*$"
_PLAIN_PATTERN = r"^\s*(\d{4}-\d\d-\d\d|\d\d\.\d\d\.\d{4})\s*$"
# YYYYMMDD, and spreadsheet serial numbers from 1927 on.
_NUMBER_PATTERN = r"^((19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])|[1-6]\d{4}(\.\d+)?)$"


@cache
def _build_date_pattern() -> str:
    spellings = load_spelling_map("dates", "months")
    month = f"({'|'.join(name for name in spellings if not name.isdecimal())})"
    day, gap = rf"{_PART}(st|nd|rd|th|er)?", r"([ .,/-]+(de |of )?)"
    forms = (
        rf"{_YEAR}[-/.]{_PART}[-/.]{_PART}",
        rf"{_YEAR}[年년] ?{_PART}[月월] ?{_PART}[日일]",
        rf"{_PART}[-/.] ?{_PART}[-/.] ?{_YEAR}",
        rf"{day}{gap}?{month}{gap}?{_YEAR}",
        rf"{month}{gap}{day}{gap}{_YEAR}",
    )
    return rf"^((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(forms)})({_TIME})?$"


def mark_complete_dates(cells: pa.Array) -> BoolArray:
    """Mark the `cells` that hold a day, a month, a four-digit year, and at most a time."""
    return strings.match_regex(normalise_case(cells), _build_date_pattern())


def mark_evident_dates(cells: pa.Array) -> BoolArray:
    """Mark the complete dates, except those spelled like codes: 10-12-2024 and 2024.1.3."""
    is_code_like = strings.match_regex(cells, _CODE_PATTERN)
    return mark_complete_dates(cells) & (~is_code_like | strings.match_regex(cells, _PLAIN_PATTERN))


def format_dates(cells: pa.Array, orders: Sequence[str], *, allow_numbers: bool) -> pa.Array:
    """Return `cells` in ISO 8601, where all the date `orders` give the same complete date.

    `allow_numbers` also converts spreadsheet serial numbers and YYYYMMDD.
    """
    if not orders:
        return cells
    is_iso = strings.match_regex(cells, _ISO_PATTERN)
    is_date = ~is_iso & ~strings.match_regex(cells, r"^\d{4}-\d\d-\d\d$")
    candidates = cells.filter(is_date)
    is_date[is_date] = mark_complete_dates(candidates) | (
        allow_numbers & strings.match_regex(candidates, _NUMBER_PATTERN)
    )

    def convert_dates(values: pa.Array) -> pa.Array:
        first, *others = (parse_dates(values, order) for order in orders)
        is_certain = strings.to_bool_array(first.is_valid())
        for other in others:
            is_certain &= strings.to_bool_array(pc.equal(first, other))
        # `parse_dates` converts a time with an offset to UTC.
        has_zone = strings.match_regex(values, rf"(?i):\d\d[.,\d]*\s*([ap]\.?m\.?)?\s*{_ZONE}\s*$")
        zones = pc.if_else(has_zone, "Z", "")
        converted = concatenate_strings(pc.replace_substring(first, " ", "T"), zones)
        return pc.if_else(is_certain, converted, values)

    cells = strings.transform_where(
        cells, is_iso, lambda values: strings.replace_regex(values, _ISO_PATTERN, r"\1T\2\3\4")
    )
    return strings.transform_where(cells, is_date, convert_dates)
