"""Stores named arrays in one Arrow file, which is memory-mapped on loading."""

from collections.abc import Mapping
from mmap import ACCESS_READ, mmap
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa

from erdesk.errors import WorkspaceError
from erdesk.sources import RecordSet
from erdesk.storage.atomic_write import write_atomically

NamedArrays = Mapping[str, Any]
"""NumPy or Arrow arrays."""
CACHE_VERSION = 5
"""Increment when the cached content changes, so that older caches are rebuilt."""
MIN_RECORDS_TO_SPILL = 2_000_000


def _build_record_batch(arrays: NamedArrays) -> pa.RecordBatch:
    """Return one row with a list per array. NumPy arrays are stored as bytes, with metadata."""
    columns, fields = [], []
    for name, array in arrays.items():
        metadata = {}
        if isinstance(array, np.ndarray):
            metadata = {"shape": " ".join(map(str, array.shape)), "type": array.dtype.str}
            array = pa.array(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        offsets = pa.py_buffer(np.array([0, len(array)], np.int64))
        list_type = pa.large_list(array.type)
        columns.append(pa.Array.from_buffers(list_type, 1, [None, offsets], 0, children=[array]))
        fields.append(pa.field(name, list_type, metadata=metadata))
    return pa.record_batch(columns, schema=pa.schema(fields))


def save_arrays(path: Path, arrays: NamedArrays) -> None:
    batch = _build_record_batch(arrays)
    try:
        with (
            write_atomically(path) as temporary_path,
            pa.ipc.new_file(str(temporary_path), batch.schema) as file,
        ):
            file.write_batch(batch)
    except OSError as error:
        raise make_storage_error(error) from error


def make_storage_error(error: Exception) -> WorkspaceError:
    return WorkspaceError(
        "The results could not be stored, and the last good ones are kept. "
        f"Is the disk full? ({error})"
    )


def load_arrays(path: Path) -> dict[str, np.ndarray | pa.Array]:
    """Map the arrays at `path`. Raise OSError or ValueError if it is missing or corrupt."""
    with pa.memory_map(str(path)) as source:
        return _read_arrays(source)


def spill_arrays(arrays: NamedArrays, record_set: RecordSet) -> NamedArrays:
    """Return `arrays`, mapped from a temporary file in the workspace if `record_set` is large.

    The operating system can then evict them under memory pressure.
    """
    if record_set.record_count < MIN_RECORDS_TO_SPILL or not arrays:
        return arrays
    batch = _build_record_batch(arrays)
    try:
        with TemporaryFile(dir=record_set.loads[0].path.parent) as file:
            with pa.ipc.new_file(file, batch.schema) as writer:
                writer.write_batch(batch)
            file.flush()
            return _read_arrays(pa.py_buffer(mmap(file.fileno(), 0, access=ACCESS_READ)))
    except OSError as error:
        raise make_storage_error(error) from error


def _read_arrays(source: pa.Buffer | pa.MemoryMappedFile) -> dict[str, np.ndarray | pa.Array]:
    batch, arrays = pa.ipc.open_file(source).get_batch(0), {}
    for field, column in zip(batch.schema, batch.columns, strict=True):
        array = column.values
        if field.metadata:
            shape = [int(size) for size in field.metadata[b"shape"].split()]
            array = array.to_numpy().view(field.metadata[b"type"].decode()).reshape(shape)
        arrays[field.name] = array
    return arrays
