"""The page that lists the workspace's sources and the metrics of the last run."""

from collections.abc import Sequence

from PySide6.QtWidgets import QLayout

from erdesk.common.formatting import format_count
from erdesk.history import Run
from erdesk.sources.service import Source
from erdesk.ui.framework.page import Page
from erdesk.ui.framework.session import Session
from erdesk.ui.importer.file_dialog import choose_table_files
from erdesk.ui.sources.card import SourceCard
from erdesk.ui.widgets import (
    STRETCH,
    Banner,
    EmptyState,
    MetricCard,
    clear_layout,
    create_button,
    create_column,
    create_label,
    create_row,
    create_scroll_area,
)

_INITIAL_CARD_LIMIT = 12
_CHANGE_LABELS = {
    "new": "New entities",
    "merged": "Merged",
    "split": "Split",
    "retired": "Retired IDs",
    "cases_opened": "Cases opened",
}
_TOTAL_LABELS = {"records": "Records", "entities": "Entities", "cases": "Cases found"}


class SourcesPage(Page):
    """Shows one SourceCard per source, and a banner if the results are out of date."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._run: Run | None = None
        self._card_limit: int | None = _INITIAL_CARD_LIMIT
        self.cards: dict[str, SourceCard] = {}
        self.metric_cards: dict[str, MetricCard] = {}
        self.resolve_button = create_button("Resolve now", lambda: session.resolve(), kind="link")
        self.banner = Banner(self.resolve_button)
        self._body = create_column(spacing=12)
        self.add_button = create_button("Add files…", self._choose_files, icon="plus")
        self.review_button = create_button(
            "Review cases", lambda: session.show_page("summary"), kind="primary"
        )
        scroll_area = create_scroll_area(create_column(self._body, STRETCH, margins=(0, 0, 6, 0)))
        body = create_column(self.banner, scroll_area, spacing=12, stretch_item=scroll_area)
        self.build_layout("Sources", "", body, self.add_button, self.review_button)
        session.write_started.connect(self._update_banner)

    def refresh(self) -> None:
        self.session.submit_read(
            self.session.workspace.history.get_last_run, self._show_sources, key=self
        )

    def _show_sources(self, run: Run | None) -> None:
        self._run, sources = run, self.session.workspace.sources.list()
        record_count_text = format_count(sum(source.rows for source in sources), "record")
        directory = self.session.workspace.directory
        self.subtitle_label.setText(
            f"{record_count_text} from {format_count(len(sources), 'source')}, kept in {directory}"
        )
        self.review_button.setEnabled(self.session.is_resolved)
        clear_layout(self._body)
        if run:
            self._show_run(run)
        is_only_source = len(sources) == 1
        self.cards = {
            source.name: SourceCard(self, self.session, source, is_only_source=is_only_source)
            for source in self._select_shown_sources(sources)
        }
        for card in self.cards.values():
            self._body.addWidget(card)
        if hidden_count := len(sources) - len(self.cards):
            label = f"Show {format_count(hidden_count, 'more source')}"
            more_button = create_button(label, self._show_all_sources, kind="link")
            self._body.addLayout(create_row(more_button, STRETCH))
        if not sources:
            hint = "Drop CSV, Excel or Parquet files on this window, or choose Add files."
            self._body.addWidget(EmptyState("tray-arrow-down", "No sources yet", hint))
        self._update_banner()

    def _select_shown_sources(self, sources: Sequence[Source]) -> list[Source]:
        """Return the last loaded of `sources`, those with notes first, in their original order."""
        ranked = sorted(
            sources, key=lambda source: (not source.loads[-1].notes, -source.loads[-1].number)
        )
        shown_names = {source.name for source in ranked[: self._card_limit]}
        return [source for source in sources if source.name in shown_names]

    def _show_all_sources(self) -> None:
        self._card_limit = None
        self.refresh()

    def _show_run(self, run: Run) -> None:
        self.metric_cards = {}
        metrics_row = create_row(spacing=24)
        metrics_row.addLayout(
            self._create_metric_group(f"Run {run.number}", run.formatted_time, _TOTAL_LABELS, run),
            len(_TOTAL_LABELS),
        )
        if run.number > 1:
            weights_text = "Matching was retrained" if run.refit else "Matching was not retrained"
            metrics_row.addLayout(
                self._create_metric_group("Changes", weights_text, _CHANGE_LABELS, run),
                len(_CHANGE_LABELS),
            )
        self._body.addLayout(metrics_row)
        if waiting_count := run.figures.get("decisions_waiting"):
            message = (
                "On hold because their records were removed: "
                f"{format_count(waiting_count, 'decision')}."
            )
            self._body.addWidget(
                create_label(f"{message} They apply again if the records return.", "muted")
            )
        self._body.addSpacing(4)
        self._body.addWidget(create_label("Files", "heading"))

    def _create_metric_group(
        self, title: str, detail: str, captions: dict[str, str], run: Run
    ) -> QLayout:
        cards_row = create_row(spacing=8)
        for name, caption in captions.items():
            self.metric_cards[name] = MetricCard(caption, f"{run.figures.get(name, 0):,}")
            cards_row.addWidget(self.metric_cards[name], 1)
        heading = create_row(
            create_label(title, "heading"), create_label(detail, "muted"), STRETCH, spacing=10
        )
        return create_column(heading, cards_row)

    def _update_banner(self) -> None:
        if not self.session.has_workspace:
            return
        sources = self.session.workspace.sources.list()
        live_numbers = {load.number for source in sources for load in source.loads}
        is_stale = live_numbers != set(self._run.load_numbers if self._run else ())
        message = "The sources have changed since the last run."
        self.banner.show_message(
            message if is_stale and not self.session.running_task_titles else "", "warn"
        )

    def _choose_files(self) -> None:
        choose_table_files(self, "Add files", self.session.add_files)
