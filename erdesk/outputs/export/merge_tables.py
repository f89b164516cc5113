"""The per-source tables of a merge plan: merge_plan, updates, deduplicated and discarded."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import repeat_string
from erdesk.columnar.strings import to_string_array
from erdesk.common.array_types import IntArray
from erdesk.common.parallel import map_parallel
from erdesk.errors import ExportError
from erdesk.fields.display import DISPLAY_NAME_FIELDS, select_display_names
from erdesk.outputs.export.record_tables import iter_record_batches, read_match_columns
from erdesk.outputs.merging.groups import MergeGroups, get_merge_groups
from erdesk.outputs.merging.source_table import apply_updates
from erdesk.outputs.merging.summary import (
    build_merge_summary,
    iter_missing_key_notes,
    iter_omission_notes,
    iter_update_notes,
)
from erdesk.outputs.merging.updates import get_source_updates
from erdesk.outputs.snapshot import OutputSnapshot

_KEYED_KINDS = frozenset({"merge_plan", "updates"})


def iter_merge_plan_tables(merge_groups: MergeGroups) -> Iterator[pa.Table]:
    """Yield a row for each record that is merged away, with each group's rows adjacent."""
    items = merge_groups.merged_away_items
    matches = read_match_columns(merge_groups.snapshot, "confidence", "review_state")
    matches = matches.take(merge_groups.record_indices[items])
    columns = _build_key_columns(merge_groups, items)
    columns |= dict(zip(matches.column_names, matches.columns, strict=True))
    survivors = merge_groups.survivors[merge_groups.groups.group_ids[items]]
    names = _read_names(merge_groups)
    rules = to_string_array([build_merge_summary(merge_groups).describe_rule(), "chosen by hand"])
    columns |= {
        "name": names.take(items),
        "survivor_name": names.take(survivors),
        "survivor_rule": rules.take((merge_groups.choice_seqs[survivors] > 0).astype(np.int8)),
    }
    yield pa.table(columns)


def _read_names(merge_groups: MergeGroups) -> pa.Array:
    """Return each item's display name, so that a plan can be checked without the source."""
    table = merge_groups.table
    name_by_field = {
        field: name for field in DISPLAY_NAME_FIELDS for name in table.list_field_columns(field)[:1]
    }
    columns = map_parallel(
        lambda name: table.read_text(name).take(merge_groups.rows), name_by_field.values()
    )
    values_by_field = dict(zip(name_by_field, columns, strict=True))
    return select_display_names(values_by_field, repeat_string("", len(merge_groups.rows)))


def iter_update_tables(merge_groups: MergeGroups) -> Iterator[pa.Table]:
    """Yield the key and the changed cells of each surviving row that changes, in file order."""
    cells, key_column = get_source_updates(merge_groups).cells, merge_groups.table.key_column
    assert key_column is not None
    rows = np.flatnonzero(cells.mark_changed_rows() & ~merge_groups.has_unusable_key)
    columns = {key_column: merge_groups.table.read_text(key_column)} | cells.get_columns()
    yield pa.table(columns).take(rows)


def iter_deduplicated_tables(merge_groups: MergeGroups) -> Iterator[pa.Table]:
    """Stream the source's surviving rows in file order, with the updates applied."""
    updates = get_source_updates(merge_groups).cells.get_columns()
    start = 0
    for _, record_indices, _, cells in iter_record_batches(
        merge_groups.snapshot, merge_groups.table.loads
    ):
        rows = slice(start, start := start + len(record_indices))
        cells |= {name: apply_updates(cells[name], updates[name][rows]) for name in updates}
        yield pa.table(cells).filter(merge_groups.is_surviving[rows])


def iter_discarded_tables(merge_groups: MergeGroups) -> Iterator[pa.Table]:
    """Yield a row for each value that is absent from its survivor, in the order of the plan."""
    blank = repeat_string("", 0)
    names = ["item", "column", "value", "surviving_value"]
    discarded_values = get_source_updates(merge_groups).iter_discarded_values(
        merge_groups.table.columns
    )
    table = pa.concat_tables(
        pa.table([items, repeat_string(column, len(items)), values, surviving_values], names)
        for column, items, values, surviving_values in (
            ("", np.zeros(0, np.int64), blank, blank),
            *discarded_values,
        )
    )
    get_source_updates(merge_groups).cells.clear_cache()
    table = table.take(pc.sort_indices(table["item"]))
    columns = _build_key_columns(merge_groups, table["item"].to_numpy())
    yield pa.table(columns | {name: table[name] for name in names[1:]})


def _build_key_columns(merge_groups: MergeGroups, items: IntArray) -> dict[str, pa.Array]:
    group_ids = merge_groups.groups.group_ids[items]
    keys = merge_groups.table.read_keys()
    entity_ids = merge_groups.snapshot.entities.entity_ids
    return {
        "record_key": keys.take(merge_groups.rows[items]),
        "survivor_key": keys.take(merge_groups.rows[merge_groups.survivors[group_ids]]),
        "entity_id": entity_ids.take(merge_groups.entities[group_ids]),
    }


_TABLE_BUILDERS: dict[str, Callable[[MergeGroups], Iterator[pa.Table]]] = {
    "merge_plan": iter_merge_plan_tables,
    "updates": iter_update_tables,
    "deduplicated": iter_deduplicated_tables,
    "discarded": iter_discarded_tables,
}


def build_merge_factories(
    snapshot: OutputSnapshot, kind: str, required_kinds: Collection[str]
) -> dict[str, Callable[[], Iterator[pa.Table]]]:
    """Return the factory of the table `kind` by source, omitting sources that lack a needed key.

    Raise `ExportError` if none of `required_kinds` can be written for that reason.
    """
    merge_groups = [get_merge_groups(snapshot, source) for source in snapshot.record_set.sources]
    factories: dict[str, Callable[[], Iterator[pa.Table]]] = {
        groups.table.source: partial(_TABLE_BUILDERS[kind], groups)
        for groups in merge_groups
        if groups.table.key_column or kind not in _KEYED_KINDS
    }
    if not factories and required_kinds and _KEYED_KINDS.issuperset(required_kinds):
        summaries = list(map(build_merge_summary, merge_groups))
        raise ExportError(" ".join(iter_missing_key_notes(summaries)))
    return factories


def iter_merge_notes(snapshot: OutputSnapshot, kinds: Collection[str]) -> Iterator[str]:
    """Yield what the tables of `kinds` left out or changed, once they have been built."""
    merge_groups = {name: get_merge_groups(snapshot, name) for name in snapshot.record_set.sources}
    summaries = list(map(build_merge_summary, merge_groups.values()))
    if not _KEYED_KINDS.isdisjoint(kinds):
        yield from iter_missing_key_notes(summaries)
    yield from iter_omission_notes(summaries)
    if "updates" in kinds or "deduplicated" in kinds:
        yield from iter_update_notes(
            {
                source: get_source_updates(groups)
                for source, groups in merge_groups.items()
                if groups.table.key_column or "deduplicated" in kinds
            }
        )
