"""Writes tables as CSV with formulas escaped, as Parquet, or as an Excel workbook."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain
from pathlib import Path
from threading import Semaphore

import pyarrow as pa
lazy import pyarrow.parquet as pq

from erdesk.columnar.strings import to_string_array
from erdesk.common.parallel import get_thread_count
from erdesk.job import Job
from erdesk.outputs.writers.csv_encoding import encode_lines
lazy from erdesk.outputs.writers.vcard import write_vcards
lazy from erdesk.outputs.writers.xlsx import write_sheets

ROW_BATCH_SIZE = 16_384
_COLUMNAR_BATCH_SIZE = 49_152
"""For the formats that are encoded a column at a time, which have a fixed cost per batch."""
# At least one table, all with the same columns; a generator keeps a large file out of memory.
TableBatches = Iterable[pa.Table]
_MAX_WORKERS = 3
_BOM = b"\xef\xbb\xbf"


def write_table(path: Path, tables: pa.Table | TableBatches, job: Job | None = None) -> int:
    """Write `tables` in the format of the suffix of `path` (default CSV). Return the row count.

    The write is not atomic, so `path` should be a staged file.
    """
    tables = [tables] if isinstance(tables, pa.Table) else tables
    if path.suffix.lower() == ".xlsx":
        return write_workbook(path, {path.stem: tables}, job)[path.stem]
    if path.suffix.lower() == ".vcf":
        return write_vcards(path, _iter_batches(tables, job or Job()))
    write = _write_parquet if path.suffix.lower() == ".parquet" else _write_csv
    return write(path, _iter_batches(tables, job or Job(), _COLUMNAR_BATCH_SIZE))


def write_workbook(
    path: Path, sheets: Mapping[str, TableBatches], job: Job | None = None
) -> dict[str, int]:
    """Write one sheet for each of `sheets`, and return the row counts by name."""
    return write_sheets(path, {name: _iter_batches(sheets[name], job or Job()) for name in sheets})


def map_with_prefetch[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `function(item)` in order, computed on threads with a bounded number pending."""
    worker_count = min(get_thread_count(), _MAX_WORKERS)
    semaphore = _get_semaphore(get_thread_count())

    def call_with_semaphore(item: Item) -> Result:
        with semaphore:
            return function(item)

    with ThreadPoolExecutor(worker_count) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(call_with_semaphore, item))
            if len(pending) > worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@cache
def _get_semaphore(thread_count: int) -> Semaphore:
    """Return the semaphore that limits all concurrent writers, so the UI thread is not starved."""
    return Semaphore(thread_count)


def _iter_batches(
    tables: TableBatches, job: Job, batch_size: int = ROW_BATCH_SIZE
) -> Iterator[pa.Table]:
    for table in tables:
        for start in range(0, max(table.num_rows, 1), batch_size):
            job.raise_if_cancelled()
            yield table.slice(start, batch_size)


def _write_parquet(path: Path, batches: Iterator[pa.Table]) -> int:
    first_batch = next(batches)
    row_count = 0
    # Whether a column happens to be a dictionary in memory must not change the file.
    schema = pa.schema(
        (field.name, getattr(field.type, "value_type", field.type)) for field in first_batch.schema
    )
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in chain([first_batch], batches):
            writer.write_table(batch.cast(schema).combine_chunks())
            row_count += batch.num_rows
    return row_count


def _write_csv(path: Path, batches: Iterator[pa.Table]) -> int:
    first_batch = next(batches)
    row_count = 0
    with path.open("wb") as file:
        file.write(
            _BOM
            + bytes(encode_lines([to_string_array([name]) for name in first_batch.column_names]))
        )
        encoded = map_with_prefetch(
            lambda batch: (batch.num_rows, encode_lines(batch.columns)),
            chain([first_batch], batches),
        )
        for batch_row_count, lines in encoded:
            file.write(lines)
            row_count += batch_row_count
    return row_count
