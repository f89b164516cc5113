"""The entry point: parse arguments, run one command, and report errors as one message."""

import argparse
import gc
import io
import logging
import os
import sys
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path
lazy from importlib.metadata import version

from erdesk.cli.commands import (
    audience,
    audit,
    columns,
    decide,
    demo,
    employers,
    entities,
    erase,
    export,
    gui,
    history,
    ledger,
    match,
    merge_plan,
    opinions,
    pack,
    patterns,
    quality,
    recipe,
    resolve,
    review,
    sources,
    standardise,
    what_if,
)
from erdesk.cli.consoleless import run_without_console
from erdesk.cli.overview import DESCRIPTION, format_command_list
from erdesk.errors import ErdeskError
lazy from erdesk.common.formatting import format_invalid_choice

_INTERRUPTED_EXIT_STATUS = 130  # 128 + SIGINT
_GC_ALLOCATION_THRESHOLD = 50_000  # Imports would otherwise trigger many futile collections.

_COMMAND_REGISTRARS = (
    audience.add_commands,
    audit.add_commands,
    columns.add_commands,
    decide.add_commands,
    demo.add_commands,
    employers.add_commands,
    entities.add_commands,
    erase.add_commands,
    export.add_commands,
    history.add_commands,
    ledger.add_commands,
    match.add_commands,
    merge_plan.add_commands,
    opinions.add_commands,
    pack.add_commands,
    patterns.add_commands,
    quality.add_commands,
    recipe.add_commands,
    resolve.add_commands,
    review.add_commands,
    sources.add_commands,
    standardise.add_commands,
    what_if.add_commands,
    gui.add_commands,
)


@cache
def build_parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Return the top-level parser, and each command's parser by name."""
    parser = argparse.ArgumentParser(
        prog="erdesk",
        usage="%(prog)s [--version] [COMMAND | FILE... | WORKSPACE]",
        description=DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(prog="erdesk", metavar="COMMAND", help=argparse.SUPPRESS)
    for add_commands in _COMMAND_REGISTRARS:
        add_commands(commands)
    parser.epilog = format_command_list(commands.choices)
    return parser, commands.choices


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    """Parse `arguments`. If they do not start with a command, the command is `open`."""
    parser, commands = build_parser()
    first_argument = arguments[0] if arguments else ""
    if first_argument == "recipe" and arguments[1:2] in (["-w"], ["--workspace"]):
        arguments = [first_argument, "show", *arguments[1:]]
    if first_argument in commands and commands[first_argument].get_default("run"):
        # Allow positional arguments before and after the options.
        return commands[first_argument].parse_intermixed_args(arguments[1:])
    if first_argument in commands or first_argument.startswith("-"):
        return parser.parse_args(arguments)
    if first_argument.replace("-", "").isalpha() and not Path(first_argument).exists():
        parser.error(
            format_invalid_choice(
                first_argument, sorted(commands), "a command, a file or a workspace"
            )
        )
    return parser.parse_args(["open", *arguments])


class _NoteHandler(logging.Handler):
    """Prints the core's warnings to the current stderr, which a progress bar may have replaced."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"Note: {record.getMessage()}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments` (by default `sys.argv`), and return the exit status."""
    logging.getLogger("erdesk").addHandler(handler := _NoteHandler(logging.WARNING))
    try:
        if sys.stderr:
            return _run_command(arguments)
        return run_without_console(lambda: _run_command(arguments))
    finally:
        logging.getLogger("erdesk").removeHandler(handler)


def _run_command(arguments: Sequence[str] | None) -> int:
    if sys.platform == "linux":
        # Arrow's default allocator retains freed memory that NumPy could use, and is no faster.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # The matrices are small, and idle BLAS threads spin on the cores that the pipeline needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # The console encoding may not be Unicode.
            stream.reconfigure(errors="backslashreplace")
    args = _parse_arguments(list(sys.argv[1:] if arguments is None else arguments))
    if vars(args).get("version"):
        print("erdesk", version("erdesk"))
        return 0
    try:
        args.run(args)
    except ErdeskError as error:
        return _report_error(str(error))
    except BrokenPipeError:
        return 1
    except OSError as error:
        # For a failed rename, report the destination instead of the temporary file.
        name = error.filename2 or error.filename
        return _report_error(f"{name}: {error.strerror}" if name else error.strerror or str(error))
    except MemoryError:
        return _report_error("There is not enough memory for this. The last good result is kept.")
    except KeyboardInterrupt:
        return _report_error("Stopped. The last good result is kept.", _INTERRUPTED_EXIT_STATUS)
    except Exception as error:
        if arguments is not None or sys.flags.dev_mode:  # API callers need the traceback.
            raise
        return _report_error(_format_unexpected_error(error))
    return 0


def _format_unexpected_error(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    location = f"{Path(frame.filename).name}:{frame.lineno}"
    return (
        f"Something unexpected went wrong, at {location} ({cause}). "
        "Saved decisions are safe. For the details, run this again with PYTHONDEVMODE=1."
    )


def _report_error(message: str, status: int = 1) -> int:
    print(f"erdesk: {message}", file=sys.stderr)
    return status
