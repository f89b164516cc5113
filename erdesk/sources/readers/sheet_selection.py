"""Selects the tables to load from a file that has several, such as the sheets of a workbook."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from erdesk.common.formatting import format_quoted_list
from erdesk.errors import SourceError
from erdesk.job import Job
from erdesk.sources.readers.grid import Grid, ReadOptions
from erdesk.sources.readers.table import TableReader
lazy from erdesk.recipe.consent.sheets import classify_list_name, may_hold_refusals


class SizedGrid(Grid, Protocol):
    @property
    def cell_count(self) -> int: ...


class SheetFile(Protocol):
    """A workbook, a database or a JSON object. `noun` is what it calls one of its sheets."""

    path: Path
    noun: str
    sheet_names: list[str]
    visible_sheet_names: list[str]

    def open_sheet(self, name: str, header_row: int | None) -> SizedGrid:
        """Return the sheet called `name`, ignoring case."""


@dataclass(frozen=True)
class DetectedTables:
    """The tables to load: the main one, then sheets with similar columns or with opt-outs.

    `sheets` names every sheet, and `unloaded` holds the tables of those that are not loaded.
    """

    tables: list[TableReader]
    sheets: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unloaded: list[TableReader] = field(default_factory=list)
    is_plain_text: bool = False
    """True for delimited text outside an archive, whose reader holds no file and little memory."""


def find_sheet(file: SheetFile, name: str) -> str:
    """Return the spelling of the sheet `name` in `file`. Raise SourceError if there is none."""
    names = [sheet for sheet in file.sheet_names if sheet.casefold() == name.casefold()]
    if not names:
        raise SourceError(
            f"{file.path.name} has no {file.noun} “{name}”. Its {file.noun}s are "
            f"{format_quoted_list(file.sheet_names)}."
        )
    return name if name in names else names[0]


def select_sheets(
    workbook: SheetFile, options: ReadOptions, expected_columns: Collection[str], job: Job
) -> DetectedTables:
    """Select the sheet in `options`, or else the best-ranked visible one and those like it."""
    path, noun = workbook.path, workbook.noun
    if options.sheet:
        grid = workbook.open_sheet(options.sheet, options.header_row)
        return DetectedTables(
            [TableReader(grid, options.header_row, expected_columns)], workbook.sheet_names
        )
    visible_names = workbook.visible_sheet_names or workbook.sheet_names
    tables, ranks, errors = {}, {}, []
    for name in workbook.sheet_names:
        try:
            grid = workbook.open_sheet(name, options.header_row)
        except SourceError:
            if name in visible_names:
                raise
            continue
        try:
            tables[name] = table = TableReader(grid, options.header_row, expected_columns)
        except SourceError as error:
            errors.append(error)
            continue
        if name in visible_names:
            expected_count = sum(bool(table.find_column(column)) for column in expected_columns)
            ranks[name] = expected_count, table.has_rows, table.has_known_header, grid.cell_count
    if not ranks:
        raise errors[0] if errors else SourceError(f"{path.name} is empty: it has no {noun}s.")
    opt_out_sheets = (
        []
        if expected_columns
        else [name for name in tables if may_list_opt_outs(name, tables[name], job)]
    )
    data_sheets = [name for name in ranks if tables[name].has_rows and not classify_list_name(name)]
    candidate_names = list(ranks) if expected_columns or not data_sheets else data_sheets
    main_name = max(candidate_names, key=ranks.__getitem__)
    # Further sheets must match the main one in their expected columns and in having rows.
    loaded_names = [
        name
        for name in ranks
        if ranks[name][:2] == ranks[main_name][:2]
        and (name == main_name or _has_similar_columns(tables[name], tables[main_name]))
    ]
    loaded_names += [name for name in opt_out_sheets if name not in loaded_names]
    skipped_names = [name for name in workbook.sheet_names if name not in loaded_names]
    skipped_names = [
        name for name in skipped_names if name not in workbook.visible_sheet_names or name in tables
    ]
    option = "--sheet" if noun == "sheet" else "--table"
    notes = [
        f"{path.name}: {format_quoted_list(loaded_names)} held the table. To load "
        f"{format_quoted_list(skipped_names)}, choose that {noun} ({option})."
    ]
    unloaded = {name: table for name, table in tables.items() if name not in loaded_names}
    for name in loaded_names:
        tables[name].unloaded_sheets = tuple(unloaded)
    loaded_tables = [tables[name] for name in loaded_names]
    return DetectedTables(
        loaded_tables, workbook.sheet_names, notes if skipped_names else [], list(unloaded.values())
    )


def may_list_opt_outs(sheet_name: str, table: TableReader, job: Job) -> bool:
    """Return whether a sheet may list opt-outs. It is then loaded, whatever its columns are."""
    return table.has_rows and may_hold_refusals(
        sheet_name, table.to_arrow([table.read_first_rows(1, job)])
    )


def _has_similar_columns(table: TableReader, main_table: TableReader) -> bool:
    """Return whether the tables share at least two thirds of their columns."""
    shared_count = sum(bool(main_table.find_column(column)) for column in table.columns)
    return 3 * shared_count >= 2 * max(len(table.columns), len(main_table.columns))
