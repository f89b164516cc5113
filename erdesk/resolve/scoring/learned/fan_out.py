"""Limits how far the learned model extrapolates from answers to crowded parts of the table.

A record's fan-out is the number of other unsupervised groups that learned links connect it to.
Many unrelated records can share a generic or misread value, and answers on ordinary pairs say
nothing about those. Links beyond the fan-out that answers have confirmed are therefore penalised.
"""

from typing import NamedTuple

import numpy as np

from erdesk.common.array_types import FloatArray, IntArray
from erdesk.common.arrays import find_connected_components, sort_unique, unpack_pairs

MIN_CONFIRMED_FAN_OUT = 3
"""The fan-out that needs no confirmation."""
FAN_OUT_TOLERANCE = 2
"""A keep verdict confirms this multiple of its own fan-out."""
MIN_CONFIRMING_PAIRS = 2
FAN_OUT_PENALTY = 2.0
"""The log odds that each doubling beyond the confirmed fan-out costs."""


class FanOut(NamedTuple):
    """The unsupervised group and the fan-out of each record."""

    groups: IntArray
    counts: IntArray

    @classmethod
    def from_matches(cls, groups: IntArray, matching_pairs: IntArray) -> FanOut:
        left_groups, right_groups = map(groups.take, unpack_pairs(matching_pairs))
        components = find_connected_components(len(groups), left_groups, right_groups)
        group_counts = np.bincount(components[sort_unique(groups)], minlength=len(groups))
        return cls(groups, group_counts.astype(np.int32).take(components.take(groups)) - 1)

    def get_counts(self, pairs: IntArray) -> IntArray:
        """Return the larger fan-out of each pair's records, or 0 within an unsupervised group."""
        left_indices, right_indices = unpack_pairs(pairs)
        counts = np.maximum(self.counts.take(left_indices), self.counts.take(right_indices))
        return counts * (self.groups.take(left_indices) != self.groups.take(right_indices))

    def find_confirmed_count(self, kept_pairs: IntArray) -> int:
        """Return the fan-out that `kept_pairs` confirm. One mistaken answer confirms nothing."""
        counts = np.sort(self.get_counts(kept_pairs))[::-1][MIN_CONFIRMING_PAIRS - 1 :]
        return max(FAN_OUT_TOLERANCE * int(counts.max(initial=0)), MIN_CONFIRMED_FAN_OUT)

    def compute_penalties(self, pairs: IntArray, confirmed_count: int) -> FloatArray:
        """Return the log odds to subtract from each of `pairs`."""
        ratios = np.maximum(self.get_counts(pairs) / confirmed_count, 1, dtype=np.float32)
        return FAN_OUT_PENALTY * np.log2(ratios)
