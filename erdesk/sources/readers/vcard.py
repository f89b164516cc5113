"""Reads vCard 2.1, 3.0 and 4.0, with one row for each card.

vobject unfolds and parses the lines. Its components are not used: they reject a whole file for one
damaged photo, and lose the line numbers.
"""

import io
import quopri
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vobject.base import ParseError, getLogicalLines, parseLine
from vobject.icalendar import stringToTextValues

from erdesk.common.formatting import format_count, format_line_numbers
from erdesk.errors import SourceError
from erdesk.job import Job
from erdesk.sources.readers.encoding import detect_encoding
from erdesk.sources.readers.grid import ReadOptions
from erdesk.sources.readers.limits import validate_file_size
from erdesk.sources.readers.record_grid import VALUE_SEPARATOR, NumberedRecord, RecordGrid
from erdesk.sources.readers.text import build_encoding_notes, normalise_encoding

_ADDRESS_COLUMNS = "PO box", "Address line 2", "Street", "City", "Region", "Postcode", "Country"
_OTHER_ADDRESSES_COLUMN = "Other addresses"
# The columns of each property's components. Any other property is a column under its own name.
_COLUMNS_BY_PROPERTY = {
    "UID": ("UID",),
    "FN": ("Full name",),
    "N": ("Last name", "First name", "Middle name", "Name prefix", "Name suffix"),
    "NICKNAME": ("Nickname",),
    "EMAIL": ("Email",),
    "TEL": ("Phone",),
    "FAX": ("Fax",),
    "ADR": _ADDRESS_COLUMNS,
    "ORG": ("Company", "Department"),
    "TITLE": ("Job title",),
    "BDAY": ("Birth date",),
    "GENDER": ("Gender", "Gender identity"),
    "URL": ("Website",),
    "CATEGORIES": ("Categories",),
    "NOTE": ("Note",),
    "REV": ("Last modified",),
}
_COLUMN_ORDER = [name for names in _COLUMNS_BY_PROPERTY.values() for name in names]
_TYPE_COLUMNS = {"EMAIL": "Email type", "TEL": "Phone type"}
_IGNORED_PROPERTIES = frozenset({"PRODID", "AGENT"})
_BINARY_PROPERTIES = frozenset({"PHOTO", "LOGO", "SOUND", "KEY", "X-MS-CARDPICTURE"})
_IGNORED_TYPES = frozenset({"internet", "voice", "pref", "quoted-printable", "8bit", "7bit"})
_KIND_PROPERTIES = "KIND", "X-ADDRESSBOOKSERVER-KIND"
_ESCAPED_CHARACTERS = '\\;,:"nN'
# In version 2.1, a backslash is literal unless a delimiter follows it.
_LEGACY_VERSION = "2.1"
_LEGACY_BACKSLASH_PATTERN = re.compile(r"\\(?![;,])")
_ENCODED_SEMICOLON_PATTERN = re.compile(r"(=5C|\\)?=3B", re.IGNORECASE)
_BASE64_PATTERN = re.compile(r"[A-Za-z\d+/=\s]+")
_URI_SCHEME_PATTERN = re.compile(r"^(tel|mailto):", re.IGNORECASE)
# Android writes a user's label as a parameter, with any characters and no quotes.
_HEAD_PATTERN = re.compile(r'[^:"]*(?=:)')
_CUSTOM_LABEL_PATTERN = re.compile(r";X-CUSTOM\([^)]*\)|;([^;=]*[^;=\w-][^;=]*)(?=;|$)", re.ASCII)
_UNICODE_MARKS = b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf"
# A charset on a line with raw non-ASCII bytes is that of the file.
_CHARSET_PATTERN = re.compile(
    rb";CHARSET=([\w-]+)[^:\n]*:[^\n\x80-\xff]*[\x80-\xff]", re.IGNORECASE
)
# Lines are folded by byte count, which can divide a UTF-8 sequence.
_DIVIDED_CHARACTER_PATTERN = re.compile(rb"(?<=[\x80-\xff])(\r?\n[ \t])([\x80-\xbf]+)")


@dataclass(frozen=True)
class _Property:
    line: int
    name: str
    parameters: dict[str, list[str]]
    """Lower-case values by upper-case name. Those that 2.1 writes alone are under TYPE."""
    value: str

    @property
    def types(self) -> list[str]:
        return self.parameters.get("TYPE", [])

    @property
    def is_binary(self) -> bool:
        encodings = {*self.parameters.get("ENCODING", ()), *self.types}
        return self.name in _BINARY_PROPERTIES or not encodings.isdisjoint({"b", "base64"})

    @property
    def is_preferred(self) -> bool:
        return "pref" in self.types or self.parameters.get("PREF") == ["1"]


def open_vcards(paths: Sequence[Path], title: str, options: ReadOptions, job: Job) -> RecordGrid:
    """Return the cards of `paths`, numbered by line in one file, or else by file."""
    files = [_VcardFile(path, options.encoding) for path in paths]
    records = (
        (line if len(files) == 1 else number, cells)
        for number, file in enumerate(files, 1)
        for line, cells in file.iter_records()
    )
    grid = RecordGrid(
        title,
        records,
        job,
        unit="line" if len(files) == 1 else "entry",
        options=ReadOptions(encoding=files[0].encoding),
        sort_key=lambda name: [*_COLUMN_ORDER, name].index(name),
    )
    grid.notes += [note for file in files for note in file.list_notes()]
    if binary_count := sum(file.binary_count for file in files):
        grid.notes.append(
            f"{title} has {format_count(binary_count, 'attachment')}, such as photos: left out."
        )
    return grid


class _VcardFile:
    def __init__(self, path: Path, requested_encoding: str | None) -> None:
        validate_file_size(path)
        self._path, self.binary_count = path, 0
        self._skipped_lines: dict[str, list[int]] = defaultdict(list)
        self._data = path.read_bytes()
        declared = (
            None if self._data.startswith(_UNICODE_MARKS) else _CHARSET_PATTERN.search(self._data)
        )
        known_encoding = requested_encoding or (declared[1].decode() if declared else None)
        if _DIVIDED_CHARACTER_PATTERN.search(self._data) and _is_folded_utf8(self._data):
            self._data = _DIVIDED_CHARACTER_PATTERN.sub(rb"\2\1", self._data)
            known_encoding = known_encoding or "utf-8"
        self.encoding = normalise_encoding(known_encoding or detect_encoding(path))
        self._encoding_notes = [] if known_encoding else build_encoding_notes(path, self.encoding)

    def list_notes(self) -> list[str]:
        return self._encoding_notes + [
            f"{self._path.name} has {description} on {format_line_numbers(lines)}: left out."
            for description, lines in self._skipped_lines.items()
        ]

    def iter_records(self) -> Iterator[NumberedRecord]:
        for line, properties in self._iter_cards():
            self.binary_count += sum(item.is_binary for item in properties)
            cells = _build_cells(_list_text_properties(properties))
            if any(cells.get(name, "").lower() == "group" for name in _KIND_PROPERTIES):
                self._skipped_lines["a group of contacts"].append(line)
            elif not cells:
                self._skipped_lines["an empty card"].append(line)
            else:
                yield line, cells

    def _iter_cards(self) -> Iterator[tuple[int, list[_Property]]]:
        """Yield each card's first line and properties. The card of an AGENT is skipped."""
        open_cards: list[tuple[int, list[_Property]]] = []
        previous_name = ""
        for item in self._iter_properties():
            if item.name == "BEGIN" and item.value.strip().upper() == "VCARD":
                if open_cards and previous_name != "AGENT":
                    break
                open_cards.append((item.line, []))
            elif not open_cards:
                raise self._make_error(item.line, "is outside BEGIN:VCARD and END:VCARD")
            elif item.name == "END":
                card = open_cards.pop()
                if open_cards:
                    self._skipped_lines["an agent's card"].append(card[0])
                else:
                    yield card
            elif item.name not in _IGNORED_PROPERTIES:
                open_cards[-1][1].append(item)
            previous_name = item.name
        if open_cards:
            raise self._make_error(open_cards[-1][0], "begins a card that has no END:VCARD")

    def _iter_properties(self) -> Iterator[_Property]:
        try:
            text = self._data.decode(self.encoding)
        except UnicodeDecodeError as error:
            line = self._data.count(b"\n", 0, error.start) + 1
            raise self._make_encoding_error(line, self.encoding) from error
        # Joining files can leave byte-order marks, or two cards on one line.
        text = text.replace("\ufeff", "").replace("\r\r\n", "\n").rstrip("\x1a\0")
        stream = io.StringIO(text.replace("END:VCARDBEGIN:", "END:VCARD\nBEGIN:"), newline=None)
        is_after_binary = False
        for content, line in getLogicalLines(stream):
            # Some 2.1 files do not indent the further lines of a photo.
            if not content.strip() or (is_after_binary and _BASE64_PATTERN.fullmatch(content)):
                continue
            item = self._parse_property(content.lstrip(), line)
            is_after_binary = item.is_binary
            yield item

    def _parse_property(self, content: str, line: int) -> _Property:
        try:
            name, parameter_lists, value, _ = parseLine(_quote_custom_labels(content), line)
        except ParseError as error:
            raise self._make_error(line, "is not a vCard property, such as TEL:555 0100") from error
        parameters: dict[str, list[str]] = defaultdict(list)
        for key, *values in parameter_lists:
            parameters[key.upper() if values else "TYPE"] += (
                ",".join(values or [key]).lower().split(",")
            )
        if "quoted-printable" in (*parameters["ENCODING"], *parameters["TYPE"]):
            charset = next(
                iter(parameters["CHARSET"]),
                "utf-8" if self.encoding.startswith("utf") else self.encoding,
            )
            # An encoded semicolon is text, unless the writer has encoded the separators too.
            if ";" in value or name.upper() not in ("N", "ADR"):
                value = _ENCODED_SEMICOLON_PATTERN.sub(r"\\;", value)
            try:
                value = quopri.decodestring(value.encode(charset)).decode(charset)
            except (UnicodeError, LookupError) as error:
                raise self._make_encoding_error(line, charset) from error
        return _Property(line, name.upper(), parameters, value.replace("\r\n", "\n"))

    def _make_encoding_error(self, line: int, encoding: str) -> SourceError:
        return self._make_error(
            line, f"is not {encoding} text. Name the file's encoding (--encoding)"
        )

    def _make_error(self, line: int, problem: str) -> SourceError:
        return SourceError(f"{self._path.name}, line {line}, {problem}.")


def _quote_custom_labels(content: str) -> str:
    """Return the line `content` with each label that is no valid parameter as a quoted TYPE."""
    if not (head := _HEAD_PATTERN.match(content)):
        return content
    quoted = _CUSTOM_LABEL_PATTERN.sub(
        lambda match: f';TYPE="{(match[1] or "custom").strip()}"', head[0]
    )
    return quoted + content[head.end() :]


def _is_folded_utf8(data: bytes) -> bool:
    return "\ufffd" not in _DIVIDED_CHARACTER_PATTERN.sub(rb"\2\1", data).decode(errors="replace")


def _list_text_properties(properties: list[_Property]) -> list[_Property]:
    """Return the `properties` of a card that become cells, escaped as in version 3.0."""
    texts = [item for item in properties if not item.is_binary and item.name != "VERSION"]
    if any(item.name == "VERSION" and item.value.strip() == _LEGACY_VERSION for item in properties):
        return [
            replace(item, value=_LEGACY_BACKSLASH_PATTERN.sub(r"\\\\", item.value))
            if "\\" in item.value
            else item
            for item in texts
        ]
    return texts


def _build_cells(properties: list[_Property]) -> dict[str, str]:
    """Return a card's non-blank cells. A cell with several values has the preferred one first."""
    values: dict[str, list[str]] = defaultdict(list)
    seen_names = set()
    for item in sorted(properties, key=lambda item: not item.is_preferred):
        name = "FAX" if item.name == "TEL" and _is_fax(item.types) else item.name
        columns = _COLUMNS_BY_PROPERTY.get(name, (name,))
        components = _split_components(item, len(columns))
        if not any(components):
            continue
        if name == "ADR" and name in seen_names:
            columns, components = (_OTHER_ADDRESSES_COLUMN,), [", ".join(filter(None, components))]
        elif name in ("N", "FN") and name in seen_names:  # The name in another script.
            columns, components = ("Other names",), [" ".join(filter(None, components))]
        seen_names.add(name)
        for column, text in zip(columns, components, strict=False):
            if text:
                values[column].append(text)
        if name in _TYPE_COLUMNS:
            types = " ".join(text for text in item.types if text not in _IGNORED_TYPES)
            values[_TYPE_COLUMNS[name]].append(types)
    return {column: VALUE_SEPARATOR.join(texts) for column, texts in values.items() if any(texts)}


def _is_fax(types: list[str]) -> bool:
    return "fax" in types and "voice" not in types


def _split_components(item: _Property, count: int) -> list[str]:
    """Return at most `count` unescaped components. The last one takes any that are left over."""
    separator = ";" if count > 1 else None
    value = _URI_SCHEME_PATTERN.sub("", item.value) if item.name in _TYPE_COLUMNS else item.value
    # Apple writes a birthday that has no year with a placeholder year.
    for year in item.parameters.get("X-APPLE-OMIT-YEAR", ()):
        value = value.replace(year, "-", 1)
    if "\\" in value:
        components = stringToTextValues(value, separator, _ESCAPED_CHARACTERS)
    else:
        components = value.split(separator) if separator else [value]
    components = [text.strip() for text in components]
    return [*components[: count - 1], ", ".join(filter(None, components[count - 1 :]))]
