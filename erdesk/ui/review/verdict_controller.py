"""Records verdicts on the current or selected cases, and keeps the undo and redo stacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Signal
from PySide6.QtWidgets import QWidget

from erdesk.errors import ErdeskError
from erdesk.review.cases.verdict_draft import VerdictDraft
from erdesk.review.decisions.conflicts import Contradiction
from erdesk.review.decisions.undo_selection import UndoItem, find_last_undo_item
from erdesk.review.views import (
    OWN_SUGGESTION,
    BulkVerdict,
    CaseView,
    ReviewBackend,
    Verdict,
    VerdictKind,
)
from erdesk.ui.framework.session import Session
from erdesk.ui.ledger.conflict_dialog import open_conflict_dialog, write_with_conflict_prompt
from erdesk.ui.review import dialogs
from erdesk.ui.review.bulk_dialog import BulkDialog
from erdesk.ui.review.queue.controller import QueueController
from erdesk.ui.widgets import ask_confirmation


class VerdictController(QObject):
    """Handles the verdict actions. `verdict_recorded` and `verdict_undone` carry an UndoItem."""

    verdict_recorded = Signal(object)
    verdict_undone = Signal(object)
    note_changed = Signal()

    def __init__(
        self,
        page: QWidget,
        session: Session,
        backend: ReviewBackend,
        queue_controller: QueueController,
        get_current_draft: Callable[[], VerdictDraft],
        get_selected_ids: Callable[[], list[str]],
    ) -> None:
        super().__init__(page)
        self._page = page
        self._session = session
        self._backend = backend
        self._queue_controller = queue_controller
        self._get_current_draft = get_current_draft
        self._get_selected_ids = get_selected_ids
        self.undo_stack: list[UndoItem] = []
        self.redo_stack: list[UndoItem] = []
        self._ledger_position = 0
        session.workspace_changed.connect(self._clear_outdated_stacks)

    def accept_suggestion(self) -> None:
        if len(self._get_selected_ids()) > 1:
            self.decide_in_bulk()
        elif kind := self._get_current_draft().suggested_verdict:
            self.decide_case(kind)

    def decide_case(self, kind: VerdictKind) -> None:
        draft = self._get_current_draft()
        if len(self._get_selected_ids()) > 1:
            self.decide_in_bulk(kind)
        elif len(draft.part_by_ref) < 2:
            self._session.notify("A verdict needs two records. Find another with Ctrl+K.")
        elif kind != "keep" and draft.part_count < 2:
            self._session.notify(
                "These are all in one part. Select a record, and press T to move it out."
            )
        elif kind == "related":
            dialogs.ask_relationship(self._page, draft, partial(self._record_verdict, draft.case))
        else:
            self._record_verdict(draft.case, draft.to_verdict(kind))

    def decide_in_bulk(self, kind: BulkVerdict = OWN_SUGGESTION) -> None:
        def on_recorded(item: UndoItem) -> None:
            self._push_undo_item(item)
            self.verdict_recorded.emit(item)
            self._session.notify(item.format_label(), ("Undo", partial(self._undo_item, item)))

        BulkDialog(
            self._page, self._session, self._backend, self._get_selected_ids(), kind, on_recorded
        ).open()

    def edit_note(self) -> None:
        dialogs.ask_note(self._page, self._get_current_draft(), self.note_changed.emit)

    def keep_with_chosen_id(self) -> None:
        draft = self._get_current_draft()
        dialogs.ask_surviving_id(self._page, draft, partial(self._record_verdict, draft.case))

    def undo(self) -> None:
        if self.undo_stack:
            self._undo_item(self.undo_stack[-1])
        elif self._session.has_workspace:
            ledger = self._session.workspace.ledger
            self._session.submit_read(
                partial(find_last_undo_item, ledger), self._confirm_undo, key=self
            )
        else:
            self._session.notify("Nothing to undo. Press F to list older answers, and change one.")

    def redo(self) -> None:
        def on_redone(batch: str) -> None:
            self.undo_stack.append(replace(item, batch=batch))
            self._publish_verdict(item)

        if not self.redo_stack:
            return
        if (item := self.redo_stack.pop()).case or self._session.pack:
            with self._report_errors():
                on_redone(self._backend.redo(item.batch))
        else:
            self._submit_batch_operation(
                "Restoring", item, self._session.workspace.decisions.redo, on_redone
            )

    def _clear_outdated_stacks(self) -> None:
        """Forget the stacks after a decision on another page, which Undo must not skip."""
        if self._session.has_workspace:
            position = self._session.workspace.ledger.get_position()
            if position != self._ledger_position and not self._page.isVisible():
                self.undo_stack, self.redo_stack = [], []
            self._ledger_position = position

    def _confirm_undo(self, last_verdict: tuple[UndoItem, str] | None) -> None:
        """Ask before undoing a verdict from the ledger, so that an extra Undo cannot remove it."""
        if last_verdict is None:
            self._session.notify("Nothing to undo. The Ledger can undo other people's decisions.")
            return
        item, formatted_time = last_verdict
        title, message = (
            "Undo an earlier decision?",
            f"{item.format_label()}\nDecided {formatted_time}",
        )
        ask_confirmation(self._page, title, message, "Undo", partial(self._undo_item, item))

    def _undo_item(self, item: UndoItem) -> None:
        def on_undone(_: object) -> None:
            self.redo_stack.append(item)
            self.verdict_undone.emit(item)

        self.undo_stack = [
            stacked_item for stacked_item in self.undo_stack if stacked_item is not item
        ]
        if item.case or self._session.pack:
            with self._report_errors():
                self._backend.undo(item.batch)
                if item.case:
                    self._queue_controller.pending_verdicts.pop(item.case.case_id, None)
                self._apply_pending_decisions(decided_case=None)
                on_undone(None)
        else:
            self._submit_batch_operation(
                "Undoing", item, self._session.workspace.decisions.undo, on_undone
            )

    def _submit_batch_operation(
        self,
        title: str,
        item: UndoItem,
        operation: Callable[..., str],
        on_success: Callable[[str], object],
    ) -> None:
        """Run `operation` on the writer thread, since a batch may have thousands of entries."""
        description = f"{title} “{item.format_label()}”"
        write_with_conflict_prompt(
            self._page,
            self._session,
            title,
            description,
            partial(operation, item.batch),
            on_success,
        )

    def _record_verdict(self, case: CaseView, verdict: Verdict, *, supersede: bool = False) -> None:
        item = UndoItem("", verdict.kind, case.to_row().title, case)
        with self._report_errors():
            try:
                item = replace(
                    item, batch=self._backend.record_verdict(verdict, supersede=supersede)
                )
            except Contradiction as contradiction:
                record_superseding = partial(self._record_verdict, case, verdict, supersede=True)
                open_conflict_dialog(
                    self._page, contradiction, item.format_label(), record_superseding
                )
            else:
                self._push_undo_item(item)
                self._publish_verdict(item)

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except ErdeskError as error:
            self._session.error_raised.emit(error)

    def _push_undo_item(self, item: UndoItem) -> None:
        self.undo_stack.append(item)
        self.redo_stack.clear()

    def _publish_verdict(self, item: UndoItem) -> None:
        if item.case and item.kind != OWN_SUGGESTION:
            self._queue_controller.mark_decided(item.case, item.kind)
        self.verdict_recorded.emit(item)
        self._apply_pending_decisions(item.case)

    def _apply_pending_decisions(self, decided_case: CaseView | None) -> None:
        """Queue the update of the results. During a resolve, it runs after that has finished."""
        session, queue_controller = self._session, self._queue_controller

        def on_applied(_: object) -> None:
            queue_controller.unapplied_count -= 1
            if decided_case:
                queue_controller.mark_applied(decided_case)

        def on_error(error: ErdeskError) -> None:
            queue_controller.unapplied_count -= 1
            session.error_raised.emit(error)

        queue_controller.unapplied_count += 1
        # Paint the next case first, because a busy writer thread would compete for the GIL.
        for event_type in QEvent.Type.LayoutRequest, QEvent.Type.UpdateRequest:
            QCoreApplication.sendPostedEvents(None, event_type)
        apply_decisions = (
            session.workspace.apply_pending_decisions if session.has_workspace else lambda _: None
        )
        session.submit_write("", apply_decisions, on_applied, on_error=on_error)
