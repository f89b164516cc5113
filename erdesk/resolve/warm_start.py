"""Carries the model parameters and the existing entities over from the previous run."""

from dataclasses import replace

import numpy as np

from erdesk.common.array_types import IntArray
from erdesk.common.arrays import (
    find_connected_components,
    mark_run_starts,
    sort_unique,
    take_or_default,
)
from erdesk.fields.presets import get_preset
from erdesk.history import History
from erdesk.job import Job
from erdesk.ledger import Constraints
from erdesk.recipe.file import parse_recipe
from erdesk.recipe.model import Recipe
from erdesk.resolve.preprocessing.prepared_run import PreparedRun, get_preparation_key
from erdesk.resolve.result import RunResult
from erdesk.resolve.scored_run import ScoredRun
from erdesk.resolve.scoring.fellegi_sunter.em import estimate_parameters
from erdesk.resolve.scoring.fellegi_sunter.parameters import ModelParameters
from erdesk.resolve.scoring.learned.answers import Answers
from erdesk.resolve.scoring.learned.model import fit_learned_parameters
from erdesk.sources import RecordSet

MAX_CHANGED_FRACTION = 0.2
"""The parameters are re-estimated once more than this fraction of the records has changed."""
MIN_NEW_ANSWERS_TO_LEARN = 25
"""With new data, learning needs this many new answers, as it can alter unrelated clusters."""
_ESTIMATION_PROGRESS = 0.65


def fit_parameters(recipe: Recipe, prepared_run: PreparedRun) -> ModelParameters:
    """Estimate the unsupervised parameters by EM."""
    return estimate_parameters(
        prepared_run.frame,
        prepared_run.comparison_vectors,
        get_preset(recipe.preset, recipe.matching.entity_level),
        prepared_run.preliminary_clusters,
    )


def has_same_records(last_result: RunResult, record_set: RecordSet) -> bool:
    return last_result.run.load_numbers == tuple(load.number for load in record_set.loads)


def warm_start_run(
    last_result: RunResult | None,
    record_set: RecordSet,
    recipe: Recipe,
    prepared_run: PreparedRun,
    constraints: Constraints,
    refit: bool | None,
    job: Job,
    history: History,
) -> tuple[ScoredRun, bool]:
    """Return the next scored run, and whether its parameters were re-estimated."""
    job.report_progress("Training the match weights", _ESTIMATION_PROGRESS)
    is_restorable = last_result and not refit and not has_same_records(last_result, record_set)
    if is_restorable and (restored := _restore_run(history, record_set, recipe, prepared_run)):
        return restored, False
    answers = Answers.from_constraints(constraints, record_set)
    if last_result is None:
        parameters = fit_parameters(recipe, prepared_run)
        scored_run = ScoredRun(record_set, recipe, prepared_run, parameters, None)
        return _learn_from_answers(scored_run, answers), True
    last_run = last_result.scored_run
    scored_run = ScoredRun(
        record_set, recipe, prepared_run, last_run.parameters, None, learned=last_run.learned
    )
    if not scored_run.has_complete_parameters:
        refit = True
    should_learn = refit is None and _should_learn(last_result, record_set, recipe, answers)
    if refit is None:
        refit = _should_refit(last_result, record_set, recipe)
    if refit:
        scored_run = replace(scored_run, parameters=fit_parameters(recipe, prepared_run))
    elif last_run.learned and prepared_run is last_run.prepared_run and recipe == last_run.recipe:
        scored_run = replace(scored_run, cached_candidates=last_run.text_candidates)
    if refit or should_learn:
        scored_run = _learn_from_answers(scored_run, answers)
    previous_cluster_ids = _compute_previous_cluster_ids(last_result, scored_run, constraints)
    scored_run = replace(
        scored_run,
        previous_cluster_ids=previous_cluster_ids,
        has_fixed_clusters=last_run.has_fixed_clusters
        and previous_cluster_ids is last_run.previous_cluster_ids,
    )
    return scored_run, refit or should_learn


def _learn_from_answers(scored_run: ScoredRun, answers: Answers) -> ScoredRun:
    if not answers.are_sufficient:
        return replace(scored_run, learned=None, cached_candidates=None)
    candidates = scored_run.text_candidates
    learned = fit_learned_parameters(candidates, answers)
    return replace(scored_run, learned=learned, cached_candidates=candidates)


def _restore_run(
    history: History, record_set: RecordSet, recipe: Recipe, prepared_run: PreparedRun
) -> ScoredRun | None:
    """Return the state of the latest run on the same loads, if it had the same rules.

    When a removed source returns, this discards what was derived without it.
    """
    loads = tuple(load.number for load in record_set.loads)
    run = next((run for run in reversed(history.list_runs()) if run.load_numbers == loads), None)
    if run is None or not run.has_current_matcher:
        return None
    if _get_matching_key(parse_recipe(run.recipe_text)) != _get_matching_key(recipe):
        return None
    scored_run = ScoredRun.from_history(run, record_set, recipe, prepared_run)
    return scored_run if scored_run.has_complete_parameters else None


def _get_matching_key(recipe: Recipe) -> object:
    return get_preparation_key(recipe), recipe.matching


def _should_refit(last_result: RunResult, record_set: RecordSet, recipe: Recipe) -> bool:
    """Return True if the mapping or the records have changed enough for a new EM fit."""
    parameters, previous_recipe = last_result.scored_run.parameters, last_result.recipe
    is_remapped = any(
        rules != recipe.sources.get(name, rules) for name, rules in previous_recipe.sources.items()
    )
    if is_remapped or _get_fit_key(previous_recipe) != _get_fit_key(recipe):
        return True
    if has_same_records(last_result, record_set):
        return False
    added_count = int((last_result.record_set.find_indices(record_set.refs) < 0).sum())
    changed_count = max(added_count, abs(record_set.record_count - parameters.record_count))
    return changed_count > MAX_CHANGED_FRACTION * parameters.record_count


def _get_fit_key(recipe: Recipe) -> object:
    return recipe.preset, recipe.matching.roles, recipe.matching.entity_level


def _should_learn(
    last_result: RunResult, record_set: RecordSet, recipe: Recipe, answers: Answers
) -> bool:
    """Return True if `answers` differ enough from those that the last run learned from.

    A run that changes the rules does not learn, so that it shows their effect alone.
    """
    last_run = last_result.scored_run
    if has_same_records(last_result, record_set):
        same_rules = _get_matching_key(last_run.recipe) == _get_matching_key(recipe)
        return same_rules and answers.digest != last_run.answer_digest
    last_seq = last_run.learned.last_answer_seq if last_run.learned else 0
    return answers.filter(answers.seqs > last_seq).answer_count >= MIN_NEW_ANSWERS_TO_LEARN


def _compute_previous_cluster_ids(
    last_result: RunResult, scored_run: ScoredRun, constraints: Constraints
) -> IntArray | None:
    """Return each record's existing entity, or -1. Only a decision merges two of these."""
    last_run, record_set = last_result.scored_run, scored_run.record_set
    same_records = has_same_records(last_result, record_set)
    same_rules = _get_matching_key(last_run.recipe) == _get_matching_key(scored_run.recipe)
    same_answers = last_run.answer_digest == scored_run.answer_digest
    same_parameters = scored_run.parameters == last_run.parameters
    if same_records and same_rules and same_answers and same_parameters:
        return last_run.previous_cluster_ids
    members = last_result.read_members("core", "contested")
    previous_cluster_ids = _rejoin_split_clusters(
        members["core"].to_numpy(), last_result.record_set, constraints
    )
    if (same_records and not same_rules) or not same_answers:
        # New rules or answers may merge existing entities, unless they had an id conflict.
        previous_cluster_ids = np.where(
            np.asarray(members["contested"], bool), previous_cluster_ids, -1
        )
    previous_indices = last_result.record_set.find_indices(record_set.refs)
    previous_cluster_ids = take_or_default(previous_cluster_ids, previous_indices)
    existing_mask = previous_cluster_ids >= 0
    previous_cluster_ids[existing_mask] = np.unique(
        previous_cluster_ids[existing_mask], return_inverse=True
    )[1]
    return previous_cluster_ids.astype(np.int32)


def find_established_clusters(result: RunResult, constraints: Constraints) -> IntArray:
    """Return the fixed clusters that, with `constraints`, reproduce the entities of `result`.

    Two clusters that a verdict split share an id, so that undoing it merges them. More than two do
    not, because a pair of them that no verdict separates would be merged.
    """
    model_cluster_ids = result.read_members("core")["core"].to_numpy()
    joined_ids = _rejoin_split_clusters(model_cluster_ids, result.record_set, constraints)
    cluster_counts = np.bincount(joined_ids[sort_unique(model_cluster_ids)])
    return np.where(cluster_counts[joined_ids] > 2, model_cluster_ids, joined_ids)


def _rejoin_split_clusters(
    model_cluster_ids: IntArray, record_set: RecordSet, constraints: Constraints
) -> IntArray:
    """Give one id to clusters that only a decision split, so that undoing it merges them."""
    record_indices = record_set.find_indices(constraints.ref)
    rows = np.flatnonzero((constraints.kind != Constraints.KEEP) & (record_indices >= 0))
    rows = rows[np.lexsort((constraints.previous_entity[rows], constraints.seq[rows]))]
    continuation_rows = np.flatnonzero(
        ~(
            mark_run_starts(constraints.seq[rows])
            | mark_run_starts(constraints.previous_entity[rows])
        )
    )
    return find_connected_components(
        len(model_cluster_ids),
        model_cluster_ids[record_indices[rows[continuation_rows]]],
        model_cluster_ids[record_indices[rows[continuation_rows - 1]]],
    )[model_cluster_ids]
