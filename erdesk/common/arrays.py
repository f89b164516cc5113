"""Vectorised utilities for integer arrays."""

from collections.abc import Sequence

import numpy as np

from erdesk.common.array_types import BoolArray, FloatArray, HashArray, IntArray

_LOW_BITS = 32
_LOW_MASK = (1 << _LOW_BITS) - 1
_MAX_LABEL_RANGE_RATIO = 4
_MAX_COPIED_TABLE_RATIO = 4
GOLDEN_RATIO_MULTIPLIER = 0x9E3779B97F4A7C15
"""2**64 divided by the golden ratio, for multiplicative hashing."""


def pack_ordered(high: IntArray, low: IntArray | int) -> IntArray:
    """Return int64 keys that sort by `high`, then by `low`. `low` must be in [0, 2**32)."""
    return np.left_shift(high, _LOW_BITS, dtype=np.int64) | low


def unpack_high(keys: IntArray) -> IntArray:
    """Return the `high` argument of `pack_ordered` for each of `keys`."""
    return keys >> _LOW_BITS


def unpack_low(keys: IntArray) -> IntArray:
    """Return the `low` argument of `pack_ordered` for each of `keys`."""
    return keys & _LOW_MASK


def pack_pairs(left: IntArray, right: IntArray) -> IntArray:
    """Return a sortable int64 key for each unordered pair of `left` and `right`."""
    return pack_ordered(np.minimum(left, right), np.maximum(left, right))


def unpack_pairs(pairs: IntArray) -> tuple[IntArray, IntArray]:
    return unpack_high(pairs), unpack_low(pairs)


def mark_run_starts(sorted_values: np.ndarray) -> BoolArray:
    """Return True at the first element of each run of equal `sorted_values`."""
    start_mask = np.ones(len(sorted_values), bool)
    np.not_equal(sorted_values[1:], sorted_values[:-1], out=start_mask[1:])
    return start_mask


def sort_unique(numbers: IntArray) -> IntArray:
    sorted_values = np.sort(numbers)
    return sorted_values[mark_run_starts(sorted_values)]


def factorise_labels(labels: IntArray) -> tuple[IntArray, IntArray]:
    """Return dense codes for `labels` in order of appearance, and each code's first index."""
    first_indices = _find_first_occurrences(labels)
    distinct_indices = np.flatnonzero(first_indices == np.arange(len(labels), dtype=np.int32))
    codes = np.empty(len(labels), np.int32)
    codes[distinct_indices] = np.arange(len(distinct_indices), dtype=np.int32)
    return codes.take(first_indices), distinct_indices


def _find_first_occurrences(labels: IntArray) -> IntArray:
    """Return, for each of `labels`, the lowest index that has the same label."""
    count = len(labels)
    indices = np.arange(count, dtype=np.int32)
    if not count:
        return indices
    # Labels in a small range index the lookup table directly, which avoids a sort.
    if 0 <= labels.min() <= (max_label := int(labels.max())) < _MAX_LABEL_RANGE_RATIO * count:
        first_index_by_label = np.full(max_label + 1, count, np.int32)
        np.minimum.at(first_index_by_label, labels, indices)
        return first_index_by_label[labels]
    # Sorting hashes with the index in their low bits is several times faster than an argsort.
    index_mask = np.uint64((1 << count.bit_length()) - 1)
    keys = labels.astype(np.uint64)
    keys *= np.uint64(GOLDEN_RATIO_MULTIPLIER)
    keys &= ~index_mask
    keys |= np.arange(count, dtype=np.uint64)
    keys.sort()
    order = (keys & index_mask).view(np.int64)
    keys &= ~index_mask
    run_starts = np.flatnonzero(mark_run_starts(keys))
    indices[order] = np.repeat(order[run_starts], np.diff(run_starts, append=count))
    if len(collisions := np.flatnonzero(labels[indices] != labels)):
        _, first, inverse = np.unique(labels[collisions], return_index=True, return_inverse=True)
        indices[collisions] = collisions[first][inverse]
    return indices


def find_indices(sorted_values: IntArray, queries: IntArray) -> IntArray:
    """Return the index of each of `queries` in `sorted_values`, or -1 if it is absent."""
    if not len(sorted_values):
        return np.full(len(queries), -1)
    indices = np.minimum(np.searchsorted(sorted_values, queries), len(sorted_values) - 1)
    return np.where(sorted_values[indices] == queries, indices, -1)


def expand_runs(sizes: IntArray) -> tuple[IntArray, IntArray]:
    """Return (run index, position in run) for each element of consecutive runs of `sizes`."""
    runs = np.repeat(np.arange(len(sizes)), sizes)
    return runs, np.arange(len(runs)) - (np.cumsum(sizes) - sizes)[runs]


def rank_within_runs(sorted_values: np.ndarray) -> IntArray:
    """Return each element's zero-based position in its run of equal `sorted_values`."""
    indices = np.arange(len(sorted_values))
    return indices - np.maximum.accumulate(np.where(mark_run_starts(sorted_values), indices, 0))


def find_connected_components(node_count: int, left: IntArray, right: IntArray) -> IntArray:
    """Return the lowest node in each node's component, given edges from `left` to `right`."""
    roots = np.arange(node_count, dtype=np.int32)
    while len(left):
        np.minimum.at(roots, np.maximum(left, right), np.minimum(left, right).astype(np.int32))
        while not np.array_equal(grandparents := roots.take(roots), roots):
            roots = grandparents
        left, right = roots.take(left), roots.take(right)
        left, right = left[left != right], right[left != right]
    return roots


def argmax_by_group(
    groups: IntArray, priority: IntArray | FloatArray, group_count: int
) -> IntArray:
    """Return the index of each group's highest `priority`: the first on a tie, -1 if empty."""
    keys = pack_ordered(priority.astype(np.int64), _LOW_MASK - np.arange(len(groups)))
    max_keys = np.full(group_count, np.iinfo(np.int64).min)
    np.maximum.at(max_keys, groups, keys)
    return np.where(max_keys == np.iinfo(np.int64).min, -1, _LOW_MASK - unpack_low(max_keys))


def hash_columns(rows: Sequence[np.ndarray]) -> HashArray:
    """Return a hash of each column of the integer matrix `rows`."""
    hashes = np.zeros(len(rows[0]), np.uint64)
    for row in rows:
        hashes += row.astype(np.int64).view(np.uint64)
        hashes *= np.uint64(GOLDEN_RATIO_MULTIPLIER)
    return hashes


def take_or_default(table: np.ndarray, codes: IntArray, default: object = -1) -> np.ndarray:
    """Return `table[codes]`, with `default` where a code is -1."""
    if table.ndim == 1 and len(table) > _MAX_COPIED_TABLE_RATIO * np.size(codes) > 0:
        return np.where(np.less(codes, 0), np.array(default, table.dtype), table.take(codes))
    return np.concatenate([table, np.array([default], table.dtype)], axis=None).take(codes)
