"""Selecting many rows of a DataTable."""

from erdesk.ui.widgets import DataTable, table


def test_painting_does_not_visit_every_selected_row(show_widget, monkeypatch):
    row_count, calls = 5000, []
    monkeypatch.setattr(table._TableModel, "rowCount", lambda *_: calls.append(1) or row_count)
    data_table = DataTable("Rows")
    data_table.setSelectionMode(DataTable.SelectionMode.ExtendedSelection)
    data_table.show_rows(["Number", "Text"], range(row_count), lambda number: (number, "a"))
    show_widget(data_table).selectAll()
    calls.clear()
    data_table.grab()
    assert 0 < len(calls) < row_count
