"""The registry of pages, and the stack that creates each page on first use."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from threading import Thread
from typing import Literal

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStackedWidget

from erdesk.ui.framework.page import Page
from erdesk.ui.framework.session import Session
from erdesk.ui.widgets import EmptyState, create_button
lazy from erdesk.ui.audience.page import AudiencePage
lazy from erdesk.ui.entities.page import EntitiesPage
lazy from erdesk.ui.importer.page import ImportPage
lazy from erdesk.ui.ledger.page import LedgerPage
lazy from erdesk.ui.matches.page import MatchesPage
lazy from erdesk.ui.quality.page import QualityPage
lazy from erdesk.ui.recipe.page import RecipePage
lazy from erdesk.ui.review.opinions.page import OpinionsPage
lazy from erdesk.ui.review.page import ReviewPage
lazy from erdesk.ui.review.summary.page import SummaryPage
lazy from erdesk.ui.shell.welcome_page import WelcomePage
lazy from erdesk.ui.sources.page import SourcesPage
lazy from erdesk.ui.standardising.page import StandardisePage

_PRELOAD_DELAY_MS = 500
_PRELOADED_MODULES = (
    "erdesk.ui.entities.page",
    "erdesk.ui.recipe.page",
    "erdesk.ui.ledger.page",
    "erdesk.ui.audience.page",
    "erdesk.ui.review.opinions.page",
    "erdesk.quality",
    "erdesk.ui.review.page",
    "erdesk.ui.quality.page",
)


@dataclass(frozen=True)
class PageSpec:
    """The declaration of a page. One without an `icon` is not in the navigation bar."""

    title: str
    icon: str
    load_page_class: Callable[[], type[Page]]
    """A function, so that the page's module is imported only when the page is needed."""
    requirement: Literal["nothing", "workspace", "results"]


PAGE_SPECS = {
    "welcome": PageSpec("Home", "home-outline", lambda: WelcomePage, "nothing"),
    "import": PageSpec("Import", "", lambda: ImportPage, "nothing"),
    "sources": PageSpec("Sources", "database-outline", lambda: SourcesPage, "workspace"),
    "recipe": PageSpec("Recipe", "tune-variant", lambda: RecipePage, "workspace"),
    "summary": PageSpec("Summary", "view-list-outline", lambda: SummaryPage, "results"),
    "review": PageSpec("Review", "set-center", lambda: ReviewPage, "results"),
    "entities": PageSpec(
        "Entities", "card-account-details-outline", lambda: EntitiesPage, "results"
    ),
    "audience": PageSpec("Audience", "bullhorn-outline", lambda: AudiencePage, "results"),
    "quality": PageSpec("Quality", "chart-box-outline", lambda: QualityPage, "results"),
    "standardise": PageSpec("Standardise", "", lambda: StandardisePage, "results"),
    "ledger": PageSpec("Ledger", "book-open-outline", lambda: LedgerPage, "workspace"),
    "opinions": PageSpec("Opinions", "robot-outline", lambda: OpinionsPage, "results"),
    "matches": PageSpec("Matches", "table-search", lambda: MatchesPage, "results"),
}
NAVIGATION_PAGES = {name: spec for name, spec in PAGE_SPECS.items() if spec.icon}


def _import_modules() -> None:
    for name in _PRELOADED_MODULES:
        import_module(name)


class PageStack(QStackedWidget):
    """Shows one page at a time, or a placeholder while the page's requirement is unmet."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.current_name = ""
        self._pages: dict[str, Page] = {}
        self._resolve_button = create_button(
            "Resolve", session.resolve, kind="primary", icon="play"
        )
        self._placeholder = EmptyState("timer-sand", "", "", self._resolve_button)
        self.addWidget(self._placeholder)
        session.workspace_opened.connect(self._delete_pages)
        self._preload_timer = QTimer(self, singleShot=True, interval=_PRELOAD_DELAY_MS)
        self._preload_timer.timeout.connect(self._preload_modules)
        session.workspace_opened.connect(self._preload_timer.start)
        session.write_started.connect(self._update_placeholder)

    def _preload_modules(self) -> None:
        """Import the large pages on a thread, once the first page has loaded.

        On the first visit to a page, the import would stall the window.
        """
        if self.session.is_idle:
            Thread(target=_import_modules).start()
        else:
            self._preload_timer.start()

    def is_available(self, name: str) -> bool:
        if self.session.is_standardising:
            return name in ("welcome", "entities", "ledger")
        if name == "matches":
            return self.session.has_master
        if name == "review" and self.session.pack:
            return True
        return PAGE_SPECS[name].requirement == "nothing" or self.session.has_workspace

    def show_page(self, name: str) -> Page | None:
        """Show and return the page `name`. If it lacks results, show the placeholder instead."""
        self.current_name = name
        if PAGE_SPECS[name].requirement == "results" and not (
            self.session.is_resolved or self.session.pack
        ):
            self._update_placeholder()
            self.setCurrentWidget(self._placeholder)
            return None
        if name not in self._pages:
            self._pages[name] = PAGE_SPECS[name].load_page_class()(self.session)
            self.addWidget(self._pages[name])
        page = self._pages[name]
        if self.currentWidget() is not page:
            self.setCurrentWidget(page)
            page.setFocus()
        return page

    def get_current_page(self) -> Page | None:
        widget = self.currentWidget()
        return widget if isinstance(widget, Page) else None

    def _update_placeholder(self) -> None:
        task_titles = self.session.running_task_titles
        self._resolve_button.setVisible(not task_titles)
        if task_titles:
            self._placeholder.show_message(
                "timer-sand", f"{task_titles[0]}…", "This page opens when that has finished."
            )
        else:
            hint = "Resolve the sources to find the entities, and the cases to review."
            self._placeholder.show_message("set-center", "Nothing has been resolved yet", hint)

    def _delete_pages(self) -> None:
        self.current_name = ""
        self.setCurrentWidget(self._placeholder)
        for page in self._pages.values():
            self.removeWidget(page)
            page.deleteLater()
        self._pages.clear()
