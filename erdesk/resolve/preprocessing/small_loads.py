"""Normalises small loads together, because each call has a fixed cost of tens of milliseconds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from erdesk.columnar.encoded_array import EncodedArray
from erdesk.columnar.frame import NormalisedParts
from erdesk.common.array_types import IntArray
from erdesk.common.arrays import expand_runs, pack_ordered, unpack_high, unpack_low
from erdesk.fields.field_type import FieldCells, FieldType
from erdesk.recipe.model import SourceRules
from erdesk.sources import Load

MAX_SMALL_LOAD_ROWS = 5_000
_MAX_GROUP_ROWS = 100_000


def group_small_loads(loads: Sequence[tuple[Load, SourceRules]]) -> list[list[Load]]:
    """Return groups of two or more small `loads` with the same columns and column mapping."""
    groups_by_layout: dict[str, list[list[Load]]] = defaultdict(lambda: [[]])
    for load, rules in loads:
        # A formula can infer a date order or a decimal mark from its whole column.
        if load.row_count <= MAX_SMALL_LOAD_ROWS and not rules.derive:
            groups = groups_by_layout[repr((load.columns, rules.columns, rules.phone_region))]
            if sum(member.row_count for member in groups[-1]) >= _MAX_GROUP_ROWS:
                groups.append([])
            groups[-1].append(load)
    return [group for groups in groups_by_layout.values() for group in groups if len(group) > 1]


def normalise_together(
    field_types: Sequence[FieldType], loads: Sequence[Load], rules: SourceRules
) -> Iterator[NormalisedParts]:
    """Yield the parts of each of `loads`, for `field_types` that are all `is_row_wise`."""
    table = pa.concat_tables(load.read_first_rows(load.row_count) for load in loads)

    def read_field(field: str) -> list[pa.Array]:
        names = rules.columns.get(field, ())
        return [table[name].combine_chunks() for name in names if name in table.column_names]

    offsets = np.cumsum([0, *(load.row_count for load in loads)])
    cells = FieldCells(
        len(table), read_field, phone_region=rules.phone_region, load_starts=offsets[1:-1].tolist()
    )
    parts = {
        part: arrays
        for field_type in field_types
        for part, arrays in field_type.normalise_cells(cells).items()
    }
    slices = {
        part: [list(_split_rows(array, offsets)) for array in arrays]
        for part, arrays in parts.items()
    }
    for index in range(len(loads)):
        yield {
            part: [layer[index] for layer in layers if len(layer[index].values)]
            for part, layers in slices.items()
        }


def _split_rows(array: EncodedArray, offsets: IntArray) -> Iterator[EncodedArray]:
    """Yield the rows between consecutive `offsets`, each with only their own values."""
    load_indices, _ = expand_runs(np.diff(offsets))
    rows = np.flatnonzero(array.codes >= 0)
    keys = pack_ordered(load_indices[rows], array.codes[rows])
    used_keys, key_indices = np.unique(keys, return_inverse=True)
    value_offsets = np.searchsorted(unpack_high(used_keys), np.arange(len(offsets)))
    codes = np.full(len(array.codes), -1, np.int32)
    codes[rows] = key_indices - value_offsets[load_indices[rows]]
    values = array.values.take(unpack_low(used_keys))
    for row_range, value_range in zip(pairwise(offsets), pairwise(value_offsets), strict=True):
        yield EncodedArray(codes[slice(*row_range)], values[slice(*value_range)])
