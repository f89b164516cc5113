"""Writes cleaned people as vCard 3.0, the version that phones and mail programs all import."""

import io
from collections.abc import Iterable, Iterator
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from vobject.base import foldOneLine

from erdesk.columnar.cells import concatenate_strings, repeat_string, to_text_array
from erdesk.errors import ExportError
from erdesk.recipe.inference.header_parser import parse_header

_NAME_COLUMNS = "last_name", "first_name", "middle_name", "name_prefix", "name_suffix"
_DISPLAY_ORDER = "name_prefix", "first_name", "middle_name", "last_name", "name_suffix"
_NAME_FALLBACKS = "display_name", "company", "employer", "email", "phone", "handle", "entity_id"
# Each of these columns may hold several values.
_LIST_PROPERTIES = {"email": "EMAIL;TYPE=INTERNET", "phone": "TEL", "website": "URL"}
_LIST_SEPARATOR_PATTERN = r"\s*(?:;\s|\s\|\s|:::|\n)\s*"
_CONTACT_PATTERN = r"@|(\d\D*){6}"
_ESCAPES = ("\\", "\\\\"), (";", "\\;"), (",", "\\,"), ("\n", "\\n")
_MAX_LINE_BYTES = 75


def write_vcards(path: Path, batches: Iterable[pa.Table]) -> int:
    """Write a card for each row of `batches`, which have the columns of cleaned.csv."""
    row_count = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        for batch in batches:
            if not {"name", *_NAME_COLUMNS, "display_name", "email", "phone"} & {
                *batch.column_names
            }:
                raise ExportError(
                    "A vCard needs a name, an email or a phone. These rows have none."
                )
            lines = [_fold_lines(line) for line in _CardColumns(batch).iter_lines()]
            file.writelines(concatenate_strings(*lines).to_pylist())
            row_count += len(batch)
    return row_count


class _CardColumns:
    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self._blank = repeat_string("", len(table))

    def iter_lines(self) -> Iterator[pa.Array]:
        """Yield each content line for all cards at once. It is blank where a card has no value."""
        yield from map(self._repeat_text, ("BEGIN:VCARD", "VERSION:3.0"))
        yield _format_line("UID", _escape_text(self._get_cells("entity_id")))
        joined_name = self._join_words(_DISPLAY_ORDER)
        full_name = _coalesce(
            [self._get_cells("name"), joined_name, *map(self._get_cells, _NAME_FALLBACKS)]
        )
        yield concatenate_strings("FN:", _escape_text(full_name))
        name_parts = [self._get_cells(name) for name in _NAME_COLUMNS]
        # Phones display N, so a name that has no parts is written as the given name.
        name_parts[1] = pc.if_else(
            pc.equal(joined_name, ""), self._get_cells("name"), name_parts[1]
        )
        yield concatenate_strings("N:", _join_components(name_parts))
        yield from self._iter_list_lines()
        street = self._join_words(("house_number", "address"))
        further_parts = map(self._get_cells, ("city", "region", "postcode", "country"))
        address = _join_components(
            [self._blank, self._get_cells("address_2"), street, *further_parts]
        )
        yield _format_line("ADR", pc.replace_substring_regex(address, "^;+$", ""))
        organisation = _coalesce([self._get_cells("employer"), self._get_cells("company")])
        yield _format_line("ORG", _escape_text(organisation))
        yield _format_line("TITLE", _escape_text(self._get_cells("headline")))
        birth_dates = self._get_cells("birth_date")
        is_iso_date = pc.match_substring_regex(birth_dates, r"^\d{4}-\d\d-\d\d$")
        yield _format_line("BDAY", pc.if_else(is_iso_date, birth_dates, self._blank))
        yield self._repeat_text("END:VCARD")

    def _iter_list_lines(self) -> Iterator[pa.Array]:
        """Yield each email, phone and website once, those of the main columns first."""
        written: list[pa.Array] = []
        for column in sorted(
            self._table.column_names, key=lambda name: name not in _LIST_PROPERTIES
        ):
            if not (name := _LIST_PROPERTIES.get(column) or _find_carried_property(column)):
                continue
            lists = pc.split_pattern_regex(self._get_cells(column), _LIST_SEPARATOR_PATTERN)
            for index in range(pc.max(pc.list_value_length(lists)).as_py() or 0):
                items = pc.list_slice(lists, index, index + 1, return_fixed_size_list=True)
                values = items.flatten().fill_null("")
                for earlier_values in written:
                    values = pc.if_else(pc.equal(values, earlier_values), "", values)
                if column not in _LIST_PROPERTIES:
                    is_contact = pc.match_substring_regex(values, _CONTACT_PATTERN)
                    values = pc.if_else(is_contact, values, "")
                written.append(values)
                yield _format_line(name, values)

    def _get_cells(self, column: str) -> pa.Array:
        if column not in self._table.column_names:
            return self._blank
        cells = pc.replace_substring_regex(to_text_array(self._table[column]), r"\r\n?", "\n")
        return pc.utf8_trim_whitespace(
            pc.replace_substring_regex(cells, r"[\x00-\x08\x0b-\x1f]", "")
        )

    def _join_words(self, columns: Iterable[str]) -> pa.Array:
        text = concatenate_strings(*map(self._get_cells, columns), separator=" ")
        return pc.utf8_trim_whitespace(pc.replace_substring_regex(text, " {2,}", " "))

    def _repeat_text(self, text: str) -> pa.Array:
        return repeat_string(text, len(self._table))


def _find_carried_property(column: str) -> str | None:
    """Return the property of a `column` with the person's own further email or phone."""
    header = parse_header(column.removeprefix("source_"))
    if not header.is_exact or (header.modifier_types and "business" not in header.tokens):
        return None
    if header.semantic_types[:1] == ("phone",):
        return "TEL;TYPE=CELL" if "mobile" in header.tags else "TEL"
    return _LIST_PROPERTIES["email"] if header.semantic_types[:1] == ("email",) else None


def _join_components(columns: list[pa.Array]) -> pa.Array:
    return concatenate_strings(*map(_escape_text, columns), separator=";")


def _coalesce(columns: list[pa.Array]) -> pa.Array:
    """Return each row's first non-blank cell."""
    return reduce(lambda cells, others: pc.if_else(pc.equal(cells, ""), others, cells), columns)


def _escape_text(cells: pa.Array) -> pa.Array:
    for character, escape in _ESCAPES:
        cells = pc.replace_substring(cells, character, escape)
    return cells


def _format_line(name: str, values: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(values, ""), values, concatenate_strings(f"{name}:", values))


def _fold_lines(lines: pa.Array) -> pa.Array:
    """Return the non-blank `lines` with line ends, folded where they are too long."""

    def fold_line(line: str) -> str:
        foldOneLine(buffer := io.StringIO(), line, _MAX_LINE_BYTES)
        return buffer.getvalue()

    long_mask = pc.greater(pc.binary_length(lines), _MAX_LINE_BYTES)
    folded = pa.array(map(fold_line, lines.filter(long_mask).to_pylist()), lines.type)
    ended = pc.if_else(pc.equal(lines, ""), lines, concatenate_strings(lines, "\r\n"))
    return pc.replace_with_mask(ended, long_mask, folded)
