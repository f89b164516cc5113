"""Constrained agglomerative clustering by reciprocal best matches.

Clusters start as single records. In each round, every two clusters that are each other's best
mergeable edge are merged, and their edges are rescored on the pooled evidence of whole clusters.
The result is therefore not the transitive closure of the links. An edge is mergeable if it reaches
the match threshold and no guard or constraint forbids it. A cluster that matches two distinct
clusters about equally well is ambiguous and joins neither. Must-links are applied last. Each
cluster's least certain merge is recorded for clerical review.
"""

from dataclasses import dataclass

import numpy as np

from erdesk.columnar.frame import Frame
from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import (
    argmax_by_group,
    find_connected_components,
    find_indices,
    pack_pairs,
    rank_within_runs,
    take_or_default,
)
from erdesk.common.group_index import GroupIndex
from erdesk.common.hashing import hash_integers
from erdesk.job import check_cancellation
from erdesk.resolve.clustering.decision_constraints import UNCONSTRAINED, MustLinkSets
from erdesk.resolve.clustering.edges import ClusterEdges
from erdesk.resolve.clustering.master_claims import claim_masters, label_must_linked_clusters
from erdesk.resolve.clustering.match_rule import mark_matches
from erdesk.resolve.clustering.record_constraints import RecordConstraints
from erdesk.resolve.preprocessing.comparison import ComparisonVectors
from erdesk.resolve.scoring.cluster_scores import score_cluster_pairs
from erdesk.resolve.scoring.guards import EFFECT_FLAG, EFFECT_SEPARATE
from erdesk.resolve.scoring.scorer import SCORE_STEPS_PER_BIT, Evidence, PairScorer

TIE_MARGIN = 2.0
"""Two edges of a cluster are tied if their scores differ by at most this many bits."""
MASTER_TIE_MARGIN = 4.0
"""The margin for edges to two master records, whose runner-up is not reviewed afterwards."""
MAX_COMPETING_CLUSTERS = 3
WEAK_MERGE_MARGIN = 2.0
"""A merge less than this many bits above the match threshold is reviewed."""
LARGE_CLUSTER_SIZE = 50
CERTAIN_SCORE = np.float32(1000)
"""The score of a merge that a decision confirms, and of a cluster without merges."""
MAX_AMBIGUOUS_SIZE_RATIO = 2
"""A cluster more than this many times the size of a tied neighbour is not ambiguous."""
_GUARD_RISK = 500
"""Ranks a merge that triggered a guard as riskier than any that did not."""
_EXISTING_ENTITY_PRIORITY = 4000
"""Ranks an edge within an existing entity above any other."""
# A merge priority is an int64 with the score in the high bits and a hash of the pair in the low.
_TIE_BREAK_BITS = 40
_HASH_SHIFT = np.uint64(64 - _TIE_BREAK_BITS)


def _compute_merge_risk(
    scorer: PairScorer, scores: FloatArray, guard_numbers: IntArray
) -> FloatArray:
    return _GUARD_RISK * (scorer.guards.effects[guard_numbers] >= EFFECT_FLAG) - scores


@dataclass
class WeakestMerges:
    """By cluster id, the least certain of the merges that formed the cluster."""

    scores: FloatArray
    guard_numbers: IntArray
    links: IntArray
    side_mask: BoolArray
    """By record: True if it was on the right side of that merge."""

    def compute_risk(self, scorer: PairScorer, clusters: IntArray) -> FloatArray:
        """Return a value for each of `clusters` that is higher for a less certain merge."""
        return _compute_merge_risk(scorer, self.scores[clusters], self.guard_numbers[clusters])


class AgglomerativeClusterer:
    """Records are numbered by position in `record_indices`, and a cluster by its first record."""

    def __init__(
        self,
        scorer: PairScorer,
        frame: Frame,
        comparison_vectors: ComparisonVectors,
        record_indices: IntArray,
        edges: ClusterEdges,
        record_constraints: RecordConstraints,
        must_link_sets: MustLinkSets,
    ) -> None:
        self.scorer = scorer
        self.frame = frame
        self.comparison_vectors = comparison_vectors
        self.record_indices = record_indices
        self.edges = edges
        self.record_constraints = record_constraints
        self.must_link_sets = must_link_sets
        record_count = len(record_indices)
        self.cluster_ids = np.arange(record_count, dtype=np.int32)
        self.members = GroupIndex(self.cluster_ids, group_count=record_count)
        self.must_link_ids = must_link_sets.set_ids.copy()
        self.weakest_merges = WeakestMerges(
            np.full(record_count, CERTAIN_SCORE),
            np.zeros(record_count, np.uint8),
            np.zeros((2, record_count), np.int32),
            np.zeros(record_count, bool),
        )
        claim_masters(record_constraints.master_codes, self.must_link_ids, edges)
        edges.cannot_link[:] = self._mark_cannot_linked(edges.cluster_pairs)

    def score_clusters(self, cluster_pairs: IntArray, links: IntArray) -> Evidence:
        """Return the pooled evidence for `cluster_pairs`, whose best record pairs are `links`."""
        return score_cluster_pairs(
            self.scorer,
            self.comparison_vectors,
            self.record_indices,
            self.members,
            cluster_pairs,
            links,
        )

    def agglomerate(self) -> None:
        """Merge reciprocal best matches in rounds, until no edge is eligible."""
        self._merge_exact_duplicates()
        has_merged = False
        while True:
            check_cancellation()
            # Weak links are numerous and seldom merge, so they are rescored last.
            self._rescore_stale_edges(self.edges.max_link_scores >= self.scorer.thresholds.match)
            mergeable_mask = self.mark_mergeable_edges(self.edges) & ~self.edges.stale
            eligible_mask = (
                mergeable_mask
                & ~self.edges.ambiguous
                & ~self.record_constraints.have_different_previous_clusters(
                    *self.edges.cluster_pairs
                )
            )
            if eligible_mask.any():
                selected_edges = self._select_reciprocal_best(np.flatnonzero(eligible_mask))
                ambiguous_mask = self._flag_ambiguous_edges(selected_edges, mergeable_mask)
                selected_edges = self._enforce_cannot_links(selected_edges[~ambiguous_mask])
                self._merge_edges(selected_edges)
                has_merged |= bool(len(selected_edges))
            elif self.edges.stale.any():
                self._rescore_stale_edges()
            elif has_merged and self.edges.ambiguous.any():
                # A competing cluster may have merged since, which can resolve a tie.
                self.edges.ambiguous[:], has_merged = False, False
            else:
                return

    def _merge_exact_duplicates(self) -> None:
        """Merge identical, unconstrained records in one step, which saves many rounds."""
        edges, frame = self.edges, self.frame
        previous_ids = self.record_constraints.previous_cluster_ids
        left_indices, right_indices = edges.links
        unconstrained_mask = self.must_link_ids < 0
        unconstrained_mask &= frame.duplicate_free_source_ids[self.record_indices] < 0
        duplicate_mask = np.equal(*frame.fingerprints[self.record_indices[edges.links]])
        duplicate_mask &= unconstrained_mask[left_indices] & unconstrained_mask[right_indices]
        duplicate_mask &= self.mark_mergeable_edges(edges) & (edges.guard_numbers == 0)
        duplicate_mask &= previous_ids[left_indices] == previous_ids[right_indices]
        duplicate_edges = edges.take(duplicate_mask)
        roots = find_connected_components(len(self.cluster_ids), *duplicate_edges.links)
        # The first edge of each cluster is recorded as its weakest merge.
        first_indices = np.unique(roots[duplicate_edges.links[0]], return_index=True)[1]
        first_edges = duplicate_edges.take(first_indices)
        clusters = roots[first_edges.links[0]]
        self.weakest_merges.scores[clusters] = first_edges.scores
        self.weakest_merges.links[:, clusters] = first_edges.links
        non_roots = np.flatnonzero(roots != self.cluster_ids)
        self.merge_clusters(roots[non_roots], non_roots)
        self.weakest_merges.side_mask[first_edges.links[1]] = True

    def mark_mergeable_edges(self, edges: ClusterEdges) -> BoolArray:
        """Mark the `edges` that scores and constraints allow, ignoring competing edges."""
        constraints, cluster_pairs = self.record_constraints, edges.cluster_pairs
        match_mask = mark_matches(self.scorer, edges.scores, edges.guard_numbers)
        match_mask &= ~constraints.have_conflict(*cluster_pairs)
        forced_mask = (
            constraints.share_previous_cluster(*cluster_pairs)
            if constraints.is_pinned
            else constraints.share_imported_cluster(*cluster_pairs)
        )
        forbidden_mask = edges.cannot_link | constraints.have_different_masters(*cluster_pairs)
        return (match_mask | forced_mask) & ~forbidden_mask

    def _rescore_stale_edges(self, edge_mask: BoolArray | bool = True) -> None:
        edges = self.edges
        stale_edges = np.flatnonzero(edges.stale & edge_mask)
        if not len(stale_edges):
            return
        evidence = self.score_clusters(
            edges.cluster_pairs[:, stale_edges], edges.links[:, stale_edges]
        )
        edges.scores[stale_edges] = evidence.scores
        edges.guard_numbers[stale_edges] = evidence.guards
        edges.stale[stale_edges] = False
        edges.cannot_link[stale_edges] = self._mark_cannot_linked(
            edges.cluster_pairs[:, stale_edges]
        )

    def _mark_cannot_linked(self, cluster_pairs: IntArray) -> BoolArray:
        relations = self.must_link_sets.classify_pairs(*self.must_link_ids[cluster_pairs])
        return relations != UNCONSTRAINED

    def _select_reciprocal_best(self, edge_indices: IntArray) -> IntArray:
        """Return those of `edge_indices` that have the top priority at both of their clusters."""
        cluster_pairs = self.edges.cluster_pairs[:, edge_indices]
        # Existing entities form again before new records join them.
        existing_mask = self.record_constraints.share_previous_cluster(*cluster_pairs)
        scores = self.edges.scores[edge_indices] + _EXISTING_ENTITY_PRIORITY * existing_mask
        tie_breaks = hash_integers(pack_pairs(*self.record_indices[cluster_pairs])) >> _HASH_SHIFT
        priorities = (scores * SCORE_STEPS_PER_BIT).astype(np.int64) << _TIE_BREAK_BITS
        priorities |= tie_breaks.view(np.int64)
        max_priorities = np.full(len(self.cluster_ids), np.iinfo(np.int64).min)
        np.maximum.at(max_priorities, cluster_pairs.ravel(), np.tile(priorities, 2))
        return edge_indices[(max_priorities[cluster_pairs] == priorities).all(axis=0)]

    def _flag_ambiguous_edges(
        self, selected_edges: IntArray, mergeable_mask: BoolArray
    ) -> BoolArray:
        """Set `ambiguous` on tied edges, and return its value for `selected_edges`.

        A selected edge joins a centre cluster to its partner. It is tied if another mergeable edge
        of about the same score joins the centre to a competitor that is distinct from the partner.
        """
        edges, sizes = self.edges, self.members.sizes
        existing_mask = self.record_constraints.share_previous_cluster(
            *edges.cluster_pairs[:, selected_edges]
        )
        new_edges = selected_edges[~existing_mask]
        edge_by_cluster = np.full(len(self.cluster_ids), -1)
        edge_by_cluster[edges.cluster_pairs[:, new_edges]] = new_edges
        competing_mask = mergeable_mask.copy()
        competing_mask[selected_edges] = False
        competing_edges = np.flatnonzero(competing_mask)
        sides, positions = np.nonzero(
            edge_by_cluster.take(edges.cluster_pairs.take(competing_edges, axis=1)) >= 0
        )
        competing_edges = competing_edges[positions]
        centres = edges.cluster_pairs[sides, competing_edges]
        competitors = edges.cluster_pairs[1 - sides, competing_edges]
        best_edges = edge_by_cluster[centres]
        partners = edges.cluster_pairs[:, best_edges].sum(axis=0) - centres

        competing_scores = edges.scores[competing_edges]
        max_sizes = MAX_AMBIGUOUS_SIZE_RATIO * np.minimum(sizes[partners], sizes[competitors])
        two_masters_mask = self.record_constraints.have_different_masters(partners, competitors)
        tie_margins = np.where(two_masters_mask, MASTER_TIE_MARGIN, TIE_MARGIN)
        tie_margins *= self.scorer.thresholds.tie_scale
        tied_mask = competing_scores >= edges.scores[best_edges] - tie_margins
        ties = np.flatnonzero(tied_mask & ((sizes[centres] <= max_sizes) | two_masters_mask))
        ties = ties[np.lexsort((competitors[ties], -competing_scores[ties], centres[ties]))]
        ties = ties[rank_within_runs(centres[ties]) < MAX_COMPETING_CLUSTERS]
        # Several list records may match one master record, even with no field in common.
        has_master = self.record_constraints.master_codes[centres[ties]] >= 0
        tied_pairs = np.stack([partners[ties], competitors[ties]])
        ties = ties[self._mark_distinct_pairs(tied_pairs, by_score_mask=~has_master)]
        edges.ambiguous[best_edges[ties]] = edges.ambiguous[competing_edges[ties]] = True
        return edges.ambiguous[selected_edges]

    def _mark_distinct_pairs(self, cluster_pairs: IntArray, by_score_mask: BoolArray) -> BoolArray:
        """Mark the pairs that a guard, a constraint or, in `by_score_mask`, a score separates."""
        if not cluster_pairs.shape[1]:
            return np.zeros(0, bool)
        edges = self.edges
        queried_mask = np.zeros(len(self.cluster_ids), bool)
        queried_mask[cluster_pairs] = True
        scored_edges = np.flatnonzero(queried_mask.take(edges.cluster_pairs[0]) & ~edges.stale)
        scored_pairs = pack_pairs(*edges.cluster_pairs[:, scored_edges])
        order = np.argsort(scored_pairs)
        positions = find_indices(scored_pairs[order], pack_pairs(*cluster_pairs))
        edge_indices = take_or_default(scored_edges[order], positions)
        unscored_mask = positions < 0
        scores, guard_numbers = edges.scores[edge_indices], edges.guard_numbers[edge_indices]
        unscored_pairs = cluster_pairs[:, unscored_mask]
        # A cluster id is the index of its first record, so the pairs also serve as links.
        evidence = self.score_clusters(unscored_pairs, links=unscored_pairs)
        scores[unscored_mask], guard_numbers[unscored_mask] = evidence.scores, evidence.guards
        thresholds = self.scorer.thresholds
        distinct_mask = by_score_mask & (scores < thresholds.plausible - thresholds.distinct_margin)
        distinct_mask |= self.scorer.guards.effects[guard_numbers] == EFFECT_SEPARATE
        distinct_mask |= self.record_constraints.have_conflict(*cluster_pairs)
        distinct_mask |= self._mark_cannot_linked(cluster_pairs)
        return distinct_mask & ~self._mark_must_linked(cluster_pairs)

    def _mark_must_linked(self, cluster_pairs: IntArray) -> BoolArray:
        left_roots, right_roots = (
            self.must_link_sets.find_roots(self.must_link_ids[side]) for side in cluster_pairs
        )
        return (left_roots >= 0) & (left_roots == right_roots)

    def _enforce_cannot_links(self, selected_edges: IntArray) -> IntArray:
        """Return the `selected_edges` that no decision forbids, and unite their must-link sets.

        Constrained edges are processed singly, best first, as each union can forbid a later one.
        """
        edges = self.edges
        constrained_edges = selected_edges[
            (self.must_link_ids[edges.cluster_pairs[:, selected_edges]] >= 0).all(axis=0)
        ]
        constrained_edges = constrained_edges[
            np.lexsort(
                (
                    pack_pairs(*edges.cluster_pairs[:, constrained_edges]),
                    -edges.scores[constrained_edges],
                )
            )
        ]
        must_linked_edges = constrained_edges[
            self._mark_must_linked(edges.cluster_pairs[:, constrained_edges])
        ]
        edges.scores[must_linked_edges], edges.guard_numbers[must_linked_edges] = CERTAIN_SCORE, 0
        edges.cannot_link[constrained_edges] = [
            not self.must_link_sets.try_union(*pair)
            for pair in self.must_link_ids[edges.cluster_pairs[:, constrained_edges]].T.tolist()
        ]
        return selected_edges[~edges.cannot_link[selected_edges]]

    def _merge_edges(self, selected_edges: IntArray) -> None:
        """Merge the clusters of `selected_edges`, and update `weakest_merges`."""
        merged_edges, weakest_merges = self.edges.take(selected_edges), self.weakest_merges
        left_clusters = merged_edges.cluster_pairs.min(axis=0)
        right_clusters = merged_edges.cluster_pairs.max(axis=0)
        risk = _compute_merge_risk(self.scorer, merged_edges.scores, merged_edges.guard_numbers)
        is_weakest = risk >= np.maximum(
            weakest_merges.compute_risk(self.scorer, left_clusters),
            weakest_merges.compute_risk(self.scorer, right_clusters),
        )
        # Where the new merge is the weakest, it replaces the entries of both clusters, so that
        # `merge_clusters` retains it.
        merge_sides = np.full(len(self.cluster_ids), -1, np.int8)
        merge_sides[left_clusters[is_weakest]], merge_sides[right_clusters[is_weakest]] = 0, 1
        record_sides = merge_sides.take(self.cluster_ids)
        weakest_merges.side_mask &= record_sides < 0
        weakest_merges.side_mask |= record_sides == 1
        for clusters in left_clusters[is_weakest], right_clusters[is_weakest]:
            weakest_merges.scores[clusters] = merged_edges.scores[is_weakest]
            weakest_merges.guard_numbers[clusters] = merged_edges.guard_numbers[is_weakest]
            weakest_merges.links[:, clusters] = merged_edges.links[:, is_weakest]
        self.merge_clusters(left_clusters, right_clusters, preserve_sides_mask=merge_sides >= 0)

    def merge_clusters(
        self,
        left_clusters: IntArray,
        right_clusters: IntArray,
        preserve_sides_mask: BoolArray | None = None,
    ) -> None:
        """Merge each of `right_clusters` into the corresponding one of `left_clusters`.

        The result inherits the riskiest weakest merge. `side_mask` is cleared in the other merged
        clusters, except those in `preserve_sides_mask`.
        """
        weakest_merges, record_count = self.weakest_merges, len(self.cluster_ids)
        new_cluster_ids = np.arange(record_count, dtype=np.int32)
        new_cluster_ids[right_clusters] = left_clusters
        grown_mask = np.zeros(record_count, bool)
        grown_mask[left_clusters] = True
        merged_clusters = np.concatenate([np.flatnonzero(grown_mask), right_clusters])
        priorities = weakest_merges.compute_risk(self.scorer, merged_clusters) * SCORE_STEPS_PER_BIT
        riskiest = argmax_by_group(new_cluster_ids[merged_clusters], priorities, record_count)
        weakest_clusters = merged_clusters[riskiest[left_clusters]]
        superseded_mask = np.zeros(record_count, bool)
        superseded_mask[merged_clusters], superseded_mask[weakest_clusters] = True, False
        if preserve_sides_mask is not None:
            superseded_mask &= ~preserve_sides_mask
        weakest_merges.side_mask &= ~superseded_mask.take(self.cluster_ids)
        weakest_merges.scores[left_clusters] = weakest_merges.scores[weakest_clusters]
        weakest_merges.guard_numbers[left_clusters] = weakest_merges.guard_numbers[weakest_clusters]
        weakest_merges.links[:, left_clusters] = weakest_merges.links[:, weakest_clusters]
        np.maximum.at(self.must_link_ids, left_clusters, self.must_link_ids[right_clusters])
        self.record_constraints.merge_clusters(left_clusters, right_clusters)
        self.cluster_ids = new_cluster_ids.take(self.cluster_ids)
        self.members = GroupIndex(self.cluster_ids, group_count=record_count)
        self.edges = self.edges.contract_clusters(new_cluster_ids, grown_mask)

    def apply_must_links(self) -> None:
        """Merge the whole clusters that contain must-linked records."""
        clusters = np.flatnonzero((self.members.sizes > 0) & (self.must_link_ids >= 0))
        labels = label_must_linked_clusters(
            self.must_link_sets.find_roots(self.must_link_ids[clusters]),
            self.record_constraints.master_codes[clusters],
        )
        _, first_indices, inverse = np.unique(labels, return_index=True, return_inverse=True)
        new_cluster_ids = clusters[first_indices][inverse]
        self.merge_clusters(
            new_cluster_ids[new_cluster_ids != clusters], clusters[new_cluster_ids != clusters]
        )
        self._rescore_stale_edges()
