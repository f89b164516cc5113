"""The progress panel for background writes, and toast messages."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from erdesk.ui.framework.session import Session
from erdesk.ui.framework.tasks import Task
from erdesk.ui.widgets import (
    ElidedLabel,
    create_button,
    create_label,
    create_row,
    escape_mnemonics,
    get_icon,
)

_PROGRESS_STEPS = 1000
_PROGRESS_INTERVAL_MS = 100
_MAX_TOAST_WIDTH = 640
_TOAST_BOTTOM_MARGIN = 72
_TOAST_BASE_DURATION_MS = 3500
_TOAST_MS_PER_CHARACTER = 50


class ProgressPanel(QFrame):
    """Visible while the writer pool has a task with a title."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("bar")
        self._writer_pool = session.writer_pool
        self._task: Task | None = None
        # A task with many files reports hundreds of times a second, and each repaint slows it.
        self._latest_progress = "", 0.0
        self._progress_timer = QTimer(self, singleShot=True, interval=_PROGRESS_INTERVAL_MS)
        self._progress_timer.timeout.connect(self._show_progress)
        self.title_label = create_label("", "strong")
        self.stage_label = ElidedLabel("", "muted")
        self.progress_bar = QProgressBar()
        self.progress_bar.setAccessibleName("Progress")
        self.progress_bar.setFixedWidth(260)
        self.cancel_button = create_button("Cancel", self._cancel_tasks)
        items = self.title_label, self.progress_bar, self.stage_label, self.cancel_button
        self.setLayout(
            create_row(*items, spacing=14, margins=(16, 6, 12, 6), stretch_item=self.stage_label)
        )
        self.hide()
        session.write_started.connect(self._show_current_task)
        session.workspace_changed.connect(self._show_current_task)
        session.writer_pool.progress_changed.connect(self._queue_progress)

    def _show_current_task(self) -> None:
        task = next((task for task in self._writer_pool.tasks if task.title), None)
        if task and task is not self._task:
            self._progress_timer.stop()
            self.title_label.setText(task.title)
            self.stage_label.setText("")
            self.progress_bar.setRange(0, 0)
            self.cancel_button.setEnabled(True)
        self._task = task
        self.setVisible(task is not None)

    def _queue_progress(self, stage: str, fraction: float) -> None:
        self._latest_progress = stage, fraction
        if not self._progress_timer.isActive():
            self._progress_timer.start()

    def _show_progress(self) -> None:
        stage, fraction = self._latest_progress
        if self.cancel_button.isEnabled():
            self.stage_label.setText(stage)
            self.progress_bar.setRange(0, _PROGRESS_STEPS)
            self.progress_bar.setValue(round(fraction * _PROGRESS_STEPS))

    def _cancel_tasks(self) -> None:
        self.cancel_button.setEnabled(False)
        self.stage_label.setText("Stopping…")
        self._writer_pool.cancel_visible_tasks()


class Toast(QFrame):
    """A message over the bottom of `anchor`, shown for a time that grows with its length."""

    def __init__(self, anchor: QWidget) -> None:
        super().__init__(anchor.parentWidget())
        self.setObjectName("toast")
        self._anchor = anchor
        self._action_callback: Callable[[], object] | None = None
        self.message_label = create_label()
        self.action_button = create_button("", self._trigger_action, kind="link")
        dismiss_button = create_button("", self.hide, kind="link", tooltip="Dismiss")
        dismiss_button.setIcon(get_icon("close", "navigation_text"))
        self.setLayout(
            create_row(
                self.message_label,
                self.action_button,
                dismiss_button,
                spacing=12,
                margins=(14, 8, 8, 8),
            )
        )
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.hide)
        anchor.installEventFilter(self)
        self.hide()

    def show_message(
        self, text: str, action: tuple[str, Callable[[], object]] | None = None
    ) -> None:
        action_label, self._action_callback = action or ("", None)
        self.action_button.setText(escape_mnemonics(action_label))
        self.action_button.setVisible(bool(action_label))
        self.message_label.setText(text)
        width = self.message_label.fontMetrics().horizontalAdvance(text) + 4
        self.message_label.setWordWrap(width > _MAX_TOAST_WIDTH)
        self.message_label.setFixedWidth(min(width, _MAX_TOAST_WIDTH))
        self.show()
        self._update_position()
        self._timer.start(_TOAST_BASE_DURATION_MS + _TOAST_MS_PER_CHARACTER * len(text))
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, text))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._update_position()
        return False

    def _update_position(self) -> None:
        self.adjustSize()
        left = self._anchor.x() + (self._anchor.width() - self.width()) // 2
        self.move(left, self._anchor.height() - self.height() - _TOAST_BOTTOM_MARGIN)
        self.raise_()

    def _trigger_action(self) -> None:
        self.hide()
        if self._action_callback:
            self._action_callback()
