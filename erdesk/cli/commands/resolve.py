"""`erdesk resolve`: load files, find the entities, and export."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from erdesk.cli.commands.export import add_export_options, run_export
from erdesk.cli.commands.sources import add_load_options, get_load_options
from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.output import print_json, print_notes, show_progress
from erdesk.errors import ExportError
lazy from erdesk.outputs.export.plan import select_export_kinds
lazy from erdesk.outputs.export.staging import validate_output_directory
lazy from erdesk.sources import guard_first_load


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands,
        "resolve",
        _run_resolve,
        "load files and find their duplicates",
        supports_json=True,
    )
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="CSV, Excel, Parquet, JSON, vCard or database files; with none, resolve the "
        "loaded sources",
    )
    add_load_options(parser)
    parser.add_argument(
        "--refit",
        action=argparse.BooleanOptionalAction,
        help="retrain the match weights, or keep them; by default, retrain if enough has changed",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="export here afterwards")
    add_export_options(parser)


def _run_resolve(args: argparse.Namespace) -> None:
    if args.out:  # Validate the export options before the slow steps.
        select_export_kinds(args.only, historical=False, purpose=args.purpose)
        validate_output_directory(args.out)
    elif args.only or args.purpose or args.format != "csv":
        raise ExportError("--purpose, --only and --format need --out, to say where the files go.")
    with (
        guard_first_load(args.workspace),
        open_workspace(args, create=bool(args.files)) as workspace,
    ):
        with show_progress() as job:
            load_report = workspace.load(*args.files, **get_load_options(args), job=job)
            run = workspace.resolve(refit=args.refit, job=job)
        print_notes([*load_report.notes, *workspace.resolver.notes])
        learning_report = workspace.resolver.learning_report
        if args.json:
            print_json(run.to_dict() | {"learning": learning_report})
        else:
            print(run.summary())
            if learning_report:
                print(learning_report.format_summary())
        if args.out:
            # With --json, standard output must hold nothing else.
            with redirect_stdout(sys.stderr if args.json else sys.stdout):
                run_export(workspace, args)
