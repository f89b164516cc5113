"""Membership, successor and change tables, derived from the log of membership changes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.common.labels import format_record_labels
from erdesk.history.membership_changes import is_latest_change
from erdesk.history.runs import HistoryStep
from erdesk.storage.duckdb_pool import open_memory_cursor

_CHANGES_SQL = """
    with flows as (
        select step, entity, previous, began, ended, count(*) as records, min(ref) as ref,
            count(entity) over (partition by step, previous) > 0 as has_successor
        from moves group by step, entity, previous, began, ended)
    select step, entity, previous, records, ref, case
        when previous is null then if(began, 'new', 'grew')
        when entity is null then if(ended and not has_successor, 'retired', 'shrank')
        when ended then if(began, 'renamed', 'merged')
        else if(began, 'split', 'moved') end as change
    from flows
    order by step, list_position(?, change), entity, previous
"""
CHANGE_KINDS = ["merged", "split", "moved", "renamed", "retired", "new", "grew", "shrank"]

# An id's successor is the entity that received most of its records. Restored ids are excluded.
_SUCCESSORS_SQL = """
    with recursive transfers as (
        select previous, entity, step, count(*) as records from moves where ended group by all),
    endings as (
        select * from transfers qualify 1 = row_number() over (
            partition by previous order by step desc, entity is null, records desc, entity)),
    retired as materialized (
        select * from endings anti join moves
            on moves.entity = endings.previous and moves.step > endings.step),
    chain(previous, entity) as (
        select previous, entity from retired
        union all
        select chain.previous, retired.entity from chain join retired
            on retired.previous = chain.entity),
    chain_ends as (select * from chain anti join retired on retired.previous = chain.entity)
    select previous, retired.entity as successor, chain_ends.entity as current, step
    from retired join chain_ends using (previous) order by previous
"""


def build_membership_table(changes: pa.Table, steps: Sequence[HistoryStep]) -> pa.Table:
    """Return one row per interval that a record spent in an entity. `end` is null if current."""
    start_steps = changes["step"].to_numpy()
    end_steps = pa.array(np.roll(start_steps, -1), mask=is_latest_change(changes))
    intervals = {
        "ref": changes["ref"],
        "entity_id": changes["entity"],
        "start": _format_step_times(steps, start_steps),
        "end": _format_step_times(steps, end_steps),
        "start_cause": _get_step_causes(steps, start_steps),
        "end_cause": _get_step_causes(steps, end_steps),
    }
    return pa.table(intervals).filter(pc.is_valid(changes["entity"]))


def build_successor_table(changes: pa.Table, steps: Sequence[HistoryStep]) -> pa.Table:
    """Return one row per retired entity id, with its successor and its current id."""
    rows = _query_changes(_SUCCESSORS_SQL, changes)
    return pa.table(
        {
            "entity_id": rows["previous"],
            "successor_id": rows["successor"],
            "current_id": rows["current"],
            "retired": _format_step_times(steps, rows["step"]),
            "cause": _get_step_causes(steps, rows["step"]),
        }
    )


def build_change_table(changes: pa.Table, steps: Sequence[HistoryStep]) -> pa.Table:
    """Return one row per step and pair of previous and new entity, labelled by CHANGE_KINDS."""
    rows = _query_changes(_CHANGES_SQL, changes, CHANGE_KINDS)
    return pa.table(
        {
            "change": rows["change"],
            "entity_id": rows["entity"],
            "previous_id": rows["previous"],
            "records": rows["records"],
            "record_ref": format_record_labels(rows["ref"].to_numpy()),
            "time": _format_step_times(steps, rows["step"]),
            "cause": _get_step_causes(steps, rows["step"]),
        }
    )


def _query_changes(sql: str, changes: pa.Table, *parameters: object) -> pa.Table:
    with open_memory_cursor() as cursor:
        cursor.register("moves", changes)
        return cursor.sql(sql, params=parameters).to_arrow_table()


def _format_step_times(steps: Sequence[HistoryStep], step_numbers: pa.Array) -> pa.Array:
    """Return the UTC time of each of the 1-based `step_numbers`."""
    timestamps = (f"{step.time:%Y-%m-%dT%H:%M:%SZ}" for step in steps)
    return pa.array([None, *timestamps], pa.string()).take(step_numbers)


def _get_step_causes(steps: Sequence[HistoryStep], step_numbers: pa.Array) -> pa.Array:
    return pa.array([None, *(step.cause for step in steps)], pa.string()).take(step_numbers)
