"""Dialogs on the rows of the record table: pinning columns, and choosing values by keyboard."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QTreeWidget, QTreeWidgetItem, QWidget

from erdesk.common.formatting import format_list, format_single_line
from erdesk.review.cases.verdict_draft import CandidateValue, VerdictDraft
from erdesk.review.views import CaseView
from erdesk.ui.framework.session import Session
from erdesk.ui.widgets import (
    Dialog,
    SearchBox,
    create_column,
    create_combo_box,
    create_label,
    create_scroll_area,
    format_tooltip,
    get_colour,
)
lazy from erdesk.ui.review.case_panel import CasePanel

_MAX_VALUE_LENGTH = 60
_VALUES_DIALOG_WIDTH = 700
_MAX_UNSCROLLED_FIELDS = 10
_HEADER_COLUMN_WIDTH = 220


class PinDialog(Dialog):
    """A checklist of headers: the `pinned` ones, those filled in `case`, and then the rest."""

    def __init__(
        self,
        parent: QWidget,
        case: CaseView,
        sources_by_header: dict[str, list[str]],
        pinned: list[str],
    ) -> None:
        self.search_box, self.column_list = SearchBox("Find a column"), QTreeWidget()
        self.column_list.setAccessibleName("Columns")
        self.column_list.setHeaderLabels(["Column", "In this case"])
        self.column_list.setRootIsDecorated(False)
        self.column_list.setUniformRowHeights(True)
        self.column_list.setColumnWidth(0, _HEADER_COLUMN_WIDTH)
        examples = {
            header.casefold(): cell
            for record in reversed(case.records)
            for header, cell in record.cells.items()
            if cell
        }
        headers = sorted(
            dict.fromkeys([*pinned, *sources_by_header]),
            key=lambda header: (header not in pinned, header.casefold() not in examples),
        )
        for header in headers:
            example = format_single_line(examples.get(header.casefold(), ""), _MAX_VALUE_LENGTH)
            item = QTreeWidgetItem(self.column_list, [header, example])
            item.setForeground(1, get_colour("muted"))
            sources = format_list(sources_by_header.get(header, []))
            item.setToolTip(0, format_tooltip(f"{header}\nIn {sources or 'no loaded source'}"))
            item.setCheckState(
                0, Qt.CheckState.Checked if header in pinned else Qt.CheckState.Unchecked
            )
        hint = "Pinned columns are shown near the top of every case. Matching is not affected."
        items = create_label(hint, "muted", wrap=True), self.search_box, self.column_list
        super().__init__(
            parent, "Pin columns", *items, accept_text="Save", stretch_item=self.column_list
        )
        self.search_box.textChanged.connect(self._filter_items)
        self.resize(600, min(560, parent.window().height() - 60))

    def _list_items(self) -> list[QTreeWidgetItem]:
        return self.column_list.findItems("", Qt.MatchFlag.MatchContains)

    def _filter_items(self, text: str) -> None:
        for item in self._list_items():
            item.setHidden(text.strip().casefold() not in item.text(0).casefold())

    def list_checked_headers(self) -> list[str]:
        checked = Qt.CheckState.Checked
        return [item.text(0) for item in self._list_items() if item.checkState(0) == checked]


def prompt_and_pin_columns(session: Session, case_panel: CasePanel) -> None:
    """Ask which columns to pin, save them, and show the current case with them."""
    if not session.has_workspace:
        session.notify("A review pack has its sender's pinned columns. Press V for all columns.")
        return
    review, case = session.workspace.review, case_panel.draft.case

    def open_dialog(columns: tuple[dict[str, list[str]], list[str]]) -> None:
        dialog = PinDialog(case_panel, case, *columns)
        dialog.accepted.connect(lambda: save_pins(dialog.list_checked_headers()))
        dialog.open()
        dialog.search_box.setFocus()

    def save_pins(headers: list[str]) -> None:
        session.submit_write("", lambda _: review.pins.set_pinned(headers), reload_case)

    def reload_case(_: object) -> None:
        session.submit_read(partial(review.refresh_columns, case), case_panel.update_case)

    session.submit_read(
        lambda: (review.pins.list_columns(), review.pins.list_pinned()), open_dialog
    )


def prompt_for_values(session: Session, case_panel: CasePanel) -> None:
    """Ask for the surviving value of each field in which the current case's records differ."""

    def save_choices() -> None:
        for field, combo in combos.items():
            draft.choose_value(field, options[field][combo.currentData()][1])
        case_panel.redraw()

    draft, form, combos = case_panel.draft, QFormLayout(), {}
    options = {field: _list_options(draft, field) for field in draft.case.choosable_fields}
    for field, field_options in options.items():
        if len(field_options) > 1:
            label = draft.case.field_labels[field]
            labels, values = zip(*field_options, strict=True)
            combos[field] = create_combo_box(label, dict(enumerate(labels)))
            chosen_value = draft.chosen_values.get(field)
            texts = [value and value.text for value in values]
            combos[field].setCurrentIndex(texts.index(chosen_value and chosen_value.text))
            form.addRow(create_label(label, "muted"), combos[field])
    if not combos:
        session.notify("These records have no different values to choose between.")
        return
    hint = "They are saved with your verdict. You can also click a value in the table."
    is_long = len(combos) > _MAX_UNSCROLLED_FIELDS
    body = create_scroll_area(create_column(form)) if is_long else form
    dialog = Dialog(
        case_panel,
        "Values for the cleaned record",
        create_label(hint, "muted"),
        body,
        accept_text="Use these values",
    )
    dialog.setMinimumWidth(_VALUES_DIALOG_WIDTH)
    dialog.accepted.connect(save_choices)
    dialog.open()
    next(iter(combos.values())).setFocus()


def _list_options(draft: VerdictDraft, field: str) -> list[tuple[str, CandidateValue | None]]:
    """Return (label, value) for the default value of `field`, which is None, and each other one."""
    default_text = draft.case.golden_record.get(field, "")
    values_by_text: dict[str, CandidateValue | None] = {default_text: None}
    for value in draft.list_candidate_values(field, draft.case.records):
        values_by_text.setdefault(value.text, value)
    return [
        (
            f"{format_single_line(text, _MAX_VALUE_LENGTH) or 'Blank'}  "
            + (f"(from record {draft.letters[value.choice.ref]})" if value else "(automatic)"),
            value,
        )
        for text, value in values_by_text.items()
    ]
