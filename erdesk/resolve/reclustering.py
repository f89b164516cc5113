"""Applies decisions to a published result, by reclustering only the records that they affect."""

from erdesk.history import History
from erdesk.job import Job
from erdesk.ledger import Ledger
from erdesk.resolve.entity_ids.assignment import assign_entity_ids
from erdesk.resolve.pinned_membership import revert_undone_verdicts
from erdesk.resolve.result import RunResult


def apply_ledger_entries(result: RunResult, ledger: Ledger, history: History, job: Job) -> int:
    """Apply the entries after the position of `result` to its tables. Return the new position."""
    with ledger.lock:
        constraints, all_constraints = ledger.get_live_constraints(), ledger.get_all_constraints()
        changed_refs = ledger.find_changed_refs(result.ledger_position)
    scored_run, pinned_ids, memberships = result.scored_run, None, []
    if scored_run.is_pinned:
        current_ids = result.get_entity_indices()
        pinned_ids = revert_undone_verdicts(
            current_ids, result.record_set, history, ledger, constraints
        )
        memberships = [current_ids, pinned_ids]
    record_indices = (
        scored_run.find_affected_records(changed_refs, all_constraints, *memberships)
        if len(changed_refs)
        else changed_refs
    )
    if not len(record_indices):
        history.record_review(constraints.ledger_position)
        result.tables.mark_step(history.get_next_step_number() - 1)
        return constraints.ledger_position
    clustering_result, cases = scored_run.cluster_records(
        constraints, job, record_indices, pinned_ids
    )
    master_ids = scored_run.master_ids
    id_assignment = assign_entity_ids(
        history,
        scored_run.record_set.refs[record_indices],
        clustering_result.cluster_ids,
        partial=True,
        master_ids=None if master_ids is None else master_ids.take(record_indices),
        constraints=constraints,
    )
    members = scored_run.build_member_table(clustering_result, cases, id_assignment.entity_ids)
    history.record_review(constraints.ledger_position, id_assignment)
    result.tables.replace_rows(members, cases, history.get_next_step_number() - 1)
    return constraints.ledger_position
