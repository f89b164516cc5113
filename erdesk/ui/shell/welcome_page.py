"""The home page: a drop target for files, recent workspaces and sample data sets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QAbstractButton, QLayout, QSizePolicy, QWidget

from erdesk.demo import prepare_sample
from erdesk.sample_data import SAMPLES, SampleDataset
from erdesk.ui.framework.page import Page
from erdesk.ui.framework.session import Session
from erdesk.ui.importer.file_dialog import choose_table_files
from erdesk.ui.matches.files_dialog import MatchFilesDialog
from erdesk.ui.widgets import (
    STRETCH,
    Card,
    ElidedLabel,
    EmptyState,
    choose_directory,
    clear_layout,
    create_button,
    create_column,
    create_label,
    create_row,
    create_scroll_area,
    get_colour,
)
from erdesk.ui.widgets.panels import IconWidget
from erdesk.workspace import Workspace
lazy from erdesk.ui.standardising.start_dialog import start_standardising

_ICON_BY_SAMPLE = {
    "customers": "account-multiple-outline",
    "businesses": "storefront-outline",
    "creators": "at",
    "listings": "tag-outline",
    "suppliers": "school-outline",
    "vendors": "bank-outline",
}
_MAX_CONTENT_WIDTH = 1180
_MAX_RECENT_TILES = 5


class TileButton(QAbstractButton):
    """A button whose content is `layout`."""

    def __init__(
        self, name: str, layout: QLayout, on_click: Callable[[], object], *, framed: bool
    ) -> None:
        super().__init__()
        self._is_framed = framed
        self.setAccessibleName(name)
        self.setLayout(layout)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.clicked.connect(lambda: on_click())

    def sizeHint(self) -> QSize:
        return QWidget.sizeHint(self)

    def paintEvent(self, event: QPaintEvent) -> None:
        is_highlighted = self.underMouse() or self.hasFocus()
        if is_highlighted or self._is_framed:
            pen = QPen(get_colour("accent" if is_highlighted else "border"))
            _draw_panel(self, pen, "hover" if is_highlighted and not self._is_framed else "surface")


class DropTarget(EmptyState):
    """A visual cue only: the main window accepts files dropped anywhere."""

    def paintEvent(self, event: QPaintEvent) -> None:
        _draw_panel(self, QPen(get_colour("faint"), 1.5, Qt.PenStyle.DashLine), "surface")


def _draw_panel(widget: QWidget, pen: QPen, fill_colour_role: str) -> None:
    with QPainter(widget) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(pen)
        painter.setBrush(get_colour(fill_colour_role))
        inset = pen.widthF() / 2
        painter.drawRoundedRect(
            QRectF(widget.rect()).adjusted(inset, inset, -inset, -inset), 10, 10
        )


class WelcomePage(Page):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.choose_button = create_button(
            "Choose files…", self._choose_files, kind="primary", icon="plus"
        )
        self.match_button = create_button(
            "Match against a master…",
            lambda: MatchFilesDialog(self, session).open(),
            icon="table-search",
            tooltip="Which rows of a list are already in another file, and what are their ids?",
        )
        self.standardise_button = create_button(
            "Standardise a column…",
            lambda: start_standardising(session, self),
            icon="format-list-group",
            tooltip="Give the variants of company names, job titles or cities one spelling each",
        )
        hint = (
            "CSV, Excel, Parquet, JSON, vCard or a database file, one or several. "
            "Your files are only read, and nothing leaves this computer."
        )
        buttons = QWidget()
        buttons.setLayout(
            create_column(
                create_row(STRETCH, self.choose_button, STRETCH),
                create_row(self.match_button, self.standardise_button),
                spacing=14,
            )
        )
        drop_target = DropTarget("tray-arrow-down", "Drop your files here", hint, buttons)
        drop_target.setMinimumHeight(300)
        self.recent_layout = create_column(spacing=0)
        recent_card = Card("Recent workspaces", self.recent_layout, STRETCH)
        recent_card.setFixedWidth(380)
        self.open_button = create_button("Open…", self._choose_workspace, kind="link")
        recent_card.header.addWidget(self.open_button)
        self.sample_tiles = {
            name: self._create_sample_tile(sample) for name, sample in SAMPLES.items()
        }
        self._build_layout(
            create_row(drop_target, recent_card, spacing=16, stretch_item=drop_target)
        )

    def _build_layout(self, top_row: QLayout) -> None:
        tagline = "Find the duplicates in your records, and review the uncertain ones."
        title_column = create_column(
            create_label("Welcome to erdesk", "title"), create_label(tagline, "muted"), spacing=2
        )
        sample_row = create_row(*self.sample_tiles.values(), spacing=12)
        content = QWidget()
        content.setMaximumWidth(_MAX_CONTENT_WIDTH)
        content.setLayout(
            create_column(
                STRETCH,
                title_column,
                top_row,
                4,
                create_label("Or try a sample", "heading"),
                sample_row,
                STRETCH,
                spacing=14,
            )
        )
        self.setLayout(
            create_column(create_scroll_area(create_row(content, margins=(24, 12, 24, 18))))
        )

    def refresh(self) -> None:
        clear_layout(self.recent_layout)
        directories = self.session.list_recent_workspaces()[:_MAX_RECENT_TILES]
        for directory in directories:
            self.recent_layout.addWidget(self._create_recent_tile(directory))
        if not directories:
            hint = (
                "A workspace keeps your files' rows and your decisions. Yours will be listed here."
            )
            self.recent_layout.addWidget(create_label(hint, "muted", wrap=True))

    def _create_recent_tile(self, directory: Path) -> TileButton:
        text_column = create_column(
            ElidedLabel(directory.name, "strong"),
            ElidedLabel(str(directory.parent), "caption"),
            spacing=0,
        )
        layout = create_row(
            IconWidget("folder-outline", size=22),
            text_column,
            spacing=10,
            margins=7,
            stretch_item=text_column,
        )
        return TileButton(
            directory.name, layout, lambda: self.session.open_workspace(directory), framed=False
        )

    def _create_sample_tile(self, sample: SampleDataset) -> TileButton:
        layout = create_column(
            IconWidget(_ICON_BY_SAMPLE[sample.name], "accent", 26),
            create_label(sample.title, "strong", wrap=True),
            create_label(sample.description, "muted", wrap=True),
            STRETCH,
            create_label(f"{sample.record_count:,} invented rows", "caption"),
            spacing=6,
            margins=16,
        )
        tile = TileButton(sample.title, layout, partial(self._open_sample, sample), framed=True)
        tile.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        return tile

    def _open_sample(self, sample: SampleDataset) -> None:
        session = self.session

        def on_opened(workspace: Workspace) -> None:
            session.set_workspace(workspace)
            session.show_home()

        if session.running_task_titles:
            session.notify("Other work is still running. Wait for it, or cancel it first.")
            return
        # The open workspace may be this sample, and a workspace cannot be opened twice.
        if session.has_workspace:
            session.set_workspace(None)
        session.submit_write(
            f"Opening {sample.title}", partial(prepare_sample, sample.name, None), on_opened
        )

    def _choose_files(self) -> None:
        choose_table_files(self, "Choose files", self.session.add_files)

    def _choose_workspace(self) -> None:
        choose_directory(self, "Open a workspace", self.session.open_workspace)
