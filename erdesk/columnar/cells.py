"""Operations on columns of raw text cells, including spreadsheet formula escaping."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.strings import (
    clean_text,
    get_byte_buffers,
    get_byte_lengths,
    match_regex,
    to_bool_array,
)
from erdesk.common.array_types import BoolArray, IntArray

_CALL_PATTERN = r"\pL[\pL\d_.]*\s*\(|\||![$\w]"
# A sign starts phone numbers, amounts and handles too, so it counts only before a calculation.
_FORMULA_PATTERN = (
    rf"(?s)^[\s\x00-\x1f\pZ]*([=＝]|[@＠].*({_CALL_PATTERN})|"
    rf"[-+－＋](.*({_CALL_PATTERN}|[=&*^\"]|(\d|[A-DF-Za-df-z)])\s*\+\s*\w)|"
    rf"[-+\s(]*\$?[A-Za-z]{{1,3}}\$?\d+\b))"
)
_SIGNED_NUMBER_PATTERN = r"^[-+][\d ().,/-]*$"
_SPACE_START_BYTES = np.zeros(256, bool)
# Control characters, space, and the UTF-8 lead bytes of Unicode spaces.
_SPACE_START_BYTES[[*range(33), 0xC2, 0xE1, 0xE2, 0xE3]] = True
_FORMULA_START_BYTES = np.zeros(256, bool)
# Control characters, space, signs, and the UTF-8 lead bytes of Unicode spaces and full-width signs.
_FORMULA_START_BYTES[[*range(33), *b"=+-@", 0xC2, 0xE2, 0xE3, 0xEF]] = True


def to_text_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return `column` as one contiguous string array, with nulls as empty strings."""
    column = column.cast(pa.string())
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.fill_null("") if column.null_count else column


def repeat_string(value: str, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, pa.string()), count)


def take_or_blank(values: pa.Array, indices: IntArray) -> pa.Array:
    """Return `values` at `indices`, with an empty string where an index is -1."""
    return to_text_array(values.take(pa.array(indices, mask=indices < 0)))


def concatenate_strings(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    operands = (
        pa.scalar(part, pa.string()) if isinstance(part, str) else part
        for part in (*parts, separator)
    )
    return pc.binary_join_element_wise(*operands, null_handling="replace")


def is_non_blank(cells: pa.Array) -> BoolArray:
    data, offsets = get_byte_buffers(cells)
    mask = offsets[:-1] < offsets[1:]
    if cells.null_count:
        mask &= to_bool_array(cells.is_valid())
    if len(data):  # Trimming copies the text, so it is limited to cells that may start blank.
        indices = np.flatnonzero(
            mask & _SPACE_START_BYTES.take(data.take(offsets[:-1], mode="clip"))
        )
        mask[indices] = get_byte_lengths(pc.utf8_trim_whitespace(cells.take(indices))) > 0
    return mask


def normalise_case(cells: pa.Array) -> pa.Array:
    """Return `cells` cleaned, trimmed and in lower case."""
    return pc.utf8_lower(pc.utf8_trim_whitespace(clean_text(cells)))


def dictionary_encode(cells: pa.Array) -> tuple[IntArray, pa.Array]:
    """Return a code for each of `cells` (-1 for null), and the distinct values."""
    encoded = cells.dictionary_encode()
    return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary


def find_string_indices(cells: pa.Array, dictionary: pa.Array) -> IntArray:
    """Return the first index of each of `cells` in `dictionary`, or -1."""
    return pc.index_in(cells, dictionary, skip_nulls=True).fill_null(-1).to_numpy()


def to_bytes(cells: pa.Array) -> bytes:
    """Return the concatenated UTF-8 bytes of `cells`."""
    return get_byte_buffers(cells)[0].tobytes()


def escape_formulas(cells: pa.Array) -> pa.Array:
    """Prefix an apostrophe to each of `cells` that a spreadsheet would evaluate."""
    data, offsets = get_byte_buffers(cells)
    if not len(data):
        return cells
    candidates = np.flatnonzero(_FORMULA_START_BYTES.take(data.take(offsets[:-1], mode="clip")))
    candidates = candidates[offsets[candidates] < offsets[candidates + 1]]
    if len(candidates):  # Most are phone numbers or amounts; the full regex compiles slowly.
        candidates = candidates[~match_regex(cells.take(candidates), _SIGNED_NUMBER_PATTERN)]
    if not len(candidates):
        return cells
    formula_mask = np.zeros(len(cells), bool)
    formula_mask[candidates] = match_regex(cells.take(candidates), _FORMULA_PATTERN)
    return (
        pc.if_else(formula_mask, concatenate_strings("'", cells), cells)
        if formula_mask.any()
        else cells
    )


def deduplicate_names(
    names: Iterable[str], taken: Sequence[str], prefix: str = "source_"
) -> list[str]:
    """Return `names` made case-insensitively unique among themselves and `taken`."""
    names = list(names)
    used_names = {name.casefold() for name in taken}
    original_names = {name.casefold() for name in names}
    result = []
    for name in names:
        unique_name, count = name, 0
        while unique_name.casefold() in used_names or (
            count and unique_name.casefold() in original_names
        ):
            count += 1
            number = count if prefix else count + 1
            unique_name = prefix + name + (f"_{number}" if number > 1 else "")
        used_names.add(unique_name.casefold())
        result.append(unique_name)
    return result
