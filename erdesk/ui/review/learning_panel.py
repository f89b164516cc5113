"""The footer of the queue: what was last learned, and the errors that are estimated to remain."""

from collections.abc import Callable

from PySide6.QtWidgets import QFormLayout, QFrame, QWidget

from erdesk.common.formatting import format_count
from erdesk.review.learning import SecondLookRow, format_count_range, format_stopping_advice
from erdesk.ui.framework.session import Session
from erdesk.ui.review.changed_entities_dialog import ChangedEntitiesDialog
from erdesk.ui.review.learning_controller import LearningController
from erdesk.ui.review.styles import ALIGN_RIGHT
from erdesk.ui.widgets import (
    STRETCH,
    create_button,
    create_column,
    create_label,
    create_row,
    format_tooltip,
)

_ESTIMATE_TOOLTIP = (
    "Ranges from the model's own probabilities. They narrow as you answer. "
    "Duplicates that have almost nothing in common are not counted."
)


class LearningPanel(QFrame):
    """`show_second_look` is called with the least likely answer when its button is clicked."""

    def __init__(
        self,
        session: Session,
        controller: LearningController,
        show_second_look: Callable[[SecondLookRow], None],
    ) -> None:
        super().__init__()
        self.setObjectName("bar")
        self._session, self._controller = session, controller
        self.report_label = create_label(wrap=True)
        self.changes_button = create_button("", self._show_changed_entities, kind="link")
        self.second_look_button = create_button(
            "",
            lambda: show_second_look(controller.second_looks[0]),
            kind="link",
            tooltip="Answers that contradict your other answers",
        )
        self.wrong_merges_label = create_label("…", "strong")
        self.missed_duplicates_label = create_label("…", "strong")
        self.advice_label = create_label(colour_role="good", wrap=True)
        estimate_box = QWidget()
        estimate_box.setToolTip(format_tooltip(_ESTIMATE_TOOLTIP))
        # A large table's ranges do not fit beside their labels, and then wrap below them.
        estimate_form = QFormLayout(estimate_box)
        estimate_form.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapLongRows)
        estimate_form.setContentsMargins(0, 0, 0, 0)
        estimate_form.setVerticalSpacing(2)
        estimate_form.addRow(create_label("Estimated to remain", "caption"))
        for text, label in (
            ("Wrong merges", self.wrong_merges_label),
            ("Missed duplicates", self.missed_duplicates_label),
        ):
            label.setAlignment(ALIGN_RIGHT)
            estimate_form.addRow(create_label(text), label)
        estimate_form.addRow(self.advice_label)
        self.setLayout(
            create_column(
                self.report_label,
                create_row(self.changes_button, STRETCH),
                create_row(self.second_look_button, STRETCH),
                estimate_box,
                spacing=6,
                margins=(12, 8, 10, 10),
            )
        )
        controller.state_changed.connect(self._show_state)
        self._show_state()

    def _show_state(self) -> None:
        controller = self._controller
        report, estimate = controller.report, controller.estimate
        summary = report.format_summary() if report else ""
        self.report_label.setText(
            "Learning from your answers…" if controller.is_learning else summary
        )
        entity_count = len({*report.joined_entity_ids, *report.split_entity_ids}) if report else 0
        self.changes_button.setText(
            f"Show {entity_count:,} changed {'entity' if entity_count == 1 else 'entities'}"
        )
        self.changes_button.setVisible(entity_count > 0 and not controller.is_learning)
        self.second_look_button.setText(
            f"Look again at {format_count(len(controller.second_looks), 'answer')}"
        )
        self.second_look_button.setVisible(bool(controller.second_looks))
        if estimate:
            self.wrong_merges_label.setText(format_count_range(estimate.wrong_merges))
            self.missed_duplicates_label.setText(format_count_range(estimate.missed_duplicates))
            self.advice_label.setText(format_stopping_advice(estimate))
        for label in self.report_label, self.advice_label:
            label.setVisible(bool(label.text()))
        for button in self.changes_button, self.second_look_button:
            button.setAccessibleName(button.text())

    def _show_changed_entities(self) -> None:
        if report := self._controller.report:
            ChangedEntitiesDialog(self.window(), self._session, report).open()
