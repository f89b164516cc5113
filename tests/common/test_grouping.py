from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from erdesk.columnar.cells import is_non_blank
from erdesk.common.arrays import GOLDEN_RATIO_MULTIPLIER, factorise_labels
from erdesk.common.groups import generate_group_pairs

# Multiples of this have hashes that differ only in their low bits.
COLLIDING_LABEL = pow(GOLDEN_RATIO_MULTIPLIER, -1, 2**64)


@pytest.mark.parametrize("multiplier", [1, 10**12, 2**64 - 1, COLLIDING_LABEL])
@pytest.mark.parametrize("count", [0, 1, 256])
def test_labels_are_coded_in_order_of_appearance(multiplier, count):
    numbers = np.random.default_rng(1).integers(0, 40, count).astype(np.uint64)
    labels = (numbers * np.uint64(multiplier)).view(np.int64).tolist()
    distinct_labels = list(dict.fromkeys(labels))
    codes, first_indices = factorise_labels(np.array(labels, np.int64))
    assert codes.tolist() == list(map(distinct_labels.index, labels))
    assert first_indices.tolist() == list(map(labels.index, distinct_labels))


def test_pairs_are_generated_within_groups_up_to_the_size_limit():
    labels = np.random.default_rng(1).integers(0, 20, 60)
    expected = [
        (left, right)
        for left, right in combinations(range(len(labels)), 2)
        if labels[left] == labels[right] and np.count_nonzero(labels == labels[left]) <= 4
    ]
    assert sorted(zip(*generate_group_pairs(labels, 4), strict=True)) == expected


def test_a_cell_of_only_unicode_spaces_is_blank():
    spaces = [character for character in map(chr, range(0x3001)) if character.isspace()]
    cells = pa.array(["skipped", None, "", *spaces, " a", "€", ""])[1:]
    assert np.flatnonzero(is_non_blank(cells)).tolist() == [len(cells) - 3, len(cells) - 2]
