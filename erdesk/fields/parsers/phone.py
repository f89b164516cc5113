"""Phone cells as national numbers and calling codes.

The `phonenumbers` parser is too slow for whole columns, so its metadata drives array operations
and the parser sees only the values that those cannot read.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import phonenumbers

from erdesk.columnar import strings
from erdesk.columnar.encoded_array import EncodedArray, split_cells
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.arrays import take_or_default
from erdesk.fields.vocabulary import clean_spreadsheet_numbers

MAX_DIGITS = 17
POWERS_OF_TEN = 10 ** np.arange(MAX_DIGITS + 2, dtype=np.int64)
_DIALLED_BYTES = np.where(np.arange(256) == ord("+"), ord("+"), strings.DIGIT_TABLE).astype(
    np.uint8
)
_PLAIN_PATTERN = r"^$|^[+(]?\d+[-) .]*\d\d[-. \d]*\d\d$"
_DIGIT = r"\d[-. ()/]{0,3}"
_SEPARATOR = r"\)?\s*(?:[/,&]|\pL[\pL .:()]*)\s*"
_NEXT_NUMBER = rf"([+(]*(?:{_DIGIT}){{6}}\d)"
# A slash also follows an area code, so each side must be long enough to be a number.
_LONG_NUMBER = rf"(?:{_DIGIT}){{8}}\d"
_SHORT_NUMBER = r"^[^\d+]*(?:[1-9][-. ]?|0[1-9])(?:\d[-. ]?){5,6}\d"
_NUMBER_PAIR = rf"({_LONG_NUMBER}|{_SHORT_NUMBER}){_SEPARATOR}{_NEXT_NUMBER}"
_MIN_PAIR_DIGITS = 14
_COMMON_PREFIXES = ("00", "011", "0011")
_MIN_DIGITS_AFTER_011 = 10
"""Shorter numbers that start with 011 are national, as in Leeds, Delhi and Johannesburg."""


@dataclass(frozen=True)
class Phones:
    """The parsed phone number of each row."""

    national_numbers: IntArray
    calling_codes: IntArray
    """0 where the country is unknown."""
    is_international: BoolArray
    """The cell states its calling code. Otherwise the code is that of the row's region."""


def count_digits(numbers: IntArray) -> IntArray:
    return np.searchsorted(POWERS_OF_TEN, numbers, "right")


def split_phones(columns: Sequence[pa.Array]) -> list[pa.Array]:
    """Split `columns` into columns with one number per cell."""
    delimited = [
        strings.transform_where(cells, _mark_long_cells(cells), _delimit_numbers)
        for cells in columns
    ]
    return split_cells(delimited, r"[;|\n]|, | or |:::", ";,|\no:")


def _mark_long_cells(cells: pa.Array) -> BoolArray:
    """Return True for `cells` with enough digits for two numbers."""
    is_long = strings.get_byte_lengths(cells) > _MIN_PAIR_DIGITS
    digits = strings.translate_bytes(cells.filter(is_long), strings.DIGIT_TABLE)
    is_long[is_long] = strings.get_byte_lengths(digits) >= _MIN_PAIR_DIGITS
    return is_long


def _delimit_numbers(cells: pa.Array) -> pa.Array:
    cells = strings.replace_regex(cells, r"\(0\)")
    for _ in range(2):  # One match consumes the start of the next number.
        cells = strings.replace_regex(cells, _NUMBER_PAIR, r"\1;\2")
    is_too_long = strings.match_regex(cells, rf"(?:\d[-. ()/+]*){{{MAX_DIGITS + 1}}}")
    return strings.transform_where(
        cells, is_too_long, partial(strings.map_batches, strings.vectorise_transform(_find_numbers))
    )


def _find_numbers(cell: str) -> str:
    """Insert ";" between numbers in `cell` that are separated only by spaces."""
    matcher = phonenumbers.PhoneNumberMatcher(cell, "US", phonenumbers.Leniency.POSSIBLE)
    return ";".join(match.raw_string for match in matcher) or cell


def _clean_irregular_cells(cells: pa.Array) -> pa.Array:
    """Remove labels, extensions and remarks from `cells`, and convert vanity numbers."""
    cells = clean_spreadsheet_numbers(strings.clean_text(cells))
    is_vanity = strings.match_regex(cells, r"(?i)^\W*1?\W*8\d\d\W+(\d{3}\W?)?[a-z][a-z\d-]{3,}$")
    cells = strings.transform_where(
        cells,
        is_vanity,
        strings.vectorise_transform(phonenumbers.convert_alpha_characters_in_number),
    )
    cells = strings.replace_regex(cells, r"(?i)^[^\d+]+|\(0\)|\s*(x|ext|#|poste).*$")
    # After a whole number, a word starts an extension or a remark, and a slash another ending.
    cells = strings.replace_regex(cells, rf"((?:{_DIGIT}){{7}})[\pL,~].*", r"\1")
    return strings.replace_regex(cells, r"(\d{3}\W+\d{3}\W\d{4})\s*/\s*\d{1,4}\s*$", r"\1")


def _extract_dialled_digits(cells: pa.Array) -> pa.Array:
    """Return only the digits and plus signs of `cells`."""
    cells = strings.transform_where(
        cells, ~strings.match_regex(cells, _PLAIN_PATTERN), _clean_irregular_cells
    )
    return strings.translate_bytes(cells, _DIALLED_BYTES)


def _replace_common_prefixes(dialled: pa.Array) -> pa.Array:
    """Write each of `_COMMON_PREFIXES` as a plus sign."""
    prefix = rf"^(?:(?:0011|011)(\d{{{_MIN_DIGITS_AFTER_011},}})|00(.*))$"
    return strings.transform_where(
        dialled,
        strings.to_bool_array(pc.starts_with(dialled, "00"))
        | strings.to_bool_array(pc.starts_with(dialled, "011")),
        lambda values: strings.replace_regex(values, prefix, r"+\1\2"),
    )


def _convert_to_integers(dialled: pa.Array) -> IntArray:
    """Return `dialled` as integers, which drops a trunk zero; 0 if empty or too long."""
    digits = pc.replace_substring(dialled, "+", "")
    lengths = strings.get_byte_lengths(digits)
    return (
        pc.if_else((lengths == 0) | (lengths > MAX_DIGITS), "0", digits).cast(pa.int64()).to_numpy()
    )


@cache
def _build_calling_code_table() -> IntArray:
    """Return the calling code by a number's first three digits. Calling codes are prefix-free."""
    table = np.zeros(1000, np.int64)
    for code in phonenumbers.COUNTRY_CODE_TO_REGION_CODE:
        scale = 10 ** (3 - len(str(code)))
        table[code * scale : (code + 1) * scale] = code
    return table


def _find_calling_codes(numbers: IntArray) -> IntArray:
    """Return the calling code that starts each of `numbers`."""
    first_digits = numbers // POWERS_OF_TEN[np.maximum(count_digits(numbers) - 3, 0)]
    return _build_calling_code_table()[first_digits]


@cache
def _get_prefixes(calling_code: int) -> tuple[tuple[int, ...], int]:
    """Return the prefixes that may precede a national number, and its maximum length."""
    region = phonenumbers.region_code_for_country_code(calling_code)
    if not (metadata := phonenumbers.PhoneMetadata.metadata_for_region(region)):
        return (), MAX_DIGITS
    number_types = metadata.mobile, metadata.fixed_line
    max_length = max(
        max(number_type.possible_length) for number_type in number_types if number_type
    )
    return tuple(filter(None, (calling_code, int(metadata.national_prefix or 0)))), max_length


def _strip_prefixes(numbers: IntArray, calling_codes: IntArray) -> None:
    """Shorten, in place, the `numbers` that are too long for their country."""
    for code in np.flatnonzero(np.bincount(calling_codes)).tolist():
        prefixes, max_length = _get_prefixes(code)
        for prefix in prefixes:
            rows = np.flatnonzero((calling_codes == code) & (numbers >= POWERS_OF_TEN[max_length]))
            scale = POWERS_OF_TEN[count_digits(numbers[rows]) - len(str(prefix))]
            leading, remainder = np.divmod(numbers[rows], scale)
            numbers[rows] = np.where(leading == prefix, remainder, numbers[rows])


def _format_international(region: str, dialled: str) -> str:
    with suppress(phonenumbers.NumberParseException):
        if phonenumbers.is_valid_number(number := phonenumbers.parse(dialled, region)):
            return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return dialled


def _apply_regional_rules(dialled: pa.Array, regions: EncodedArray) -> pa.Array:
    """Parse long numbers with a region's own international prefix, or with a carrier code."""
    for index, region in enumerate(regions.values.to_pylist()):
        metadata = phonenumbers.PhoneMetadata.metadata_for_region(region)
        assert metadata is not None
        max_length = _get_prefixes(metadata.country_code or 0)[1]
        rows = (regions.codes == index) & (strings.get_byte_lengths(dialled) > max_length + 1)
        regional_prefix = metadata.international_prefix or "00"
        candidates = dialled.filter(rows)
        is_international = strings.match_regex(candidates, f"^(?:{regional_prefix})")
        has_trunk_prefix = strings.match_regex(candidates, f"^{metadata.national_prefix or '$'}")
        rows[rows] = np.where(
            is_international, regional_prefix not in _COMMON_PREFIXES, has_trunk_prefix
        )
        dialled = strings.transform_where(
            dialled, rows, strings.vectorise_transform(partial(_format_international, region))
        )
    return dialled


def parse_phones(cells: pa.Array, regions: EncodedArray, load_starts: Sequence[int] = ()) -> Phones:
    """Parse `cells` of one number each. `regions` has each row's region code, if known.

    `load_starts` splits the rows into loads, each with its own most frequent calling code.
    """
    dialled = _apply_regional_rules(strings.map_batches(_extract_dialled_digits, cells), regions)
    dialled = _replace_common_prefixes(dialled)
    is_international = strings.to_bool_array(pc.starts_with(dialled, "+"))
    numbers = np.concatenate(
        [_convert_to_integers(batch) for batch in strings.iter_batches(dialled)]
    )
    explicit_codes = _find_calling_codes(numbers[is_international])
    national_lengths = count_digits(numbers[is_international]) - count_digits(explicit_codes)
    numbers[is_international] %= POWERS_OF_TEN[np.maximum(national_lengths, 0)]
    region_codes = map(phonenumbers.country_code_for_region, regions.values.to_pylist())
    calling_codes = take_or_default(np.fromiter(region_codes, np.int64), regions.codes, default=0)
    calling_codes[is_international] = explicit_codes
    _strip_prefixes(numbers, calling_codes)
    # A number of unknown country may have the prefix of the column's commonest one, or else 1.
    default_codes = [
        np.full(len(codes), np.bincount(codes, minlength=2)[1:].argmax() + 1)
        for codes in np.split(calling_codes * is_international, list(load_starts))
    ]
    _strip_prefixes(numbers, np.where(calling_codes == 0, np.concatenate(default_codes), 0))
    return Phones(numbers, calling_codes, is_international)
