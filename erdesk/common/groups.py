"""Vectorised grouping, joining and per-group selection."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.common import arrays
from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.group_index import GroupIndex

SortKey = IntArray | FloatArray | BoolArray
_SEARCH_SIDES: tuple[Literal["left"], Literal["right"]] = "left", "right"


class ContiguousGroups:
    """Consecutive groups: group `g` has the items from `offsets[g]` up to `offsets[g + 1]`."""

    def __init__(self, sizes: IntArray) -> None:
        self.sizes = sizes
        self.group_count = len(sizes)
        self.offsets: IntArray = np.concatenate([[0], np.cumsum(sizes)])

    @classmethod
    def from_labels(cls, labels: IntArray) -> tuple[Self, IntArray]:
        """Return the groups of dense `labels`, and the permutation that sorts items by group."""
        index = GroupIndex(labels)
        return cls(index.sizes), index.items

    @cached_property
    def group_ids(self) -> IntArray:
        return np.repeat(np.arange(self.group_count, dtype=np.int32), self.sizes)

    def get_item_indices(self, groups: IntArray) -> IntArray:
        """Return the concatenated item indices of `groups`."""
        run_indices, positions = arrays.expand_runs(self.sizes[groups])
        return self.offsets[groups][run_indices] + positions

    def sum_by_group(self, values: SortKey) -> FloatArray:
        return np.bincount(self.group_ids, values, self.group_count).astype(float, copy=False)

    def select_best(self, eligible: BoolArray, keys: Iterable[SortKey] = ()) -> IntArray:
        """Return each group's `eligible` item with the greatest `keys`, or -1 if it has none.

        Keys are compared lexicographically and consumed lazily. The first item wins a tie.
        """
        candidates = np.flatnonzero(eligible)
        winners = np.full(self.group_count, -1)
        keys = iter(keys)
        while len(candidates):
            group_ids = self.group_ids[candidates].astype(np.intp)
            is_first = arrays.mark_run_starts(group_ids)
            first_indices = np.flatnonzero(is_first)
            winners[group_ids[first_indices]] = candidates[first_indices]
            if len(first_indices) == len(candidates) or (key := next(keys, None)) is None:
                break
            # `maximum.at` is faster than `reduceat` on small groups, but only for numeric types.
            values = key[candidates].astype(np.promote_types(key.dtype, np.uint8), copy=False)
            maxima = np.empty(self.group_count, values.dtype)
            maxima[group_ids] = values
            np.maximum.at(maxima, group_ids, values)
            is_alone = is_first & np.append(is_first[1:], True)
            candidates = candidates[np.flatnonzero((values == maxima[group_ids]) & ~is_alone)]
        return winners

    def count_equal_codes(self, codes: IntArray) -> IntArray:
        """Return, for each item, the number of items in its group with the same code."""
        keys = arrays.pack_ordered(self.group_ids, codes + 1)
        order = np.argsort(keys, kind="stable")  # Nearly linear, since `keys` are sorted by group.
        run_ids = np.cumsum(arrays.mark_run_starts(keys[order]))
        counts = np.empty(len(keys), np.int64)
        counts[order] = np.bincount(run_ids)[run_ids]
        return counts

    def find_first_distinct(self, codes: IntArray, eligible: BoolArray) -> IntArray:
        """Return the sorted indices of the first `eligible` item per group and code."""
        items = np.flatnonzero(eligible)
        keys = arrays.pack_ordered(self.group_ids[items], codes[items] + 1)
        return items[arrays.factorise_labels(keys)[1]]

    def join_strings(self, cells: pa.Array, items: IntArray, separator: str) -> pa.Array:
        """Return one string per group: the `cells` of its `items`, joined by `separator`."""
        offsets = np.zeros(self.group_count + 1, np.int32)
        np.cumsum(np.bincount(self.group_ids[items], minlength=self.group_count), out=offsets[1:])
        return pc.binary_join(pa.ListArray.from_arrays(offsets, cells.take(items)), separator)


def factorise_rows(*columns: IntArray) -> IntArray:
    """Return a dense code per distinct row of `columns` (values >= -1), in order of appearance."""
    codes: IntArray = np.zeros(len(columns[0]), np.int64)
    code_range = 1
    for column in columns:
        column_range = int(column.max(initial=0)) + 2
        if code_range * column_range >= 2**63:
            codes, code_range = arrays.factorise_labels(codes)[0].astype(np.int64), len(codes)
        codes *= column_range
        codes += column
        codes += 1
        code_range *= column_range
    return arrays.factorise_labels(codes)[0].astype(np.int64)


def find_first_indices(labels: IntArray) -> IntArray:
    """Return the index of the first occurrence of each of the dense `labels`."""
    first_indices = np.empty(labels.max(initial=-1) + 1, np.int64)
    first_indices[labels[::-1]] = np.arange(len(labels))[::-1]
    return first_indices


def count_distinct_by_group(labels: IntArray, codes: IntArray, group_count: int) -> IntArray:
    """Return the number of distinct non-negative `codes` for each of `group_count` labels."""
    pairs = arrays.sort_unique(arrays.pack_ordered(labels, codes)[codes >= 0])
    return np.bincount(arrays.unpack_high(pairs), minlength=group_count)


def count_distinct_by_label(labels: IntArray, codes: IntArray) -> IntArray:
    """Return, for each item, the number of distinct non-negative `codes` with its label."""
    return count_distinct_by_group(labels, codes, labels.max(initial=-1) + 1)[labels]


def join_on_equality(
    left: IntArray, right: IntArray, max_matches: int | None = None
) -> tuple[IntArray, IntArray]:
    """Return the index pairs where `left` equals `right`, up to `max_matches` per left index."""
    order = np.argsort(right, kind="stable")
    first, last = (np.searchsorted(right[order], left, side) for side in _SEARCH_SIDES)
    run_indices, positions = arrays.expand_runs(np.minimum(last - first, max_matches or len(right)))
    return run_indices, order[first[run_indices] + positions]


def generate_group_pairs(labels: IntArray, max_group_size: int) -> tuple[IntArray, IntArray]:
    """Return all index pairs with equal dense `labels`, in groups up to `max_group_size`."""
    sizes = np.bincount(labels)[labels]
    items = np.flatnonzero((sizes > 1) & (sizes <= max_group_size))
    members = GroupIndex(labels[items], items).items
    later_counts = sizes[members] - 1 - arrays.rank_within_runs(labels[members])
    left, distances = arrays.expand_runs(later_counts)
    return members[left], members[left + distances + 1]


def generate_star_links(items: IntArray, labels: IntArray) -> tuple[IntArray, IntArray]:
    """Return links from each of `items` to the first item with the same dense label."""
    return items, items[find_first_indices(labels)[labels]]


def label_components(count: int, links: Iterable[tuple[IntArray, IntArray]]) -> IntArray:
    """Return a dense connected-component label for each of `count` items, given `links`."""
    empty = np.zeros(0, np.int64)
    left_items, right_items = (
        np.concatenate(side) for side in zip((empty, empty), *links, strict=True)
    )
    roots = arrays.find_connected_components(count, left_items, right_items)
    return (np.cumsum(roots == np.arange(count)) - 1)[roots]
