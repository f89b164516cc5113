"""`erdesk history`, `changes`, `timeline` and `backup`."""

import argparse
from pathlib import Path

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.options import add_limit_option
from erdesk.cli.output import print_json, print_table, show_progress
lazy from erdesk.common.formatting import format_count
lazy from erdesk.history.runs import FIGURE_LABELS


def add_commands(commands: Subparsers) -> None:
    add_command(
        commands,
        "history",
        _run_history,
        "list the runs, and what each changed",
        supports_json=True,
    )
    parser = add_command(
        commands, "changes", _run_changes, "list the entities that changed", supports_json=True
    )
    period_group = parser.add_mutually_exclusive_group()
    period_group.add_argument(
        "--run", dest="number", type=int, help="in this run; by default, the last"
    )
    period_group.add_argument(
        "--since", metavar="RUN|DATE", help="in every run and review since then"
    )
    add_limit_option(parser, default=50)
    parser.add_argument("--out", type=Path, metavar="FILE", help="write every change to this file")
    parser = add_command(
        commands, "timeline", _run_timeline, "show an entity's history", supports_json=True
    )
    parser.add_argument("entity", metavar="ENTITY_ID", help="a current or retired entity id")
    parser = add_command(commands, "backup", _run_backup, "make a consistent copy of a workspace")
    parser.add_argument(
        "folder",
        type=Path,
        nargs="?",
        metavar="DIR",
        help="by default, a dated directory beside the workspace",
    )


def _run_history(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        runs = workspace.history.list_runs()
    if args.json:
        print_json([run.to_dict() for run in runs])
        return
    print_table(
        ("Run", "When", *FIGURE_LABELS.values(), "Trained"),
        [
            (
                run.number,
                run.formatted_time,
                *(run.figures.get(name) for name in FIGURE_LABELS),
                run.refit,
            )
            for run in runs
        ],
    )


def _run_changes(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        changes = workspace.history.build_change_table(args.number, since=args.since)
        if args.out:
            row_count = workspace.decisions.export_table(args.out, changes)
            print(f"Wrote {args.out} ({format_count(row_count, 'row')}).")
            return
    rows = changes.slice(0, args.limit).to_pylist()
    if args.json:
        print_json(rows)
        return
    headers = "Change", "Entity", "From", "Records", "One of them", "When", "Cause"
    title = f"{len(rows):,} of {len(changes):,} changes"
    print_table(headers, [tuple(row.values()) for row in rows], title)


def _run_timeline(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        events = workspace.decisions.timeline(args.entity)
    if args.json:
        print_json(events)
    else:
        rows = [(event.when, event.what, event.cause, event.effective) for event in events]
        print_table(("When", "What", "By", "Effective"), rows)


def _run_backup(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace, show_progress() as job:
        directory = workspace.decisions.back_up(args.folder, job=job)
    print(f"Backed up to {directory}. It opens as a workspace.")
