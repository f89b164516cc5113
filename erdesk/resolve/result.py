"""The read-only, thread-safe view of one published run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyarrow as pa

from erdesk.columnar.frame import Frame
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.arrays import find_indices, pack_pairs
from erdesk.fields.field_type import Comparison
from erdesk.fields.presets import Guard, Preset
from erdesk.history import Run
from erdesk.recipe.model import Recipe
from erdesk.resolve.clustering.match_rule import mark_suggested_matches
from erdesk.resolve.persistence.case_queries import CaseQueries
from erdesk.resolve.persistence.link_queries import LinkQueries
from erdesk.resolve.persistence.member_table import MemberTable
from erdesk.resolve.persistence.result_tables import ResultTables
from erdesk.resolve.preprocessing.blocking import SkippedBlocks
from erdesk.resolve.scored_run import ScoredRun
from erdesk.resolve.scoring.cluster_scores import sample_cluster_members
from erdesk.resolve.scoring.explanation import LinkExplanation, limit_probability
from erdesk.resolve.scoring.scorer import PairScorer
from erdesk.sources import RecordSet

type ClusterPair = tuple[Sequence[int], Sequence[int]]

PINNED_MESSAGE = (
    "These entities come from an earlier version of erdesk, and are unchanged. Resolve to apply "
    "the newer matcher, which may split or join some of them."
)


@dataclass(frozen=True, eq=False)
class RunResult:
    run: Run
    scored_run: ScoredRun
    tables: ResultTables
    ledger_position: int
    """The last ledger position that this result reflects."""

    @property
    def recipe(self) -> Recipe:
        return self.scored_run.recipe

    @property
    def record_set(self) -> RecordSet:
        return self.scored_run.record_set

    @property
    def frame(self) -> Frame:
        return self.scored_run.prepared_run.frame

    @property
    def comparisons(self) -> Sequence[Comparison]:
        return self.scored_run.prepared_run.comparison_vectors.comparisons

    @property
    def scorer(self) -> PairScorer:
        return self.scored_run.scorer

    @property
    def preset(self) -> Preset:
        return self.scored_run.preset

    @property
    def skipped_blocks(self) -> list[SkippedBlocks]:
        return self.scored_run.prepared_run.skipped_blocks

    @property
    def member_queries(self) -> MemberTable:
        return self.tables.members

    @property
    def link_queries(self) -> LinkQueries:
        return LinkQueries(self.tables)

    @property
    def case_queries(self) -> CaseQueries:
        return CaseQueries(self.tables)

    def format_warning(self) -> str:
        """Return what the user must know before relying on this result, or ""."""
        return PINNED_MESSAGE if self.scored_run.is_pinned else self.run.format_fit_failure()

    def read_members(self, *columns: str) -> pa.Table:
        """Return `columns` (default: all) in record order. Text may be dictionary-encoded."""
        return self.member_queries.read_columns(columns)

    def get_entity_indices(self) -> IntArray:
        """Return a dense, zero-based entity number for each record."""
        first_indices = self.read_members("entity")["entity"].to_numpy()
        return (np.cumsum(first_indices == np.arange(len(first_indices)), dtype=np.int32) - 1)[
            first_indices
        ]

    def explain_pairs(self, pairs: Sequence[tuple[int, int]]) -> list[LinkExplanation]:
        """Return the score breakdown of each pair of record indices, candidate or not."""
        if not len(pairs):
            return []
        left_indices, right_indices = np.array(pairs, np.int64).reshape(-1, 2).T
        levels = self._compute_levels(left_indices, right_indices)
        candidate_mask = self._mark_candidates(left_indices, right_indices)
        links = self.scorer.explain_pairs(levels, left_indices, right_indices, candidate_mask)
        return self._apply_constraints(links, left_indices, right_indices, np.arange(len(links)))

    def explain_cluster_pair(
        self, left_cluster: Sequence[int], right_cluster: Sequence[int]
    ) -> LinkExplanation:
        """Return the pooled score breakdown of two clusters, each with its linked record first."""
        return self.explain_cluster_pairs([(left_cluster, right_cluster)])[0]

    def explain_cluster_pairs(self, cluster_pairs: Sequence[ClusterPair]) -> list[LinkExplanation]:
        """Return `explain_cluster_pair` of each of `cluster_pairs`, computed together."""
        if not cluster_pairs:
            return []
        record_pairs = [
            list(product(*(sample_cluster_members(side).tolist() for side in (right, left))))
            for left, right in cluster_pairs
        ]
        offsets = np.cumsum([0, *map(len, record_pairs[:-1])])
        right_indices, left_indices = np.concatenate(record_pairs).T
        levels = self._compute_levels(left_indices, right_indices)
        candidate_mask = self._mark_candidates(left_indices, right_indices)
        links = self.scorer.explain_cluster_pairs(
            levels, left_indices, right_indices, candidate_mask, offsets
        )
        return self._apply_constraints(links, left_indices, right_indices, offsets)

    def build_signal_table(self, left_indices: IntArray, right_indices: IntArray) -> pa.Table:
        """Return one row for the prior and for each match weight of each pair."""
        return self.scorer.tabulate_signals(
            self._compute_levels(left_indices, right_indices), left_indices, right_indices
        )

    def _compute_levels(self, left_indices: IntArray, right_indices: IntArray) -> IntArray:
        return self.scored_run.prepared_run.comparison_vectors.copy_for_batch().get_levels(
            left_indices, right_indices
        )

    def _mark_candidates(self, left_indices: IntArray, right_indices: IntArray) -> BoolArray:
        pairs = pack_pairs(left_indices, right_indices)
        blocked_indices, widened_indices = (
            find_indices(run.comparison_vectors.pairs, pairs)
            for run in (self.scored_run.prepared_run, self.scored_run.widened_run)
        )
        return (blocked_indices >= 0) | (widened_indices >= 0)

    def _apply_constraints(
        self,
        links: list[LinkExplanation],
        left_indices: IntArray,
        right_indices: IntArray,
        offsets: IntArray,
    ) -> list[LinkExplanation]:
        """Return `links`, with the guard of a violated record constraint in place of their own."""
        guards = self.scored_run.record_constraints.find_violated_guards(
            left_indices, right_indices, offsets
        )
        numbered_guards = (None, *self.scorer.guards.active)
        outweighed_mask = mark_suggested_matches(
            self.scorer,
            np.array([link.score for link in links]),
            np.array([numbered_guards.index(link.guard) for link in links]),
        )
        return [
            _apply_guard(link, guard or (None if is_outweighed else link.guard))
            for link, guard, is_outweighed in zip(links, guards, outweighed_mask, strict=True)
        ]


def _apply_guard(link: LinkExplanation, guard: Guard | None) -> LinkExplanation:
    """Return `link` with `guard`, which limits the probability unless it suggests "same"."""
    if not guard:
        return link
    probability = limit_probability(link.probability, guard.suggestion)
    if guard is link.guard and probability == link.probability:
        return link
    return replace(link, guard=guard, probability=probability)
