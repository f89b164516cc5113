"""Detects the character that separates the cells of a text file."""

from collections.abc import Callable, Collection

from erdesk.errors import SourceError
from erdesk.sources.readers.grid import GridRow
from erdesk.sources.readers.header_detection import (
    count_exact_header_cells,
    count_header_cells,
    find_first_table_row,
    is_filled,
)

# A one-column file is split on a control character that text does not hold.
NO_SEPARATOR = "\x1f"
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "none": NO_SEPARATOR}
_SEPARATOR_ALIASES = {"\\t": "\t", "pipe": "|", "space": " "}
# In order of preference on a tie: a rarer character is less likely to be punctuation.
_CANDIDATE_SEPARATORS = "\t;|,"
# Scores of a row whose cell count differs from the header's. A complete row scores 1.
_SHORT_ROW_SCORE, _IRREGULAR_ROW_SCORE = 0.7, 0.3
_MIN_REGULARITY = 0.3
# Each term of a separator's score is a capped count over a divisor.
_MAX_HEADER_CELLS, _HEADER_CELL_DIVISOR = 6, 3
_MAX_WIDTH, _WIDTH_DIVISOR = 50, 200
_ODD_QUOTE_DIVISOR = 4


def parse_separator(name: str) -> str:
    """Return the separator that `name` gives, as a character or as a word such as "tab"."""
    separator = (SEPARATORS | _SEPARATOR_ALIASES).get(name.lower(), name)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise SourceError(
            f"“{name}” cannot be a separator. Give one character, or {', '.join(SEPARATORS)}."
        )
    return separator


def get_separator_name(separator: str) -> str:
    return next(
        (name for name, character in SEPARATORS.items() if character == separator), separator
    )


def detect_separator(
    head_text: str,
    parse_head: Callable[[str], list[GridRow]],
    expected_columns: Collection[str],
    header_row: int | None,
) -> str:
    """Return the separator under which the rows from `parse_head` most resemble a table."""
    scores, last_error = {}, None
    candidates = [separator for separator in _CANDIDATE_SEPARATORS if separator in head_text]
    for separator in candidates:
        try:
            rows = [
                row
                for row in parse_head(separator)
                if is_filled(row) and row.line >= (header_row or 0)
            ]
        except SourceError as error:
            last_error = error
        else:
            if len(candidates) == 1 and rows and count_exact_header_cells(rows[0]) >= 2:
                return separator  # Its score would be positive, and it has no rival.
            scores[separator] = (
                _score_separator(
                    rows, separator, expected_columns, starts_at_header=bool(header_row)
                )
                if rows
                else 0
            )
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    if last_error:
        raise last_error
    return NO_SEPARATOR


def _score_separator(
    rows: list[GridRow],
    separator: str,
    expected_columns: Collection[str],
    *,
    starts_at_header: bool,
) -> float:
    """Score `rows`, split on `separator`, as a table. The score is 0 if they are not one."""
    start = 0 if starts_at_header else find_first_table_row(rows, expected_columns)
    header, body = rows[start], rows[start + 1 :]
    width, header_cell_count = len(header.cells), count_header_cells(header, expected_columns)
    if width < 2 or (
        start
        and not count_exact_header_cells(header, expected_columns)
        and _is_one_column(rows, start, separator, expected_columns)
    ):
        return 0
    row_scores = [_score_row_width(len(row.cells), width) for row in body]
    regularity = (1 + sum(row_scores)) / len(rows)
    if regularity < _MIN_REGULARITY and header_cell_count < 2:
        return 0
    # A quoted cell that is split on the wrong separator keeps one of its quotes.
    odd_quotes_per_row = sum(
        cell.count('"') % 2
        for row in rows[start:]
        if '"' in "".join(row.cells)
        for cell in row.cells
    ) / len(rows)
    header_score = min(header_cell_count, _MAX_HEADER_CELLS) / _HEADER_CELL_DIVISOR
    width_score = min(width, _MAX_WIDTH) / _WIDTH_DIVISOR
    return regularity + header_score + width_score - min(odd_quotes_per_row, 1) / _ODD_QUOTE_DIVISOR


def _score_row_width(cell_count: int, width: int) -> float:
    if cell_count == width:
        return 1
    return _IRREGULAR_ROW_SCORE if cell_count == 1 or cell_count > width else _SHORT_ROW_SCORE


def _is_one_column(
    rows: list[GridRow], start: int, separator: str, expected_columns: Collection[str]
) -> bool:
    """Return whether `separator` is punctuation in one column, as in “Smith, John” under “Name”."""
    previous_row, first_row = rows[start - 1], rows[start]
    if first_row.line > previous_row.line + 1 or any(len(row.cells) > 1 for row in rows[:start]):
        return False
    trailing_cells = [cell for row in rows[start:] for cell in row.cells[1:]]
    is_prose = separator != "\t" and all(cell.startswith(" ") for cell in trailing_cells)
    return is_prose or count_exact_header_cells(rows[0], expected_columns) > 0
