"""The Fellegi-Sunter model: converts comparison vectors to match weights and scores.

A match weight is log2(m / u). Against each non-match class, the log odds of a match are the prior
plus the sum of the weights. The score of a pair is the minimum over the classes.
"""

from collections.abc import Sequence

import numpy as np

from erdesk.columnar.frame import Frame
from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import unpack_pairs
from erdesk.common.level_masks import assign_where, look_up_flags
from erdesk.common.parallel import iter_slices, map_parallel
from erdesk.fields.field_type import Comparison
from erdesk.fields.presets import Preset
from erdesk.recipe.model import MatchingRules
from erdesk.resolve.preprocessing.comparison import PAIR_BATCH_SIZE
from erdesk.resolve.scoring.explanation import LevelWeight
from erdesk.resolve.scoring.fellegi_sunter.monotonicity import make_monotone
from erdesk.resolve.scoring.fellegi_sunter.parameters import (
    RANDOM_NON_MATCH_CLASS,
    ModelParameters,
    select_fitted_comparisons,
    select_non_match_classes,
)
from erdesk.resolve.scoring.fellegi_sunter.term_frequency import (
    compute_high_frequency_bits,
    compute_term_frequency_bits,
    compute_value_u_probabilities,
)
from erdesk.resolve.scoring.guards import (
    GuardSet,
    build_mandatory_guards,
    expand_guards,
    is_guard_triggered,
)
from erdesk.resolve.scoring.scorer import KEEP_SCORE, SCORE_STEPS_PER_BIT, Thresholds

DETERMINISTIC_MATCH_BITS = 100
MAX_CONTEXT_BITS = 4
"""The maximum that agreement in all context fields together adds to a score."""
PLAUSIBLE_MARGIN_BITS = 3
"""A link up to this many bits below the review threshold is retained for cluster scoring."""


def quantise_weights(bits: FloatArray) -> FloatArray:
    """Round `bits` to multiples of 1 / `SCORE_STEPS_PER_BIT`, as float32."""
    return np.rint(bits * np.float32(SCORE_STEPS_PER_BIT)).astype(np.float32) / np.float32(
        SCORE_STEPS_PER_BIT
    )


class FellegiSunterModel:
    """Weight tables for `parameters`, adjusted by the recipe's `matching` rules.

    Class 0 is random non-matches, and class `i` is `non_match_classes[i - 1]`.
    """

    def __init__(
        self,
        frame: Frame,
        comparisons: Sequence[Comparison],
        parameters: ModelParameters,
        preset: Preset,
        matching: MatchingRules,
    ) -> None:
        self.frame = frame
        self.comparisons = comparisons
        self.parameters = parameters
        self.preset = preset
        review_threshold = preset.review_threshold + min(matching.caution, 0)
        self.thresholds = Thresholds(
            match=max(preset.match_threshold, KEEP_SCORE) + matching.caution,
            review=review_threshold,
            plausible=review_threshold - PLAUSIBLE_MARGIN_BITS,
        )
        self.non_match_classes = select_non_match_classes(preset, comparisons)
        self.class_names = [
            RANDOM_NON_MATCH_CLASS,
            *(non_match_class.name for non_match_class in self.non_match_classes),
        ]
        self.prior_weights = quantise_weights(
            np.array([parameters.prior_log_odds[name] for name in self.class_names])
        )
        self.weight_multipliers = [
            _compute_weight_multiplier(comparison, matching)
            * parameters.discounts.get(comparison.name, 1)
            for comparison in comparisons
        ]
        self._fitted_count = len(select_fitted_comparisons(comparisons))
        self.weight_tables = [
            self._build_weight_table(comparison_index)
            for comparison_index in range(len(comparisons))
        ]
        self._context_indices = [
            index for index, comparison in enumerate(comparisons) if comparison.role == "context"
        ]
        active_comparisons = [
            comparison
            for comparison, multiplier in zip(
                comparisons[: self._fitted_count], self.weight_multipliers, strict=False
            )
            if multiplier
        ]
        self._has_identifying_comparison = any(
            comparison.role == "identifying" for comparison in active_comparisons
        )
        disabled_names = {*matching.guards_off, *parameters.disabled_guards}
        preset_guards = expand_guards(
            (guard for guard in preset.guards if guard.name not in disabled_names),
            active_comparisons,
        )
        self.guards = GuardSet(
            [
                *(guard for guard in preset_guards if guard.name not in disabled_names),
                *build_mandatory_guards(active_comparisons, has_fit_failed=parameters.collapsed),
            ],
            parameters.disabled_guards,
        )

    def _build_weight_table(self, comparison_index: int) -> FloatArray:
        """Return the match weights by class and level number. The missing level 0 weighs 0."""
        comparison, parameters = self.comparisons[comparison_index], self.parameters
        table = np.zeros((len(self.class_names), len(comparison.levels) + 1))
        if comparison_index >= self._fitted_count:
            table[:, 1] = DETERMINISTIC_MATCH_BITS
            return quantise_weights(table)
        m_probabilities = _order_by_level(comparison, parameters.m_probabilities)
        corrections = _order_by_level(comparison, parameters.corrections)
        for row, class_name in zip(table, self.class_names, strict=True):
            u_probabilities = _order_by_level(comparison, parameters.u_probabilities[class_name])
            bits = np.log2(m_probabilities / u_probabilities) + corrections
            row[1:] = make_monotone(comparison, bits, m_probabilities + u_probabilities)
        return quantise_weights(table * self.weight_multipliers[comparison_index])

    def compute_adjusted_weights(
        self,
        comparison_index: int,
        levels: IntArray,
        left_indices: IntArray,
        right_indices: IntArray,
    ) -> FloatArray:
        """Return one comparison's weights against class 0, adjusted for term frequency."""
        comparison, parameters = self.comparisons[comparison_index], self.parameters
        weights = self.weight_tables[comparison_index][0].take(levels, mode="clip")
        if comparison_index >= self._fitted_count:
            return weights
        u_probabilities = _order_by_level(
            comparison, parameters.u_probabilities[RANDOM_NON_MATCH_CLASS]
        )
        m_bits = np.log2(_order_by_level(comparison, parameters.m_probabilities))
        m_bits = (m_bits + _order_by_level(comparison, parameters.corrections)).astype(np.float32)
        multiplier = np.float32(self.weight_multipliers[comparison_index])

        def convert_to_weights(bits: FloatArray) -> FloatArray:
            return quantise_weights(np.maximum(bits, 0) * multiplier)

        agreeing_levels = levels * look_up_flags(
            comparison.mark_levels(lambda level: not level.is_disagreement), levels
        )
        adjusted_indices, u_bits = compute_term_frequency_bits(
            self.frame,
            comparison,
            u_probabilities.tolist(),
            agreeing_levels,
            left_indices,
            right_indices,
        )
        weights[adjusted_indices] = convert_to_weights(
            m_bits.take(levels[adjusted_indices] - 1, mode="clip") + u_bits
        )
        exact_level = comparison.levels[0]
        if exact_level.agreement != "same" or not exact_level.term_frequency:
            return weights
        # Similarity to a frequent value must not weigh more than equality to it.
        close_mask = comparison.mark_levels(
            lambda level: level.agreement == "close" and not level.missingness_group
        )
        other_exact_mask = comparison.mark_levels(
            lambda level: level.agreement == "same" and level is not exact_level
        )
        indices = np.flatnonzero(look_up_flags(close_mask | other_exact_mask, levels))
        exact_u_probabilities = compute_value_u_probabilities(
            self.frame, exact_level, left_indices[indices], right_indices[indices]
        )
        exact_weights = convert_to_weights(m_bits[0] - np.log2(exact_u_probabilities))
        # Another kind of equality, such as of office mailboxes, weighs at least as much as a typo.
        max_close_weight = self.weight_tables[comparison_index][0, close_mask].max(initial=0)
        is_close = close_mask.take(levels[indices])
        current_weights, min_weights = weights[indices], np.minimum(max_close_weight, exact_weights)
        capped_weights = np.minimum(current_weights, exact_weights)
        raised_weights = np.maximum(current_weights, min_weights)
        weights[indices] = np.where(is_close, capped_weights, raised_weights)
        return weights

    def compute_match_weights(
        self, levels: IntArray, left_indices: IntArray, right_indices: IntArray
    ) -> FloatArray:
        """Return the match weights, with shape (classes, comparisons, pairs)."""
        return self.cap_context_weights(
            self.compute_uncapped_weights(levels, left_indices, right_indices)
        )

    def cap_context_weights(self, weights: FloatArray) -> FloatArray:
        """Scale positive context `weights` in place to total at most `MAX_CONTEXT_BITS`."""
        if self._context_indices:
            context_weights = weights[:, self._context_indices]
            running_totals = np.maximum(context_weights, 0).cumsum(axis=1)
            scales = MAX_CONTEXT_BITS / np.maximum(running_totals[:, -1:], MAX_CONTEXT_BITS)
            # Quantising running totals, not single weights, keeps the capped total exact.
            capped = np.diff(quantise_weights(running_totals * scales), axis=1, prepend=0)
            weights[:, self._context_indices] = np.minimum(context_weights, capped)
        return weights

    def compute_uncapped_weights(
        self, levels: IntArray, left_indices: IntArray, right_indices: IntArray
    ) -> FloatArray:
        """Return the weights of `compute_match_weights` before `cap_context_weights`."""
        weights = np.zeros((len(self.class_names), *levels.shape), np.float32)
        for index, row in enumerate(levels):
            if not row.any():
                continue
            weights[0, index] = self.compute_adjusted_weights(
                index, row, left_indices, right_indices
            )
            weights[1:, index] = self.weight_tables[index][1:].take(row, axis=1, mode="clip")
            multiplier = np.float32(self.weight_multipliers[index])
            for class_index, non_match_class in enumerate(self.non_match_classes, 1):
                parts = non_match_class.frequency_parts
                # A class's frequency penalty is attributed to the comparison of its first part.
                if parts[:1] == [self.comparisons[index].name]:
                    penalties = compute_high_frequency_bits(
                        self.frame, parts, left_indices, right_indices
                    )
                    weights[class_index, index] -= quantise_weights(
                        penalties * (row > 0) * multiplier
                    )
        return weights

    def sum_match_weights(self, weights: FloatArray) -> FloatArray:
        """Return the log odds of a match, by non-match class and pair."""
        return weights.sum(axis=1) + self.prior_weights[:, None]

    def score_pairs(self, pairs: IntArray, levels: IntArray) -> tuple[FloatArray, IntArray]:
        """Return the score of each packed pair, and its guard number (0 if implausible)."""
        scores, guard_numbers = np.empty(len(pairs), np.float32), np.zeros(len(pairs), np.uint8)

        def score_batch(batch: slice) -> None:
            weights = self.compute_match_weights(levels[:, batch], *unpack_pairs(pairs[batch]))
            scores[batch] = self.sum_match_weights(weights).min(axis=0)
            plausible_indices = np.flatnonzero(scores[batch] >= self.thresholds.plausible)
            guard_numbers[batch][plausible_indices] = self.find_triggered_guards(
                levels[:, batch].take(plausible_indices, axis=1),
                self.mark_mergeable_copies(*unpack_pairs(pairs[batch].take(plausible_indices))),
            )

        map_parallel(score_batch, iter_slices(len(pairs), PAIR_BATCH_SIZE))
        return scores, guard_numbers

    def mark_mergeable_copies(self, left_indices: IntArray, right_indices: IntArray) -> BoolArray:
        """Mark the exact copies, if no field is identifying and so nothing else can merge."""
        if self._has_identifying_comparison:
            return np.zeros(len(left_indices), bool)
        return np.equal(*self.frame.fingerprints[np.stack([left_indices, right_indices])])

    def find_triggered_guards(
        self, levels: IntArray, copy_mask: BoolArray | None = None
    ) -> IntArray:
        """Return the number of the strongest guard that each column of `levels` triggers, or 0.

        `copy_mask` comes from `mark_mergeable_copies`.
        """
        guard_numbers = np.zeros(levels.shape[1], np.uint8)
        active_comparisons = [
            comparison if multiplier else None
            for comparison, multiplier in zip(
                self.comparisons, self.weight_multipliers, strict=True
            )
        ]
        for guard_number, guard in reversed(list(enumerate(self.guards.active, 1))):
            assign_where(
                guard_numbers, is_guard_triggered(guard, active_comparisons, levels), guard_number
            )
        # A deterministic match overrides every guard.
        assign_where(guard_numbers, levels[self._fitted_count :].any(axis=0), 0)
        if copy_mask is not None:
            guard_numbers[copy_mask] = 0
        return guard_numbers

    def get_non_match_label(self, class_index: int) -> str:
        return (
            self.non_match_classes[class_index - 1].label
            if class_index
            else self.preset.non_match_label
        )

    def list_level_weights(self) -> list[LevelWeight]:
        """Return each level's weight against random non-matches, without term frequency."""
        return [
            LevelWeight(
                comparison.label,
                level.label,
                float(weight),
                self.parameters.m_probabilities[comparison.name][level.key],
            )
            for comparison, table in zip(
                select_fitted_comparisons(self.comparisons), self.weight_tables, strict=False
            )
            for level, weight in zip(comparison.levels, table[0, 1:], strict=True)
        ]


def _order_by_level(comparison: Comparison, values: dict[str, dict[str, float]]) -> FloatArray:
    """Return the entries of `values` for the levels of `comparison`, with 0 for absent ones."""
    values_by_key = values.get(comparison.name, {})
    return np.array([values_by_key.get(level.key, 0.0) for level in comparison.levels])


def _compute_weight_multiplier(comparison: Comparison, matching: MatchingRules) -> float:
    """Return the product of the recipe's weights for the compared fields; 0 if one is ignored."""
    fields = comparison.fields or (comparison.name,)
    if any(field in matching.ignore for field in fields):
        return 0.0
    return float(np.prod([matching.weights.get(field, 1.0) for field in fields]))
