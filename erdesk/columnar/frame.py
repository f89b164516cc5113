"""The normalised values of all the records of a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from zlib import crc32

import numpy as np
import pyarrow as pa

from erdesk.columnar.column import EncodedColumn
from erdesk.columnar.encoded_array import MAX_VALUES_PER_FIELD, EncodedArray, unify_dictionaries
from erdesk.columnar.strings import hash_in_batches
from erdesk.common.array_types import BoolArray, HashArray, IntArray
from erdesk.common.arrays import GOLDEN_RATIO_MULTIPLIER, pack_ordered, take_or_default, unpack_high
from erdesk.common.hashing import hash_integers

NormalisedParts = dict[str, list[EncodedArray]]
"""Normalised values by part name, with one array for each value that a record may have."""
_PARTS_WITHOUT_DIGEST = frozenset({"employer", "legal form"})
"""Parts that the digests of format 1 omit."""


@dataclass
class Frame:
    """An `EncodedColumn` for each normalised part, over `row_count` records."""

    row_count: int
    columns: dict[str, EncodedColumn]
    identifier_parts: dict[str, str] = field(default_factory=dict)
    """The part name of each field whose values identify an entity."""
    duplicate_free_source_ids: IntArray = field(default_factory=lambda: np.zeros(0, np.int16))
    """Each record's source id if that source is duplicate-free, otherwise -1."""
    statistics: dict[str, np.ndarray] = field(default_factory=dict)
    """Data-set statistics that comparisons compute, stored with the frame."""
    master_source_id: int | None = None
    """The master's entry in `duplicate_free_source_ids`, if one of the sources is a master."""

    @cached_property
    def master_mask(self) -> BoolArray:
        """True for each record of the master."""
        if self.master_source_id is None:
            return np.zeros(self.row_count, bool)
        return self.duplicate_free_source_ids == self.master_source_id

    @cached_property
    def master_count(self) -> int:
        return int(np.count_nonzero(self.master_mask))

    def get_or_compute_statistic(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        if name not in self.statistics:
            self.statistics[name] = compute()
        return self.statistics[name]

    def get_column(self, part: str) -> EncodedColumn:
        """Return the column of `part`, or an all-missing column if no source has it."""
        return self.columns.get(part) or self._empty_column

    @cached_property
    def _empty_column(self) -> EncodedColumn:
        return EncodedColumn(np.full((1, self.row_count), -1, np.int32), pa.array([], pa.string()))

    def decode_part(
        self, part: str, record_indices: IntArray | Sequence[int] | None = None
    ) -> pa.Array:
        column = self.get_column(part)
        codes = (
            column.codes[0]
            if record_indices is None
            else column.codes[0, np.asarray(record_indices, np.int64)]
        )
        return EncodedArray(codes, column.values).decode()

    def compute_digests(self, record_indices: IntArray | Sequence[int]) -> IntArray:
        """Return a hash of the normalised values of each record in `record_indices`.

        Ledgers and review packs store these hashes. The part names (the keys of `columns`) are
        hashed too, so they are stored strings: changing one reopens every deferred case.
        """
        record_indices = np.asarray(record_indices, np.int64)
        hashes = np.zeros(len(record_indices), np.uint64)
        for part, column in self.columns.items():
            if part in _PARTS_WITHOUT_DIGEST:
                continue
            for codes in column.codes[:, record_indices]:
                present_indices = np.flatnonzero(codes >= 0)
                hashes[present_indices] += hash_integers(
                    hash_in_batches(column.values.take(codes[present_indices])),
                    crc32(part.encode()),
                )
        return hashes.view(np.int64)

    @cached_property
    def fingerprints(self) -> HashArray:
        """A hash per record, equal for records whose usable values are all equal."""
        hashes = np.zeros(self.row_count, np.uint64)
        for column in self.columns.values():
            for codes in column.usable_codes:
                hashes *= np.uint64(GOLDEN_RATIO_MULTIPLIER)
                hashes += codes.view(np.uint32)
        return hash_integers(hashes)


def concatenate_part(
    part: str, loads: Sequence[tuple[int, NormalisedParts]], record_order: IntArray
) -> EncodedColumn:
    """Concatenate `part` over `loads` of (row count, parts), and reorder by `record_order`."""
    layer_count = max(len(parts.get(part, [])) for _, parts in loads)
    unified_codes, values = unify_dictionaries(
        [encoded for _, parts in loads for encoded in parts.get(part, [])]
    )
    codes = np.full((layer_count, len(record_order)), -1, np.int32)
    start, remaining_codes = 0, iter(unified_codes)
    for row_count, parts in loads:
        for layer in range(len(parts.get(part, []))):
            codes[layer, start : start + row_count] = next(remaining_codes)
        start += row_count
    return build_column(codes.take(record_order, axis=1), values)


def build_column(codes: IntArray, values: pa.Array) -> EncodedColumn:
    """Return a column with codes renumbered by first use, independent of dictionary order."""
    codes = _compact_layers(codes)
    flat = codes.ravel()
    first_indices = np.full(len(values) + 1, -1, np.int32)
    first_indices[flat[::-1]] = np.arange(len(flat) - 1, -1, -1, dtype=np.int32)
    first_indices = first_indices[:-1]
    used_indices = first_indices[first_indices >= 0]
    used_indices.sort()
    used_codes = flat[used_indices]
    renumbered = np.full(len(values), -1, np.int32)
    renumbered[used_codes] = np.arange(len(used_codes), dtype=np.int32)
    return EncodedColumn(take_or_default(renumbered, codes), values.take(used_codes))


def _compact_layers(codes: IntArray) -> IntArray:
    """Remove each record's duplicate codes, and move the others to the first layers."""
    if len(codes) == 1:
        return codes
    packed = np.full_like(codes, -1)
    value_counts = np.zeros(codes.shape[1], np.int32)
    for layer, row in enumerate(codes):
        new_indices = np.flatnonzero((row >= 0) & ~(packed[:layer] == row).any(axis=0))
        packed[value_counts[new_indices], new_indices] = row[new_indices]
        value_counts[new_indices] += 1
    return packed[: min(max(value_counts.max(initial=1), 1), MAX_VALUES_PER_FIELD)]


def wrap_single_values(parts: Mapping[str, EncodedArray]) -> NormalisedParts:
    return {part: [encoded] for part, encoded in parts.items()}


def count_distinct_per_value(column: EncodedColumn, other_codes: IntArray) -> IntArray:
    """Return the number of distinct `other_codes` per value; 0 for a value that occurs once."""
    repeated_mask = take_or_default(column.value_counts > 1, column.codes, default=False) & (
        other_codes >= 0
    )
    pairs = np.sort(pack_ordered(column.codes, other_codes)[repeated_mask])
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return np.bincount(unpack_high(pairs), minlength=len(column.values))
