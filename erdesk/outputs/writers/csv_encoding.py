"""Encodes columns as CSV lines, with minimal quoting and with formulas escaped."""

import numpy as np
import pyarrow as pa
lazy import pyarrow.csv as arrow_csv

from erdesk.columnar.cells import escape_formulas, to_text_array
from erdesk.columnar.strings import get_byte_buffers

_QUOTE_BYTE = ord('"')
_STRUCTURAL_BYTES = b'",\n\r'
# Semicolons and tabs are included, since a spreadsheet may treat them as delimiters.
_QUOTED_BYTES = _STRUCTURAL_BYTES + b";\t"
# Arrow's writer either quotes every text cell or rejects `_STRUCTURAL_BYTES`. While it runs, they
# are therefore replaced by these sentinels, which never occur in UTF-8.
_SENTINEL_BYTES = b"\xfc\xfd\xfe\xff"
_TO_SENTINEL = np.frombuffer(bytes.maketrans(_STRUCTURAL_BYTES, _SENTINEL_BYTES), np.uint8)
_FROM_SENTINEL = np.frombuffer(bytes.maketrans(_SENTINEL_BYTES, _STRUCTURAL_BYTES), np.uint8)


def encode_lines(columns: list[pa.Array]) -> memoryview:
    batch = pa.record_batch(list(map(_encode_column, columns)), [""] * len(columns))
    options = arrow_csv.WriteOptions(
        include_header=False, batch_size=max(len(batch), 1), quoting_style="none"
    )
    arrow_csv.write_csv(batch, sink := pa.BufferOutputStream(), options)
    data = np.frombuffer(sink.getvalue(), np.uint8)
    positions = np.flatnonzero(data >= _SENTINEL_BYTES[0])
    data[positions] = _FROM_SENTINEL[data[positions]]
    return data.data


def _encode_column(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_integer(column.type):
        return column
    if pa.types.is_floating(column.type):  # Formatting a float is slow, and most values repeat.
        column = column.dictionary_encode()
    if pa.types.is_dictionary(column.type) and len(column.dictionary) <= len(column):
        return _encode_cells(column.dictionary).take(column.indices)
    return _encode_cells(column)


def _encode_cells(cells: pa.Array) -> pa.Array:
    return _quote_cells(escape_formulas(to_text_array(cells)))


def _quote_cells(cells: pa.Array) -> pa.Array:
    """Quote each of `cells` that contains one of `_QUOTED_BYTES`, using `_SENTINEL_BYTES`."""
    data, offsets = get_byte_buffers(cells)
    text = data.tobytes()
    if not (masks := [data == byte for byte in _QUOTED_BYTES if byte in text]):
        return cells
    positions = np.flatnonzero(np.logical_or.reduce(masks))
    rows = np.searchsorted(offsets, positions.astype(offsets.dtype), "right") - 1
    is_quote = data[positions] == _QUOTE_BYTE
    is_quoted = np.bincount(rows, minlength=len(cells)) > 0
    # Every inserted byte is a quote: an opening one, a closing one, or one that doubles a quote.
    insertions = np.concatenate(
        [offsets[:-1][is_quoted], offsets[1:][is_quoted], positions[is_quote]]
    )
    offsets[1:] += np.cumsum(2 * is_quoted + np.bincount(rows[is_quote], minlength=len(cells)))
    data = data.copy()
    data[positions] = _TO_SENTINEL[data[positions]]
    data = np.insert(data, insertions, _TO_SENTINEL[_QUOTE_BYTE])
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), pa.py_buffer(data))
