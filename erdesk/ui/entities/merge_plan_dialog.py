"""The dialog that sets each source's survivor rule, and chooses survivors by hand."""

from collections.abc import Callable

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QLayout, QWidget

from erdesk.common.formatting import format_count
from erdesk.errors import ErdeskError
from erdesk.outputs.entities.listing import MAX_SEARCH_RECORDS
from erdesk.outputs.merging.listing import MergeGroupDetail, MergeGroupListing, MergeGroupRow
from erdesk.outputs.merging.summary import MergeSummary, iter_missing_key_notes
from erdesk.recipe.merge_settings import COLUMN_RULES
from erdesk.ui.framework.session import Session
from erdesk.ui.widgets import (
    STRETCH,
    Banner,
    DataTable,
    Dialog,
    SearchBox,
    create_button,
    create_column,
    create_combo_box,
    create_label,
    create_row,
    set_combo_options,
)

_RULE_LABELS = {
    "newest": "newest (last modified)",
    "oldest": "oldest (first created)",
    "fullest": "fullest",
    "greatest": "one with the greatest",
    "least": "one with the least",
}
_INITIAL_SIZE = 1180, 680
_GROUP_LIST_WIDTH = 340


def _format_counts(summaries: list[MergeSummary]) -> str:
    merged_away_count = sum(summary.merged_away_count for summary in summaries)
    group_count = sum(summary.group_count for summary in summaries)
    sentences = [
        f"Merges {format_count(merged_away_count, 'duplicate')} into "
        f"{format_count(group_count, 'surviving record')}."
    ]
    if count := sum(summary.open_group_count for summary in summaries):
        sentences.append(f"Leaves out {format_count(count, 'group')} with an open case.")
    if count := sum(summary.unusable_record_count for summary in summaries):
        sentences.append(
            f"Leaves out {format_count(count, 'record')} with a blank or repeated key, "
            "or too many cells."
        )
    return " ".join(sentences)


class MergePlanPanel(QWidget):
    """The export dialog's summary of the plan, with a button that opens `MergePlanDialog`."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.counts_label = create_label(role="strong", wrap=True)
        self.key_label = create_label(role="caption", colour_role="warn", wrap=True)
        self.key_label.hide()
        labels = create_column(self.counts_label, self.key_label, spacing=2)
        self.open_button = create_button(
            "Surviving records…", lambda: MergePlanDialog(session, self).open(), icon="call-merge"
        )
        self.setLayout(create_row(labels, self.open_button, spacing=14, stretch_item=labels))
        session.workspace_changed.connect(self._request_summaries)

    def showEvent(self, event: QShowEvent) -> None:
        self._request_summaries()

    def _request_summaries(self) -> None:
        if self.isVisible():
            list_summaries = self._session.workspace.outputs.merge_plan.list_summaries
            self._session.submit_read(list_summaries, self._show_summaries, key=self)

    def _show_summaries(self, summaries: list[MergeSummary]) -> None:
        self.counts_label.setText(_format_counts(summaries))
        self.key_label.setText(" ".join(iter_missing_key_notes(summaries)))
        self.key_label.setVisible(bool(self.key_label.text()))


class MergePlanDialog(Dialog):
    """Every change is saved immediately: a rule to the recipe, and a choice to the ledger."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        self._session, self._service = session, session.workspace.outputs.merge_plan
        self._group: MergeGroupDetail | None = None
        sources = session.workspace.resolver.result.record_set.sources
        self.source_combo = create_combo_box(
            "Source", {name: name for name in sources}, self._restart_listing
        )
        self.rule_combo = create_combo_box("Surviving record", _RULE_LABELS, self._save_rule)
        self.column_combo = create_combo_box("Column", {}, self._save_rule)
        self.column_combo.setSizeAdjustPolicy(self.column_combo.SizeAdjustPolicy.AdjustToContents)
        self.other_sources_checkbox = QCheckBox("Fill gaps from other sources too")
        self.counts_label = create_label("", "muted", wrap=True)
        self.error_banner = Banner()
        settings_row = create_row(
            *(create_label("In"), self.source_combo, create_label("keep the"), self.rule_combo),
            *(self.column_combo, STRETCH, self.other_sources_checkbox),
        )
        group_list, group_layout = self._create_group_list(), self._create_group_layout()
        tables_row = create_row(group_list, group_layout, spacing=14, stretch_item=group_layout)
        super().__init__(
            parent,
            "Surviving records",
            settings_row,
            self.counts_label,
            self.error_banner,
            tables_row,
            accept_text="Done",
            cancel_text="",
            stretch_item=tables_row,
        )
        self.accept_button.setDefault(False)  # Return in the search box must not close the dialog.
        self.resize(*_INITIAL_SIZE)
        self.other_sources_checkbox.clicked.connect(self._save_other_sources)
        session.workspace_changed.connect(self._refresh)
        self.column_combo.hide()
        self._restart_listing()

    def _create_group_list(self) -> QWidget:
        self.search_box = SearchBox("Find a name, email or key")
        self.search_box.search_requested.connect(self._restart_listing)
        self.groups_table = DataTable("Groups", "No group to merge.")
        self.groups_table.item_selected.connect(self._request_group)
        widget = QWidget()
        widget.setFixedWidth(_GROUP_LIST_WIDTH)
        widget.setLayout(create_column(self.search_box, self.groups_table))
        return widget

    def _create_group_layout(self) -> QLayout:
        self.records_table = DataTable("Records of the group")
        self.records_table.min_column_width = 160
        self.survivor_combo = create_combo_box("Survivor", {}, self._choose_survivor)
        self.survivor_combo.setSizeAdjustPolicy(
            self.survivor_combo.SizeAdjustPolicy.AdjustToContents
        )
        self.clear_button = create_button(
            "Use the rule", self._clear_survivor, kind="quiet", icon="undo"
        )
        survivor_row = create_row(
            create_label("In this group, keep"), self.survivor_combo, self.clear_button, STRETCH
        )
        return create_column(survivor_row, self.records_table, stretch_item=self.records_table)

    def _restart_listing(self, *_: object) -> None:
        self.groups_table.show_rows((), [])
        self._show_group(None)
        self.error_banner.show_message("")
        self._refresh()

    def _refresh(self) -> None:
        service, source = self._service, self.source_combo.currentData()
        workspace, search_text = self._session.workspace, self.search_box.text().strip()

        def read_listing() -> tuple[MergeSummary, MergeGroupListing]:
            refs = None
            if search_text:
                refs = [hit.ref for hit in workspace.review.search(search_text, MAX_SEARCH_RECORDS)]
            return service.get_summary(source), service.list_groups(source, refs)

        self._session.submit_read(
            read_listing, self._show_listing, on_error=self._show_error, key=self
        )

    def _show_listing(self, result: tuple[MergeSummary, MergeGroupListing]) -> None:
        summary, listing = result
        settings = summary.settings
        set_combo_options(self.rule_combo, _RULE_LABELS, settings.survivor)
        set_combo_options(
            self.column_combo, {name: name for name in summary.columns}, settings.column
        )
        self.column_combo.setVisible(settings.survivor in COLUMN_RULES)
        self.other_sources_checkbox.setChecked(settings.other_sources)
        undated_note = " No column dates the rows, so the fullest is kept."
        self.counts_label.setText(
            _format_counts([summary]) + (undated_note if summary.is_rule_inapplicable else "")
        )
        row = max(self.groups_table.currentIndex().row(), 0)
        self.groups_table.show_pages(
            self._session,
            ("Name", "Records", "Survivor"),
            listing.total,
            listing.read_page,
            lambda group: (
                group.name,
                group.record_count,
                f"{group.survivor_key} (by hand)" if group.is_chosen else group.survivor_key,
            ),
        )
        self.groups_table.setCurrentIndex(self.groups_table.model().index(row, 0))

    def _request_group(self, row: MergeGroupRow) -> None:
        service, source = self._service, self.source_combo.currentData()
        self._session.submit_read(
            lambda: service.get_group(source, row.entity_id),
            self._show_group,
            on_error=self._show_error,
            key=self.records_table,
        )

    def _show_group(self, group: MergeGroupDetail | None) -> None:
        self._group = group
        records = group.records if group else ()
        # Qt truncates integer item data, so the values are indices instead of refs.
        set_combo_options(
            self.survivor_combo, {index: record.key for index, record in enumerate(records)}
        )
        self.survivor_combo.setEnabled(bool(records))
        self.clear_button.setVisible(bool(group and group.is_chosen))
        self.records_table.show_rows(*(_tabulate_group(group) if group else ((), [])))

    def _show_error(self, error: ErdeskError) -> None:
        self.error_banner.show_message(str(error), "warn")

    def _submit_change(self, change: Callable[[], object]) -> None:
        self.error_banner.show_message("")
        self._session.submit_write("", lambda _: change(), on_error=self._show_error)

    def _save_rule(self, _: object) -> None:
        source, rule = self.source_combo.currentData(), self.rule_combo.currentData()
        column = self.column_combo.currentData() if rule in COLUMN_RULES else None
        self._submit_change(lambda: self._service.configure_source(source, rule, column))

    def _save_other_sources(self, is_checked: bool) -> None:
        source = self.source_combo.currentData()
        self._submit_change(
            lambda: self._service.configure_source(source, other_sources=is_checked)
        )

    def _choose_survivor(self, index: int) -> None:
        if self._group:
            ref = self._group.records[index].ref
            self._submit_change(lambda: self._service.choose_survivor(ref))

    def _clear_survivor(self) -> None:
        if self._group:
            ref = self._group.records[0].ref
            self._submit_change(lambda: self._service.clear_survivor(ref))


def _tabulate_group(group: MergeGroupDetail) -> tuple[list[str], list[tuple[str, ...]]]:
    """Return headers, and a row per source column: the updated ones, then those that differ."""
    survivor, *merged_records = group.records
    headers = [
        *("Column", f"Kept\n{survivor.key}", "Updated to"),
        *(f"Merged away\n{record.key}" for record in merged_records),
    ]
    rows = [
        (
            *(name, survivor.cells.get(name, ""), group.updates.get(name, "")),
            *(record.cells.get(name, "") for record in merged_records),
        )
        for name in dict.fromkeys([*record.cells for record in group.records] + [*group.updates])
    ]
    rows.sort(key=lambda row: (not row[2], len({row[1], *row[3:]}) == 1))
    return headers, [row for row in rows if any(row[1:])]
