"""`erdesk quality`, `fix`, `score` and `report`."""

import argparse
from pathlib import Path
from typing import Any

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.options import add_limit_option
from erdesk.cli.output import print_json, print_notes, show_progress
from erdesk.cli.quality_output import add_ground_truth_option, load_ground_truth, print_finding
lazy from erdesk.quality import RecipeFix
lazy from erdesk.quality.experiments.recipe_update import STALE_RESULT_MESSAGE
lazy from erdesk.quality.reporting.summary_metrics import summarise_evaluation, summarise_overview

DIAGNOSTIC_NAMES = ("overview", "under", "over", "hidden")


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands, "quality", _run_quality, "find the causes of errors", supports_json=True
    )
    exclusive_group = parser.add_mutually_exclusive_group()
    exclusive_group.add_argument(
        "--only",
        action="append",
        choices=DIAGNOSTIC_NAMES,
        help="under is missed duplicates, over is wrong merges, and hidden is merged "
        "differences (default: all)",
    )
    exclusive_group.add_argument(
        "--value", metavar="TEXT", help="look up a value's records and links"
    )
    add_limit_option(parser)

    parser = add_command(
        commands, "fix", _run_fix, "apply a fix that `erdesk quality` suggests, and resolve"
    )
    exclusive_group = parser.add_mutually_exclusive_group(required=True)
    exclusive_group.add_argument(
        "--map", nargs=3, metavar=("SOURCE", "COLUMN", "FIELD"), help="compare a column"
    )
    exclusive_group.add_argument(
        "--block", nargs=2, metavar=("FIELD", "VALUE"), help="never use this value for matching"
    )
    exclusive_group.add_argument(
        "--allow", nargs=2, metavar=("FIELD", "VALUE"), help="always use this value for matching"
    )
    exclusive_group.add_argument(
        "--agree", metavar="COLUMN", help="records that differ in this column never merge"
    )

    parser = add_command(
        commands, "score", _run_score, "measure accuracy against an answer key", supports_json=True
    )
    parser.add_argument(
        "key",
        type=Path,
        metavar="KEY",
        help="the answer key: a table with the columns id and entity",
    )
    add_limit_option(parser)

    parser = add_command(commands, "report", _run_report, "write a quality report as one HTML file")
    parser.add_argument("file", type=Path, metavar="FILE.html", help="the report to write")
    add_ground_truth_option(parser)


def _run_quality(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        quality = workspace.quality
        print_notes([STALE_RESULT_MESSAGE] if quality.is_stale() else [])
        diagnostics = {
            "overview": quality.get_overview,
            "under": lambda: quality.diagnose_under_merging(args.limit),
            "over": lambda: quality.over_merging(args.limit),
            "hidden": quality.diagnose_uncompared_columns,
            "value": lambda: quality.look_up_value(args.value, args.limit),
        }
        names = ["value"] if args.value is not None else args.only or DIAGNOSTIC_NAMES
        findings: dict[str, Any] = {name: diagnostics[name]() for name in names}
    if args.json:
        print_json(findings)
        return
    for name, finding in findings.items():
        print_finding(finding, summarise_overview(finding) if name == "overview" else ())


def _run_fix(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace, show_progress() as job:
        if args.map:
            source, column, field = args.map
            fix = RecipeFix("map", field, columns=((source, column),))
        elif args.agree is not None:
            fix = workspace.quality.build_must_agree_fix(args.agree)
        else:
            fix = RecipeFix("block", *args.block) if args.block else RecipeFix("allow", *args.allow)
        run = workspace.quality.fix(fix, job)
        print(workspace.quality.describe_fix_outcome(fix))
    print(run.summary())


def _run_score(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        evaluation = workspace.quality.score(args.key, args.limit)
    print_notes(evaluation.notes)
    if args.json:
        print_json(evaluation)
    else:
        print_finding(evaluation, summarise_evaluation(evaluation))


def _run_report(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace, show_progress() as job:
        workspace.quality.write_report(args.file, load_ground_truth(workspace, args), job)
    print(f"Wrote {args.file}.")
