"""Fixtures that drive the main window."""

import pytest
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from erdesk.ui.shell.window import MainWindow


@pytest.fixture
def window(session, show_widget, tmp_path, monkeypatch):
    # On a busy machine, a toast would otherwise expire before a test uses it.
    monkeypatch.setattr("erdesk.ui.shell.progress._TOAST_BASE_DURATION_MS", 600_000)
    return show_widget(MainWindow(session, tmp_path / "logs"))


@pytest.fixture
def review_page(window, customers_directory, wait_until_idle):
    """The review page, on the sample's first case."""
    window.open_paths([customers_directory])
    wait_until_idle()
    window.show_page("review")
    wait_until_idle()
    return window.page_stack.get_current_page()


@pytest.fixture
def press_keys(qtbot, wait_until_idle):
    """A function that sends key sequences, such as "K" or "Ctrl+Z", to the focused widget."""

    def send_keys(*keys, wait=True):
        for key in keys:
            visible_windows = [
                top_level for top_level in QApplication.topLevelWidgets() if top_level.isVisible()
            ]
            main_windows = [
                top_level for top_level in visible_windows if isinstance(top_level, MainWindow)
            ]
            top_level = QApplication.activeModalWidget() or main_windows[-1]
            top_level.activateWindow()
            qtbot.waitUntil(top_level.isActiveWindow)
            QTest.keySequence(top_level.focusWidget() or top_level, QKeySequence(key))
            if wait:
                wait_until_idle()

    return send_keys
