"""Learning from answers in the main window."""

import shutil
import threading

import pytest

from erdesk.review.learning import format_count_range
from tests.support.suppliers import SAMPLE, get_true_parts, record_wrong_answer, teach_sample


@pytest.fixture
def open_page(window, wait_until_idle):
    def open_page(directory):
        window.open_paths([directory])
        wait_until_idle()
        window.show_page("review")
        wait_until_idle()
        return window.page_stack.get_current_page()

    return open_page


@pytest.fixture
def page(open_page, copy_sample_workspace, tmp_path):
    return open_page(copy_sample_workspace(SAMPLE.name, tmp_path / "suppliers"))


@pytest.fixture
def taught_page(open_page, get_workspace_template, tmp_path):
    template = get_workspace_template("taught", teach_sample)
    return open_page(shutil.copytree(template / "workspace", tmp_path / "suppliers"))


@pytest.fixture
def press_answers(page, press_keys):
    def press_answers(answer_count, wait=True):
        for _ in range(answer_count):
            is_match = len(get_true_parts(page.case_panel.draft.case)) == 1
            press_keys("K" if is_match else "S", wait=wait)

    return press_answers


@pytest.fixture
def resume_learning(page, session, monkeypatch):
    """An event that each learning step waits for."""
    event, learn = threading.Event(), session.workspace.learn
    monkeypatch.setattr(session.workspace, "learn", lambda job: event.wait(30) and learn(job))
    yield event
    event.set()


def test_learning_accepts_verdicts_and_retains_the_current_case(
    page, session, qtbot, press_answers, resume_learning, wait_until_idle
):
    press_answers(4)
    assert not page.learning_controller.is_learning
    press_answers(1, wait=False)
    qtbot.waitUntil(lambda: page.learning_controller.is_learning and not session.reader_pool.tasks)
    assert page.learning_panel.report_label.text() == "Learning from your answers…"
    press_answers(1, wait=False)
    assert session.workspace.decisions.count_verdicts() == 6
    qtbot.waitUntil(lambda: not session.reader_pool.tasks)
    draft, queue = page.case_panel.draft, page.queue_controller
    resume_learning.set()
    wait_until_idle()
    assert page.learning_panel.report_label.text().startswith("Learned from 6 answers: ")
    assert page.case_panel.draft is draft
    assert queue.current_case_id == queue.get_case_id(0) == draft.case.case_id
    next_case_id = queue.get_case_id(1)
    press_answers(1, wait=False)
    assert queue.current_case_id == next_case_id
    assert session.workspace.decisions.count_verdicts() == 7


def test_undo_unlearns_and_returns_to_the_case(page, session, press_answers, press_keys):
    press_answers(4)
    case_id = page.queue_controller.current_case_id
    press_answers(1)
    assert session.workspace.resolver.result.scored_run.learned
    press_keys("Ctrl+Z")
    assert session.workspace.resolver.result.scored_run.learned is None
    assert page.case_panel.draft.case.case_id == case_id


def test_insufficient_verdicts_start_no_learning_step(page, session, press_keys):
    press_keys(*"IIIII")
    assert session.workspace.resolver.result.run.number == 1


def test_changed_entities_open_from_the_report(
    page, press_answers, get_open_dialog, wait_until_idle
):
    press_answers(10)
    report = page.learning_controller.report
    page.learning_panel.changes_button.click()
    dialog = get_open_dialog()
    assert dialog.table.model().rowCount() == len(
        {*report.joined_entity_ids, *report.split_entity_ids}
    )
    entity_id = dialog.table.get_current_item().entity_id
    dialog.accept_button.click()
    wait_until_idle()
    assert {record.entity_id for record in page.case_panel.draft.case.records} == {entity_id}


def test_the_queue_shows_the_estimate(page, session, qtbot):
    qtbot.waitUntil(lambda: page.learning_controller.estimate is not None, timeout=30_000)
    expected = format_count_range(session.workspace.estimate_errors().missed_duplicates)
    assert page.learning_panel.missed_duplicates_label.text() == expected


@pytest.mark.parametrize(("key", "entity_count"), [("S", 2), ("K", 1)])
def test_a_second_look_is_answered_once(
    taught_page, session, qtbot, press_keys, get_open_dialog, wait_until_idle, key, entity_count
):
    page, workspace = taught_page, session.workspace
    refs = record_wrong_answer(workspace)
    session.resolve()
    qtbot.waitUntil(page.learning_panel.second_look_button.isVisible, timeout=30_000)
    page.learning_panel.second_look_button.click()
    wait_until_idle()
    assert sorted(page.case_panel.draft.case.parts()) == [(ref,) for ref in sorted(refs)]
    press_keys(key)
    if key == "S":
        get_open_dialog().accept_button.click()
        wait_until_idle()
    records = workspace.review.build_records_view(refs).records
    assert len({record.entity_id for record in records}) == entity_count
    assert set(refs) not in [
        {row.left_ref, row.right_ref} for row in workspace.review.list_second_looks()
    ]
