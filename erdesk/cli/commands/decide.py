"""`erdesk decide`: import verdicts from a review file or a review pack."""

import argparse
from pathlib import Path

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.options import add_effective_option, add_verdict_options
from erdesk.cli.output import print_json, print_notes, show_progress


def add_commands(commands: Subparsers) -> None:
    summary = "import the verdicts in a review.csv or review pack"
    parser = add_command(commands, "decide", _run_decide, summary, supports_json=True)
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a review file (CSV or Excel), or an .erpack"
    )
    add_verdict_options(parser)
    add_effective_option(parser)


def _run_decide(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace, show_progress() as job:
        report = workspace.decisions.import_verdicts(
            args.file, effective=args.effective, supersede=args.supersede, job=job
        )
    if args.json:
        print_json(report)
        return
    print_notes(f"{args.file}, {rejection}" for rejection in report.skipped)
    print(report.summary())
    if report.conflicts:
        print(
            "To replace the earlier decisions with this file's verdicts, import it again with "
            "--supersede."
        )
