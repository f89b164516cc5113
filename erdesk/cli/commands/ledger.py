"""`erdesk ledger`, `undo`, `redo`, `verdict` and `pairs`: record, list and export decisions."""

import argparse
import re
from pathlib import Path

from erdesk.cli.context import (
    Subparsers,
    add_command,
    open_workspace,
    open_workspace_for_decisions,
    print_recorded,
)
from erdesk.cli.options import (
    RECORD_HELP,
    VERDICTS,
    add_effective_option,
    add_limit_option,
    add_note_option,
    add_verdict_options,
    parse_iso_date,
)
from erdesk.cli.output import print_json, print_table, show_progress
lazy from erdesk.common.formatting import format_count
lazy from erdesk.ledger import Ledger, LedgerEntry, Search
lazy from erdesk.review.views import ValueChoice

_MAX_REVERSALS_LISTED = 10
_CASE_ID_PATTERN = re.compile("C[0-9A-Z]+", re.IGNORECASE)


def add_commands(commands: Subparsers) -> None:
    _add_ledger_command(commands)
    _add_verdict_command(commands)
    for name, run, summary in (
        ("undo", _run_undo, "undo a decision or a batch, however old"),
        ("redo", _run_redo, "restore a decision or a batch that was undone"),
    ):
        parser = add_command(commands, name, run, summary)
        parser.add_argument("id", metavar="ID", help="as `erdesk ledger` shows it, or “last”")
        add_note_option(parser)
        add_verdict_options(parser)
    parser = add_command(
        commands, "pairs", _run_pairs, "export decisions as match and non-match pairs"
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="a .csv, .parquet or .xlsx file")


def _add_ledger_command(commands: Subparsers) -> None:
    parser = add_command(
        commands, "ledger", _run_ledger, "browse, search or export decisions", supports_json=True
    )
    parser.add_argument("words", nargs="*", metavar="WORD", help="words in a note, cell, key or id")
    parser.add_argument("--kind", help="keep, split, related, insufficient, undo, override...")
    parser.add_argument(
        "--reviewer", dest="author", metavar="NAME", help="only this reviewer's decisions"
    )
    parser.add_argument(
        "--state", choices=("live", "undone", "superseded"), help="only decisions in this state"
    )
    parser.add_argument(
        "--since",
        type=parse_iso_date,
        metavar="DATE",
        help="only decisions made on or after this date",
    )
    parser.add_argument(
        "--until",
        type=parse_iso_date,
        metavar="DATE",
        help="only decisions made on or before this date",
    )
    add_limit_option(parser, default=50)
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="write every matching entry to this file"
    )


def _add_verdict_command(commands: Subparsers) -> None:
    parser = add_command(
        commands, "verdict", _run_verdict, "record a verdict on cases, or on any records"
    )
    parser.add_argument(
        "verdict",
        choices=VERDICTS,
        help="keep merges; split separates; related separates and records a relationship; "
        "insufficient separates until the evidence changes",
    )
    parser.add_argument(
        "names",
        nargs="+",
        metavar="CASE|PART",
        help=f"case ids; or parts, each of records joined by commas: {RECORD_HELP}",
    )
    add_note_option(parser)
    parser.add_argument("--relationship", metavar="TYPE", help="from the first part to the others")
    parser.add_argument("--keep-id", metavar="ID", help="the id to survive; by default, the older")
    parser.add_argument(
        "--choose",
        nargs=2,
        action="append",
        default=[],
        metavar=("COLUMN", "RECORD"),
        help="make this record's value survive in the cleaned record; can be repeated",
    )
    add_effective_option(parser)
    add_verdict_options(parser)


def _run_ledger(args: argparse.Namespace) -> None:
    filters = args.kind, args.author, args.state, args.since, args.until
    search = Search(" ".join(args.words), *filters)
    with open_workspace(args) as workspace, show_progress() as job:
        if args.out:
            row_count = workspace.decisions.export_ledger(args.out, search, job=job)
            print(f"Wrote {args.out} ({format_count(row_count, 'row')}).")
            return
        seqs = workspace.ledger.find_seqs(search)
        entries = workspace.ledger.read_entries(seqs[: args.limit])
    if args.json:
        print_json(entries)
    elif len(entries) == 1:
        _print_entry(entries[0])
    else:
        _print_entries(entries, f"{len(entries):,} of {len(seqs):,} entries, newest first")


def _print_entries(entries: list[LedgerEntry], title: str) -> None:
    headers = "Id", "Batch", "When", "Who", "Decision", "About", "Note", "State"
    rows = [
        (
            entry.id,
            entry.batch,
            entry.formatted_time,
            entry.reviewer,
            entry.kind,
            entry.format_subject(),
            entry.note,
            entry.state,
        )
        for entry in entries
    ]
    print_table(headers, rows, title)


def _print_entry(entry: LedgerEntry) -> None:
    _print_entries([entry], "1 entry")
    if details := entry.list_details():
        print_table(("Detail", ""), details)
    if entry.records:
        rows = [
            (record.part or None, record.name, record.format_cells()) for record in entry.records
        ]
        print_table(("Part", "Record", "Cells"), rows, "The records at the time of the decision")


def _run_verdict(args: argparse.Namespace) -> None:
    with open_workspace_for_decisions(args) as workspace:
        choices = [
            ValueChoice(column, workspace.review.find_ref(record)) for column, record in args.choose
        ]
        if all(_CASE_ID_PATTERN.fullmatch(name) for name in args.names):
            batch = workspace.decisions.decide_cases(
                args.names,
                args.verdict,
                note=args.note,
                relationship=args.relationship,
                effective=args.effective,
                surviving_id=args.keep_id,
                choices=choices,
                supersede=args.supersede,
            )
        else:
            parts = [list(map(workspace.review.find_ref, part.split(","))) for part in args.names]
            batch = workspace.decisions.decide(
                args.verdict,
                parts,
                note=args.note,
                relationship=args.relationship,
                effective=args.effective,
                surviving_id=args.keep_id,
                choices=choices,
                supersede=args.supersede,
            )
    print_recorded(batch)


def _run_undo(args: argparse.Namespace) -> None:
    with open_workspace_for_decisions(args) as workspace:
        batch = workspace.decisions.undo(args.id, note=args.note, supersede=args.supersede)
        _print_reversal("Undone", batch, workspace.ledger)


def _run_redo(args: argparse.Namespace) -> None:
    with open_workspace_for_decisions(args) as workspace:
        batch = workspace.decisions.redo(args.id, note=args.note, supersede=args.supersede)
        _print_reversal("Restored", batch, workspace.ledger)


def _print_reversal(action_label: str, batch: str, ledger: Ledger) -> None:
    """List the entries that `batch` reversed, so that the user can check what "last" meant."""
    seqs = ledger.find_seqs_by_id([batch])
    print(f"{action_label}, by batch {batch}:")
    for entry in ledger.read_entries(seqs[:_MAX_REVERSALS_LISTED]):
        print(f"  {entry.format_subject().removeprefix('undo of ')}")
    if (omitted_count := len(seqs) - _MAX_REVERSALS_LISTED) > 0:
        print(f"  and {omitted_count:,} more")


def _run_pairs(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace, show_progress() as job:
        pair_count = workspace.decisions.export_pairs(args.file, job=job)
    print(f"Wrote {args.file} ({format_count(pair_count, 'pair')}).")
