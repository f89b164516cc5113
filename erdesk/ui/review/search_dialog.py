"""The dialog for searching all records and opening the selected ones side by side."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

from erdesk.review.search import SearchHit
from erdesk.ui.framework.session import Session
from erdesk.ui.widgets import DataTable, Dialog, ElidedLabel, SearchBox, create_button, create_label

_MAX_RESULTS = 50
_HEADERS = "Name", "Details", "Source", "Key", "Entity", "Members"
_PROMPT = "Type a name, an email, a phone, a key, an entity id: anything in any cell."
_Key = Qt.Key


class SearchDialog(Dialog):
    """Searches as the user types. Pinned records stay selected across searches."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        self.search_box = SearchBox("Find any record")
        self.results_table = DataTable("Records found", _PROMPT)
        self.pinned_label = ElidedLabel("", "muted")
        hint_label = create_label(
            "Open one record to see or split its entity. Choose two or more to see why they are "
            "linked or not, and to merge them.",
            "muted",
            wrap=True,
        )
        items = hint_label, self.search_box, self.results_table
        super().__init__(
            parent, "Find any record", *items, accept_text="Open", stretch_item=self.results_table
        )
        self._session, self._review = session, session.workspace.review
        self._pinned_hits: dict[int, SearchHit] = {}
        self.pin_button = create_button(
            "Add, and find another", self._pin_selection, icon="pin-outline", tooltip="Ctrl+Enter"
        )
        self.button_row.insertWidget(0, self.pin_button)
        self.button_row.insertWidget(1, self.pinned_label)
        self.results_table.setSelectionMode(DataTable.SelectionMode.ExtendedSelection)
        self.results_table.selectionModel().selectionChanged.connect(self._update_buttons)
        self.results_table.doubleClicked.connect(self.accept)
        self.search_box.search_requested.connect(self._run_search)
        self.search_box.textChanged.connect(lambda: self.accept_button.setEnabled(False))
        self.search_box.installEventFilter(self)
        self.accepted.connect(lambda: session.show_records(list(self._get_chosen_hits())))
        self.resize(min(1040, parent.width() - 60), min(640, parent.height() - 60))
        self._update_buttons()
        self.search_box.setFocus()
        session.submit_read(self._review.build_search_index, lambda _: None)

    def _run_search(self, text: str) -> None:
        self.results_table.empty_message = "Searching…"
        if not self.results_table.model().rowCount():
            self.results_table.viewport().update()
        self._session.submit_read(
            lambda: self._review.search(text, _MAX_RESULTS), self._show_hits, key=self
        )

    def _show_hits(self, hits: list[SearchHit]) -> None:
        query = self.search_box.text().strip()
        self.results_table.empty_message = (
            "No record contains all of those words. Try fewer." if query else _PROMPT
        )
        self.results_table.show_rows(
            _HEADERS,
            hits,
            lambda hit: (
                hit.title,
                hit.details,
                hit.source,
                hit.key,
                hit.entity_id,
                hit.entity_size,
            ),
        )
        self.results_table.selectRow(0)
        self._update_buttons()

    def _get_chosen_hits(self) -> dict[int, SearchHit]:
        """Return the pinned and the selected hits, by ref."""
        return self._pinned_hits | {hit.ref: hit for hit in self.results_table.get_selected_items()}

    def _pin_selection(self) -> None:
        self._pinned_hits = self._get_chosen_hits()
        self.pinned_label.setText(
            "Selected: " + ", ".join(hit.title for hit in self._pinned_hits.values())
        )
        self.search_box.selectAll()
        self.search_box.setFocus()

    def _update_buttons(self) -> None:
        record_count = len(self._get_chosen_hits())
        self.accept_button.setText(
            f"Compare {record_count} records" if record_count > 1 else "Open"
        )
        self.accept_button.setEnabled(record_count > 0)
        self.pin_button.setEnabled(bool(self.results_table.get_selected_items()))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Forward Up and Down from the search box to the results, and pin on Ctrl+Enter."""
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress:
            return False
        if event.key() in (_Key.Key_Up, _Key.Key_Down):
            return QApplication.sendEvent(self.results_table, event)
        is_enter = event.key() in (_Key.Key_Return, _Key.Key_Enter)
        if is_enter and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.pin_button.click()
            return True
        return False
