"""Restores entity ids when the workspace again holds exactly the records of an earlier step."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.common.array_types import IntArray
from erdesk.history.membership_changes import select_current_memberships
from erdesk.resolve.entity_ids.matching import ClusteredRecords


def restore_ids(
    records: ClusteredRecords, ids: pa.Array, birth_steps: IntArray
) -> tuple[pa.Array, IntArray]:
    """Override `ids` and `birth_steps` for each cluster that was a whole entity at that step.

    An entity can split while a source is removed, and gets its id back when the source returns.
    """
    if (previous_memberships := _find_previous_memberships(records)) is None:
        return ids, birth_steps
    entity_codes = pc.dictionary_encode(
        previous_memberships["entity"].combine_chunks()
    ).indices.to_numpy()
    first_records = np.unique(records.cluster_ids, return_index=True)[1]
    cluster_entity_codes = entity_codes[first_records]
    shared_counts = np.bincount(
        records.cluster_ids, entity_codes == cluster_entity_codes[records.cluster_ids]
    )
    intact_mask = shared_counts == np.bincount(records.cluster_ids)
    intact_mask &= shared_counts == np.bincount(entity_codes)[cluster_entity_codes]
    previous_memberships = previous_memberships.take(first_records)
    previous_ids = previous_memberships["entity"].combine_chunks()
    other_ids = pc.if_else(pc.is_in(ids, previous_ids.filter(intact_mask)), None, ids)
    birth_steps = np.where(pc.is_null(other_ids), records.step, birth_steps)
    return pc.if_else(intact_mask, previous_ids, other_ids), np.where(
        intact_mask, previous_memberships["born"], birth_steps
    )


def _find_previous_memberships(records: ClusteredRecords) -> pa.Table | None:
    """Return the memberships at the latest step with these records, if some have just returned."""
    if not records.latest_changes["entity"].null_count:
        return None
    all_changes, steps = records.all_changes, records.all_changes["step"].to_numpy()
    arrivals, departures = (
        pc.is_null(all_changes[name]).to_numpy() for name in ("previous", "entity")
    )
    # The wrapping sum of the live refs rules out nearly every step without reading its records.
    sum_changes = np.zeros(steps.max(initial=0) + 1, np.int64)
    np.add.at(sum_changes, steps, all_changes["ref"].to_numpy() * (1 * arrivals - departures))
    ref_sums, current_sum = np.cumsum(sum_changes), records.refs.sum()
    for step in np.flatnonzero(np.bincount(steps[arrivals | departures]))[::-1]:
        if ref_sums[step - 1] == current_sum:
            previous_memberships = select_current_memberships(all_changes.filter(steps < step))
            if np.array_equal(previous_memberships["ref"].to_numpy(), records.refs):
                return previous_memberships
    return None
