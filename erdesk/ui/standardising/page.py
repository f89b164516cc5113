"""The Standardise page: the groups of one column's variants, and the selected group."""

from collections.abc import Callable
from typing import ClassVar

from PySide6.QtCore import QItemSelectionModel
from PySide6.QtWidgets import QSplitter

from erdesk.common.array_types import IntArray
from erdesk.standardising import ColumnStandardiser, VariantGroup, VariantGroups
from erdesk.standardising.groups import SORT_LABELS
from erdesk.ui.framework.actions import ActionSpec
from erdesk.ui.framework.page import Page
from erdesk.ui.framework.session import Session
from erdesk.ui.standardising.export_dialog import StandardisedExportDialog
from erdesk.ui.standardising.group_panel import GroupPanel
from erdesk.ui.widgets import (
    Card,
    DataTable,
    SearchBox,
    create_button,
    create_combo_box,
    create_label,
    create_row,
)
from erdesk.ui.widgets.table import list_selected_spans

_HEADERS = "Standard value", "Rows", "Variants", "Also written as"
_LISTED_VARIANT_COUNT = 8


class StandardisePage(Page):
    search_box: SearchBox
    ACTIONS: ClassVar[tuple[ActionSpec[StandardisePage], ...]] = (
        ActionSpec(
            "Find a value",
            "find_value",
            "Ctrl+F",
            "magnify",
            handler=lambda page: page.search_box.setFocus,
        ),
        ActionSpec(
            "Edit the standard value",
            "edit_value",
            "F2",
            "pencil-outline",
            handler=lambda page: page.edit_value,
        ),
        ActionSpec(
            "Merge the selected groups",
            "merge",
            "Ctrl+M",
            "call-merge",
            handler=lambda page: page.merge_selected_groups,
        ),
        ActionSpec("Undo", "undo", "Ctrl+Z", "undo", "undo", handler=lambda page: page.undo_edit),
        ActionSpec(
            "Redo", "redo", "Ctrl+Shift+Z", "redo", "undo", handler=lambda page: page.redo_edit
        ),
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.standardiser = ColumnStandardiser(session.workspace)
        self._groups: VariantGroups | None = None
        self._current_value = ""  # A variant of the group that stays selected across refreshes.
        self.search_box = SearchBox("Find values; separate several with commas")
        self.search_box.search_requested.connect(lambda _: self._request_listing())
        self.sort_combo = create_combo_box("Order", SORT_LABELS, lambda _: self._request_listing())
        self.table = DataTable("Groups", "No value matches.")
        self.table.setSelectionMode(self.table.SelectionMode.ExtendedSelection)
        self.table.item_selected.connect(self._show_group)
        self.table.item_activated.connect(lambda _: self.edit_value())
        self.table.selectionModel().selectionChanged.connect(self._update_merge_button)
        self.merge_button = create_button("Merge", self.merge_selected_groups, icon="call-merge")
        self.group_panel = GroupPanel()
        self.group_panel.standard_value_edited.connect(self._set_standard_value)
        self.group_panel.removal_requested.connect(self._remove_variants)
        self.group_panel.merge_requested.connect(self._merge_groups)
        export_button = create_button(
            "Export…", self.export_results, kind="primary", icon="export-variant"
        )
        self.build_layout("Standardise", "", self._create_body(), export_button)
        self.setFocusProxy(self.table)
        self._update_merge_button()

    def _create_body(self) -> QSplitter:
        toolbar = create_row(
            self.search_box, self.sort_combo, self.merge_button, stretch_item=self.search_box
        )
        hint = create_label("Ctrl-click or Shift-click selects several groups to merge.", "caption")
        splitter = QSplitter(childrenCollapsible=False, handleWidth=14)
        splitter.addWidget(Card("", toolbar, self.table, hint, stretch_item=self.table))
        splitter.addWidget(self.group_panel)
        splitter.setSizes([640, 380])
        return splitter

    def refresh(self) -> None:
        self._request_listing(is_stale=True)

    def edit_value(self) -> None:
        self.group_panel.value_input.setFocus()
        self.group_panel.value_input.selectAll()

    def merge_selected_groups(self) -> None:
        if len(groups := self.table.get_selected_items()) > 1:
            self._merge_groups([group.variants[0].value for group in groups])

    def undo_edit(self) -> None:
        decisions = self.session.workspace.decisions
        self._submit_edit(lambda: decisions.undo("last"))

    def redo_edit(self) -> None:
        decisions = self.session.workspace.decisions
        self._submit_edit(lambda: decisions.redo("last"))

    def export_results(self) -> None:
        StandardisedExportDialog(self.session, self).open()

    def _merge_groups(self, values: list[str]) -> None:
        self._submit_edit(lambda: self.standardiser.merge_groups(values))

    def _remove_variants(self, values: list[str]) -> None:
        variants = self.group_panel.group.variants if self.group_panel.group else ()
        remaining_values = (variant.value for variant in variants if variant.value not in values)
        self._current_value = next(remaining_values, values[0])
        self._submit_edit(lambda: self.standardiser.remove_variants(values))

    def _set_standard_value(self, value: str, standard_value: str) -> None:
        self._submit_edit(lambda: self.standardiser.set_standard_value(value, standard_value))

    def _submit_edit(self, edit: Callable[[], str]) -> None:
        session = self.session
        session.submit_write(
            "", lambda _: edit(), on_error=lambda error: session.notify(str(error))
        )

    def _request_listing(self, *, is_stale: bool = False) -> None:
        if is_stale:
            self._groups = None
        standardiser, cached_groups = self.standardiser, self._groups
        search, sort = self.search_box.text(), self.sort_combo.currentData()

        def read_listing() -> tuple[VariantGroups, IntArray, str]:
            groups, table = cached_groups or standardiser.get_groups(), standardiser.table
            subtitle = f"“{table.column}” in {table.original_path.name}: {groups.format_summary()}"
            return groups, groups.find_indices(search, sort), subtitle

        self.session.submit_read(read_listing, self._show_listing, key=self)

    def _show_listing(self, listing: tuple[VariantGroups, IntArray, str]) -> None:
        groups, indices, subtitle = listing
        self._groups = groups
        self.subtitle_label.setText(subtitle)
        scroll_position = self.table.verticalScrollBar().value()
        self.table.show_rows(_HEADERS, groups.select_groups(indices), _get_cells)
        self._update_merge_button()
        if not len(indices):
            self.group_panel.show_group(None)
            return
        current_index = groups.find_index(self._current_value) if self._current_value else -1
        self.table.verticalScrollBar().setValue(scroll_position)
        # `selectRow` would extend the selection while Ctrl or Shift is still held.
        model_index = self.table.model().index(int((indices == current_index).argmax()), 0)
        flags = QItemSelectionModel.SelectionFlag
        self.table.selectionModel().setCurrentIndex(model_index, flags.ClearAndSelect | flags.Rows)

    def _show_group(self, group: VariantGroup) -> None:
        value = self._current_value = group.variants[0].value
        self.group_panel.show_group(group)
        if groups := self._groups:
            self.session.submit_read(
                lambda: groups.list_similar_groups(groups.find_index(value)),
                self.group_panel.show_similar_groups,
                key=self.group_panel,
            )

    def _update_merge_button(self) -> None:
        group_count = sum(length for _, length in list_selected_spans(self.table))
        self.merge_button.setEnabled(group_count > 1)
        self.merge_button.setText(f"Merge {group_count:,} groups" if group_count > 1 else "Merge")


def _get_cells(group: VariantGroup) -> tuple[str, int, int, str]:
    values = (variant.value for variant in group.variants[:_LISTED_VARIANT_COUNT])
    others = " · ".join(value for value in values if value != group.standard_value)
    return group.standard_value, group.row_count, len(group.variants), others
