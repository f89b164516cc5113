"""Viewing a case and editing its parts on the review page."""

import itertools
from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox

from erdesk.review.views import CaseFilter, build_parts

LEFT_BUTTON = Qt.MouseButton.LeftButton


@pytest.fixture
def multi_record_page(review_page, wait_until_idle):
    """The review page, showing a case of three to six records."""
    review_page.queue_controller.set_filter(CaseFilter(smallest=3, largest=6))
    wait_until_idle()
    return review_page


@pytest.fixture
def show_entity(window, session, workspace, write_source, wait_until_idle):
    """A function that resolves CSV rows of one person, and shows that entity for review."""

    def show_entity_of_rows(rows):
        lines = "".join(f"{number},{row}\n" for number, row in enumerate(rows))
        workspace.load(
            write_source("people.csv", "id,name,email,phone,remarks\n" + lines), key="id"
        )
        workspace.resolve()
        session.set_workspace(workspace)
        session.show_records([workspace.review.find_ref("people:0")])
        wait_until_idle()
        return window.page_stack.get_current_page()

    return show_entity_of_rows


def click_graph(graph, point):
    QTest.mouseClick(graph.viewport(), LEFT_BUTTON, pos=point.toPoint())


def get_column_centre(table, column):
    return table.visualRect(table.record_model.index(0, column)).center()


def test_split_records_the_parts_edited_by_keyboard(multi_record_page, session, press_keys):
    draft = multi_record_page.case_panel.draft
    first_ref, second_ref, *_ = (record.ref for record in draft.get_ordered_records())
    press_keys("Right", "T")
    assert (first_ref,) in build_parts(draft.part_by_ref)
    press_keys("0")
    assert not draft.is_edited
    press_keys("Right", "Left", "9")
    assert (
        draft.part_by_ref[first_ref],
        multi_record_page.case_panel.table.record_model.columns[-1][0].ref,
    ) == (
        9,
        first_ref,
    )
    assert draft.part_by_ref[second_ref] != 9
    press_keys("S")
    (entry,) = session.workspace.ledger.entries()
    assert set(map(frozenset, entry.parts)) == set(map(frozenset, build_parts(draft.part_by_ref)))


def test_dragging_moves_a_record_to_another_part(multi_record_page):
    table, draft = multi_record_page.case_panel.table, multi_record_page.case_panel.draft
    first_record, last_record = table.record_model.columns[0][0], table.record_model.columns[-1][0]
    start, end = (
        get_column_centre(table, 0),
        get_column_centre(table, len(table.record_model.columns) - 1),
    )
    QTest.mousePress(table.viewport(), LEFT_BUTTON, pos=start)
    QTest.mouseMove(table.viewport(), end)
    table.viewport().repaint()
    QTest.mouseRelease(table.viewport(), LEFT_BUTTON, pos=end)
    assert draft.part_by_ref[first_record.ref] == last_record.part != first_record.part


def test_the_graph_and_the_table_share_their_selection(multi_record_page, press_keys):
    case_panel = multi_record_page.case_panel
    points = case_panel.graph.graph_item.get_node_positions()
    node = case_panel.graph.graph_item.nodes[2]
    click_graph(case_panel.graph, points[node])
    assert (
        case_panel.table.record_model.get_record(case_panel.table.currentIndex().column()).ref
        == node.refs[0]
    )
    QTest.mouseClick(
        case_panel.table.viewport(), LEFT_BUTTON, pos=get_column_centre(case_panel.table, 0)
    )
    press_keys("Shift+Right")
    assert case_panel.explanation_card.link_label.text().startswith("Why A and B are")
    *steps, total = case_panel.explanation_card.waterfall.bars
    assert (
        steps[-1].end
        == pytest.approx(total.end)
        == pytest.approx(case_panel.draft.selected_link.score)
    )
    previous_link = case_panel.draft.selected_link
    press_keys("L")
    assert case_panel.draft.selected_link is not previous_link
    assert list(case_panel.graph.graph_item.get_node_positions().values()) == list(points.values())


def test_cutting_a_link_separates_its_records(multi_record_page, press_keys):
    case_panel = multi_record_page.case_panel
    points, parts = case_panel.graph.graph_item.get_node_positions(), case_panel.draft.part_by_ref
    edge = next(
        edge
        for edge in case_panel.graph.graph_item.edges
        if edge.link and parts[edge.link.left_ref] == parts[edge.link.right_ref]
    )
    click_graph(case_panel.graph, points[edge.start] * 0.55 + points[edge.end] * 0.45)
    assert case_panel.draft.selected_link is edge.link
    press_keys("X")
    assert parts[edge.link.left_ref] != parts[edge.link.right_ref]
    assert "cut" in case_panel.graph.legend.link_kinds


def test_the_graph_zooms_fits_and_shows_shared_values_without_overlap(
    multi_record_page, press_keys
):
    graph = multi_record_page.case_panel.graph
    fitted_rect, middle = graph.view_box.viewRect(), QPointF(graph.rect().center())
    default_state = (
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.NoModifier,
        Qt.ScrollPhase.NoScrollPhase,
    )
    wheel = QWheelEvent(
        middle, graph.mapToGlobal(middle), QPoint(), QPoint(0, 120), *default_state, False
    )
    QApplication.sendEvent(graph.viewport(), wheel)
    assert graph.view_box.viewRect().width() < fitted_rect.width()
    press_keys("Z")
    assert graph.view_box.viewRect() == fitted_rect
    assert multi_record_page.case_panel.draft.case.shared_values[0] in [
        node.value for node in graph.graph_item.nodes
    ]
    labels = graph.graph_item.lay_out_labels().values()
    assert not any(
        left_area.intersects(right_area)
        for left_area, right_area in itertools.combinations(labels, 2)
    )
    press_keys("G")
    assert len(graph.graph_item.lay_out_labels()) == len(
        multi_record_page.case_panel.draft.case.records
    )


def test_large_entity_without_a_case_is_collapsed_and_can_be_split(
    show_entity, session, press_keys
):
    phones = [f"919 555 {'0134':>{width}}" for width in (*range(4, 13), 4, 4, 4)]
    review_page = show_entity([f"Ines Varga,ines@varga.example,{phone}," for phone in phones])
    graph_item = review_page.case_panel.graph.graph_item
    table = review_page.case_panel.table
    columns = table.record_model.columns
    assert sorted(map(len, columns)) == [1] * 8 + [4]
    assert (
        table.horizontalHeader().format_heading(max(columns, key=len), 300) == "4 identical records"
    )
    press_keys("G")
    (collapsed_node,) = (node for node in graph_item.nodes if node.is_collapsed)
    click_graph(review_page.case_panel.graph, graph_item.get_node_positions()[collapsed_node])
    assert len(graph_item.nodes) == 9
    press_keys("E")
    assert len(graph_item.nodes) == len(table.record_model.columns) == 12
    press_keys("S")
    assert "one part" in session.messages[-1]
    press_keys("T", "S")
    assert sorted({hit.entity_size for hit in session.workspace.review.search("ines")}) == [1, 11]


def test_every_member_of_a_case_can_be_shown(show_entity, press_keys):
    review_page = show_entity(["Ines Varga,ines@varga.example,919 555 0134,"] * 60)
    press_keys("Esc")
    hidden_count, shown_count = (
        review_page.case_panel.draft.case.hidden_count,
        len(review_page.case_panel.draft.part_by_ref),
    )
    assert (
        review_page.case_panel.header.members_button.text()
        == f"{60 - shown_count} more records not shown"
    )
    press_keys("M")
    assert len(review_page.case_panel.draft.part_by_ref) == shown_count + hidden_count == 60
    press_keys("E")
    assert len({(node.x, node.y) for node in review_page.case_panel.graph.graph_item.nodes}) == 60


def test_raw_cells_are_displayed_literally(show_entity, press_keys):
    unusual_texts = ["<b>AT&T</b>", "שלום 😀 עולם", "long " * 5000]
    review_page = show_entity(
        [f"Ines Varga,ines@varga.example,,{remark}" for remark in unusual_texts]
    )
    model = review_page.case_panel.table.record_model
    assert [diff_row.label for diff_row in model.diff_rows] == ["Name", "Email"]
    assert model.draft.get_golden_record()["email"] == "ines@varga.example"
    press_keys("V")
    review_page.grab()
    cells = [model.index(len(model.diff_rows) - 1, column) for column in range(3)]
    assert {cell.data() for cell in cells} == set(unusual_texts)
    assert any("&lt;b&gt;AT&amp;T" in cell.data(Qt.ItemDataRole.ToolTipRole) for cell in cells)


def test_clicked_value_survives_and_is_undone_and_redone_with_the_verdict(
    show_entity, session, press_keys, get_open_dialog, wait_until_idle
):
    long_email = f"{'x' * 60}@varga.example"
    review_page = show_entity(
        [
            "Ines Varga,ines@varga.example,919 555 0134,vip",
            "Inés Varga,ines@varga.example,919 555 0134,vip",
            f"Ines Varga,{long_email},919 555 0134,",
        ]
    )
    panel, ledger = review_page.case_panel, session.workspace.ledger
    table, model = panel.table, panel.table.record_model
    column = model.find_column(session.workspace.review.find_ref("people:2"))
    for clicked_column, expected in (
        (column, long_email),
        (3, "ines@varga.example"),
        (column, long_email),
    ):
        position = table.visualRect(model.index(1, clicked_column)).center()
        QTest.mouseClick(table.viewport(), LEFT_BUTTON, pos=position)
        assert model.get_cell(1, 3).text == expected
    assert long_email in model.index(1, column).data(Qt.ItemDataRole.ToolTipRole)
    press_keys("C", "Down", "Return", "Shift+V")
    get_open_dialog().column_list.findItems("remarks", Qt.MatchFlag.MatchStartsWith)[
        0
    ].setCheckState(0, Qt.CheckState.Checked)
    get_open_dialog().accept()
    wait_until_idle()
    assert [row.label for row in model.diff_rows] == ["Name", "remarks", "Email", "Phone"]
    expected_values = {value.text for value in panel.draft.chosen_values.values()}
    assert len(expected_values) == 2
    for key, expected in ("K", expected_values), ("Ctrl+Z", set()), ("Ctrl+Y", expected_values):
        press_keys(key)
        assert {
            entry.payload["value"] for entry in ledger.list_live_entries("override")
        } == expected


def test_selected_value_is_blocked_and_the_block_undone(
    review_page, window, session, press_keys, get_open_dialog, wait_until_idle
):
    table = review_page.case_panel.table
    row = next(
        index
        for index, diff_row in enumerate(table.record_model.diff_rows)
        if diff_row.field in ("email", "phone")
    )
    column = next(
        index
        for index in range(len(table.record_model.columns))
        if table.record_model.get_cell(row, index).text
    )
    field, value = (
        table.record_model.diff_rows[row].field,
        table.record_model.get_cell(row, column).text,
    )
    QTest.mouseClick(
        table.viewport(),
        LEFT_BUTTON,
        pos=table.visualRect(table.record_model.index(row, column)).center(),
    )
    press_keys("B")
    assert value in get_open_dialog().findChild(QComboBox).currentText()
    press_keys("Return")
    assert session.workspace.resolver.result.recipe.matching.block == {field: [value]}
    window.toast.action_button.click()
    wait_until_idle()
    assert session.workspace.resolver.result.recipe.matching.block == {}


def test_any_two_records_can_be_found_compared_and_merged(
    review_page, session, press_keys, get_open_dialog, qtbot
):
    review = session.workspace.review
    left_record, *candidates = (
        review.case(review_page.queue_controller.get_case_id(index)).records[0]
        for index in range(12)
    )
    right_record = next(
        record for record in candidates if not review.why(left_record.ref, record.ref).is_candidate
    )
    press_keys("Ctrl+K")
    search_dialog = get_open_dialog()
    for record, key in (left_record, "Ctrl+Return"), (right_record, "Return"):
        search_dialog.search_box.setText(record.entity_id)
        qtbot.waitUntil(
            lambda expected=record: (
                getattr(search_dialog.results_table.get_current_item(), "entity_id", "")
                == expected.entity_id
            )
        )
        press_keys(key)
    assert review_page.case_panel.explanation_card.link_label.text().endswith("are not merged")
    assert "never compared" in review_page.case_panel.explanation_card.warning_label.text()
    press_keys("K")
    assert review.why(left_record.ref, right_record.ref).kind == "kept"
    assert review_page.case_panel.draft.case.case_id == review_page.queue_controller.current_case_id


def test_queue_filters_apply_and_no_match_shows_the_empty_state(
    review_page, session, press_keys, wait_until_idle, qtbot
):
    review, all_case_ids = (
        session.workspace.review,
        review_page.queue_controller.case_ids.to_pylist(),
    )
    press_keys("F")
    for name, value in ("size", "2-2"), ("source", "lumen_home"):
        combo = review_page.queue_panel.filter_panel.combos[name]
        combo.setCurrentIndex(combo.findData(value))
        combo.activated.emit(0)
    wait_until_idle()
    assert review_page.queue_controller.case_ids == review.list_case_ids(
        CaseFilter(source="lumen_home", largest=2)
    )
    review_page.queue_panel.search_box.setText("zzzzzz")
    qtbot.waitUntil(review_page.empty_state.isVisible)
    assert not review_page.actions_by_name["decide keep"].isEnabled()
    review_page.queue_panel.reset_button.click()
    wait_until_idle()
    press_keys("Ctrl+A")
    assert review_page.queue_panel.case_list.get_selected_ids() == all_case_ids


def test_search_index_is_built_after_the_queue_loads(review_page, session, qtbot, monkeypatch):
    calls = []
    monkeypatch.setattr(session.workspace.review, "build_search_index", lambda: calls.append(True))
    review_page.refresh()
    qtbot.waitUntil(lambda: bool(calls))


def replace_records(case, parts, phones, link_refs):
    """Return `case` with one record for each of `parts` and `phones`, with refs from 0."""
    records = [
        replace(
            case.records[0],
            ref=ref,
            part=part,
            values={"phone": phone},
            normalised_values={"phone": phone},
        )
        for ref, (part, phone) in enumerate(zip(parts, phones, strict=True))
    ]
    link = replace(case.links[0], left_ref=link_refs[0], right_ref=link_refs[1])
    return replace(case, records=tuple(records), links=(link,), cluster_link=None, shared_values=())


def test_table_scrolls_to_the_records_of_the_first_link(review_page, wait_until_idle):
    review_page.case_panel.show_case(
        replace_records(review_page.case_panel.draft.case, range(1, 13), ["5550121"] * 12, (8, 10))
    )
    wait_until_idle()
    table = review_page.case_panel.table
    for column in 8, 10:
        assert (
            table.viewport().rect().contains(table.visualRect(table.record_model.index(0, column)))
        )
    assert table.overflow_label.text().startswith(f"← {table.columnAt(1)} more")


def test_verdict_labels_fit_at_the_minimum_window_size(window, review_page, wait_until_idle):
    assert review_page.verdict_bar.skip_button.isVisible()
    window.resize(window.minimumSize())
    wait_until_idle()
    assert all(
        button.width() >= button.sizeHint().width()
        for button in review_page.verdict_bar.verdict_buttons.values()
    )
    window.resize(1280, 720)
    wait_until_idle()
    assert review_page.verdict_bar.skip_button.isVisible()


def test_records_that_fit_need_no_scrolling(review_page, press_keys):
    table = review_page.case_panel.table
    for _ in range(25):
        press_keys("Down")
        if table.record_model.columnCount() <= 5:
            assert not table.horizontalScrollBar().isVisible()
        if table.get_preferred_height() < review_page.case_panel.height() * 0.45:
            assert not table.verticalScrollBar().isVisible()
