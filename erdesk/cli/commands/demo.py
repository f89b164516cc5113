"""`erdesk demo`: resolve a bundled sample, and open or export it."""

import argparse
import os
from pathlib import Path

from erdesk.cli.commands.export import add_export_options, run_export
from erdesk.cli.commands.gui import open_window
from erdesk.cli.context import Subparsers, add_command
from erdesk.cli.output import print_notes, show_progress
from erdesk.sample_data import DEFAULT_SAMPLE, SAMPLES
lazy from erdesk.demo import prepare_sample
lazy from erdesk.ui.display_check import find_display_problem

_HEADLESS_QT_PLATFORMS = ("offscreen", "minimal")


def add_commands(commands: Subparsers) -> None:
    summary = "resolve a bundled sample and open it; with no display, export it"
    parser = add_command(commands, "demo", _run_demo, summary, needs_workspace=False)
    parser.add_argument(
        "name",
        nargs="?",
        default=DEFAULT_SAMPLE,
        metavar="NAME",
        help=f"one of {', '.join(SAMPLES)}",
    )
    parser.add_argument(
        "-w",
        "--workspace",
        type=Path,
        metavar="DIR",
        help="keep the workspace here, not in your user data directory",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="export here, and open no window")
    add_export_options(parser)


def _run_demo(args: argparse.Namespace) -> None:
    with show_progress() as job:
        workspace = prepare_sample(args.name, args.workspace, job)
    with workspace:
        print(f"{SAMPLES[args.name].title}, in {workspace.directory}")
        print(workspace.resolver.result.run.summary(), flush=True)
        if not args.out and (problem := _find_window_problem()):
            print_notes([problem])
            args.out = Path("erdesk-demo", args.name)
        if args.out:
            run_export(workspace, args)
            return
    open_window([workspace.directory])


def _find_window_problem() -> str | None:
    """Return the reason that no window can be shown, or None."""
    if os.environ.get("QT_QPA_PLATFORM", "").startswith(_HEADLESS_QT_PLATFORMS):
        return "QT_QPA_PLATFORM is set so that no window can be seen."
    return find_display_problem()
