"""Pairs of sample rows that share a value, which show how columns depend on each other."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.fuzz import token_sort_ratio
from rapidfuzz.process import cpdist

from erdesk.columnar import strings
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.hashing import hash_strings
from erdesk.recipe.inference.column_profile import ColumnProfile, SourceProfile
from erdesk.recipe.inference.field_candidates import PRIMARY_FIELDS
from erdesk.recipe.inference.field_selection import ColumnsByField

NAME_FIELDS = (*PRIMARY_FIELDS, "first_name", "last_name", "handle")
MIN_NAME_SIMILARITY = 80  # On RapidFuzz's scale of 0 to 100.
_MAX_PARTNERS_PER_ROW = 4


def get_name_columns(mapping: ColumnsByField) -> list[ColumnProfile]:
    return [column for field in NAME_FIELDS for column in mapping.get(field, ())[:1]]


def encode_cells(cells: pa.Array) -> IntArray:
    """Return a code per cell, ignoring case and punctuation, or -1 for a blank cell."""
    folded = strings.fold_text(cells.fill_null(""), strings.ALPHANUMERIC_TABLE)
    hashes = hash_strings(folded)
    return np.where(hashes == 0, -1, np.unique(hashes, return_inverse=True)[1])


def compute_chance_agreement(codes: IntArray) -> float:
    """Return the probability that two random non-blank rows have equal `codes`."""
    counts = np.bincount(codes[codes >= 0])
    row_count = int(counts.sum())
    return float(counts @ (counts - 1)) / max(row_count * (row_count - 1), 1)


def compare_codes(codes: IntArray, pairs: IntArray) -> BoolArray:
    """Return whether `codes` agree, for those of `pairs` in which neither is blank."""
    left_codes, right_codes = codes[pairs]
    return np.asarray(left_codes == right_codes)[(left_codes >= 0) & (right_codes >= 0)]


class RowPairs:
    """Finds pairs of rows in `profile`. Pairs are row indices of shape (2, pair count)."""

    def __init__(self, profile: SourceProfile, name_columns: Sequence[ColumnProfile]) -> None:
        self._profile = profile
        self._codes_by_column: dict[ColumnProfile, IntArray] = {}
        self._unrelated_pairs_by_column: dict[ColumnProfile, IntArray] = {}
        name_cells = [column.cells.fill_null("") for column in name_columns]
        empty_cells = pa.repeat(pa.scalar(""), profile.row_count)
        self._names = strings.fold_text(pc.binary_join_element_wise(empty_cells, *name_cells, " "))
        self.name_codes = encode_cells(self._names)

    @cached_property
    def _row_hashes(self) -> IntArray:
        """A sort key that does not depend on the order of rows or columns."""
        hashes = [hash_strings(column.cells.fill_null("")) for column in self._profile.columns]
        return np.sum(hashes, axis=0).view(np.int64)

    @cached_property
    def same_name_pairs(self) -> IntArray:
        return self.find_pairs(self.name_codes)

    def get_codes(self, column: ColumnProfile) -> IntArray:
        if column not in self._codes_by_column:
            self._codes_by_column[column] = encode_cells(column.cells)
        return self._codes_by_column[column]

    def get_unrelated_pairs(self, column: ColumnProfile) -> IntArray:
        """Return the pairs of differently named rows that agree in `column`."""
        if column not in self._unrelated_pairs_by_column:
            pairs = self.find_pairs(self.get_codes(column))
            self._unrelated_pairs_by_column[column] = pairs[
                :, np.not_equal(*self.name_codes[pairs])
            ]
        return self._unrelated_pairs_by_column[column]

    def find_pairs(self, codes: IntArray) -> IntArray:
        """Return pairs of rows with equal `codes`, up to `_MAX_PARTNERS_PER_ROW` per row."""
        order = np.lexsort((self._row_hashes, codes))
        order = order[codes[order] >= 0]
        offsets = range(1, _MAX_PARTNERS_PER_ROW + 1)
        pairs_by_offset = [np.stack([order[:-offset], order[offset:]]) for offset in offsets]
        pairs: IntArray = np.hstack(pairs_by_offset)
        left_codes, right_codes = codes[pairs]
        return pairs[:, left_codes == right_codes]

    def compare_names_of_repeats(self, column: ColumnProfile) -> BoolArray:
        """Return whether the names are similar, for pairs of named rows equal in `column`."""
        codes = np.where(self.name_codes >= 0, self.get_codes(column), -1)
        left_names, right_names = (
            self._names.take(indices).to_pylist() for indices in self.find_pairs(codes)
        )
        return cpdist(left_names, right_names, scorer=token_sort_ratio) >= MIN_NAME_SIMILARITY
