"""The record pairs that the learned model scores, with everything that answers do not change.

Text is compared for a bounded number of records, so its cost does not grow with the table.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from erdesk.columnar.frame import Frame
from erdesk.common.array_types import FloatArray, IntArray
from erdesk.common.arrays import find_connected_components, find_indices, sort_unique, unpack_pairs
from erdesk.common.hashing import hash_integers
from erdesk.recipe.model import Recipe
from erdesk.resolve.array_cache import NamedArrays
from erdesk.resolve.preprocessing.comparison import ComparisonVectors
from erdesk.resolve.preprocessing.prepared_run import PreparedRun
from erdesk.resolve.scoring.learned.pair_similarities import TextSimilarities
from erdesk.resolve.scoring.learned.prior import Prior
from erdesk.resolve.scoring.learned.text_similarity import TextIndex, TextMeasure
from erdesk.resolve.scoring.learned.text_views import (
    build_mapped_views,
    build_unmapped_views,
)
from erdesk.sources import RecordSet

MAX_TEXT_RECORDS = 25_000
"""In a larger table, only the records of the least certain pairs have their text compared."""
MAX_IMPLAUSIBLE_PAIRS = 60_000
"""The number of candidates below the prior's plausible threshold that are scored again."""
MAX_SAMPLED_PAIRS, MAX_SAMPLED_IMPLAUSIBLE_PAIRS = 50_000, 5_000
CANDIDATE_PAIRS_KEY = "candidate pairs"
_STORED_BATCH_ARRAYS = (
    CANDIDATE_PAIRS_KEY,
    "candidate levels",
    "candidate scores",
    "candidate guards",
    "candidate penalties",
)
"""The cache's names for the attributes of `PairBatch`, in order."""


@dataclass(frozen=True)
class PairBatch:
    """The inputs of the learned model. The last axis of each array runs over record pairs."""

    pairs: IntArray
    levels: IntArray
    prior_scores: FloatArray
    guard_numbers: IntArray
    class_penalties: FloatArray
    similarities: FloatArray
    """A row for each text measure. NaN means missing."""

    def take(self, selection: IntArray | slice) -> PairBatch:
        return PairBatch(*(array[..., selection] for array in vars(self).values()))


@dataclass(frozen=True)
class CandidateSet:
    """The candidate pairs in `batch`, and the means to describe any other pair."""

    prior: Prior
    comparison_vectors: ComparisonVectors
    batch: PairBatch
    record_count: int = 0
    text: TextSimilarities | None = None

    @classmethod
    def from_text(
        cls, prior: Prior, prepared_run: PreparedRun, record_set: RecordSet, recipe: Recipe
    ) -> Self:
        """Return the prior's best candidates, widened by nearest neighbours in the text."""
        frame, blocked = prepared_run.frame, prepared_run.comparison_vectors
        scores, guard_numbers = prior.scorer.score_pairs(blocked.pairs, blocked.levels)
        selected = _select_candidates(prior, prepared_run, scores)
        pairs = blocked.pairs[selected]
        record_indices = _select_text_records(
            pairs,
            prior.compute_log_odds(scores[selected], guard_numbers[selected]),
            frame.row_count,
        )
        index = _build_text_index(prior, frame, record_set, recipe, record_indices)
        # Neighbours within a small part of the table would mostly be unrelated records.
        if len(record_indices) == frame.row_count:
            neighbours = index.find_neighbour_pairs()
            left_sources, right_sources = frame.duplicate_free_source_ids[
                np.stack(unpack_pairs(neighbours))
            ]
            neighbours = neighbours[(left_sources < 0) | (left_sources != right_sources)]
            pairs = sort_unique(np.concatenate([pairs, neighbours]))
            levels = blocked.copy_for_batch().get_levels(*unpack_pairs(pairs))
        else:
            levels = blocked.levels.take(selected, axis=1)
        text = TextSimilarities.from_index(index, record_indices, pairs, frame.row_count)
        batch = PairBatch(
            pairs, levels, *prior.score_pairs(pairs, levels), text.candidate_similarities
        )
        vectors = ComparisonVectors(blocked.comparisons, pairs, levels, retain_cache=True)
        return cls(prior, vectors, batch, frame.row_count, text)

    @classmethod
    def from_arrays(
        cls,
        arrays: NamedArrays,
        prior: Prior,
        prepared_run: PreparedRun,
        record_set: RecordSet,
        recipe: Recipe,
    ) -> Self:
        """Restore the result of `from_text` from the output of `to_arrays`."""
        frame, comparisons = prepared_run.frame, prepared_run.comparison_vectors.comparisons
        pairs, levels, scores, guards, penalties = (arrays[name] for name in _STORED_BATCH_ARRAYS)
        build_index = partial(_build_text_index, prior, frame, record_set, recipe)
        text = TextSimilarities.from_arrays(arrays, pairs, frame.row_count, build_index)
        batch = PairBatch(pairs, levels, scores, guards, penalties, text.candidate_similarities)
        vectors = ComparisonVectors(comparisons, pairs, levels, retain_cache=True)
        return cls(prior, vectors, batch, frame.row_count, text)

    def to_arrays(self) -> NamedArrays:
        assert self.text
        batch_arrays = zip(_STORED_BATCH_ARRAYS, vars(self.batch).values(), strict=False)
        return {**dict(batch_arrays), **self.text.to_arrays()}

    @classmethod
    def from_sample(cls, prior: Prior, blocked: ComparisonVectors, link_indices: IntArray) -> Self:
        """Return a bounded sample without text, which is enough for the first questions.

        It has some of the links at `link_indices`, and the best of a sample of all candidates.
        """
        sample = _take_evenly(np.arange(len(blocked.pairs), dtype=np.int32))
        sample = sample[find_indices(link_indices, sample) < 0]
        scores, _ = prior.scorer.score_pairs(blocked.pairs[sample], blocked.levels[:, sample])
        implausible = sample[find_smallest(-scores, MAX_SAMPLED_IMPLAUSIBLE_PAIRS)]
        selected = sort_unique(np.concatenate([_take_evenly(link_indices), implausible]))
        pairs, levels = blocked.pairs[selected], blocked.levels[:, selected]
        similarities = np.zeros((0, len(pairs)), np.float32)
        batch = PairBatch(pairs, levels, *prior.score_pairs(pairs, levels), similarities)
        return cls(prior, blocked, batch)

    @cached_property
    def prior_log_odds(self) -> FloatArray:
        return self.prior.compute_log_odds(self.batch.prior_scores, self.batch.guard_numbers)

    @cached_property
    def prior_groups(self) -> IntArray:
        """Each record's connected component in the graph of the prior's matches."""
        pairs = self.batch.pairs[self.prior_log_odds > 0]
        return find_connected_components(self.record_count, *unpack_pairs(pairs))

    @property
    def text_measures(self) -> list[TextMeasure]:
        return self.text.measures if self.text else []

    def get_similarities(self, pairs: IntArray) -> FloatArray:
        if self.text:
            return self.text.get_similarities(pairs)
        return np.zeros((0, len(pairs)), np.float32)

    def build_batch(self, pairs: IntArray) -> PairBatch:
        """Return the model's inputs for any packed `pairs`."""
        levels = self.comparison_vectors.copy_for_batch().get_levels(*unpack_pairs(pairs))
        prior_columns = self.prior.score_pairs(pairs, levels)
        return PairBatch(pairs, levels, *prior_columns, self.get_similarities(pairs))


def _build_text_index(
    prior: Prior, frame: Frame, record_set: RecordSet, recipe: Recipe, record_indices: IntArray
) -> TextIndex:
    comparisons = list(prior.learnable_comparisons.values())
    views = build_mapped_views(frame, comparisons, recipe, record_indices)
    views += build_unmapped_views(record_set, recipe, record_indices)
    return TextIndex(views, frame, record_indices)


def _take_evenly(indices: IntArray) -> IntArray:
    return indices[:: len(indices) // MAX_SAMPLED_PAIRS + 1]


def _select_candidates(prior: Prior, prepared_run: PreparedRun, scores: FloatArray) -> IntArray:
    """Return the indices of the plausible candidates, the next best, and the imported ones."""
    selected_mask = scores >= prior.scorer.thresholds.plausible
    implausible_indices = np.flatnonzero(~selected_mask)
    best = find_smallest(-scores[implausible_indices], MAX_IMPLAUSIBLE_PAIRS)
    selected_mask[implausible_indices[best]] = True
    if (imported_ids := prepared_run.imported_cluster_ids) is not None:
        left_indices, right_indices = unpack_pairs(prepared_run.comparison_vectors.pairs)
        left_ids = imported_ids[left_indices]
        selected_mask |= (left_ids >= 0) & (left_ids == imported_ids[right_indices])
    return np.flatnonzero(selected_mask)


def _select_text_records(pairs: IntArray, log_odds: FloatArray, record_count: int) -> IntArray:
    """Return, sorted, the `MAX_TEXT_RECORDS` records whose pairs are nearest to even odds."""
    distances = np.full(record_count, np.inf, np.float32)
    for record_indices in unpack_pairs(pairs):
        np.minimum.at(distances, record_indices, np.abs(log_odds))
    return find_smallest(distances, MAX_TEXT_RECORDS)


def hash_pairs(pairs: IntArray, salt: int = 0) -> FloatArray:
    """Return a pseudorandom key for each of `pairs`, so that the smallest are a stable sample."""
    return hash_integers(pairs, salt).astype(np.float64)


def find_smallest(values: FloatArray, count: int) -> IntArray:
    """Return the sorted indices of the `count` smallest `values`. Earlier indices win ties."""
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    cutoff = np.partition(values, count - 1)[count - 1]
    selected_mask = values < cutoff
    selected_mask[np.flatnonzero(values == cutoff)[: count - selected_mask.sum()]] = True
    return np.flatnonzero(selected_mask)
