"""The list of cases, which loads its rows in batches as they become visible."""

from functools import lru_cache
from typing import Any, NamedTuple

from PySide6.QtCore import (
    QAbstractListModel,
    QItemSelection,
    QModelIndex,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QPainter, QPixmap, QResizeEvent
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from erdesk.review.views import VERDICT_BY_SUGGESTION, CaseRow, ReviewBackend, VerdictKind
from erdesk.ui.framework.session import Session
from erdesk.ui.framework.tasks import Task
from erdesk.ui.review.queue.controller import QueueController
from erdesk.ui.review.styles import (
    ALIGN_RIGHT,
    ICON_SIZE,
    SMALL_FONT_SCALE,
    VERDICT_STYLES,
    draw_text,
)
from erdesk.ui.widgets import format_tooltip, get_colour, get_icon, get_theme
from erdesk.ui.widgets.table import ModelIndex, list_selected_spans

_ROW_BATCH_SIZE = 40
_MAX_CACHED_ROWS = 2000
_MAX_CACHED_PIXMAPS = 128
_ROOT_INDEX = QModelIndex()
_Role = Qt.ItemDataRole
_LOOKAHEAD_ROWS = 3
_ICON_LEFT, _TEXT_LEFT, _TEXT_RIGHT_MARGIN, _TEXT_TOP = 8, 31, 8, 4
_SIZE_COLUMN_WIDTH = 18


class _CaseListModel(QAbstractListModel):
    def __init__(
        self, session: Session, backend: ReviewBackend, queue_controller: QueueController
    ) -> None:
        super().__init__()
        self._session, self._backend, self.queue_controller = session, backend, queue_controller
        self._row_cache: dict[str, CaseRow | None] = {}
        self.total_rows = 0

    def rowCount(self, parent: ModelIndex = _ROOT_INDEX) -> int:
        return self.total_rows

    def get_row(self, position: int) -> CaseRow | None:
        case_id = self.queue_controller.get_case_id(position)
        if case_id in self.queue_controller.retired_ids:
            view = self.queue_controller.get_current_view()
            if view and view.case_id == case_id:
                self._row_cache[case_id] = view.to_row()
        if case_id not in self._row_cache:
            self._fetch_rows(
                self.queue_controller.case_ids.slice(position, _ROW_BATCH_SIZE).to_pylist()
            )
        return self._row_cache[case_id]

    def clear_cache(self) -> None:
        self._row_cache.clear()

    def _fetch_rows(self, case_ids: list[str]) -> None:
        def store_rows(rows: list[CaseRow]) -> None:
            self._row_cache.update({row.case_id: row for row in rows})
            self.dataChanged.emit(self.index(0), self.index(self.total_rows - 1))

        if len(self._row_cache) > _MAX_CACHED_ROWS:
            self.clear_cache()
        missing_ids = [case_id for case_id in case_ids if case_id not in self._row_cache]
        self._row_cache.update(dict.fromkeys(missing_ids))
        self._session.submit_read(lambda: self._backend.get_case_rows(missing_ids), store_rows)

    def data(self, index: ModelIndex, role: int = _Role.DisplayRole) -> Any:
        if role in (_Role.AccessibleTextRole, _Role.ToolTipRole) and (
            row := self.get_row(index.row())
        ):
            suggestion_label = VERDICT_STYLES[VERDICT_BY_SUGGESTION[row.suggestion]].label
            lines = (
                row.title,
                row.pattern_name or row.reasons,
                f"{row.size} records. Suggested: {suggestion_label}",
                row.format_marks(),
            )
            description = "\n".join(filter(None, lines))
            return format_tooltip(description) if role == _Role.ToolTipRole else description
        return None


class _CaseRowDelegate(QStyledItemDelegate):
    def __init__(self, model: _CaseListModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        row, queue_controller = self._model.get_row(index.row()), self._model.queue_controller
        state = _RowState(
            row,
            queue_controller.pending_verdicts.get(row.case_id) if row else None,
            is_skipped=row is not None and row.case_id in queue_controller.skipped_ids,
            is_selected=QStyle.StateFlag.State_Selected in option.state,
            is_dark=get_theme().is_dark,
        )
        pixmap = _render_row(state, option.rect.size(), painter.device().devicePixelRatioF())
        painter.drawPixmap(option.rect.topLeft(), pixmap)


class _RowState(NamedTuple):
    """Everything that the appearance of a row depends on. `row` is None while it is loading."""

    row: CaseRow | None
    pending_verdict: VerdictKind | None
    is_skipped: bool
    is_selected: bool
    is_dark: bool


@lru_cache(_MAX_CACHED_PIXMAPS)
def _render_row(state: _RowState, size: QSize, pixel_ratio: float) -> QPixmap:
    """Return the row's pixmap. A verdict repaints every visible row, but changes only two."""
    pixmap = QPixmap(size * pixel_ratio)
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(get_colour("surface"))
    area = QRectF(0, 0, size.width(), size.height()).adjusted(6, 1, -2, -1)
    with QPainter(pixmap) as painter:
        if state.is_selected:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(get_colour("accent_soft"))
            painter.drawRoundedRect(area, 7, 7)
        if state.row:
            _paint_row(painter, area, state.row, state.pending_verdict, is_skipped=state.is_skipped)
    return pixmap


def _paint_row(
    painter: QPainter, area: QRectF, row: CaseRow, verdict: VerdictKind | None, *, is_skipped: bool
) -> None:
    style = VERDICT_STYLES[verdict or VERDICT_BY_SUGGESTION[row.suggestion]]
    icon, detail = get_icon(style.icon, style.colour_role), row.reasons
    if verdict:
        icon, detail = get_icon("clock-check-outline"), f"Pending: {style.label.lower()}"
    elif is_skipped:
        detail = f"Skipped · {detail}"
    elif row.pack_name or row.is_new:
        detail = f"{'Sent out' if row.pack_name else 'New'} · {detail}"
    first_line = area.adjusted(_TEXT_LEFT, _TEXT_TOP, -_TEXT_RIGHT_MARGIN, -area.height() / 2)
    icon_top = int(first_line.center().y()) - ICON_SIZE // 2
    icon.paint(painter, int(area.left()) + _ICON_LEFT, icon_top, ICON_SIZE, ICON_SIZE)
    if row.pack_name or row.is_new:
        mark = get_icon("package-variant" if row.pack_name else "circle-medium", "accent")
        mark_top = icon_top + int(first_line.height())
        mark.paint(painter, int(area.left()) + _ICON_LEFT, mark_top, ICON_SIZE, ICON_SIZE)
    title_area = first_line.adjusted(0, 0, -_SIZE_COLUMN_WIDTH, 0)
    draw_text(painter, title_area, row.title, "faint" if verdict else "text")
    draw_text(painter, first_line, str(row.size), "muted", SMALL_FONT_SCALE, align=ALIGN_RIGHT)
    detail_area = first_line.translated(0, first_line.height())
    draw_text(painter, detail_area, detail, "muted", SMALL_FONT_SCALE)


class QueueListView(QTableView):
    """A one-column table, because a QListView queries every row to compute its layout."""

    case_selected = Signal(str)
    selection_changed = Signal()

    def __init__(
        self, session: Session, backend: ReviewBackend, queue_controller: QueueController
    ) -> None:
        super().__init__()
        self._queue_controller = queue_controller
        self._is_syncing_selection = False
        self.row_model = _CaseListModel(session, backend, queue_controller)
        self.setModel(self.row_model)
        self.setItemDelegate(_CaseRowDelegate(self.row_model))
        self.setAccessibleName("Cases")
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionMode(self.SelectionMode.ExtendedSelection)
        self.horizontalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() * 2 + 14)
        queue_controller.queue_loaded.connect(self._reset_model)
        queue_controller.current_case_changed.connect(self.sync_selection)
        queue_controller.rows_invalidated.connect(self.row_model.clear_cache)
        session.writer_pool.task_finished.connect(self._invalidate_rows)

    def get_selected_ids(self) -> list[str]:
        """Return the ids of the selected cases that exist and have no pending verdict."""
        case_ids = self._queue_controller.case_ids
        selected_ids = (
            case_id
            for span in list_selected_spans(self)
            for case_id in case_ids.slice(*span).to_pylist()
        )
        return [
            case_id
            for case_id in selected_ids
            if case_id not in self._queue_controller.pending_verdicts
            and case_id not in self._queue_controller.retired_ids
        ]

    def count_selected(self) -> int:
        return sum(length for _, length in list_selected_spans(self))

    def sync_selection(self) -> None:
        """Select the current case, and scroll so that the next few are visible."""
        position = self._queue_controller.find_position(self._queue_controller.current_case_id)
        self._is_syncing_selection = True
        if 0 <= position < self.row_model.total_rows:
            index = self.row_model.index(position)
            lookahead_row = min(position + _LOOKAHEAD_ROWS, self.row_model.total_rows - 1)
            self.scrollTo(self.row_model.index(lookahead_row))
            flags = self.selectionModel().SelectionFlag.ClearAndSelect
            self.selectionModel().setCurrentIndex(index, flags)
        else:
            self.clearSelection()
        self._is_syncing_selection = False
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.scrollTo(self.currentIndex())

    def keyboardSearch(self, search: str) -> None:
        """Disable type-ahead search, which would load every row."""

    def _invalidate_rows(self, task: Task) -> None:
        """Clear the cache after a visible `task`, which may change reasons and suggestions."""
        if task.title:
            self.row_model.clear_cache()

    def _reset_model(self) -> None:
        scroll_position = self.verticalScrollBar().value()
        self.row_model.beginResetModel()
        self.row_model.total_rows = len(self._queue_controller.case_ids)
        self.row_model.endResetModel()
        self.updateGeometries()
        self.verticalScrollBar().setValue(scroll_position)
        self.sync_selection()

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        super().selectionChanged(selected, deselected)
        self.selection_changed.emit()
        if not self._is_syncing_selection and self.count_selected() == 1:
            [(selected_row, _)] = list_selected_spans(self)
            self.case_selected.emit(self._queue_controller.get_case_id(selected_row))
