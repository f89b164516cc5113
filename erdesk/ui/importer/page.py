"""The import page: confirm how files are read and mapped, then load and resolve them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from PySide6.QtGui import QHideEvent, QIcon
from PySide6.QtWidgets import QLayout, QStackedWidget, QTabBar

from erdesk.fields.presets import PRESETS
from erdesk.recipe.file import read_recipe
from erdesk.recipe.model import Recipe
from erdesk.sources import LoadOptions, LoadPreviewer, SourceFile
from erdesk.sources.import_preview import (
    FieldChoice,
    ImportEntry,
    ImportPlan,
    ImportPlanner,
    ImportPreview,
    add_entries,
    set_entry_role,
    suggest_workspace_directory,
)
from erdesk.ui.framework.actions import ActionSpec
from erdesk.ui.framework.page import Page
from erdesk.ui.framework.session import Session
from erdesk.ui.importer.file_dialog import choose_table_files
from erdesk.ui.importer.file_panel import FilePanel
from erdesk.ui.importer.load_task import LOAD_TASK_TITLE, load_and_resolve
from erdesk.ui.importer.role_labels import ENTITY_LEVEL_TITLE, create_entity_level_combo
from erdesk.ui.widgets import (
    STRETCH,
    Banner,
    ElidedLabel,
    EmptyState,
    choose_directory,
    choose_files,
    create_button,
    create_column,
    create_combo_box,
    create_label,
    create_row,
    escape_mnemonics,
    format_tooltip,
    get_icon,
)


class ImportPage(Page):
    """Shows an ImportPlan, which is rebuilt on a reader thread after every edit."""

    ACTIONS: ClassVar[tuple[ActionSpec[ImportPage], ...]] = (
        ActionSpec(
            "Load and resolve",
            "load",
            "Ctrl+Return",
            icon="play",
            handler=lambda page: page.load_files,
        ),
        ActionSpec(
            "Use a saved recipe…",
            "choose_recipe",
            icon="script-text-outline",
            handler=lambda page: page.choose_recipe,
        ),
        ActionSpec(
            "Remove this file",
            "leave_out",
            icon="close",
            handler=lambda page: page.remove_current_file,
        ),
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plan = ImportPlan([])
        self._entries: list[ImportEntry] = []
        self._load_options = LoadOptions()
        self._entity_level: str | None = None
        self._new_directory: Path | None = None
        self._planner = ImportPlanner(LoadPreviewer(), ())
        self._is_plan_pending = self._is_load_requested = False
        self._create_widgets()
        for signal in session.write_started, session.workspace_changed:
            signal.connect(self._update_enabled_state)

    def _create_widgets(self) -> None:
        self.tabs = QTabBar(expanding=False)
        self.tabs.setAccessibleName("Files")
        self.tabs.currentChanged.connect(lambda _: self._show_current_file())
        self.file_panel = FilePanel(self.session)
        self.file_panel.settings_panel.changed.connect(self._edit_current_entry)
        self.file_panel.column_table.column_mapped.connect(self._map_column)
        self.file_panel.column_table.role_selected.connect(self._set_role)
        self.skip_failed_button = create_button(
            "Don't use it", self._remove_failed_files, kind="link"
        )
        self.banner = Banner(self.skip_failed_button)
        self._stack = QStackedWidget()
        self._stack.addWidget(EmptyState("file-search-outline", "Reading the first rows…"))
        self._stack.addWidget(self.file_panel)
        add_button = create_button("Add files…", self._choose_files, kind="quiet", icon="plus")
        remove_button = create_button(
            "Remove this file", self.remove_current_file, kind="quiet", icon="close"
        )
        files_row = create_row(self.tabs, remove_button, add_button, stretch_item=self.tabs)
        body = create_column(
            self._create_top_row(), self.banner, files_row, self._stack, stretch_item=self._stack
        )
        self.load_button = create_button(
            "Load and resolve", self.load_files, kind="primary", icon="play"
        )
        hint = "Check the field for each column. All of this can be changed later."
        self.build_layout(
            "Import", hint, body, create_button("Cancel", self._close_page), self.load_button
        )

    def _create_top_row(self) -> QLayout:
        labels = {name: preset.label for name, preset in PRESETS.items()}
        self.preset_combo = create_combo_box("What the records are", labels, self._set_preset)
        recipe_button = create_button("Use a saved recipe…", self.choose_recipe, kind="link")
        self.target_combo = create_combo_box("Workspace", {}, self._set_target)
        self.target_combo.setSizeAdjustPolicy(self.target_combo.SizeAdjustPolicy.AdjustToContents)
        self.target_combo.setMaximumWidth(280)
        self.directory_label = ElidedLabel()
        self.change_directory_button = create_button(
            "Change…", self._choose_workspace_directory, kind="link"
        )
        self.entity_level_combo = create_entity_level_combo(self._set_entity_level)
        self._entity_level_widgets = (
            create_label(ENTITY_LEVEL_TITLE, "muted"),
            self.entity_level_combo,
        )
        preset_widgets = (
            create_label("Records are", "muted"),
            self.preset_combo,
            *self._entity_level_widgets,
            recipe_button,
        )
        workspace_widgets = (
            create_label("Workspace", "muted"),
            self.target_combo,
            self.directory_label,
            self.change_directory_button,
        )
        return create_row(*preset_widgets, 20, *workspace_widgets, STRETCH)

    def navigate_to(self, target: Sequence[Path | SourceFile]) -> None:
        """Add the files in `target` to the import."""
        files = [item if isinstance(item, SourceFile) else SourceFile(item) for item in target]
        if not self._entries and files:
            self._start_import(files[0])
        self._entries = add_entries(self._entries, files)
        self._request_plan()

    def _start_import(self, first_file: SourceFile) -> None:
        self._load_options, self._entity_level = LoadOptions(), None
        self._stack.setCurrentIndex(0)
        self._show_plan(ImportPlan([]))
        self.target_combo.clear()
        self.target_combo.setVisible(self.session.has_workspace)
        if self.session.has_workspace:
            self.target_combo.addItem(f"Add to {self.session.workspace.directory.name}", False)
            self.target_combo.addItem("A new workspace", True)
        # A new match starts a new workspace, as a master would split the open one's entities.
        is_new_workspace = bool(first_file.role) or not self.session.has_workspace
        self.target_combo.setCurrentIndex(self.target_combo.findData(is_new_workspace))
        self._set_target_directory(
            suggest_workspace_directory(first_file.path) if is_new_workspace else None
        )

    def _set_target_directory(self, directory: Path | None) -> None:
        """Target a new workspace in `directory`, or the open workspace if it is None."""
        if directory is None:
            sources = self.session.workspace.sources
            self._planner = ImportPlanner(
                sources.previewer, [source.name for source in sources.list()]
            )
        elif self._new_directory is None or not self._entries:
            self._planner = ImportPlanner(LoadPreviewer(), ())
        self._new_directory = directory
        self.directory_label.setText(str(directory or ""))
        self.change_directory_button.setVisible(directory is not None)

    def _request_plan(self) -> None:
        entries, load_options, planner = list(self._entries), self._load_options, self._planner
        entity_level, self._is_plan_pending = self._entity_level, True
        shown_index = max(self.tabs.currentIndex(), 0)
        self._update_enabled_state()
        self.session.submit_read(
            lambda: planner.build_plan(entries, load_options, entity_level, shown_index),
            self._on_plan_ready,
            key=self,
        )

    def _on_plan_ready(self, plan: ImportPlan) -> None:
        if self._entries:
            self._entries = plan.entries
            self._is_plan_pending = False
            self._show_plan(plan)
            if self._is_load_requested:
                self._is_load_requested = False
                self.load_files()

    def _show_plan(self, plan: ImportPlan) -> None:
        self.plan = plan
        self.tabs.blockSignals(True)
        while self.tabs.count() > len(plan.import_previews):
            self.tabs.removeTab(self.tabs.count() - 1)
        for index, import_preview in enumerate(plan.import_previews):
            self._show_tab(index, import_preview)
        self.tabs.blockSignals(False)
        if plan.recipe:
            self.preset_combo.setCurrentIndex(self.preset_combo.findData(plan.recipe.preset))
            self.entity_level_combo.setCurrentIndex(
                self.entity_level_combo.findData(plan.recipe.matching.entity_level)
            )
        for widget in self._entity_level_widgets:
            widget.setVisible(bool(plan.recipe and plan.recipe.has_entity_level))
        self.banner.show_message(
            plan.error_message or plan.format_warning(), "bad" if plan.error_message else "warn"
        )
        failed_count = len(plan.failed_indices)
        self.skip_failed_button.setVisible(0 < failed_count < len(plan.import_previews))
        self._show_current_file()
        self._update_enabled_state()

    def _show_tab(self, index: int, import_preview: ImportPreview) -> None:
        path, preview = import_preview.entry.file.path, import_preview.preview
        sheet = f" [{preview.options.sheet}]" if preview and len(preview.sheets) > 1 else ""
        role = import_preview.entry.file.role
        prefix = f"{role.capitalize()}: " if role else ""
        text = escape_mnemonics(prefix + path.name + sheet)
        if index == self.tabs.count():
            self.tabs.addTab(text)
        # Setting a text or an icon lays out all tabs again.
        if text != self.tabs.tabText(index):
            self.tabs.setTabText(index, text)
        if import_preview.error_message:
            self.tabs.setTabIcon(index, get_icon("alert-circle", "bad"))
        elif not self.tabs.tabIcon(index).isNull():
            self.tabs.setTabIcon(index, QIcon())
        self.tabs.setTabToolTip(index, format_tooltip(import_preview.error_message or str(path)))

    def _show_current_file(self) -> None:
        if not self.plan.import_previews:
            return
        import_preview = self.plan.import_previews[self.tabs.currentIndex()]
        if import_preview.is_detailed:
            self.file_panel.show_preview(import_preview, self.plan.recipe, self._planner.sources)
            self._stack.setCurrentWidget(self.file_panel)
        else:
            self._stack.setCurrentIndex(0)
            if not self._is_plan_pending:
                self._request_plan()

    def _update_enabled_state(self) -> None:
        is_loading = LOAD_TASK_TITLE in self.session.running_task_titles
        is_ready = self.plan.is_ready and not self._is_plan_pending and not is_loading
        self.load_button.setEnabled(is_ready)
        self.actions_by_name["load"].setEnabled(is_ready)
        self._stack.setEnabled(not is_loading)

    def _edit_current_entry(self, edit: Callable[[ImportEntry], ImportEntry]) -> None:
        if 0 <= (index := self.tabs.currentIndex()) < len(self._entries):
            self._entries[index] = edit(self._entries[index])
            self._request_plan()

    def _map_column(self, column: str, choice: FieldChoice) -> None:
        self._edit_current_entry(lambda entry: entry.replace_field(column, choice))

    def _set_role(self, column: str, role: str) -> None:
        if 0 <= (index := self.tabs.currentIndex()) < len(self._entries):
            self._entries = set_entry_role(self.plan, self._entries, index, column, role)
            self._request_plan()

    def _set_entity_level(self, entity_level: str) -> None:
        self._entity_level = entity_level
        self._request_plan()

    def _set_preset(self, preset: str) -> None:
        self._load_options = replace(self._load_options, preset=preset)
        self._request_plan()

    def _set_target(self, is_new_workspace: bool) -> None:
        self._set_target_directory(
            suggest_workspace_directory(self._entries[0].file.path) if is_new_workspace else None
        )
        self._entries = [
            entry.replace_file_options(source=None, append=False) for entry in self._entries
        ]
        self._request_plan()

    def _choose_workspace_directory(self) -> None:
        def on_selected(directory: Path) -> None:
            self._set_target_directory(
                suggest_workspace_directory(self._entries[0].file.path, directory)
            )

        choose_directory(self, "Where to keep the workspace", on_selected)

    def _choose_files(self) -> None:
        choose_table_files(self, "Add files", self.navigate_to)

    def choose_recipe(self) -> None:
        def apply_recipe(recipe: Recipe) -> None:
            self._load_options, self._entity_level = LoadOptions(recipe=recipe), None
            self._entries = [ImportEntry(entry.file) for entry in self._entries]
            self._request_plan()

        def on_selected(paths: list[Path]) -> None:
            self.session.submit_read(lambda: read_recipe(paths[0]), apply_recipe)

        choose_files(self, "Use a saved recipe", "Recipes (*.toml)", on_selected)

    def remove_current_file(self) -> None:
        if len(self._entries) <= 1:
            self._close_page()
        elif self.plan.import_previews:
            self._remove_entries([self.tabs.currentIndex()])

    def _remove_failed_files(self) -> None:
        self._remove_entries(self.plan.failed_indices)

    def _remove_entries(self, indices: list[int]) -> None:
        self._entries = [entry for index, entry in enumerate(self._entries) if index not in indices]
        self._show_plan(self.plan.drop_entries(indices))
        self._request_plan()

    def load_files(self) -> None:
        """Load and resolve now or, if a plan is being built, as soon as it is ready."""
        self.file_panel.settings_panel.commit_edits()
        if self._is_plan_pending:
            self._is_load_requested = True
        elif self.plan.is_ready:
            files = [entry.file for entry in self._entries]
            load_and_resolve(
                self.session,
                files,
                self.plan.recipe,
                self._new_directory,
                dict(self._planner.table_cache),
            )

    def _close_page(self) -> None:
        self.session.show_page("sources" if self.session.has_workspace else "welcome")

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self._entries, self._is_load_requested = [], False
