"""Double buffering of the case panel, so that the next case is rendered before it is requested."""

from typing import NamedTuple

from PySide6.QtCore import QByteArray, QCoreApplication, QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QApplication, QWidget

from erdesk.review.cases.verdict_draft import VerdictDraft
from erdesk.review.opinions.store import Opinion
from erdesk.review.views import CaseView
from erdesk.ui.review.actions import ActionMap
from erdesk.ui.review.case_panel import CasePanel, DisplayOptions
from erdesk.ui.widgets import create_column, get_theme

# Layout and rendering are separate steps, so that the window can handle input between them.
_RENDER_DELAY_MS = 10
_CACHED_FRAME_LIFETIME_MS = 40
_MAX_LAYOUT_DEPTH = 8


class _RenderKey(NamedTuple):
    """Everything that the appearance of a prepared panel depends on."""

    case: CaseView
    opinion: Opinion | None
    options: DisplayOptions
    size: object
    pixel_ratio: float
    is_dark: bool


class _CachedFrame(QWidget):
    """Displays a panel's rendered `pixmap`. It is opaque, so Qt does not paint the panel below."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.pixmap = QPixmap()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.hide()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self.pixmap)


class CaseBuffer(QWidget):
    """Displays `front_panel`, and lays out and renders the next case in a back panel.

    Painting a panel calls Python hundreds of times, and each call competes with the worker threads
    for the GIL. Showing a prepared case only copies one pixmap, and the live widgets replace it a
    moment later. The signals are those of `front_panel`. `evidence_resized` carries the state of
    its evidence splitter.
    """

    draft_edited = Signal()
    link_requested = Signal(object)
    evidence_resized = Signal(QByteArray)

    def __init__(self, actions_by_name: ActionMap) -> None:
        super().__init__()
        self._actions_by_name = actions_by_name
        self._edited_drafts: dict[str, VerdictDraft] = {}
        self.front_panel = self._create_panel()
        self._back_panel: CasePanel | None = None
        self._render_key: _RenderKey | None = None
        self._layout = create_column(self.front_panel)
        self.setLayout(self._layout)
        self.cached_frame = _CachedFrame(self)
        self._render_timer = QTimer(self, singleShot=True, interval=_RENDER_DELAY_MS)
        self._render_timer.timeout.connect(self._render_back_panel)
        self._frame_timer = QTimer(self, singleShot=True, interval=_CACHED_FRAME_LIFETIME_MS)
        self._frame_timer.timeout.connect(self._reveal_front_panel)

    def _create_panel(self) -> CasePanel:
        panel = CasePanel(self._actions_by_name, self._edited_drafts)
        panel.setParent(self)
        panel.draft_edited.connect(self.draft_edited)
        panel.link_requested.connect(self.link_requested)
        splitter = panel.evidence_splitter
        splitter.splitterMoved.connect(lambda: self.evidence_resized.emit(splitter.saveState()))
        return panel

    def _build_render_key(self, case: CaseView, opinion: Opinion | None) -> _RenderKey:
        options, is_dark = self.front_panel.get_display_options(), get_theme().is_dark
        return _RenderKey(case, opinion, options, self.size(), self.devicePixelRatioF(), is_dark)

    def is_prepared(self, case: CaseView, opinion: Opinion | None) -> bool:
        """Return whether the back panel holds `case`, as the front panel would display it."""
        return self._render_key == self._build_render_key(case, opinion)

    def prepare_case(self, case: CaseView, opinion: Opinion | None) -> None:
        """Lay out `case` in the back panel, and schedule its rendering."""
        if not self.isVisible() or self.is_prepared(case, opinion):
            return
        self._reveal_front_panel()
        self._render_key = self._build_render_key(case, opinion)
        panel = self._back_panel = self._back_panel or self._create_panel()
        # Qt defers the layout of a hidden widget, so the panel is shown outside the clip area.
        panel.setGeometry(self.rect().translated(self.width(), 0))
        panel.show()
        panel.set_display_options(self._render_key.options)
        panel.header.leave_button.hide()
        panel.show_case(case, opinion)
        self._render_timer.start()

    def _render_back_panel(self) -> None:
        assert self._back_panel
        # Each layout posts a request to its parent's, so a change rises one level per pass.
        for _ in range(_MAX_LAYOUT_DEPTH):
            QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        self.cached_frame.pixmap = self._back_panel.grab()
        self._back_panel.hide()

    def show_case(self, case: CaseView, opinion: Opinion | None, *, is_outside_queue: bool) -> None:
        self._reveal_front_panel()
        if not is_outside_queue and self.is_prepared(case, opinion):
            self._swap_panels()
            return
        if self._render_key and self._render_key.case.case_id == case.case_id:
            self._render_key = None  # The user may now edit the draft in the front panel.
        self.front_panel.header.leave_button.setVisible(is_outside_queue)
        self.front_panel.show_case(case, opinion)

    def _swap_panels(self) -> None:
        assert self._back_panel
        self.front_panel, self._back_panel = self._back_panel, self.front_panel
        self._render_key = None
        if self._render_timer.isActive():
            self._render_timer.stop()
            self._reveal_front_panel()
        else:
            self.cached_frame.setGeometry(self.rect())
            self.cached_frame.raise_()
            self.cached_frame.show()
            self._frame_timer.start()
        self.draft_edited.emit()

    def _reveal_front_panel(self) -> None:
        """Replace the cached frame and the previous panel by the live widgets, if not yet done."""
        if self._back_panel and self._layout.indexOf(self._back_panel) >= 0:
            self._layout.replaceWidget(self._back_panel, self.front_panel)
            self.front_panel.setGeometry(self.rect())
            self.front_panel.show()
            if self._back_panel.isAncestorOf(QApplication.focusWidget() or self):
                self.front_panel.table.setFocus()
            self._back_panel.hide()
            self.cached_frame.hide()
