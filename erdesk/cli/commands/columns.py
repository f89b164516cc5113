"""`erdesk columns`: show, choose and order the columns of the cleaned file."""

import argparse

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.output import print_json, print_table
from erdesk.errors import RecipeError


def add_commands(commands: Subparsers) -> None:
    summary = "choose and order the columns of the cleaned file"
    parser = add_command(commands, "columns", _run_columns, summary, supports_json=True)
    parser.add_argument("names", nargs="*", metavar="COLUMN", help="the columns after entity_id")
    preset_group = parser.add_mutually_exclusive_group()
    preset_group.add_argument("--main", action="store_true", help="the mapped fields and the keys")
    preset_group.add_argument("--all", action="store_true", help="every column (the default)")


def _run_columns(args: argparse.Namespace) -> None:
    if args.all and args.names:
        raise RecipeError("--all selects every column, so it takes no column names.")
    with open_workspace(args) as workspace:
        rules = workspace.outputs.rules
        if args.names or args.main or args.all:
            rules.choose_columns([*(rules.get_cleaned_layout().main * args.main), *args.names])
        layout = rules.get_cleaned_layout()
    if args.json:
        print_json({"selected": layout.selected, "available": layout.available})
    else:
        names = dict.fromkeys([*layout.selected, *layout.available])
        print_table(("Column", "Written"), [(name, name in layout.selected) for name in names])
