"""Finds the header row among titles and notes, and derives the column names."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from statistics import multimode

from erdesk.sources.readers.grid import GridRow

_MAX_RECORDS_BEFORE_HEADER = 4
_HEADER_WORD_PATTERN = re.compile(
    r"(?<![a-z])(id|key|(first|last|full|sur|fore|given|user|vor|nach)?name|first|last|e-?mail|"
    r"(tele)?phone|tel|mobile|address|street|city|state|zip|post(al|code)|country|company|"
    r"organi[sz]ation|website|url|dob|birth|title|brand|price|handle|platform|"
    r"nom|prénom|nombre|nome|naam|telefon|téléphone|teléfono|adresse|dirección|plz|ort|ville)"
    r"(?![a-z])"
)
# Formats that values have and headers do not: an email, a link, a date, a long number.
_VALUE_PATTERN = re.compile(
    r".+@.+\..+|(https?://|www\.).+|\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}.*|[-+(]?(\d[-. ()]{0,2}){5,}"
)
_NUMBER_PATTERN = re.compile(r"[-+$€£]?\d[\d,. ]*%?")
_UNDERLINE_PATTERN = re.compile(r"[-=+:|_ ]+|[(\[][^\d()\[\]]{1,12}[)\]]")
_MAX_HEADER_CELL_LENGTH = 60
_MAX_MATCHED_LENGTH = 200
_MAX_COLUMN_NAME_LENGTH = 300


def get_non_empty_cells(row: GridRow) -> list[str]:
    return list(filter(None, map(str.strip, row.cells)))


def is_filled(row: GridRow) -> bool:
    return any(map(str.strip, row.cells))


def get_non_empty_indices(row: GridRow) -> list[int]:
    return [index for index, cell in enumerate(row.cells) if cell.strip()]


def count_header_cells(row: GridRow, expected_columns: Collection[str] = ()) -> int:
    """Return how many cells of `row` contain a header word or one of `expected_columns`."""
    return sum(
        len(cell) < _MAX_HEADER_CELL_LENGTH
        and not _VALUE_PATTERN.fullmatch(cell)
        and _contains_column_name(cell, expected_columns)
        for cell in get_non_empty_cells(row)
    )


def _contains_column_name(cell: str, expected_columns: Collection[str]) -> bool:
    return bool(
        (expected_columns and find_column(expected_columns, cell))
        or _HEADER_WORD_PATTERN.search(_split_camel_case(cell))
    )


def _is_exact_column_name(cell: str, expected_columns: Collection[str]) -> bool:
    """Return True for “First name”, and False for “Kansas City”."""
    remainder = _HEADER_WORD_PATTERN.sub("", _split_camel_case(cell))
    return _contains_column_name(cell, expected_columns) and (
        not remainder.strip(" _-") or remainder == _split_camel_case(cell)
    )


def _split_camel_case(cell: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower()


def find_value_indices(row: GridRow) -> list[int]:
    """Return the indices of the cells that hold an email, a link, a date or a long number."""
    return [
        index
        for index, cell in enumerate(row.cells)
        if _VALUE_PATTERN.fullmatch(cell.strip()[:_MAX_MATCHED_LENGTH])
    ]


def count_exact_header_cells(row: GridRow, expected_columns: Collection[str] = ()) -> int:
    """Return how many cells of `row` consist of a column name and nothing else."""
    return sum(
        len(cell) < _MAX_HEADER_CELL_LENGTH and _is_exact_column_name(cell, expected_columns)
        for cell in get_non_empty_cells(row)
    )


def find_first_table_row(rows: Sequence[GridRow], expected_columns: Collection[str] = ()) -> int:
    """Return the index in `rows` of the table's first row. `rows` must have no blank row."""
    cell_counts = [len(get_non_empty_cells(row)) for row in rows]
    typical_count = sorted(cell_counts)[len(cell_counts) * 3 // 4]  # The upper quartile.
    first_index = next(
        index
        for index, cell_count in enumerate(cell_counts)
        if (cell_count >= min(2, typical_count) and 2 * cell_count >= typical_count)
        or count_exact_header_cells(rows[index], expected_columns) >= 2
    )
    # Titles can be wide too ("Exported, 3 May"). A better header may follow a few records.
    record_count = 0
    for index in range(first_index + 1, len(rows)):
        if cell_counts[index - 1] >= typical_count > 1:
            record_count += (
                _MAX_RECORDS_BEFORE_HEADER
                if typical_count > 2 and find_value_indices(rows[index - 1])
                else 1
            )
        if record_count >= _MAX_RECORDS_BEFORE_HEADER:
            break
        if _is_better_header(rows[index], rows[first_index], rows[index - 1], expected_columns):
            first_index, record_count = index, 0
    return first_index


def _is_better_header(
    row: GridRow, best_row: GridRow, previous_row: GridRow, expected_columns: Collection[str]
) -> bool:
    """Return whether `row`, which follows `previous_row`, is a likelier header than `best_row`."""
    cells, best_cells = get_non_empty_cells(row), get_non_empty_cells(best_row)
    if len(cells) < len(best_cells) or cells == best_cells:
        return False
    if find_value_indices(row) or any(_NUMBER_PATTERN.fullmatch(cell) for cell in cells):
        return False
    header_cell_gain = count_header_cells(row, expected_columns) - count_header_cells(
        best_row, expected_columns
    )
    exact_count = count_exact_header_cells(row, expected_columns)
    is_wider = len(cells) > len(best_cells)
    follows_blank_line = row.line > previous_row.line + previous_row.line_count
    if len(cells) == 1 and previous_row is not best_row and not is_title(previous_row):
        return False
    if header_cell_gain > 0 and exact_count:
        return (
            exact_count >= 2
            or is_wider
            or follows_blank_line
            or (exact_count == len(cells) and is_title(best_row))
        )
    return is_wider and follows_blank_line and header_cell_gain >= 0 and is_title(best_row)


def is_title(row: GridRow) -> bool:
    cells = get_non_empty_cells(row)
    return bool(find_value_indices(row)) or any(
        len(cell.split()) > 2 or cell.endswith(":") or cell.isdecimal() for cell in cells
    )


def is_underline(row: GridRow) -> bool:
    """Return whether `row`, directly below the header, holds only dashes or units."""
    cells = get_non_empty_cells(row)
    matches_pattern = all(_UNDERLINE_PATTERN.fullmatch(cell) for cell in cells)
    return matches_pattern and (
        not row.cells[0].strip() or any("--" in cell or "==" in cell for cell in cells)
    )


def add_row_name_header(header: GridRow, records: Sequence[GridRow]) -> GridRow:
    """Prepend a blank cell to `header` if `records` start with row numbers, as R writes them."""
    has_row_numbers = all(
        len(row.cells) == len(header.cells) + 1 and row.cells[0] == str(number)
        for number, row in enumerate(records, 1)
    )
    is_shifted = has_row_numbers and any(row.cells[-1].strip() for row in records)
    if is_shifted and not re.search(
        r"(?<![a-z])(id|no|nr|key|number|row)$|#", _split_camel_case(header.cells[0])
    ):
        return header._replace(cells=["", *header.cells])
    return header


def infer_cell_count(header: GridRow, records: Sequence[GridRow]) -> int:
    """Return the cell count of a complete row. Some programs end every row with a separator."""
    named_count = max(get_non_empty_indices(header), default=-1) + 1
    modal_count = max(multimode(len(row.cells) for row in records), default=0)
    overflows = header.cells and any(
        "".join(row.cells[len(header.cells) :]).strip()
        for row in records
        if len(row.cells) == modal_count > len(header.cells)
    )
    return named_count if overflows else max(named_count, modal_count)


def build_column_names(header: Sequence[str], indices: Iterable[int]) -> tuple[str, ...]:
    """Return names for the columns at `indices` that are unique when case is ignored.

    A blank header cell becomes "Column N", and a repeated name gets a suffix such as " (2)".
    """
    cleaned_names = {
        index: _clean_name(header[index]) if index < len(header) else "" for index in indices
    }
    reserved_names = {name.casefold() for name in cleaned_names.values()}
    names: dict[str, str] = {}
    for index, original in cleaned_names.items():
        name = base = original or f"Column {index + 1}"
        suffix = 1
        while name.casefold() in names or (name != original and name.casefold() in reserved_names):
            suffix += 1
            name = f"{base} ({suffix})"
        names[name.casefold()] = name
    return tuple(names.values())


def find_column(columns: Collection[str], name: str) -> str | None:
    """Return the one of `columns` that equals `name`, ignoring case and then spacing, or None."""
    for normalise in str.casefold, lambda text: re.sub(r"[\s_-]", "", text.casefold()):
        query = normalise(_clean_name(name))
        if match := next((column for column in columns if normalise(column) == query), None):
            return match
    return None


@lru_cache(4096)
def _clean_name(name: str) -> str:
    visible = re.sub(r"[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]", "", name)
    return " ".join(unicodedata.normalize("NFC", visible).split())[:_MAX_COLUMN_NAME_LENGTH]
