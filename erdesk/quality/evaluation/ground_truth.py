"""Read ground truth (an answer key), which assigns records to their true entities."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.encoded_array import EncodedArray
from erdesk.common.array_types import IntArray
from erdesk.common.formatting import format_count, format_quoted_list
from erdesk.errors import SourceError
from erdesk.job import Job
from erdesk.sources import RecordSet
from erdesk.sources.readers import read_table
from erdesk.storage.duckdb_pool import open_memory_cursor
from erdesk.storage.store import Cursor

# Spreadsheets strip leading zeros from ids and data frames append ".0", so an id with no exact
# match is compared as a number.
_MATCH_IDS_SQL = """
    create temp table exact as select * from answers join records on id = key;
    create temp table matched as
    select * from (
        from exact union all
        select * from (from answers anti join exact using (id)) join records
        on ltrim(split_part(id, '.', 1), '0') = ltrim(key, '0')
            and regexp_full_match(id, '[0-9]+([.]0+)?') and key not in (select id from answers))
    where named in ('', source)
"""


@dataclass(frozen=True)
class GroundTruth:
    """True labels, aligned with `refs`. A household label of -1 is unknown."""

    name: str
    refs: IntArray
    entity_labels: IntArray
    household_labels: IntArray | None
    notes: tuple[str, ...]

    def align_to_records(self, record_set: RecordSet) -> tuple[IntArray, IntArray]:
        """Return (record indices, indices into `refs`) for the labelled records that are live."""
        record_indices = record_set.find_indices(self.refs)
        return record_indices[record_indices >= 0], np.flatnonzero(record_indices >= 0)


def read_ground_truth(path: Path, record_set: RecordSet, job: Job | None = None) -> GroundTruth:
    """Read the table at `path` and match its ids to the record keys of `record_set`.

    Raise `SourceError` if it has no labels, no id matches, or an id is ambiguous.
    """
    table = read_table(
        path, required_columns=("id", "entity"), optional_columns=("source", "household"), job=job
    )
    cells, column_names = table.cells, table.cells.column_names

    def read_trimmed(name: str) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(
            cells[name] if name in column_names else pa.repeat("", len(cells))
        )

    truth_columns = {
        "line": table.line_numbers,
        "id": read_trimmed("id"),
        "named": _parse_source_names(read_trimmed("source"), record_set),
    }
    truth_columns |= {
        name: EncodedArray.from_strings(read_trimmed(name)).codes
        for name in ("entity", "household")
    }
    if not (truth_columns["entity"] >= 0).any():
        raise SourceError(f"{path.name} gives no answers: its column “entity” is empty.")
    sources = pa.array(record_set.sources, pa.string()).take(
        record_set.source_indices[record_set.index_by_position]
    )
    keys = pc.utf8_trim_whitespace(record_set.read_stored_column("key"))
    with open_memory_cursor() as cursor:
        cursor.register("answers", pa.table(truth_columns).filter(truth_columns["entity"] >= 0))
        cursor.register(
            "records",
            pa.table({"ref": record_set.read_stored_column("ref"), "key": keys, "source": sources}),
        )
        cursor.execute(_MATCH_IDS_SQL)
        notes = [*table.notes, *_validate_matches(cursor, path.name)]
        labels = cursor.sql(
            "select ref, min(entity), max(household) from matched group by ref order by ref"
        ).to_arrow_table()
    if not len(labels):
        raise SourceError(
            f"No id in {path.name} is the key of a record. The records' keys look like "
            f"{format_quoted_list(keys[:2].to_pylist())}; "
            "`erdesk resolve --key COLUMN` chooses them."
        )
    if unlabelled_count := record_set.record_count - len(labels):
        notes.append(
            f"{path.name} has no answer for {format_count(unlabelled_count, 'record')}, "
            "which the figures leave out."
        )
    refs, entity_labels, household_labels = (column.to_numpy() for column in labels.columns)
    return GroundTruth(
        name=path.name,
        refs=refs,
        entity_labels=entity_labels,
        household_labels=household_labels if "household" in column_names else None,
        notes=tuple(notes),
    )


def _parse_source_names(cells: pa.ChunkedArray, record_set: RecordSet) -> pa.Array:
    """Return the source that each cell names, by source name or by file name.

    If no cell names a source, the column has another meaning (such as a marketing channel), and
    every result is "".
    """
    sources_by_name = {load.file_name.casefold(): load.source for load in record_set.loads}
    sources_by_name |= {source.casefold(): source for source in record_set.sources}
    sources_by_name |= {source: source for source in record_set.sources}
    raw_names = cells.unique().to_pylist()
    source_names = [
        sources_by_name.get(name) or sources_by_name.get(name.casefold(), name)
        for name in raw_names
    ]
    if set(source_names).isdisjoint(record_set.sources):
        return pa.repeat("", len(cells))
    return pa.array(source_names).take(pc.index_in(cells, pa.array(raw_names)))


def _validate_matches(cursor: Cursor, file_name: str) -> list[str]:
    """Validate the `matched` table, and return notes about the rows that are ignored.

    Raise `SourceError` for an id that is in two sources or has two entities. Delete the rows whose
    id matches several records of one source.
    """
    for line, record_key, first, last in cursor.sql("""
        select line, min(id), min(source), max(source) from matched
        group by line having min(source) <> max(source) order by line limit 1
    """).fetchall():
        raise SourceError(
            f"{file_name}, line {line}: “{record_key}” is a key in both {first} and {last}. "
            "Add a column named source."
        )
    notes = []
    [(unmatched_count,)] = cursor.sql(
        "select count(*) from answers anti join matched using (line)"
    ).fetchall()
    if unmatched_count:
        notes.append(
            f"{file_name} has {format_count(unmatched_count, 'row')} whose id is no record's key."
        )
    repeated_lines_sql = "select line from matched group by line having count(*) > 1"
    if cursor.execute(f"delete from matched where line in ({repeated_lines_sql})").fetchall() != [
        (0,)
    ]:
        notes.append(f"Records that share a key cannot be told apart in {file_name}.")
    for record_key, first, last in cursor.sql("""
        select min(id), min(line) as first, max(line) from matched
        group by ref having min(entity) <> max(entity) order by first limit 1
    """).fetchall():
        raise SourceError(
            f"{file_name}, lines {first} and {last}: “{record_key}” is given two entities."
        )
    return notes
