"""Accepting suggestions in bulk records each case's own verdict, in one batch."""

from itertools import chain

import pytest

from erdesk import Workspace
from erdesk.review.pack import open_pack
from erdesk.review.views import VERDICT_BY_SUGGESTION
from erdesk.ui.review.bulk_dialog import BulkDialog
from erdesk.ui.shell.window import MainWindow
from tests.support.town import assert_consistent, get_cases, get_members

pytest_plugins = ["tests.support.town_fixtures"]


@pytest.fixture
def expected(town_workspace):
    """The suggested verdict of each open case, by its records."""
    refs_by_case = {
        case_id: frozenset(chain.from_iterable(parts))
        for case_id, parts in get_cases(town_workspace).items()
    }
    verdicts = {
        refs_by_case[row.case_id]: VERDICT_BY_SUGGESTION[row.suggestion]
        for row in town_workspace.review.cases(limit=1000)
    }
    assert len(set(verdicts.values())) > 1
    return verdicts


@pytest.fixture
def pack_path(town_workspace, tmp_path):
    town_workspace.decisions.export_pack(
        tmp_path / "all.erpack", town_workspace.review.list_case_ids().to_pylist()
    )
    return tmp_path / "all.erpack"


@pytest.fixture
def accept_all(session, show_widget, wait_until_idle, tmp_path):
    def accept_all(path):
        window = show_widget(MainWindow(session, tmp_path / "logs"))
        window.open_paths([path])
        wait_until_idle()
        window.show_page("review")
        wait_until_idle()
        page = window.page_stack.get_current_page()
        for command in "selectAll", "accept":
            page.actions_by_name[command].trigger()
            wait_until_idle()
        dialog = page.findChild(BulkDialog)
        assert dialog.verdict_combo.currentData() == "suggested"
        dialog.accept_button.click()
        wait_until_idle()
        return page

    return accept_all


def get_verdicts(workspace):
    entries = workspace.ledger.entries()
    assert len({entry.batch for entry in entries}) == 1
    assert all(entry.bulk for entry in entries)
    return {frozenset(entry.refs): entry.kind for entry in entries}


def test_api_records_suggested_verdicts(town_workspace, expected):
    initial_members = get_members(town_workspace)
    batch = town_workspace.decisions.decide_cases(
        town_workspace.review.list_case_ids(), "suggested"
    )
    assert get_verdicts(town_workspace) == expected
    assert_consistent(town_workspace)
    town_workspace.decisions.undo(batch)
    assert get_members(town_workspace) == initial_members


def test_bulk_command_records_suggested_verdicts(town_workspace, expected, run_cli):
    town_workspace.close()
    run_cli("bulk", "suggested", "-w", town_workspace.directory, "--yes")
    with Workspace(town_workspace.directory) as workspace:
        assert get_verdicts(workspace) == expected


def test_pack_records_suggested_verdicts(town_workspace, expected, pack_path):
    pack = open_pack(pack_path)
    batch = pack.decide_cases(town_workspace.review.list_case_ids().to_pylist(), "suggested")
    pack.undo(batch)
    assert open_pack(pack_path).get_overview().decided_count == 0
    pack.redo(batch)
    town_workspace.decisions.import_verdicts(pack_path)
    assert get_verdicts(town_workspace) == expected


def test_window_records_suggested_verdicts(
    town_workspace, expected, accept_all, session, wait_until_idle
):
    town_workspace.close()
    page = accept_all(town_workspace.directory)
    assert get_verdicts(session.workspace) == expected
    page.actions_by_name["undo"].trigger()
    wait_until_idle()
    assert session.workspace.decisions.count_verdicts() == 0


def test_window_records_suggested_verdicts_in_pack(
    expected, pack_path, accept_all, wait_until_idle
):
    page = accept_all(pack_path)
    assert len(page.queue_controller.case_ids) == 0
    for command, open_count in ("undo", len(expected)), ("redo", 0):
        page.actions_by_name[command].trigger()
        wait_until_idle()
        assert (
            len(page.queue_controller.case_ids)
            == open_pack(pack_path).get_overview().open_count
            == open_count
        )
