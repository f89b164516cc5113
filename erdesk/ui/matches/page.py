"""The Matches page: each list row with its status and master row, as in matched.csv."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from erdesk.common.array_types import IntArray
from erdesk.common.formatting import format_count
from erdesk.errors import ErdeskError
from erdesk.job import Job
from erdesk.outputs.matches.table import MatchCounts, MatchTable
from erdesk.recipe import edits
from erdesk.sources.ingestion.source_roles import describe_key_problems
from erdesk.ui.framework.page import Page
from erdesk.ui.framework.session import Session
from erdesk.ui.widgets import (
    STRETCH,
    Banner,
    Card,
    DataTable,
    Dialog,
    MetricCard,
    SegmentedControl,
    choose_save_path,
    create_button,
    create_column,
    create_label,
    create_row,
)
from erdesk.workspace import Workspace

_ALL_STATUSES = "all"
_STATUS_LABELS = {"match": "Match", "possible": "Possible", "none": "No match"}
_STATUS_DETAILS = {
    "match": "already in the master",
    "possible": "each needs a verdict",
    "none": "not found in the master",
}
_HEADERS = {"match_status": "Status", "master_key": "Master key", "confidence": "Confidence"}
_OMITTED_COLUMNS = "master_line", "other_master_keys", "case_id"


@dataclass(frozen=True)
class _Listing:
    """The `rows` of `table` that have the selected status."""

    table: MatchTable
    counts: MatchCounts
    rows: IntArray
    headers: list[str]
    notes: list[str]


@dataclass(frozen=True)
class MatchRow:
    index: int
    cells: tuple[object, ...]


class MatchesPage(Page):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._listing: _Listing | None = None
        self.metric_cards = {status: MetricCard(label) for status, label in _STATUS_LABELS.items()}
        self.status_switch = SegmentedControl({_ALL_STATUSES: "All", **_STATUS_LABELS})
        self.status_switch.value_selected.connect(lambda _: self.refresh())
        self.table = DataTable("Matches", "No row has this status.")
        self.table.item_activated.connect(self._open_row)
        self.banner = Banner()
        self.bring_button = create_button(
            "Bring columns…", self._choose_columns, icon="table-column-plus-after"
        )
        self.review_button = create_button(
            "Review", lambda: session.show_page("review"), icon="set-center"
        )
        self.save_button = create_button(
            "Save matched.csv…", self._choose_output_path, kind="primary", icon="export-variant"
        )
        hint = create_label("Double-click a row to compare it with its master row.", "muted")
        table_card = Card(
            "",
            create_row(self.status_switch, STRETCH, hint),
            self.table,
            margins=12,
            stretch_item=self.table,
        )
        body = create_column(
            create_row(*self.metric_cards.values(), spacing=12),
            self.banner,
            table_card,
            spacing=12,
            stretch_item=table_card,
        )
        self.build_layout(
            "Matches", "", body, self.bring_button, self.review_button, self.save_button
        )

    def refresh(self) -> None:
        workspace, status = self.session.workspace, self.status_switch.get_value()
        self.session.submit_read(
            lambda: _build_listing(workspace, None if status == _ALL_STATUSES else status),
            self._show_listing,
            on_error=self._show_error,
            key=self,
        )

    def _show_error(self, error: ErdeskError) -> None:
        self.table.show_rows([], [])
        self.banner.show_message(str(error), "bad")

    def _show_listing(self, listing: _Listing) -> None:
        self._listing, table, counts = listing, listing.table, listing.counts
        list_titles = ", ".join(load.title for load in table.list_loads)
        self.subtitle_label.setText(f"{list_titles} against {table.master_loads[0].title}")
        for status, card in self.metric_cards.items():
            card.set_value(f"{getattr(counts, status):,}", _STATUS_DETAILS[status])
        self.banner.show_message("\n".join(listing.notes), "warn")

        def fetch_rows(offset: int, limit: int) -> list[MatchRow]:
            rows = listing.rows[offset : offset + limit]
            cells = zip(*(values for _, values in _read_columns(table, rows)), strict=True)
            return list(map(MatchRow, rows.tolist(), cells, strict=True))

        self.table.show_pages(
            self.session, listing.headers, len(listing.rows), fetch_rows, lambda row: row.cells
        )

    def _open_row(self, row: MatchRow) -> None:
        assert self._listing
        if case_id := self._listing.table.get_case_id(row.index):
            self.session.show_case(case_id)
        else:
            self.session.show_records(self._listing.table.get_refs(row.index))

    def _choose_columns(self) -> None:
        if not self._listing:
            return
        table, column_list = self._listing.table, QListWidget()
        column_list.setAccessibleName("The master's columns")
        for name in table.master_columns:
            item = QListWidgetItem(name, column_list)
            is_brought = name in table.brought_columns
            item.setCheckState(Qt.CheckState.Checked if is_brought else Qt.CheckState.Unchecked)

        def save_columns() -> None:
            items = map(column_list.item, range(column_list.count()))
            names = [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]
            recipe_file = self.session.workspace.recipe
            edit = partial(edits.set_brought_columns, columns=names)
            self.session.submit_write("", lambda _: recipe_file.update(edit))

        hint = create_label("Add these columns of the master to each matched row.", "muted")
        dialog = Dialog(self, "Bring columns", hint, column_list, stretch_item=column_list)
        dialog.resize(460, min(560, self.window().height() - 60))
        dialog.accepted.connect(save_columns)
        dialog.open()

    def _choose_output_path(self) -> None:
        session, workspace = self.session, self.session.workspace

        def save_rows(path: Path) -> None:
            def write_file(job: Job) -> int:
                workspace.apply_pending_decisions(job)
                tables = workspace.get_matches().iter_tables()
                return workspace.decisions.export_table(path, tables, job=job)

            session.submit_write(
                f"Saving {path.name}",
                write_file,
                lambda count: session.notify(f"Saved {format_count(count, 'row')} to {path}."),
            )

        suggested_path = workspace.directory.parent / "matched.csv"
        choose_save_path(self, "Save the matched rows", suggested_path, save_rows)


def _build_listing(workspace: Workspace, status: str | None) -> _Listing:
    table = workspace.get_matches()
    counts, rows = table.count_statuses(), table.find_rows(status)
    notes = describe_key_problems(table.master_loads, workspace.resolver.result.recipe)
    if counts.ambiguous:
        notes.append(
            f"More than one master row fits {format_count(counts.ambiguous, 'row')}, so the master "
            "may hold duplicates. “Also fits” has the other keys."
        )
    headers = [header for header, _ in _read_columns(table, rows[:0])]
    return _Listing(table, counts, rows, headers, notes)


def _read_columns(table: MatchTable, rows: IntArray) -> list[tuple[str, list[object]]]:
    """Return (header, values) pairs: the outcome first, so that a wide list does not hide it."""
    added = {name: array.to_pylist() for name, array in table.read_added_columns(rows).items()}
    added["match_status"] = [_STATUS_LABELS[status] for status in added["match_status"]]
    added["confidence"] = [
        None if value is None else f"{value:.0%}" for value in added["confidence"]
    ]
    return [
        *((header, added.pop(name)) for name, header in _HEADERS.items()),
        ("Also fits", added["other_master_keys"]),
        *((name, values) for name, values in added.items() if name not in _OMITTED_COLUMNS),
        *((name, array.to_pylist()) for name, array in table.read_own_columns(rows).items()),
    ]
