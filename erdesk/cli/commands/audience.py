"""`erdesk audience`: list the contactable entities, and the reasons for exclusions."""

import argparse
from typing import Any

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.options import add_paging_options
from erdesk.cli.output import print_json, print_notes, print_table
from erdesk.cli.serialisation import to_dict
from erdesk.errors import ErdeskError
lazy from erdesk.outputs.audiences.service import AudienceService
lazy from erdesk.recipe.outputs import Audience

_CONDITION_METAVAR = ("COLUMN TEST", "VALUE")


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands,
        "audience",
        _run_audience,
        "count, list or save the people who may be contacted",
        supports_json=True,
    )
    parser.add_argument(
        "name", nargs="?", default="everyone", help="a saved audience, or a new one"
    )
    for option, help_text in ("--in", "has a record in"), ("--not-in", "has no record in"):
        parser.add_argument(
            option, action="append", default=[], metavar="SOURCE", help=help_text + " it"
        )
    for option, help_text in (
        (
            "--where",
            "has a record that meets TEST: is, is_not, contains, at_least, at_most, filled, blank",
        ),
        ("--unless", "has no record that meets TEST"),
        ("--where-cleaned", "its cleaned value meets TEST"),
        ("--unless-cleaned", "its cleaned value does not meet TEST"),
    ):
        parser.add_argument(
            option,
            action="append",
            nargs="+",
            default=[],
            metavar=_CONDITION_METAVAR,
            help=help_text,
        )
    parser.add_argument(
        "--one-per-household",
        action="store_true",
        help="include only the member of each household who opted in last",
    )
    parser.add_argument(
        "--channel",
        choices=("email", "phone", "post"),
        help="include only those who can be reached this way",
    )
    action_group = parser.add_mutually_exclusive_group()
    action_group.add_argument(
        "--save", action="store_true", help="save it, and include it in exports"
    )
    action_group.add_argument("--remove", action="store_true", help="delete the saved audience")
    action_group.add_argument("--list", action="store_true", help="list the saved audiences")
    action_group.add_argument(
        "--why", metavar="ID", help="say why this entity is included or held back"
    )
    action_group.add_argument(
        "--show",
        nargs="?",
        const="",
        metavar="STAGE",
        help="list those included, or those held back at STAGE",
    )
    add_paging_options(parser)


def _run_audience(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        audiences = workspace.outputs.audiences
        custom_audience = _parse_audience(args)
        audience = custom_audience or args.name
        if args.remove:
            audiences.remove(args.name)
            print(f"Removed the audience “{args.name}”.")
        elif args.list:
            _print_audiences(args, audiences)
        elif args.why:
            reason = audiences.get_exclusion_reason(args.why, audience)
            _print_message_or_json(
                args, {"held_back": bool(reason), "reason": reason}, reason or "In the audience"
            )
        elif args.show is not None:
            rows = audiences.list_contacts(audience, args.show, args.offset, args.limit)
            labels = audiences.get_column_labels()
            _print_table_or_json(
                args, rows, [*labels.values()], [[row[name] for name in labels] for row in rows]
            )
        else:
            _print_funnel(args, audiences, custom_audience)


def _parse_audience(args: argparse.Namespace) -> Audience | None:
    """Return the audience that the options define, or None if they define none."""

    def build_conditions(
        sources: list[str], raw_conditions: list[list[str]], cleaned_conditions: list[list[str]]
    ) -> list[object]:
        return [
            *({"source": name} for name in sources),
            *(_parse_condition(arguments, cleaned=False) for arguments in raw_conditions),
            *(_parse_condition(arguments, cleaned=True) for arguments in cleaned_conditions),
        ]

    settings = {
        "include": build_conditions(vars(args)["in"], args.where, args.where_cleaned),
        "exclude": build_conditions(args.not_in, args.unless, args.unless_cleaned),
        "one_per_household": args.one_per_household,
        "channel": args.channel,
    }
    return Audience.from_values(settings) if any(settings.values()) else None


def _parse_condition(arguments: list[str], *, cleaned: bool) -> dict[str, object]:
    """Parse `arguments` of the form COLUMN TEST [VALUE...]."""
    if len(arguments) < 2:
        raise ErdeskError(f"“{arguments[0]}” needs a test, as in: {arguments[0]} is VALUE")
    return {
        "column": arguments[0],
        "test": arguments[1],
        "value": " ".join(arguments[2:]),
        "cleaned": cleaned,
    }


def _print_audiences(args: argparse.Namespace, audiences: AudienceService) -> None:
    saved_audiences = audiences.list_audiences()
    rows = (
        [[name, audiences.compute_funnel(name).size] for name in saved_audiences]
        if not args.json
        else []
    )
    _print_table_or_json(args, saved_audiences, ["Audience", "Size"], rows)


def _print_funnel(
    args: argparse.Namespace, audiences: AudienceService, custom_audience: Audience | None
) -> None:
    if args.save and not custom_audience:
        raise ErdeskError("There is nothing to save. Give a condition, such as --in SOURCE.")
    if args.save and custom_audience:
        funnel = audiences.save(args.name, custom_audience)
    else:
        funnel = audiences.compute_funnel(custom_audience or args.name)
    print_notes(funnel.notes)
    rows: list[list[object]] = [["", "All entities", None, funnel.entity_count]]
    rows += [
        [stage.name, stage.reason, stage.excluded_count, stage.remaining_count]
        for stage in funnel.stages
    ]
    _print_table_or_json(
        args,
        to_dict(funnel) | {"size": funnel.size},
        ["Stage", "Reason", "Excluded", "Remaining"],
        rows,
    )
    if not args.json:
        print(f"{funnel.size:,} may be contacted by {funnel.channel}.")


def _print_message_or_json(args: argparse.Namespace, data: object, message: str) -> None:
    if args.json:
        print_json(data)
    else:
        print(f"{message}.")


def _print_table_or_json(
    args: argparse.Namespace, data: object, headers: list[str], rows: list[list[Any]]
) -> None:
    if args.json:
        print_json(data)
    else:
        print_table(headers, rows)
