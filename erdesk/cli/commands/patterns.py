"""`erdesk summary` and `erdesk patterns`: the state of a run, and its cases by pattern."""

import argparse
from collections.abc import Sequence

from erdesk.cli.commands.review import add_filter_options, build_case_filter
from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.output import print_json, print_table
lazy from erdesk.common.formatting import format_count
lazy from erdesk.review.cases.summary import MAIN_PATTERN_COUNT
lazy from erdesk.review.views import Pattern

_NEXT_STEPS = """\
`erdesk bulk keep --pattern ID` shows a sample of a pattern, and with --yes decides it.
`erdesk what-if --merge-pattern ID` or `--separate-pattern ID` shows its effect as a rule."""


def add_commands(commands: Subparsers) -> None:
    summary = "show the last run's counts, problems and largest patterns"
    add_command(commands, "summary", _run_summary, summary, supports_json=True)
    summary = "count the open cases by pattern of evidence"
    add_filter_options(
        add_command(commands, "patterns", _run_patterns, summary, supports_json=True)
    )


def _run_patterns(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        patterns = workspace.review.list_patterns(build_case_filter(workspace.review, args))
    if args.json:
        print_json(patterns)
    else:
        _print_patterns(patterns)


def _run_summary(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        summary = workspace.review.summarise_queue()
        problems = [problem.message for problem in workspace.quality.list_run_problems()]
    if args.json:
        print_json(
            {
                "records": summary.record_count,
                "sources": summary.source_count,
                "entities": summary.entity_count,
                "duplicates_merged": summary.duplicate_count,
                "cases": summary.open_count,
                "cases_new": summary.new_count,
                "cases_sent": summary.sent_count,
                "decided": summary.decided_count,
                "problems": problems,
                "patterns": summary.patterns,
            }
        )
        return
    print(
        f"{format_count(summary.record_count, 'record')}, "
        f"{format_count(summary.duplicate_count, 'duplicate')} merged, "
        f"{format_count(summary.entity_count, 'entity', 'entities')}."
    )
    if problems:
        print_table(["Problem"], ([problem] for problem in problems))
    if summary.new_count is not None:
        print(f"New since the last run: {format_count(summary.new_count, 'case')}.")
    _print_patterns(summary.patterns[:MAIN_PATTERN_COUNT], summary.format_coverage())


def _print_patterns(patterns: Sequence[Pattern], title: str = "") -> None:
    if not patterns:
        print("There are no cases to list.")
        return
    rows = (
        (pattern.id, pattern.case_count, pattern.name, pattern.format_suggestion(), pattern.guard)
        for pattern in patterns
    )
    print_table(("Id", "Cases", "Pattern", "Suggested", "Safety rule"), rows, title)
    print(_NEXT_STEPS)
    if any(pattern.guard for pattern in patterns):
        print("`erdesk what-if --guard-off NAME` shows the effect of switching a safety rule off.")
