"""Decides whether a table's first row is a header or already a record."""

import re
from collections.abc import Collection, Sequence
from functools import cache

lazy from nicknames import NickNamer

from erdesk.recipe.inference.header_parser import parse_header
from erdesk.sources.readers import header_detection
from erdesk.sources.readers.grid import GridRow

_MAX_COMPARED_ROWS = 50
_EMAIL_PATTERN = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_DATE_PATTERN = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}(?!\d)")
_YEAR_PATTERN = re.compile(r"(19|20)\d\d")
_HEADER_SUFFIX_PATTERN = re.compile(
    r"(?i).*[\s_](name|id|e-?mail|phone|number|address|list)s?|.*[:?]"
)
_MAX_SHAPE_LENGTH = 50


def is_record(
    row: GridRow, later_rows: Sequence[GridRow], expected_columns: Collection[str] = ()
) -> bool:
    """Return whether `row` resembles `later_rows` more than it resembles a header."""
    value_indices = header_detection.find_value_indices(row)
    if not later_rows:
        return bool(value_indices) and not header_detection.count_header_cells(
            row, expected_columns
        )
    later_rows = [
        later_row for later_row in later_rows[:_MAX_COMPARED_ROWS] if later_row.cells != row.cells
    ] or later_rows[:1]
    shared_values = [
        row.cells[index].strip()
        for index in value_indices
        if any(index in header_detection.find_value_indices(later_row) for later_row in later_rows)
    ]
    if any(map(_EMAIL_PATTERN.search, shared_values)):
        return True
    if name_count := header_detection.count_exact_header_cells(row, expected_columns):
        # A record can hold a word such as "Mobile", but hardly in its first cell.
        starts_with_name = header_detection.count_exact_header_cells(
            row._replace(cells=header_detection.get_non_empty_cells(row)[:1]), expected_columns
        )
        return (
            not starts_with_name
            and sum(not _DATE_PATTERN.match(cell) for cell in shared_values) >= name_count
        )
    if shared_values or any(
        map(_EMAIL_PATTERN.fullmatch, header_detection.get_non_empty_cells(row))
    ):
        return True
    first_shapes = {
        re.sub(r"\d+", "9", later_row.cells[0][:_MAX_SHAPE_LENGTH])
        for later_row in (row, *later_rows)
    }
    if len(first_shapes) == 1 and "9" in first_shapes.pop():
        return (
            not header_detection.count_header_cells(row, expected_columns)
            or row.cells[0].strip().isdecimal()
        )
    return _resembles_rows(row, later_rows)


def find_first_record(rows: Sequence[GridRow], index: int) -> int:
    """Return the index of the first record, given one at `index`. Sparse ones resemble titles."""
    while index:
        previous_row, row = rows[index - 1], rows[index]
        is_adjacent = previous_row.line + previous_row.line_count == row.line
        has_email = any(
            map(_EMAIL_PATTERN.fullmatch, header_detection.get_non_empty_cells(previous_row))
        )
        is_same_width = len(previous_row.cells) == len(row.cells)
        if not (
            has_email
            or (is_adjacent and is_same_width and not header_detection.is_title(previous_row))
        ):
            break
        index -= 1
    return index


def is_column_name(cell: str) -> bool:
    """Return whether `cell` consists of header vocabulary, in the singular or the plural."""
    if _HEADER_SUFFIX_PATTERN.fullmatch(cell):
        return True
    headers = (parse_header(text) for text in (cell, cell.removesuffix("s")))
    is_known = any(
        header.is_unnamed or header.is_exact or (len(header.tokens) == 1 and header.tags)
        for header in headers
    )
    return is_known and any(map(str.isalpha, cell)) and not _is_given_name(cell)


def _resembles_rows(row: GridRow, later_rows: Sequence[GridRow]) -> bool:
    """Classify a `row` with no email, link, date or long number. An ambiguous row is a record."""
    columns = [
        (
            row.cells[index].strip(),
            [
                text
                for later_row in later_rows
                if (text := "".join(later_row.cells[index : index + 1]).strip())
            ],
        )
        for index in header_detection.get_non_empty_indices(row)
    ]
    # A word such as "Sales" is a value where it recurs in its own column.
    name_count = sum(cell not in cells and is_column_name(cell) for cell, cells in columns)
    if 2 * name_count >= len(columns):
        return False
    if any(cells and not _fits_column(cell, cells) for cell, cells in columns):
        return False
    if any(cell in cells or _is_given_name(cell.split()[0]) for cell, cells in columns):
        return True
    texts = [cell for cell, _ in columns]
    if name_count or any(map(_YEAR_PATTERN.fullmatch, texts)):
        return False
    return len(texts) == 1 or not all(map(str.islower, texts))


def _fits_column(cell: str, cells: list[str]) -> bool:
    shape = _get_shape(cell)
    if shape not in set(map(_get_shape, cells)):
        return False
    is_only_single_word = " " not in cell and all(" " in later_cell for later_cell in cells)
    return shape != "text" or not is_only_single_word or _is_given_name(cell)


def _get_shape(cell: str) -> str:
    if _EMAIL_PATTERN.fullmatch(cell) or "://" in cell or cell.startswith("@"):
        return "address"
    if not any(map(str.isalpha, cell)):
        return "number"
    return "lower case" if cell.islower() else "text"


def _is_given_name(word: str) -> bool:
    return word.lower() in _load_given_names()


@cache
def _load_given_names() -> frozenset[str]:
    lookup = NickNamer().nickname_lookup
    return frozenset(lookup).union(*lookup.values())
