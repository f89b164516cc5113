"""`erdesk export`: write the results to an output directory."""

import argparse
from functools import partial
from pathlib import Path

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.output import print_notes, print_table, show_progress
lazy from erdesk.workspace import Workspace

_PREVIEW_ROW_LIMIT = 5


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands, "export", _run_export_command, "write the results to a directory"
    )
    destination_group = parser.add_mutually_exclusive_group(required=True)
    destination_group.add_argument("--out", type=Path, metavar="DIR", help="the output directory")
    destination_group.add_argument(
        "--preview", action="store_true", help="print each file's first rows, and write nothing"
    )
    add_export_options(parser)
    parser.add_argument(
        "--as-of", metavar="RUN|DATE", help="the entities as they were after this run or day"
    )


def add_export_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--purpose",
        metavar="NAME",
        help="write the files for clean-list, update-sources, mailing-list or audit-trail",
    )
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="write only this, such as cleaned, lookup, with_ids or deduplicated; may be repeated",
    )
    parser.add_argument(
        "--standardise",
        "--standardize",
        action=argparse.BooleanOptionalAction,
        help="write cleaned values in standard formats (as the recipe says when left out)",
    )
    parser.add_argument(
        "--format",
        choices=("csv", "parquet", "xlsx", "vcf"),
        default="csv",
        help="xlsx is one workbook, and vcf the cleaned people as vCard",
    )


def run_export(workspace: Workspace, args: argparse.Namespace) -> None:
    """Export `workspace` to `args.out`, with the options of `add_export_options`."""
    with show_progress() as job:
        report = workspace.export(
            args.out,
            only=args.only,
            format=args.format,
            as_of=vars(args).get("as_of"),
            job=job,
            purpose=args.purpose,
            standardise=args.standardise,
        )
    print_notes(report.notes)
    print(report.summary())


def _print_previews(workspace: Workspace, args: argparse.Namespace) -> None:
    workspace.apply_pending_decisions()
    build_preview = partial(
        workspace.outputs.preview_export,
        args.only,
        args.as_of,
        purpose=args.purpose,
        standardise=args.standardise,
        row_limit=_PREVIEW_ROW_LIMIT,
    )
    first_preview = build_preview()
    print_notes(first_preview.notes)
    for name in first_preview.table_names:
        preview = first_preview if name == first_preview.name else build_preview(table_name=name)
        # Transposed, because a source's columns rarely fit across a terminal.
        row_labels = (f"Row {number}" for number in range(1, len(preview.rows) + 1))
        columns = zip(preview.headers, *preview.rows, strict=True)
        print_table(("Column", *row_labels), list(columns), name)


def _run_export_command(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        (_print_previews if args.preview else run_export)(workspace, args)
