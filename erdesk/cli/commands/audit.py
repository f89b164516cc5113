"""`erdesk audit`: estimate accuracy from a random sample."""

import argparse

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.options import add_reviewer_option
from erdesk.cli.output import print_json, print_notes, print_table
from erdesk.cli.quality_output import print_finding
from erdesk.errors import DecisionError
lazy from erdesk.common.labels import format_record_label
lazy from erdesk.quality.audit.candidates import AuditItem
lazy from erdesk.quality.reporting.summary_metrics import summarise_audit


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands, "audit", _run_audit, "estimate accuracy from a random sample", supports_json=True
    )
    action_group = parser.add_mutually_exclusive_group()
    action_group.add_argument("--draw", type=int, metavar="N", help="start an audit of N records")
    action_group.add_argument(
        "--show", metavar="RECORD", help="show this sampled record, not the next"
    )
    action_group.add_argument(
        "--confirm", metavar="RECORD", help="confirm that this record's entity is correct"
    )
    parser.add_argument(
        "--alone",
        action="store_true",
        help="with --confirm: the record has no duplicates in its entity",
    )
    parser.add_argument("--seed", type=int, help="with --draw: make the sample repeatable")
    for option, help_suffix in ("--add", "are duplicates too"), ("--remove", "were wrongly merged"):
        parser.add_argument(
            option,
            nargs="+",
            action="extend",
            default=[],
            metavar="RECORD",
            help=f"with --confirm: these records {help_suffix}",
        )
    add_reviewer_option(parser)


def _run_audit(args: argparse.Namespace) -> None:
    if (args.add or args.remove or args.alone) and not args.confirm:
        raise DecisionError(
            "--add, --remove and --alone need --confirm, to say whose group they change."
        )
    with open_workspace(args) as workspace:
        audit = workspace.quality.audit

        def find_label(name: str) -> str:
            return format_record_label(workspace.review.find_ref(name))

        if args.draw is not None:
            audit.draw_sample(args.draw, seed=args.seed)
        elif args.confirm:
            add, remove = (list(map(find_label, names)) for names in (args.add, args.remove))
            audit.confirm(find_label(args.confirm), add, remove, alone=args.alone)
        if not (state := audit.state()):
            raise DecisionError("No audit has been started yet. Start one with --draw 200.")
        item = audit.question(find_label(args.show) if args.show else None)
    print_notes(state.notes)
    if args.json:
        print_json({"audit": state, "question": item})
        return
    print_finding(state, summarise_audit(state))
    if item:
        _print_item(item)


def _print_item(item: AuditItem) -> None:
    print(f"\nRecord {item.number:,} of {item.total:,}. Which are the same as the sampled one?")
    rows = (
        [
            candidate.is_match,
            candidate.record,
            candidate.reason,
            *map(candidate.values.get, item.fields),
        ]
        for candidate in item.candidates
    )
    print_table(["Same", "Record", "Why it is here", *item.fields], rows)
    if item.hidden_count:
        print(f"Its entity has {item.hidden_count:,} more records.")
    print(f"Answer with --confirm {item.record}, and --add or --remove any that are wrong.")
