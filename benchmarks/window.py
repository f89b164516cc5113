"""Times the real window: keys, search, reopening, stalls during work, and Cancel.

    python benchmarks/generate.py people 1000000 build/people_1m
    python benchmarks/window.py build/people_1m

Without a display, set QT_QPA_PLATFORM=offscreen. The widgets are still painted.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtTest import QTest

from erdesk.errors import CancelledError
from erdesk.review.learning import ANSWERS_PER_LEARNING_STEP
from erdesk.ui.application import create_application
from erdesk.ui.framework.session import Session
from erdesk.ui.review.page import ReviewPage
from erdesk.ui.review.search_dialog import SearchDialog
from erdesk.ui.shell.window import MainWindow

FRAME_INTERVAL_MS = 33
VERDICT_KEYS = Qt.Key.Key_K, Qt.Key.Key_S, Qt.Key.Key_I

# Runs the real command, patched to exit once the first case is painted.
REOPEN_SCRIPT = """
import os, sys
from importlib import import_module

import erdesk.cli.commands.gui as command

def open_window(paths, open_original=command.open_window):
    from PySide6.QtCore import QTimer
    def exit_after_paint(*_):
        QTimer.singleShot(0, lambda: os._exit(0))
    import_module("erdesk.ui.review.case_panel").CasePanel.paintEvent = exit_after_paint
    summary_page = import_module("erdesk.ui.review.summary.page").SummaryPage
    summary_page.refresh = lambda page: QTimer.singleShot(0, page.start_review)
    open_original(paths)

command.open_window = open_window
import_module("erdesk.cli.main").main(sys.argv[1:])
"""


def process_events(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def wait_until(condition: Callable[[], object]) -> None:
    while not condition():
        process_events(1)


def print_timings(name: str, seconds: list[float], target: str, stages: Sequence[str] = ()) -> None:
    """Print the median, 95th percentile and maximum of `seconds`, in milliseconds."""
    percentiles = "".join(
        f"{ms:>8.0f}" for ms in np.percentile(np.array(seconds) * 1000, [50, 95, 100])
    )
    worst_stage = f"; worst in “{stages[np.argmax(seconds)]}”" if stages else ""
    print(f"{name:<36}{len(seconds):>6}{percentiles}   {target}{worst_stage}", flush=True)


def measure_stalls(window: MainWindow, name: str) -> None:
    """Print the delays between frames while repainting until the session is idle."""
    gaps, stages, previous_time = [], [], time.perf_counter()
    while not window.session.is_idle:
        stages.append(window.progress_panel.stage_label.text())
        window.repaint()
        process_events(FRAME_INTERVAL_MS)
        gaps.append(time.perf_counter() - previous_time - FRAME_INTERVAL_MS / 1000)
        previous_time = time.perf_counter()
    print_timings(f"stall during {name}", gaps, "all under 100", stages)


def press_verdict_key(window: MainWindow, page: ReviewPage, key: Qt.Key) -> None:
    """Press `key`, and return once the next case is painted and pending events are handled."""
    previous_draft = page.case_panel.draft
    QTest.keyClick(window.focusWidget(), key)
    wait_until(lambda: page.case_panel.draft is not previous_draft)
    process_events(0)


def measure_key_latency(
    window: MainWindow, page: ReviewPage, verdict_count: int, pause_ms: int
) -> list[float]:
    """Return the seconds from each verdict key press until the next case is painted."""
    durations = []
    for index in range(verdict_count):
        process_events(pause_ms)
        start_time = time.perf_counter()
        press_verdict_key(window, page, VERDICT_KEYS[index % len(VERDICT_KEYS)])
        durations.append(time.perf_counter() - start_time)
    wait_until(lambda: window.session.is_idle)
    return durations


def measure_searches(window: MainWindow, page: ReviewPage) -> tuple[float, list[float]]:
    """Return the durations of the first search, which builds the index, and of later ones."""
    records = page.case_panel.draft.case.records
    texts = [
        text[:length]
        for record in records
        for text in record.values.values()
        for length in (1, 3, 7, 40)
    ]
    dialog, durations = SearchDialog(window, window.session), []
    dialog.open()
    for text in ["no such value", *dict.fromkeys(texts)]:
        start_time = time.perf_counter()
        dialog.search_box.search_requested.emit(text)
        wait_until(lambda: all(task.key is not dialog for task in window.session.reader_pool.tasks))
        process_events(0)
        durations.append(time.perf_counter() - start_time)
    dialog.reject()
    return durations[0], durations[1:]


def measure_cancellation(window: MainWindow) -> None:
    """Print the cancellation latency of a first run at several progress fractions."""
    session, durations, stages, progress_values = window.session, [], [], []
    session.writer_pool.progress_changed.connect(
        lambda _, progress: progress_values.append(progress)
    )
    for fraction in 0.0, 0.15, 0.3, 0.45, 0.6, 0.75:
        progress_values.clear()
        session.resolve()
        wait_until(
            lambda fraction=fraction: (
                session.is_idle or (progress_values and progress_values[-1] >= fraction)
            )
        )
        stages.append(window.progress_panel.stage_label.text())
        start_time = time.perf_counter()
        window.progress_panel.cancel_button.click()
        wait_until(lambda: not session.writer_pool.tasks)
        durations.append(time.perf_counter() - start_time)
    print_timings("cancel", durations, "under 1,000", stages)


def measure_reopen(directory: Path) -> float:
    environment = os.environ | {"XDG_CONFIG_HOME": str(directory.parent)}
    start_time = time.perf_counter()
    subprocess.run(
        [sys.executable, "-P", "-c", REOPEN_SCRIPT, str(directory)],
        env=environment,
        check=True,
        timeout=120,
    )
    return time.perf_counter() - start_time


def print_error(error: Exception) -> None:
    if not isinstance(error, CancelledError):
        sys.excepthook(type(error), error, error.__traceback__)


def measure_window(
    files: list[Path], temp_directory: Path, verdict_count: int, pause_ms: int
) -> None:
    session = Session(QSettings(str(temp_directory / "window.ini"), QSettings.Format.IniFormat))
    session.error_raised.connect(print_error)
    window = MainWindow(session, temp_directory)
    window.resize(1280, 720)
    window.show()
    session.open_workspace(temp_directory / "workspace", create=True)
    wait_until(lambda: session.is_idle)
    workspace = session.workspace
    session.submit_write("Loading", lambda job: workspace.load(*files, job=job))
    measure_stalls(window, "load")
    measure_cancellation(window)
    session.resolve()
    measure_stalls(window, "the first run")
    session.show_page("summary")
    measure_stalls(window, "the summary")
    session.show_page("review")
    wait_until(lambda: session.is_idle)
    page = window.page_stack.get_current_page()
    window.activateWindow()
    print_timings(
        "key to next case",
        measure_key_latency(window, page, verdict_count, pause_ms),
        "95% under 50",
    )
    for _ in range(ANSWERS_PER_LEARNING_STEP):
        press_verdict_key(window, page, Qt.Key.Key_K)
    measure_stalls(window, "a learning step")
    first_duration, later_durations = measure_searches(window, page)
    print_timings("first search, making the index", [first_duration], "")
    print_timings("search", later_durations, "under 200")
    session.submit_write("Exporting", lambda job: workspace.export(temp_directory / "out", job=job))
    measure_stalls(window, "export")
    session.resolve(refit=True)
    measure_stalls(window, "a run, while reviewing")
    window.close()
    print_timings(
        "command to first case",
        [measure_reopen(temp_directory / "workspace") for _ in range(3)],
        "under 2,000",
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "directory", type=Path, metavar="FOLDER", help="its CSV files, except truth.csv, are loaded"
    )
    parser.add_argument("--keys", type=int, default=60, help="verdicts to time")
    parser.add_argument("--pause", type=int, default=400, help="milliseconds between verdicts")
    args = parser.parse_args()
    files = sorted(path for path in args.directory.glob("*.csv") if path.name != "truth.csv")
    create_application()
    print(f"{'milliseconds':<36}{'times':>6}{'median':>8}{'95%':>8}{'worst':>8}   target")
    with tempfile.TemporaryDirectory() as temp_directory:
        measure_window(files, Path(temp_directory), args.keys, args.pause)


if __name__ == "__main__":
    main()
