"""Weights are monotone for arbitrary parameters, against every class and after pooling."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from erdesk.recipe.model import MatchingRules
from erdesk.resolve.scoring.fellegi_sunter.model import MAX_CONTEXT_BITS, FellegiSunterModel
from erdesk.resolve.scoring.fellegi_sunter.monotonicity import fit_non_increasing, get_level_rank
from erdesk.resolve.scoring.fellegi_sunter.pooling import pool_weights
from erdesk.resolve.scoring.scorer import KEEP_SCORE

PAIRS_PER_CLUSTER_PAIR = 4


def build_random_model(sample, rng):
    """Return a model for `sample` with random m and u probabilities."""

    def randomise(probabilities):
        return {
            name: {key: 10 ** rng.uniform(-4, 0) for key in by_key}
            for name, by_key in probabilities.items()
        }

    scored_run = sample.result.scored_run
    prepared_run, parameters = scored_run.prepared_run, scored_run.parameters
    parameters = replace(
        parameters,
        m_probabilities=randomise(parameters.m_probabilities),
        u_probabilities={
            name: randomise(by_name) for name, by_name in parameters.u_probabilities.items()
        },
    )
    comparisons = prepared_run.comparison_vectors.comparisons
    return FellegiSunterModel(
        prepared_run.frame, comparisons, parameters, scored_run.preset, MatchingRules()
    )


def iter_ordered_levels(comparison):
    """Yield the numbers of each closer and farther level."""
    for (closer, left), (farther, right) in permutations(enumerate(comparison.levels, 1), 2):
        is_closer = get_level_rank(comparison, left) < get_level_rank(comparison, right)
        if is_closer and left.missingness_group == right.missingness_group:
            yield closer, farther


def test_isotonic_regression_pools_violators_by_weight():
    assert fit_non_increasing([5, 1, 4, 0], [1, 2, 1, 1]).tolist() == [5, 2, 2, 0]
    assert fit_non_increasing([1, 2, 6], [1, 1, 1]).tolist() == [3, 3, 3]


@pytest.mark.parametrize("seed", range(3))
def test_weight_tables_are_monotone_against_every_class(sample, seed):
    model = build_random_model(sample, np.random.default_rng(seed))
    for comparison, table in zip(model.comparisons, model.weight_tables, strict=True):
        assert (table[:, comparison.mark_levels(lambda level: level.is_disagreement)] <= 0).all()
        for closer, farther in iter_ordered_levels(comparison):
            assert (table[:, closer] >= table[:, farther]).all(), comparison.name


@pytest.mark.parametrize("seed", range(3))
def test_closer_agreement_in_one_pair_never_lowers_a_cluster_score(sample, seed):
    rng = np.random.default_rng(seed)
    model, pair_count = build_random_model(sample, rng), 50 * PAIRS_PER_CLUSTER_PAIR
    left_indices, right_indices = rng.integers(model.frame.row_count, size=(2, pair_count))
    offsets = np.arange(0, pair_count, PAIRS_PER_CLUSTER_PAIR)

    def score_clusters(index, level_number):
        changed = levels.copy()
        changed[index, offsets] = level_number
        pooled = pool_weights(model, changed, left_indices, right_indices, offsets)
        return model.sum_match_weights(pooled.weights)

    # Term frequency adjustment needs values, so only comparisons with values get random levels.
    vectors = sample.result.scored_run.prepared_run.comparison_vectors
    levels = vectors.copy_for_batch().get_levels(left_indices, right_indices)
    for row, comparison in zip(levels, model.comparisons, strict=True):
        row[row > 0] = rng.integers(1, len(comparison.levels) + 1, (row > 0).sum())
    for index, comparison in enumerate(model.comparisons):
        numbers = range(1, len(comparison.levels) + 1)
        scores = {number: score_clusters(index, number) for number in numbers}
        for closer, farther in iter_ordered_levels(comparison):
            levels_pair = comparison.levels[closer - 1], comparison.levels[farther - 1]
            # "generic" is equality of the distinctive words, so it weighs by their rarity. It is
            # ordered against "same" and "different" levels, but not against a range of similarity.
            if "generic" in {level.key for level in levels_pair} and all(
                level.agreement == "close" for level in levels_pair
            ):
                continue
            assert (scores[closer] >= scores[farther]).all(), (comparison.name, closer, farther)


def test_context_weights_are_capped_in_total(sample):
    model = build_random_model(sample, np.random.default_rng(0))
    comparisons = [replace(comparison, role="context") for comparison in model.comparisons]
    model = FellegiSunterModel(
        model.frame, comparisons, model.parameters, model.preset, MatchingRules()
    )
    weights = np.zeros((1, len(comparisons), 2), np.float32)
    weights[0, :3] = [[12, 1], [-3, -3], [4, 2]]
    capped = model.cap_context_weights(weights)[0, :3]
    assert capped.tolist() == [[0.75 * MAX_CONTEXT_BITS, 1], [-3, -3], [0.25 * MAX_CONTEXT_BITS, 2]]


def test_the_match_threshold_is_at_least_the_keep_score(sample):
    assert sample.result.scorer.thresholds.match >= KEEP_SCORE
