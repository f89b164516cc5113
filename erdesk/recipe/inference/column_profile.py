"""Statistics of each column's cells, independent of row and column order."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.strings import is_in, match_regex
from erdesk.common.array_types import FloatArray, IntArray
from erdesk.common.arrays import pack_ordered, unpack_pairs
from erdesk.fields.parsers.date import parse_dates
from erdesk.fields.registry import FIELDS
from erdesk.recipe.inference.date_headers import DATE_TYPES
from erdesk.recipe.inference.header_parser import ParsedHeader, parse_header

PROFILE_SAMPLE_SIZE = 300
# A property is typical of a column when this fraction of its cells have it.
MAJORITY_FRACTION = 0.5
# Without a date header, dates are parsed only in columns that pass these two cheap checks.
_MIN_DATE_LIKE_FRACTION = 0.3
_MAX_SHORT_CELL_FRACTION = 0.7
_YEAR_LENGTH = 4
_MAX_CELL_LENGTH = 400
_SORTED_NUMBER_WIDTH = 8
_BLANK_PATTERN = r"^(|[-–—?.*_/\s]+|n/?a|null|none|nil|nan|unknown|not available|missing|tbd|\\n)$"
_LETTER = r"[^\x00-@\[-`{-\x7f]"
_NAME = rf"{_LETTER}({_LETTER}|['’.-])*"
_HOST = r"([a-z0-9-]|[^\x00-\x7f])+(\.[a-z0-9-]+)*\.[a-z]{2,}"
_NUMBER = r"[-+]?(\d[\d,. ]*|\.\d+)"
_SOCIAL_DOMAINS = (
    "instagram|tiktok|youtube|twitter|x|facebook|twitch|threads|linkedin|github|patreon"
)

# Regexes searched in trimmed, lower-case cells. {name} expands to a word list of contents.toml.
_CELL_PATTERNS = {
    "letters": _LETTER,
    "letter_prefix": r"^\D{3}|^\D*$",
    "digits": r"\d",
    "list_separator": r"[,;|]",
    "url": rf"^(https?://\S+|{_HOST}([/?#:]\S*)?)([\s,;|]+(https?://\S+|{_HOST}(/\S*)?))*$",
    "explicit_url": r"^https?://|^www\.|\.(com|org|net|edu|gov|example|uk|de|fr|io)$|\.[a-z]{2,}/",
    "image_url": r"\.(jpe?g|png|gif|webp|svg)(\?|$)",
    "file": r"\.(csv|tsv|xlsx?|json|parquet|txt)$",
    "profile": rf"(^|[/.])({_SOCIAL_DOMAINS})\.(com|tv|net)/[^/]",
    "at_sign": r"^@[^\s@]+$",
    "phone_digits": r"(\d[\s()./-]{0,3}){5}\d",
    "formatted_phone": r"^(\+\d[\d\s()./-]{7,}|(1[\s.-])?\(?\d{3}\)?[\s./-]+\d{3}[\s.-]+\d{4}"
    r"|\(?00?[1-9]\d{0,3}\)?([\s./-]?\d){7,9})(\s*(x|ext\.?)\s*\d+)?$",
    "ten_digits": r"^1?[2-9]\d{9}$",
    "ssn": r"^\d{3}-\d\d-\d{4}$",
    "iban": r"^[a-z]{2}\d\d( ?[a-z\d]){4}( ?\d){6}( ?[a-z\d]){1,20}$",
    "vat_format": r"^{vat_prefixes}[ -]?[a-z]?[\d .-]{8,14}(b\d\d)?$|^\d\d-\d{7}$",
    "honorific": r"^{honorifics}\.?$|^m\.$",
    "street": r"^\d\S*(\s.*)?\s{street_words}(\W|$)|^{street_words}\.? .*\d"
    r"|(stra(ss|ß)e|str\.|weg|platz|gasse|allee|straat|laan|gatan|vej) ?\d",
    "street_name": r"\s{street_words}\.?$",
    "numbered_street": r"^\d+[a-z]?[\s,]|\s\d+[a-z]?($|,)",
    "postcode_format": r"^(\d{5}(-\d{3,4})?|[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}"
    r"|[a-z]\d[a-z] ?\d[a-z]\d|\d{4} ?[a-z]{2}|\d\d-\d{3}|\d{3}-\d{4})$",
    "zero_padded": r"^00",
    "short": r"^.{0,5}$",
    "short_code": r"^.{2,12}$",
    "small_number": r"^\d{1,3}[a-z]?$",
    "integer": r"^\d+(\.0+)?$",
    "four_digits": r"^\d{4}$",
    "number": rf"^{_NUMBER}$",
    "measure": rf"^\D{{0,4}}{_NUMBER}\s?\D{{0,8}}$|^\d+(:\d\d)+$",
    "quantity": r"^[\d.,]+ ?([a-z]{1,6}\b|[\"'%x])",
    "money": rf"^([$€£¥]|usd|eur|gbp)\s?{_NUMBER}$|^{_NUMBER}\s?([$€£¥]|usd|eur|gbp)$",
    "cents": r"^\d+[.,]\d\d$",
    "degrees": r"^[-+]?\d{1,3}[.,]\d{3,}$",
    "year_format": r"^\W?(1[5-9]|20)\d\d(\.0)?\W{0,2}$",
    "date_like": r"^\D{0,12}\d{1,4}(\D{1,12}\d{1,9}){1,8}\D{0,6}$|^(\d{8}|1\d{9}|1\d{12})$",
    "recent_serial": r"^[2-5]\d{4}([.,]\d+)?$",
    "time_of_day": r"\d:\d\d",
    "barcode_format": r"^(\d{12,14}|97[89][\d-]{10,14})$",
    "code": r"^[a-z_#-]*\d[\w./#:-]*$",
    "token": r"^[\w.@-]+$",
    "word": rf"^{_NAME}$",
    "words": rf"^{_NAME}( {_NAME}){{0,2}}$",
    "person": rf"^{_NAME}(,? {_NAME}){{1,3}}$|^[\p{{Han}}\p{{Hangul}}]{{2,4}}$",
    "initials": r"(^|[ .])[a-z]\. ",
    "long_number": r"^[a-z]{0,3}[\d -]{6,20}[a-z]?$",
    "initial": rf"^{_LETTER}\.?$",
    "given_name": r"(^|, |^(mr|mrs|ms|dr)\.? ){given_names}( |$)",
    "surname": r"(^| ){surnames}(,|$)",
    "business": r"(^|[\s,]){business_words}([\s,.]|$)|&|'s |公司|会社",
    "town": r"^{cities}$"
    r"|(ville|burg|burgh|borough|bury|field|ford|mouth|wood|stadt|dorf|heim|town|pur|abad"
    r"| city| falls| heights| beach| springs)$",
}


@cache
def _load_word_lists() -> dict[str, list[str]]:
    text = (resources.files("erdesk.resources") / "contents.toml").read_text("utf-8")
    return {
        name: [word.strip() for word in words.split(",")]
        for name, words in tomllib.loads(text).items()
    }


@cache
def _build_regex(pattern_name: str) -> str:
    """Return the regex for `pattern_name`: a built-in field or a key of `_CELL_PATTERNS`."""
    if pattern_name in FIELDS:
        return f"(?i)^(?:{FIELDS[pattern_name].pattern})$"
    pattern = _CELL_PATTERNS[pattern_name]
    for name, words in _load_word_lists().items():
        pattern = pattern.replace(f"{{{name}}}", f"({'|'.join(words)})")
    return pattern


class SourceProfile:
    """Sample rows of one source. Each pattern is matched once, over all columns together."""

    def __init__(self, source: str, table: pa.Table, key: str | None = None) -> None:
        self.source, self.row_count = source, table.num_rows
        # Sorted by header, so that no tie is broken by the column order of the file.
        columns = sorted(
            zip(table.column_names, table.columns, strict=True),
            key=lambda column: _get_natural_sort_key(column[0]),
        )
        self.columns = [
            ColumnProfile(self, index, name, _clean_cells(cells), name == key)
            for index, (name, cells) in enumerate(columns)
        ]
        self._fraction_cache: dict[str, FloatArray] = {}

    @cached_property
    def _sampled_cells(self) -> pa.Array:
        return pa.concat_arrays([column.sampled_cells for column in self.columns])

    def get_pattern_fractions(self, pattern_name: str) -> FloatArray:
        """Return, per column, the fraction of cells that match a regex or are in a word list."""
        if pattern_name not in self._fraction_cache:
            if pattern_name in _load_word_lists():
                match_mask = is_in(self._sampled_cells, _load_word_lists()[pattern_name])
            else:
                match_mask = match_regex(self._sampled_cells, _build_regex(pattern_name))
            cell_counts = np.array([len(column.sampled_cells) for column in self.columns])
            column_indices = np.repeat(np.arange(len(cell_counts)), cell_counts)
            match_counts = np.bincount(column_indices, match_mask, len(cell_counts))
            self._fraction_cache[pattern_name] = match_counts / np.maximum(cell_counts, 1)
        return self._fraction_cache[pattern_name]


def _get_natural_sort_key(header: str) -> tuple[str, str]:
    """Return a key that sorts "Phone 2" before "Phone 10"."""
    padded = re.sub(r"\d+", lambda match: match[0].zfill(_SORTED_NUMBER_WIDTH), header.casefold())
    return padded, header


def _clean_cells(cells: pa.ChunkedArray) -> pa.Array:
    text = pc.utf8_slice_codeunits(cells.cast(pa.string()), 0, _MAX_CELL_LENGTH).combine_chunks()
    # Contact exports join several values with ":::". The first shows the format.
    text = pc.replace_substring_regex(text, ":::.*", "")
    text = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    return pc.if_else(pc.match_substring_regex(text, _BLANK_PATTERN), None, text)


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """The cells, parsed header and cached statistics of one column of a `SourceProfile`."""

    source_profile: SourceProfile
    index: int  # In `source_profile.columns`, not in the file.
    name: str
    cells: pa.Array  # Trimmed and lower-cased; null where blank.
    is_key: bool

    def get_pattern_fraction(self, pattern_name: str) -> float:
        return float(self.source_profile.get_pattern_fractions(pattern_name)[self.index])

    @cached_property
    def header(self) -> ParsedHeader:
        return parse_header(self.name)

    @cached_property
    def is_unnamed(self) -> bool:
        """Whether the header is a placeholder, or no header of the source has a known meaning."""
        return self.header.is_unnamed or not (
            self.header.tags
            or any(column.header.semantic_types for column in self.source_profile.columns)
        )

    @cached_property
    def sampled_cells(self) -> pa.Array:
        """Up to `PROFILE_SAMPLE_SIZE` non-empty cells, evenly spaced in sorted order."""
        cells = self.cells.drop_null().sort()
        count = min(len(cells), PROFILE_SAMPLE_SIZE)
        bin_centres = (np.arange(count) + 0.5) * len(cells) / max(count, 1)
        return cells.take(bin_centres.astype(np.int64))

    @property
    def non_empty_count(self) -> int:
        return len(self.cells) - self.cells.null_count

    @property
    def fill_rate(self) -> float:
        return self.non_empty_count / max(len(self.cells), 1)

    @cached_property
    def distinct_count(self) -> int:
        return pc.count_distinct(self.cells).as_py()

    @property
    def distinct_ratio(self) -> float:
        return self.distinct_count / max(self.non_empty_count, 1)

    @cached_property
    def mean_word_count(self) -> float:
        return (
            pc.mean(pc.list_value_length(pc.utf8_split_whitespace(self.sampled_cells))).as_py() or 0
        )

    @cached_property
    def tokens(self) -> frozenset[str]:
        words = pc.list_flatten(pc.split_pattern_regex(self.cells, r"[\s,;:/().\"'-]+"))
        return frozenset(pc.unique(words).to_pylist()) - {""}

    @cached_property
    def numbers(self) -> FloatArray:
        """The value of each plain number in `sampled_cells`."""
        cells = self.sampled_cells
        cells = cells.filter(match_regex(cells, r"^[-+]?\d{1,15}([.,]\d+)?$"))
        return pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy()

    @cached_property
    def years(self) -> FloatArray:
        """The year of each date in `sampled_cells`."""
        cells = self.sampled_cells
        if not self._has_date_header:
            if (
                self.get_pattern_fraction("date_like") < _MIN_DATE_LIKE_FRACTION
                or self.get_pattern_fraction("short") > _MAX_SHORT_CELL_FRACTION
            ):
                return np.empty(0)
            # Without a date header, 4512.75 is an amount and not a serial date.
            cells = cells.filter(~match_regex(cells, r"^\d{4,5}[.,]\d+$"))
        years = pc.utf8_slice_codeunits(
            parse_dates(pc.utf8_upper(cells)).drop_null(), 0, _YEAR_LENGTH
        )
        return years.cast(pa.float64()).to_numpy()

    @property
    def _has_date_header(self) -> bool:
        """Whether the header names a date, so that numbers under it are serial dates."""
        header = self.header
        if header.is_exact and not DATE_TYPES.isdisjoint(header.semantic_types[:1]):
            return True
        may_be_date = not {*DATE_TYPES, "consent"}.isdisjoint(header.semantic_types)
        if not may_be_date and "when" not in header.tags:
            return False
        return self.get_pattern_fraction("recent_serial") >= MAJORITY_FRACTION

    @property
    def date_fraction(self) -> float:
        """The fraction of `sampled_cells` that parse as dates."""
        return len(self.years) / max(len(self.sampled_cells), 1)

    def measure_cooccurrence(self, other_column: ColumnProfile) -> float:
        """Return the fraction of non-empty rows in which `other_column` is non-empty too."""
        both = pc.sum(pc.and_(self.cells.is_valid(), other_column.cells.is_valid())).as_py() or 0
        return both / max(self.non_empty_count, 1)

    def measure_containment(self, other_column: ColumnProfile) -> float:
        """Return the fraction of non-empty cells whose words all occur in `other_column`'s cell."""
        return self.measure_row_fraction(
            other_column, lambda cell, other_cell: _split_words(cell) <= _split_words(other_cell)
        )

    def measure_prefix_overlap(self, other_column: ColumnProfile) -> float:
        """Return the fraction of non-empty cells that are a prefix of `other_column`'s cell."""
        return self.measure_row_fraction(
            other_column, lambda cell, other_cell: other_cell.startswith(cell)
        )

    def measure_row_fraction(
        self, other_column: ColumnProfile, predicate: Callable[[str, str], bool]
    ) -> float:
        """Return the fraction of non-empty cells for which `predicate(cell, other_cell)` holds."""
        (ranks, texts), (other_ranks, other_texts) = self._ranked_texts, other_column._ranked_texts
        # Blank cells have rank 0. Sorting makes the sample independent of the order of the rows.
        pairs = np.sort(pack_ordered(ranks, other_ranks)[ranks > 0])
        left_ranks, right_ranks = unpack_pairs(pairs[:: max(len(pairs) // PROFILE_SAMPLE_SIZE, 1)])
        matches = map(predicate, texts[left_ranks], other_texts[right_ranks], strict=True)
        return sum(matches) / max(len(left_ranks), 1)

    @cached_property
    def _ranked_texts(self) -> tuple[IntArray, np.ndarray]:
        """Each cell's index in the sorted distinct texts, and those texts, starting with ""."""
        cells = self.cells.fill_null("")
        texts = pa.concat_arrays([pa.array([""], cells.type), cells]).unique().sort()
        return pc.index_in(cells, texts).to_numpy(), texts.to_numpy(zero_copy_only=False)


def _split_words(cell: str) -> set[str]:
    return set(cell.replace(",", " ").split())
