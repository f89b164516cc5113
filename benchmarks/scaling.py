"""Times the operations whose cost must not grow with reloads, files or cases.

    python benchmarks/scaling.py build/scaling [SCENARIO...]

Each row compares two commands, run as whole processes, in CPU seconds. The inputs are generated
in the directory, and reused if they are already there.
"""

import argparse
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import numpy as np
from speed_inputs import generate_flat_people, split_last_rows

from erdesk import Workspace

ROW_COUNT = 20_000
CHANGED_ROWS_PER_RELOAD = 200
FILE_COUNT = 100
PACK_CASE_COUNT = 6_000
PACK_RECORD_COUNT = 200_000
APPENDED_FRACTION = 3 / 70

type Comparison = tuple[str, float, float]
"""A label, the reference time and the measured time."""


def time_command(*arguments: object) -> float:
    """Return the CPU seconds of `erdesk` with `arguments`."""
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "erdesk", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def read_people_lines(directory: Path, row_count: int) -> list[str]:
    """Return the header and the rows of a generated CSV file."""
    if not (path := directory / f"people {row_count}" / "records.csv").exists():
        generate_flat_people(row_count, path.parent)
    return path.read_text("utf-8").splitlines()


def write_lines(path: Path, *lines: str) -> Path:
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def clear_directory(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    return path


def build_reloaded_workspaces(directory: Path, load_count: int, *, is_redated: bool) -> None:
    """Load a list repeatedly. Each reload replaces 1% of the rows and changes 1% of the answers.

    With `is_redated`, every row also changes, as its only date is that of the export. After the
    first and the last load, the workspace is copied together with the file of its next reload.
    """
    line_count = ROW_COUNT + load_count * CHANGED_ROWS_PER_RELOAD
    header, *lines = read_people_lines(directory.parent, line_count)
    header += ",email_opt_in," + ("last_modified" if is_redated else "consent_date")
    generator = np.random.default_rng(0)
    answers = generator.choice(["yes", "no", ""], len(lines), p=[0.6, 0.3, 0.1])
    dates = np.datetime64("2018-01-01") + generator.integers(1000, size=len(lines)).astype("m8[D]")
    clear_directory(directory).mkdir()
    for number in range(load_count + 1):
        changed = generator.choice(len(lines), CHANGED_ROWS_PER_RELOAD)
        answers[changed] = generator.choice(["yes", "no"], len(changed))
        export_date = np.datetime64("2021-01-01") + np.timedelta64(30 * number, "D")
        dates[slice(None) if is_redated else changed] = export_date
        start = number * CHANGED_ROWS_PER_RELOAD
        rows = (f"{lines[i]},{answers[i]},{dates[i]}" for i in range(start, start + ROW_COUNT))
        path = write_lines(directory / "list.csv", header, *rows)
        if number in (1, load_count):
            shutil.copy(path, directory / f"{number} loads.csv")
            shutil.copytree(directory / "reloading", directory / f"{number} loads")
        if number < load_count:
            with Workspace(directory / "reloading") as workspace:
                workspace.load(path, preset="people", key="id")
                workspace.resolve()


def compare_reloads(directory: Path, load_count: int, *, is_redated: bool) -> Iterator[Comparison]:
    directory /= "redated" if is_redated else "reloads"
    if not (directory / f"{load_count} loads").exists():
        build_reloaded_workspaces(directory, load_count, is_redated=is_redated)
    times: dict[str, list[float]] = {"export": [], "audience": [], "resolve": []}
    for name in "1 loads", f"{load_count} loads":
        workspace = shutil.copytree(directory / name, clear_directory(directory / "copy"))
        arguments = {
            "export": ["--out", clear_directory(directory / "out")],
            "resolve": [directory / f"{name}.csv", "--source", "list"],
        }
        for command, seconds in times.items():
            seconds.append(time_command(command, "-w", workspace, *arguments.get(command, ())))
    loads = f"{load_count} loads" + " that change every row" * is_redated
    for command, (first_time, last_time) in times.items():
        yield f"{command} after {loads}, against 1", first_time, last_time


def time_window_import(workspace: Path, paths: list[Path]) -> float:
    script = Path(__file__).with_name("window_import.py")
    return float(subprocess.check_output([sys.executable, script, workspace, *paths]))


def compare_files(directory: Path) -> Iterator[Comparison]:
    header, *lines = read_people_lines(directory, ROW_COUNT)
    times, window_times, workspace = [], [], directory / "files"
    for file_count in 1, FILE_COUNT:
        paths = [
            write_lines(directory / f"branch {number}.csv", header, *batch)
            for number, batch in enumerate(batched(lines, ROW_COUNT // file_count, strict=True))
        ]
        times.append(time_command("resolve", *paths, "-w", clear_directory(workspace)))
        window_times.append(time_window_import(clear_directory(workspace), paths))
    yield f"{FILE_COUNT} files, against 1", *times
    yield f"{FILE_COUNT} files in the window, against 1", *window_times


def compare_pack(directory: Path) -> Iterator[Comparison]:
    path = write_lines(directory / "pack.csv", *read_people_lines(directory, PACK_RECORD_COUNT))
    workspace = clear_directory(directory / "pack")
    resolve_time = time_command("resolve", path, "-w", workspace)
    (pack_path := directory / "cases.erpack").unlink(missing_ok=True)
    pack_time = time_command("pack", pack_path, "-w", workspace, "--limit", PACK_CASE_COUNT)
    yield f"a pack of up to {PACK_CASE_COUNT:,} cases, against resolving", resolve_time, pack_time


def compare_append(directory: Path, record_count: int) -> Iterator[Comparison]:
    appended_count = round(record_count * APPENDED_FRACTION)
    lines = read_people_lines(directory, record_count + appended_count)
    path = write_lines(directory / "first.csv", *lines)
    appended_path = split_last_rows(path, appended_count)
    workspace = clear_directory(directory / "append")
    times = [time_command("resolve", file, "-w", workspace) for file in (path, appended_path)]
    yield f"appending {appended_count:,} rows, against the first {record_count:,}", *times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("scenarios", nargs="*", help="reloads, redated, files, pack or append")
    parser.add_argument("--records", type=int, default=700_000, help="the rows before appending")
    parser.add_argument("--loads", type=int, default=50, help="how often the list is loaded")
    args = parser.parse_args()
    args.directory.mkdir(parents=True, exist_ok=True)
    comparisons = {
        "reloads": compare_reloads(args.directory, args.loads, is_redated=False),
        "redated": compare_reloads(args.directory, args.loads, is_redated=True),
        "files": compare_files(args.directory),
        "pack": compare_pack(args.directory),
        "append": compare_append(args.directory, args.records),
    }
    print("| Operation | Reference | Measured | Ratio |\n|---|---|---|---|")
    for scenario in args.scenarios or comparisons:
        for label, reference, measured in comparisons[scenario]:
            print(f"| {label} | {reference:.1f} | {measured:.1f} | {measured / reference:.2f} |")


if __name__ == "__main__":
    main()
