"""The public API, shared by the window, the command line and Python programs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from erdesk.history import Run
from erdesk.job import Job
from erdesk.services import Services
from erdesk.sources import LoadReport, SourceFile
from erdesk.storage.copy_log import log_copy
lazy from erdesk.erasure.service import ErasureReport, ErasureService
lazy from erdesk.match_job import MatchReport, run_match
lazy from erdesk.outputs import ExportReport, OutputService
lazy from erdesk.outputs.employers.service import EmployerLinkReport
lazy from erdesk.outputs.matches.table import MatchTable, get_match_table
lazy from erdesk.outputs.snapshot import OutputSnapshot
lazy from erdesk.quality import QualityService
lazy from erdesk.resolve.error_estimate import ErrorEstimate
lazy from erdesk.resolve.learning_report import LearningReport
lazy from erdesk.resolve.scoring.learned.second_looks import SecondLook
lazy from erdesk.review.deciding import DecisionService
lazy from erdesk.review.service import ReviewService

StrPath = str | PathLike[str]


class Workspace:
    """A directory of sources, a recipe, a ledger and results.

    Close it, or use it as a context manager. With `create=False`, `folder` must be an existing
    workspace.
    """

    def __init__(self, folder: StrPath, *, create: bool = True, job: Job | None = None) -> None:
        self._attach_services(Services(Path(folder), create=create, job=job))

    def _attach_services(self, services: Services) -> None:
        self._services = services
        self.directory = services.store.directory
        self.sources, self.recipe = services.sources, services.recipe_file
        self.ledger, self.history = services.ledger, services.history
        self.resolver = services.resolver

    @property
    def review(self) -> ReviewService:
        """Cases, record search and link explanations."""
        return self._services.review

    @property
    def decisions(self) -> DecisionService:
        """Recording, undoing, importing and exporting verdicts."""
        return self._services.decisions

    @property
    def outputs(self) -> OutputService:
        """Golden records, relationships, projections, audiences and exports."""
        return self._services.outputs

    @property
    def quality(self) -> QualityService:
        """Diagnostics, scoring, audits and what-if."""
        return self._services.quality

    @property
    def erasures(self) -> ErasureService:
        """Erasure plans, past erasures, and subject access reports."""
        return ErasureService(self._services)

    def load(self, *files: StrPath, **options: Any) -> LoadReport:
        """Load `files` as sources. `options` are those of `sources.load`."""
        return self.sources.load([Path(file) for file in files], **options)

    def resolve(self, *, refit: bool | None = None, job: Job | None = None) -> Run:
        """Compute the entities and cases. `refit` forces or forbids retraining the weights."""
        run = self.resolver.run_pipeline(job, refit=refit)
        if len(self.sources.list_loads()) > len(run.load_numbers):
            self._services.snapshots.cache_retired_consent()
        return run

    def match(
        self,
        file: StrPath | SourceFile,
        against: StrPath | SourceFile,
        *,
        bring: str | Sequence[str] | None = None,
        key: str | Sequence[str] = (),
        job: Job | None = None,
        **options: Any,
    ) -> MatchReport:
        """Load the list `file` and the master `against`, and resolve. `export` writes matched.csv.

        `bring` names the master's columns to add. `options` are `preset`, `recipe` and
        `duplicate_free`, as for `load`.
        """
        return run_match(self._services, file, against, key, bring, job or Job(), **options)

    def get_matches(self) -> MatchTable:
        """Return each list row's status and master row. Raise ExportError without a master."""
        return get_match_table(self._services.snapshots.get_current())

    def learn(self, job: Job | None = None) -> LearningReport | None:
        """Update the entities and cases from the answers so far. Return None if none is new."""
        return self.resolver.learn_from_answers(job)

    def estimate_errors(self) -> ErrorEstimate:
        """Return ranges for the wrong merges and the missed duplicates that remain."""
        return self.resolver.estimate_errors()

    def find_second_looks(self) -> list[SecondLook]:
        """Return the answers that contradict what the other answers teach."""
        return self.resolver.find_second_looks()

    def apply_pending_decisions(self, job: Job | None = None) -> None:
        """Apply the decisions that were recorded with `apply=False`."""
        self.resolver.apply_pending_decisions(job)

    def export(self, folder: StrPath, **options: Any) -> ExportReport:
        """Write the results to the directory `folder`. `options` are those of `outputs.export`."""
        return self.outputs.export(Path(folder), **options)

    def link_employers(self, businesses: StrPath, *, job: Job | None = None) -> EmployerLinkReport:
        """Link people's employers to the workspace at `businesses`, which may be this one."""
        if Path(businesses).expanduser().resolve() == self.directory:
            return self.outputs.employers.link_businesses(self._get_snapshot(job), job)
        with Workspace(businesses, create=False, job=job) as business_workspace:
            snapshot = business_workspace._get_snapshot(job)
            report = self.outputs.employers.link_businesses(snapshot, job)
            log_copy(business_workspace.directory, "link", self.directory)
            return report

    def erase(self, *names: str, job: Job | None = None) -> ErasureReport:
        """Permanently remove the entities that `names` identify, as in `erasures.build_plan`.

        This reopens the workspace, so its attributes must be read again afterwards.
        """
        report = self.erasures.commit_erasure(names, job or Job())
        reviewer = self.ledger.reviewer
        del self.resolver  # It maps the old cache files, which Windows could not delete.
        self._attach_services(Services(self.directory, create=False, job=None))
        self.ledger.reviewer = reviewer
        return report

    def close(self) -> None:
        self._services.close()

    def _get_snapshot(self, job: Job | None) -> OutputSnapshot:
        self.resolver.apply_pending_decisions(job)
        return self._services.snapshots.get_current()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
