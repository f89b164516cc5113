"""Computes comparison vectors: for each record pair, one level of each comparison.

Levels are numbered from 1 in the order of `Comparison.levels`. Level 0 means a missing value.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from erdesk.columnar.frame import Frame
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.arrays import pack_pairs, unpack_pairs
from erdesk.common.column_cache import ColumnCache
from erdesk.common.hashing import hash_integers
from erdesk.common.level_masks import look_up_flags
from erdesk.common.parallel import iter_slices, map_parallel
from erdesk.fields.entity_level import adapt_to_organisations, holds_organisations
from erdesk.fields.field_type import (
    BlockingKey,
    Comparison,
    ComparisonLevel,
    FieldSpec,
    NeighbourSearch,
)
from erdesk.recipe.model import Recipe
from erdesk.resolve.preprocessing.normalisation import get_fields_by_name, get_mapped_field_types

PAIR_BATCH_SIZE = 200_000
"""Large, because each NumPy call in a batch can hand the GIL to another thread."""
DETERMINISTIC_PREFIX = "proof"
"""The name prefix of a deterministic comparison, whose weight is not estimated."""


def encode_whole_field(frame: Frame, field: FieldSpec) -> IntArray:
    """Return one code per record for all parts and values of `field`, or -1 if it is blank."""
    parts = field.display_parts if field.stored_parts[0] != field.name else field.stored_parts[:1]
    rows = [frame.get_column(part).usable_codes for part in parts]
    if len(rows) == 1 and len(rows[0]) == 1:
        return rows[0][0]
    hashed = sum(hash_integers(codes + 1, salt).sum(axis=0) for salt, codes in enumerate(rows))
    codes = np.unique(hashed, return_inverse=True)[1]
    return np.where(np.concatenate(rows).max(axis=0) >= 0, codes, -1).astype(np.int32)


def _encode_deterministic_fields(frame: Frame, recipe: Recipe) -> list[tuple[FieldSpec, IntArray]]:
    """Return each field that `recipe` lists under `proves`, with its codes."""
    fields = [
        get_fields_by_name(recipe)[name][1]
        for name in recipe.matching.proves
        if name in get_fields_by_name(recipe)
    ]
    return [
        (
            field,
            frame.get_column(field.name).usable_codes
            if field.name in field.stored_parts
            else encode_whole_field(frame, field)[None],
        )
        for field in fields
    ]


def _compare_exact(codes: IntArray, left_indices: IntArray, right_indices: IntArray) -> IntArray:
    """Return level 1 for the pairs that have any value in common, and otherwise 0."""
    left, right = codes[:, None, left_indices], codes[None, :, right_indices]
    return ((left == right) & (left >= 0)).any(axis=(0, 1)).astype(np.uint8)


def _assign_roles(comparisons: Sequence[Comparison], recipe: Recipe) -> list[Comparison]:
    """Return `comparisons` with the role and the custom type that `recipe` gives their fields."""
    names = {comparison.name for comparison in comparisons}
    assigned = []
    for comparison in comparisons:
        field = comparison.primary_field
        role = recipe.get_role(field)
        # An attribute extracted from a field, such as the colour in a title, does not identify.
        if role == "identifying" and field != comparison.name and field in names:
            role = "descriptive"
        assigned.append(replace(comparison, role=role, custom_type=recipe.fields.get(field)))
    return assigned


def mark_identified_pairs(
    comparisons: Sequence[Comparison], levels: IntArray, *, strong: bool = False
) -> BoolArray:
    """Mark the columns of `levels` with informative, or `strong`, identifying agreement."""
    predicate = attrgetter("is_strong_agreement" if strong else "is_informative_agreement")
    identified_mask = np.zeros(levels.shape[1], bool)
    for comparison, row in zip(comparisons, levels, strict=True):
        if comparison.role == "identifying":
            identified_mask |= look_up_flags(comparison.mark_levels(predicate), row)
    return identified_mask


def collect_comparisons(frame: Frame, recipe: Recipe) -> list[Comparison]:
    """Return the comparisons of the mapped field types, then the deterministic ones."""
    comparisons = _assign_roles(
        [
            comparison
            for field_type in get_mapped_field_types(recipe)
            for comparison in field_type.build_comparisons(frame)
        ],
        recipe,
    )
    if holds_organisations(frame):
        comparisons = list(map(adapt_to_organisations, comparisons))
    for field, codes in _encode_deterministic_fields(frame, recipe):
        label = f"same {field.label.lower()}, which the recipe takes as proof"
        levels = (ComparisonLevel("same", label, "same", m_probability=1, u_probability=1),)
        compare = partial(_compare_exact, codes)
        comparisons.append(
            Comparison(
                f"{DETERMINISTIC_PREFIX} {field.name}",
                field.label,
                levels,
                compare,
                field.display_parts,
                (field.name,),
                role="identifying",
            )
        )
    return comparisons


def collect_blocking_rules(frame: Frame, recipe: Recipe) -> list[BlockingKey | NeighbourSearch]:
    """Return the blocking rules of the mapped field types and of the deterministic fields."""
    keys = [
        key
        for field_type in get_mapped_field_types(recipe)
        for key in field_type.build_blocking_rules(frame)
    ]
    return keys + [
        BlockingKey(field.label.lower(), codes, field.name, standalone=True)
        for field, codes in _encode_deterministic_fields(frame, recipe)
    ]


def compute_comparison_vectors(comparisons: Sequence[Comparison], pairs: IntArray) -> IntArray:
    """Return the levels, with a row for each comparison and a column for each packed pair."""
    levels = np.zeros((len(comparisons), len(pairs)), np.uint8)

    def process_batch(batch: slice) -> None:
        left_indices, right_indices = unpack_pairs(pairs[batch])
        # The first batches compute cached features. In one order, they would wait for each other.
        step = -1 if batch.start // PAIR_BATCH_SIZE % 2 else 1
        for row, comparison in zip(levels[::step], comparisons[::step], strict=True):
            row[batch] = comparison.compare(left_indices, right_indices)

    if len(pairs):
        map_parallel(process_batch, iter_slices(len(pairs), PAIR_BATCH_SIZE))
    return levels


class ComparisonVectors:
    """The levels of the sorted candidate `pairs`. Other pairs are compared on demand and cached.

    With `retain_cache`, copies share the cache, for candidates that are clustered repeatedly.
    """

    def __init__(
        self,
        comparisons: Sequence[Comparison],
        pairs: IntArray,
        levels: IntArray,
        *,
        retain_cache: bool = False,
    ) -> None:
        self.comparisons, self.pairs, self.levels = comparisons, pairs, levels
        self._cache, self._retain_cache = ColumnCache(pairs, levels), retain_cache

    def copy_for_batch(self) -> ComparisonVectors:
        """Return vectors that share the candidate arrays, and the cache only if it is retained."""
        if self._retain_cache:
            return self
        return ComparisonVectors(self.comparisons, self.pairs, self.levels)

    def get_levels(self, left_indices: IntArray, right_indices: IntArray) -> IntArray:
        """Return the levels of any record pairs, with a row for each comparison."""
        pairs = pack_pairs(left_indices, right_indices)
        return self._cache.get_columns(
            pairs, lambda indices: compute_comparison_vectors(self.comparisons, pairs[indices])
        )


def is_deterministic(comparison: Comparison) -> bool:
    return comparison.name.startswith(f"{DETERMINISTIC_PREFIX} ")
