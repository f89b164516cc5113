"""A pytest plugin with the fixtures that tests of the user interface share."""

import os
import time
from pathlib import Path

import pytest

IDLE_TIMEOUT_SECONDS = 60


@pytest.fixture
def customers_directory(copy_sample_workspace, tmp_path):
    """The directory of a closed, resolved workspace of the customers sample."""
    return copy_sample_workspace("customers", tmp_path / "customers")


@pytest.fixture
def customers_workspace(customers_directory):
    from erdesk import Workspace

    with Workspace(customers_directory) as workspace:
        yield workspace


@pytest.fixture
def settings(tmp_path):
    from PySide6.QtCore import QSettings

    return QSettings(str(tmp_path / "settings.ini"), QSettings.Format.IniFormat)


@pytest.fixture
def estimate_delay_ms(request):
    """The pause before the review page estimates errors, which only the learning tests need."""
    return 400 if "learning" in request.path.name else IDLE_TIMEOUT_SECONDS * 1000


@pytest.fixture
def prepare_delay_ms():
    """The pause before the review page renders the next case, which only its own tests need."""
    return IDLE_TIMEOUT_SECONDS * 1000


@pytest.fixture
def prefetch_count():
    """The number of cases that the review page loads in advance. Most tests show only two."""
    return 1


@pytest.fixture
def session(qtbot, settings, estimate_delay_ms, prepare_delay_ms, prefetch_count, monkeypatch):
    """A session with no workspace. Any error left in `session.errors` fails the test."""
    from erdesk.ui.framework.session import Session
    from erdesk.ui.widgets import get_theme

    monkeypatch.setattr(
        "erdesk.ui.review.learning_controller._ESTIMATE_DEBOUNCE_MS", estimate_delay_ms
    )
    monkeypatch.setattr("erdesk.ui.review.page._PREPARE_DELAY_MS", prepare_delay_ms)
    monkeypatch.setattr("erdesk.ui.review.queue.controller._PREFETCH_COUNT", prefetch_count)
    get_theme().set_mode("light")
    session = Session(settings)
    session.errors, session.messages, session.visits = [], [], []
    session.error_raised.connect(session.errors.append)
    session.message_posted.connect(lambda text, _: session.messages.append(text))
    session.navigation_requested.connect(lambda *visit: session.visits.append(visit))
    yield session
    session.close()
    if session.errors:
        raise session.errors[0]


@pytest.fixture
def wait_until_idle(session):
    """A function that processes events until no background task is left."""
    from PySide6.QtCore import QEventLoop, QTimer

    def wait_until_idle():
        deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
        event_loop, timer = QEventLoop(), QTimer(interval=2)

        def quit_if_finished():
            if session.is_idle or time.monotonic() > deadline:
                event_loop.quit()

        timer.timeout.connect(quit_if_finished)
        timer.start()
        event_loop.exec()
        while not session.is_idle and time.monotonic() < deadline:  # A last event added a task.
            event_loop.exec()
        timer.stop()
        assert session.is_idle, f"tasks still running after {IDLE_TIMEOUT_SECONDS} s"

    return wait_until_idle


@pytest.fixture
def show_widget(qtbot, wait_until_idle):
    """A function that shows a widget and gives it the keyboard focus."""

    def show_widget(widget):
        qtbot.addWidget(widget)
        widget.resize(1280, 720)
        widget.show()
        widget.activateWindow()
        wait_until_idle()
        return widget

    return show_widget


@pytest.fixture
def get_open_dialog(wait_until_idle):
    """A function that returns the open modal dialog."""
    from PySide6.QtWidgets import QApplication

    def get_open_dialog():
        wait_until_idle()
        modal_widget = QApplication.activeModalWidget()
        assert modal_widget, "no dialog is open"
        return modal_widget

    return get_open_dialog


@pytest.fixture
def choose_paths(get_open_dialog, wait_until_idle):
    """A function that accepts the open file dialog with the given paths."""
    from PySide6.QtWidgets import QDialog

    def choose_paths(*paths):
        file_dialog = get_open_dialog()
        QDialog.done(file_dialog, 0)
        file_dialog.filesSelected.emit([str(path) for path in paths])
        file_dialog.fileSelected.emit(str(paths[0]))
        wait_until_idle()

    return choose_paths


@pytest.fixture
def save_screenshots(wait_until_idle):
    """A function that saves screenshots, in both themes and two sizes, to $ERDESK_PICTURES."""
    from erdesk.ui.widgets import get_theme

    def save_screenshots(widget, name):
        if output_directory := os.environ.get("ERDESK_PICTURES"):
            Path(output_directory).mkdir(parents=True, exist_ok=True)
            for mode in "dark", "light":
                get_theme().set_mode(mode)
                for size in (1920, 1080), (1280, 720):
                    widget.resize(*size)
                    wait_until_idle()
                    widget.grab().save(str(Path(output_directory, f"{name}-{mode}-{size[0]}.png")))

    return save_screenshots
