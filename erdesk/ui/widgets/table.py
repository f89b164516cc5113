"""A read-only table view, for rows in memory or rows fetched a page at a time."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
    SignalInstance,
)
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QTableView

from erdesk.ui.widgets.basic import format_tooltip
from erdesk.ui.widgets.page_cache import BackgroundReader, PageCache, PageFetcher
from erdesk.ui.widgets.theme import get_colour

ModelIndex = QModelIndex | QPersistentModelIndex
CellGetter = Callable[[Any], Sequence[object]]

_MAX_CELL_TEXT_LENGTH = 500
_MAX_COLUMN_WIDTH = 420
_MIN_COLUMN_WIDTH = 110
_MAX_COLUMN_WIDTH_WHEN_SCROLLING = 280
# The first column identifies the row, so it keeps more of its width.
_MIN_FIRST_COLUMN_WIDTH = 220
_COLUMN_WIDTH_STEP = 4
_COLUMN_PADDING = 27
_MEASURED_ROWS = 30
_ROOT_INDEX = QModelIndex()
_DISPLAY_ROLE, _TOOLTIP_ROLE = Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole
_ALIGNMENT_ROLE = Qt.ItemDataRole.TextAlignmentRole
_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class _TableModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.headers: Sequence[str] = ()
        self.total_rows = 0
        self.get_item: Callable[[int], Any] = lambda _: None
        self.get_cells: CellGetter = tuple

    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return 0 if parent.isValid() else self.total_rows

    def columnCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return len(self.headers)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY_ROLE
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.headers):
            return None
        if role == _ALIGNMENT_ROLE:
            return self.data(self.index(0, section), role) or _ALIGN_LEFT
        return self.headers[section] if role == _DISPLAY_ROLE else None

    def data(self, index: ModelIndex, role: int = _DISPLAY_ROLE) -> Any:
        if role not in (_DISPLAY_ROLE, _ALIGNMENT_ROLE, _TOOLTIP_ROLE) or not index.isValid():
            return None
        item = self.get_item(index.row())
        value = None if item is None else self.get_cells(item)[index.column()]
        if role == _ALIGNMENT_ROLE:
            return _ALIGN_RIGHT if type(value) in (int, float) else _ALIGN_LEFT
        text = _format_value(value)
        return (
            format_tooltip(text)
            if role == _TOOLTIP_ROLE
            else text[:_MAX_CELL_TEXT_LENGTH].replace("\n", " ")
        )


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    return "" if value is None else str(value)


def list_selected_spans(view: QTableView) -> list[tuple[int, int]]:
    """Return the first row and the length of each range of selected rows, without reading them."""
    selection = view.selectionModel().selection()
    spans = (selection.at(index) for index in range(selection.count()))
    return sorted((span.top(), span.height()) for span in spans)


class DataTable(QTableView):
    """A table of arbitrary items. `get_cells` maps an item to its values; signals carry items."""

    item_selected = Signal(object)
    item_activated = Signal(object)

    def __init__(self, name: str, empty_message: str = "") -> None:
        super().__init__()
        self.empty_message, self.min_column_width = empty_message, _MIN_COLUMN_WIDTH
        self.stretch_column: int | None = None
        """The column that takes the width that the others leave."""
        self._model = _TableModel()
        self._has_fitted_columns = False
        self._preferred_widths: list[int] = []
        self._is_selection_pending = False
        self.setModel(self._model)
        self.setAccessibleName(name)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 14)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setHighlightSections(False)
        # With the table's selection, painting the header would visit every selected row.
        self.horizontalHeader().setSelectionModel(QItemSelectionModel(self._model, self))
        self.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        self.selectionModel().currentRowChanged.connect(self._emit_selection)
        self.activated.connect(lambda: self._emit_current_item(self.item_activated))

    def show_rows(
        self, headers: Sequence[str], rows: Sequence[Any], get_cells: CellGetter = tuple
    ) -> None:
        """Show `rows`, which are already in memory."""
        self._reset_model(headers, len(rows), rows.__getitem__, get_cells)
        self._fit_columns()

    def show_pages(
        self,
        reader: BackgroundReader,
        headers: Sequence[str],
        row_count: int,
        fetch_page: PageFetcher[Any],
        get_cells: CellGetter = tuple,
    ) -> None:
        """Show `row_count` rows. `reader` calls `fetch_page(offset, limit)` as they are needed."""
        page_cache = PageCache(reader, fetch_page, self._on_page_loaded)
        self._reset_model(headers, row_count, page_cache.get_item, get_cells)

    def get_item(self, row: int) -> Any:
        """Return the item in `row`, or None if it is still loading or out of range."""
        return self._model.get_item(row) if 0 <= row < self._model.total_rows else None

    def get_current_item(self) -> Any:
        return self.get_item(self.currentIndex().row())

    def get_selected_items(self) -> list[Any]:
        rows = sorted(index.row() for index in self.selectionModel().selectedRows())
        return [item for row in rows if (item := self.get_item(row)) is not None]

    def selectRow(self, row: int) -> None:
        """Select `row`. If it is still loading, `item_selected` is not emitted for it later."""
        super().selectRow(row)
        self._is_selection_pending = False

    def keyboardSearch(self, search: str) -> None:
        """Disable type-ahead search, which would load every row."""

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._model.total_rows:
            with QPainter(self.viewport()) as painter:
                painter.setPen(get_colour("muted"))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(
                    self.viewport().rect().adjusted(24, 0, -24, 0), flags, self.empty_message
                )

    def _reset_model(
        self,
        headers: Sequence[str],
        row_count: int,
        get_item: Callable[[int], Any],
        get_cells: CellGetter,
    ) -> None:
        model = self._model
        self._is_selection_pending = False
        self._has_fitted_columns &= list(headers) == list(model.headers)
        model.beginResetModel()
        model.headers, model.total_rows = headers, row_count
        model.get_item, model.get_cells = get_item, get_cells
        model.endResetModel()

    def _on_page_loaded(self) -> None:
        if not self._has_fitted_columns:
            self._fit_columns()
        self.viewport().update()
        self.horizontalHeader().viewport().update()
        if self._is_selection_pending:
            self._emit_selection()

    def _fit_columns(self) -> None:
        self._has_fitted_columns = True
        header = self.horizontalHeader()
        content_widths = (
            max(self._measure_column(column) + _COLUMN_PADDING, header.sectionSizeHint(column))
            for column in range(len(self._model.headers))
        )
        self._preferred_widths = [min(width, _MAX_COLUMN_WIDTH) for width in content_widths]
        self.distribute_width()

    def _measure_column(self, column: int) -> int:
        """Return the width of the widest visible text. `sizeHintForColumn` styles every cell."""
        model, metrics, first_row = self._model, self.fontMetrics(), max(self.rowAt(0), 0)
        rows = range(first_row, min(first_row + _MEASURED_ROWS, model.total_rows))
        texts = {model.data(model.index(row, column)) for row in rows}
        return max(map(metrics.horizontalAdvance, texts), default=0)

    def distribute_width(self) -> None:
        """Narrow the widest columns, if that avoids a horizontal scroll bar."""

        def limit_widths(limit: int) -> list[int]:
            first_column_limit = max(limit, _MIN_FIRST_COLUMN_WIDTH)
            return [
                min(width, limit if column else first_column_limit)
                for column, width in enumerate(self._preferred_widths)
            ]

        available_width = self.viewport().width()
        limits = range(_MAX_COLUMN_WIDTH, self.min_column_width, -_COLUMN_WIDTH_STEP)
        limit = next(
            (limit for limit in limits if sum(limit_widths(limit)) <= available_width),
            _MAX_COLUMN_WIDTH_WHEN_SCROLLING,
        )
        widths = limit_widths(limit)
        if self.stretch_column is not None and widths:
            widths[self.stretch_column] += available_width - sum(widths)
        for column, width in enumerate(widths):
            self.setColumnWidth(column, width)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self.distribute_width()

    def _emit_selection(self) -> None:
        """Emit `item_selected` now or, if the current row is still loading, once it has loaded."""
        self._is_selection_pending = self.get_current_item() is None
        self._emit_current_item(self.item_selected)

    def _emit_current_item(self, signal: SignalInstance) -> None:
        if (item := self.get_current_item()) is not None:
            signal.emit(item)
