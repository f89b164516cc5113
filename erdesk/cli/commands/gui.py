"""`erdesk open`: open the window."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from threading import Thread

from erdesk.cli.context import Subparsers, add_command
from erdesk.errors import ErdeskError
lazy from erdesk.ui.application import run_application
lazy from erdesk.ui.display_check import find_display_problem
lazy from erdesk.workspace import Workspace


def add_commands(commands: Subparsers) -> None:
    summary = "open the window, on files, a workspace or a review pack"
    parser = add_command(commands, "open", _run_open, summary, needs_workspace=False)
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="files to import, a workspace or a review pack",
    )


def _run_open(args: argparse.Namespace) -> None:
    for path in args.paths:
        if not path.exists():
            raise ErdeskError(f"{path}: there is no such file or workspace.")
    # Import the core while a subprocess checks that Qt can start.
    import_thread = Thread(target=lambda: Workspace)  # Reading the name triggers its lazy import.
    import_thread.start()
    problem = find_display_problem()
    import_thread.join()
    if problem:
        raise ErdeskError(problem)
    open_window(args.paths)


def open_window(paths: Sequence[Path]) -> None:
    """Run the window until it closes. Call `find_display_problem` first."""
    run_application(paths)
