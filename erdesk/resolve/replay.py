"""Reproduces the last run from the history, when its cache is missing or outdated."""

from dataclasses import replace

import numpy as np

from erdesk.common.arrays import factorise_labels
from erdesk.history import History, Run
from erdesk.job import Job
from erdesk.ledger import Ledger
from erdesk.recipe.model import Recipe
from erdesk.resolve.cases.builder import CaseTables
from erdesk.resolve.cases.questions import NO_QUESTIONS
from erdesk.resolve.clustering.components import ClusteringResult
from erdesk.resolve.pinned_membership import read_cluster_ids
from erdesk.resolve.preprocessing.prepared_run import PreparedRun
from erdesk.resolve.scored_run import ScoredRun
from erdesk.resolve.warm_start import fit_parameters
from erdesk.sources import RecordSet


def replay_run(
    run: Run,
    record_set: RecordSet,
    recipe: Recipe,
    prepared_run: PreparedRun,
    history: History,
    ledger: Ledger,
    job: Job,
) -> tuple[ScoredRun, ClusteringResult, CaseTables]:
    """Cluster with the parameters of `run`. If the history has other entities, pin those."""
    constraints = ledger.get_constraints_at(history.get_ledger_position())
    scored_run = ScoredRun.from_history(run, record_set, recipe, prepared_run)
    if not scored_run.has_complete_parameters:
        parameters = fit_parameters(recipe, prepared_run)
        scored_run = replace(scored_run, parameters=parameters, is_pinned=True)
    stored_ids, _ = factorise_labels(read_cluster_ids(history, record_set))
    if not scored_run.is_pinned:
        run_constraints = ledger.get_constraints_at(run.ledger_position)
        scored_run, clustering_result, cases = scored_run.cluster_and_select_questions(
            run_constraints, job
        )
        if not np.array_equal(constraints.seq, run_constraints.seq):
            clustering_result, cases = scored_run.cluster_records(constraints, job)
        if not np.array_equal(factorise_labels(clustering_result.cluster_ids)[0], stored_ids):
            scored_run = replace(scored_run, is_pinned=True)
    if scored_run.is_pinned:
        scored_run = replace(scored_run, learned=None, questions=NO_QUESTIONS)
        clustering_result, cases = scored_run.cluster_records(
            constraints, job, pinned_cluster_ids=stored_ids
        )
    return scored_run, clustering_result, cases
