"""Matches clusters to existing entity ids.

A claim is a row that pairs a cluster (`group`) with an id (`entity`). Uncontested claims win
outright. Contested claims are matched greedily by the preferences of ids and of clusters. Clusters
still without an id then claim the retired ids of their records in the same way.

Other claim columns: `born` is the step that created the id; `since` and `left` are the steps at
which the record joined and left it; `merged_in` means that it joined from another id; `offered`
marks a master id; `passed_over` means that the user chose another id; `records` counts the
claimants.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.arrays import find_indices
from erdesk.history.membership_changes import MembershipLog
from erdesk.ledger import Constraints

SortKeys = list[tuple[str, str]]
_ASCENDING, _DESCENDING = "ascending", "descending"

# An id prefers the cluster with most of its records. An id that absorbed another prefers its
# earliest members, so that undoing a merge restores both ids.
_CURRENT_ID_PREFERENCE: SortKeys = [
    ("seniority", _ASCENDING),
    ("records", _DESCENDING),
    ("since", _ASCENDING),
    ("group", _ASCENDING),
]
# A cluster prefers the id that the user chose, then the oldest. Master ids are the oldest.
_CLUSTER_PREFERENCE_FOR_CURRENT: SortKeys = [
    ("passed_over", _ASCENDING),
    ("born", _ASCENDING),
    ("offered", _ASCENDING),
    ("records", _DESCENDING),
    ("entity", _ASCENDING),
]
# A retired id prefers its original records to those that were merged into it.
_RETIRED_ID_PREFERENCE: SortKeys = [
    ("merged_in", _ASCENDING),
    ("since", _ASCENDING),
    ("records", _DESCENDING),
    ("group", _ASCENDING),
]
_CLUSTER_PREFERENCE_FOR_RETIRED: SortKeys = [
    ("merged_in", _ASCENDING),
    ("left", _DESCENDING),
    ("born", _ASCENDING),
    ("entity", _ASCENDING),
]


@dataclass(frozen=True)
class ClusteredRecords:
    refs: IntArray
    cluster_ids: IntArray  # Dense, in the order of each cluster's first ref.
    cluster_count: int
    latest_changes: pa.Table  # Each record's latest membership change; nulls if it holds no id.
    all_changes: pa.Table  # All membership changes of these records.
    step: int


def match_existing_ids(
    membership_log: MembershipLog,
    records: ClusteredRecords,
    master_ids: pa.Array | None,
    constraints: Constraints | None,
) -> tuple[pa.Array, IntArray]:
    """Return, by cluster, its matched id or null, and the step that created that id."""
    claims = _build_current_claims(records, constraints)
    if master_ids is not None:
        claims = pa.concat_tables(
            [claims, _build_master_claims(records, master_ids, membership_log)]
        )
    contested_mask = _mark_contested(claims, records.cluster_count)
    winning_claims = [claims.filter(~contested_mask)]
    if contested_mask.any():
        aggregated = _aggregate_contested_claims(claims.filter(contested_mask))
        winning_claims += _match_greedily(
            aggregated, _CURRENT_ID_PREFERENCE, _CLUSTER_PREFERENCE_FOR_CURRENT
        )
    ids, birth_steps = _collect_ids_by_cluster(winning_claims, records)
    if len(retired_claims := _build_retired_claims(records, ids, membership_log)):
        winning_claims += _match_greedily(
            retired_claims, _RETIRED_ID_PREFERENCE, _CLUSTER_PREFERENCE_FOR_RETIRED
        )
        ids, birth_steps = _collect_ids_by_cluster(winning_claims, records)
    return ids, birth_steps


def _build_current_claims(records: ClusteredRecords, constraints: Constraints | None) -> pa.Table:
    """Return one claim for each record that has an id."""
    latest_changes = records.latest_changes
    claims = {
        "group": records.cluster_ids,
        "entity": latest_changes["entity"],
        "born": latest_changes["born"],
        "since": latest_changes["step"],
        "merged_in": pc.is_valid(latest_changes["previous"]),
        "offered": np.zeros(len(latest_changes), bool),
        "passed_over": _mark_passed_over(records, constraints),
    }
    return pa.table(claims).filter(pc.is_valid(latest_changes["entity"]))


def _mark_passed_over(records: ClusteredRecords, constraints: Constraints | None) -> BoolArray:
    """Mark the records of verdicts in which the user chose another record's id to survive."""
    passed_over_mask = np.zeros(len(records.refs), bool)
    if constraints is None or not constraints.keeps_id.any():
        return passed_over_mask
    ids = records.latest_changes["entity"]
    indices = find_indices(records.refs, constraints.ref)
    for row in np.flatnonzero(constraints.keeps_id & (indices >= 0)):
        verdict_indices = indices[
            slice(*np.searchsorted(constraints.seq, constraints.seq[row] + [0, 1]))
        ]
        verdict_indices, survivor_index = verdict_indices[verdict_indices >= 0], indices[row]
        other_id_mask = np.asarray(
            pc.not_equal(ids.take(verdict_indices), ids[survivor_index]).fill_null(False), bool
        )
        passed_over_mask[
            verdict_indices[
                other_id_mask
                & (records.cluster_ids[verdict_indices] == records.cluster_ids[survivor_index])
            ]
        ] = True
    return passed_over_mask


def _build_master_claims(
    records: ClusteredRecords, master_ids: pa.Array, membership_log: MembershipLog
) -> pa.Table:
    """Return claims to master ids, where the record has no id or the id was never issued."""
    current_ids = records.latest_changes["entity"]
    record_indices = np.flatnonzero(
        pc.and_kleene(pc.is_valid(master_ids), pc.not_equal(master_ids, current_ids)).fill_null(
            True
        )
    )
    requested_ids = master_ids.take(record_indices).cast(pa.string())
    issued_ids = (
        membership_log.read_for_entities(pc.unique(requested_ids))["entity"]
        if records.step > 1
        else requested_ids[:0]
    )
    eligible_mask = pc.or_(
        pc.is_null(current_ids.take(record_indices)), pc.invert(pc.is_in(requested_ids, issued_ids))
    )
    row_count = len(record_indices)
    claims = {
        "group": records.cluster_ids[record_indices],
        "entity": requested_ids,
        "born": np.zeros(row_count, np.int32),
        "since": np.full(row_count, records.step, np.int32),
        "merged_in": np.ones(row_count, bool),
        "offered": np.ones(row_count, bool),
        "passed_over": np.zeros(row_count, bool),
    }
    return pa.table(claims).filter(eligible_mask)


def _mark_contested(claims: pa.Table, cluster_count: int) -> BoolArray:
    """Mark all claims except those of a cluster and an id that claim only each other."""
    cluster_ids, id_codes = claims["group"].to_numpy(), _encode_ids(claims["entity"])
    shared_id_mask = _mark_multivalued_keys(id_codes, cluster_ids, len(claims))[id_codes]
    multiple_ids_mask = _mark_multivalued_keys(cluster_ids, id_codes, cluster_count)[cluster_ids]
    return np.isin(
        cluster_ids, cluster_ids[shared_id_mask | multiple_ids_mask], kind="table"
    ) | np.isin(id_codes, id_codes[shared_id_mask | multiple_ids_mask], kind="table")


def _mark_multivalued_keys(keys: IntArray, values: IntArray, key_count: int) -> BoolArray:
    """Mark each key that occurs with more than one of `values`."""
    sample_values, multivalued_mask = np.zeros(key_count, values.dtype), np.zeros(key_count, bool)
    sample_values[keys] = values
    multivalued_mask[keys[sample_values[keys] != values]] = True
    return multivalued_mask


def _aggregate_contested_claims(claims: pa.Table) -> pa.Table:
    """Return one claim per cluster and id. `seniority` is `since` if the id absorbed another."""
    min_columns = "born", "since", "offered"
    aggregated = _aggregate_claims(claims, min_columns, max_columns=("merged_in", "passed_over"))
    id_codes = _encode_ids(aggregated["entity"])
    absorbed_mask = np.isin(id_codes, id_codes[aggregated["merged_in"].to_numpy()])
    return aggregated.append_column(
        "seniority", pa.array(aggregated["since"].to_numpy() * absorbed_mask)
    )


def _aggregate_claims(
    claims: pa.Table, min_columns: tuple[str, ...], max_columns: tuple[str, ...]
) -> pa.Table:
    aggregations = [
        *((name, "min") for name in min_columns),
        *((name, "max") for name in max_columns),
    ]
    aggregated = claims.group_by(["group", "entity"], use_threads=False).aggregate(
        [*aggregations, ([], "count_all")]
    )
    return aggregated.rename_columns(["group", "entity", *min_columns, *max_columns, "records"])


def _build_retired_claims(
    records: ClusteredRecords, ids: pa.Array, membership_log: MembershipLog
) -> pa.Table:
    """Return the claims of clusters without an id to the retired ids of their records."""
    all_changes = records.all_changes
    exit_rows = np.flatnonzero(all_changes["ended"].to_numpy())
    indices = find_indices(records.refs, all_changes["ref"].to_numpy()[exit_rows])
    exit_rows, cluster_ids = exit_rows[indices >= 0], records.cluster_ids[indices[indices >= 0]]
    unassigned_mask = np.asarray(pc.is_null(ids), bool)[cluster_ids]
    entry_changes = all_changes.take(exit_rows[unassigned_mask] - 1)
    exit_steps = all_changes["step"].take(exit_rows[unassigned_mask])
    if not len(entry_changes):
        return entry_changes
    claims = pa.table(
        {
            "group": cluster_ids[unassigned_mask],
            "entity": entry_changes["entity"],
            "born": entry_changes["born"],
            "since": entry_changes["step"],
            "merged_in": pc.and_not(entry_changes["ended"], entry_changes["began"]),
            "left": exit_steps,
        }
    )
    aggregated = _aggregate_claims(claims, ("born", "since", "merged_in"), max_columns=("left",))
    return aggregated.filter(
        pc.and_not(
            _mark_unused_since_exit(aggregated, membership_log), pc.is_in(aggregated["entity"], ids)
        )
    )


def _mark_unused_since_exit(claims: pa.Table, membership_log: MembershipLog) -> pa.Array:
    """Mark the claims whose id has not been restored to other records since step `left`."""
    later_changes = membership_log.read_for_entities(
        pc.unique(claims["entity"]), pc.min(claims["left"]).as_py()
    )
    last_steps = later_changes.group_by("entity", use_threads=False).aggregate([("step", "max")])
    last_used_steps = last_steps["step_max"].take(
        pc.index_in(claims["entity"], last_steps["entity"].combine_chunks())
    )
    return pc.less(last_used_steps.fill_null(0), claims["left"])


def _match_greedily(
    claims: pa.Table, id_preference: SortKeys, cluster_preference: SortKeys
) -> list[pa.Table]:
    """Offer each id to its preferred cluster, which accepts its best offer, until none remain."""
    winning_claims = []
    claims = claims.sort_by(id_preference)
    while len(claims):
        offers = _take_first_per_key(claims, _encode_ids(claims["entity"])).sort_by(
            cluster_preference
        )
        winning_claims.append(accepted := _take_first_per_key(offers, offers["group"].to_numpy()))
        settled_masks = (pc.is_in(claims[name], accepted[name]) for name in ("group", "entity"))
        claims = claims.filter(pc.invert(pc.or_(*settled_masks)))
    return winning_claims


def _take_first_per_key(table: pa.Table, keys: IntArray) -> pa.Table:
    return table.take(np.unique(keys, return_index=True)[1])


def _collect_ids_by_cluster(
    winning_claims: list[pa.Table], records: ClusteredRecords
) -> tuple[pa.Array, IntArray]:
    claims = pa.concat_tables(table.select(["group", "entity", "born"]) for table in winning_claims)
    indices = np.full(records.cluster_count, -1)
    indices[claims["group"].to_numpy()] = np.arange(len(claims))
    winners = claims.take(pa.array(indices, mask=indices < 0))
    return winners["entity"].combine_chunks(), winners["born"].fill_null(records.step).to_numpy()


def _encode_ids(ids: pa.ChunkedArray) -> IntArray:
    return pc.dictionary_encode(ids.combine_chunks()).indices.to_numpy()
