"""Term frequency adjustment: agreement on a rare value weighs more than on a frequent one.

A level's u probability is replaced by a value-specific one: the smoothed fraction of entities that
have the value. Frequencies count preliminary clusters instead of records, so that duplicates do not
make their own values frequent.
"""

from collections.abc import Sequence

import numpy as np

from erdesk.columnar.column import EncodedColumn
from erdesk.columnar.frame import Frame
from erdesk.common.array_types import FloatArray, IntArray
from erdesk.common.parallel import map_parallel
from erdesk.fields.field_type import Comparison, ComparisonLevel

HIGH_FREQUENCY_FRACTION = 0.02
"""The u probability from which a similarity level gets no credit for a rare value."""
HIGH_FREQUENCY_EXPONENT = 1.5
"""The odds that a name belongs to a chain grow with this power of its entity count."""


def compute_value_u_probabilities(
    frame: Frame, level: ComparisonLevel, left_indices: IntArray, right_indices: IntArray
) -> FloatArray:
    """Return, for each pair, the probability that a non-match reaches `level` on its values."""
    adjustment = level.term_frequency
    assert adjustment
    column = frame.get_column(adjustment.part)
    entity_counts = _get_entity_counts(column)
    left_codes, right_codes = column.select_value_pairs(left_indices, right_indices)
    max_counts = np.maximum(entity_counts.take(left_codes), entity_counts.take(right_codes))
    # The pair's own two records are no evidence that non-matches share the value.
    other_counts = np.maximum(max_counts - np.float32(2), np.float32(0))
    pseudo_count, multiplier = adjustment.pseudo_count, adjustment.value_multiplier
    # Additive smoothing, which tends to the level's prior u probability in a small data set.
    smoothed_total = column.total_entity_count + multiplier * pseudo_count / level.u_probability
    probabilities = (other_counts + np.float32(pseudo_count)) * np.float32(
        multiplier / smoothed_total
    )
    return np.minimum(probabilities, np.float32(1))


def compute_term_frequency_bits(
    frame: Frame,
    comparison: Comparison,
    u_probabilities: Sequence[float],
    levels: IntArray,
    left_indices: IntArray,
    right_indices: IntArray,
) -> tuple[IntArray, FloatArray]:
    """Return the indices of the pairs at an adjusted level, and -log2(u) for each.

    `u_probabilities` holds the unadjusted u probability of each level of `comparison`.
    """
    index_arrays = [np.zeros(0, np.int64)]
    bit_arrays: list[FloatArray] = [np.zeros(0, np.float32)]
    for level_number, (level, u_probability) in enumerate(
        zip(comparison.levels, u_probabilities, strict=True), 1
    ):
        if level.term_frequency and len(pair_indices := np.flatnonzero(levels == level_number)):
            probabilities = compute_value_u_probabilities(
                frame, level, left_indices.take(pair_indices), right_indices.take(pair_indices)
            )
            if level.term_frequency.value_multiplier > 1:
                # If similar values are common in general, similarity to a rare value is weak
                # evidence too.
                lower_bound = u_probability * min(u_probability / HIGH_FREQUENCY_FRACTION, 1)
                probabilities = np.maximum(probabilities, np.float32(lower_bound))
            index_arrays.append(pair_indices)
            bit_arrays.append(-np.log2(probabilities))
    return np.concatenate(index_arrays), np.concatenate(bit_arrays)


def compute_high_frequency_bits(
    frame: Frame, parts: Sequence[str], left_indices: IntArray, right_indices: IntArray
) -> FloatArray:
    """Return a penalty in bits that grows with the entity count of each pair's `parts`."""
    max_other_counts = np.ones(len(left_indices), np.float32)
    for column in filter(None, map(frame.columns.get, parts)):
        for record_indices in left_indices, right_indices:
            entity_counts = _get_entity_counts(column).take(column.codes[0].take(record_indices))
            np.maximum(max_other_counts, entity_counts - 1, out=max_other_counts)
    return HIGH_FREQUENCY_EXPONENT * np.log2(max_other_counts)


def _get_entity_counts(column: EncodedColumn) -> FloatArray:
    """Return the entity count by value code, with a final 0 for the missing code -1."""
    return column.get_or_compute(
        _get_entity_counts, lambda: np.append(column.entity_counts, np.float32(0))
    )


def compute_term_frequencies(frame: Frame, cluster_ids: IntArray) -> None:
    """Set each column's `entity_counts`. The records of one cluster have a total weight of 1."""
    record_weights = 1 / np.bincount(cluster_ids).take(cluster_ids)

    def count_entities(column: EncodedColumn) -> None:
        column.compute_entity_counts(record_weights)
        column.evict_feature(_get_entity_counts)

    map_parallel(count_entities, frame.columns.values())


def get_shared_value_frequencies(
    frame: Frame, part: str, left_indices: IntArray, right_indices: IntArray
) -> IntArray:
    """Return the record count of the value that each pair shares in `part`, or 0 if none."""
    column = frame.get_column(part)
    left_codes, right_codes = column.select_value_pairs(left_indices, right_indices)
    is_shared = (left_codes == right_codes) & (left_codes >= 0)
    frequencies = np.zeros(len(left_codes), np.int64)
    frequencies[is_shared] = column.value_counts.take(left_codes[is_shared])
    return frequencies
