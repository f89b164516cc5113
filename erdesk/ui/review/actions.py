"""The actions of the review page, and buttons that trigger them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QPushButton

from erdesk.ui.framework.actions import ActionSpec, format_shortcut_tooltip
from erdesk.ui.review.column_dialogs import prompt_and_pin_columns, prompt_for_values
from erdesk.ui.widgets import create_button
lazy from erdesk.ui.review.page import ReviewPage

ActionMap = Mapping[str, QAction]

_MAX_PART_SHORTCUT = 9
_LAST_LISTED_PART_SHORTCUT = 3


def _build_move_action(part: int) -> ActionSpec[ReviewPage]:
    return ActionSpec(
        f"Move it to part {part}"
        + (f" (and so on, to {_MAX_PART_SHORTCUT})" if part == _LAST_LISTED_PART_SHORTCUT else ""),
        "move_to",
        shortcuts=str(part),
        group="parts",
        arguments=(part,),
        hidden=part > _LAST_LISTED_PART_SHORTCUT,
        handler=lambda page: page.case_panel.move_to_part,
    )


VERDICT_ACTIONS: tuple[ActionSpec[ReviewPage], ...] = (
    ActionSpec(
        "Keep as one (merge)",
        "decide",
        shortcuts="K",
        icon="call-merge",
        arguments=("keep",),
        handler=lambda page: page.verdict_controller.decide_case,
    ),
    ActionSpec(
        "Split (not a match)",
        "decide",
        shortcuts="S",
        icon="call-split",
        arguments=("split",),
        handler=lambda page: page.verdict_controller.decide_case,
    ),
    ActionSpec(
        "Insufficient evidence (hold apart)",
        "decide",
        shortcuts="I",
        icon="help-circle-outline",
        arguments=("insufficient",),
        handler=lambda page: page.verdict_controller.decide_case,
    ),
    ActionSpec(
        "Related (separate, but linked)…",
        "decide",
        shortcuts="R",
        icon="link-variant",
        arguments=("related",),
        handler=lambda page: page.verdict_controller.decide_case,
    ),
    ActionSpec(
        "Keep as one, choosing the id…",
        "keep_with_chosen_id",
        shortcuts="Shift+K",
        handler=lambda page: page.verdict_controller.keep_with_chosen_id,
    ),
    ActionSpec(
        "Accept the suggestion",
        "accept",
        shortcuts="A",
        icon="check",
        handler=lambda page: page.verdict_controller.accept_suggestion,
    ),
    ActionSpec(
        "Choose the surviving values…",
        "choose_values",
        shortcuts="C",
        icon="cursor-default-click-outline",
        handler=lambda page: partial(prompt_for_values, page.session, page.case_panel),
    ),
    ActionSpec(
        "Note…",
        "edit_note",
        shortcuts="N",
        icon="note-text-outline",
        handler=lambda page: page.verdict_controller.edit_note,
    ),
    ActionSpec(
        "Block a value everywhere…",
        "block",
        shortcuts="B",
        icon="cancel",
        handler=lambda page: page.block_value,
    ),
)
EDITING_ACTIONS: tuple[ActionSpec[ReviewPage], ...] = (
    ActionSpec(
        "Select the next record",
        "step",
        shortcuts="Right",
        group="parts",
        arguments=(1, False),
        auto_repeat=True,
        handler=lambda page: page.case_panel.step_selection,
    ),
    ActionSpec(
        "Select the previous record",
        "step",
        shortcuts="Left",
        group="parts",
        arguments=(-1, False),
        auto_repeat=True,
        handler=lambda page: page.case_panel.step_selection,
    ),
    ActionSpec(
        "Compare it with the next",
        "step",
        shortcuts="Shift+Right",
        group="parts",
        arguments=(1, True),
        handler=lambda page: page.case_panel.step_selection,
    ),
    *(_build_move_action(part) for part in range(1, _MAX_PART_SHORTCUT + 1)),
    ActionSpec(
        "Move it to a new part",
        "take_out",
        shortcuts="T",
        icon="logout",
        group="parts",
        handler=lambda page: page.case_panel.move_to_new_part,
    ),
    ActionSpec(
        "Show the next link",
        "next_link",
        shortcuts="L",
        group="parts",
        handler=lambda page: page.case_panel.select_next_link,
    ),
    ActionSpec(
        "Cut the selected link",
        "cut",
        shortcuts="X",
        icon="content-cut",
        group="parts",
        handler=lambda page: page.case_panel.cut_link,
    ),
    ActionSpec(
        "Reset the parts",
        "reset_parts",
        shortcuts="0",
        icon="restore",
        group="parts",
        handler=lambda page: page.case_panel.reset_parts,
    ),
)
VIEW_ACTIONS: tuple[ActionSpec[ReviewPage], ...] = (
    ActionSpec(
        "All columns, as in the files",
        "show_raw",
        shortcuts="V",
        icon="table",
        group="view",
        checkable=True,
        handler=lambda page: page.case_panel.show_raw_cells,
    ),
    ActionSpec(
        "Pin columns…",
        "pin_columns",
        shortcuts="Shift+V",
        icon="pin-outline",
        group="view",
        handler=lambda page: partial(prompt_and_pin_columns, page.session, page.case_panel),
    ),
    ActionSpec(
        "Shared values in the graph",
        "show_values",
        shortcuts="G",
        icon="tag-outline",
        group="view",
        checkable=True,
        handler=lambda page: page.case_panel.graph.show_values,
    ),
    ActionSpec(
        "Expand or fold records",
        "toggle_expanded",
        shortcuts="E",
        group="view",
        handler=lambda page: page.case_panel.toggle_expanded,
    ),
    ActionSpec(
        "Fit the graph",
        "fit",
        shortcuts="Z",
        icon="fit-to-screen-outline",
        group="view",
        handler=lambda page: page.case_panel.graph.fit_to_view,
    ),
    ActionSpec(
        "Every record of these entities",
        "show_members",
        shortcuts="M",
        icon="account-multiple-outline",
        group="view",
        handler=lambda page: page.show_members,
    ),
    ActionSpec(
        "The selected record's entity",
        "open_entity",
        shortcuts="O",
        group="view",
        handler=lambda page: page.open_entity,
    ),
)
QUEUE_ACTIONS: tuple[ActionSpec[ReviewPage], ...] = (
    ActionSpec(
        "Skip for now",
        "skip",
        shortcuts="J",
        icon="skip-next-outline",
        group="queue",
        handler=lambda page: page.skip_case,
    ),
    ActionSpec(
        "Next case",
        "step",
        shortcuts="Down",
        group="queue",
        arguments=(1,),
        auto_repeat=True,
        handler=lambda page: page.step_case,
    ),
    ActionSpec(
        "Previous case",
        "step",
        shortcuts="Up",
        group="queue",
        arguments=(-1,),
        auto_repeat=True,
        handler=lambda page: page.step_case,
    ),
    ActionSpec(
        "Undo",
        "undo",
        shortcuts="Ctrl+Z U",
        icon="undo",
        group="queue",
        handler=lambda page: page.verdict_controller.undo,
    ),
    ActionSpec(
        "Redo",
        "redo",
        shortcuts="Ctrl+Shift+Z Ctrl+Y",
        icon="redo",
        group="queue",
        handler=lambda page: page.verdict_controller.redo,
    ),
    ActionSpec(
        "Find in the queue",
        "find_in_queue",
        shortcuts="Ctrl+F /",
        icon="magnify",
        group="queue",
        handler=lambda page: page.focus_search,
    ),
    ActionSpec(
        "Filter and sort",
        "toggle_filters",
        shortcuts="F",
        icon="filter-variant",
        group="queue",
        handler=lambda page: page.queue_panel.filter_button.toggle,
    ),
    ActionSpec(
        "Select all with this evidence",
        "select_same_pattern",
        shortcuts="P",
        icon="select-group",
        group="queue",
        handler=lambda page: page.select_same_pattern,
    ),
    ActionSpec(
        "Select every case listed",
        "selectAll",
        shortcuts="Ctrl+A",
        group="queue",
        handler=lambda page: page.queue_panel.case_list.selectAll,
    ),
    ActionSpec(
        "Send the selected cases as a review pack…",
        "export_pack",
        group="queue",
        handler=lambda page: page.export_pack,
    ),
    ActionSpec(
        "Back to the queue",
        "return_to_queue",
        shortcuts="Esc",
        icon="arrow-left",
        group="queue",
        handler=lambda page: page.return_to_queue,
    ),
)
CASE_ACTIONS: tuple[ActionSpec[ReviewPage], ...] = (
    *VERDICT_ACTIONS,
    *(replace(spec, submenu="Select and move records") for spec in EDITING_ACTIONS),
    *(replace(spec, submenu="Show") for spec in VIEW_ACTIONS),
)
ACTIONS: tuple[ActionSpec[ReviewPage], ...] = (*CASE_ACTIONS, *QUEUE_ACTIONS)


def create_action_button(action: QAction, text: str = "") -> QPushButton:
    """Return a flat button that mirrors `action`, with its shortcut in the tooltip."""
    button = create_button(
        text, action.trigger, kind="quiet", tooltip=format_shortcut_tooltip(action)
    )
    button.setIcon(action.icon())
    button.setCheckable(action.isCheckable())
    button.setChecked(action.isChecked())
    button.setEnabled(action.isEnabled())
    action.toggled.connect(button.setChecked)
    action.enabledChanged.connect(button.setEnabled)
    return button
