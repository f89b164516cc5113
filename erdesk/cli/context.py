"""Register commands and open their workspace."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from erdesk.cli.output import print_notes, show_progress
from erdesk.errors import DecisionError
lazy from erdesk.review.decisions.conflicts import Contradiction
lazy from erdesk.workspace import Workspace

type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]


def add_command(
    commands: Subparsers,
    name: str,
    run: Callable[[argparse.Namespace], None],
    summary: str,
    *,
    needs_workspace: bool = True,
    supports_json: bool = False,
) -> argparse.ArgumentParser:
    """Add the command `name`, handled by `run`, with the `--workspace` and `--json` options."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    if needs_workspace:
        parser.add_argument(
            "-w",
            "--workspace",
            type=Path,
            required=True,
            metavar="DIR",
            help="the workspace directory",
        )
    if supports_json:
        parser.add_argument("--json", action="store_true", help="print JSON, not tables")
    return parser


@contextmanager
def open_workspace(args: argparse.Namespace, *, create: bool = False) -> Iterator[Workspace]:
    """Open `args.workspace`, print its notes, and apply the `--reviewer` option."""
    with show_progress() as job:
        workspace = Workspace(args.workspace, create=create, job=job)
    with workspace:
        print_notes(workspace.resolver.notes)
        if reviewer := vars(args).get("reviewer"):
            workspace.ledger.reviewer = reviewer
        yield workspace


@contextmanager
def open_workspace_for_decisions(args: argparse.Namespace) -> Iterator[Workspace]:
    """Like `open_workspace`, but suggest `--supersede` when a decision causes a conflict."""
    try:
        with open_workspace(args) as workspace:
            yield workspace
    except Contradiction as error:
        raise DecisionError(
            f"{error}\nNothing was recorded. To replace the earlier decisions, add --supersede."
        ) from error


def print_recorded(batch: str, description: str = "the decision") -> None:
    print(f"Recorded {description}. The batch, for `erdesk undo`, is {batch}.")
