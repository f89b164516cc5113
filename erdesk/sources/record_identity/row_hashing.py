"""Hashes of cells and rows. Refs derive from them, so they must be equal on every platform."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from erdesk.common.array_types import BoolArray, HashArray, IntArray
from erdesk.common.hashing import hash_strings

_OCCURRENCE_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)


@cache
def hash_name(name: str) -> np.uint64:
    return hash_strings(pa.array([name], pa.string()))[0]


def salt_with_column(hashes: HashArray, name: str) -> HashArray:
    """Return cell `hashes` salted with the column `name`, for summing by row. Blanks stay 0."""
    return hashes * (hash_name(name.casefold()) | np.uint64(1))


def hash_rows(columns: Sequence[pa.Array], names: Sequence[str]) -> HashArray:
    """Return one hash per row, independent of the order of `columns`."""
    total = np.zeros(len(columns[0]), np.uint64)
    for cells, name in zip(columns, names, strict=True):
        total += salt_with_column(hash_strings(cells), name)
    return total


def concatenate_hashes(arrays: Iterable[HashArray]) -> HashArray:
    return np.concatenate([np.zeros(0, np.uint64), *arrays])


def mark_duplicates(values: IntArray) -> BoolArray:
    """Mark the `values` that occur more than once."""
    sorted_values = np.sort(values)
    return is_in_sorted(values, sorted_values[1:][sorted_values[1:] == sorted_values[:-1]])


def is_in_sorted(values: IntArray, sorted_values: IntArray) -> BoolArray:
    """Mark the `values` that occur in `sorted_values`."""
    present_mask = np.zeros(len(values), np.bool_)
    if len(sorted_values):
        order = np.argsort(values)  # Searching in order stays within the processor's cache.
        sorted_queries = values[order]
        present_mask[order] = (
            sorted_values.take(np.searchsorted(sorted_values, sorted_queries), mode="clip")
            == sorted_queries
        )
    return present_mask


def number_occurrences(values: IntArray) -> IntArray:
    """Return, for each of `values`, how many equal values precede it."""
    occurrence_numbers = np.zeros(len(values), np.int64)
    indices = np.flatnonzero(mark_duplicates(values))
    indices = indices[np.argsort(values[indices], kind="stable")]
    sorted_values = values[indices]
    occurrence_numbers[indices] = np.arange(len(indices)) - np.searchsorted(
        sorted_values, sorted_values
    )
    return occurrence_numbers


def find_equal_pairs(
    left_hashes: HashArray, right_hashes: HashArray, max_occurrences: int = 1
) -> tuple[IntArray, IntArray]:
    """Return (left indices, right indices) of all pairs of equal non-zero hashes.

    A hash that occurs more than `max_occurrences` times on either side is skipped.
    """
    left_order, right_order = np.argsort(left_hashes), np.argsort(right_hashes)
    sorted_left, sorted_right = left_hashes[left_order], right_hashes[right_order]
    starts = np.searchsorted(sorted_right, sorted_left)
    counts = np.searchsorted(sorted_right, sorted_left, "right") - starts
    left_counts = np.searchsorted(sorted_left, sorted_left, "right") - np.searchsorted(
        sorted_left, sorted_left
    )
    counts[(counts > max_occurrences) | (left_counts > max_occurrences) | (sorted_left == 0)] = 0
    offsets = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(left_order, counts), right_order[np.repeat(starts, counts) + offsets]


def pair_by_occurrence(
    left_hashes: HashArray, right_hashes: HashArray
) -> tuple[IntArray, IntArray]:
    """Return index pairs that match the nth occurrence of a hash on the left and on the right."""
    left_numbered, right_numbered = (
        np.where(
            hashes == 0,
            hashes,
            hashes + number_occurrences(hashes).view(np.uint64) * _OCCURRENCE_MULTIPLIER,
        )
        for hashes in (left_hashes, right_hashes)
    )
    return find_equal_pairs(left_numbered, right_numbered)
