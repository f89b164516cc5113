"""Boolean table lookups on arrays of small unsigned codes, such as comparison levels."""

from collections.abc import Sequence

import numpy as np

from erdesk.common.array_types import BoolArray, IntArray

_MIN_CODES_FOR_COMPARISONS = 2_000


def look_up_flags(flags: Sequence[bool] | BoolArray, codes: IntArray) -> BoolArray:
    """Return `flags[codes]`. On bytes, a few comparisons are ten times faster than a gather."""
    if len(codes) < _MIN_CODES_FOR_COMPARISONS:
        return np.asarray(flags, bool).take(codes)
    mask = np.zeros(len(codes), bool)
    for code in np.flatnonzero(flags).tolist():
        mask |= codes == code
    return mask


def assign_where(codes: IntArray, mask: BoolArray, code: int) -> None:
    """Set the uint8 `codes` to `code` in `mask`. Unlike `np.putmask`, this has no branches."""
    codes += (np.uint8(code) - codes) * mask
