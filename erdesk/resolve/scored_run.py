"""The state of a run that decisions do not change: comparison vectors, scorer and links."""

import json
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from erdesk.common.array_types import IntArray
from erdesk.common.arrays import (
    find_connected_components,
    find_indices,
    mark_run_starts,
    sort_unique,
    take_or_default,
    unpack_pairs,
)
from erdesk.common.parallel import map_parallel
from erdesk.fields.presets import Preset, get_preset
from erdesk.history import Run
from erdesk.job import Job
from erdesk.ledger import Constraints
from erdesk.recipe.model import Recipe
from erdesk.resolve import array_cache
from erdesk.resolve.cases.builder import CaseTables, build_cases
from erdesk.resolve.cases.question_cases import add_question_cases
from erdesk.resolve.cases.questions import (
    MIN_RECORDS_FOR_QUESTIONS,
    NO_QUESTIONS,
    Questions,
    select_questions,
)
from erdesk.resolve.clustering.components import (
    BatchClusterer,
    ClusteringResult,
    ScoredLinks,
    join_components,
)
from erdesk.resolve.clustering.decision_constraints import (
    find_possible_successors,
    index_constraints,
)
from erdesk.resolve.clustering.record_constraints import RecordConstraints
from erdesk.resolve.member_rows import build_member_table
from erdesk.resolve.preprocessing.prepared_run import (
    PreparedRun,
    deserialise_prepared_run,
    read_label_column,
    serialise_prepared_run,
)
from erdesk.resolve.scoring.fellegi_sunter.model import FellegiSunterModel
from erdesk.resolve.scoring.fellegi_sunter.parameters import ModelParameters
from erdesk.resolve.scoring.fellegi_sunter.scorer import FellegiSunterScorer
from erdesk.resolve.scoring.learned.candidates import CANDIDATE_PAIRS_KEY, CandidateSet
from erdesk.resolve.scoring.learned.fan_out import FanOut
from erdesk.resolve.scoring.learned.model import LearnedModel
from erdesk.resolve.scoring.learned.parameters import LearnedParameters
from erdesk.resolve.scoring.learned.prior import Prior
from erdesk.resolve.scoring.learned.scorer import LearnedScorer
from erdesk.resolve.scoring.level_labels import LevelLabeller
from erdesk.resolve.scoring.rule_scorer import RuleScorer
from erdesk.resolve.scoring.scorer import PairScorer
from erdesk.sources import RecordSet

_LEARNED_KEY = "learned"
_FAN_OUT_KEYS = "fan-out groups", "fan-out counts"
FIXED_CLUSTERS_KEY = "fixed_clusters"


def _read_learned_parameters(run: Run) -> LearnedParameters | None:
    stored = run.parameters.get(_LEARNED_KEY)
    return LearnedParameters.from_dict(stored) if stored else None


@dataclass(frozen=True)
class ScoredRun:
    record_set: RecordSet
    recipe: Recipe
    prepared_run: PreparedRun
    parameters: ModelParameters
    previous_cluster_ids: IntArray | None
    stored_arrays: array_cache.NamedArrays | None = None
    """The output of `to_arrays`, if the run was loaded from the cache."""
    is_pinned: bool = False
    """True if membership comes from the history, and the scorer only explains and raises cases."""
    learned: LearnedParameters | None = None
    """None until there are enough answers, so that the unsupervised scorer is used alone."""
    cached_candidates: CandidateSet | None = None
    """The `text_candidates` of a run that differs from this one only in its answers."""
    questions: Questions = NO_QUESTIONS
    has_fixed_clusters: bool = False
    """True after an erasure, so that only decisions change the `previous_cluster_ids`.

    Unlike `is_pinned`, it keeps the learned model, and outlasts further runs on the same records.
    """

    @classmethod
    def from_history(
        cls, run: Run, record_set: RecordSet, recipe: Recipe, prepared_run: PreparedRun
    ) -> ScoredRun:
        """Restore `run` from the parameters that the history stores."""
        return cls(
            record_set,
            recipe,
            prepared_run,
            ModelParameters.from_dict(run.parameters),
            run.read_previous_cluster_ids(),
            is_pinned=not run.has_current_matcher,
            learned=_read_learned_parameters(run),
            has_fixed_clusters=FIXED_CLUSTERS_KEY in run.parameters,
        )

    @classmethod
    def from_arrays(
        cls, arrays: array_cache.NamedArrays, run: Run, record_set: RecordSet, recipe: Recipe
    ) -> ScoredRun:
        """Restore `run` from the output of `to_arrays`. Raise ValueError if it is outdated."""
        prepared_run = deserialise_prepared_run(arrays, record_set, recipe)
        scored_run = cls(
            record_set,
            recipe,
            prepared_run,
            ModelParameters.from_dict(json.loads(arrays["parameters"][0].as_py())),
            run.read_previous_cluster_ids(),
            arrays,
            is_pinned=arrays["pinned"][0].as_py(),
            learned=None if arrays["pinned"][0].as_py() else _read_learned_parameters(run),
            questions=Questions(arrays["question pairs"], arrays["question reasons"]),
            has_fixed_clusters=FIXED_CLUSTERS_KEY in run.parameters,
        )
        if not scored_run.has_complete_parameters:
            raise ValueError(f"The weights of run {run.number} lack a current level or class.")
        return scored_run

    @property
    def preset(self) -> Preset:
        return get_preset(self.recipe.preset, self.recipe.matching.entity_level)

    @property
    def answer_digest(self) -> str:
        """The `digest` of the answers that `scorer` has learned from."""
        return self.learned.answer_digest if self.learned else ""

    @property
    def has_complete_parameters(self) -> bool:
        """Whether `parameters` covers every current comparison level and non-match class."""
        return self.parameters.covers_comparisons(
            self.prepared_run.comparison_vectors.comparisons, self.preset
        )

    @cached_property
    def scorer(self) -> PairScorer:
        scorer = LearnedScorer(self.learned_model) if self.learned else self.unsupervised_scorer
        if not (rules := self.recipe.matching.rules):
            return scorer
        comparisons = self.prepared_run.comparison_vectors.comparisons
        return RuleScorer(scorer, self.unsupervised_scorer, comparisons, rules)

    @cached_property
    def unsupervised_scorer(self) -> PairScorer:
        frame = self.prepared_run.frame
        comparisons = self.prepared_run.comparison_vectors.comparisons
        model = FellegiSunterModel(
            frame, comparisons, self.parameters, self.preset, self.recipe.matching
        )
        return FellegiSunterScorer(model)

    @cached_property
    def text_candidates(self) -> CandidateSet:
        """The candidates that the model scores once there are answers."""
        if self.cached_candidates:
            return self.cached_candidates
        inputs = self._build_prior(), self.prepared_run, self.record_set, self.recipe
        if self.stored_arrays and CANDIDATE_PAIRS_KEY in self.stored_arrays:
            return CandidateSet.from_arrays(self.stored_arrays, *inputs)
        return CandidateSet.from_text(*inputs)

    @cached_property
    def learned_model(self) -> LearnedModel:
        """The model of `learned`. Without answers, its prior over a sample of the candidates."""
        if self.learned:
            model = LearnedModel(self.text_candidates, self.learned)
            if self.stored_arrays and _FAN_OUT_KEYS[0] in self.stored_arrays:
                model.fan_out = FanOut(*(self.stored_arrays[key] for key in _FAN_OUT_KEYS))
            return model
        candidates = CandidateSet.from_sample(
            self._build_prior(), self.prepared_run.comparison_vectors, self.links.candidate_indices
        )
        return LearnedModel(candidates, None)

    @cached_property
    def widened_run(self) -> PreparedRun:
        """`prepared_run`, with the candidates that `scorer` scores and `links` index."""
        if not self.learned:
            return self.prepared_run
        comparison_vectors = self.text_candidates.comparison_vectors
        return replace(self.prepared_run, comparison_vectors=comparison_vectors)

    def _build_prior(self) -> Prior:
        comparisons = self.prepared_run.comparison_vectors.comparisons
        return Prior(self.unsupervised_scorer, comparisons, self.recipe)

    @cached_property
    def record_constraints(self) -> RecordConstraints:
        record_constraints = RecordConstraints.from_frame(
            self.prepared_run.frame,
            self.recipe,
            self.previous_cluster_ids,
            self.prepared_run.imported_cluster_ids,
        )
        if self.has_fixed_clusters and self.previous_cluster_ids is not None:
            return record_constraints.pin_clusters(self.previous_cluster_ids)
        return record_constraints

    @cached_property
    def links(self) -> ScoredLinks:
        if stored := self.stored_arrays:
            return ScoredLinks(
                stored["link pairs"],
                stored["link scores"],
                stored["link guards"],
                stored["link places"],
            )
        return ScoredLinks.from_comparison_vectors(
            self.scorer, self.widened_run.comparison_vectors, self.record_constraints
        )

    @cached_property
    def component_ids(self) -> IntArray:
        """Each record's connected component in the graph of plausible links and questions."""
        pairs = np.concatenate([self.links.pairs, self.questions.pairs])
        components = find_connected_components(self.record_set.record_count, *unpack_pairs(pairs))
        if self.has_fixed_clusters:
            return join_components(components, self.record_constraints.previous_cluster_ids)
        return components

    @cached_property
    def master_ids(self) -> pa.Array | None:
        """Each record's master id."""
        return read_label_column(self.record_set, self.recipe, "ids")

    def serialise_parameters(self) -> dict[str, Any]:
        """Return the JSON object that the history stores as `Run.parameters`."""
        learned = {_LEARNED_KEY: self.learned.to_dict()} if self.learned else {}
        fixed = {FIXED_CLUSTERS_KEY: True} if self.has_fixed_clusters else {}
        return self.parameters.to_dict() | learned | fixed

    def to_arrays(self) -> array_cache.NamedArrays:
        links = self.links
        return {
            **serialise_prepared_run(self.prepared_run),
            **(self._serialise_learned_model() if self.learned else {}),
            # A pinned run can have other parameters than the history stores.
            "parameters": pa.array([json.dumps(self.parameters.to_dict())]),
            "pinned": pa.array([self.is_pinned]),
            "link pairs": links.pairs,
            "link scores": links.scores,
            "link guards": links.guard_numbers,
            "link places": links.candidate_indices,
            "question pairs": self.questions.pairs,
            "question reasons": self.questions.reasons,
        }

    def _serialise_learned_model(self) -> array_cache.NamedArrays:
        """Return the arrays that explaining a learned score needs, which take seconds to build."""
        fan_out_arrays = dict(zip(_FAN_OUT_KEYS, self.learned_model.fan_out, strict=True))
        return {**self.text_candidates.to_arrays(), **fan_out_arrays}

    def cluster_and_select_questions(
        self, constraints: Constraints, job: Job
    ) -> tuple[ScoredRun, ClusteringResult, CaseTables]:
        """Cluster all records. Return this run with its `questions`, and cases that have them."""
        clustering_result, cases = self.cluster_records(constraints, job)
        if self.record_set.record_count < MIN_RECORDS_FOR_QUESTIONS:
            return self, clustering_result, cases
        questions = select_questions(
            self.learned_model,
            self.scorer,
            clustering_result.cluster_ids,
            self.record_constraints,
            constraints,
            self.record_set,
            cases.count_open(),
        )
        # Unlike `replace`, a copy retains the cached scorer and links.
        scored_run = copy(self)
        object.__setattr__(scored_run, "questions", questions)
        return (
            scored_run,
            clustering_result,
            scored_run._add_questions(cases, clustering_result, constraints),
        )

    def _add_questions(
        self, cases: CaseTables, clustering_result: ClusteringResult, constraints: Constraints
    ) -> CaseTables:
        return add_question_cases(
            cases,
            self.questions,
            clustering_result,
            constraints,
            scorer=self.scorer,
            prepared_run=self.widened_run,
            record_set=self.record_set,
            preset=self.preset,
        )

    def cluster_records(
        self,
        constraints: Constraints,
        job: Job,
        record_indices: IntArray | None = None,
        pinned_cluster_ids: IntArray | None = None,
    ) -> tuple[ClusteringResult, CaseTables]:
        """Cluster all records, or those from `find_affected_records`, and build their cases.

        `pinned_cluster_ids`, by record, replace the scores: only `constraints` then change them.
        """
        record_constraints = self.record_constraints
        if pinned_cluster_ids is not None:
            record_constraints = record_constraints.pin_clusters(pinned_cluster_ids)
        indexed_constraints = index_constraints(
            constraints, self.record_set, self.prepared_run.frame
        )
        if record_indices is None:
            record_indices = np.arange(self.record_set.record_count, dtype=np.int32)
            links = self.links
        else:
            links = self.links.select_for_records(record_indices)
            indexed_constraints = indexed_constraints.select_reachable(record_indices)
        with job.set_as_current():
            clusterer = BatchClusterer(
                self.scorer,
                self.widened_run,
                links,
                record_constraints,
                indexed_constraints,
                record_indices,
            )
            # Both stages run for one batch before the next, which frees its working arrays.
            batches = map_parallel(
                lambda index: build_cases(
                    clusterer.cluster_batch(index), self.record_set, self.preset
                ),
                range(clusterer.batch_count),
            )
        clustering_result = clusterer.clustering_result
        cases = CaseTables.concatenate_batches(batches)
        return clustering_result, self._add_questions(cases, clustering_result, constraints)

    def build_member_table(
        self, clustering_result: ClusteringResult, cases: CaseTables, entity_ids: pa.Array
    ) -> pa.Table:
        links = (
            self.links
            if len(clustering_result.record_indices) == self.record_set.record_count
            else self.links.select_for_records(clustering_result.record_indices)
        )
        labeller = LevelLabeller(self.scorer, self.preset)
        return build_member_table(
            labeller,
            self.widened_run,
            links,
            clustering_result,
            entity_ids,
            uncertain_links=cases.uncertain_links,
            case_record_indices=cases.case_records["rid"].to_numpy(),
            open_mask=cases.get_open_mask(),
        )

    def find_affected_records(
        self, refs: IntArray, all_constraints: Constraints, *memberships: IntArray
    ) -> IntArray:
        """Return the records whose entities or cases can change with a verdict on `refs`.

        These are the link components of `refs`, and all that `all_constraints` connect to them.
        Each of `memberships` holds cluster ids by record, which also connect components.
        """
        component_ids = reduce(join_components, memberships, self.component_ids)
        record_set, all_refs = self.record_set, np.concatenate([all_constraints.ref, refs])
        record_indices = record_set.find_indices(all_refs)
        if (record_indices < 0).any():
            record_indices = np.where(
                record_indices < 0, find_possible_successors(record_set, all_refs), record_indices
            )
        # A removed record still connects its verdicts, so its negated ref is a node.
        node_keys = np.where(
            record_indices < 0, -all_refs, take_or_default(component_ids, record_indices)
        )
        nodes = sort_unique(node_keys)
        row_nodes, constraint_count = find_indices(nodes, node_keys), len(all_constraints)
        continuation_rows = np.flatnonzero(~mark_run_starts(all_constraints.seq))
        roots = find_connected_components(
            len(nodes), row_nodes[continuation_rows], row_nodes[continuation_rows - 1]
        )
        affected_components = nodes[
            np.isin(roots, roots[row_nodes[constraint_count:]]) & (nodes >= 0)
        ]
        affected_mask = np.zeros(record_set.record_count, bool)
        affected_mask[affected_components] = True
        return np.flatnonzero(affected_mask.take(component_ids)).astype(np.int32)
