"""`erdesk what-if` and `erdesk runs`: simulate a change, and compare or restore runs."""

import argparse

from erdesk.cli.context import Subparsers, add_command, open_workspace
from erdesk.cli.options import add_limit_option
from erdesk.cli.output import print_json, print_table, show_progress
from erdesk.cli.quality_output import (
    add_ground_truth_option,
    load_ground_truth,
    print_finding,
    print_report_table,
)
from erdesk.errors import RecipeError
lazy from erdesk.quality import Change
lazy from erdesk.quality.experiments.run_comparison import RunComparison
lazy from erdesk.quality.experiments.what_if import WhatIfSettings
lazy from erdesk.recipe.match_rules import RULE_ACTION_LABELS, MatchRule
lazy from erdesk.workspace import Workspace


def add_commands(commands: Subparsers) -> None:
    parser = add_command(
        commands,
        "what-if",
        _run_what_if,
        "preview the effect of a change to the matching rules",
        supports_json=True,
    )
    parser.add_argument(
        "--caution",
        type=float,
        metavar="BITS",
        help="shift the match threshold, from -6 (loose) to 12 (strict)",
    )
    for setting, noun in ("guard", "safety rule"), ("field", "field"):
        for state in "off", "on":
            parser.add_argument(
                f"--{setting}-{state}",
                action="append",
                default=[],
                metavar="NAME",
                help=f"switch a {noun} {state}",
            )
    parser.add_argument(
        "--weight",
        action="append",
        default=[],
        type=_parse_weight,
        metavar="FIELD=X",
        help="multiply its match weight by X",
    )
    for action, summary in ("merge", "always merge"), ("separate", "never merge"):
        parser.add_argument(
            f"--{action}-pattern",
            action="append",
            default=[],
            metavar="PATTERN",
            help=f"add a rule to {summary} this id or name from `erdesk patterns`",
        )
    parser.add_argument(
        "--remove-rule", action="append", default=[], metavar="NAME", help="remove a pattern rule"
    )
    parser.add_argument("--apply", action="store_true", help="then make the change, and resolve")
    add_ground_truth_option(parser)
    add_limit_option(parser)

    parser = add_command(
        commands,
        "runs",
        _run_runs,
        "compare runs, or restore an earlier run's recipe",
        supports_json=True,
    )
    action_group = parser.add_mutually_exclusive_group()
    action_group.add_argument(
        "--compare", nargs=2, type=int, metavar="RUN", help="show how two runs differ"
    )
    action_group.add_argument(
        "--restore", type=int, metavar="RUN", help="resolve again with this run's recipe"
    )
    add_ground_truth_option(parser)
    add_limit_option(parser)


def _parse_weight(text: str) -> tuple[str, float]:
    field, _, multiplier = text.partition("=")
    try:
        return field.strip(), float(multiplier)
    except ValueError:
        raise argparse.ArgumentTypeError(f"“{text}” is not like phone=0.5") from None


def _build_change(workspace: Workspace, args: argparse.Namespace) -> Change:
    rules: dict[str, MatchRule | None] = dict.fromkeys(args.remove_rule)
    for action in RULE_ACTION_LABELS:
        for name in vars(args)[f"{action}_pattern"]:
            rule = workspace.quality.what_if.derive_rule(
                workspace.review.find_pattern(name), action
            )
            if rules.keys() & rule.keys():
                raise RecipeError(f"The pattern “{name}” is given twice.")
            rules |= rule
    return Change(
        caution=args.caution,
        guards=dict.fromkeys(args.guard_off, False) | dict.fromkeys(args.guard_on, True),
        fields=dict.fromkeys(args.field_off, False) | dict.fromkeys(args.field_on, True),
        weights=dict(args.weight),
        rules=rules,
    )


def _run_what_if(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace, show_progress() as job:
        what_if, change = workspace.quality.what_if, _build_change(workspace, args)
        if args.apply and change == Change():
            raise RecipeError("There is nothing to apply. Give a change, such as --caution 2.")
        if change == Change():
            print_settings = print_json if args.json else _print_settings
            print_settings(what_if.get_settings())
            return
        comparison = what_if.try_out(
            change, load_ground_truth(workspace, args), limit=args.limit, job=job
        )
        run = what_if.apply(change, job) if args.apply else None
    _print_comparison(comparison, args)
    if not args.json:
        print(run.summary() if run else "Nothing was changed. Add --apply to make this change.")


def _print_settings(settings: WhatIfSettings) -> None:
    print(
        f"Caution is {settings.caution:g}, which puts the match threshold at "
        f"{settings.match_threshold:g}."
    )
    print_table(
        ["Safety rule", "On", "Meaning"],
        ([guard.name, guard.enabled, guard.label] for guard in settings.guards),
    )
    print_table(
        ["Field", "On", "Weight"],
        ([field.name, field.enabled, f"×{field.weight:g}"] for field in settings.fields),
    )


def _print_comparison(comparison: RunComparison, args: argparse.Namespace) -> None:
    if args.json:
        print_json(comparison)
        return
    print(comparison.format_summary())
    print_finding(comparison)


def _run_runs(args: argparse.Namespace) -> None:
    with open_workspace(args) as workspace:
        runs = workspace.quality.runs
        ground_truth = load_ground_truth(workspace, args)
        if args.compare:
            first, second = args.compare
            _print_comparison(
                runs.compare_runs(first, second, ground_truth, limit=args.limit), args
            )
            return
        if args.restore is not None:
            with show_progress() as job:
                runs.restore_run(args.restore, job)
        print_runs = print_json if args.json else print_report_table
        print_runs(runs.build_run_table(ground_truth, limit=args.limit))
