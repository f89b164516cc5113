"""A load: the immutable Parquet copy of one file's rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched, chain
from pathlib import Path, PureWindowsPath

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.arrays import find_indices
from erdesk.common.parallel import map_parallel
from erdesk.errors import SourceError, WorkspaceError
from erdesk.sources.readers.grid import ReadOptions

# ref: the permanent record id. key: the value of the key column, or a hash of the row.
# line: the row's line in the file. since: the number of the load that first held the record.
# maybe: the ref of a removed record that this one may be.
# surplus: the row's cell count minus that of a complete row.
SYSTEM_SCHEMA = pa.schema(
    [
        pa.field("ref", pa.int64(), nullable=False),
        pa.field("key", pa.string(), nullable=False),
        pa.field("line", pa.int32(), nullable=False),
        pa.field("since", pa.int32(), nullable=False),
        pa.field("maybe", pa.int64()),
        pa.field("surplus", pa.int16(), nullable=False),
    ]
)
SAMPLE_ROWS = 2_000
_ROW_GROUPS_PER_TASK = 32
_CELLS_PER_BATCH = 1_000_000
_MAX_CACHED_CELLS = 20_000
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 1024, 65_536


@dataclass(frozen=True)
class LoadChanges:
    """Counts that compare a load's rows with its source's previous records.

    `returned` rows match a record that had been removed, `gone` records have no row any more, and
    `unclear` rows may or may not be a previous record.
    """

    new: int = 0
    unchanged: int = 0
    edited: int = 0
    returned: int = 0
    gone: int = 0
    unclear: int = 0

    def format_summary(self) -> str:
        counts = {
            "new": self.new,
            "unchanged": self.unchanged,
            "edited": self.edited,
            "returned": self.returned,
            "gone": self.gone,
            "unclear": self.unclear,
        }
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


@dataclass(frozen=True)
class Load:
    """A load's metadata and readers. Cells are text in columns c0..cN; a blank is "", never null.

    `read_options` holds the user's overrides, which apply again when the same file is loaded.
    `unknown_ranges` holds (column, first line, last line) of the blanks left by failed formulas.
    """

    number: int
    source: str
    columns: tuple[str, ...]
    row_count: int
    key_column: str | None
    path: Path
    original_path: str = ""
    original_relative_path: str = ""
    sheet: str | None = None
    read_options: ReadOptions = field(default_factory=ReadOptions)
    time: str = ""
    notes: tuple[str, ...] = ()
    changes: LoadChanges = field(default_factory=LoadChanges)
    unloaded_sheets: tuple[str, ...] = ()
    unknown_ranges: tuple[tuple[str, int, int], ...] = ()

    @property
    def has_header(self) -> bool:
        return not all(re.fullmatch(r"Column \d+", column) for column in self.columns)

    @property
    def file_name(self) -> str:
        # PureWindowsPath accepts both separators, so a workspace can move between systems.
        return PureWindowsPath(self.original_path).name

    @property
    def title(self) -> str:
        return f"{self.file_name} [{self.sheet}]" if self.sheet else self.file_name

    def get_stored_name(self, column: str) -> str:
        if column not in self.columns:
            raise SourceError(f"The source “{self.source}” has no column “{column}”.")
        return f"c{self.columns.index(column)}"

    @property
    def stored_names(self) -> list[str]:
        return [f"c{index}" for index in range(len(self.columns))]

    def read_column(self, column: str) -> pa.ChunkedArray:
        return self.read_stored_column(self.get_stored_name(column))

    def read_stored_column(self, name: str) -> pa.ChunkedArray:
        """Read a column by its stored name: one of SYSTEM_SCHEMA, or c0..cN.

        Loads written by release 1.0 have no "surplus" column, which then reads as zeros.
        """
        if name == "surplus" and name not in self._metadata.schema.names:
            return pa.chunked_array([np.zeros(self.row_count, np.int16)])
        if (table := self._small_table) is not None:
            return table[name]
        batches = self.iter_batches([name])
        return pa.chunked_array([batch[0] for batch in batches], self._schema.field(name).type)

    def find_unknown_rows(self, column: str) -> BoolArray:
        """Mark the rows, in file order, in which a failed formula left `column` blank."""
        bounds = [(first, last + 1) for name, first, last in self.unknown_ranges if name == column]
        if not bounds:
            return np.zeros(self.row_count, np.bool_)
        line_numbers = self.read_stored_column("line").to_numpy()
        # A line is inside a range if an odd number of bounds precede it.
        return np.searchsorted(np.ravel(bounds), line_numbers, "right") % 2 == 1

    def iter_batches(self, names: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Yield the stored columns `names` in file order, a few megabytes at a time."""
        batch_size = _CELLS_PER_BATCH // len(names or self.columns)
        batch_size = max(_MIN_BATCH_SIZE, min(_MAX_BATCH_SIZE, batch_size))
        with self._open_file() as file:
            yield from file.iter_batches(batch_size, columns=names, use_threads=False)

    def take_rows(self, rows: IntArray, names: Sequence[str] | None = None) -> pa.Table:
        """Return the stored columns `names` at indices `rows`, reading only their row groups."""
        if len(rows) and (table := self._small_table) is not None:
            return table.select(names or table.column_names).take(rows)
        for prefetched_rows, prefetched_table in tuple(self._prefetched.values()):
            if (indices := find_indices(prefetched_rows, rows)).min(initial=0) >= 0:
                return prefetched_table.select(names or prefetched_table.column_names).take(indices)
        order = np.argsort(rows, kind="stable")
        sorted_rows = rows[order]
        boundaries = np.searchsorted(sorted_rows, self._row_group_offsets)

        def read_groups(groups: Sequence[int]) -> list[pa.Table]:
            with self._open_file() as file:
                return [
                    file.read_row_group(group, names, use_threads=False).take(
                        sorted_rows[boundaries[group] : boundaries[group + 1]]
                        - self._row_group_offsets[group]
                    )
                    for group in groups
                ]

        groups = np.flatnonzero(np.diff(boundaries)).tolist()
        batches = batched(groups, _ROW_GROUPS_PER_TASK, strict=False)
        tables = list(chain.from_iterable(map_parallel(read_groups, batches)))
        if not tables:
            return self._schema.empty_table().select(names or self._schema.names)
        return pa.concat_tables(tables).take(np.argsort(order))

    @contextmanager
    def prefetch_rows(self, sorted_rows: IntArray) -> Iterator[None]:
        """Hold `sorted_rows` in memory, for many calls of `take_rows` that share row groups."""
        self._prefetched[token := object()] = sorted_rows, self.take_rows(sorted_rows)
        try:
            yield
        finally:
            del self._prefetched[token]

    def read_cells(self, rows: IntArray) -> pa.Table:
        """Return the cells at indices `rows`, under the file's column names."""
        return self.take_rows(rows, self.stored_names).rename_columns(self.columns)

    def read_page(self, offset: int, limit: int) -> list[tuple[object, ...]]:
        """Return up to `limit` rows from `offset`, each as its line number and then its cells."""
        rows = np.arange(offset, min(offset + limit, self.row_count))
        columns = self.take_rows(rows, ["line", *self.stored_names]).columns
        return list(zip(*(cells.to_pylist() for cells in columns), strict=True))

    def read_first_rows(self, row_count: int) -> pa.Table:
        return self.read_cells(np.arange(min(row_count, self.row_count)))

    def read_sample(self, sample_size: int) -> pa.Table:
        """Return up to `SAMPLE_ROWS` rows with the lowest refs, whatever the row order."""
        return self._sample[:sample_size]

    @cached_property
    def _sample(self) -> pa.Table:
        """Cached, because its rows are spread over every row group."""
        refs = self.read_stored_column("ref").to_numpy()
        return self.read_cells(find_lowest_indices(refs, SAMPLE_ROWS))

    @contextmanager
    def _open_file(self) -> Iterator[pq.ParquetFile]:
        # Opened per read, so threads share no handle and Windows can still move the directory.
        with (
            self._translate_read_errors(),
            pq.ParquetFile(
                self.path,
                metadata=self._metadata,
                pre_buffer=False,
                page_checksum_verification=True,
            ) as file,
        ):
            yield file

    @contextmanager
    def _translate_read_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowInvalid) as error:
            raise WorkspaceError(
                f"{self.path}, the workspace's copy of “{self.source}”, is missing or damaged. "
                "Restore it from a backup."
            ) from error

    @cached_property
    def _metadata(self) -> pq.FileMetaData:
        with self._translate_read_errors():
            return pq.read_metadata(self.path)

    @cached_property
    def _small_table(self) -> pa.Table | None:
        """The whole file if it is small, since opening it costs more than reading it."""
        if not 0 < self.row_count * len(self.columns) <= _MAX_CACHED_CELLS:
            return None
        with self._open_file() as file:
            return file.read(use_threads=False)

    @cached_property
    def _prefetched(self) -> dict[object, tuple[IntArray, pa.Table]]:
        return {}

    @cached_property
    def _schema(self) -> pa.Schema:
        return build_stored_schema(len(self.columns))

    @cached_property
    def _row_group_offsets(self) -> IntArray:
        groups = map(self._metadata.row_group, range(self._metadata.num_row_groups))
        return np.cumsum([0, *(group.num_rows for group in groups)])


def build_stored_schema(column_count: int) -> pa.Schema:
    cells = (pa.field(f"c{index}", pa.string(), nullable=False) for index in range(column_count))
    return pa.schema([*SYSTEM_SCHEMA, *cells])


def find_lowest_indices(refs: IntArray, count: int) -> IntArray:
    """Return the indices of the `count` lowest `refs`, in ascending order of ref."""
    indices = np.argpartition(refs, count)[:count] if len(refs) > count else np.arange(len(refs))
    return indices[np.argsort(refs[indices])]
