"""The interface between a scoring model and the stages that use its scores.

A score is the base-2 logarithm of the odds of a match.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.fields.field_type import Comparison, ComparisonLevel
from erdesk.resolve.scoring.explanation import LevelWeight, LinkExplanation
from erdesk.resolve.scoring.guards import GuardSet

SCORE_STEPS_PER_BIT = 16
"""Scores are quantised to this many steps per bit, so that sums are exact in any order."""
KEEP_SCORE = 1
"""The minimum score of a link that is worth keeping, and so the lowest default match threshold."""
_MAX_ABSOLUTE_BITS = 60


def compute_match_probability(bits: FloatArray) -> FloatArray:
    """Convert scores, in `bits`, to probabilities."""
    return 1 / (1 + np.exp2(-np.clip(bits, -_MAX_ABSOLUTE_BITS, _MAX_ABSOLUTE_BITS)))


def append_signals(table: pa.Table, added_rows: pa.Table) -> pa.Table:
    """Return a `tabulate_signals` table with `added_rows` after the other rows of their pairs."""
    combined = pa.concat_tables([table, added_rows.cast(table.schema)])
    return combined.sort_by([("a", "ascending"), ("b", "ascending")])


@dataclass(frozen=True)
class Thresholds:
    """Minimum scores, in bits."""

    match: float
    """To merge two clusters."""
    review: float
    """To open a review case."""
    plausible: float
    """To retain a link, which may still contribute to a cluster score."""
    distinct_margin: float = 0.0
    """Two clusters are certainly distinct this many bits below `plausible`."""
    tie_scale: float = 1.0
    """Scales the difference within which two scores are tied, for a model that compresses them."""


@dataclass(frozen=True)
class Evidence:
    """The scores of pairs of clusters. The last axis of each array runs over those pairs."""

    scores: FloatArray
    guards: IntArray
    related_mask: BoolArray
    """True where the likeliest alternative to a match is two related entities."""
    levels: IntArray
    """By comparison, the pooled level that the guards evaluated."""
    class_weights: FloatArray | float = 0.0
    """The part of each score, at most 0, that is due to a competing class such as relatives."""


class PairScorer(Protocol):
    """Scores pairs of records and pairs of clusters. Any thread may call it.

    `left_indices` and `right_indices` are parallel arrays of record indices. `levels` has a row for
    each comparison and a column for each record pair. Guards are returned as their numbers in
    `guards`.
    """

    thresholds: Thresholds
    guards: GuardSet
    fit_failure: str | None
    """If the fit failed its check, one sentence for the user with the reason and the effect."""

    def score_pairs(self, pairs: IntArray, levels: IntArray) -> tuple[FloatArray, IntArray]:
        """Return the score and the guard (0 if implausible) of each of the packed `pairs`."""

    def mark_ruled_pairs(self, pairs: IntArray, levels: IntArray) -> BoolArray:
        """Mark the packed `pairs` that a recipe rule decides, and that no answer would change."""
        return np.zeros(len(pairs), bool)

    def score_clusters(
        self, levels: IntArray, left_indices: IntArray, right_indices: IntArray, offsets: IntArray
    ) -> Evidence:
        """Score cluster pairs. The record pairs of cluster pair `i` start at `offsets[i]`."""

    def explain_pairs(
        self,
        levels: IntArray,
        left_indices: IntArray,
        right_indices: IntArray,
        candidate_mask: BoolArray,
    ) -> list[LinkExplanation]:
        """Return each pair's score breakdown. `candidate_mask` marks the pairs from blocking."""

    def explain_cluster_pairs(
        self,
        levels: IntArray,
        left_indices: IntArray,
        right_indices: IntArray,
        candidate_mask: BoolArray,
        offsets: IntArray,
    ) -> list[LinkExplanation]:
        """Return the score breakdown of each cluster pair. `offsets` is as in `score_clusters`."""

    def tabulate_signals(
        self, levels: IntArray, left_indices: IntArray, right_indices: IntArray
    ) -> pa.Table:
        """Return rows of `a`, `b`, `signal` and `weight`. A pair's weights sum to its score."""

    def rank_levels(self, levels: Sequence[int]) -> list[tuple[Comparison, ComparisonLevel]]:
        """Return those of one pair's `levels` that affect its score, highest weight first."""

    def list_weights(self) -> list[LevelWeight]:
        """Return the typical weight of every fitted comparison level."""
