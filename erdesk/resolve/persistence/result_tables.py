"""The result tables. Each run has its own DuckDB schema, so readers see a consistent run.

A run's members are in an Arrow file, which is many times faster to write and to read. DuckDB holds
its checksum, and the rows that decisions have changed since.
"""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from erdesk.common.arrays import unpack_pairs
from erdesk.errors import WorkspaceError
from erdesk.job import Job
from erdesk.resolve import array_cache
from erdesk.resolve.cases.builder import CaseTables
from erdesk.resolve.clustering.components import ScoredLinks
from erdesk.resolve.persistence.member_table import MemberTable
from erdesk.resolve.scoring.scorer import PairScorer
from erdesk.storage.manifest import compute_checksum
from erdesk.storage.store import CACHE_DIRECTORY, Cursor, Store

_TABLE_SCHEMAS = {
    "changed_members": """rid integer, entity_id varchar, group_size integer, confidence double,
        match_status varchar, evidence varchar, review_state varchar,
        entity integer, core integer, contested boolean""",
    "doubts": "a integer, b integer, score float, state varchar",
    "cases": """case_id varchar, state varchar, priority double, size integer, hidden integer,
        reason varchar, reasons varchar, suggestion varchar, sentence varchar,
        score float, a integer, b integer, pattern varchar, pattern_name varchar, guard varchar""",
    "case_records": "case_id varchar, rid integer, part integer",
    "links": "a integer, b integer, score float, guard varchar",
    "member_file": "checksum varchar",
}
_RECORD_COLUMNS = {"changed_members": "rid", "doubts": "a", "cases": "a", "case_records": "rid"}
"""The column that holds a row's record index, for the tables that decisions rewrite."""
_ROW_GROUP_SIZE = 122_880
"""DuckDB's row group size. Batches of this size are inserted in parallel."""


def collect_result_tables(cases: CaseTables) -> dict[str, pa.Table]:
    return {
        "doubts": cases.uncertain_links,
        "cases": cases.cases,
        "case_records": cases.case_records,
    }


def build_link_table(scorer: PairScorer, links: ScoredLinks) -> pa.Table:
    left_indices, right_indices = (
        indices.astype(np.int32) for indices in unpack_pairs(links.pairs)
    )
    guard_indices = pa.array(links.guard_numbers.astype(np.int8) - 1, mask=links.guard_numbers == 0)
    guards = pa.DictionaryArray.from_arrays(
        guard_indices, pa.array([guard.name for guard in scorer.guards.active], pa.string())
    )
    return pa.table({"a": left_indices, "b": right_indices, "score": links.scores, "guard": guards})


class ResultTables:
    """The tables of one run. The `shown` table records the history step that they reflect."""

    def __init__(self, store: Store, schema_name: str, members: MemberTable) -> None:
        self.store, self.schema_name, self.members = store, schema_name, members

    @contextmanager
    def open_cursor(self) -> Iterator[Cursor]:
        with self.store.open_cursor(self.schema_name) as cursor:
            try:
                yield cursor
            except duckdb.IOException as error:
                self.store.needs_integrity_check = True
                raise WorkspaceError(
                    f"The stored results could not be read ({error}). "
                    "Open the workspace again to have them checked and rebuilt."
                ) from error

    @contextmanager
    def _open_transaction(self, job: Job) -> Iterator[Cursor]:
        try:
            with self.store.open_cursor() as cursor, job.register_cursor(cursor):
                cursor.execute(
                    f"begin; create schema if not exists {self.schema_name}; use {self.schema_name}"
                )
                yield cursor
                cursor.execute("commit")
        except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
            raise array_cache.make_storage_error(error) from error

    def create_tables(self, rows: Mapping[str, pa.Table], job: Job) -> None:
        """Create the tables, which `find_result_tables` ignores until `mark_published`."""
        path = get_member_path(self.store, self.schema_name)
        with ThreadPoolExecutor(1) as pool:
            checksum = pool.submit(_save_members, path, self.members.run_rows)
            with self._open_transaction(job) as cursor:
                cursor.execute("create table shown (version integer, step bigint, run bigint)")
                for name, columns in _TABLE_SCHEMAS.items():
                    cursor.execute(f"create table {name} ({columns})")
                for name, table in rows.items():
                    _insert_rows(cursor, name, table)
                cursor.execute("insert into member_file values (?)", [checksum.result()])
        self.members = MemberTable(pa.table(array_cache.load_arrays(path)))

    def mark_published(self, run_number: int, step: int) -> None:
        with self._open_transaction(Job()) as cursor:
            cursor.execute(
                "insert into shown values (?, ?, ?)", [array_cache.CACHE_VERSION, step, run_number]
            )

    def mark_step(self, step: int) -> None:
        """Record that the tables reflect `step`, which changed no row."""
        with self._open_transaction(Job()) as cursor:
            cursor.execute("update shown set step = ?", [step])

    def replace_rows(self, members: pa.Table, cases: CaseTables, step: int) -> None:
        """Replace every row about the records in `members`, and record `step`."""
        rows = {"changed_members": members, **collect_result_tables(cases)}
        with self._open_transaction(Job()) as cursor:
            cursor.register("fresh", members.select(["rid"]))
            for name, column in _RECORD_COLUMNS.items():
                cursor.execute(f"delete from {name} where {column} in (from fresh)")
                _insert_rows(cursor, name, rows[name])
            cursor.execute("update shown set step = ?", [step])
        self.members = self.members.replace_rows(members)


def get_member_path(store: Store, schema_name: str) -> Path:
    return store.directory / CACHE_DIRECTORY / f"{schema_name}_members.arrow"


def _save_members(path: Path, members: pa.Table) -> str:
    """Write `members` to `path`, and return the file's checksum."""
    columns = (column.chunk(0) for column in members.combine_chunks().columns)
    array_cache.save_arrays(path, dict(zip(members.column_names, columns, strict=True)))
    return compute_checksum(path)


def _load_members(cursor: Cursor, store: Store, schema_name: str) -> MemberTable:
    """Raise OSError or ValueError if the member file is missing or corrupt."""
    path = get_member_path(store, schema_name)
    if cursor.execute(f"from {schema_name}.member_file").fetchall() != [(compute_checksum(path),)]:
        raise ValueError(f"{path} does not match its checksum.")
    changed_rows = cursor.sql(f"from {schema_name}.changed_members").to_arrow_table()
    return MemberTable(pa.table(array_cache.load_arrays(path))).replace_rows(changed_rows)


def _insert_rows(cursor: Cursor, name: str, table: pa.Table) -> None:
    if not len(table):
        return
    cursor.register("added", pa.Table.from_batches(table.to_batches(_ROW_GROUP_SIZE), table.schema))
    cursor.execute(f"insert into {name} from added")


def _list_run_schemas(cursor: Cursor) -> list[str]:
    result = cursor.execute(
        "select schema_name from duckdb_schemas() where schema_name like 'run%'"
    )
    return [name for (name,) in result.fetchall()]


def find_result_tables(store: Store, run_number: int, step: int) -> ResultTables | None:
    """Return the cached tables for `run_number` at `step`, or None."""
    with store.open_cursor() as cursor:
        for name in _list_run_schemas(cursor):
            if cursor.execute(f"from {name}.shown").fetchall() == [
                (array_cache.CACHE_VERSION, step, run_number)
            ]:
                for table in _TABLE_SCHEMAS if store.needs_integrity_check else ():
                    # DuckDB checks a block only when it reads it.
                    cursor.execute(f"select max(hash(columns(*))) from {name}.{table}").fetchall()
                store.needs_integrity_check = False
                return ResultTables(store, name, _load_members(cursor, store, name))
    return None


def drop_stale_schemas(store: Store, retained_names: set[str]) -> None:
    with suppress(duckdb.Error), store.open_cursor() as cursor:
        for name in set(_list_run_schemas(cursor)) - retained_names:
            cursor.execute(f"drop schema {name} cascade")
