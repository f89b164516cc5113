"""Times every feature through the API and the command line, to find slow outliers.

    python benchmarks/wide.py 1000 1000000 --only export
    python benchmarks/wide.py 100000 --preset businesses --skew wide --interface api

Each timing starts from a fresh copy of a workspace, so nothing is cached from the one before. The
API's times leave out imports and opening the workspace; a command's are those of a whole process.
`window.py` times the window.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from generate import SKEWS
from wide_features import Feature, iter_features
from workbench import Fixtures

from erdesk import Workspace
from erdesk.cli.main import build_parser
from erdesk.fields.presets import PRESETS

WARM_UP_RECORD_COUNT = 600
WINDOW_COMMANDS = frozenset({"demo", "open"})


def copy_initial_workspace(fixtures: Fixtures, feature: Feature) -> Path:
    return fixtures.copy_workspace(
        getattr(fixtures, f"{feature.initial_state}_directory") if feature.initial_state else None
    )


def time_api(fixtures: Fixtures, feature: Feature) -> tuple[float, float]:
    """Return the wall-clock and CPU seconds of `feature.call_api`."""
    feature.build_arguments()
    with Workspace(copy_initial_workspace(fixtures, feature)) as workspace:
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        feature.call_api(workspace)
        return time.perf_counter() - wall_start, time.process_time() - cpu_start


def time_command(fixtures: Fixtures, feature: Feature) -> tuple[float, float]:
    """Return the wall-clock and CPU seconds of the feature's command."""
    arguments = [*feature.build_arguments(), "-w", copy_initial_workspace(fixtures, feature)]
    wall_start, cpu_start = time.perf_counter(), get_child_cpu_seconds()
    process = subprocess.run(
        [sys.executable, "-m", "erdesk", *map(str, arguments)], capture_output=True, text=True
    )
    if process.returncode:
        raise SystemExit(f"{feature.name}: {process.stderr}")
    return time.perf_counter() - wall_start, get_child_cpu_seconds() - cpu_start


def get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


TIMERS = {"api": time_api, "command": time_command}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("records", type=int, nargs="+", help="one or more sizes")
    parser.add_argument("--preset", choices=PRESETS, default="people")
    parser.add_argument("--skew", choices=SKEWS)
    parser.add_argument("--interface", choices=TIMERS, help="default: both")
    for option in "--only", "--skip":
        parser.add_argument(
            option, action="append", default=[], metavar="WORDS", help="of a feature's name"
        )
    parser.add_argument("--directory", type=Path, help="keep and reuse the fixtures here")
    return parser.parse_args()


def is_selected(feature: Feature, args: argparse.Namespace) -> bool:
    is_included = not args.only or any(text in feature.name for text in args.only)
    return is_included and not any(text in feature.name for text in args.skip)


def print_timings(args: argparse.Namespace, directory: Path) -> None:
    interfaces = [args.interface] if args.interface else list(TIMERS)
    headers = [f"{size:,}: {name} s | CPU s" for size in args.records for name in interfaces]
    print("| Feature |", " | ".join(headers), "|")
    print("|---" * (1 + 2 * len(headers)) + "|")
    warm_up_fixtures, *sized_fixtures = all_fixtures = [
        Fixtures(args.preset, size, directory / f"{args.preset}-{args.skew}-{size}", args.skew)
        for size in (WARM_UP_RECORD_COUNT, *args.records)
    ]
    untimed_commands = build_parser()[1].keys() - WINDOW_COMMANDS
    for warm_up, *sized_features in zip(*map(iter_features, all_fixtures), strict=True):
        if not is_selected(warm_up, args):
            continue
        untimed_commands.discard(warm_up.build_arguments()[0])
        time_api(warm_up_fixtures, warm_up)
        cells = [
            f"{seconds:.2f}"
            for fixtures, feature in zip(sized_fixtures, sized_features, strict=True)
            for name in interfaces
            for seconds in TIMERS[name](fixtures, feature)
        ]
        print("|", " | ".join([warm_up.name, *cells]), "|", flush=True)
    if untimed_commands and not (args.only or args.skip):
        print("Commands without a timing:", *sorted(untimed_commands))


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as temp_directory:
        print_timings(args, args.directory or Path(temp_directory))


if __name__ == "__main__":
    main()
