"""`erdesk employers`: link people to a workspace of businesses, and decide uncertain links."""

import argparse
from pathlib import Path

from erdesk.cli.context import Subparsers, add_command, open_workspace, print_recorded
from erdesk.cli.options import add_note_option, add_paging_options, add_reviewer_option
from erdesk.cli.output import print_json, print_table, show_progress
from erdesk.cli.serialisation import to_dict
lazy from erdesk.outputs.employers.service import EmployerService

_MAX_BUSINESSES_LISTED = 3


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands, "employers", _run_employers, "link people to businesses", supports_json=True
    )
    action_group = parser.add_mutually_exclusive_group()
    action_group.add_argument("--link", type=Path, metavar="DIR", help="a workspace of businesses")
    action_group.add_argument(
        "--unlink", action="store_true", help="remove the link to the businesses"
    )
    action_group.add_argument(
        "--decide",
        nargs=2,
        metavar=("CASE", "VERDICT"),
        help="works_at, not_held, no_job, insufficient",
    )
    parser.add_argument(
        "--business", default="", metavar="ID", help="with works_at: the entity id of the employer"
    )
    add_note_option(parser)
    add_reviewer_option(parser)
    parser.add_argument(
        "--state", default="open", help="open, insufficient, linked, to_create, no_job"
    )
    add_paging_options(parser)


def _run_employers(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        employers = workspace.outputs.employers
        if args.unlink:
            employers.unlink_businesses()
            print("The businesses are no longer linked.")
        elif args.decide:
            case_id, verdict = args.decide
            print_recorded(employers.decide_case(case_id, verdict, args.business, args.note))
        else:
            if args.link:
                with show_progress() as job:
                    workspace.link_employers(args.link, job=job)
            _print_employers(args, employers)


def _print_employers(args: argparse.Namespace, employers: EmployerService) -> None:
    employer_rows = employers.list_employers(args.state, args.offset, args.limit)
    link_report = employers.get_link_report()
    assert link_report is not None
    if args.json:
        print_json(to_dict(link_report) | {"employers": employer_rows})
        return
    rows = (
        (
            employer.case_id,
            employer.name,
            employer.person_count,
            employer.wording,
            "; ".join(map(str, employer.get_options()[:_MAX_BUSINESSES_LISTED])),
        )
        for employer in employer_rows
    )
    print_table(("Case", "Employer", "People", "Wording", "Business"), rows)
    print(link_report.summary())
