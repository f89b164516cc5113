"""Regenerates the screenshots in docs/images from the real window on the bundled samples.

    python docs/screenshots.py [NAME...]

NAME, such as review, limits the images that are written.
Without a display, set QT_QPA_PLATFORM=offscreen.
"""

import csv
import sys
import tempfile
from pathlib import Path

from erdesk.sample_data import SAMPLES
from PySide6.QtCore import QEventLoop, QSettings, QTimer
from PySide6.QtWidgets import QApplication

from erdesk.demo import prepare_sample
from erdesk.review.views import CaseFilter, CaseView
from erdesk.ui.application import create_application
from erdesk.ui.entities.export_dialog import ExportDialog
from erdesk.ui.framework.session import Session
from erdesk.ui.shell.window import MainWindow

IMAGES_DIRECTORY = Path(__file__).with_name("images")
POLL_INTERVAL_MS = 150
# Longer than the delay after which the queue reads its error estimate.
SCREENSHOT_DELAY_MS = 500
HIDDEN_RECORD_PENALTY = 9
LEARNING_ANSWER_COUNT = 15


class ScreenshotRecorder:
    """Opens the main window and saves screenshots of it."""

    def __init__(self, temp_directory: Path) -> None:
        self.session = Session(
            QSettings(str(temp_directory / "window.ini"), QSettings.Format.IniFormat)
        )
        self.window = MainWindow(self.session, temp_directory)
        self.session.set_reviewer("Dana")
        self.window.set_theme("light")
        self.window.resize(1366, 768)
        self.window.show()

    def wait_until_idle(self, interval_ms: int = POLL_INTERVAL_MS) -> None:
        while True:
            loop = QEventLoop()
            QTimer.singleShot(interval_ms, loop.quit)
            loop.exec()
            if self.session.is_idle:
                return

    def save_screenshot(self, name: str) -> None:
        """Save the modal dialog and close it, or else save the window, as `name`.png."""
        self.wait_until_idle()
        self.wait_until_idle(SCREENSHOT_DELAY_MS)
        dialog = QApplication.activeModalWidget()
        if name in (sys.argv[1:] or [name]):
            (dialog or self.window).grab().save(str(IMAGES_DIRECTORY / f"{name}.png"))
            print(f"docs/images/{name}.png")
        if dialog:
            dialog.close()


def score_case(case: CaseView) -> int:
    """Score `case` as an illustration: distinct titles, shared values and no hidden records."""
    return (
        len({record.title for record in case.records})
        + len(case.shared_values)
        - HIDDEN_RECORD_PENALTY * case.hidden_count
    )


def capture_learning(recorder: ScreenshotRecorder, temp_directory: Path) -> None:
    """Answer cases of the suppliers sample from its ground truth, and save the review page."""
    sample = SAMPLES["suppliers"]
    with sample.answer_key.open(encoding="utf-8", newline="") as file:
        entity_by_key = {row["id"]: row["entity"] for row in csv.DictReader(file)}
    recorder.session.set_workspace(prepare_sample(sample.name, temp_directory / sample.name))
    recorder.session.show_page("review")
    recorder.wait_until_idle()
    page = recorder.window.page_stack.get_current_page()
    for _ in range(LEARNING_ANSWER_COUNT):
        entities = {entity_by_key[record.key] for record in page.case_panel.draft.case.records}
        page.verdict_controller.decide_case("keep" if len(entities) == 1 else "split")
        recorder.wait_until_idle()
    page.step_case(1)
    recorder.save_screenshot("learning")


def capture_vendors(recorder: ScreenshotRecorder, temp_directory: Path) -> None:
    recorder.session.set_workspace(prepare_sample("vendors", temp_directory / "vendors"))
    recorder.session.show_page("review")
    recorder.wait_until_idle()
    case_filter = CaseFilter(reason="bank account changed?", suggestion="same")
    case_id = recorder.session.workspace.review.cases(case_filter)[-1].case_id
    recorder.window.page_stack.get_current_page().queue_controller.go_to_case(case_id)
    recorder.save_screenshot("vendors")


def capture_merge_plan(recorder: ScreenshotRecorder) -> None:
    export_dialog = ExportDialog(recorder.session, recorder.window, "update-sources")
    export_dialog.directory_input.setText("~/Documents/merge plan")
    export_dialog.open()
    export_dialog.option_panels["merge_plan"].open_button.click()
    recorder.save_screenshot("survivors")
    recorder.save_screenshot("export")


def capture_screenshots(recorder: ScreenshotRecorder, temp_directory: Path) -> None:
    session, window = recorder.session, recorder.window
    window.open_paths([])
    recorder.save_screenshot("welcome")
    session.set_workspace(prepare_sample(directory=temp_directory / "customers"))
    session.show_home()
    recorder.save_screenshot("summary")
    session.show_page("review")
    recorder.wait_until_idle()
    page, review = window.page_stack.get_current_page(), session.workspace.review
    case_ids = review.list_case_ids(CaseFilter(smallest=4, largest=4)).to_pylist()
    page.queue_controller.go_to_case(max(map(review.case, case_ids[:12]), key=score_case).case_id)
    recorder.save_screenshot("review")
    window.set_theme("dark")
    page.case_panel.draft.select_records(max(page.case_panel.draft.case.parts(), key=len)[-1:])
    page.actions_by_name["take_out"].trigger()
    recorder.save_screenshot("parts")
    window.set_theme("light")
    page.queue_controller.set_filter(CaseFilter(sort="pattern"))
    recorder.wait_until_idle()
    page.select_same_pattern()
    recorder.wait_until_idle()
    page.queue_panel.bulk_button.click()
    recorder.save_screenshot("bulk")
    window.find_records()
    QApplication.activeModalWidget().search_box.setText("smith")
    recorder.save_screenshot("find")
    session.show_page("entities")
    recorder.save_screenshot("entities")
    capture_merge_plan(recorder)
    capture_vendors(recorder, temp_directory)
    capture_learning(recorder, temp_directory)
    window.close()


if __name__ == "__main__":
    IMAGES_DIRECTORY.mkdir(exist_ok=True)
    create_application()
    with tempfile.TemporaryDirectory() as directory:
        capture_screenshots(ScreenshotRecorder(Path(directory)), Path(directory))
