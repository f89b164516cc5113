"""Finds the tables in a file. The format is detected from its first bytes, not its extension."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from erdesk.common.array_types import IntArray
from erdesk.common.formatting import format_quoted_list
from erdesk.errors import SourceError
from erdesk.job import Job
from erdesk.sources.readers import archive
from erdesk.sources.readers.csv import DelimitedGrid
from erdesk.sources.readers.grid import Grid, ReadOptions
from erdesk.sources.readers.limits import MAX_HEADER_ROW
from erdesk.sources.readers.parquet import ParquetGrid
from erdesk.sources.readers.sheet_selection import DetectedTables, SheetFile, select_sheets
from erdesk.sources.readers.signatures import detect_record_format, validate_binary_signature
from erdesk.sources.readers.table import TableReader
lazy from erdesk.sources.readers.database import DuckdbFile, SqliteFile
lazy from erdesk.sources.readers.excel import WorkbookReader
lazy from erdesk.sources.readers.json_records import JsonFile
lazy from erdesk.sources.readers.vcard import open_vcards
lazy from erdesk.sources.readers.zip_tables import ZipTables

_ZIP_SIGNATURES = b"PK\x03\x04", b"PK\x05\x06"
_WORKBOOK_SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SIGNATURE_BYTES = 4096


@dataclass(frozen=True)
class FileTable:
    """A whole table. `line_numbers` gives the line, or sheet row, on which each row starts."""

    cells: pa.Table
    line_numbers: IntArray
    notes: list[str]

    def iter_rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        return zip(self.line_numbers.tolist(), self.cells.to_pylist(), strict=True)


def read_table(
    path: Path,
    options: ReadOptions | None = None,
    *,
    required_columns: Collection[str] = (),
    optional_columns: Collection[str] = (),
    job: Job | None = None,
) -> FileTable:
    """Read the main table of `path` into memory. A blank cell is "".

    The lower-case names in `required_columns` and `optional_columns` help to find the sheet and the
    header. Those columns are returned under exactly those names, however the file spells them.
    """
    job, expected_columns = job or Job(), [*required_columns, *optional_columns]
    table = detect_tables(path, options, expected_columns=expected_columns, job=job).tables[0]
    if missing := [name for name in required_columns if not table.find_column(name)]:
        raise make_missing_column_error(table, missing[0])
    blocks = table.stream_blocks(list, job)
    canonical_names = {table.find_column(name): name for name in expected_columns}
    cells = table.to_arrow(blocks).rename_columns(
        [canonical_names.get(column, column) for column in table.columns]
    )
    lines = np.concatenate([np.zeros(0, np.int32), *(block.line_numbers for block in blocks)])
    return FileTable(cells, lines, table.build_notes())


def make_missing_column_error(table: TableReader, name: str) -> SourceError:
    return SourceError(
        f"{table.format_location()} has no column “{name}”. Its columns are "
        f"{format_quoted_list(table.columns)}."
    )


def detect_tables(
    path: Path,
    options: ReadOptions | None = None,
    *,
    expected_columns: Collection[str] = (),
    workspace_directory: Path | None = None,
    job: Job,
) -> DetectedTables:
    """Open the tables of `path`. `expected_columns` helps to find the sheet and the header.

    An archive is unpacked in `workspace_directory`, if that is given.
    """
    options, signature = options or ReadOptions(), _read_signature(path)
    if options.header_row is not None and not 0 <= options.header_row <= MAX_HEADER_ROW:
        raise SourceError(
            f"header_row (--header-row) is {options.header_row}. Expected a line number up to "
            f"{MAX_HEADER_ROW:,}, or 0 for no header."
        )

    def open_tables(path: Path, options: ReadOptions) -> DetectedTables:
        return _open_unpacked(path, options, expected_columns, job)

    if signature.startswith(archive.GZIP_SIGNATURE):
        return open_tables(archive.Unpacker(path, job, workspace_directory).unpack_gzip(), options)
    if (
        signature.startswith(_ZIP_SIGNATURES)
        and (entries := archive.list_zip_entries(path)) is not None
    ):
        unpacker = archive.Unpacker(path, job, workspace_directory)
        return ZipTables(unpacker, entries, open_tables, job).select_tables(
            options, expected_columns
        )
    return _open_tables(path, signature, options, expected_columns, job)


def _open_unpacked(
    path: Path, options: ReadOptions, expected_columns: Collection[str], job: Job
) -> DetectedTables:
    signature = _read_signature(path)
    if signature.startswith(archive.GZIP_SIGNATURE) or (
        signature.startswith(_ZIP_SIGNATURES) and archive.list_zip_entries(path) is not None
    ):
        raise SourceError(f"{path.name} is an archive within an archive. Unpack it first.")
    return _open_tables(path, signature, options, expected_columns, job)


def _open_tables(
    path: Path, signature: bytes, options: ReadOptions, expected_columns: Collection[str], job: Job
) -> DetectedTables:
    """Open a file that is not an archive, by the format that its `signature` shows."""
    file: SheetFile | None = None
    grid: Grid
    if signature.startswith(_WORKBOOK_SIGNATURES):
        file = WorkbookReader(path, job)
    elif signature.startswith(b"SQLite format 3\0"):
        file = SqliteFile(path)
    elif signature[8:12] == b"DUCK" and b"\0" in signature[12:20]:
        file = DuckdbFile(path)
    elif signature.startswith(b"PAR1") and not signature[4:5].isalnum():
        grid = ParquetGrid(path)
    elif (text_format := detect_record_format(path.name, signature)) == "vCard":
        grid = open_vcards([path], path.name, options, job)
    elif text_format == "JSON":
        if (json_file := JsonFile(path, options, job)).sheet_names:
            file = json_file
        else:
            grid = json_file.open_records()
    else:
        validate_binary_signature(path.name, signature)
        grid = DelimitedGrid(path, options, expected_columns)
    if file:
        return select_sheets(file, options, expected_columns, job)
    table = TableReader(grid, options.header_row, expected_columns)
    is_plain_text = isinstance(grid, DelimitedGrid) and not isinstance(path, archive.UnpackedPath)
    return DetectedTables([table], is_plain_text=is_plain_text)


def _read_signature(path: Path) -> bytes:
    if path.is_dir():
        raise SourceError(f"{path} is a directory. Name the files in it.")
    if not path.exists():
        raise SourceError(f"There is no file at {path}.")
    if not path.is_file():
        raise SourceError(f"{path} is a pipe or a device. Save its rows to a file first.")
    try:
        with path.open("rb") as file:
            return file.read(_SIGNATURE_BYTES)
    except OSError as error:
        raise SourceError(
            f"{path} cannot be read ({error.strerror}). Is it open in another program?"
        ) from error
