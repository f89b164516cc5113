"""Selects the tables of a ZIP archive. Each entry is named like a sheet of a workbook."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from erdesk.common.formatting import format_quoted_list
from erdesk.errors import SourceError
from erdesk.job import Job
from erdesk.sources.readers.archive import Unpacker, is_database_log
from erdesk.sources.readers.file_names import TABLE_SUFFIXES, get_file_stem, strip_archive_suffix
from erdesk.sources.readers.grid import NoTableError, ReadOptions
from erdesk.sources.readers.sheet_selection import DetectedTables, may_list_opt_outs
from erdesk.sources.readers.table import TableReader
lazy from erdesk.sources.readers.vcard import open_vcards

_SHEET_SEPARATOR = ": "
_DOCUMENTATION_PATTERN = re.compile(r"(?i)(^|/)(read[ _-]?me|licen[cs]e)[^/]*$")
_CARD_START_PATTERN = re.compile(rb"(?i)BEGIN:VCARD")


class ZipTables:
    """The archive at `path`. `open_tables` opens one of its `entries`, once that is unpacked."""

    def __init__(
        self,
        unpacker: Unpacker,
        entries: list[str],
        open_tables: Callable[[Path, ReadOptions], DetectedTables],
        job: Job,
    ) -> None:
        path = unpacker.path
        if not entries:
            raise SourceError(f"{path.name} is empty: it holds no files.")
        self._path, self._entries, self._open_tables, self._job = path, entries, open_tables, job
        self._unpacker = unpacker
        # With no likely entry, all are tried, so that their formats are refused by name.
        self._candidates = list(filter(_may_hold_table, entries)) or entries
        self._stem_counts = Counter(map(_get_stem_key, self._candidates))

    def select_tables(
        self, options: ReadOptions, expected_columns: Collection[str]
    ) -> DetectedTables:
        """Open the entry that `options.sheet` names, or else every entry that holds a table."""
        if options.sheet:
            entry, sheet = self._parse_sheet(options.sheet)
            [path] = self._unpacker.unpack_entries([entry])
            detected = self._open_entry(entry, path, replace(options, sheet=sheet))
            return replace(detected, sheets=self._list_sheets({entry: detected}))
        unpacked_paths = self._unpacker.unpack_entries(self._candidates)
        paths = dict(zip(self._candidates, unpacked_paths, strict=True))
        if len(paths) > 1 and all(_is_single_card(entry, path) for entry, path in paths.items()):
            grid = open_vcards(unpacked_paths, self._path.name, options, self._job)
            return DetectedTables([TableReader(grid, None, expected_columns)])
        opened = self._open_entries(paths, options)
        loaded = self._drop_other_files(opened)
        tables = [table for detected in loaded.values() for table in detected.tables]
        tables.sort(key=lambda table: not all(map(table.find_column, expected_columns)))
        notes = [note for detected in loaded.values() for note in detected.notes]
        if skipped_entries := [
            entry for entry in self._entries if entry not in loaded and not is_database_log(entry)
        ]:
            notes.append(
                f"{self._path.name} also holds {format_quoted_list(skipped_entries)}, with no "
                "recognised table: left out. To load one of them, choose it (--sheet)."
            )
        return DetectedTables(tables, self._list_sheets(opened), notes)

    def _open_entries(
        self, paths: Mapping[str, Path], options: ReadOptions
    ) -> dict[str, DetectedTables]:
        opened, errors = {}, []
        for entry, path in paths.items():
            try:
                opened[entry] = self._open_entry(entry, path, options)
            except NoTableError as error:
                errors.append(error)
        if not opened:
            raise errors[0]
        return opened

    def _drop_other_files(self, opened: dict[str, DetectedTables]) -> dict[str, DetectedTables]:
        """Drop entries with no rows and, if others look like records, notes and manifests."""
        with_rows = {
            entry: detected for entry, detected in opened.items() if detected.tables[0].has_rows
        }
        recognised = {
            entry: detected
            for entry, detected in with_rows.items()
            if (table := detected.tables[0]).has_known_header
            or strip_archive_suffix(entry).suffix.lower() not in (".txt", ".json")
            or may_list_opt_outs(entry, table, self._job)
        }
        return recognised or with_rows or opened

    def _open_entry(self, entry: str, path: Path, options: ReadOptions) -> DetectedTables:
        detected = self._open_tables(path, options)
        for index, table in enumerate(detected.tables):
            sheet = table.options.sheet
            table.options = replace(table.options, sheet=_format_sheet(entry, sheet))
            table.unloaded_sheets = tuple(
                _format_sheet(entry, name) for name in table.unloaded_sheets
            )
            if len(self._candidates) > 1:
                is_unique = self._stem_counts[_get_stem_key(entry)] <= 1
                stem = get_file_stem(PurePosixPath(entry)) if is_unique else entry
                table.source_name = f"{stem} - {sheet}" if index else stem
        return detected

    def _parse_sheet(self, name: str) -> tuple[str, str | None]:
        """Return the entry that `name` selects, and the sheet or table within it."""
        for entry in self._entries:
            if name.casefold() in (entry.casefold(), _get_stem_key(entry)):
                return entry, None
            if name.startswith(entry + _SHEET_SEPARATOR):
                return entry, name.removeprefix(entry + _SHEET_SEPARATOR)
        if len(self._candidates) == 1:
            return self._candidates[0], name
        raise SourceError(
            f"{self._path.name} has no file “{name}”. Its files are "
            f"{format_quoted_list(self._entries)}."
        )

    def _list_sheets(self, opened: dict[str, DetectedTables]) -> list[str]:
        sheets = {entry: detected.sheets for entry, detected in opened.items()}
        return [
            _format_sheet(entry, sheet)
            for entry in self._candidates
            for sheet in sheets.get(entry) or [""]
        ]


def _format_sheet(entry: str, sheet: str | None) -> str:
    return entry + _SHEET_SEPARATOR + sheet if sheet else entry


def _get_stem_key(entry: str) -> str:
    return get_file_stem(PurePosixPath(entry)).casefold()


def _may_hold_table(entry: str) -> bool:
    return entry.lower().endswith(TABLE_SUFFIXES) and not _DOCUMENTATION_PATTERN.search(entry)


def _is_single_card(entry: str, path: Path) -> bool:
    """Mail programs export one file for each contact, and those make one table."""
    is_vcard = entry.lower().endswith((".vcf", ".vcard"))
    return is_vcard and len(_CARD_START_PATTERN.findall(path.read_bytes())) == 1
