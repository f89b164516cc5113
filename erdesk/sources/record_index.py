"""The records of one run, indexed in ref order so that row order in the files is irrelevant."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from erdesk.common.array_types import IntArray
from erdesk.common.arrays import find_indices
from erdesk.sources.load import SYSTEM_SCHEMA, Load

_RECORD_CACHE_SIZE = 500


@dataclass(frozen=True)
class Record:
    """One record with its raw `cells`, by column name."""

    record_index: int
    ref: int
    source: str
    key: str
    line: int
    cells: dict[str, str]


class RecordSet:
    """The records of `loads`. A record index is an index into the sorted `refs`.

    Record indices change between runs; refs never do.
    """

    def __init__(self, loads: Iterable[Load]) -> None:
        self.loads = tuple(loads)
        self.load_offsets: IntArray = np.cumsum([0, *(load.row_count for load in self.loads)])
        self.record_count = int(self.load_offsets[-1])
        self.sources = sorted({load.source for load in self.loads})
        self._record_cache: dict[int, Record] = {}

    @cached_property
    def _refs_and_positions(self) -> tuple[IntArray, IntArray]:
        refs = self.read_stored_column("ref").to_numpy()
        positions = np.argsort(refs).astype(np.int32)
        return refs[positions], positions

    @property
    def refs(self) -> IntArray:
        return self._refs_and_positions[0]

    @property
    def row_positions(self) -> IntArray:
        """By record index: the record's row in the concatenated loads."""
        return self._refs_and_positions[1]

    @cached_property
    def index_by_position(self) -> IntArray:
        """The inverse permutation of `row_positions`."""
        record_indices = np.empty(self.record_count, np.int32)
        record_indices[self.row_positions] = np.arange(self.record_count, dtype=np.int32)
        return record_indices

    @cached_property
    def source_indices(self) -> IntArray:
        """By record index: an index into `sources`."""
        indices = np.array([self.sources.index(load.source) for load in self.loads], np.int16)
        return np.repeat(indices, np.diff(self.load_offsets))[self.row_positions]

    @cached_property
    def first_load_numbers(self) -> IntArray:
        """By record index: the number of the load that first held the record."""
        return self.read_stored_column("since").to_numpy()[self.row_positions]

    @cached_property
    def possible_previous_refs(self) -> IntArray:
        """By record index: the ref of a removed record that this one may be, or else 0."""
        refs = self.read_stored_column("maybe")
        if refs.null_count == self.record_count:
            return np.zeros(self.record_count, np.int64)
        return refs.fill_null(0).to_numpy()[self.row_positions]

    def read_stored_column(self, name: str) -> pa.ChunkedArray:
        """Return the SYSTEM_SCHEMA column `name` of the concatenated loads."""
        chunks = [chunk for load in self.loads for chunk in load.read_stored_column(name).chunks]
        return pa.chunked_array(chunks, SYSTEM_SCHEMA.field(name).type)

    def find_indices(self, refs: Sequence[int] | IntArray) -> IntArray:
        """Return the record index of each of `refs`, or -1 if it is not in this set."""
        return find_indices(self.refs, np.asarray(refs, np.int64)).astype(np.int32)

    def read_records(self, record_indices: Sequence[int] | IntArray) -> list[Record]:
        """Return the records at `record_indices`, in that order."""
        requested_indices = np.asarray(record_indices, np.int64).tolist()
        cached_records = self._record_cache
        uncached_indices = [index for index in requested_indices if index not in cached_records]
        records = cached_records | self._read_from_loads(np.array(uncached_indices, np.int64))
        # Cached because a case is read when it is shown, and again when it is decided.
        self._record_cache = dict(list(records.items())[-_RECORD_CACHE_SIZE:])
        return [records[record_index] for record_index in requested_indices]

    @contextmanager
    def prefetch_records(self, record_indices: IntArray) -> Iterator[None]:
        """Read the distinct `record_indices` once, for work that reads them in batches."""
        positions = np.sort(self.row_positions[record_indices])
        positions_by_load = np.split(positions, np.searchsorted(positions, self.load_offsets[1:-1]))
        with ExitStack() as stack:
            for index, load in enumerate(self.loads):
                if len(rows := positions_by_load[index] - self.load_offsets[index]):
                    stack.enter_context(load.prefetch_rows(rows))
            yield

    def _read_from_loads(self, requested_indices: IntArray) -> dict[int, Record]:
        positions = self.row_positions[requested_indices]
        load_indices = np.searchsorted(self.load_offsets, positions, side="right") - 1
        records: dict[int, Record] = {}
        for load_index in np.unique(load_indices).tolist():
            load, load_mask = self.loads[load_index], load_indices == load_index
            table = load.take_rows(
                positions[load_mask] - self.load_offsets[load_index],
                ["ref", "key", "line", *load.stored_names],
            )
            rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
            for record_index, (ref, key, line, *cells) in zip(
                requested_indices[load_mask].tolist(), rows, strict=True
            ):
                cells_by_column = dict(zip(load.columns, cells, strict=True))
                records[record_index] = Record(
                    record_index, ref, load.source, key, line, cells_by_column
                )
        return records
