"""`erdesk erase`, `erasures` and `subject-access`."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.options import add_reviewer_option
from erdesk.cli.output import print_json, print_table, show_progress
from erdesk.errors import ErdeskError
lazy from erdesk.erasure.plan import COPY_LABELS, UNREACHABLE_MESSAGE, ErasurePlan
lazy from erdesk.erasure.subjects import Subject
lazy from erdesk.storage.journal import format_local_time

_NAME_HELP = "SOURCE:KEY, a record's label or an entity id; the record may have left its file"
_CONFIRMATION_WORD = "erase"


def add_commands(commands: Subparsers) -> None:
    summary = "permanently remove entities' personal data from the workspace"
    parser = add_command(commands, "erase", _run_erase, summary, supports_json=True)
    parser.add_argument("names", nargs="+", metavar="RECORD", help=_NAME_HELP)
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--yes", action="store_true", help="erase without asking")
    group.add_argument("--dry-run", action="store_true", help="only show what would be erased")
    add_reviewer_option(parser)

    summary = "list past erasures, or lift one"
    parser = add_command(commands, "erasures", _run_erasures, summary, supports_json=True)
    parser.add_argument("--lift", metavar="ID", help="let later loads accept that entity again")
    add_reviewer_option(parser)

    summary = "write everything held on one entity as an HTML file"
    parser = add_command(commands, "subject-access", _run_subject_access, summary)
    parser.add_argument("name", metavar="RECORD", help=_NAME_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="ends in .html")


def _run_erase(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        if not args.yes:
            with show_progress() as job:
                plan = workspace.erasures.build_plan(args.names, job)
            if args.json:
                print_json(_serialise_plan(plan))
            else:
                _print_plan(plan, "To erase")
                print(f"This removes {plan.format_contents()}. It cannot be undone.")
            if args.dry_run:
                return
            _require_confirmation(is_interactive=not args.json and sys.stdin.isatty())
        with show_progress() as job:
            report = workspace.erase(*args.names, job=job)
    if args.json:
        outcome = {"erasures": report.erasure_ids, "held_back": report.held_count}
        print_json(_serialise_plan(report.plan) | outcome)
        return
    if args.yes:
        _print_plan(report.plan, "Erased")
    print(report.summary())
    for subject, erasure_id in zip(report.plan.subjects, report.erasure_ids, strict=True):
        command = shlex.join(
            ["erdesk", "erasures", "-w", str(args.workspace), "--lift", erasure_id]
        )
        print(f"Later loads keep {subject.name} out. To lift: {command}")


def _require_confirmation(*, is_interactive: bool) -> None:
    if not is_interactive:
        raise ErdeskError("Nothing was erased. To confirm, add --yes.")
    print(f"Type “{_CONFIRMATION_WORD}” to confirm: ", end="", flush=True)
    if sys.stdin.readline().strip().casefold() != _CONFIRMATION_WORD:
        raise ErdeskError("Nothing was erased.")


def _print_plan(plan: ErasurePlan, title: str) -> None:
    rows = (
        (subject.name, record.title, record.source, record.key, record.is_live, record.copy_count)
        for subject in plan.subjects
        for record in subject.records
    )
    print_table(("Entity", "Name", "Source", "Key", "Still loaded", "Stored rows"), rows, title)
    if plan.possible_matches:
        matches = (
            (match.name, match.title, match.records[0].source, match.records[0].key, match.reason)
            for match in plan.possible_matches
        )
        title = "Possible matches, which stay. To erase one, name its entity too."
        print_table(("Entity", "Name", "Source", "Key", "Why"), matches, title)
    copies = ((COPY_LABELS[copy.kind], copy.path) for copy in plan.unreachable_copies)
    print_table(("Kind", "Path"), copies, "Out of reach")
    print(UNREACHABLE_MESSAGE)


def _serialise_plan(plan: ErasurePlan) -> dict[str, object]:
    return {
        "entities": _serialise_subjects(plan.subjects),
        "possible_matches": _serialise_subjects(plan.possible_matches),
        "ledger_entries": plan.entry_count,
        "opinions": plan.opinion_count,
        "out_of_reach": [
            {"kind": copy.kind, "path": copy.path} for copy in plan.unreachable_copies
        ],
    }


def _serialise_subjects(subjects: Sequence[Subject]) -> list[dict[str, object]]:
    return [
        {
            "id": subject.name,
            "title": subject.title,
            "reason": subject.reason,
            "records": [
                {"source": record.source, "key": record.key, "live": record.is_live}
                for record in subject.records
            ],
        }
        for subject in subjects
    ]


def _run_erasures(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        if args.lift:
            workspace.erasures.lift_erasure(args.lift)
        erasures = workspace.erasures.list_erasures()
    if args.json:
        print_json(
            [
                {
                    "id": erasure.id,
                    "time": erasure.time,
                    "reviewer": erasure.reviewer,
                    "records": erasure.record_count,
                    "lifted": erasure.is_lifted,
                }
                for erasure in erasures
            ]
        )
    elif args.lift:
        print("Lifted. Load the file again to bring their rows in, as new records.")
    else:
        rows = (
            (
                item.id,
                format_local_time(item.time),
                item.reviewer,
                item.record_count,
                item.is_lifted,
            )
            for item in erasures
        )
        print_table(("Erasure", "When", "By", "Records", "Lifted"), rows)


def _run_subject_access(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace, show_progress() as job:
        workspace.erasures.write_subject_access(args.name, args.out, job)
    print(f"Wrote {args.out}. Read it before you send it.")
