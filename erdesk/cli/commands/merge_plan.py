"""`erdesk merge-plan` and `survivor`."""

import argparse

from erdesk.cli.context import Subparsers, add_command, open_workspace, print_recorded
from erdesk.cli.options import (
    RECORD_HELP,
    add_note_option,
    add_paging_options,
    add_reviewer_option,
)
from erdesk.cli.output import print_json, print_notes, print_table
from erdesk.errors import ErdeskError
lazy from erdesk.outputs.merging.listing import MergeGroupRow
lazy from erdesk.outputs.merging.summary import MergeSummary, iter_missing_key_notes


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands,
        "merge-plan",
        _run_merge_plan,
        "show or set how each source's duplicates are merged",
        supports_json=True,
    )
    parser.add_argument("source", nargs="?", help="list this source's groups too")
    parser.add_argument(
        "--keep", metavar="RULE", help="the survivor: newest, oldest, fullest, greatest or least"
    )
    parser.add_argument("--column", help="the column that greatest and least compare")
    parser.add_argument(
        "--other-sources",
        action=argparse.BooleanOptionalAction,
        help="fill gaps from the other sources too",
    )
    add_paging_options(parser)

    parser = add_command(commands, "survivor", _run_survivor, "choose a surviving record by hand")
    parser.add_argument("record", metavar="RECORD", help=RECORD_HELP)
    parser.add_argument(
        "--clear", action="store_true", help="remove the manual choice in this record's group"
    )
    add_note_option(parser)
    add_reviewer_option(parser)


def _run_merge_plan(args: argparse.Namespace) -> None:
    has_changes = bool(args.keep or args.column) or args.other_sources is not None
    if has_changes and not args.source:
        raise ErdeskError("--keep, --column and --other-sources need a SOURCE to apply to.")
    with open_workspace(args) as workspace:
        workspace.apply_pending_decisions()
        merge_plan = workspace.outputs.merge_plan
        if has_changes:
            merge_plan.configure_source(
                args.source, args.keep, args.column, other_sources=args.other_sources
            )
        if args.source:
            summaries = [merge_plan.get_summary(args.source)]
            groups = merge_plan.list_groups(args.source).read_page(args.offset, args.limit)
        else:
            summaries, groups = merge_plan.list_summaries(), []
    print_notes(iter_missing_key_notes(summaries))
    if args.json:
        print_json(
            {
                "sources": [_serialise_summary(summary) for summary in summaries],
                "groups": [_serialise_group(group) for group in groups],
            }
        )
        return
    _print_summaries(summaries)
    if groups:
        headers = "Entity", "Name", "Records", "Survivor", "By hand"
        print_table(headers, (list(_serialise_group(group).values()) for group in groups))


def _print_summaries(summaries: list[MergeSummary]) -> None:
    headers = (
        *("Source", "Key", "Keeps", "Other sources", "Records"),
        *("Groups", "Merged away", "Groups left out", "Unusable records"),
    )
    rows = (
        (
            *(summary.source, summary.key_column, summary.describe_rule()),
            *(summary.settings.other_sources, summary.record_count, summary.group_count),
            *(summary.merged_away_count, summary.open_group_count, summary.unusable_record_count),
        )
        for summary in summaries
    )
    print_table(headers, rows)


def _serialise_summary(summary: MergeSummary) -> dict[str, object]:
    return {
        "source": summary.source,
        "key": summary.key_column,
        "survivor": summary.settings.survivor,
        "column": summary.settings.column,
        "other_sources": summary.settings.other_sources,
        "records": summary.record_count,
        "groups": summary.group_count,
        "merged_away": summary.merged_away_count,
        "open_groups": summary.open_group_count,
        "unusable_records": summary.unusable_record_count,
    }


def _serialise_group(group: MergeGroupRow) -> dict[str, object]:
    return {
        "entity_id": group.entity_id,
        "name": group.name,
        "records": group.record_count,
        "survivor_key": group.survivor_key,
        "chosen": group.is_chosen,
    }


def _run_survivor(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        workspace.apply_pending_decisions()
        merge_plan, ref = workspace.outputs.merge_plan, workspace.review.find_ref(args.record)
        batch = (
            merge_plan.clear_survivor(ref)
            if args.clear
            else merge_plan.choose_survivor(ref, args.note)
        )
    print_recorded(batch)
