"""A dictionary-encoded column, with cached value features and pairwise string comparisons.

`left_codes` and `right_codes` index the distinct values. `left_indices` and `right_indices` index
records.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import OSA, JaroWinkler
from rapidfuzz.fuzz import partial_ratio
from rapidfuzz.process import cpdist

from erdesk.columnar import strings
from erdesk.columnar.encoded_array import EncodedArray
from erdesk.common.array_types import BoolArray, FloatArray, IntArray
from erdesk.common.arrays import take_or_default

MIN_STRING_SIMILARITY = 0.8
MIN_PARTIAL_RATIO = 85
MIN_SHARED_LETTERS = 3
MIN_SUBSTRING_LENGTH = 4
_MAX_BIGRAMS_PER_EDIT = 3
MIN_PAIRS_FOR_COLUMN_FEATURES = 2_000
"""With fewer pairs, a feature is computed for their values only, not the whole column."""

_LETTER_BITS = (1 << (np.arange(256) % 32)).astype(np.uint64)


def _compute_signatures(values: pa.Array) -> IntArray:
    """Return a bit set per value: hashed letters in the low 32 bits, bigrams in the high."""
    signatures = []
    for batch in strings.iter_batches(values):
        data, offsets = strings.get_byte_buffers(batch)
        next_bytes = np.roll(data, -1)
        next_bytes[offsets[1:][offsets[1:] > 0] - 1] = 0
        bigram_bits = ((data * np.uint8(7) + next_bytes * np.uint8(11)) & 31) + 32
        bits = _LETTER_BITS.take(data) | (np.uint64(1) << bigram_bits)
        signatures.append(strings.reduce_runs(np.bitwise_or, bits, offsets))
    return np.concatenate(signatures)


class EncodedColumn:
    """One normalised part of all records.

    `codes[layer, record]` is an index into `values`, or -1. A record with several values uses
    several layers.
    """

    def __init__(self, codes: IntArray, values: pa.Array) -> None:
        self.codes = codes
        self.values = values
        self.usable_codes = codes
        """`codes`, with -1 for values that are excluded from matching."""
        self.filtered_mask: BoolArray = np.zeros(len(values), bool)
        self.entity_counts: FloatArray = np.zeros(0, np.float32)
        """The estimated number of distinct entities that have each value."""
        self.max_entity_counts: FloatArray | float = np.inf
        """An upper bound on `entity_counts`."""
        self._features: dict[object, Any] = {}
        self._feature_lock = threading.RLock()

    @cached_property
    def value_counts(self) -> IntArray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    @cached_property
    def total_entity_count(self) -> float:
        return float(self.entity_counts.sum(dtype=np.float64))

    @cached_property
    def ascii_values(self) -> pa.Array:
        return strings.transliterate_to_ascii(self.values)

    @cached_property
    def value_lengths(self) -> IntArray:
        return strings.get_byte_lengths(self.ascii_values)

    @property
    def first_codes(self) -> IntArray:
        return self.usable_codes[0]

    def compute_entity_counts(self, record_weights: FloatArray) -> None:
        """Sum `record_weights` per value, so that duplicates do not inflate its frequency."""
        counts = np.zeros(len(self.values) + 1)
        for codes in self.codes:
            counts += np.bincount(codes + 1, record_weights, len(counts))
        self.entity_counts = np.minimum(counts[1:], self.max_entity_counts).astype(np.float32)
        with suppress(AttributeError):
            del self.total_entity_count

    def exclude_values(self, value_mask: BoolArray) -> None:
        """Exclude the values selected by `value_mask` from blocking and comparison."""
        if value_mask.any():
            self.filtered_mask = self.filtered_mask | value_mask
            self.usable_codes = np.where(
                take_or_default(value_mask, self.codes, default=False), -1, self.usable_codes
            )

    def get_or_compute(self, key: object, compute: Callable[[], Any]) -> Any:
        """Return the cached result for `key`, calling `compute` once across all threads."""
        with self._feature_lock:
            if key not in self._features:
                self._features[key] = compute()
            return self._features[key]

    def evict_feature(self, key: object) -> None:
        self._features.pop(key, None)

    def get_feature(self, compute: Callable[[pa.Array], Any]) -> Any:
        """Return `compute(ascii_values)`, cached under `compute`."""
        return self.get_or_compute(compute, lambda: compute(self.ascii_values))

    def get_pair_features(
        self, compute: Callable[[pa.Array], Any], left_codes: IntArray, right_codes: IntArray
    ) -> tuple[Any, Any]:
        """Return the feature `compute` for each side. It must depend only on the value."""
        if (
            compute in self._features
            or len(left_codes) >= MIN_PAIRS_FOR_COLUMN_FEATURES
            or len(self.values) <= MIN_PAIRS_FOR_COLUMN_FEATURES
        ):
            table = self.get_feature(compute)
            if isinstance(table, np.ndarray):  # `take` is several times faster on 2-D arrays.
                return table.take(left_codes, axis=0), table.take(right_codes, axis=0)
            return table[left_codes], table[right_codes]
        table = compute(self.ascii_values.take(np.concatenate([left_codes, right_codes])))
        return table[: len(left_codes)], table[len(left_codes) :]

    def compute_blocking_codes(self, transform: Callable[[pa.Array], pa.Array]) -> IntArray:
        """Return codes shaped like `usable_codes`, for the values after `transform`."""
        return take_or_default(
            EncodedArray.from_cleaned(self.ascii_values, transform).codes, self.usable_codes
        )

    def have_equal_feature(
        self, transform: Callable[[pa.Array], IntArray], left_codes: IntArray, right_codes: IntArray
    ) -> BoolArray:
        left, right = self.get_pair_features(transform, left_codes, right_codes)
        return left == right

    def get_pair_lengths(
        self, left_codes: IntArray, right_codes: IntArray
    ) -> tuple[IntArray, IntArray]:
        return self.value_lengths.take(left_codes), self.value_lengths.take(right_codes)

    def compute_edit_distances(
        self, left_codes: IntArray, right_codes: IntArray, max_distance: int
    ) -> IntArray:
        """Return the OSA edit distance of each pair, capped at `max_distance + 1`."""
        is_unequal = left_codes != right_codes
        result = is_unequal * np.int8(max_distance + 1)
        if not is_unequal.any():
            return result
        left_lengths, right_lengths = self.get_pair_lengths(left_codes, right_codes)
        candidates = np.flatnonzero(
            (np.abs(left_lengths - right_lengths) <= max_distance) & is_unequal
        )
        # An edit removes at most one letter and three bigrams, which excludes most pairs.
        left, right = self.get_pair_features(
            _compute_signatures, left_codes[candidates], right_codes[candidates]
        )
        possible = np.ones(len(candidates), bool)
        for unshared_bits in left & ~right, right & ~left:
            unshared_counts = np.bitwise_count(unshared_bits.view(np.uint32))
            possible &= (unshared_counts[0::2] <= max_distance) & (
                unshared_counts[1::2] <= _MAX_BIGRAMS_PER_EDIT * max_distance
            )
        candidates = candidates.compress(possible)
        if len(candidates):
            result[candidates] = self._apply_scorer(
                left_codes[candidates], right_codes[candidates], OSA.distance, max_distance
            )
        return result

    def are_similar(self, left_codes: IntArray, right_codes: IntArray) -> BoolArray:
        """Return True where the Jaro-Winkler similarity reaches `MIN_STRING_SIMILARITY`."""
        left, right = (
            side.astype(np.uint32)
            for side in self.get_pair_features(_compute_signatures, left_codes, right_codes)
        )
        shared_counts = np.bitwise_count(left & right)
        candidates = np.flatnonzero(
            (shared_counts >= MIN_SHARED_LETTERS)
            & (2 * shared_counts >= np.bitwise_count(left | right))
        )
        result = np.zeros(len(left_codes), bool)
        if len(candidates):
            result[candidates] = (
                self._apply_scorer(
                    left_codes[candidates],
                    right_codes[candidates],
                    JaroWinkler.similarity,
                    MIN_STRING_SIMILARITY,
                )
                > 0
            )
        return result

    def are_fuzzy_substrings(
        self, left_codes: IntArray, right_codes: IntArray, min_ratio: int = MIN_PARTIAL_RATIO
    ) -> BoolArray:
        """Return True where the shorter value approximately occurs in the longer one."""
        if not len(left_codes):
            return np.zeros(0, bool)
        is_substring = self._apply_scorer(left_codes, right_codes, partial_ratio, min_ratio) > 0
        return is_substring & (
            np.minimum(*self.get_pair_lengths(left_codes, right_codes)) >= MIN_SUBSTRING_LENGTH
        )

    def _apply_scorer(
        self, left_codes: IntArray, right_codes: IntArray, scorer: Any, cutoff: float
    ) -> Any:
        batch_pairs = zip(
            *(
                strings.iter_batches(self.ascii_values.take(side))
                for side in (left_codes, right_codes)
            ),
            strict=True,
        )
        return np.concatenate(
            [
                cpdist(
                    left_batch.to_pylist(),
                    right_batch.to_pylist(),
                    scorer=scorer,
                    score_cutoff=cutoff,
                )
                for left_batch, right_batch in batch_pairs
            ]
        )

    def compute_levels(
        self,
        left_indices: IntArray,
        right_indices: IntArray,
        compare_unequal: Callable[[IntArray, IntArray], IntArray],
    ) -> IntArray:
        """Return each record pair's best level: 1 for equal values, else `compare_unequal`."""

        def compare_values(left_codes: IntArray, right_codes: IntArray) -> IntArray:
            result = np.ones(len(left_codes), np.uint8)
            unequal_indices = np.flatnonzero(left_codes != right_codes)
            if len(unequal_indices):
                # Each feature lookup would otherwise convert the codes again.
                result[unequal_indices] = compare_unequal(
                    left_codes[unequal_indices].astype(np.intp),
                    right_codes[unequal_indices].astype(np.intp),
                )
            return result

        return self.compute_best_levels(left_indices, right_indices, compare_values)

    def compute_best_levels(
        self,
        left_indices: IntArray,
        right_indices: IntArray,
        compare_values: Callable[[IntArray, IntArray], IntArray],
    ) -> IntArray:
        """Return the lowest level that `compare_values` gives any value pair; 0 if missing."""
        best_levels = np.zeros(len(left_indices), np.uint8)
        left_layers = self.usable_codes.take(left_indices, axis=1)
        if left_layers.max(initial=-1) < 0:
            return best_levels
        right_layers = self.usable_codes.take(right_indices, axis=1)
        for left_codes in left_layers:
            for right_codes in right_layers:
                present_indices = np.flatnonzero((left_codes | right_codes) >= 0)
                if len(present_indices):
                    layer_levels = compare_values(
                        left_codes[present_indices], right_codes[present_indices]
                    ).astype(np.uint8)
                    # Subtracting 1 wraps level 0 (missing) to 255, so any other level wins.
                    best_levels[present_indices] = (
                        np.minimum(best_levels[present_indices] - 1, layer_levels - 1) + 1
                    )
        return best_levels

    def select_value_pairs(
        self, left_indices: IntArray, right_indices: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Return a code pair per record pair: a shared value, or else their first values."""
        left_codes, right_codes = (
            self.first_codes.take(left_indices),
            self.first_codes.take(right_indices),
        )
        if len(self.usable_codes) > 1:
            left_layers = self.usable_codes.take(left_indices, axis=1)[::-1]
            right_layers = self.usable_codes.take(right_indices, axis=1)[::-1]
            for left in left_layers:
                left_codes = np.where((left >= 0) & (left_codes < 0), left, left_codes)
            for right in right_layers:
                right_codes = np.where((right >= 0) & (right_codes < 0), right, right_codes)
            for left in left_layers:
                shared = (left >= 0) & (left == right_layers).any(axis=0)
                left_codes, right_codes = (
                    np.where(shared, left, left_codes),
                    np.where(shared, left, right_codes),
                )
        return left_codes, right_codes
