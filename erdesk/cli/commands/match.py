"""`erdesk match`: look up each row of a list in a master, and write matched.csv."""

import argparse
import sys
from pathlib import Path

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.output import print_json, print_notes, show_progress
lazy from erdesk.outputs.export.staging import validate_output_directory
lazy from erdesk.sources import ReadOptions, SourceFile, guard_first_load


def add_commands(commands: Subparsers) -> None:
    summary = "look up each row of a list in a master file"
    parser = add_command(commands, "match", _run_match, summary, supports_json=True)
    add_option = parser.add_argument
    add_option("file", type=Path, metavar="FILE", help="the list")
    add_option("--against", type=Path, required=True, metavar="MASTER", help="the master")
    add_option("--out", type=Path, required=True, metavar="DIR", help="the output directory")
    add_option(
        "--bring",
        action="append",
        metavar="COLUMN",
        help="add this column of the master, as master_COLUMN; may be repeated",
    )
    add_option(
        "--key",
        action="append",
        default=[],
        metavar="COLUMN",
        help="the column that identifies a row; repeat it if the files name theirs differently",
    )
    add_option("--preset", help="people, businesses, creators or listings; detected by default")
    add_option(
        "--recipe",
        type=Path,
        metavar="FILE",
        help="use a saved recipe instead of detecting the mapping",
    )
    add_option(
        "--duplicate-free",
        action="store_true",
        help="the list has no duplicates, so at most one of its rows matches a master row",
    )
    add_option("--format", choices=("csv", "parquet", "xlsx"), default="csv")
    add_option = parser.add_argument_group("file format (detected by default)").add_argument
    for prefix, noun in ("--", "list"), ("--master-", "master"):
        add_option(f"{prefix}source", metavar="NAME", help=f"the {noun}'s source name")
        add_option(
            f"{prefix}sheet", f"{prefix}table", metavar="NAME", help=f"the {noun}'s sheet or table"
        )
        add_option(f"{prefix}encoding", metavar="NAME", help=f"the {noun}'s encoding")
        add_option(f"{prefix}separator", metavar="MARK", help=f"the {noun}'s separator")
        add_option(f"{prefix}header-row", type=int, metavar="LINE", help=f"the {noun}'s header")


def _build_source_file(args: argparse.Namespace, path: Path, prefix: str) -> SourceFile:
    names = "source", "sheet", "encoding", "separator", "header_row"
    source, *options = (getattr(args, prefix + name) for name in names)
    return SourceFile(path, source, options=ReadOptions(*options))


def _run_match(args: argparse.Namespace) -> None:
    validate_output_directory(args.out)
    with (
        guard_first_load(args.workspace),
        open_workspace(args, create=True) as workspace,
        show_progress() as job,
    ):
        report = workspace.match(
            _build_source_file(args, args.file, ""),
            _build_source_file(args, args.against, "master_"),
            bring=args.bring,
            key=args.key,
            preset=args.preset,
            recipe=args.recipe,
            duplicate_free=args.duplicate_free,
            job=job,
        )
        export = workspace.export(args.out, only=["matched", "review"], format=args.format, job=job)
    print_notes([*report.notes, *export.notes])
    if args.json:
        print_json(vars(report.counts) | {"open_cases": export.open_case_count})
    else:
        print(report.counts.format_summary())
    print(export.summary(), file=sys.stderr if args.json else sys.stdout)
