"""Full-text search of records, insensitive to case, accents and punctuation."""

import threading
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar import strings
from erdesk.common.array_types import IntArray
from erdesk.common.labels import parse_record_label
from erdesk.common.parallel import get_thread_count, iter_slices, map_parallel
from erdesk.errors import DecisionError
from erdesk.job import check_cancellation
from erdesk.review.cases import record_values
from erdesk.sources import Load, RecordSet
from erdesk.storage.duckdb_pool import open_memory_cursor
lazy from erdesk.resolve.result import RunResult

_CELL_SEPARATOR = "\x1f"
_FOLDING_TABLE = strings.build_byte_table(keep=_CELL_SEPARATOR, drop="'`")
_MAX_RANKED_RECORDS = 5_000
_MAX_QUERY_WORDS = 12
_MAX_DETAIL_VALUES = 3
_MIN_READ_BATCH_SIZE = 6
_NORMALISATION_BATCH_SIZE = 8192
"""Small, because NumPy holds the GIL for some of the steps, which would stall the window."""


@dataclass(frozen=True)
class SearchHit:
    """One matching record, with its entity."""

    ref: int
    title: str
    details: str
    source: str
    key: str
    entity_id: str
    entity_size: int


class SearchIndex:
    """Each record's cells as one normalised line, built per load on first use."""

    def __init__(self) -> None:
        self._lines_by_load: dict[int, list[pa.Array]] = {}
        self._lock = threading.Lock()

    def get_table(self, record_set: RecordSet) -> pa.Table:
        """Return the columns `rid` and `line` for all records of `record_set`."""
        with self._lock:
            self._lines_by_load = {
                load.number: self._lines_by_load.get(load.number) or _build_lines(load)
                for load in record_set.loads
            }
            chunks = [chunk for lines in self._lines_by_load.values() for chunk in lines]
        return pa.table(
            {"rid": record_set.index_by_position, "line": pa.chunked_array(chunks, pa.string())}
        )

    def find_records(self, result: RunResult, text: str, limit: int | None = None) -> IntArray:
        """Return the indices of the records that contain every word of `text`.

        With a `limit`, whole-word matches rank before prefixes, and prefixes before other
        substrings.
        """
        normalised_text = _normalise_lines(pa.array([text]))[0].as_py()
        words = sorted(set(normalised_text.split()), key=len)[-_MAX_QUERY_WORDS:]
        if not words:
            return np.zeros(0, np.int32)
        parameter_numbers = range(len(words), 0, -1)  # The longest word is the most selective.
        query = "from lines where " + " and ".join(
            f"contains(line, ${number})" for number in parameter_numbers
        )
        if limit:
            relevance = " + ".join(
                f"contains(line, ' ' || ${number})::int "
                f"+ contains(line, ' ' || ${number} || ' ')::int"
                for number in parameter_numbers
            )
            query = f"""
                from (select rid, ' ' || line || ' ' as line {query} limit {_MAX_RANKED_RECORDS})
                order by {relevance} desc, rid limit {int(limit)}"""
        with open_memory_cursor() as cursor:
            cursor.register("lines", self.get_table(result.record_set))
            return cursor.sql(f"select rid {query}", params=words).fetchnumpy()["rid"]


def _build_lines(load: Load) -> list[pa.Array]:
    lines = []
    for batch in load.iter_batches(["key", *load.stored_names]):
        cells = pc.binary_join_element_wise(*batch.columns, f" {_CELL_SEPARATOR} ")
        for rows in iter_slices(len(cells), _NORMALISATION_BATCH_SIZE):
            # The window builds the index in the background, and cancels that when it closes.
            check_cancellation()
            lines.append(_normalise_lines(cells[rows]))
    return lines


def _normalise_lines(lines: pa.Array) -> pa.Array:
    """Normalise `lines` and remove spaces between digits.

    A phone number or a date then matches however it was punctuated.
    """
    data, offsets = strings.get_byte_buffers(strings.fold_text(lines, _FOLDING_TABLE))
    digit_mask = (data - ord("0")) < 10
    gap_indices = (
        np.flatnonzero((data[1:-1] == strings.SPACE_BYTE) & digit_mask[:-2] & digit_mask[2:]) + 1
    )
    offsets = offsets - np.searchsorted(gap_indices, offsets).astype(np.int32)
    compacted_data = pa.py_buffer(np.delete(data, gap_indices))
    return pa.StringArray.from_buffers(len(lines), pa.py_buffer(offsets), compacted_data)


def find_by_label(result: RunResult, text: str, limit: int) -> list[int]:
    """Return the indices of the record with the label `text`, or of the entity with that id."""
    if (ref := parse_record_label(text)) is not None:
        return [
            record_index
            for record_index in result.record_set.find_indices([ref]).tolist()
            if record_index >= 0
        ]
    if len(text.split()) != 1 or text.isalpha():
        return []
    return result.member_queries.find_record_indices(text, limit)


def find_ref_by_key(record_set: RecordSet, name: str) -> int:
    """Return the ref of the only record named SOURCE:KEY. Either half may contain a colon."""
    refs = [
        ref
        for load in record_set.loads
        for spelling in {name, name.strip()}
        if (key := spelling.removeprefix(f"{load.source}:")) != spelling
        for ref in load.read_stored_column("ref")
        .filter(pc.equal(load.read_stored_column("key"), key))
        .to_pylist()
    ]
    if len(refs) != 1:
        subject = f"{len(refs):,} records are" if refs else "No record is"
        raise DecisionError(
            f"{subject} named “{name}”. Give SOURCE:KEY, or the label that a search shows."
        )
    return refs[0]


def build_search_hits(result: RunResult, record_indices: list[int]) -> list[SearchHit]:
    """Return a hit per record, grouped by entity in order of first occurrence."""
    # Each hit is usually in another row group, so reading them takes as long as the search.
    batch_size = max(-(-len(record_indices) // get_thread_count()), _MIN_READ_BATCH_SIZE)
    batches = (record_indices[rows] for rows in iter_slices(len(record_indices), batch_size))
    records = list(chain.from_iterable(map_parallel(result.record_set.read_records, batches)))
    entity_by_record = result.member_queries.get_entities(record_indices)
    values_by_ref = record_values.get_raw_values(result.recipe, records)
    title_by_ref = record_values.build_record_titles(records, values_by_ref)
    unscored_fields = record_values.get_unscored_fields(result.recipe)
    display_fields = record_values.get_display_fields(result.recipe)
    fields = [field for field in display_fields if field not in unscored_fields]
    hits_by_entity: dict[str, list[SearchHit]] = {}
    for record in records:
        values, title = values_by_ref[record.ref], title_by_ref[record.ref]
        detail_values = [
            values[field].replace("\n", ", ")
            for field in fields
            if field in values and " ".join(values[field].split()) != title
        ]
        details = " · ".join(detail_values[:_MAX_DETAIL_VALUES])
        entity_id, entity_size = entity_by_record[record.record_index]
        hits_by_entity.setdefault(entity_id, []).append(
            SearchHit(record.ref, title, details, record.source, record.key, entity_id, entity_size)
        )
    return [hit for hits in hits_by_entity.values() for hit in hits]
