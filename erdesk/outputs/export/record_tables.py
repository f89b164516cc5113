"""Exported tables with rows per record or per pair of records."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import deduplicate_names, repeat_string, take_or_blank, to_text_array
from erdesk.columnar.strings import to_string_array
from erdesk.common.array_types import IntArray
from erdesk.common.arrays import unpack_pairs
from erdesk.common.labels import format_record_labels
from erdesk.common.parallel import iter_slices
from erdesk.outputs.snapshot import OutputSnapshot
from erdesk.outputs.writers.table import map_with_prefetch
from erdesk.sources import Load
from erdesk.sources.cell_reader import CellReader, align_columns

NamedColumns = dict[str, pa.Array | pa.ChunkedArray]
_MATCH_COLUMNS = [
    "entity_id",
    "match_status",
    "confidence",
    "group_size",
    "evidence",
    "review_state",
]
_CATEGORICAL_COLUMNS = "match_status", "evidence", "review_state"
"""These have few distinct values, so dictionary encoding saves memory and CSV quoting."""
_LINK_BATCH_SIZE = 75_000
_DECIMAL_PLACES = 3


def combine_columns(added_columns: NamedColumns, source_columns: NamedColumns) -> pa.Table:
    """Return one table of both, renaming any of `source_columns` whose name collides."""
    names = [*added_columns, *deduplicate_names(source_columns, list(added_columns))]
    return pa.table([*added_columns.values(), *source_columns.values()], names)


def iter_record_batches(
    snapshot: OutputSnapshot, loads: Sequence[Load]
) -> Iterator[tuple[Load, IntArray, pa.Array, NamedColumns]]:
    """Yield (load, record indices, keys, aligned cells) batches, at least one for each load."""
    record_set = snapshot.record_set
    columns = align_columns(loads)
    for load in loads:
        start = int(record_set.load_offsets[record_set.loads.index(load)])
        for batch in load.iter_batches(["key", *load.stored_names]) if load.row_count else [None]:
            row_count = batch.num_rows if batch else 0
            blank = repeat_string("", row_count)
            load_cells = dict(zip(load.columns, batch.columns[1:], strict=True)) if batch else {}
            cells = {
                name: load_cells.get(names_by_load.get(load.number, ""), blank)
                for name, names_by_load in columns.items()
            }
            yield (
                load,
                record_set.index_by_position[start : start + row_count],
                batch[0] if batch else blank,
                cells,
            )
            start += row_count


def iter_lookup_tables(snapshot: OutputSnapshot) -> Iterator[pa.Table]:
    match_table = _build_match_table(snapshot)
    for load, record_indices, keys, cells in iter_record_batches(
        snapshot, snapshot.record_set.loads
    ):
        table = match_table.take(record_indices)
        added_columns = {
            "source": repeat_string(load.source, len(record_indices)),
            "record_key": keys,
        }
        yield combine_columns(
            added_columns | dict(zip(table.column_names, table.columns, strict=True)), cells
        )


def _build_match_table(snapshot: OutputSnapshot) -> pa.Table:
    """Return each record's match columns. A historical snapshot has only ids and sizes."""
    if snapshot.result is None:
        entities = snapshot.entities
        blank = repeat_string("", snapshot.record_set.record_count)
        sizes = entities.groups.sizes[entities.entity_indices]
        status = take_or_blank(to_string_array(["single", "matched"]), (sizes > 1).astype(int))
        columns = [snapshot.get_record_entity_ids(), status, blank, sizes, blank, blank]
        return pa.table(columns, _MATCH_COLUMNS)
    table = read_match_columns(snapshot, "entity_id", "confidence", "group_size")
    for name in _CATEGORICAL_COLUMNS:
        column = snapshot.current_result.read_members(name)[name]
        table = table.append_column(name, column.dictionary_encode().combine_chunks())
    return table.select(_MATCH_COLUMNS)


def read_match_columns(snapshot: OutputSnapshot, *names: str) -> pa.Table:
    """Return the member columns `names`, which include "confidence", by record index."""
    members = snapshot.current_result.read_members(*names).combine_chunks()
    confidence = pc.round(members["confidence"].cast(pa.float64()), _DECIMAL_PLACES)
    return members.set_column(names.index("confidence"), "confidence", confidence)


def iter_review_tables(snapshot: OutputSnapshot) -> Iterator[pa.Table]:
    cases = snapshot.current_result.case_queries.get_review_rows()
    record_indices = cases["rid"].to_numpy()
    records = CellReader(snapshot.record_set, record_indices)
    blank = repeat_string("", len(record_indices))
    added_columns = {
        **{name: cases[name] for name in ("case_id", "rank", "reasons")},
        "record_ref": format_record_labels(snapshot.record_set.refs[record_indices]),
        "source": records.sources,
        "record_key": records.keys,
        "entity_id": snapshot.get_record_entity_ids().take(record_indices),
        **dict.fromkeys(("verdict", "part", "note"), blank),
    }
    columns = align_columns(snapshot.record_set.loads)
    yield combine_columns(
        added_columns,
        {
            name: records.gather_aligned_column(names_by_load)
            for name, names_by_load in columns.items()
        },
    )


def iter_edge_tables(snapshot: OutputSnapshot) -> Iterator[pa.Table]:
    result = snapshot.current_result
    record_set = snapshot.record_set
    pairs = result.link_queries.get_reportable_pairs(
        result.scorer.thresholds.review, snapshot.entities.entity_indices
    )
    keys = to_text_array(record_set.read_stored_column("key"))
    sources = to_string_array(record_set.sources)

    def build_rows(batch: slice) -> pa.Table:
        signals = result.build_signal_table(*unpack_pairs(pairs[batch]))
        endpoint_columns: NamedColumns = {}
        for side in "ab":
            record_indices = signals[side].to_numpy()
            endpoint_columns[f"source_{side}"] = pa.DictionaryArray.from_arrays(
                record_set.source_indices[record_indices], sources
            )
            endpoint_columns[f"key_{side}"] = keys.take(record_set.row_positions[record_indices])
        weights = pc.round(signals["weight"].cast(pa.float64()), _DECIMAL_PLACES)
        return pa.table(endpoint_columns | {"signal": signals["signal"], "weight": weights})

    return map_with_prefetch(build_rows, iter_slices(len(pairs), _LINK_BATCH_SIZE))


def iter_source_with_ids(snapshot: OutputSnapshot, source: str) -> Iterator[pa.Table]:
    entity_ids = snapshot.get_or_compute(iter_source_with_ids, snapshot.get_record_entity_ids)
    for _, record_indices, _, cells in iter_record_batches(
        snapshot, _get_source_loads(snapshot, source)
    ):
        table = combine_columns({"entity_id": entity_ids.take(record_indices)}, cells)
        yield table.select([*range(1, table.num_columns), 0])


def _get_source_loads(snapshot: OutputSnapshot, source: str) -> list[Load]:
    return [load for load in snapshot.record_set.loads if load.source == source]
