"""The mixture of matches and non-match classes, and its E and M steps on agreement patterns."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from erdesk.columnar.frame import Frame
from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import hash_columns, unpack_pairs
from erdesk.fields.field_type import Comparison
from erdesk.fields.presets import Preset
from erdesk.resolve.preprocessing.comparison import (
    ComparisonVectors,
    mark_identified_pairs,
)
from erdesk.resolve.scoring.fellegi_sunter.level_probabilities import (
    PRIOR_PAIR_COUNT,
    LevelProbabilities,
)
from erdesk.resolve.scoring.fellegi_sunter.parameters import (
    RANDOM_NON_MATCH_CLASS,
    ModelParameters,
    select_fitted_comparisons,
    select_non_match_classes,
)
from erdesk.resolve.scoring.fellegi_sunter.term_frequency import (
    compute_high_frequency_bits,
    compute_term_frequency_bits,
)

PRIOR_NON_MATCH_ODDS = 400
"""The number of random non-matches per match among the pseudo-counts of the prior."""
PRIOR_MASTER_MATCH_FRACTION = 0.5
"""The fraction of list records that match a master record, among the pseudo-counts."""
MAX_SAMPLE_PAIRS = 120_000
MAX_EM_ITERATIONS = 40
CONVERGENCE_TOLERANCE = 5e-4
"""EM stops when no class size changes by more than this fraction of the match count."""
INITIAL_RECORDS_PER_MATCH = 3
MIN_INITIAL_CLASS_RATIO = 0.5
"""The minimum initial size of a non-match class, relative to that of the match class."""
CONNECTED_BONUS_BITS = 3
"""Added to the prior log odds of a match for a pair within a preliminary cluster."""
UNANCHORED_PENALTY_BITS = 20
"""Subtracted from the prior log odds of a match that lacks identifying agreement."""
CONFIDENT_PROBABILITY = 0.9
"""The posterior probability from which a pair is a confident match."""


@dataclass(frozen=True)
class AgreementPatterns:
    """The distinct agreement patterns of the candidates. The last axis runs over patterns."""

    levels: IntArray
    pair_counts: FloatArray
    u_log_likelihoods: FloatArray
    """By comparison, the discounted log2 u probability, with term frequency adjustment."""
    prior_offsets: FloatArray
    """Bits added to the prior of matches (row 0) and of each non-match class."""
    anchored_mask: BoolArray
    """The patterns that may join the match class."""
    sampled_pairs: IntArray
    pattern_indices: IntArray
    """The pattern of each of the packed `sampled_pairs`."""

    def exclude_comparisons(self, excluded_mask: BoolArray) -> AgreementPatterns:
        """Return the patterns as if the comparisons in `excluded_mask` were missing."""
        included_mask = ~excluded_mask[:, None]
        return replace(
            self,
            levels=self.levels * included_mask,
            u_log_likelihoods=self.u_log_likelihoods * included_mask,
        )

    @cached_property
    def total_u_log_likelihoods(self) -> FloatArray:
        return np.rint(self.u_log_likelihoods.sum(axis=0))


class Mixture:
    """The current estimates. `class_sizes` counts the matches, then each non-match class."""

    def __init__(self, frame: Frame, comparisons: Sequence[Comparison], preset: Preset) -> None:
        self.frame, self.non_match_classes = frame, select_non_match_classes(preset, comparisons)
        self.level_probabilities = [
            LevelProbabilities(comparison, self.non_match_classes)
            for comparison in select_fitted_comparisons(comparisons)
        ]
        self._prior_class_ratios = np.array(
            [1, *(non_match_class.prior_pair_ratio for non_match_class in self.non_match_classes)]
        )
        # EM converges to a local optimum, so it starts with large non-match classes.
        self.class_sizes = (
            np.maximum(self._prior_class_ratios, MIN_INITIAL_CLASS_RATIO)
            * max(frame.row_count - frame.master_count, 1)
            / INITIAL_RECORDS_PER_MATCH
        )
        source_sizes = np.bincount(frame.duplicate_free_source_ids + 1)[1:].astype(np.float64)
        self._total_pair_count = (
            float(frame.row_count * (frame.row_count - 1) - source_sizes @ (source_sizes - 1)) / 2
        )

    def copy(self) -> Mixture:
        mixture = copy(self)
        mixture.level_probabilities = [estimator.copy() for estimator in self.level_probabilities]
        return mixture

    @property
    def comparisons(self) -> list[Comparison]:
        return [estimator.comparison for estimator in self.level_probabilities]

    @property
    def has_identifying_comparison(self) -> bool:
        return any(comparison.role == "identifying" for comparison in self.comparisons)

    @property
    def is_linkage(self) -> bool:
        """Whether every source is duplicate-free, so that a record has one match per source."""
        return bool(self.frame.duplicate_free_source_ids.min(initial=0) >= 0)

    @property
    def trainable_probabilities(self) -> list[LevelProbabilities]:
        """The estimators that EM updates. A single comparison is not identifiable."""
        # A comparison with one level has no weight, and exists for a guard.
        weighted_count = sum(len(comparison.levels) > 1 for comparison in self.comparisons)
        return self.level_probabilities if weighted_count > 1 else []

    def compute_prior_log_odds(self) -> FloatArray:
        """Return the log2 odds of a match against random non-matches, then against each class."""
        sizes = self.class_sizes + PRIOR_PAIR_COUNT * self._prior_class_ratios
        match_count = sizes[0]
        max_sizes = [
            match_count * non_match_class.max_pair_ratio
            for non_match_class in self.non_match_classes
        ]
        # A short list has few pairs, so the pseudo-counts must reflect the master's size.
        prior_odds = max(
            PRIOR_NON_MATCH_ODDS, self.frame.master_count / PRIOR_MASTER_MATCH_FRACTION
        )
        random_count = self._total_pair_count + PRIOR_PAIR_COUNT * prior_odds
        return np.log2(match_count / np.append(random_count, np.minimum(sizes[1:], max_sizes)))

    def compute_expected_counts(self, patterns: AgreementPatterns) -> FloatArray:
        """E step: return each pattern's expected pair count in matches and each non-match class."""
        log_odds = self.compute_prior_log_odds()
        log_joint = patterns.prior_offsets - np.append(0, log_odds[1:])[:, None]
        log_joint[0] -= UNANCHORED_PENALTY_BITS * ~patterns.anchored_mask
        for row, estimator in zip(patterns.levels, self.level_probabilities, strict=True):
            by_class = estimator.m_probabilities, *estimator.class_probabilities
            log_probabilities = np.stack(list(map(_compute_log_probabilities, by_class)))
            log_joint += (estimator.discount * log_probabilities).take(row, axis=1)
        # The last row, for random non-matches, is needed only to normalise the posteriors.
        log_joint = np.vstack([log_joint, patterns.total_u_log_likelihoods - log_odds[0]])
        joint = np.exp2(log_joint - log_joint.max(axis=0))
        return joint[:-1] * (patterns.pair_counts / joint.sum(axis=0))

    def compute_match_probabilities(self, patterns: AgreementPatterns) -> FloatArray:
        """Return the posterior probability of a match, by pattern."""
        return self.compute_expected_counts(patterns)[0] / patterns.pair_counts

    def run_em(self, patterns: AgreementPatterns) -> FloatArray:
        """Iterate to convergence, and return the expected counts of the last E step."""
        for _ in range(MAX_EM_ITERATIONS):
            expected_counts = self.compute_expected_counts(patterns)
            for row, estimator in zip(patterns.levels, self.trainable_probabilities, strict=False):
                estimator.update_probabilities(row, expected_counts)
            # A class whose prior grows with value frequency is sized on pairs without that offset.
            non_match_sizes = (expected_counts[1:] * (patterns.prior_offsets[1:] == 0)).sum(axis=1)
            previous_sizes = self.class_sizes
            self.class_sizes = np.append(expected_counts[0].sum(), non_match_sizes)
            max_change = np.abs(self.class_sizes - previous_sizes).max()
            if max_change <= CONVERGENCE_TOLERANCE * self.class_sizes[0]:
                break
        return expected_counts

    def to_parameters(self) -> ModelParameters:
        class_names = [RANDOM_NON_MATCH_CLASS]
        class_names += [non_match_class.name for non_match_class in self.non_match_classes]
        m_probabilities = {}
        u_probabilities: dict[str, dict[str, dict[str, float]]] = {name: {} for name in class_names}
        for estimator in self.level_probabilities:
            comparison_name = estimator.comparison.name
            m_probabilities[comparison_name] = estimator.key_by_level(estimator.m_probabilities)
            by_class = estimator.u_probabilities, *estimator.class_probabilities
            for class_name, probabilities in zip(class_names, by_class, strict=True):
                u_probabilities[class_name][comparison_name] = estimator.key_by_level(probabilities)
        prior_log_odds = self.compute_prior_log_odds().round(3).tolist()
        return ModelParameters(
            prior_log_odds=dict(zip(class_names, prior_log_odds, strict=True)),
            m_probabilities=m_probabilities,
            u_probabilities=u_probabilities,
            record_count=self.frame.row_count,
            discounts={
                estimator.comparison.name: estimator.discount
                for estimator in self.level_probabilities
                if estimator.discount < 1
            },
        )


def count_patterns(
    mixture: Mixture, comparison_vectors: ComparisonVectors, preliminary_clusters: IntArray
) -> AgreementPatterns:
    """Group a systematic sample of the candidates by levels, u likelihood and prior offsets."""
    frame, estimators = mixture.frame, mixture.level_probabilities
    stride = len(comparison_vectors.pairs) // MAX_SAMPLE_PAIRS + 1
    sampled_pairs = comparison_vectors.pairs[::stride]
    left_indices, right_indices = unpack_pairs(sampled_pairs)
    levels = np.ascontiguousarray(comparison_vectors.levels[: len(estimators), ::stride])

    u_log_likelihoods = np.zeros(levels.shape)
    for index, (estimator, row) in enumerate(zip(estimators, levels, strict=True)):
        u_probabilities = estimator.u_probabilities
        log_probabilities = _compute_log_probabilities(u_probabilities).take(row)
        adjusted_indices, adjusted_bits = compute_term_frequency_bits(
            frame, estimator.comparison, u_probabilities.tolist(), row, left_indices, right_indices
        )
        log_probabilities[adjusted_indices] = -adjusted_bits
        u_log_likelihoods[index] = estimator.discount * log_probabilities
    # Rounding to whole bits keeps the number of distinct patterns small.
    u_totals = np.rint(u_log_likelihoods.sum(axis=0))

    prior_offsets = np.zeros((len(mixture.class_sizes), len(left_indices)))
    connected_mask = preliminary_clusters[left_indices] == preliminary_clusters[right_indices]
    prior_offsets[0] = CONNECTED_BONUS_BITS * connected_mask
    for class_index, non_match_class in enumerate(mixture.non_match_classes, 1):
        prior_offsets[class_index] = np.rint(
            compute_high_frequency_bits(
                frame, non_match_class.frequency_parts, left_indices, right_indices
            )
        )

    hashes = hash_columns([*levels, np.asarray(-u_totals), *prior_offsets])
    _, first_indices, pattern_indices, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    prior_offsets = prior_offsets[:, first_indices]
    # One large chain of shops can have more pairs than all matches, so its pairs are down-weighted.
    pair_counts = counts * stride / np.exp2(prior_offsets[1:].max(axis=0, initial=0))
    levels = levels[:, first_indices].astype(np.intp)
    # Without an anchor, EM finds the largest correlated class, such as the papers of one issue.
    # In linkage, the rank of a pair among each record's candidates serves that purpose.
    # An unconstrained class cannot be told from matches by its structure, so the anchor is strict.
    is_strict = any(non_match_class.unconstrained for non_match_class in mixture.non_match_classes)
    anchored_mask = mark_identified_pairs(mixture.comparisons, levels, strong=is_strict)
    anchored_mask |= mixture.is_linkage or not mixture.has_identifying_comparison
    return AgreementPatterns(
        levels=levels,
        pair_counts=pair_counts,
        u_log_likelihoods=u_log_likelihoods[:, first_indices],
        prior_offsets=prior_offsets,
        anchored_mask=anchored_mask,
        sampled_pairs=sampled_pairs,
        pattern_indices=pattern_indices,
    )


def _compute_log_probabilities(probabilities: FloatArray) -> FloatArray:
    """Return log2 of `probabilities` by level number, with 0 for the missing level 0."""
    return np.append(0, np.log2(probabilities))
