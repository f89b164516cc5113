"""Implements `PairScorer` by applying the recipe's pattern rules to another scorer.

A rule adds the weight that moves a link out of the range that is reviewed, so that its explanation
is exact. Its conditions use the unsupervised score, so that learning does not change its scope.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import pack_pairs
from erdesk.common.formatting import format_invalid_choice
from erdesk.errors import RecipeError
from erdesk.fields.field_type import Comparison, ComparisonLevel
from erdesk.fields.presets import Guard
from erdesk.recipe.match_rules import MatchRule
from erdesk.recipe.validation import format_key_path
from erdesk.resolve.scoring.explanation import FieldSignal, LevelWeight, LinkExplanation
from erdesk.resolve.scoring.guards import is_guard_triggered
from erdesk.resolve.scoring.level_labels import list_scored_comparisons
from erdesk.resolve.scoring.scorer import (
    Evidence,
    PairScorer,
    append_signals,
    compute_match_probability,
)

MERGE_MARGIN_BITS = 2.25
"""Above the match threshold: just enough that the merge is not reviewed as weak."""
SEPARATE_MARGIN_BITS = 1.0
"""Below the review threshold. The link stays plausible, since other members can outweigh it."""
_SIGNAL_LABELS = {
    "merge": "pattern rule: merge, after any surer match",
    "separate": "pattern rule: never merge",
}


class RuleScorer(PairScorer):
    """Where two rules apply, "separate" wins. Rules are numbered from 1, and 0 means none."""

    def __init__(
        self,
        base: PairScorer,
        unsupervised: PairScorer,
        comparisons: Sequence[Comparison],
        rules: Mapping[str, MatchRule],
    ) -> None:
        _validate_level_keys(rules, comparisons)
        self._base, self._unsupervised = base, unsupervised
        self.thresholds, self.guards = base.thresholds, base.guards
        self.fit_failure = base.fit_failure
        self._comparisons = list_scored_comparisons(base, comparisons)
        self._rules = sorted(rules.values(), key=lambda rule: rule.action == "separate")
        self._merge_flags = np.array([False, *(rule.action == "merge" for rule in self._rules)])
        self._labels = ["", *(_SIGNAL_LABELS[rule.action] for rule in self._rules)]

    def _find_pair_rules(self, pairs: IntArray, levels: IntArray) -> IntArray:
        """Return the number of the rule that applies to each of the packed `pairs`."""
        indices = np.flatnonzero(self._mark_levels(levels).any(axis=0))
        rule_numbers = np.zeros(len(pairs), np.int32)
        if len(indices):
            levels = levels.take(indices, axis=1)
            scores, _ = self._unsupervised.score_pairs(pairs[indices], levels)
            rule_numbers[indices] = self._find_rules(levels, scores)
        return rule_numbers

    def mark_ruled_pairs(self, pairs: IntArray, levels: IntArray) -> BoolArray:
        return self._find_pair_rules(pairs, levels) > 0

    def score_pairs(self, pairs: IntArray, levels: IntArray) -> tuple[FloatArray, IntArray]:
        return self._apply_rules(
            self._find_pair_rules(pairs, levels), *self._base.score_pairs(pairs, levels)
        )

    def score_clusters(
        self, levels: IntArray, left_indices: IntArray, right_indices: IntArray, offsets: IntArray
    ) -> Evidence:
        evidence = unsupervised = self._base.score_clusters(
            levels, left_indices, right_indices, offsets
        )
        if self._base is not self._unsupervised:
            unsupervised = self._unsupervised.score_clusters(
                levels, left_indices, right_indices, offsets
            )
        scores, guard_numbers = self._apply_rules(
            self._find_rules(unsupervised.levels, unsupervised.scores),
            evidence.scores,
            evidence.guards,
        )
        return replace(evidence, scores=scores, guards=guard_numbers)

    def explain_pairs(
        self,
        levels: IntArray,
        left_indices: IntArray,
        right_indices: IntArray,
        candidate_mask: BoolArray,
    ) -> list[LinkExplanation]:
        links = self._base.explain_pairs(levels, left_indices, right_indices, candidate_mask)
        rule_numbers = self._find_pair_rules(pack_pairs(left_indices, right_indices), levels)
        return list(map(self._add_rule_signal, links, rule_numbers.tolist(), strict=True))

    def explain_cluster_pairs(
        self,
        levels: IntArray,
        left_indices: IntArray,
        right_indices: IntArray,
        candidate_mask: BoolArray,
        offsets: IntArray,
    ) -> list[LinkExplanation]:
        evidence = self._unsupervised.score_clusters(levels, left_indices, right_indices, offsets)
        links = self._base.explain_cluster_pairs(
            levels, left_indices, right_indices, candidate_mask, offsets
        )
        rule_numbers = self._find_rules(evidence.levels, evidence.scores)
        return list(map(self._add_rule_signal, links, rule_numbers.tolist(), strict=True))

    def tabulate_signals(
        self, levels: IntArray, left_indices: IntArray, right_indices: IntArray
    ) -> pa.Table:
        table = self._base.tabulate_signals(levels, left_indices, right_indices)
        pairs = pack_pairs(left_indices, right_indices)
        rule_numbers = self._find_pair_rules(pairs, levels)
        if not len(indices := np.flatnonzero(rule_numbers)):
            return table
        scores, guard_numbers = self._base.score_pairs(pairs[indices], levels[:, indices])
        rule_rows = pa.table(
            {
                "a": left_indices[indices],
                "b": right_indices[indices],
                "signal": pa.array(self._labels).take(rule_numbers[indices]),
                "weight": self._apply_rules(rule_numbers[indices], scores, guard_numbers)[0]
                - scores,
            }
        )
        return append_signals(table, rule_rows)

    def rank_levels(self, levels: Sequence[int]) -> list[tuple[Comparison, ComparisonLevel]]:
        return self._base.rank_levels(levels)

    def list_weights(self) -> list[LevelWeight]:
        return self._base.list_weights()

    def _mark_levels(self, levels: IntArray) -> BoolArray:
        """Mark, by rule, the columns of `levels` that satisfy its `when`."""
        conditions = (Guard("", "", "flags", when=rule.when) for rule in self._rules)
        return np.array(
            [is_guard_triggered(condition, self._comparisons, levels) for condition in conditions]
        )

    def _find_rules(self, levels: IntArray, unsupervised_scores: FloatArray) -> IntArray:
        rule_numbers = np.zeros(len(unsupervised_scores), np.int32)
        masks = zip(self._rules, self._mark_levels(levels), strict=True)
        for number, (rule, mask) in enumerate(masks, 1):
            if rule.min_score is not None:
                mask &= unsupervised_scores >= rule.min_score
            if rule.max_score is not None:
                mask &= unsupervised_scores <= rule.max_score
            rule_numbers[mask] = number
        return rule_numbers

    def _apply_rules(
        self, rule_numbers: IntArray, scores: FloatArray, guard_numbers: IntArray
    ) -> tuple[FloatArray, IntArray]:
        """Return `scores` and `guard_numbers` under the rules.

        A merge overrides any guard. A guarded link then gets the lowest merging score, so that it
        cannot take a record from a match that needs no rule.
        """
        merge_mask = self._merge_flags.take(rule_numbers)
        merge_score = self.thresholds.match + MERGE_MARGIN_BITS
        limited_scores = np.where(
            merge_mask,
            np.where(guard_numbers > 0, merge_score, np.maximum(scores, merge_score)),
            np.minimum(scores, self.thresholds.review - SEPARATE_MARGIN_BITS),
        )
        return np.where(rule_numbers > 0, limited_scores, scores), guard_numbers * ~merge_mask

    def _add_rule_signal(self, link: LinkExplanation, rule_number: int) -> LinkExplanation:
        if not rule_number:
            return link
        scores, _ = self._apply_rules(
            np.array([rule_number]), np.array([link.score]), np.array([int(link.guard is not None)])
        )
        is_merge, score = self._merge_flags[rule_number], float(scores[0])
        agreement = "same" if is_merge else "different"
        signal = FieldSignal(
            "", self._labels[rule_number], "", "", 0, agreement, score - link.score, kind="rule"
        )
        return replace(
            link,
            score=score,
            probability=float(compute_match_probability(scores)[0]),
            guard=None if is_merge else link.guard,
            signals=(*link.signals, signal),
        )


def _validate_level_keys(rules: Mapping[str, MatchRule], comparisons: Sequence[Comparison]) -> None:
    """Raise RecipeError for an unknown level key. An unknown field always counts as missing."""
    for name, rule in rules.items():
        for comparison in comparisons:
            known_keys = ["missing", *(level.key for level in comparison.levels)]
            for key in rule.when.get(comparison.name, ()):
                if key not in known_keys:
                    path = format_key_path(("matching", "rules", name, "when", comparison.name))
                    problem = format_invalid_choice(key, known_keys, "a result of this comparison")
                    raise RecipeError(f"{path}: {problem}")
