import threading
from functools import partialmethod

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton

from erdesk.quality import QualityService
from erdesk.quality.audit.service import AuditService
from erdesk.recipe import edits
from erdesk.ui.quality.page import QualityPage
from erdesk.ui.widgets import Banner, get_theme


@pytest.fixture
def open_page(session, show_widget):
    def open_page(workspace):
        session.set_workspace(workspace)
        return show_widget(QualityPage(session))

    return open_page


@pytest.fixture
def open_tab(wait_until_idle):
    def open_tab(page, name):
        quality_tab = page.show_tab(name)
        wait_until_idle()
        return quality_tab

    return open_tab


@pytest.fixture
def click_link(qtbot, wait_until_idle):
    """Return a function that clicks `link` in the first row of `card` that contains `text`."""

    def click_link(card, text, link):
        table = card.table
        row = next(
            index
            for index in range(len(table.rows))
            if any(text in cell_text for cell_text in table.get_item(index))
        )
        cell = table.model().index(
            row, next(index for index, name in table.link_columns.items() if name == link)
        )
        table.scrollTo(cell)
        qtbot.mouseClick(
            table.viewport(), Qt.MouseButton.LeftButton, pos=table.visualRect(cell).center()
        )
        wait_until_idle()

    return click_link


def test_tab_computes_lazily_on_a_worker_thread(
    open_page, customers_workspace, open_tab, monkeypatch
):
    threads, diagnose = [], QualityService.diagnose_uncompared_columns
    monkeypatch.setattr(
        QualityService,
        "diagnose_uncompared_columns",
        lambda service: threads.append(threading.current_thread()) or diagnose(service),
    )
    page = open_page(customers_workspace)
    assert page.tabs_by_name["overview"].metrics_row.cards["Records"].value_label.text() == "1,600"
    assert not threads
    open_tab(page, "hidden")
    open_tab(page, "overview")
    page.session.workspace_changed.emit()
    get_theme().set_mode("dark")
    assert len(threads) == 1
    open_tab(page, "hidden")
    assert len(threads) == 2
    assert threading.main_thread() not in threads


@pytest.mark.parametrize(
    ("fault", "name", "card", "text"),
    [
        ("unmapped_email", "under", 0, "reach"),
        ("shared_inbox", "over", 0, "desk@agency.example"),
        ("placeholder", "over", 1, "2128675309"),
        ("variants", "hidden", 0, "Finish"),
    ],
)
def test_fix_link_applies_fix_and_offers_undo(
    request, open_page, open_tab, click_link, session, wait_until_idle, fault, name, card, text
):
    workspace = request.getfixturevalue(fault)
    actions = []
    session.message_posted.connect(lambda _, action: actions.append(action))
    before = workspace.quality.get_overview().entity_count
    quality_tab = open_tab(open_page(workspace), name)
    click_link(quality_tab.cards[card], text, "Fix")
    assert workspace.quality.get_overview().entity_count != before
    assert quality_tab.body.isEnabled()

    _, undo = actions[-1]
    undo()
    wait_until_idle()
    assert workspace.quality.get_overview().entity_count == before


def test_rows_open_cases_entities_and_records(
    open_page, sample, open_tab, click_link, session, qtbot, wait_until_idle
):
    page = open_page(sample)
    split_card = open_tab(page, "under").cards[1]
    click_link(split_card, "Case", "Open")
    assert session.visits[-1][1] in sample.review.list_case_ids().to_pylist()
    click_link(split_card, "Records", "Open")
    assert len(sample.review.build_records_view(session.visits[-1][1]).records) > 1

    page.actions_by_name["show_tab value"].trigger()
    lookup = open_tab(page, "value")
    qtbot.keyClicks(lookup.search_box, split_card.table.rows[0].value)
    qtbot.waitUntil(lambda: bool(lookup.cards[1].table.rows))
    records = lookup.cards[1].table
    records.selectRow(0)
    qtbot.keyClick(records, Qt.Key.Key_Return)
    assert session.visits[-1] == ("entities", records.rows[0].entity_id)


def test_alert_links_to_diagnostic_and_stale_banner_is_shown(
    open_page, workspace, write_source, wait_until_idle
):
    workspace.load(write_source("few.csv", "name\nIda Okoro\nLev Marsh\n"), preset="people")
    workspace.resolve()
    workspace.recipe.update(lambda recipe: edits.set_caution(recipe, 1))
    page = open_page(workspace)
    assert page.stale_banner.isVisible()
    banners = page.tabs_by_name["overview"].findChildren(Banner)
    [banner] = (banner for banner in banners if "Nothing merged" in banner.message_label.text())
    banner.findChild(QPushButton).click()
    wait_until_idle()
    assert page.tabs_by_name["under"].isVisible()


def test_audit_can_be_labelled_by_keyboard(
    open_page, variants, open_tab, qtbot, wait_until_idle, get_open_dialog, monkeypatch
):
    monkeypatch.setattr(
        AuditService, "draw_sample", partialmethod(AuditService.draw_sample, seed=0)
    )
    audit = open_tab(open_page(variants), "audit")
    audit.draw_button.click()
    wait_until_idle()
    first_item = audit.audit_item
    qtbot.keyClick(audit.table, Qt.Key.Key_Space)
    qtbot.keyClicks(
        audit.search_box,
        "Lumeo" if "Lumeo" not in first_item.candidates[0].values["Title"] else "Kettle",
    )
    qtbot.waitUntil(lambda: audit.table.rowCount() > len(first_item.candidates))
    audit.table.toggle_row(audit.table.rowCount() - 1)
    checked_records = audit.table.get_records(checked=True)
    audit.table.setFocus()
    qtbot.keyClick(audit.table, Qt.Key.Key_Return)
    wait_until_idle()
    assert (
        audit.audit_item.record
        == variants.quality.audit.state().unlabelled_records[0]
        != first_item.record
    )
    assert len(audit.errors_card.table.rows) == 1

    while audit.back_button.isEnabled():
        audit.back_button.click()
        wait_until_idle()
    assert sorted(audit.table.get_records(checked=True)) == sorted(checked_records)
    assert first_item.candidates[1].record not in checked_records
    for _ in range(7):
        audit.confirm_button.click()
        wait_until_idle()
    assert "complete" in audit.banner.message_label.text()

    audit.restart_button.click()
    get_open_dialog().accept()
    wait_until_idle()
    assert audit.metrics_row.cards["Confirmed"].value_label.text() == "0 of 7"


def test_what_if_simulates_applies_and_restores(
    open_page, sample, open_tab, ground_truth_path, choose_paths, qtbot, wait_until_idle
):
    page = open_page(sample)
    score = open_tab(page, "score")
    score.choose_ground_truth()
    choose_paths(ground_truth_path)
    assert score.cards[1].table.rows == sample.quality.score(ground_truth_path).misses.rows

    what_if = open_tab(page, "what_if")
    what_if.chart.threshold_dragged.emit(what_if.settings_panel.get_match_threshold() + 3)
    what_if.settings_panel.guard_checkboxes["two_emails"].click()
    what_if.settings_panel.weight_inputs["phone"].setValue(0.5)
    qtbot.waitUntil(what_if.apply_button.isEnabled)
    simulated_rows = what_if.cards[0].table.rows
    assert "Recall (answer key)" in [row.figure for row in simulated_rows]
    what_if.apply_button.click()
    wait_until_idle()
    matching = sample.recipe.read().matching
    assert (matching.caution, matching.guards_off, matching.weights) == (
        3,
        ["two_emails"],
        {"phone": 0.5},
    )

    runs = open_tab(page, "runs")
    assert runs.cards[0].table.rows == simulated_rows
    runs.restore_button.click()
    wait_until_idle()
    assert sample.recipe.read().matching.caution == 0
    assert len(runs.runs_card.table.rows) == 3


def test_save_report_action_writes_file(open_page, variants, choose_paths, tmp_path):
    page = open_page(variants)
    page.actions_by_name["save_report"].trigger()
    choose_paths(tmp_path / "report.html")
    assert "Finish" in (tmp_path / "report.html").read_text("utf-8")


def test_the_overview_fills_its_charts_and_tables_in_steps(qtbot, open_page, customers_workspace):
    overview = open_page(customers_workspace).tabs_by_name["overview"]
    qtbot.waitUntil(lambda: not overview.step_timer.isActive())
    assert overview.score_chart.threshold_line is not None
    assert [card.table.model().rowCount() for card in overview.cards[:2]] == [3, 3]
