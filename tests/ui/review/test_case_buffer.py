"""The next case is rendered in advance, and looks and behaves like one that is not."""

import pytest

from erdesk.review.decisions import entry_builder
from erdesk.ui.review.queue import controller
from erdesk.ui.widgets import get_theme


@pytest.fixture
def prepare_delay_ms():
    return 0


@pytest.fixture
def prefetch_count():
    return controller._PREFETCH_COUNT


@pytest.fixture
def wait_until_prepared(review_page, qtbot, wait_until_idle):
    def is_prepared():
        case_buffer, case = review_page.case_buffer, review_page.queue_controller.get_next_view()
        is_rendering = case_buffer._render_timer.isActive()
        return case is not None and case_buffer.is_prepared(case, None) and not is_rendering

    def wait_until_prepared():
        wait_until_idle()
        qtbot.waitUntil(is_prepared, timeout=30_000)

    return wait_until_prepared


def test_cached_frame_equals_the_live_panel(review_page, press_keys, wait_until_prepared, qtbot):
    case_buffer = review_page.case_buffer
    for key in "K", "Down", "Down", "Down":
        wait_until_prepared()
        expected_case = review_page.queue_controller.get_next_view()
        press_keys(key, wait=False)
        assert review_page.case_panel.draft.case is expected_case
        assert case_buffer.cached_frame.isVisible()
        cached_image = case_buffer.grab().toImage()
        qtbot.waitUntil(case_buffer.cached_frame.isHidden, timeout=30_000)
        assert case_buffer.grab().toImage() == cached_image


def test_display_options_carry_over_to_the_next_case(review_page, press_keys, wait_until_prepared):
    wait_until_prepared()
    review_page.actions_by_name["show_raw"].trigger()
    review_page.case_panel.evidence_splitter.moveSplitter(420, 1)
    expected_options = review_page.case_panel.get_display_options()
    for _ in range(3):
        press_keys("Down")
        assert review_page.case_panel.get_display_options() == expected_options
        assert not review_page.case_panel.table.record_model.has_golden_column
        wait_until_prepared()


def test_frame_of_another_theme_is_not_shown(review_page, press_keys, wait_until_prepared):
    wait_until_prepared()
    get_theme().is_dark = True
    try:
        press_keys("Down", wait=False)
        assert review_page.case_buffer.cached_frame.isHidden()
    finally:
        get_theme().is_dark = False


def test_verdict_uses_the_prefetched_records(review_page, session, press_keys, monkeypatch):
    records = review_page.case_panel.draft.case.records
    with monkeypatch.context() as patch:
        patch.setattr(entry_builder, "snapshot_live_records", None)
        patch.setattr(review_page.queue_controller, "_prefetch_next_case", lambda: None)
        press_keys("K", wait=False)
    (entry,) = session.workspace.ledger.entries()
    assert {record.ref: record.cells for record in entry.records} == {
        record.ref: record.cells for record in records
    }
