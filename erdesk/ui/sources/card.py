"""The card for one source: its loads, and buttons to replace, append to or remove it."""

from datetime import datetime
from pathlib import Path

from PySide6.QtWidgets import QLayout, QWidget

from erdesk.common.formatting import format_count
from erdesk.sources import Load, Source, SourceFile
from erdesk.sources.import_preview import build_source_files
from erdesk.ui.framework.session import Session
from erdesk.ui.importer.file_dialog import choose_table_files
from erdesk.ui.importer.load_task import load_and_resolve
from erdesk.ui.widgets import (
    STRETCH,
    Card,
    DataTable,
    Dialog,
    ElidedLabel,
    ask_confirmation,
    create_button,
    create_chip,
    create_column,
    create_label,
    create_row,
)
from erdesk.ui.widgets.panels import IconWidget

_MAX_KEY_LABEL_LENGTH = 40


class SourceCard(Card):
    """Dialogs are parented to `page`, because cards are rebuilt after every change."""

    def __init__(
        self, page: QWidget, session: Session, source: Source, *, is_only_source: bool
    ) -> None:
        self._page, self._session, self._source = page, session, source
        self.replace_button = create_button(
            "Replace…",
            lambda: self._choose_files(append=False),
            kind="quiet",
            icon="swap-horizontal",
            tooltip="Load a newer version of this file. Your decisions are kept.",
        )
        self.append_button = create_button(
            "Append…",
            lambda: self._choose_files(append=True),
            kind="quiet",
            icon="playlist-plus",
            tooltip="Add the rows of another file to this source",
        )
        self.remove_button = create_button(
            "Remove", self._confirm_removal, kind="quiet", icon="delete-outline"
        )
        self.remove_button.setEnabled(not is_only_source)
        key = source.loads[-1].key_column
        recipe = session.workspace.resolver.result.recipe if session.is_resolved else None
        role = recipe.get_source_rules(source.name).role if recipe else None
        chips = (
            *([create_chip(role.capitalize(), "accent")] if role else []),
            create_chip(format_count(source.rows, "record")),
            create_chip(f"ID column: {key[:_MAX_KEY_LABEL_LENGTH]}" if key else "No ID column"),
        )
        name_label = ElidedLabel(source.name, "heading")
        header = create_row(
            name_label,
            4,
            *chips,
            STRETCH,
            self.replace_button,
            self.append_button,
            self.remove_button,
            spacing=6,
        )
        super().__init__("", header, *map(self._create_load_section, source.loads), margins=14)
        self.setAccessibleName(source.name)

    def _create_load_section(self, load: Load) -> QLayout:
        load_time = datetime.fromisoformat(load.time).astimezone()
        details = f"{load.changes.format_summary()}  ·  {load_time.day} {load_time:%b %Y, %H:%M}"
        summary_row = create_row(
            IconWidget("file-table-outline"),
            ElidedLabel(load.title),
            ElidedLabel(details, "muted"),
            STRETCH,
            create_button("Show rows", lambda: self._show_rows(load), kind="link"),
            create_button(
                "Reload",
                lambda: self._reload_file(load),
                kind="link",
                tooltip=load.original_path,
            ),
            spacing=10,
        )
        note_labels = (create_label(note, wrap=True) for note in load.notes)
        note_rows = (
            create_row(IconWidget("alert-outline", "warn"), note, spacing=10, stretch_item=note)
            for note in note_labels
        )
        return create_column(summary_row, *note_rows, spacing=6)

    def _choose_files(self, *, append: bool) -> None:
        session, name = self._session, self._source.name

        def on_selected(paths: list[Path]) -> None:
            files = build_source_files(paths, name, append=append)
            session.show_page("import", files)

        choose_table_files(
            self._page, f"{'Append to' if append else 'Replace'} {name}", on_selected
        )

    def _reload_file(self, load: Load) -> None:
        file = SourceFile(Path(load.original_path), options=load.read_options)
        load_and_resolve(self._session, [file], recipe=None, directory=None)

    def _confirm_removal(self) -> None:
        session, source = self._session, self._source
        sources = session.workspace.sources

        def remove_source() -> None:
            session.submit_write(
                "", lambda _: sources.remove(source.name), lambda _: session.resolve()
            )

        message = (
            f"Its {format_count(source.rows, 'record')} will be removed from the results. Your "
            "file is not changed. Decisions about them are kept, and apply if you load it again."
        )
        ask_confirmation(self._page, f"Remove “{source.name}”?", message, "Remove", remove_source)

    def _show_rows(self, load: Load) -> None:
        table = DataTable(f"Rows of {load.title}")
        table.show_pages(self._session, ["Line", *load.columns], load.row_count, load.read_page)
        dialog = Dialog(
            self._page, load.title, table, accept_text="Close", cancel_text="", stretch_item=table
        )
        dialog.resize(self._page.window().size() * 0.85)
        dialog.open()
