"""`erdesk pack`: export cases as a review pack."""

import argparse
from pathlib import Path

from erdesk.cli.commands.review import add_filter_options, list_filtered_case_ids
from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.options import add_limit_option, parse_non_negative_int
from erdesk.cli.output import show_progress
lazy from erdesk.common.formatting import format_count
lazy from erdesk.review.pack import PACK_SUFFIX


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands, "pack", _run_pack, "export cases as a review pack for a colleague"
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="the pack to write (.erpack)")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="by default, the first open ones")
    add_limit_option(parser, default=200)
    parser.add_argument(
        "--skip",
        type=parse_non_negative_int,
        default=0,
        metavar="N",
        help="skip this many cases of the queue",
    )
    add_filter_options(parser)


def _run_pack(args: argparse.Namespace) -> None:
    path = args.file if args.file.suffix else args.file.with_suffix(PACK_SUFFIX)
    with open_workspace(args) as workspace, show_progress() as job:
        case_ids = args.cases or list_filtered_case_ids(workspace.review, args).slice(
            args.skip, args.limit
        )
        case_count = workspace.decisions.export_pack(path, case_ids, job=job)
    print(
        f"Wrote {path} ({format_count(case_count, 'case')}). When it comes back, "
        "pass it to `erdesk decide`."
    )
