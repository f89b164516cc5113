"""Learns from answers in the background, and keeps the estimate of remaining errors current."""

from collections.abc import Iterable

from PySide6.QtCore import QElapsedTimer, QObject, QTimer, Signal
from PySide6.QtWidgets import QWidget

from erdesk.errors import ErdeskError
from erdesk.job import Job
from erdesk.resolve.error_estimate import ErrorEstimate
from erdesk.review.learning import ANSWERS_PER_LEARNING_STEP, SecondLookRow, UnlearnedAnswers
from erdesk.review.views import CaseView
from erdesk.ui.framework.session import Session
from erdesk.ui.review.queue.controller import QueueController

# The estimate reads every candidate pair, so it waits for a pause in the verdicts. That pause
# grows with the estimate's duration, so that a large table's estimate seldom delays a key.
_ESTIMATE_DEBOUNCE_MS, _MAX_ESTIMATE_DEBOUNCE_MS = 400, 3_000
_DEBOUNCE_PER_DURATION = 3


class LearningController(QObject):
    """Learns after every few answers, and after a learned answer is withdrawn on any page.

    Opening a workspace never starts a learning step: only a change to the ledger does.
    """

    state_changed = Signal()

    def __init__(self, page: QWidget, session: Session, queue_controller: QueueController) -> None:
        super().__init__(page)
        self._page, self._session, self._queue_controller = page, session, queue_controller
        self._workspace = session.workspace
        self.report = self._workspace.resolver.learning_report
        self.estimate: ErrorEstimate | None = None
        self.second_looks: list[SecondLookRow] = []
        self.is_learning = False
        self._is_estimating = False
        self._checked_position = self._workspace.resolver.result.ledger_position
        self._estimated_state: tuple[int, int] | None = None
        self._estimate_timer = QTimer(self, singleShot=True, interval=_ESTIMATE_DEBOUNCE_MS)
        self._estimate_duration = QElapsedTimer()
        self._estimate_timer.timeout.connect(self._update_estimate)
        queue_controller.queue_loaded.connect(self._estimate_timer.start)
        session.workspace_changed.connect(self._on_workspace_changed)

    def _on_workspace_changed(self) -> None:
        if not self._session.has_workspace or self._session.workspace is not self._workspace:
            return
        resolver = self._workspace.resolver
        self.report = resolver.learning_report
        self.state_changed.emit()
        if not self.is_learning and resolver.result.ledger_position != self._checked_position:
            self._checked_position = resolver.result.ledger_position
            self._session.submit_read(
                self._workspace.decisions.count_unlearned_answers, self._learn_if_due, key=self
            )

    def _learn_if_due(self, answers: UnlearnedAnswers) -> None:
        # Answers given on another page, such as an audit's, must not change what it is measuring.
        has_enough = answers.added_count >= ANSWERS_PER_LEARNING_STEP and self._page.isVisible()
        if not self.is_learning and (has_enough or answers.withdrawn_count):
            self.is_learning = True
            self._queue_controller.begin_learning()
            self._session.submit_write(
                "",
                self._learn_and_read_views,
                self._end_learning,
                on_error=self._on_learning_failed,
            )
            self.state_changed.emit()

    def _learn_and_read_views(self, job: Job) -> list[CaseView]:
        """Learn, and load the cases that then lead the queue, so that the next key finds one."""
        self._workspace.learn(job=job)
        return self._queue_controller.read_first_views()

    def _end_learning(self, new_views: Iterable[CaseView] = ()) -> None:
        self.is_learning = False
        self._queue_controller.end_learning(new_views)

    def _on_learning_failed(self, error: ErdeskError) -> None:
        self._end_learning()
        self._session.error_raised.emit(error)

    def _update_estimate(self) -> None:
        """Read the estimate and the second looks, if outdated. At most one read runs at a time."""
        workspace, result = self._workspace, self._workspace.resolver.result
        state = result.run.number, result.ledger_position
        if self._is_estimating or self.is_learning or state == self._estimated_state:
            return
        self._is_estimating, self._estimated_state = True, state
        self._estimate_duration.start()
        self._session.submit_read(
            lambda: (workspace.estimate_errors(), workspace.review.list_second_looks()),
            self._store_estimate,
            on_error=self._on_estimate_failed,
        )

    def _store_estimate(self, outcome: tuple[ErrorEstimate, list[SecondLookRow]]) -> None:
        self._is_estimating = False
        self.estimate, self.second_looks = outcome
        self.state_changed.emit()
        debounce_ms = max(
            self._estimate_duration.elapsed() * _DEBOUNCE_PER_DURATION, _ESTIMATE_DEBOUNCE_MS
        )
        self._estimate_timer.start(min(debounce_ms, _MAX_ESTIMATE_DEBOUNCE_MS))

    def _on_estimate_failed(self, error: ErdeskError) -> None:
        self._is_estimating = False
        self._session.error_raised.emit(error)
