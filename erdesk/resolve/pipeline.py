"""Runs the stages in order, applies decisions, and holds the published result."""

import threading
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa

from erdesk.common.memory import release_freed_memory
from erdesk.errors import NotResolvedError, WorkspaceError
from erdesk.fields.presets import get_preset
from erdesk.history import History, Run
from erdesk.job import Job
from erdesk.ledger import Constraints, Ledger
from erdesk.recipe.column_mapping import collect_source_columns, validate_columns
from erdesk.recipe.file import RecipeFile, parse_recipe
from erdesk.recipe.model import Recipe
from erdesk.recipe.toml_writer import render_recipe
from erdesk.resolve.cases.builder import CaseTables
from erdesk.resolve.clustering.components import ClusteringResult
from erdesk.resolve.dry_run import DryRun
from erdesk.resolve.entity_ids.assignment import assign_entity_ids
from erdesk.resolve.error_estimate import ErrorEstimate, estimate_errors
from erdesk.resolve.learning_report import LearningReport
from erdesk.resolve.persistence.result_tables import (
    ResultTables,
    build_link_table,
    collect_result_tables,
    find_result_tables,
)
from erdesk.resolve.persistence.run_files import load_scored_run, remove_stale_runs, stage_run
from erdesk.resolve.preprocessing.prepared_run import PreparedRun, get_preparation_key, prepare_run
from erdesk.resolve.reclustering import apply_ledger_entries
from erdesk.resolve.replay import replay_run
from erdesk.resolve.result import PINNED_MESSAGE, RunResult
from erdesk.resolve.run_summary import build_run_notes, compute_run_figures
from erdesk.resolve.scored_run import FIXED_CLUSTERS_KEY, ScoredRun
from erdesk.resolve.scoring.fellegi_sunter.preliminary_clusters import estimate_term_frequencies
from erdesk.resolve.scoring.learned.answers import Answers
from erdesk.resolve.scoring.learned.second_looks import SecondLook, find_second_looks
from erdesk.resolve.warm_start import has_same_records, warm_start_run
from erdesk.sources import Catalog, RecordSet
from erdesk.storage.journal import make_corruption_error
from erdesk.storage.store import CACHE_DIRECTORY, Store

CACHE_BUILT_MESSAGE = (
    "This copy had no stored results (data.duckdb) yet. They have been built from its sources, "
    "history and ledger."
)
CACHE_REBUILT_MESSAGE = (
    "The stored results (data.duckdb) were missing, damaged or out of date, and have been built "
    "again from the sources, the history and the ledger."
)
_CLUSTERING_STAGE = "Grouping records into entities"
# The fraction of a run that is complete when each stage starts.
_TERM_FREQUENCY_PROGRESS = 0.6
_CLUSTERING_PROGRESS = 0.72
_ID_ASSIGNMENT_PROGRESS = 0.85
_STORAGE_PROGRESS = 0.9


class Resolver:
    """Owns the current `RunResult`. Writers are serialised by a lock; readers take none."""

    def __init__(
        self,
        store: Store,
        catalog: Catalog,
        recipe_file: RecipeFile,
        ledger: Ledger,
        history: History,
    ) -> None:
        self._store, self._catalog, self._recipe_file = store, catalog, recipe_file
        self._ledger, self._history = ledger, history
        self.notes: list[str] = []
        """Messages for the user about the last opening or run."""
        self.learning_report: LearningReport | None = None
        """What the last run changed, if it learned from other answers than the run before it."""
        self._result: RunResult | None = None
        self._write_lock = threading.RLock()

    @property
    def is_resolved(self) -> bool:
        return self._result is not None

    @property
    def result(self) -> RunResult:
        if self._result is None:
            raise NotResolvedError("This workspace has not been resolved yet. Resolve it first.")
        return self._result

    @property
    def has_pending_decisions(self) -> bool:
        """Whether the ledger holds entries that the result does not reflect."""
        return (
            self._result is not None and self._result.ledger_position < self._ledger.get_position()
        )

    @property
    def has_unlearned_answers(self) -> bool:
        """Whether `learn_from_answers` would publish a run. A pinned result never learns."""
        return (
            self._result is not None
            and not self._result.scored_run.is_pinned
            and self._read_answers().digest != self._result.scored_run.answer_digest
        )

    def load_last_run(self, job: Job | None = None) -> None:
        """Load the last run from the cache, or rebuild the cache if it is missing or outdated."""
        if not (run := self._history.get_last_run()):
            return
        if self._history.get_ledger_position() > self._ledger.get_position():
            raise make_corruption_error(self._ledger.journal.path)
        job = job or Job()
        record_set = RecordSet(map(self._catalog.get_load, run.load_numbers))
        recipe = parse_recipe(run.recipe_text)
        had_cache = (self._store.directory / CACHE_DIRECTORY).exists()
        try:
            if tables := find_result_tables(self._store, run.number, self._get_current_step()):
                scored_run = ScoredRun.from_arrays(
                    load_scored_run(self._store, tables), run, record_set, recipe
                )
                self._result = RunResult(
                    run, scored_run, tables, self._history.get_ledger_position()
                )
                remove_stale_runs(self._store, record_set, recipe, tables)
                self.apply_pending_decisions(job)
        except duckdb.Error, OSError, ValueError, KeyError:
            self._result = None
        if self._result is None:
            self._store.discard_database()
            self._rebuild_cache(run, record_set, recipe, job)
            self.apply_pending_decisions(job)
            self.notes = [CACHE_REBUILT_MESSAGE if had_cache else CACHE_BUILT_MESSAGE]
        if self.result.scored_run.is_pinned:
            self.notes.append(PINNED_MESSAGE)

    def run_pipeline(self, job: Job | None = None, *, refit: bool | None = None) -> Run:
        """Resolve the live loads with the current recipe, and publish and return the run.

        `refit` forces or prevents parameter estimation. None decides by how much has changed.
        """
        job = job or Job()
        with self._write_lock:
            self.apply_pending_decisions(job)
            record_set = RecordSet(self._catalog.list_live_loads())
            if not record_set.loads:
                raise WorkspaceError("There is nothing to resolve. Load a file first.")
            previous_ids = self._result.case_queries.get_open_ids() if self._result else None
            run = self._run_stages(record_set, self._recipe_file.read_required(), refit, job)
            if previous_ids is not None:
                self._history.case_marks.save_previous_ids(previous_ids)
            return run

    def learn_from_answers(self, job: Job | None = None) -> LearningReport | None:
        """Publish a run of the last run's records and recipe, with a model of the live answers.

        Return None, and publish nothing, if those answers are already learned or are too few.
        """
        job = job or Job()
        with self._write_lock:
            self.apply_pending_decisions(job)
            if not self.has_unlearned_answers:
                return None
            self._run_stages(self.result.record_set, self.result.recipe, refit=None, job=job)
            return self.learning_report

    def estimate_errors(self) -> ErrorEstimate:
        """Return the ranges of the wrong merges and missed duplicates in the current result."""
        result = self.result
        return estimate_errors(result, self._ledger.get_constraints_at(result.ledger_position))

    def find_second_looks(self) -> list[SecondLook]:
        """Return the live answers that contradict the learned model."""
        scored_run = self.result.scored_run
        if not scored_run.learned:
            return []
        return find_second_looks(
            scored_run.learned_model, self._read_answers(), scored_run.record_set
        )

    def _read_answers(self) -> Answers:
        return Answers.from_constraints(self._ledger.get_live_constraints(), self.result.record_set)

    def _run_stages(
        self, record_set: RecordSet, recipe: Recipe, refit: bool | None, job: Job
    ) -> Run:
        last_result, constraints = self._result, self._ledger.get_live_constraints()
        scored_run, refit = self._score_run(record_set, recipe, constraints, refit, job)
        job.report_progress(_CLUSTERING_STAGE, _CLUSTERING_PROGRESS)
        scored_run, clustering_result, cases = scored_run.cluster_and_select_questions(
            constraints, job
        )
        release_freed_memory(record_set.record_count)
        job.report_progress("Assigning entity IDs", _ID_ASSIGNMENT_PROGRESS)
        id_assignment = assign_entity_ids(
            self._history,
            scored_run.record_set.refs,
            clustering_result.cluster_ids,
            master_ids=scored_run.master_ids,
            constraints=constraints,
        )
        tables = self._stage_result(
            scored_run, clustering_result, cases, id_assignment.entity_ids, job
        )
        job.raise_if_cancelled()
        run = self._history.record_run(
            recipe_text=render_recipe(scored_run.recipe),
            load_numbers=[load.number for load in record_set.loads],
            parameters=scored_run.serialise_parameters(),
            refit=refit,
            figures=compute_run_figures(
                scored_run, clustering_result, cases, constraints, last_result
            ),
            previous_cluster_ids=scored_run.previous_cluster_ids,
            ledger_position=constraints.ledger_position,
            assignment=id_assignment,
        )
        result = RunResult(run, scored_run, tables, constraints.ledger_position)
        self._publish_result(result)
        release_freed_memory(record_set.record_count)
        self.notes = build_run_notes(scored_run)
        self.learning_report = (
            LearningReport.from_results(last_result, result)
            if last_result and last_result.scored_run.answer_digest != scored_run.answer_digest
            else None
        )
        self.apply_pending_decisions()
        return run

    def apply_pending_decisions(self, job: Job | None = None) -> None:
        """Recluster the records that ledger entries after the result's position affect."""
        with self._write_lock:
            while self.has_pending_decisions:
                position = apply_ledger_entries(
                    self.result, self._ledger, self._history, job or Job()
                )
                self._result = replace(self.result, ledger_position=position)

    def simulate_recipe(self, recipe: Recipe, job: Job | None = None) -> DryRun:
        """Return the outcome of `recipe` on the last run's records, without storing it."""
        job, constraints = job or Job(), self._ledger.get_live_constraints()
        scored_run, _ = self._score_run(
            self.result.record_set, recipe, constraints, refit=None, job=job
        )
        return DryRun.from_clustering(*scored_run.cluster_and_select_questions(constraints, job))

    def _get_current_step(self) -> int:
        return self._history.get_next_step_number() - 1

    def _prepare_run(
        self, record_set: RecordSet, recipe: Recipe, job: Job, cache_directory: Path | None
    ) -> PreparedRun:
        prepared_run = prepare_run(record_set, recipe, job, cache_directory)
        job.report_progress("Counting value frequencies", _TERM_FREQUENCY_PROGRESS)
        with job.set_as_current():
            clusters = estimate_term_frequencies(
                prepared_run.frame,
                prepared_run.comparison_vectors,
                get_preset(recipe.preset, recipe.matching.entity_level),
            )
        return replace(prepared_run, preliminary_clusters=clusters)

    def _score_run(
        self,
        record_set: RecordSet,
        recipe: Recipe,
        constraints: Constraints,
        refit: bool | None,
        job: Job,
    ) -> tuple[ScoredRun, bool]:
        """Return the scored run, and whether its parameters were re-estimated."""
        last_result = self._result
        validate_columns(recipe, collect_source_columns(record_set.loads))
        if (
            last_result
            and has_same_records(last_result, record_set)
            and get_preparation_key(last_result.recipe) == get_preparation_key(recipe)
        ):
            record_set, prepared_run = last_result.record_set, last_result.scored_run.prepared_run
        else:
            prepared_run = self._prepare_run(
                record_set, recipe, job, self._store.ensure_private_directory(CACHE_DIRECTORY)
            )
        if last_result and last_result.scored_run.is_pinned:
            # Neither the parameters nor the entities of an earlier matcher constrain this run.
            last_result = None
        with job.set_as_current():
            return warm_start_run(
                last_result,
                record_set,
                recipe,
                prepared_run,
                constraints,
                refit,
                job,
                self._history,
            )

    def _stage_result(
        self,
        scored_run: ScoredRun,
        clustering_result: ClusteringResult,
        cases: CaseTables,
        entity_ids: pa.Array,
        job: Job,
    ) -> ResultTables:
        """Write the result tables without publishing them."""
        members = scored_run.build_member_table(clustering_result, cases, entity_ids)
        job.report_progress("Storing the results", _STORAGE_PROGRESS)
        rows = collect_result_tables(cases) | {
            "links": build_link_table(scored_run.scorer, scored_run.links)
        }
        return stage_run(self._store, scored_run.to_arrays(), members, rows, job)

    def _publish_result(self, result: RunResult) -> None:
        # The previous tables are retained, since readers may still be using them.
        previous_result, self._result = self._result, result
        result.tables.mark_published(result.run.number, self._get_current_step())
        remove_stale_runs(
            self._store,
            result.record_set,
            result.recipe,
            result.tables,
            *([previous_result.tables] if previous_result else []),
        )

    def _rebuild_cache(self, run: Run, record_set: RecordSet, recipe: Recipe, job: Job) -> None:
        """Publish a result with the history's entities and ids. The history is not written."""
        # An erasure leaves the remaining normalised values. Otherwise the cache may be damaged.
        is_after_erasure = FIXED_CLUSTERS_KEY in run.parameters
        cache_directory = self._store.ensure_private_directory(CACHE_DIRECTORY)
        prepared_run = self._prepare_run(
            record_set, recipe, job, cache_directory if is_after_erasure else None
        )
        job.report_progress(_CLUSTERING_STAGE, _CLUSTERING_PROGRESS)
        scored_run, clustering_result, cases = replay_run(
            run, record_set, recipe, prepared_run, self._history, self._ledger, job
        )
        entity_ids = self._history.read_members()["entity_id"].combine_chunks()
        tables = self._stage_result(scored_run, clustering_result, cases, entity_ids, job)
        ledger_position = self._history.get_ledger_position()
        self._publish_result(RunResult(run, scored_run, tables, ledger_position))
