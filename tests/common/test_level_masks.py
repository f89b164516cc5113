import numpy as np
import pytest

from erdesk.common.level_masks import assign_where, look_up_flags


@pytest.mark.parametrize("code_count", [0, 10, 5_000])
def test_look_up_flags_equals_indexing(code_count):
    flags = np.array([False, True, True, False, True])
    codes = np.random.default_rng(0).integers(0, 5, code_count).astype(np.uint8)
    assert np.array_equal(look_up_flags(flags, codes), flags[codes])


def test_assign_where_raises_and_lowers_only_the_masked_codes():
    codes = np.array([0, 255, 9, 3], np.uint8)
    assign_where(codes, np.array([True, True, False, True]), 3)
    assert codes.tolist() == [3, 3, 9, 3]
