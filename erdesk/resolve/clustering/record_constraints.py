"""Constraints from record attributes, which forbid or force a merge regardless of its score."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from erdesk.columnar.frame import Frame
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.fields.presets import Guard
from erdesk.recipe.model import Recipe
from erdesk.resolve.preprocessing.comparison import encode_whole_field
from erdesk.resolve.preprocessing.normalisation import get_fields_by_name

MUST_AGREE = Guard(
    "must_agree", "a difference in a field that the recipe says must agree", "separates"
)
DUPLICATE_FREE = Guard("duplicate_free", "both from a source that holds no duplicates", "separates")
MASTER = Guard("master", "two rows of the master, which is not deduplicated", "separates")
_BITS_PER_BYTE = 8


@dataclass(frozen=True)
class RecordConstraints:
    """The last axis of each array runs over records. A cluster uses its first record's entry."""

    must_agree_codes: IntArray
    """A row for each field that must agree."""
    source_bitmasks: IntArray
    """A bit for each duplicate-free source."""
    previous_cluster_ids: IntArray
    """The entity of the previous run, or -1. Only a decision merges two such entities."""
    imported_mask: BoolArray
    """True if the previous cluster is an imported group or master id. Only a decision splits it."""
    master_codes: IntArray
    """The index of the master record that a cluster has or is must-linked to, or -1."""
    is_pinned: bool = False
    """True if every record has a previous cluster, and only a decision splits one."""

    @classmethod
    def from_frame(
        cls,
        frame: Frame,
        recipe: Recipe,
        previous_cluster_ids: IntArray | None,
        imported_cluster_ids: IntArray | None,
    ) -> Self:
        fields = get_fields_by_name(recipe)
        must_agree_codes = [
            encode_whole_field(frame, fields[name][1])
            for name in recipe.matching.must_agree
            if name in fields
        ]
        source_ids = frame.duplicate_free_source_ids
        byte_count = int(source_ids.max(initial=-1)) // _BITS_PER_BYTE + 1
        source_bitmasks = np.zeros((byte_count, frame.row_count), np.uint8)
        duplicate_free_indices = np.flatnonzero(source_ids >= 0)
        byte_indices, bit_indices = np.divmod(source_ids[duplicate_free_indices], _BITS_PER_BYTE)
        source_bitmasks[byte_indices, duplicate_free_indices] = 1 << bit_indices
        previous_cluster_ids = (
            np.full(frame.row_count, -1, np.int32)
            if previous_cluster_ids is None
            else previous_cluster_ids
        )
        imported_mask = (
            np.zeros(frame.row_count, bool)
            if imported_cluster_ids is None
            else imported_cluster_ids >= 0
        )
        if imported_cluster_ids is not None:
            # Records previously merged with an imported cluster take its id. Imported ids are
            # offset by the record count, so that they differ from previous ids.
            relabelled_ids = np.arange(frame.row_count + 1, dtype=np.int32)
            relabelled_ids[previous_cluster_ids[imported_mask]] = (
                frame.row_count + imported_cluster_ids[imported_mask]
            )
            kept_ids = relabelled_ids[previous_cluster_ids]
            kept_ids[previous_cluster_ids < 0] = -1
            imported_ids = frame.row_count + imported_cluster_ids
            previous_cluster_ids = np.where(imported_mask, imported_ids, kept_ids)
        return cls(
            np.array(must_agree_codes, np.int32).reshape(-1, frame.row_count),
            source_bitmasks,
            previous_cluster_ids,
            imported_mask,
            np.where(frame.master_mask, np.arange(frame.row_count, dtype=np.int32), -1),
        )

    def take(self, indices: IntArray) -> RecordConstraints:
        *arrays, is_pinned = vars(self).values()
        return replace(
            RecordConstraints(*(array.take(indices, axis=-1) for array in arrays)),
            is_pinned=is_pinned,
        )

    def pin_clusters(self, cluster_ids: IntArray) -> RecordConstraints:
        """Return constraints under which only a decision merges or splits `cluster_ids`."""
        return replace(self, previous_cluster_ids=cluster_ids, is_pinned=True)

    def violate_must_agree(self, left_clusters: IntArray, right_clusters: IntArray) -> BoolArray:
        codes = self.must_agree_codes
        return _mark_different_codes(codes, left_clusters, right_clusters).any(axis=0)

    def share_duplicate_free_source(
        self, left_clusters: IntArray, right_clusters: IntArray
    ) -> BoolArray:
        return (
            np.bitwise_or.reduce(
                self.source_bitmasks[:, left_clusters] & self.source_bitmasks[:, right_clusters],
                axis=0,
            )
            > 0
        )

    def have_different_masters(
        self, left_clusters: IntArray, right_clusters: IntArray
    ) -> BoolArray:
        return _mark_different_codes(self.master_codes, left_clusters, right_clusters)

    def find_violated_guards(
        self, left_indices: IntArray, right_indices: IntArray, offsets: IntArray
    ) -> list[Guard | None]:
        """Return the guard of a violated constraint for each run of pairs, from `offsets` on."""
        guards: list[Guard | None] = [None] * len(offsets)
        for guard, mark_violations in (  # In ascending order of precedence.
            (DUPLICATE_FREE, self.share_duplicate_free_source),
            (MASTER, self.have_different_masters),
            (MUST_AGREE, self.violate_must_agree),
        ):
            violation_mask = mark_violations(left_indices, right_indices)
            for index in np.flatnonzero(np.logical_or.reduceat(violation_mask, offsets)):
                guards[index] = guard
        return guards

    def have_conflict(self, left_clusters: IntArray, right_clusters: IntArray) -> BoolArray:
        """Mark the cluster pairs that a must-agree field or a duplicate-free source separates."""
        return self.violate_must_agree(
            left_clusters, right_clusters
        ) | self.share_duplicate_free_source(left_clusters, right_clusters)

    def share_previous_cluster(
        self, left_clusters: IntArray, right_clusters: IntArray
    ) -> BoolArray:
        left_ids = self.previous_cluster_ids.take(left_clusters)
        return (left_ids >= 0) & (left_ids == self.previous_cluster_ids.take(right_clusters))

    def have_different_previous_clusters(
        self, left_clusters: IntArray, right_clusters: IntArray
    ) -> BoolArray:
        return _mark_different_codes(self.previous_cluster_ids, left_clusters, right_clusters)

    def share_imported_cluster(
        self, left_clusters: IntArray, right_clusters: IntArray
    ) -> BoolArray:
        if not self.imported_mask.any():
            return np.zeros(np.shape(left_clusters), bool)
        return (
            self.share_previous_cluster(left_clusters, right_clusters)
            & self.imported_mask[left_clusters]
            & self.imported_mask[right_clusters]
        )

    def merge_clusters(self, left_clusters: IntArray, right_clusters: IntArray) -> None:
        """Combine the entries of `right_clusters` into those of `left_clusters`, in place."""
        for row in (
            *self.must_agree_codes,
            self.previous_cluster_ids,
            self.imported_mask,
            self.master_codes,
        ):
            np.maximum.at(row, left_clusters, row[right_clusters])
        for row in self.source_bitmasks:
            np.bitwise_or.at(row, left_clusters, row[right_clusters])


def _mark_different_codes(
    codes: IntArray, left_clusters: IntArray, right_clusters: IntArray
) -> BoolArray:
    """Mark the pairs whose `codes`, along the last axis, are both present and unequal."""
    left_codes, right_codes = (
        codes.take(left_clusters, axis=-1),
        codes.take(right_clusters, axis=-1),
    )
    return ((left_codes | right_codes) >= 0) & (left_codes != right_codes)
