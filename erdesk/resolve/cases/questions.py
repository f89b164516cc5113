"""Selects the record pairs whose answers would teach the learned model most.

Most questions have the smallest absolute log odds relative to their posterior deviation. The
posterior is updated after each selection, so that the questions differ from each other. The rest
are spot checks of confident merges, joins of many records, and examples of a pattern that holds
many pairs apart. These expose a fit that is confidently wrong.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import (
    expand_runs,
    find_indices,
    pack_ordered,
    sort_unique,
    unpack_low,
    unpack_pairs,
)
from erdesk.ledger import Constraints
from erdesk.resolve.cases.messages import REASON_CODES
from erdesk.resolve.cases.question_pool import build_question_pool
from erdesk.resolve.clustering.record_constraints import RecordConstraints
from erdesk.resolve.scoring.learned.answers import MIN_ANSWER_COUNT, Answers
from erdesk.resolve.scoring.learned.candidates import PairBatch, hash_pairs
from erdesk.resolve.scoring.learned.model import LearnedModel
from erdesk.resolve.scoring.learned.regression import compute_sigmoid
from erdesk.resolve.scoring.scorer import PairScorer
from erdesk.sources import RecordSet

MIN_RECORDS_FOR_QUESTIONS = 300
MIN_CASES_FOR_QUESTIONS = 3
MIN_MERGES_FOR_CHECKS = 50
"""With fewer merges, only those that are doubtful in themselves become cases."""
MAX_QUESTION_COUNT = 20
SETTLED_ANSWER_COUNT = 200
"""From this many answers there are no questions, and expected errors alone order the queue."""
ANSWERS_PER_DROPPED_QUESTION = 5
REASON_CYCLE = (
    *("informative", "common_pattern", "large_join", "informative", "spot_check"),
    *("informative", "common_pattern", "large_join", "informative", "informative"),
)
MIN_PATTERN_FRACTION, MIN_PATTERN_PAIRS = 0.15, 20
"""A pattern is common if it holds apart this many pairs, and this fraction of those merged."""
MIN_CONFIDENT_LOG_ODDS = 1.9
"""A merge with at least these log odds is only asked about as a spot check."""
MAX_OVERRULED_LOG_ODDS = 0.25
MIN_OVERRULED_IMPACT = 30
"""A join of this many record pairs is asked about even if other members overruled its link."""
MIN_JOIN_ERRORS = 1.0
"""The expected number of wrong record pairs at which a join is worth a question."""
URGENT_ERROR_FRACTION = 0.005
"""A join that expects errors in this fraction of all merged pairs precedes an informative pair."""
ANSWER_RISK = 0.12
"""A large join is worth asking about only if the model is likelier to err than the answer is."""
MAX_DISTANCE = 1.0
"""A pair this many posterior deviations from even odds is not in doubt."""
IMPACT_EXPONENT = 0.25
_MIN_DISTANCE = 0.1
_ANSWER_PRECISION = 0.2
"""The typical p * (1 - p) of a question, by which its answer will narrow the posterior."""


@dataclass(frozen=True)
class Questions:
    """Packed record pairs in rank order, each with an index into `REASON_CODES`."""

    pairs: IntArray
    reasons: IntArray


NO_QUESTIONS = Questions(np.zeros(0, np.int64), np.zeros(0, np.int64))


def mark_settled_pairs(
    pairs: IntArray, cluster_ids: IntArray, constraints: Constraints, record_set: RecordSet
) -> BoolArray:
    """Mark the `pairs` whose two clusters share a verdict, or that are decided in one cluster.

    `cluster_ids` runs over all records. Only the entries of the clusters of `pairs` need be valid.
    """
    left_indices, right_indices = unpack_pairs(pairs)
    left_clusters, right_clusters = cluster_ids[left_indices], cluster_ids[right_indices]
    record_indices = record_set.find_indices(constraints.ref)
    live_mask = record_indices >= 0
    decided_indices = record_indices[live_mask]
    keys = sort_unique(pack_ordered(cluster_ids[decided_indices], constraints.seq[live_mask]))
    starts, ends = (np.searchsorted(keys, pack_ordered(left_clusters + step, 0)) for step in (0, 1))
    pair_indices, offsets = expand_runs(ends - starts)
    left_seqs = unpack_low(keys[starts[pair_indices] + offsets])
    shared_mask = find_indices(keys, pack_ordered(right_clusters[pair_indices], left_seqs)) >= 0
    return np.where(
        left_clusters == right_clusters,
        np.isin(left_indices, decided_indices) & np.isin(right_indices, decided_indices),
        np.bincount(pair_indices[shared_mask], minlength=len(pairs)) > 0,
    )


def select_questions(
    model: LearnedModel,
    scorer: PairScorer,
    cluster_ids: IntArray,
    record_constraints: RecordConstraints,
    constraints: Constraints,
    record_set: RecordSet,
    open_case_count: int,
) -> Questions:
    """Return the next questions, given each record's cluster and the live `constraints`.

    If there are hardly any open cases, only a common pattern is worth asking about at first.
    """
    answers = Answers.from_constraints(constraints, record_set)
    remaining_count = (SETTLED_ANSWER_COUNT - answers.answer_count) // ANSWERS_PER_DROPPED_QUESTION
    master_mask = record_constraints.master_codes >= 0
    if remaining_count <= 0 or np.count_nonzero(~master_mask) < MIN_RECORDS_FOR_QUESTIONS:
        return NO_QUESTIONS
    pool = build_question_pool(model, cluster_ids, salt=answers.answer_count)
    batch = pool.batch
    record_pairs = np.stack(unpack_pairs(batch.pairs))
    sizes = np.bincount(cluster_ids)
    cluster_sizes = sizes[cluster_ids[record_pairs]]
    merged_mask = np.equal(*cluster_ids[record_pairs])
    excluded_mask = mark_settled_pairs(batch.pairs, cluster_ids, constraints, record_set)
    if len(cluster_ids) - np.count_nonzero(sizes) < MIN_MERGES_FOR_CHECKS:
        excluded_mask |= merged_mask
    # Where other members overruled a pair's own score, its answer would teach the wrong weights.
    overruled_mask = ~merged_mask & (pool.log_odds > MAX_OVERRULED_LOG_ODDS)
    excluded_mask |= overruled_mask & (cluster_sizes.prod(axis=0) < MIN_OVERRULED_IMPACT)
    excluded_mask |= model.prior.mark_fixed_pairs(batch.levels)
    excluded_mask |= scorer.mark_ruled_pairs(batch.pairs, batch.levels)
    excluded_mask |= record_constraints.have_conflict(*record_pairs)
    if master_mask.any():
        # Only a list record's own match, or a first one for it, is worth asking about.
        has_master = np.isin(cluster_ids[record_pairs], cluster_ids[master_mask])
        excluded_mask |= ~master_mask[record_pairs].any(axis=0)
        excluded_mask |= has_master.all(axis=0) & ~merged_mask
    # Two entities that each span the duplicate-free sources can seldom be joined.
    linked_mask = record_constraints.source_bitmasks[:, record_pairs].any(axis=0).all(axis=0)
    excluded_mask |= linked_mask & ~merged_mask & (cluster_sizes.min(axis=0) > 1)
    selector = _QuestionSelector(
        matrix=model.build_matrix(batch),
        covariance=model.compute_covariance(answers),
        log_odds=pool.log_odds,
        cluster_pairs=cluster_ids[record_pairs],
        impacts=pool.impacts,
        random_keys=hash_pairs(batch.pairs, answers.answer_count),
        available_mask=~excluded_mask,
        pattern_values=_compute_pattern_values(model, cluster_ids, answers, batch) * ~merged_mask,
        min_urgent_errors=URGENT_ERROR_FRACTION * (sizes * (sizes - 1)).sum() / 2,
    )
    if open_case_count >= MIN_CASES_FOR_QUESTIONS or answers.are_sufficient:
        reasons = list(islice(cycle(REASON_CYCLE), min(remaining_count, MAX_QUESTION_COUNT)))
        selected = list(selector.iter_questions(reasons, fallback_reason="informative"))
    else:
        reasons = ["common_pattern"] * MIN_ANSWER_COUNT
        selected = list(selector.iter_questions(reasons, fallback_reason="common_pattern"))
    return Questions(
        batch.pairs[[index for index, _ in selected]],
        np.array([REASON_CODES.index(reason) for _, reason in selected], np.int64),
    )


def _compute_pattern_values(
    model: LearnedModel, cluster_ids: IntArray, answers: Answers, pool: PairBatch
) -> FloatArray:
    """Return, by pair of `pool`, the expected number of missed matches with its pattern, or 0.

    A pattern is the guard, if any, of unmerged pairs that would match but for it or a competing
    class. A pattern that answers have confirmed as separating has no value.
    """

    def find_patterns(batch: PairBatch) -> IntArray:
        log_odds = model.prior.compute_unguarded_log_odds(batch.prior_scores)
        is_opposed = (batch.guard_numbers > 0) | (log_odds < 0)
        is_strong = log_odds + batch.class_penalties >= MIN_CONFIDENT_LOG_ODDS
        return (batch.guard_numbers.astype(np.int64) + 1) * (is_opposed & is_strong)

    candidates = model.candidates.batch
    merged_mask = np.equal(*(cluster_ids.take(side) for side in unpack_pairs(candidates.pairs)))
    patterns = find_patterns(candidates) * ~merged_mask
    pattern_count = len(model.lifted_mask) + 1
    answers, answered = model.select_training_pairs(answers)
    keep_counts, split_counts = (
        np.bincount(find_patterns(answered)[mask], minlength=pattern_count)
        for mask in (answers.match_mask, ~answers.match_mask)
    )
    pair_counts = np.bincount(patterns, minlength=pattern_count)
    values = pair_counts * (keep_counts + 1) / (keep_counts + split_counts + 2)
    values *= pair_counts >= max(MIN_PATTERN_PAIRS, MIN_PATTERN_FRACTION * merged_mask.sum())
    values *= split_counts <= keep_counts
    values[0] = 0
    return values.take(find_patterns(pool))


@dataclass
class _QuestionSelector:
    """Greedy selection from a pool of pairs. No cluster is in two questions."""

    matrix: FloatArray
    covariance: FloatArray
    log_odds: FloatArray
    cluster_pairs: IntArray
    impacts: FloatArray
    """The number of record pairs that each answer would settle."""
    random_keys: FloatArray
    available_mask: BoolArray
    pattern_values: FloatArray
    min_urgent_errors: float

    def iter_questions(
        self, reasons: Sequence[str], fallback_reason: str
    ) -> Iterator[tuple[int, str]]:
        """Yield the pool index and the reason of at most one question for each of `reasons`."""
        variances = ((self.matrix @ self.covariance) * self.matrix).sum(axis=1)
        for preferred_reason in reasons:
            if preferred_reason == "informative":
                errors = self._compute_utilities("large_join", variances)
                if errors.max(initial=0, where=self.available_mask) > self.min_urgent_errors:
                    preferred_reason = "large_join"
            for reason in preferred_reason, fallback_reason:
                utilities = np.where(
                    self.available_mask, self._compute_utilities(reason, variances), -np.inf
                )
                if utilities.max(initial=-np.inf) > -np.inf:
                    break
            else:
                continue
            # In single precision, rounding errors of the matrix products cannot break ties.
            index = int(utilities.astype(np.float32).argmax())
            yield index, reason
            self.available_mask &= ~np.isin(self.cluster_pairs, self.cluster_pairs[:, index]).any(0)
            direction = self.covariance @ self.matrix[index]
            gain = _ANSWER_PRECISION / (1 + _ANSWER_PRECISION * variances[index])
            self.covariance = self.covariance - gain * np.outer(direction, direction)
            variances = variances - gain * (self.matrix @ direction) ** 2

    def _compute_utilities(self, reason: str, variances: FloatArray) -> FloatArray:
        """Return each pair's utility as a question with `reason`; -inf if it is unsuitable."""
        merged_mask = np.equal(*self.cluster_pairs)
        confident_mask = merged_mask & (self.log_odds >= MIN_CONFIDENT_LOG_ODDS)
        if reason == "spot_check":
            return np.where(confident_mask, -self.random_keys, -np.inf)
        if reason == "common_pattern":
            max_value = self.pattern_values.max(initial=0, where=self.available_mask)
            suitable_mask = (self.pattern_values == max_value) & (max_value > 0)
            return np.where(suitable_mask, -self.random_keys, -np.inf)
        if reason == "large_join":
            moderated = self.log_odds / np.sqrt(1 + variances * np.pi / 8)
            errors = compute_sigmoid(np.where(merged_mask, -moderated, moderated))
            errors = (errors - ANSWER_RISK) * self.impacts
            suitable_mask = (self.impacts > 1) & (errors >= MIN_JOIN_ERRORS)
            return np.where(suitable_mask, errors, -np.inf)
        distances = (np.abs(self.log_odds) + _MIN_DISTANCE) / np.sqrt(variances)
        certain_mask = confident_mask | (distances > MAX_DISTANCE)
        return np.where(certain_mask, -np.inf, -distances / self.impacts**IMPACT_EXPONENT)
