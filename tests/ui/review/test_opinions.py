import pytest

from erdesk.review.views import CaseFilter
from tests.support.model_server import Handler, make_answer


@pytest.fixture
def opinions_page(review_page, window, session, wait_until_idle):
    session.show_page("opinions")
    wait_until_idle()
    return window.page_stack.get_current_page()


def start_requests(page, server_url):
    page.request_panel.server_input.setText(server_url)
    page.request_panel.model_input.setText("small")
    page.request_panel.ask_button.click()


def test_opinions_are_requested_filtered_and_accepted(
    opinions_page, review_page, model_server, session, qtbot, wait_until_idle, get_open_dialog
):
    page, panel = opinions_page, opinions_page.request_panel
    assert not panel.ask_button.isEnabled()
    start_requests(page, "not a URL")
    assert "not a valid server URL" in panel.error_banner.message_label.text()
    model_server.replies = [
        make_answer("split", reason="<b>Twins</b>"),
        make_answer("keep"),
        lambda handler: handler.send_json(503, {}),
    ]
    start_requests(page, model_server.url)
    qtbot.waitUntil(panel.ask_button.isEnabled, timeout=60_000)
    wait_until_idle()
    assert "HTTP 503" in panel.error_banner.message_label.text()
    assert "has not been checked" in page.agreement_banner.message_label.text()
    assert page.reason_label.text().startswith("“<b>Twins</b>”")
    page.verdict_combo.setCurrentIndex(index := page.verdict_combo.findText("Keep (1)"))
    page.verdict_combo.activated.emit(index)
    page.accept_button.click()
    get_open_dialog().accept()
    wait_until_idle()
    assert [(entry.kind, entry.bulk) for entry in session.workspace.ledger.entries()] == [
        ("keep", True)
    ]
    session.show_page("review", CaseFilter(opinion="split"))
    wait_until_idle()
    assert review_page.case_panel.opinion_banner.isVisible()
    assert review_page.case_panel.opinion_banner.verdict_chip.text().startswith(
        "Language model: split"
    )
    assert review_page.case_panel.opinion_banner.reason_label.text() == "small: “<b>Twins</b>”"


def test_request_does_not_block_the_session(opinions_page, model_server, session, qtbot):
    panel = opinions_page.request_panel
    model_server.default_reply = Handler.wait_for_disconnection
    start_requests(opinions_page, model_server.url)
    qtbot.waitUntil(lambda: bool(model_server.requests) and session.is_idle, timeout=60_000)
    panel.stop_button.click()
    qtbot.waitUntil(panel.ask_button.isEnabled, timeout=60_000)
    assert panel.status_label.text().startswith("Stopped")
    panel.ask_button.click()
    qtbot.waitUntil(lambda: len(model_server.requests) == 2, timeout=60_000)
    [task] = panel.task_pool.tasks
    session.close()
    assert task.future.done()
