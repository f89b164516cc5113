"""Pools the match weights of the record pairs between two clusters, comparison by comparison.

With average linkage, the pooled weight is the mean weight of the non-missing pairs. Otherwise it is
log2 of their mean likelihood ratio, so that agreement with one of a cluster's many values weighs
less than with its only value. Both are monotone in the weight of every pair.
"""

from dataclasses import dataclass

import numpy as np

from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.level_masks import look_up_flags
from erdesk.fields.field_type import ComparisonLevel
from erdesk.resolve.scoring.fellegi_sunter.model import FellegiSunterModel, quantise_weights
from erdesk.resolve.scoring.scorer import SCORE_STEPS_PER_BIT

_DISAGREEMENT_EXPONENT = 0.25
_MAX_DISAGREEMENT_FACTOR = 3
_WEAK_VOTE, _FULL_VOTE = 1, 2
# A rank key is the weight in steps, offset to be positive, above a byte with the inverted level.
_WEIGHT_OFFSET = 2**15
_LEVEL_BITS = 8
_LEVEL_MASK = (1 << _LEVEL_BITS) - 1


@dataclass(frozen=True)
class PooledWeights:
    """The last axis of each array runs over the cluster pairs."""

    weights: FloatArray
    """By non-match class and comparison."""
    levels: IntArray
    """The highest-weighted level of each comparison."""
    guard_levels: IntArray
    """`levels`, except that a contradiction remains unless agreeing pairs outvote it."""


def _get_vote(level: ComparisonLevel) -> int:
    """Return the vote of `level`: negative for a contradiction, positive for agreement."""
    if level.contradictory or level.agreement == "different":
        return -_FULL_VOTE * level.contradictory
    return _WEAK_VOTE if level.weak_agreement else _FULL_VOTE


def pool_weights(
    model: FellegiSunterModel,
    levels: IntArray,
    left_indices: IntArray,
    right_indices: IntArray,
    offsets: IntArray,
) -> PooledWeights:
    """Pool record pairs by cluster pair. Those of cluster pair `i` start at `offsets[i]`."""
    weights = model.compute_uncapped_weights(levels, left_indices, right_indices)
    shape = (len(levels), len(offsets))
    pooled = PooledWeights(
        np.zeros((len(weights), *shape), np.float32),
        np.zeros(shape, np.uint8),
        np.zeros(shape, np.uint8),
    )

    bounds = np.append(offsets, len(left_indices))

    def sum_segments(values: IntArray | BoolArray) -> IntArray:
        """Sum by cluster pair. On short segments, `reduceat` is several times slower."""
        totals = np.zeros(len(values) + 1, np.int32)
        np.cumsum(values, dtype=np.int32, out=totals[1:])
        return np.diff(totals.take(bounds))

    for index, (comparison, row) in enumerate(zip(model.comparisons, levels, strict=True)):
        if not row.any():
            continue
        non_missing_counts = np.maximum(sum_segments(row > 0), 1)
        steps = (weights[0, index] * SCORE_STEPS_PER_BIT).astype(np.int32) + _WEIGHT_OFFSET
        steps *= row > 0
        rank_keys = steps << _LEVEL_BITS | _LEVEL_MASK - row
        best_keys = np.maximum.reduceat(rank_keys, offsets)
        best_levels = (_LEVEL_MASK - (best_keys & _LEVEL_MASK)).astype(np.uint8)
        if comparison.average_linkage:
            bits = np.add.reduceat(weights[:, index], offsets, axis=1)
            bits /= non_missing_counts.astype(np.float32)
        else:
            ratios = np.exp2(weights[:, index], dtype=np.float64) * (row > 0)
            mean_ratios = np.add.reduceat(ratios, offsets, axis=1) / non_missing_counts
            bits = np.log2(np.where(best_levels > 0, mean_ratios, 1))
            # Disagreement in many pairs is unlikely to be a typo, so its weight is amplified.
            disagreement_mask = np.array(
                [False, *(level.agreement == "different" for level in comparison.levels)]
            )
            disagreement_factors = np.minimum(
                non_missing_counts**_DISAGREEMENT_EXPONENT, _MAX_DISAGREEMENT_FACTOR
            )
            bits *= np.where(disagreement_mask[best_levels] & (bits < 0), disagreement_factors, 1)
        pooled.weights[:, index], pooled.levels[index] = quantise_weights(bits), best_levels
        contradiction_mask = look_up_flags(
            comparison.mark_levels(lambda level: level.contradictory), row
        )
        if contradiction_mask.any():
            votes = np.array([0, *map(_get_vote, comparison.levels)], np.int8).take(row)
            contradicted_mask = (sum_segments(contradiction_mask) > 0) & (sum_segments(votes) <= 0)
            contradicting_levels = np.maximum.reduceat(row * contradiction_mask, offsets)
            best_levels = np.where(contradicted_mask, contradicting_levels, best_levels)
        pooled.guard_levels[index] = best_levels
    model.cap_context_weights(pooled.weights)
    return pooled
