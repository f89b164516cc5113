"""Shows the current case, and synchronises its record table, graph and waterfall chart."""

from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

from erdesk.review.cases.comparison_rows import DiffRow, build_field_rows, build_raw_rows
from erdesk.review.cases.verdict_draft import CandidateValue, VerdictDraft
from erdesk.review.opinions.store import Opinion
from erdesk.review.views import CaseView, LinkView
from erdesk.ui.review.actions import ActionMap
from erdesk.ui.review.case_header import CaseHeader
from erdesk.ui.review.explanation_card import ExplanationCard
from erdesk.ui.review.graph.card import GraphCard
from erdesk.ui.review.graph.view import EvidenceGraph
from erdesk.ui.review.opinions.banner import OpinionBanner
from erdesk.ui.review.record_table import NEW_PART, RecordTable
from erdesk.ui.widgets import Card, create_column

# The share of the height that the table may take when it and the evidence do not both fit.
_MAX_TABLE_HEIGHT_FRACTION, _MAX_PAIR_TABLE_HEIGHT_FRACTION = 0.58, 0.68
_GRAPH_AND_WATERFALL_PROPORTIONS = (3700, 6300)
_RECORD_CARD_PADDING = 8


class DisplayOptions(NamedTuple):
    """The user's settings of a panel. `vertical_sizes` is empty while the layout is automatic."""

    shows_raw_cells: bool
    shows_values: bool
    evidence_sizes: list[int]
    vertical_sizes: list[int]


class CasePanel(QWidget):
    """Displays and edits `draft`. `link_requested` carries two refs with no loaded link.

    `edited_drafts` is updated with each draft that has changes, by case id.
    """

    draft_edited = Signal()
    link_requested = Signal(object)
    draft: VerdictDraft
    graph: EvidenceGraph

    def __init__(self, actions_by_name: ActionMap, edited_drafts: dict[str, VerdictDraft]) -> None:
        super().__init__()
        self._shows_raw_cells = self._is_expanded = self._is_manually_resized = False
        self._edited_drafts = edited_drafts
        self._field_rows: list[DiffRow] = []
        self.header, self.table = CaseHeader(actions_by_name), RecordTable()
        self.opinion_banner = OpinionBanner()
        self.header.body.insertWidget(2, self.opinion_banner)
        self.graph_card, self.explanation_card = GraphCard(actions_by_name), ExplanationCard()
        self.graph = self.graph_card.graph
        self.evidence_splitter = _create_splitter(
            Qt.Orientation.Horizontal, self.graph_card, self.explanation_card
        )
        self.evidence_splitter.setSizes(_GRAPH_AND_WATERFALL_PROPORTIONS)
        self._vertical_splitter = _create_splitter(
            Qt.Orientation.Vertical, Card("", self.table, margins=2), self.evidence_splitter
        )
        # If the header grows by a line, the evidence shrinks and the record table keeps its height.
        self._vertical_splitter.setStretchFactor(1, 1)
        self._vertical_splitter.splitterMoved.connect(self._mark_manually_resized)
        self.setLayout(
            create_column(
                self.header,
                self._vertical_splitter,
                spacing=6,
                margins=(16, 8, 16, 8),
                stretch_item=self._vertical_splitter,
            )
        )
        self.draft_edited.connect(self._store_draft)
        self.table.record_dropped.connect(self._move_dropped_record)
        self.table.value_clicked.connect(self._toggle_chosen_value)
        self.graph.link_selected.connect(self.select_link)
        for view in self.table, self.graph, self.graph_card.pair_graph:
            view.record_selected.connect(self._select_record)
            view.value_selected.connect(self._select_value)

    def _select_value(self, value: tuple[str, str] | None) -> None:
        self.draft.selected_value = value

    def _toggle_chosen_value(self, field: str, value: CandidateValue | None) -> None:
        is_chosen = value == self.draft.chosen_values.get(field)
        self.draft.choose_value(field, None if is_chosen else value)
        self.redraw()

    def _mark_manually_resized(self) -> None:
        self._is_manually_resized = True

    def get_display_options(self) -> DisplayOptions:
        return DisplayOptions(
            self._shows_raw_cells,
            self.graph.shows_values,
            self.evidence_splitter.sizes(),
            self._vertical_splitter.sizes() if self._is_manually_resized else [],
        )

    def set_display_options(self, options: DisplayOptions) -> None:
        """Apply `options` to the cases that are shown from now on."""
        self._shows_raw_cells, self.graph.shows_values = (
            options.shows_raw_cells,
            options.shows_values,
        )
        self.evidence_splitter.setSizes(options.evidence_sizes)
        if options.vertical_sizes:
            self._is_manually_resized = True
            self._vertical_splitter.setSizes(options.vertical_sizes)

    def show_case(self, case: CaseView, opinion: Opinion | None = None) -> None:
        self.opinion_banner.show_opinion(case, opinion)
        self._show_draft(VerdictDraft(case), self._edited_drafts.get(case.case_id))

    def update_case(self, case: CaseView) -> None:
        """Show a newer view of the current records, with the current edits. Ignore any other."""
        if {record.ref for record in case.records} == self.draft.part_by_ref.keys():
            self._show_draft(VerdictDraft(case), self.draft)

    def _show_draft(self, draft: VerdictDraft, previous_draft: VerdictDraft | None) -> None:
        self.draft, self._is_expanded = draft, False
        if previous_draft:
            draft.restore_from(previous_draft)
        self._field_rows = build_field_rows(draft.case)
        self.header.show_case(draft.case)
        self.explanation_card.show_draft(draft)
        self._show_records()
        self.table.scroll_to_case_link()
        self.graph_card.show_draft(draft, self._field_rows)
        self.draft_edited.emit()

    def redraw(self) -> None:
        """Update all views after `draft` has changed."""
        if self.draft.get_columns() != self.table.record_model.columns:
            self._show_records()
        else:
            self.table.fit_columns_and_rows()
        self.table.sync_selection()
        self.graph_card.sync_with_draft()
        self.explanation_card.show_draft(self.draft)
        self.draft_edited.emit()

    def show_raw_cells(self, is_enabled: bool) -> None:
        self._shows_raw_cells = is_enabled
        self._show_records()
        self.graph_card.sync_with_draft()

    def toggle_expanded(self) -> None:
        """Show each identical record and each member of a large part, or fold them again."""
        self._is_expanded = not self._is_expanded
        self._show_records()
        self.graph.set_expanded(is_expanded=self._is_expanded)

    def step_selection(self, step: int, extend: bool) -> None:
        self.draft.step_selection(step, extend=extend)
        self._on_selection_changed()

    def select_link(self, link: LinkView) -> None:
        if link is self.draft.case.cluster_link:
            self.draft.selected_link, self.draft.selected_refs = link, ()
        else:
            self.draft.links[link.ref_pair] = link
            self.draft.select_records((link.left_ref, link.right_ref))
        self.redraw()

    def select_next_link(self) -> None:
        if links := [*filter(None, [self.draft.case.cluster_link]), *self.draft.links.values()]:
            index = links.index(self.draft.selected_link) if self.draft.selected_link else -1
            self.select_link(links[(index + 1) % len(links)])

    def move_to_part(self, part: int) -> None:
        """Move the selected records, or else the last column, to `part`, which may be NEW_PART."""
        refs = self.draft.get_movable_refs()
        if not set(self.draft.selected_refs) & set(refs):
            self.draft.select_records(refs[:1])
        if part == NEW_PART:
            self.draft.move_to_new_part(refs)
        else:
            self.draft.move_to_part(refs, part)
        self.redraw()

    def move_to_new_part(self) -> None:
        self.move_to_part(NEW_PART)

    def cut_link(self) -> None:
        if link := self.draft.get_selected_pair_link():
            self.draft.cut_link(link)
            self.redraw()

    def reset_parts(self) -> None:
        self.draft.reset_parts()
        self.redraw()

    def _store_draft(self) -> None:
        """Remember an edited draft, so that it survives visiting another case or an undo."""
        case_id = self.draft.case.case_id
        if case_id and self.draft.has_changes:
            self._edited_drafts[case_id] = self.draft
        else:
            self._edited_drafts.pop(case_id, None)

    def _select_record(self, ref: int, extend: bool) -> None:
        """Select only `ref` or, with `extend`, toggle it in the selection."""
        selected_refs = self.draft.selected_refs if extend else ()
        self.draft.select_records(
            [kept_ref for kept_ref in selected_refs if kept_ref != ref]
            if ref in selected_refs
            else [*selected_refs, ref]
        )
        self._on_selection_changed()

    def _on_selection_changed(self) -> None:
        selected_refs = self.draft.selected_refs
        if len(selected_refs) == 2 and frozenset(selected_refs) not in self.draft.links:
            self.link_requested.emit(selected_refs)
        self.redraw()

    def _move_dropped_record(self, ref: int, part: int) -> None:
        self.draft.select_records([ref])
        self.move_to_part(part)

    def _show_records(self) -> None:
        draft, case = self.draft, self.draft.case
        draft.is_folded = not (self._shows_raw_cells or self._is_expanded)
        if self._shows_raw_cells:
            self.table.show_rows(draft, build_raw_rows(case.records), {})
        else:
            self.table.show_rows(draft, self._field_rows, case.golden_record)
        self._fit_table_height()

    def _fit_table_height(self) -> None:
        """Give the table its preferred height, up to a limit, unless the user has resized it."""
        if self._is_manually_resized:
            return
        total_height = self._vertical_splitter.height() - self._vertical_splitter.handleWidth()
        max_height = total_height * _MAX_TABLE_HEIGHT_FRACTION
        if len(self.table.record_model.columns) <= 2:
            max_height = max(
                total_height * _MAX_PAIR_TABLE_HEIGHT_FRACTION,
                total_height - self.explanation_card.get_preferred_height(),
            )
        table_height = min(
            self.table.get_preferred_height() + _RECORD_CARD_PADDING, int(max_height)
        )
        self._vertical_splitter.setSizes([table_height, total_height - table_height])

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_table_height()


def _create_splitter(orientation: Qt.Orientation, *widgets: QWidget) -> QSplitter:
    splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=10)
    for widget in widgets:
        splitter.addWidget(widget)
    return splitter
