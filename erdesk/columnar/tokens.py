"""A tokenised string column, on which a rule is evaluated once per distinct token."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.common.array_types import BoolArray, HashArray, IntArray
from erdesk.common.arrays import mark_run_starts


@dataclass(frozen=True)
class Tokens:
    """The tokens of all rows, in order. `codes`, `row_indices` and masks have one per token."""

    vocabulary: pa.Array
    codes: IntArray
    row_indices: IntArray
    row_count: int

    @classmethod
    def from_strings(cls, folded: pa.Array) -> Self:
        lists = pc.split_pattern(folded, " ")
        encoded = lists.flatten().dictionary_encode()
        codes = encoded.indices.to_numpy()
        rows = pc.list_parent_indices(lists).to_numpy()
        indices = np.flatnonzero((strings.get_byte_lengths(encoded.dictionary) > 0).take(codes))
        return cls(encoded.dictionary, codes.take(indices), rows.take(indices), len(folded))

    @cached_property
    def start_mask(self) -> BoolArray:
        return np.diff(self.row_indices, prepend=-1) != 0

    @cached_property
    def _row_starts(self) -> IntArray:
        """For each token, the index of the first token in its row."""
        return np.maximum.accumulate(np.arange(len(self.codes)) * self.start_mask)

    def mark_where(self, predicate: Callable[[pa.Array], BoolArray]) -> BoolArray:
        if not (vocabulary_mask := predicate(self.vocabulary)).any():
            return np.zeros(len(self.codes), bool)
        return vocabulary_mask.take(self.codes)

    def is_in(self, words: Iterable[str]) -> BoolArray:
        return self.mark_where(lambda vocabulary: strings.is_in(vocabulary, words))

    def match_regex(self, pattern: str) -> BoolArray:
        return self.mark_where(lambda vocabulary: strings.match_regex(vocabulary, pattern))

    def map_vocabulary(self, transform: Callable[[pa.Array], pa.Array]) -> Self:
        return replace(self, vocabulary=transform(self.vocabulary))

    def replace_tokens(self, replacements: Mapping[str, str]) -> Self:
        indices = pc.index_in(self.vocabulary, strings.to_string_array(replacements))
        return self.map_vocabulary(
            lambda vocabulary: pc.coalesce(
                strings.to_string_array(replacements.values()).take(indices), vocabulary
            )
        )

    def count_in_row(self, mask: BoolArray) -> IntArray:
        """Return, for each token, the number of tokens in its row that `mask` selects."""
        if not mask.any():
            return np.zeros(len(mask), np.int64)
        selected_rows = self.row_indices.take(np.flatnonzero(mask))
        return np.bincount(selected_rows, minlength=self.row_count).take(self.row_indices)

    def count_before(self, mask: BoolArray) -> IntArray:
        """Return, for each token, the number of earlier tokens in its row that `mask` selects."""
        if not mask.any():
            return np.zeros(len(mask), np.int32)
        total = np.cumsum(mask, dtype=np.int32) - mask
        return total - total.take(self._row_starts)

    def mark_first(self, mask: BoolArray) -> BoolArray:
        return self._mark_first_selected(np.flatnonzero(mask))

    def mark_last(self, mask: BoolArray) -> BoolArray:
        return self._mark_first_selected(np.flatnonzero(mask)[::-1])

    def _mark_first_selected(self, indices: IntArray) -> BoolArray:
        """Mark the token of each row that comes first in the monotonic `indices`."""
        mask = np.zeros(len(self.codes), bool)
        mask[indices[mark_run_starts(self.row_indices.take(indices))]] = True
        return mask

    def mark_following(self, mask: BoolArray) -> BoolArray:
        """Return True for each token directly after one that `mask` selects, in the same row."""
        return np.roll(mask, 1) & ~self.start_mask

    def mark_preceding(self, mask: BoolArray) -> BoolArray:
        """Return True for each token directly before one that `mask` selects, in the same row."""
        return np.roll(mask & ~self.start_mask, -1)

    def invert_unless_all(self, noise_mask: BoolArray) -> BoolArray:
        """Return `~noise_mask`, but select every token of a row that would otherwise be empty."""
        return ~noise_mask | (self.count_in_row(~noise_mask) == 0)

    def join_tokens(self, mask: BoolArray | None = None, separator: str = " ") -> pa.Array:
        """Return one string per row: the tokens that `mask` selects, joined by `separator`."""
        codes, rows = self.codes, self.row_indices
        if mask is not None:
            indices = np.flatnonzero(mask)
            codes, rows = codes.take(indices), rows.take(indices)
        offsets = np.zeros(self.row_count + 1, np.int32)
        np.cumsum(np.bincount(rows, minlength=self.row_count), out=offsets[1:])
        lists = pa.ListArray.from_arrays(offsets, self.vocabulary.take(codes))
        return pc.binary_join(lists, separator)


def extract_first_word(values: pa.Array) -> pa.Array:
    return pc.list_element(pc.split_pattern(values, " ", max_splits=1), 0)


def extract_last_word(values: pa.Array) -> pa.Array:
    return strings.replace_regex(values, "^.* ")


def hash_first_words(values: pa.Array) -> HashArray:
    return strings.hash_in_batches(strings.map_batches(extract_first_word, values))


def hash_last_words(values: pa.Array) -> HashArray:
    return strings.hash_in_batches(strings.map_batches(extract_last_word, values))


def hash_without_spaces(values: pa.Array) -> HashArray:
    """Return a hash of each value's letters and digits, ignoring spaces and punctuation."""
    return strings.hash_in_batches(
        strings.map_batches(
            lambda batch: strings.translate_bytes(batch, strings.ALPHANUMERIC_TABLE), values
        )
    )


def hash_digits(values: pa.Array) -> HashArray:
    """Return a hash of each value's digits, or 0 if it has none."""
    return strings.hash_in_batches(
        strings.map_batches(
            lambda batch: strings.translate_bytes(batch, strings.DIGIT_TABLE), values
        )
    )
