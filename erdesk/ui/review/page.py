"""The review page, which connects the queue, the case panel and the verdict controls."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QByteArray, QEvent, Qt, QTimer
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QMenu, QSplitter, QStackedWidget, QWidget

from erdesk.errors import ErdeskError
from erdesk.review.decisions.undo_selection import UndoItem
from erdesk.review.learning import SecondLookRow
from erdesk.review.opinions.store import Opinion
from erdesk.review.views import CaseFilter, CaseView, LinkView, ReviewOverview
from erdesk.ui.framework.page import Page
from erdesk.ui.framework.session import Session
from erdesk.ui.framework.tasks import Task
from erdesk.ui.ledger.import_export import save_pack
from erdesk.ui.review import actions
from erdesk.ui.review.block_value_dialog import prompt_and_block_value
from erdesk.ui.review.case_buffer import CaseBuffer
from erdesk.ui.review.case_panel import CasePanel
from erdesk.ui.review.learning_controller import LearningController
from erdesk.ui.review.learning_panel import LearningPanel
from erdesk.ui.review.queue.controller import QueueController
from erdesk.ui.review.queue.panel import QueuePanel
from erdesk.ui.review.verdict_bar import VerdictBar
from erdesk.ui.review.verdict_controller import VerdictController
from erdesk.ui.widgets import EmptyState, create_button, create_column

_SEARCH_INDEX_DELAY_MS = 300
# Longer than a key's auto-repeat interval, so that scrolling through the queue prepares nothing.
_PREPARE_DELAY_MS = 60
_WORKSPACE_ONLY_ACTIONS = (
    "block",
    "show_members",
    "open_entity",
    "select_same_pattern",
    "export_pack",
)
_QUEUE_AND_CASE_PROPORTIONS = (2050, 7950)


class ReviewPage(Page):
    """Shows the queue's current case, or records that another page navigated to.

    Such records are outside the queue, to which Esc or a verdict returns.
    """

    ACTIONS = actions.ACTIONS
    queue_panel: QueuePanel
    verdict_controller: VerdictController

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        backend = session.pack or session.workspace.review
        self._is_outside_queue = False
        self.queue_controller = QueueController(self, session, backend)
        self.case_buffer = CaseBuffer(self.actions_by_name)
        self._prepare_timer = QTimer(self, singleShot=True, interval=_PREPARE_DELAY_MS)
        self.verdict_bar = VerdictBar(self.actions_by_name)
        self.queue_panel = QueuePanel(
            session,
            backend,
            self.queue_controller,
            lambda: self.verdict_controller.decide_in_bulk(),
        )
        get_selected_ids = self.queue_panel.case_list.get_selected_ids
        self.verdict_controller = VerdictController(
            self,
            session,
            backend,
            self.queue_controller,
            lambda: self.case_panel.draft,
            get_selected_ids,
        )
        if session.has_workspace:
            self.learning_controller = LearningController(self, session, self.queue_controller)
            self.learning_panel = LearningPanel(
                session, self.learning_controller, self._show_second_look
            )
            self.queue_panel.body.addWidget(self.learning_panel)
            # Loads the opinions file, so that showing the first case does not wait for it.
            session.submit_read(session.workspace.review.opinions.find_current, lambda _: None)
        self._build_layout()
        self._connect_signals()
        self._restore_settings()
        self._show_case(None)
        self._search_index_timer = QTimer(self, singleShot=True, interval=_SEARCH_INDEX_DELAY_MS)
        self._search_index_timer.timeout.connect(self._build_search_index)
        self.queue_controller.queue_loaded.connect(self._search_index_timer.start)

    @property
    def case_panel(self) -> CasePanel:
        """The panel on screen, which may be replaced whenever the case changes."""
        return self.case_buffer.front_panel

    def _build_layout(self) -> None:
        self._show_all_button = create_button("Show all cases", self.queue_panel.clear_filters)
        self.empty_state = EmptyState("timer-sand", "Reading the queue…", "", self._show_all_button)
        self._show_all_button.hide()
        self._stack = QStackedWidget()
        self._stack.addWidget(self.empty_state)
        self._stack.addWidget(self.case_buffer)
        case_column = QWidget()
        case_column.setLayout(
            create_column(self._stack, self.verdict_bar, spacing=0, stretch_item=self._stack)
        )
        self._splitter = QSplitter(Qt.Orientation.Horizontal, handleWidth=1)
        self._splitter.addWidget(self.queue_panel)
        self._splitter.addWidget(case_column)
        self._splitter.setCollapsible(1, False)
        self._splitter.setSizes(_QUEUE_AND_CASE_PROPORTIONS)
        self.setLayout(create_column(self._splitter))
        self.setFocusProxy(self.queue_panel.case_list)

    def _connect_signals(self) -> None:
        self.queue_controller.current_case_changed.connect(self._show_queue_case)
        self.queue_controller.case_updated.connect(self._refresh_unedited_case)
        self.queue_controller.queue_loaded.connect(self._show_queue_position)
        self.queue_controller.case_superseded.connect(self.verdict_bar.status_label.setText)
        self.session.writer_pool.task_finished.connect(self._release_case_after_task)
        self.queue_panel.case_list.case_selected.connect(self._go_to_queue_case)
        self.case_buffer.draft_edited.connect(
            lambda: self.verdict_bar.show_draft(self.case_panel.draft)
        )
        self.case_buffer.link_requested.connect(self._load_link)
        self.queue_controller.view_loaded.connect(self._prepare_timer.start)
        self.queue_controller.queue_loaded.connect(self._prepare_timer.start)
        self._prepare_timer.timeout.connect(self._prepare_next_case)
        self.verdict_controller.note_changed.connect(lambda: self.case_panel.draft_edited.emit())
        self.verdict_controller.verdict_recorded.connect(self._on_verdict_recorded)
        self.verdict_controller.verdict_undone.connect(self._on_verdict_undone)

    def _release_case_after_task(self, task: Task) -> None:
        """Let a `task` that the user started, such as a run, update the current case."""
        if task.title:
            self.queue_controller.release_current_case()

    def _restore_settings(self) -> None:
        """Restore the splitter sizes, the graph's options and the current case."""
        settings = self.session.settings
        for key, splitter in (
            ("review/columns", self._splitter),
            ("review/evidence", self.case_panel.evidence_splitter),
        ):
            if isinstance(state := settings.value(key), QByteArray):
                splitter.restoreState(state)
        self._splitter.splitterMoved.connect(
            lambda: settings.setValue("review/columns", self._splitter.saveState())
        )
        self.case_buffer.evidence_resized.connect(partial(settings.setValue, "review/evidence"))
        show_values_action = self.actions_by_name["show_values"]
        show_values_action.toggled.connect(partial(settings.setValue, "review/values"))
        if settings.value("review/values", defaultValue=True, type=bool):
            show_values_action.trigger()
        self.queue_controller.current_case_id = str(settings.value("review/case", ""))

    def _build_search_index(self) -> None:
        """Build the index after the first case is drawn, so that the first search is fast."""
        if self.session.is_resolved:
            self.session.submit_read(
                self.session.workspace.review.build_search_index, lambda _: None
            )

    def hideEvent(self, event: QEvent) -> None:
        self.session.settings.setValue("review/case", self.queue_controller.current_case_id)

    def refresh(self) -> None:
        self.queue_controller.reload_queue()

    def navigate_to(self, target: Any) -> None:
        """Apply `target` if it is a filter. Show a case id or refs outside the queue."""
        if isinstance(target, CaseFilter):
            self._is_outside_queue = False
            self.queue_panel.apply_filter(target)
            return
        review = self.session.workspace.review
        self._load_external_case(
            partial(review.case if isinstance(target, str) else review.build_records_view, target)
        )

    def _show_second_look(self, row: SecondLookRow) -> None:
        self.setFocus()
        self._load_external_case(partial(self.session.workspace.review.build_second_look_view, row))

    def _load_external_case(self, read_case: Callable[[], CaseView]) -> None:
        self._is_outside_queue = True
        self._show_case(None)
        self.queue_panel.case_list.sync_selection()
        self.session.submit_read(
            read_case, self._show_external_case, on_error=self._on_navigation_failed, key=self
        )

    def _show_external_case(self, case: CaseView) -> None:
        if self._is_outside_queue:
            self._show_case(case)

    def _on_navigation_failed(self, error: ErdeskError) -> None:
        self.session.notify(str(error))
        self._go_to_queue_case(self.queue_controller.current_case_id)

    def _go_to_queue_case(self, case_id: str) -> None:
        self._is_outside_queue = False
        self.queue_controller.go_to_case(case_id)

    def _show_queue_case(self, case: CaseView | None) -> None:
        if not self._is_outside_queue:
            self._show_case(case)

    def _refresh_unedited_case(self, case: CaseView) -> None:
        draft = self.case_panel.draft
        if not (self._is_outside_queue or draft.has_changes or draft.selected_refs):
            self._show_case(case)

    def _show_case(self, case: CaseView | None) -> None:
        """Show `case`. None means loading, and disables verdicts so that none is given unseen."""
        for action in actions.CASE_ACTIONS:
            self.actions_by_name[action.name].setEnabled(case is not None)
        self.actions_by_name["select_same_pattern"].setEnabled(bool(case and case.pattern))
        for name in _WORKSPACE_ONLY_ACTIONS if self.session.pack else ():
            self.actions_by_name[name].setEnabled(False)
        if case:
            self._stack.setCurrentWidget(self.case_buffer)
            self.case_buffer.show_case(
                case, self._get_opinion(case), is_outside_queue=self._is_outside_queue
            )
            self._prepare_timer.start()
        self._show_queue_position()

    def _prepare_next_case(self) -> None:
        if case := self.queue_controller.get_next_view():
            self.case_buffer.prepare_case(case, self._get_opinion(case))

    def _get_opinion(self, case: CaseView) -> Opinion | None:
        session = self.session
        return (
            session.workspace.review.opinions.get_opinion(case) if session.has_workspace else None
        )

    def _show_queue_position(self) -> None:
        queue_controller = self.queue_controller
        self.verdict_bar.position_label.setText(
            "" if self._is_outside_queue else queue_controller.format_position()
        )
        if queue_controller.overview and not (
            queue_controller.current_case_id or self._is_outside_queue
        ):
            self._show_empty_state(queue_controller.overview)

    def _show_empty_state(self, overview: ReviewOverview) -> None:
        is_filtered = self.queue_controller.is_filtered
        self._stack.setCurrentWidget(self.empty_state)
        self._show_all_button.setVisible(is_filtered)
        if is_filtered:
            self.empty_state.show_message("filter-variant", "No case matches these filters")
        elif self.session.pack:
            hint = "Your verdicts are saved in the pack. Send the file back to whoever made it."
            self.empty_state.show_message(
                "check-circle-outline", "Every case is answered", hint, "good"
            )
        else:
            title = (
                "Every case is answered" if overview.decided_count else "Nothing needs your review"
            )
            hint = "Export the cleaned data with Ctrl+E, or check any record with Ctrl+K."
            self.empty_state.show_message("check-circle-outline", title, hint, "good")

    def _on_verdict_recorded(self, item: UndoItem) -> None:
        self.verdict_bar.status_label.setText(item.format_label())
        self.queue_panel.show_progress()
        self._is_outside_queue = False
        queue = self.queue_controller
        queue.release_current_case()
        if item.case is None and queue.case_filter.pattern:
            queue.set_filter(replace(queue.case_filter, pattern=""))
        elif queue.current_case_id in queue.pending_verdicts:
            queue.go_to_next_unskipped()
        else:
            queue.go_to_case(queue.current_case_id)

    def _on_verdict_undone(self, item: UndoItem) -> None:
        self.verdict_bar.status_label.setText(f"Undone. {item.format_label()}")
        if item.case:
            self._is_outside_queue = not item.case.case_id
            if self._is_outside_queue:
                self._show_case(item.case)
            else:
                self.queue_controller.return_to_case(item.case)
        elif item.refs:
            self.navigate_to(item.refs)

    def _load_link(self, refs: tuple[int, int]) -> None:
        def select_loaded_link(link: LinkView) -> None:
            if self.case_panel.draft is draft and draft.selected_refs == refs:
                self.case_panel.select_link(link)

        if self.session.has_workspace:
            draft, review = self.case_panel.draft, self.session.workspace.review
            self.session.submit_read(
                lambda: review.why(*refs), select_loaded_link, key=self.case_buffer
            )

    def skip_case(self) -> None:
        if not self._is_outside_queue:
            self.queue_controller.skipped_ids.add(self.queue_controller.current_case_id)
        self.step_case(1)

    def step_case(self, step: int) -> None:
        if self._is_outside_queue:
            self._go_to_queue_case(self.queue_controller.current_case_id)
        elif step > 0:
            self.queue_controller.go_to_next()
        else:
            self.queue_controller.go_to_previous()

    def show_members(self) -> None:
        self.navigate_to(list(self.case_panel.draft.part_by_ref))

    def return_to_queue(self) -> None:
        self.setFocus()
        if self._is_outside_queue or self.queue_panel.case_list.count_selected() > 1:
            self._go_to_queue_case(self.queue_controller.current_case_id)
        elif self.queue_controller.case_filter.pattern or self.queue_controller.case_filter.text:
            self.queue_panel.clear_filters()

    def focus_search(self) -> None:
        self.queue_panel.search_box.setFocus()
        self.queue_panel.search_box.selectAll()

    def select_same_pattern(self) -> None:
        """List and select every case with the current one's pattern, whatever the filter was."""
        case = self.case_panel.draft.case
        self._is_outside_queue = False
        self.queue_controller.queue_loaded.connect(
            self.queue_panel.case_list.selectAll, Qt.ConnectionType.SingleShotConnection
        )
        self.queue_panel.apply_filter(CaseFilter(case.state, pattern=case.pattern))

    def export_pack(self) -> None:
        if case_ids := self.queue_panel.case_list.get_selected_ids():
            save_pack(self, self.session, case_ids)
        else:
            self.session.notify("Select some cases in the queue first.")

    def block_value(self) -> None:
        prompt_and_block_value(self, self.session, self.case_panel.draft)

    def open_entity(self) -> None:
        draft = self.case_panel.draft
        selected_records = [
            record for record in draft.case.records if record.ref in draft.selected_refs
        ]
        self.session.show_entity((selected_records or draft.get_ordered_records())[0].entity_id)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        action_names = (
            "take_out",
            "cut",
            "reset_parts",
            "block",
            "open_entity",
            "select_same_pattern",
        )
        menu.addActions([self.actions_by_name[name] for name in action_names])
        menu.popup(event.globalPos())
