"""Dialogs that confirm an erasure, report it, and list and lift past erasures."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from erdesk.errors import ErdeskError
from erdesk.job import Job
from erdesk.storage.journal import format_local_time
from erdesk.ui.framework.session import Session
from erdesk.ui.widgets import (
    STRETCH,
    Banner,
    DataTable,
    Dialog,
    WrappingCheckBox,
    ask_confirmation,
    choose_save_path,
    create_button,
    create_label,
    create_row,
    set_style_properties,
)
lazy from erdesk.erasure.plan import COPY_LABELS, UNREACHABLE_MESSAGE, ErasurePlan
lazy from erdesk.erasure.service import Erasure, ErasureReport
lazy from erdesk.erasure.subjects import Subject, SubjectRecord
lazy from erdesk.workspace import Workspace

_DIALOG_WIDTH = 760
_MAX_VISIBLE_ROWS = 4


def start_erasure(session: Session, parent: QWidget, name: str) -> None:
    """Find the data of the entity or record `name` in the background, then ask to confirm."""
    erasures, window = session.workspace.erasures, parent.window()
    session.submit_write(
        "Finding their data",
        partial(erasures.build_plan, [name]),
        lambda plan: EraseDialog(session, window, plan).open(),
    )


def save_subject_access(session: Session, parent: QWidget, name: str) -> None:
    workspace = session.workspace

    def write_report(path: Path) -> None:
        session.submit_write(
            "Writing the report",
            partial(workspace.erasures.write_subject_access, name, path),
            lambda _: session.notify(f"Wrote {path.name}. Read it before you send it."),
        )

    suggested_path = workspace.directory.parent / "subject-access.html"
    choose_save_path(parent, "Save the subject access report", suggested_path, write_report)


class EraseDialog(Dialog):
    """Shows `plan`, and erases its subject with the possible matches that the user ticks."""

    def __init__(self, session: Session, parent: QWidget, plan: ErasurePlan) -> None:
        self._session, self._plan = session, plan
        [subject] = plan.subjects
        self.records_table = DataTable("Records to erase")
        self.records_table.show_rows(
            ("Name", "Source", "Key", "In the source"), subject.records, _get_record_cells
        )
        _fit_table_height(self.records_table, len(subject.records))
        self.match_list = _create_match_list(plan.possible_matches)
        match_items = (
            create_label(
                "Possible matches. Tick any that are the same, to erase them too.", "strong"
            ),
            self.match_list,
        )
        self.confirmation = WrappingCheckBox("I understand that this cannot be undone")
        description = (
            f"This removes {plan.format_contents()}. Later files that hold them are loaded "
            "without their rows."
        )
        super().__init__(
            parent,
            f"Erase {subject.title}?",
            create_label(description, wrap=True),
            self.records_table,
            *(match_items if plan.possible_matches else ()),
            *_create_unreachable_items(plan),
            self.confirmation,
            accept_text="Erase",
        )
        self.setMinimumWidth(_DIALOG_WIDTH)
        set_style_properties(self.accept_button, kind="danger")
        self.accept_button.setDefault(False)
        self.accept_button.setEnabled(False)
        self.confirmation.checkbox.toggled.connect(self.accept_button.setEnabled)
        self.accepted.connect(self._erase_entities)

    def _erase_entities(self) -> None:
        ticked_matches = (
            match
            for row, match in enumerate(self._plan.possible_matches)
            if self.match_list.item(row).checkState() == Qt.CheckState.Checked
        )
        names = [subject.name for subject in (*self._plan.subjects, *ticked_matches)]
        plan = self._plan

        def erase_entities(workspace: Workspace, job: Job) -> ErasureReport:
            workspace.erasures.require_current(plan)
            return workspace.erase(*names, job=job)

        self._session.reopen_workspace(
            "Erasing",
            erase_entities,
            partial(_show_report, self._session, self.parentWidget()),
        )


def _show_report(session: Session, window: QWidget | None, report: ErasureReport) -> None:
    session.show_page("entities")
    subject = "erasure's id is" if len(report.erasure_ids) == 1 else "erasures' ids are"
    summary = f"{report.summary()} The {subject} {', '.join(report.erasure_ids)}."
    dialog = Dialog(
        window,
        "The erasure is complete",
        create_label(summary, wrap=True),
        *_create_unreachable_items(report.plan),
        accept_text="Close",
        cancel_text="",
    )
    dialog.setMinimumWidth(_DIALOG_WIDTH)
    dialog.open()


def _get_record_cells(record: SubjectRecord) -> tuple[str, ...]:
    return record.title, record.source, record.key, "Yes" if record.is_live else "No longer"


def _create_match_list(matches: Sequence[Subject]) -> QListWidget:
    match_list = QListWidget()
    match_list.setAccessibleName("Possible matches")
    for match in matches:
        record = match.records[0]
        text = f"{match.title} · {record.source} {record.key} · {match.reason}"
        QListWidgetItem(text, match_list).setCheckState(Qt.CheckState.Unchecked)
    row_count = min(len(matches), _MAX_VISIBLE_ROWS - 1)
    height = max(match_list.sizeHintForRow(0), 0) * row_count + 4 * match_list.frameWidth()
    match_list.setFixedHeight(height + match_list.fontMetrics().height() // 2)
    return match_list


def _create_unreachable_items(plan: ErasurePlan) -> tuple[QWidget, ...]:
    banner, table = Banner(), DataTable("Copies out of reach")
    banner.show_message(UNREACHABLE_MESSAGE, "warn")
    rows = [(COPY_LABELS[copy.kind], copy.path) for copy in plan.unreachable_copies]
    table.stretch_column = 1
    table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    table.show_rows(("Copy", "Path"), rows)
    _fit_table_height(table, len(rows))
    return banner, table


def _fit_table_height(table: DataTable, row_count: int) -> None:
    rows_height = table.verticalHeader().defaultSectionSize() * min(row_count, _MAX_VISIBLE_ROWS)
    header_height = table.horizontalHeader().sizeHint().height()
    table.setFixedHeight(rows_height + header_height + 4 * table.frameWidth())


class ErasuresDialog(Dialog):
    """Lists past erasures, and finds records that have left the sources and so have no entity."""

    def __init__(self, session: Session, parent: QWidget) -> None:
        self._session = session
        self.table = DataTable("Erasures", "Nobody has been erased.")
        self.lift_button = create_button("Lift…", self._confirm_lifting)
        self.name_input = QLineEdit(placeholderText="SOURCE:KEY, or an entity id")
        self.name_input.setAccessibleName("Record or entity")
        self.report_button = create_button("Subject access…", self._save_subject_access)
        self.erase_button = create_button("Erase…", self._find_data, kind="danger")
        self.error_banner = Banner()
        description = "Rows of these entities are kept out of later loads, until you lift that."
        super().__init__(
            parent,
            "Erasures",
            create_label(description, "muted", wrap=True),
            self.table,
            create_row(STRETCH, self.lift_button),
            create_label("Someone who is no longer in the sources", "strong"),
            create_row(
                self.name_input, self.report_button, self.erase_button, stretch_item=self.name_input
            ),
            self.error_banner,
            accept_text="Close",
            cancel_text="",
            stretch_item=self.table,
        )
        self.resize(_DIALOG_WIDTH, 460)
        self.table.item_selected.connect(self._update_buttons)
        self.name_input.textChanged.connect(self._update_buttons)
        session.workspace_changed.connect(self._load_erasures)
        self._update_buttons()
        self._load_erasures()

    def _load_erasures(self) -> None:
        if self._session.has_workspace:
            list_erasures = self._session.workspace.erasures.list_erasures
            self._session.submit_read(list_erasures, self._show_erasures, key=self)

    def _show_erasures(self, erasures: list[Erasure]) -> None:
        headers = "Erasure", "When", "By", "Records", "In later loads"
        self.table.show_rows(headers, erasures, _get_erasure_cells)
        self._update_buttons()

    def _update_buttons(self, *_: object) -> None:
        erasure = self.table.get_current_item()
        self.lift_button.setEnabled(erasure is not None and not erasure.is_lifted)
        for button in self.report_button, self.erase_button:
            button.setEnabled(bool(self.name_input.text().strip()))

    def _confirm_lifting(self) -> None:
        erasure_id, erasures = self.table.get_current_item().id, self._session.workspace.erasures
        ask_confirmation(
            self,
            f"Lift the erasure {erasure_id}?",
            "The erased data does not come back. Their rows are loaded from the next file that "
            "holds them, and may then reach an audience.",
            "Lift",
            lambda: self._session.submit_write("", lambda _: erasures.lift_erasure(erasure_id)),
        )

    def _save_subject_access(self) -> None:
        save_subject_access(self._session, self, self.name_input.text())

    def _find_data(self) -> None:
        build_plan = partial(self._session.workspace.erasures.build_plan, [self.name_input.text()])
        self._session.submit_write(
            "Finding their data", build_plan, self._confirm_erasure, on_error=self._show_error
        )

    def _confirm_erasure(self, plan: ErasurePlan) -> None:
        window = (self.parentWidget() or self).window()
        self.accept()
        EraseDialog(self._session, window, plan).open()

    def _show_error(self, error: ErdeskError) -> None:
        self.error_banner.show_message(str(error), "bad")


def _get_erasure_cells(erasure: Erasure) -> tuple[str | int, ...]:
    state = "Lifted" if erasure.is_lifted else "Kept out"
    return (
        erasure.id,
        format_local_time(erasure.time),
        erasure.reviewer,
        erasure.record_count,
        state,
    )
