"""Queries on the `cases` and `case_records` tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import numpy as np
import pyarrow as pa

from erdesk.columnar import strings
from erdesk.common.array_types import IntArray
from erdesk.resolve.persistence.result_tables import ResultTables
from erdesk.storage.store import Cursor

_RANK = "row_number() over (order by priority desc, case_id)"
_IN_ID_LIST = "case_id in (select unnest(?::varchar[]))"
_MAX_POINT_LOOKUPS = 50


class CaseOrder(Enum):
    """Sort orders of cases. Each value is an ORDER BY clause."""

    PRIORITY = "priority desc"
    SCORE_DESCENDING = "score desc"
    SCORE_ASCENDING = "score"
    SIZE_DESCENDING = "size desc, priority desc"
    SIZE_ASCENDING = "size, priority desc"
    PATTERN = "count(*) over (partition by pattern) desc, pattern"


@dataclass(frozen=True)
class CaseSelection:
    """The criteria that a case must all meet. A size of 0 is no bound."""

    column_values: Mapping[str, str]
    min_size: int = 0
    max_size: int = 0
    record_filters: list[IntArray] = field(default_factory=list)
    """The case has a rid of each."""
    included_ids: list[pa.Array] = field(default_factory=list)
    """The case id is in each."""
    excluded_ids: list[pa.Array] = field(default_factory=list)
    """The case id is in none."""

    def bind_predicate(self, cursor: Cursor) -> tuple[str, list[str | int]]:
        """Register the arrays with `cursor`, and return a SQL predicate and its parameters."""
        parameters: dict[str, str | int] = {
            f"{column} = ?": value for column, value in self.column_values.items()
        }
        bounds = {"size >= ?": self.min_size, "size <= ?": self.max_size}
        parameters |= {predicate: size for predicate, size in bounds.items() if size}
        predicates = ["true", *parameters]
        for template, arrays in (
            ("in (select case_id from case_records join {} on rid = item)", self.record_filters),
            ("in (from {})", self.included_ids),
            ("not in (from {})", self.excluded_ids),
        ):
            for array in arrays:
                cursor.register(view := f"filter_{len(predicates)}", pa.table({"item": array}))
                predicates.append(f"case_id {template.format(view)}")
        return " and ".join(predicates), list(parameters.values())


class CaseQueries:
    """Column names in arguments are interpolated into SQL, so they must be constants."""

    def __init__(self, tables: ResultTables) -> None:
        self._tables = tables

    def count_open(self) -> int:
        return self._fetch_rows("select count(*) from cases where state = 'open'")[0][0]

    def get_open_ids(self, excluded_reasons: Sequence[str] = ()) -> pa.Array:
        table = self._read_table("select case_id, reason from cases where state = 'open'")
        table = table.filter(~strings.is_in(table["reason"].combine_chunks(), excluded_reasons))
        return table["case_id"].combine_chunks()

    def get_pairs(self) -> tuple[IntArray, IntArray]:
        """Return the record indices `a` and `b` of the link under review in each case."""
        table = self._read_table("select a, b from cases")
        return table["a"].to_numpy(), table["b"].to_numpy()

    def get_open_records(self) -> pa.Table:
        """Return `case_id`, `rid` and the case's zero-based `rank` for records in open cases."""
        return self._read_table(f"""
            select case_id, rid, rank from case_records join (
                select case_id, {_RANK} - 1 as rank from cases where state = 'open') using (case_id)
            order by rank, rid""")

    def get_review_rows(self) -> pa.Table:
        """Return `case_id`, one-based `rank`, `reasons` and `rid` of open cases."""
        return self._read_table(f"""
            with ranked as (
                select case_id, reasons, {_RANK} as rank from cases where state = 'open')
            select case_id, rank, reasons, rid from ranked join case_records using (case_id)
            order by rank, part, rid""")

    def find_ids(self, selection: CaseSelection, sort_order: CaseOrder) -> pa.Array:
        """Return the sorted ids of the cases in `selection`."""
        with self._tables.open_cursor() as cursor:
            predicate, parameters = selection.bind_predicate(cursor)
            query = f"""
                select case_id from cases where {predicate} order by {sort_order.value}, case_id"""
            table = cursor.sql(query, params=parameters).to_arrow_table()
        return table["case_id"].combine_chunks()

    def count_by_columns(self, selection: CaseSelection, columns: Sequence[str]) -> list[Any]:
        """Return (*`columns`, case count) for each group in `selection`, largest first."""
        with self._tables.open_cursor() as cursor:
            predicate, parameters = selection.bind_predicate(cursor)
            query = f"""
                select {", ".join([*columns, "count(*)"])} from cases where {predicate}
                group by all order by {", ".join(["count(*) desc", *columns])}"""
            return cursor.execute(query, parameters).fetchall()

    def count_by_record_label(self, selection: CaseSelection, labels: IntArray) -> dict[int, int]:
        """Return the count of cases in `selection` with a record of each of `labels`, by rid."""
        with self._tables.open_cursor() as cursor:
            predicate, parameters = selection.bind_predicate(cursor)
            cursor.register("labels", pa.table({"rid": np.arange(len(labels)), "label": labels}))
            query = f"""
                select label, count(distinct case_id) from case_records join labels using (rid)
                where case_id in (select case_id from cases where {predicate}) group by label"""
            return dict(cursor.execute(query, parameters).fetchall())

    def get_pattern_pairs(self, pattern_id: str) -> IntArray:
        """Return `a` and `b`, as two rows, of the open cases of `pattern_id`."""
        query = "select a, b from cases where state = 'open' and pattern = ? order by a, b"
        return np.array(self._fetch_rows(query, pattern_id), np.int32).reshape(-1, 2).T

    def get_case(self, case_id: str, columns: Sequence[str]) -> tuple[Any, ...] | None:
        """Return `columns` of `case_id`, or None if there is no such case."""
        query = f"select {', '.join(columns)} from cases where case_id = ?"
        return next(iter(self._fetch_rows(query, case_id)), None)

    def get_cases(self, case_ids: list[str], columns: Sequence[str]) -> dict[str, tuple[Any, ...]]:
        """Return `columns` by case id, for those of `case_ids` that exist."""
        query = f"select case_id, {', '.join(columns)} from cases where {_IN_ID_LIST}"
        return {row[0]: row[1:] for row in self._fetch_rows(query, case_ids)}

    def get_parts_by_case(self, case_ids: list[str]) -> dict[str, dict[int, int]]:
        """Return the part number by rid, in part order, for each existing one of `case_ids`."""
        query = f"""
            select case_id, rid, part from case_records where {_IN_ID_LIST} order by part, rid"""
        parts_by_case: dict[str, dict[int, int]] = {}
        for case_id, record_index, part in self._fetch_rows(query, case_ids):
            parts_by_case.setdefault(case_id, {})[record_index] = part
        return parts_by_case

    def get_first_record_indices(self, case_ids: list[str]) -> list[tuple[str, int]]:
        """Return (case id, lowest rid) for each part of each of `case_ids`."""
        query = f"""
            select case_id, min(rid) from case_records where {_IN_ID_LIST}
            group by case_id, part order by case_id, part"""
        return self._fetch_rows(query, case_ids)

    def get_records(self, case_ids: list[str], columns: Sequence[str]) -> list[tuple[Any, ...]]:
        """Return (case id, rid, part, a, b, *`columns`) for each record of `case_ids`."""
        if not case_ids:
            return []
        query = f"""
            select case_id, rid, part, a, b, {", ".join(columns)}
            from cases join case_records using (case_id)
            where {{}} order by case_id, rid"""
        if len(case_ids) > _MAX_POINT_LOOKUPS:
            return self._fetch_rows(query.format(_IN_ID_LIST), case_ids)
        # Scalar parameters let DuckDB skip most of the table, which keeps a verdict interactive.
        placeholders = ", ".join("?" * len(case_ids))
        return self._fetch_rows(query.format(f"case_id in ({placeholders})"), *case_ids)

    def _fetch_rows(self, query: str, *parameters: object) -> list[Any]:
        with self._tables.open_cursor() as cursor:
            return cursor.execute(query, parameters).fetchall()

    def _read_table(self, query: str) -> pa.Table:
        with self._tables.open_cursor() as cursor:
            return cursor.sql(query).to_arrow_table()
