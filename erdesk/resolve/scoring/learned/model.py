"""The learned model: log odds are the prior's, plus a coefficient times each centred feature."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from erdesk.common.array_types import FloatArray, IntArray
from erdesk.resolve.scoring.guards import EFFECT_DOUBT
from erdesk.resolve.scoring.learned.answers import Answers
from erdesk.resolve.scoring.learned.candidates import (
    CandidateSet,
    PairBatch,
    find_smallest,
    hash_pairs,
)
from erdesk.resolve.scoring.learned.fan_out import FanOut
from erdesk.resolve.scoring.learned.features import FeatureSet, select_decisive_guards
from erdesk.resolve.scoring.learned.parameters import LearnedParameters
from erdesk.resolve.scoring.learned.regression import compute_covariance, fit_coefficients

MIN_KEEPS_TO_LIFT_GUARD = 2
"""A guard holds until this many answers have kept records together in spite of it."""
MIN_CENTRE_PAIRS, MAX_CENTRE_PAIRS = 200, 5_000
"""The bounds on the number of borderline pairs whose mean centres the features."""
MAX_ANCHOR_PAIRS, ANCHOR_WEIGHT = 200, 0.5
MIN_WRONG_MERGES, MAX_WRONG_MERGE_FRACTION = 2, 0.3
TRUSTED_FRACTION = 0.7
"""The fraction of its prior log odds that a trusted merge retains at least."""
_UNTRAINED = LearnedParameters({}, {}, [], 0, 0, "")


class LearnedModel:
    """Applies `parameters` to pairs. Without parameters, it gives the prior log odds."""

    def __init__(self, candidates: CandidateSet, parameters: LearnedParameters | None) -> None:
        self.candidates, self.prior = candidates, candidates.prior
        self.feature_set = feature_set = FeatureSet(candidates)
        self.parameters = parameters or replace(
            _UNTRAINED, centres=_compute_centres(candidates, feature_set)
        )
        self._coefficients = coefficients = feature_set.to_vector(self.parameters.coefficients)
        self._centres = feature_set.to_vector(self.parameters.centres)
        self._level_tables = {
            row: (values * coefficients[block]).sum(axis=1).astype(np.float32)
            for row, (block, values) in feature_set.level_blocks.items()
        }
        # Level terms are not centred, so that each has the sign of its agreement.
        level_block = slice(feature_set.prior_block.stop, feature_set.text_block.start)
        intercept, self._prior_slope, self._class_slope, *guard_terms = coefficients[
            feature_set.prior_block
        ].tolist()
        self.intercept = intercept - float((coefficients * self._centres)[level_block].sum())
        self._guard_terms = np.array([0, *guard_terms], np.float32)
        self.text_views = list(
            {measure.view.name: measure.view for measure in candidates.text_measures}.values()
        )
        self.lifted_mask = np.array(
            [
                False,
                *(
                    guard.name in self.parameters.lifted_guards
                    for guard in self.prior.scorer.guards.active
                ),
            ]
        )
        """By guard number."""
        self.held_mask = (self.prior.scorer.guards.effects >= EFFECT_DOUBT) & ~self.lifted_mask
        """By guard number: True for a guard that still prevents a merge."""

    def compute_prior_terms(
        self, scores: FloatArray, guard_numbers: IntArray, class_penalties: FloatArray
    ) -> FloatArray:
        """Return the log odds that the unsupervised `scores` and their guards contribute."""
        log_odds = self.prior.compute_log_odds(scores, guard_numbers)
        guard_terms = self._guard_terms.take(
            select_decisive_guards(log_odds, guard_numbers, class_penalties)
        )
        return (
            log_odds * (1 + self._prior_slope) + class_penalties * self._class_slope + guard_terms
        )

    def compute_evidence_terms(self, levels: IntArray, similarities: FloatArray) -> FloatArray:
        """Return the log odds by pair, in a row for each learnable comparison and text view."""
        terms = np.zeros(
            (len(self._level_tables) + len(self.text_views), levels.shape[1]), np.float32
        )
        for term, (row, table) in zip(terms, self._level_tables.items(), strict=False):
            table.take(levels[row], out=term)
        view_names, block = [view.name for view in self.text_views], self.feature_set.text_block
        for measure, values, coefficient, centre in zip(
            self.candidates.text_measures,
            similarities,
            self._coefficients[block].tolist(),
            self._centres[block].tolist(),
            strict=True,
        ):
            if coefficient:
                row = len(self._level_tables) + view_names.index(measure.view.name)
                terms[row] += np.where(np.isnan(values), 0, coefficient * (values - centre))
        return terms

    @cached_property
    def candidate_log_odds(self) -> FloatArray:
        return self.compute_log_odds(self.candidates.batch)

    @cached_property
    def fan_out(self) -> FanOut:
        matching_pairs = self.candidates.batch.pairs[self.candidate_log_odds > 0]
        return FanOut.from_matches(self.candidates.prior_groups, matching_pairs)

    def compute_fan_out_penalties(self, pairs: IntArray) -> FloatArray:
        if self.parameters.confirmed_fan_out is None:
            return np.zeros(len(pairs), np.float32)
        return self.fan_out.compute_penalties(pairs, self.parameters.confirmed_fan_out)

    def compute_log_odds(self, batch: PairBatch) -> FloatArray:
        """Return the log odds of the regression, without penalties."""
        log_odds = self.compute_prior_terms(
            batch.prior_scores, batch.guard_numbers, batch.class_penalties
        )
        if not self.parameters.coefficients:
            return log_odds
        terms = self.compute_evidence_terms(batch.levels, batch.similarities)
        floors = self.compute_floors(batch.prior_scores, batch.guard_numbers)
        return np.maximum(log_odds + terms.sum(axis=0) + self.intercept, floors)

    def compute_floors(self, scores: FloatArray, guard_numbers: IntArray) -> FloatArray:
        """Return the minimum log odds: the prior's for a trusted merge, and otherwise -inf."""
        min_score = self.parameters.min_trusted_score
        trusted_mask = scores >= (np.inf if min_score is None else min_score)
        trusted_mask &= self.prior.scorer.guards.effects.take(guard_numbers) < EFFECT_DOUBT
        log_odds = self.prior.compute_log_odds(scores, guard_numbers)
        return np.where(trusted_mask, TRUSTED_FRACTION * log_odds, -np.inf)

    def build_matrix(self, batch: PairBatch) -> FloatArray:
        """Return the centred features, with a row for each pair."""
        return np.nan_to_num(self.feature_set.build_matrix(batch) - self._centres)

    def select_training_pairs(self, answers: Answers) -> tuple[Answers, PairBatch]:
        """Return the `answers` whose scores the model can change, and their inputs."""
        batch = self.candidates.build_batch(answers.pairs)
        learnable_mask = ~self.prior.mark_fixed_pairs(batch.levels)
        return answers.filter(learnable_mask), batch.take(np.flatnonzero(learnable_mask))

    def compute_covariance(self, answers: Answers) -> FloatArray:
        """Return the posterior covariance of the coefficients, given `answers`."""
        answers, batch = self.select_training_pairs(answers)
        return compute_covariance(
            self.build_matrix(batch),
            self.compute_log_odds(batch),
            answers.sample_weights,
            self.feature_set.deviations,
        )


def fit_learned_parameters(candidates: CandidateSet, answers: Answers) -> LearnedParameters:
    """Fit the model to `answers`. The result depends on no earlier fit."""
    model = LearnedModel(candidates, None)
    feature_set = model.feature_set
    training, batch = model.select_training_pairs(answers)
    anchors = _select_anchor_pairs(candidates)
    anchor_count = len(anchors.pairs)
    coefficients = fit_coefficients(
        np.vstack([model.build_matrix(batch), model.build_matrix(anchors)]),
        np.concatenate([model.compute_log_odds(batch), model.compute_log_odds(anchors)]),
        np.concatenate([training.match_mask, np.zeros(anchor_count, bool)]),
        np.concatenate([training.sample_weights, np.full(anchor_count, ANCHOR_WEIGHT)]),
        deviations=feature_set.deviations,
        min_coefficients=np.array([feature.min_coefficient for feature in feature_set.features]),
    )
    guards = candidates.prior.scorer.guards
    lifted_guards = [
        guard.name
        for number, guard in enumerate(guards.active, 1)
        if guards.effects[number] >= EFFECT_DOUBT
        and training.filter(training.match_mask & (batch.guard_numbers == number)).answer_count
        >= MIN_KEEPS_TO_LIFT_GUARD
    ]
    parameters = LearnedParameters(
        coefficients=feature_set.to_dict(coefficients),
        centres=model.parameters.centres,
        lifted_guards=lifted_guards,
        answer_count=answers.answer_count,
        last_answer_seq=int(answers.seqs.max(initial=0)),
        answer_digest=answers.digest,
        min_trusted_score=_find_min_trusted_score(candidates, training, batch),
    )
    fan_out = LearnedModel(candidates, parameters).fan_out
    kept_pairs = training.pairs[training.match_mask]
    return replace(parameters, confirmed_fan_out=fan_out.find_confirmed_count(kept_pairs))


def _find_min_trusted_score(
    candidates: CandidateSet, answers: Answers, batch: PairBatch
) -> float | None:
    """Return the unsupervised score above the merges that `answers` found wrong.

    Clusters merge on evidence that no single pair shows, so answers on unmerged pairs are no
    reason to undo a merge. Return None if too many of the answered merges were wrong.
    """
    even_score = candidates.prior.even_score
    merged_mask = answers.merged_mask & (batch.prior_scores >= even_score)
    wrong_scores = batch.prior_scores[merged_mask & ~answers.match_mask]
    if len(wrong_scores) < MIN_WRONG_MERGES:
        return even_score
    if len(wrong_scores) >= MAX_WRONG_MERGE_FRACTION * merged_mask.sum():
        return None
    return float(wrong_scores.max()) + 1


def _select_anchor_pairs(candidates: CandidateSet) -> PairBatch:
    """Return a sample of the implausible candidates whose text is less similar than most.

    They are fitted as non-matches. Questions are borderline pairs, so without them a run of
    "keep" answers could teach that everything matches.
    """
    batch = candidates.batch
    implausible = np.flatnonzero(batch.prior_scores < candidates.prior.scorer.thresholds.plausible)
    random_keys = hash_pairs(batch.pairs[implausible])
    sample = batch.take(implausible[find_smallest(random_keys, 2 * MAX_ANCHOR_PAIRS)])
    similarities = np.nansum(sample.similarities, axis=0)
    return sample.take(find_smallest(similarities, len(sample.pairs) // 2))


def _compute_centres(candidates: CandidateSet, feature_set: FeatureSet) -> dict[str, float]:
    """Return the mean of each level and text feature over the candidates nearest to even odds."""
    batch, log_odds = candidates.batch, candidates.prior_log_odds
    match_count = int(np.count_nonzero(log_odds > 0))
    pair_count = min(max(match_count // 2, MIN_CENTRE_PAIRS), MAX_CENTRE_PAIRS)
    matrix = feature_set.build_matrix(batch.take(find_smallest(np.abs(log_odds), pair_count)))
    centres = np.nansum(matrix, axis=0) / np.maximum((~np.isnan(matrix)).sum(axis=0), 1)
    centres[feature_set.prior_block] = 0
    return feature_set.to_dict(centres)
