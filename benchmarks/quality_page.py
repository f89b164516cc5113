"""Times the Quality page in the real window: opening it, each tab, and a what-if.

    python benchmarks/quality_page.py WORKSPACE

The workspace must be resolved. Without a display, set QT_QPA_PLATFORM=offscreen. "Stall" is the
longest time for which the window could not process events.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings
from window import print_error, process_events, wait_until

from erdesk.ui.application import create_application
from erdesk.ui.framework.session import Session
from erdesk.ui.shell.window import MainWindow

TAB_NAMES = ("under", "over", "hidden", "value", "audit", "score", "runs", "what_if")

SETTLE_SECONDS = 0.5


def time_action(
    window: MainWindow, name: str, action: Callable[[], object], is_done: Callable[[], bool]
) -> None:
    """Run `action`, wait for `is_done` and an idle session, and print the time and stall."""
    start_time = previous_time = end_time = time.perf_counter()
    max_stall = 0.0
    action()
    while True:
        process_events(1)
        now = time.perf_counter()
        max_stall, previous_time = max(max_stall, now - previous_time), now
        if not (is_done() and window.session.is_idle):
            end_time = now
        elif now - end_time > SETTLE_SECONDS:  # A page may still be filling its sections.
            break
    window.repaint()
    print(f"| {name} | {end_time - start_time:.2f} | {max_stall:.2f} |", flush=True)


def measure_quality_page(window: MainWindow) -> None:
    session = window.session
    time_action(window, "Open the page", partial(session.show_page, "quality"), lambda: True)
    page = window.page_stack.get_current_page()
    for name in TAB_NAMES:
        time_action(window, f"Tab: {name}", partial(page.show_tab, name), lambda: True)
    tab = page.show_tab("what_if")
    for steps in 4, -4:
        move_slider = partial(tab.settings_panel.threshold_slider.setValue, steps)
        time_action(window, "Change the match threshold", move_slider, tab.apply_button.isEnabled)


def run_measurement(description: str, measure: Callable[[MainWindow], None]) -> None:
    """Call `measure` on a window with the workspace that the command line names."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workspace", type=Path)
    args = parser.parse_args()
    create_application()
    print("| Action | Seconds | Stall |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        session = Session(
            QSettings(str(Path(directory) / "window.ini"), QSettings.Format.IniFormat)
        )
        session.error_raised.connect(print_error)
        window = MainWindow(session, Path(directory))
        window.resize(1280, 720)
        window.show()
        session.open_workspace(args.workspace)
        wait_until(lambda: session.is_idle)
        measure(window)
        window.close()


if __name__ == "__main__":
    run_measurement(__doc__, measure_quality_page)
