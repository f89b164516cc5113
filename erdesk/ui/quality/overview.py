"""The Overview tab: alerts, summary metrics, histograms and match weights."""

from collections.abc import Iterator
from functools import cached_property, partial

from PySide6.QtCore import QTimer

from erdesk.quality.diagnostics.alerts import Alert
from erdesk.quality.diagnostics.overview import QualityOverview
from erdesk.quality.reporting.summary_metrics import summarise_overview
from erdesk.ui.quality.charts import ScoreChart, SizeChart, create_score_card
from erdesk.ui.quality.findings_table import FindingsCard
from erdesk.ui.quality.tab import MetricsRow, QualityTab, TabContext, populate_cards
from erdesk.ui.widgets import (
    Banner,
    Card,
    clear_layout,
    create_button,
    create_column,
    create_label,
    create_row,
)

_CHART_HEIGHT = 210
_STEP_INTERVAL_MS = 15


class OverviewTab(QualityTab):
    """Builds and fills one section per timer tick, since all at once would stall the window."""

    def __init__(self, context: TabContext) -> None:
        super().__init__(context)
        self.alerts_layout = create_column()
        self.metrics_row = MetricsRow()
        self.cards: list[FindingsCard] = []
        self._charts_row, self._sources_row = create_row(spacing=12), create_row(spacing=12)
        self._weights_row = create_row()
        self._steps: Iterator[None] = iter(())
        self.step_timer = QTimer(self, interval=_STEP_INTERVAL_MS)
        self.step_timer.timeout.connect(self._run_step)
        self.build_layout(
            self.alerts_layout,
            self.metrics_row,
            self._charts_row,
            self._sources_row,
            self._weights_row,
        )

    @cached_property
    def score_chart(self) -> ScoreChart:
        chart = ScoreChart(_CHART_HEIGHT)
        caption = "Pairs between the review and match thresholds go to review."
        self._charts_row.addWidget(create_score_card(chart, caption), stretch=3)
        return chart

    @cached_property
    def size_chart(self) -> SizeChart:
        chart = SizeChart(_CHART_HEIGHT)
        caption_label = create_label("Entities, by their number of records.", "muted")
        self._charts_row.addWidget(Card("Group sizes", caption_label, chart), stretch=2)
        return chart

    def compute_finding(self) -> QualityOverview:
        return self.quality.get_overview()

    def show_finding(self, finding: QualityOverview) -> None:
        clear_layout(self.alerts_layout)
        for alert in finding.alerts:
            self._add_alert(alert)
        self.metrics_row.show_metrics(summarise_overview(finding))
        self._steps = self._iter_steps(finding)
        self.step_timer.start()

    def _run_step(self) -> None:
        try:
            next(self._steps)
        except StopIteration:
            self.step_timer.stop()

    def _iter_steps(self, finding: QualityOverview) -> Iterator[None]:
        # Both charts are added before either is drawn, so that they get their final widths.
        score_chart = self.score_chart
        yield
        size_chart = self.size_chart
        yield
        score_chart.show_overview(finding)
        size_chart.show_sizes(finding.sizes.rows)
        yield
        if not self.cards:
            self.cards = [self.create_card(), self.create_card(), self.create_card(max_rows=40)]
            rows = self._sources_row, self._sources_row, self._weights_row
            for row, card in zip(rows, self.cards, strict=True):
                row.addWidget(card, stretch=1)
        populate_cards(self.cards, [finding.sources, finding.overlap, finding.weights])
        self.cards[1].setVisible(bool(finding.overlap.rows))

    def _add_alert(self, alert: Alert) -> None:
        buttons = [
            create_button(
                "Find the cause", partial(self.context.show_tab, alert.diagnostic), kind="link"
            )
        ]
        if alert.drill_down:
            buttons.insert(
                0,
                create_button(
                    "Open it", partial(self.open_drill_down, alert.drill_down), kind="link"
                ),
            )
        self.alerts_layout.addWidget(banner := Banner(*buttons))
        banner.show_message(alert.message, "warn")
