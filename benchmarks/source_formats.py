"""Writes a table in each file format that erdesk reads."""

import csv
import sqlite3
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from erdesk.outputs.writers.table import write_table


def iter_rows(table: pa.Table) -> Iterator[tuple[str, ...]]:
    for batch in table.to_batches():
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def write_delimited(path: Path, table: pa.Table, separator: str, encoding: str) -> None:
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(table.column_names)
        writer.writerows(iter_rows(table))


def write_with_duckdb(path: Path, table: pa.Table, options: str) -> None:
    with duckdb.connect() as connection:
        connection.register("cells", table).execute(f"copy cells to ? ({options})", [str(path)])


def write_zip(path: Path, table: pa.Table) -> None:
    write_table(csv_path := path.with_suffix(".csv"), table)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(csv_path, csv_path.name)


def write_sqlite(path: Path, table: pa.Table) -> None:
    columns = ", ".join(f'"{name}"' for name in table.column_names)
    placeholders = ", ".join("?" * table.num_columns)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"create table records ({columns})")
        connection.executemany(f"insert into records values ({placeholders})", iter_rows(table))


def write_duckdb(path: Path, table: pa.Table) -> None:
    with duckdb.connect(path) as connection:
        connection.from_arrow(table).create("records")


FORMATS: dict[str, tuple[str, Callable[[Path, pa.Table], object]]] = {
    "CSV": (".csv", partial(write_delimited, separator=",", encoding="utf-8")),
    "CSV, semicolons, cp1252": (".csv", partial(write_delimited, separator=";", encoding="cp1252")),
    "TSV, UTF-16": (".txt", partial(write_delimited, separator="\t", encoding="utf-16")),
    "CSV, gzip": (".csv.gz", partial(write_with_duckdb, options="format csv, compression gzip")),
    "CSV, zip": (".zip", write_zip),
    "Parquet": (".parquet", write_table),
    "Excel": (".xlsx", write_table),
    "JSON": (".json", partial(write_with_duckdb, options="format json, array true")),
    "JSON Lines": (".jsonl", partial(write_with_duckdb, options="format json")),
    "SQLite": (".sqlite", write_sqlite),
    "DuckDB": (".duckdb", write_duckdb),
}
"""The suffix and the writer of each format."""
