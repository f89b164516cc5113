"""The main window: the workflow from import to export, navigation, progress and errors."""

import shutil
import threading
from collections import Counter

import pytest
from PySide6.QtCore import QMimeData, QPointF, QSettings, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QApplication, QLabel, QPushButton

from erdesk import Workspace
from erdesk.ui.display_check import explain_qt_error
from erdesk.ui.framework.session import Session
from erdesk.ui.shell import menus
from erdesk.ui.shell.page_stack import NAVIGATION_PAGES, PAGE_SPECS
from erdesk.ui.shell.window import MainWindow
from erdesk.ui.widgets import SearchBox, get_colour


def get_label_text(widget):
    return "\n".join(label.text() for label in widget.findChildren(QLabel))


def drop_paths(window, *paths):
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    input_state = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, mime_data, *input_state))


def create_endless_task(started):
    def run_until_cancelled(job):
        while True:
            job.report_progress("Comparing", 0.5)
            started.set()
            threading.Event().wait(0.01)

    return run_until_cancelled


def test_import_review_restart_and_export(
    window,
    session,
    settings,
    press_keys,
    choose_paths,
    wait_until_idle,
    qtbot,
    read_export,
    tmp_path,
    customers_excerpt,
):
    press_keys("Ctrl+O")
    choose_paths(*(shutil.copy(path, tmp_path) for path in customers_excerpt.files))
    press_keys("Ctrl+Return", "Return")
    parts_by_key = {}
    for key in "KSI":
        case = window.page_stack.get_current_page().case_panel.draft.case
        parts_by_key[key] = {(record.source, record.key): record.part for record in case.records}
        press_keys(key)
    press_keys("Down")
    directory = session.workspace.directory
    current_case_id = window.page_stack.get_current_page().queue_controller.current_case_id
    press_keys("Ctrl+Q")

    restarted_session = Session(QSettings(settings.fileName(), QSettings.Format.IniFormat))
    window = MainWindow(restarted_session, tmp_path)
    qtbot.addWidget(window)
    window.show()
    window.open_paths(restarted_session.list_recent_workspaces())
    qtbot.waitUntil(
        lambda: restarted_session.is_idle and bool(window.page_stack.get_current_page()),
        timeout=60_000,
    )
    assert window.page_stack.get_current_page().case_panel.draft.case.case_id == current_case_id
    press_keys("Ctrl+R", "Ctrl+E")
    QApplication.activeModalWidget().purpose_picker.buttons["audit-trail"].click()
    press_keys("Return")
    qtbot.waitUntil(lambda: restarted_session.is_idle, timeout=30_000)
    assert restarted_session.workspace.history.get_last_run().number == 2

    rows = read_export(directory.with_name(f"{directory.name} export") / "lookup.csv")
    entity_by_record = {(row["source"], row["record_key"]): row["entity_id"] for row in rows}
    assert len(entity_by_record) == len(read_export(customers_excerpt.answer_key))
    assert len({entity_by_record[record] for record in parts_by_key["K"]}) == 1
    for parts in parts_by_key["S"], parts_by_key["I"]:
        part_entity_pairs = {(part, entity_by_record[record]) for record, part in parts.items()}
        assert len({entity_id for _, entity_id in part_entity_pairs}) == len(part_entity_pairs) > 1


def test_every_page_opens_by_its_key_fits_a_small_screen_and_names_its_buttons(
    window, review_page, press_keys
):
    for number, name in enumerate(sorted(NAVIGATION_PAGES, key="summary".__ne__)):
        if name == "matches":  # It needs a workspace with a master.
            continue
        press_keys(f"Ctrl+{number}")
        current_page = window.page_stack.get_current_page()
        assert type(current_page) is PAGE_SPECS[name].load_page_class()
        assert current_page.minimumSizeHint().width() <= 1280 - window.navigation_bar.width(), name
        assert all(
            button.text() or button.accessibleName()
            for button in current_page.findChildren(QPushButton)
        ), name
    press_keys("Ctrl+4", "O")
    assert window.page_stack.current_name == "entities"
    press_keys("Ctrl+W")
    assert (window.page_stack.current_name, window.actions_by_name["export"].isEnabled()) == (
        "welcome",
        False,
    )


def test_shortcuts_are_unique_and_listed_in_the_help_dialog(window, press_keys, get_open_dialog):
    press_keys("F1")
    help_text = get_label_text(get_open_dialog())
    for page_spec in PAGE_SPECS.values():
        actions = (*menus.ACTIONS, *page_spec.load_page_class().ACTIONS)
        shortcut_counts = Counter(
            sequence.toString() for action in actions for sequence in action.get_key_sequences()
        )
        del shortcut_counts["Ctrl+Z"]  # The window leaves it to a page that has its own Undo.
        assert max(shortcut_counts.values()) == 1, shortcut_counts.most_common(1)
        assert all(
            action.title.rstrip("…") in help_text
            for action in actions
            if action.shortcuts and not action.hidden
        )
    press_keys("Esc")
    window.actions_by_name["show_about"].trigger()
    assert get_open_dialog().windowTitle().startswith("erdesk ")
    press_keys("Esc")


def test_dropped_file_is_imported_and_dropped_workspace_opened(
    window, session, customers_directory, write_source, wait_until_idle
):
    drop_paths(window, write_source("new.csv", "name,email\nAda Quill,ada@quill.example\n"))
    wait_until_idle()
    assert window.page_stack.current_name == "import"
    drop_paths(window, customers_directory)
    wait_until_idle()
    assert (window.page_stack.current_name, session.list_recent_workspaces()) == (
        "summary",
        [customers_directory],
    )


def test_locked_workspace_shows_an_error_dialog(
    window, session, customers_workspace, press_keys, choose_paths, get_open_dialog
):
    press_keys("Ctrl+Shift+O")
    choose_paths(customers_workspace.directory)
    assert "already open" in get_label_text(get_open_dialog())
    press_keys("Return")
    assert window.page_stack.current_name == "welcome"
    session.errors.clear()


def test_second_workspace_is_rejected_while_one_is_opening(
    window, session, customers_directory, tmp_path, wait_until_idle
):
    other_directory = shutil.copytree(customers_directory, tmp_path / "other")
    session.open_workspace(customers_directory)
    session.open_workspace(other_directory)
    wait_until_idle()
    assert session.workspace.directory == customers_directory
    assert "before opening another" in session.messages[0]
    Workspace(other_directory).close()


@pytest.mark.parametrize("cancel_method", ["button", "key"])
def test_task_shows_its_stage_and_can_be_cancelled(
    window, session, qtbot, wait_until_idle, press_keys, cancel_method
):
    session.submit_write("Resolving", create_endless_task(threading.Event()))
    qtbot.waitUntil(lambda: window.progress_panel.stage_label.text() == "Comparing")
    if cancel_method == "button":
        window.progress_panel.cancel_button.click()
    else:
        press_keys("Ctrl+.")
    wait_until_idle()
    assert not window.progress_panel.isVisible()
    assert window.toast.message_label.text() == str(session.errors.pop())


def test_refit_is_recorded_and_a_missing_case_is_reported(
    window, review_page, session, wait_until_idle
):
    window.actions_by_name["refit"].trigger()
    session.show_case("CGONE")
    wait_until_idle()
    run = session.workspace.history.get_last_run()
    assert (run.number, run.refit) == (2, True)
    assert any("no case CGONE" in message for message in session.messages)
    assert review_page.actions_by_name["decide keep"].isEnabled()


def test_closing_during_a_run_stops_it_and_keeps_pending_verdicts(
    window, review_page, session, customers_directory, press_keys
):
    started = threading.Event()
    session.submit_write("Resolving", create_endless_task(started))
    assert started.wait(10)
    case_id = review_page.queue_controller.current_case_id
    press_keys("S", wait=False)
    window.close()
    with Workspace(customers_directory) as workspace:
        assert workspace.decisions.count_verdicts() == 1
        assert case_id not in workspace.review.list_case_ids().to_pylist()


def test_closing_cancels_a_debounced_search(window, review_page, qtbot):
    search_box = review_page.findChild(SearchBox)
    search_box.setText("an")
    with qtbot.assertNotEmitted(search_box.search_requested, wait=400):
        window.close()


def test_an_unexpected_error_is_shown_and_logged_without_the_record(
    window, session, get_open_dialog, press_keys, tmp_path
):
    def raise_chained_error():
        try:
            int(secret)
        except ValueError as error:
            raise KeyError(secret) from error

    secret = "Ada Quill"
    session.submit_read(raise_chained_error, print)
    assert "errors.log" in get_label_text(get_open_dialog())
    press_keys("Return")
    log = (tmp_path / "logs" / "errors.log").read_text("utf-8")
    assert all(fragment in log for fragment in ("KeyError", "ValueError", "in raise_chained_error"))
    assert secret not in log
    session.errors.clear()


def test_the_theme_is_chosen_and_remembered(window, settings):
    light_surface_lightness = get_colour("surface").lightness()
    window.actions_by_name["set_theme dark"].trigger()
    assert window.palette().base().color().lightness() < 64 < light_surface_lightness
    assert settings.value("theme") == "dark"


@pytest.mark.skipif("sys.platform != 'linux'")
@pytest.mark.parametrize(
    ("platform", "remedy"), [("", "no display"), ("nonesuch", "QT_QPA_PLATFORM")]
)
def test_a_window_that_cannot_open_is_explained(run_cli, monkeypatch, platform, remedy):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("QT_QPA_PLATFORM", platform)
    assert remedy in run_cli(ok=False).err
    assert "missing.csv" in run_cli("missing.csv", ok=False).err


def test_a_missing_library_is_named():
    error_output = (
        "ImportError: libEGL.so.1: cannot open shared object file: No such file or directory"
    )
    assert "libEGL.so.1" in explain_qt_error(error_output)
    assert "apt install" in explain_qt_error(error_output)
