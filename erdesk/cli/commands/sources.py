"""`erdesk load`, `preview`, `sources` and `remove`, and the options for loading files."""

import argparse
from pathlib import Path
from typing import Any

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.output import print_json, print_notes, print_table, show_progress
from erdesk.cli.serialisation import to_dict
lazy from erdesk.sources import (
    FilePreview,
    Load,
    LoadPreview,
    LoadPreviewer,
    ReadOptions,
    guard_first_load,
    parse_load_options,
)

_PREVIEW_ROW_COUNT = 20


def _add_file_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="CSV, Excel, Parquet, JSON, vCard or database files",
    )


def add_commands(commands: Subparsers) -> None:
    parser = add_command(commands, "load", _run_load, "load files, without finding duplicates yet")
    _add_file_argument(parser)
    add_load_options(parser)

    summary = "show how files would be read and mapped"
    parser = add_command(
        commands, "preview", _run_preview, summary, needs_workspace=False, supports_json=True
    )
    _add_file_argument(parser)
    parser.add_argument(
        "-w", "--workspace", type=Path, metavar="DIR", help="as if loaded into this workspace"
    )
    add_load_options(parser)

    parser = add_command(
        commands, "sources", _run_sources, "list the sources and their loads", supports_json=True
    )
    parser.add_argument(
        "--all", action="store_true", help="include loads that were replaced or removed"
    )

    parser = add_command(
        commands, "remove", _run_remove, "remove a source's records from the results"
    )
    parser.add_argument("source", metavar="SOURCE", help="a name from `erdesk sources`")


def add_load_options(parser: argparse.ArgumentParser) -> None:
    add_option = parser.add_argument_group("loading").add_argument
    add_option("--preset", help="people, businesses, creators or listings; detected by default")
    add_option(
        "--recipe",
        type=Path,
        metavar="FILE",
        help="use a saved recipe instead of detecting the mapping",
    )
    add_option(
        "--key",
        action="append",
        metavar="COLUMN",
        help="the column that identifies a row; repeat it for files that name theirs differently",
    )
    add_option(
        "--no-key",
        dest="key",
        action="append_const",
        const="",
        help="use no ID column: identify rows by their content",
    )
    add_option("--source", metavar="NAME", help="load the file as this source, replacing its rows")
    add_option("--append", action="store_true", help="add to the rows of --source instead")
    add_option(
        "--duplicate-free",
        action="store_true",
        help="no file has duplicates: match only across files",
    )
    add_option(
        "--groups", metavar="COLUMN", help="review the groups that another tool put in this column"
    )
    add_option("--ids", metavar="COLUMN", help="a column of master IDs, to use as entity IDs")
    add_option = parser.add_argument_group("file format (detected by default)").add_argument
    add_option("--sheet", "--table", metavar="NAME", help="the sheet, table or archive entry")
    add_option("--encoding", metavar="NAME", help="such as utf-8 or windows-1252")
    add_option(
        "--separator", metavar="MARK", help="comma, semicolon, tab, bar, none, or one character"
    )
    add_option(
        "--header-row", type=int, metavar="LINE", help="the line with the headers; 0 for none"
    )


def get_load_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options of `add_load_options` as keyword arguments for `Workspace.load`."""
    names = "preset", "recipe", "key", "source", "append", "duplicate_free", "groups", "ids"
    options = ReadOptions(args.sheet, args.encoding, args.separator, args.header_row)
    return {name: getattr(args, name) for name in names} | {"options": options}


def _run_load(args: argparse.Namespace) -> None:
    with (
        guard_first_load(args.workspace),
        open_workspace(args, create=True) as workspace,
        show_progress() as job,
    ):
        report = workspace.load(*args.files, **get_load_options(args), job=job)
    print_notes(report.notes)
    for load in report.loads:
        print(f"Loaded {load.file_name} as “{load.source}”. Rows: {load.row_count:,}.")


def _run_remove(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        workspace.sources.remove(args.source)
    print(f"Removed “{args.source}”. Run erdesk resolve to bring the entities up to date.")


def _run_sources(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        live_loads = [load for source in workspace.sources.list() for load in source.loads]
        loads = workspace.sources.list_loads() if args.all else live_loads
    if args.json:
        print_json([to_dict(load) | {"live": load in live_loads} for load in loads])
        return
    headers = "Source", "File", "Rows", "Key", "Loaded (UTC)", "Records", "Current"
    print_table(headers, (_build_load_row(load, load in live_loads) for load in loads))
    print_notes(note for load in live_loads for note in load.notes)


def _build_load_row(load: Load, is_live: bool) -> tuple[object, ...]:
    time = load.time[: len("YYYY-MM-DDTHH:MM")].replace("T", " ")
    key = load.key_column or "(content)"
    return (
        load.source,
        load.title,
        load.row_count,
        key,
        time,
        load.changes.format_summary(),
        is_live,
    )


def _run_preview(args: argparse.Namespace) -> None:
    if args.workspace:
        with open_workspace(args) as workspace:
            preview = workspace.sources.preview(args.files, **get_load_options(args))
    else:
        preview = LoadPreviewer().build_preview(
            *parse_load_options(args.files, **get_load_options(args))
        )
    entity_level = preview.recipe.matching.entity_level if preview.recipe.has_entity_level else None
    if args.json:
        files = [_serialise_file_preview(file, preview) for file in preview.files]
        print_json(
            {
                "preset": preview.recipe.preset,
                "entity_level": entity_level,
                "files": files,
                "notes": preview.notes,
            }
        )
        return
    print(f"Preset: {preview.recipe.preset}")
    if entity_level:
        print(f"Entity level: {entity_level}")
    for file in preview.files:
        print(f"\n{file.path.name} as “{file.source}”: {file.format_summary()}")
        columns = file.columns(preview.recipe)
        rows = (
            (
                column.name,
                column.field,
                column.role,
                f"{column.filled:.0%}",
                *(column.examples or [("", "")])[0],
            )
            for column in columns
        )
        print_table(("Column", "Field", "Role", "Filled", "Example", "Compared as"), rows)
        if readings := [
            (column.name, *reading) for column in columns for reading in column.consent_readings
        ]:
            print()
            print_table(("Consent column", "Value", "Read as"), readings)
        print_notes(file.collect_notes(preview.recipe))
    print_notes(preview.notes)


def _serialise_file_preview(file: FilePreview, preview: LoadPreview) -> dict[str, object]:
    return {
        "path": file.path,
        "source": file.source,
        "key": file.key,
        "options": file.options,
        "sheets": file.sheets,
        "replaces": [load.number for load in file.replaced_loads],
        "columns": file.columns(preview.recipe),
        "first_rows": file.rows[:_PREVIEW_ROW_COUNT].to_pylist(),
        "notes": file.collect_notes(preview.recipe),
    }
