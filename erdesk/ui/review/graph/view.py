"""The evidence graph's view, with panning, zooming and selection, and its legend."""

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QLineF, QRectF, Qt, Signal
from PySide6.QtGui import QFontMetricsF, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from erdesk.review.cases.explanations import format_link_probability
from erdesk.review.cases.links import format_frequency, to_sentence_case
from erdesk.review.cases.verdict_draft import VerdictDraft
from erdesk.ui.review.graph import layout
from erdesk.ui.review.graph.layout import GraphEdge, GraphNode
from erdesk.ui.review.graph.painter import (
    EDGE_STYLES,
    GraphItem,
    draw_edge,
    draw_edge_icon,
    get_edge_kind,
)
from erdesk.ui.review.styles import SMALL_FONT_SCALE, draw_text
from erdesk.ui.widgets import format_tooltip, get_colour, get_theme
from erdesk.ui.widgets.theme import get_font

_CLICK_TOLERANCE = 5
_VERTICAL_LABEL_MARGIN = 72
_MAX_DESCRIBED_EDGES = 20
_GRID_VIEW_HALF_WIDTH = 1.3
_MIN_VIEW_HALF_HEIGHT = 1.2
_MAX_HEIGHT_TO_WIDTH_RATIO = 0.62
_LEGEND_LINE_LENGTH, _LEGEND_LABEL_LEFT, _LEGEND_ITEM_GAP = 28, 33, 9


class GraphLegend(QWidget):
    """Shows a sample line and a label for each kind of edge in the graph."""

    def __init__(self) -> None:
        super().__init__()
        self.link_kinds: list[str] = []
        self.setAccessibleName("Legend")
        self.setFixedHeight(self.fontMetrics().height() + 4)

    def show_kinds(self, kinds: set[str]) -> None:
        self.link_kinds = [kind for kind in EDGE_STYLES if kind in kinds]
        labels = ", ".join(EDGE_STYLES[kind].label for kind in self.link_kinds)
        self.setToolTip(format_tooltip(f"{labels}. A thicker line is stronger evidence."))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        metrics, centre_y, left = QFontMetricsF(get_font(SMALL_FONT_SCALE)), self.height() / 2, 0.0
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for style in map(EDGE_STYLES.__getitem__, self.link_kinds):
                line = QLineF(left, centre_y, left + _LEGEND_LINE_LENGTH, centre_y)
                draw_edge(painter, line, style, width=2)
                draw_edge_icon(painter, line.center(), style)
                width = metrics.horizontalAdvance(style.label) + 4
                area = QRectF(left + _LEGEND_LABEL_LEFT, 0, width, self.height())
                draw_text(painter, area, style.label, "muted", SMALL_FONT_SCALE)
                left = area.right() + _LEGEND_ITEM_GAP


class EvidenceGraph(pg.GraphicsView):
    """The graph of a draft. `record_selected` and `value_selected` are as in RecordTable."""

    record_selected = Signal(object, bool)
    link_selected = Signal(object)
    value_selected = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.legend = GraphLegend()
        self.graph_item = GraphItem()
        self.view_box = pg.ViewBox(enableMenu=False, invertY=True, defaultPadding=0)
        self.view_box.disableAutoRange()
        self.view_box.setLimits(minXRange=0.1, minYRange=0.1, maxXRange=20, maxYRange=20)
        self.view_box.addItem(self.graph_item, ignoreBounds=True)
        self.setCentralItem(self.view_box)
        self.setAccessibleName("Evidence graph")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.shows_values = False
        self._expanded_parts: set[int] = set()
        self._press_position = self.pos()
        get_theme().changed.connect(self._apply_theme)
        self._apply_theme()

    def show_draft(self, draft: VerdictDraft) -> None:
        self.graph_item.draft = draft
        self._expanded_parts = set()
        self.sync_with_draft()
        self.fit_to_view()

    def sync_with_draft(self) -> None:
        """Rebuild the nodes and edges, without changing the pan or zoom."""
        graph_item, draft = self.graph_item, self.graph_item.draft
        graph_item.nodes, graph_item.edges = layout.build_graph_layout(
            draft, self._expanded_parts, self.shows_values
        )
        graph_item.hovered = None
        graph_item.update()
        self.legend.show_kinds({get_edge_kind(draft, edge) for edge in graph_item.edges})
        descriptions = (
            self._describe_element(edge)
            for edge in graph_item.edges[-_MAX_DESCRIBED_EDGES:]
            if edge.link
        )
        self.setAccessibleDescription(". ".join(descriptions))

    def show_values(self, is_visible: bool) -> None:
        self.shows_values = is_visible
        if self.graph_item.nodes:
            self.sync_with_draft()
            self.fit_to_view()

    def set_expanded(self, *, is_expanded: bool) -> None:
        """Expand every large part, or collapse them all."""
        records = self.graph_item.draft.case.records
        self._expanded_parts = {record.part for record in records if is_expanded}
        self.sync_with_draft()
        self.fit_to_view()

    def fit_to_view(self) -> None:
        """Zoom to show all nodes, with a margin for their labels."""
        record_node_count = sum(node.value is None for node in self.graph_item.nodes)
        half_width = (
            _GRID_VIEW_HALF_WIDTH
            if record_node_count > layout.MAX_RING_NODES
            else layout.VIEW_HALF_WIDTH
        )
        content_height = min(
            self.height() - _VERTICAL_LABEL_MARGIN, self.width() * _MAX_HEIGHT_TO_WIDTH_RATIO
        )
        content_height = max(content_height, _VERTICAL_LABEL_MARGIN)
        half_height = max(self.height() / content_height, _MIN_VIEW_HALF_HEIGHT)
        self.view_box.setRange(
            xRange=(-half_width, half_width), yRange=(-half_height, half_height), padding=0
        )

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event:
            self.fit_to_view()

    def _apply_theme(self) -> None:
        self.setBackground(get_colour("surface"))

    def _describe_element(self, element: GraphNode | GraphEdge) -> str:
        draft = self.graph_item.draft
        if isinstance(element, GraphEdge):
            link = element.link
            assert link
            letters = f"{draft.letters[link.left_ref]} and {draft.letters[link.right_ref]}"
            kind = link.guard or EDGE_STYLES[get_edge_kind(draft, element)].label
            return f"{letters}: {kind}, {format_link_probability(link)}"
        if value := element.value:
            filtered_note = ", so it is ignored" if value.filtered else ""
            frequency = to_sentence_case(format_frequency(value.value_frequency))
            return (
                f"{draft.case.field_labels[value.field]}: {value.value}\n{frequency}{filtered_note}"
            )
        parts = sorted({draft.part_by_ref[ref] for ref in element.refs})
        return f"{element.title}\nPart {', '.join(map(str, parts))}"

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self._set_hovered(self.graph_item.find_element_at(event.position()))

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self._set_hovered(None)

    def _set_hovered(self, element: GraphNode | GraphEdge | None) -> None:
        if element is not self.graph_item.hovered:
            self.graph_item.hovered = element
            self.graph_item.update()
            self.graph_item.setToolTip(
                format_tooltip(self._describe_element(element)) if element else ""
            )
            shapes = Qt.CursorShape
            self.viewport().setCursor(shapes.PointingHandCursor if element else shapes.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        self._press_position = event.position().toPoint()
        if event.button() == Qt.MouseButton.RightButton:
            self._handle_click(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        is_click = (
            event.position().toPoint() - self._press_position
        ).manhattanLength() < _CLICK_TOLERANCE
        if is_click and event.button() == Qt.MouseButton.LeftButton:
            self._handle_click(event)

    def _handle_click(self, event: QMouseEvent) -> None:
        element = self.graph_item.find_element_at(event.position())
        if isinstance(element, GraphEdge):
            self.link_selected.emit(element.link)
        elif element and element.value:
            self.value_selected.emit((element.value.field, element.value.value))
        elif element and element.is_collapsed:
            records = self.graph_item.draft.case.records
            self._expanded_parts |= {
                record.part for record in records if record.ref == element.refs[0]
            }
            self.sync_with_draft()
            self.fit_to_view()
        elif element:
            self.record_selected.emit(
                element.refs[0], event.modifiers() != Qt.KeyboardModifier.NoModifier
            )
