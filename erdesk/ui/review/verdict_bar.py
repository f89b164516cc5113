"""The bar of verdict buttons at the bottom of the review page."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QAction, QFontMetrics, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QPushButton, QSizePolicy

from erdesk.review.cases.verdict_draft import VerdictDraft
from erdesk.review.cases.verdict_effects import VerdictEffect, describe_verdict
from erdesk.review.views import VerdictKind
from erdesk.ui.review.actions import ActionMap, create_action_button
from erdesk.ui.review.styles import ALIGN_CENTRE, SMALL_FONT_SCALE, VERDICT_STYLES, draw_text
from erdesk.ui.widgets import (
    STRETCH,
    ElidedLabel,
    create_column,
    create_label,
    create_row,
    format_tooltip,
    get_colour,
    set_style_properties,
)
from erdesk.ui.widgets.theme import get_font

_VERDICT_KINDS: tuple[VerdictKind, ...] = ("keep", "split", "insufficient", "related")
_INITIAL_HINT = "Click a value to use it in the cleaned record. Press F1 for all shortcuts."
_LONGEST_SUMMARY = "Not a match: stay apart"
_KEY_CAP_SIZE = 19
# A half pixel aligns the antialiased outline with the pixel grid.
_KEY_CAP_LEFT = 7.5
_TEXT_LEFT, _TEXT_RIGHT_MARGIN = 33, 5
_VERTICAL_PADDING = 4
_SPACING = 6


class VerdictButton(QPushButton):
    """A button that triggers `action`, and displays its shortcut, its `title` and its effect."""

    def __init__(self, action: QAction, title: str) -> None:
        super().__init__()
        self._shortcut_text, self._title, self.summary = action.shortcut().toString(), title, ""
        self.setAccessibleName(title)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.clicked.connect(action.trigger)
        action.enabledChanged.connect(self.setEnabled)

    def show_effect(self, effect: VerdictEffect) -> None:
        if effect.summary != self.summary:
            self.summary = effect.summary
            self.update()
        self.setToolTip(format_tooltip(effect.description))
        self.setAccessibleDescription(effect.description)

    def sizeHint(self) -> QSize:
        """Return one size for every effect, so that the buttons do not move between cases."""
        metrics = QFontMetrics(get_font(SMALL_FONT_SCALE))
        return QSize(
            _TEXT_LEFT + metrics.horizontalAdvance(_LONGEST_SUMMARY) + _TEXT_RIGHT_MARGIN + 2,
            self.fontMetrics().height() + metrics.height() + 2 * _VERTICAL_PADDING + 2,
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.isEnabled():
            title_role = detail_role = "faint"
        elif self.property("kind") == "primary":
            title_role = detail_role = "on_accent"
        else:
            title_role, detail_role = "text", "muted"
        key_cap = QRectF(
            _KEY_CAP_LEFT, self.height() // 2 - _KEY_CAP_SIZE / 2, _KEY_CAP_SIZE, _KEY_CAP_SIZE
        )
        title_area = QRectF(self.rect()).adjusted(
            _TEXT_LEFT, _VERTICAL_PADDING, -_TEXT_RIGHT_MARGIN, -_VERTICAL_PADDING
        )
        summary_area = title_area.adjusted(0, self.fontMetrics().height() + 1, 0, 0)
        title_area.setBottom(summary_area.top())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(get_colour(detail_role, opacity=0.5))
            painter.drawRoundedRect(key_cap, 4, 4)
            draw_text(
                painter,
                key_cap,
                self._shortcut_text,
                detail_role,
                SMALL_FONT_SCALE,
                bold=True,
                align=ALIGN_CENTRE,
            )
            draw_text(painter, title_area, self._title, title_role, bold=True)
            if self.isEnabled():
                draw_text(painter, summary_area, self.summary, detail_role, SMALL_FONT_SCALE)


class VerdictBar(QFrame):
    def __init__(self, actions_by_name: ActionMap) -> None:
        super().__init__()
        self.setObjectName("bar")
        self.verdict_buttons = {
            kind: VerdictButton(actions_by_name[f"decide {kind}"], VERDICT_STYLES[kind].label)
            for kind in _VERDICT_KINDS
        }
        self.status_label = ElidedLabel(_INITIAL_HINT, "caption")
        self.position_label = create_label("", "strong")
        self.skip_button = create_action_button(actions_by_name["skip"], "Skip")
        self.note_button = create_action_button(actions_by_name["edit_note"], "Note")
        self._history_buttons = [
            create_action_button(actions_by_name[name]) for name in ("undo", "redo")
        ]
        button_row = create_row(
            *self.verdict_buttons.values(),
            create_row(
                self.skip_button, self.note_button, STRETCH, *self._history_buttons, spacing=0
            ),
            spacing=_SPACING,
        )
        status_row = create_row(
            self.status_label, self.position_label, stretch_item=self.status_label
        )
        self.setLayout(create_column(button_row, status_row, spacing=3, margins=(16, 7, 16, 3)))

    def minimumSizeHint(self) -> QSize:
        """Return the size for the verdict buttons alone. The others hide if they do not fit."""
        margins = self.layout().contentsMargins()  # type: ignore[union-attr]
        widths = (button.sizeHint().width() + _SPACING for button in self.verdict_buttons.values())
        return QSize(sum(widths) + margins.left() + margins.right(), super().sizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        spare_width = self.width() - self.minimumSizeHint().width()
        for button in self.skip_button, *self._history_buttons, self.note_button:
            spare_width -= button.sizeHint().width()
            button.setVisible(spare_width >= 0)

    def show_draft(self, draft: VerdictDraft) -> None:
        suggested_kind = draft.suggested_verdict
        for kind, button in self.verdict_buttons.items():
            set_style_properties(button, kind="primary" if kind == suggested_kind else "")
            button.show_effect(describe_verdict(draft, kind))
        self.note_button.setText("Note ✓" if draft.note or draft.effective else "Note")
