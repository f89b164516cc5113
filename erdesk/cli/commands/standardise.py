"""`erdesk standardise`: group the variants in one column, edit the groups, and export."""

import argparse
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.output import print_json, print_notes, print_table, show_progress
from erdesk.errors import SourceError, WorkspaceError
lazy from erdesk.sources import ReadOptions, guard_first_load
lazy from erdesk.standardising import ColumnStandardiser, VariantGroup, VariantGroups

_DEFAULT_LIMIT = 30


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands,
        "standardise",
        _run_standardise,
        "give the variants in one column a standard value",
        needs_workspace=False,
        supports_json=True,
    )
    add_option = parser.add_argument
    add_option("file", nargs="?", type=Path, metavar="FILE")
    add_option("--column", help="the column of FILE to standardise")
    add_option("-w", "--workspace", type=Path, metavar="DIR", help="keep the groups and edits here")
    add_option("--sheet", metavar="NAME", help="the workbook's sheet")
    add_option("--encoding", metavar="NAME", help="the file's encoding; detected when left out")
    add_option("--header-row", type=int, metavar="LINE", help="the line that holds the headers")
    edit_group = parser.add_argument_group("edits, which may be repeated")
    add_edit = partial(edit_group.add_argument, action="append", default=[])
    add_edit("--remove", metavar="VALUE", help="take this variant out of its group")
    add_edit("--merge", nargs="+", metavar="VALUE", help="merge these values' groups")
    add_edit(
        "--set",
        nargs=2,
        metavar=("VALUE", "STANDARD"),
        help="set the standard value of this value's group",
    )
    add_option("--search", default="", metavar="TEXT", help="list only the groups with this text")
    add_option("--similar", metavar="VALUE", help="list only the groups similar to this value's")
    add_option(
        "--limit",
        type=int,
        metavar="N",
        help=f"list N groups (default: {_DEFAULT_LIMIT}, or all with --json)",
    )
    add_option("--out", type=Path, metavar="DIR", help="write the file and the old-to-new table")
    add_option("--format", choices=("csv", "parquet", "xlsx"), default="csv")


def _run_standardise(args: argparse.Namespace) -> None:
    if bool(args.file) != bool(args.column):
        raise SourceError("FILE and --column go together: name the file and its column.")
    if not (args.file or args.workspace):
        raise WorkspaceError("Name a FILE and its --column, or a workspace with -w.")
    with ExitStack() as stack:
        args.workspace = args.workspace or Path(stack.enter_context(TemporaryDirectory()))
        stack.enter_context(guard_first_load(args.workspace))
        standardiser = ColumnStandardiser(
            stack.enter_context(open_workspace(args, create=bool(args.file)))
        )
        if args.file:
            options = ReadOptions(args.sheet, args.encoding, header_row=args.header_row)
            with show_progress() as job:
                notes = standardiser.load_file(args.file, args.column, options=options, job=job)
            print_notes(notes)
        for value in args.remove:
            standardiser.remove_variants([value])
        for values in args.merge:
            standardiser.merge_groups(values)
        for value, standard_value in args.set:
            standardiser.set_standard_value(value, standard_value)
        _print_groups(standardiser.get_groups(), args)
        if args.out:
            with show_progress() as job:
                report = standardiser.export_files(args.out, args.format, job)
            print(report.format_summary(), file=sys.stderr if args.json else sys.stdout)


def _print_groups(groups: VariantGroups, args: argparse.Namespace) -> None:
    default_limit = None if args.json else _DEFAULT_LIMIT
    listed_groups = (
        groups.list_similar_groups(groups.find_index(args.similar))
        if args.similar
        else groups.select_groups(groups.find_indices(args.search))
    )[: default_limit if args.limit is None else args.limit]
    if args.json:
        print_json(list(map(_serialise_group, listed_groups)))
        return
    print_table(("Standard value", "Rows", "Variants"), map(_format_group, listed_groups))
    print(f"{groups.format_summary()}.")


def _format_group(group: VariantGroup) -> tuple[str, int, str]:
    variants = (f"{variant.value} ({variant.row_count:,})" for variant in group.variants)
    return group.standard_value, group.row_count, " | ".join(variants)


def _serialise_group(group: VariantGroup) -> dict[str, object]:
    return {
        "standard_value": group.standard_value,
        "rows": group.row_count,
        "edited": group.is_edited,
        "variants": [{"value": item.value, "rows": item.row_count} for item in group.variants],
    }
