"""Export of cases to a pack, and import of its verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import chain
from pathlib import Path

import numpy as np

from erdesk.common.array_types import IntArray
from erdesk.errors import DecisionError, ExportError
from erdesk.job import Job
from erdesk.ledger import RecordSnapshot
from erdesk.review.cases.view_builder import CaseViewBuilder
from erdesk.review.decisions.entry_builder import get_entity_ids, snapshot_live_records
from erdesk.review.decisions.verdicts import normalise_verdict
from erdesk.review.exchange.verdict_import import VerdictFile, VerdictLine, raise_if_invalid
from erdesk.review.pack.serialisation import PackCase, read_pack, write_pack
from erdesk.review.views import CaseView
lazy from erdesk.resolve.result import RunResult

_CASE_BATCH_SIZE = 2_000


def export_pack(
    result: RunResult, view_builder: CaseViewBuilder, path: Path, case_ids: Sequence[str], job: Job
) -> int:
    """Write a pack of `case_ids` to `path`, and return the number of cases."""
    if not case_ids:
        raise ExportError("There are no cases to put in a pack.")
    with result.record_set.prefetch_records(_list_case_members(result, case_ids)):
        write_pack(path, _iter_pack_cases(result, view_builder, case_ids, job))
    return len(case_ids)


def _list_case_members(result: RunResult, case_ids: Sequence[str]) -> IntArray:
    """Return the record indices of all entities in `case_ids`, including hidden members."""
    parts_by_case = result.case_queries.get_parts_by_case(list(case_ids))
    entity_indices = result.get_entity_indices()
    case_entities = entity_indices[list(chain.from_iterable(parts_by_case.values()))]
    return np.flatnonzero(np.isin(entity_indices, case_entities))


def _iter_pack_cases(
    result: RunResult, view_builder: CaseViewBuilder, case_ids: Sequence[str], job: Job
) -> Iterator[PackCase]:
    for start in range(0, len(case_ids), _CASE_BATCH_SIZE):
        job.report_progress("Packing the cases", start / len(case_ids))
        views = view_builder.build_case_views(case_ids[start : start + _CASE_BATCH_SIZE])
        refs = [record.ref for view in views for record in view.records]
        digests = result.frame.compute_digests(result.record_set.find_indices(refs))
        digest_by_ref = dict(zip(refs, digests.tolist(), strict=True))
        for view in views:
            yield _build_pack_case(view, digest_by_ref)


def _build_pack_case(view: CaseView, digest_by_ref: Mapping[int, int]) -> PackCase:
    # The golden record could disclose values of members that are not in the pack.
    exported_view = (
        replace(view, golden_record={}, choosable_fields=()) if view.hidden_count else view
    )
    digests = {record.ref: digest_by_ref[record.ref] for record in view.records}
    return PackCase(exported_view, digests)


def read_pack_verdicts(path: Path, result: RunResult, effective: date | None) -> VerdictFile:
    """Return the live verdicts of a pack. `effective` is the default effective date."""
    contents = read_pack(path)
    live_verdicts = contents.get_live_verdicts().values()
    refs = [ref for live_verdict in live_verdicts for ref in live_verdict.refs]
    snapshot_by_ref, entity_by_ref = (
        snapshot_live_records(result, refs),
        get_entity_ids(result, refs),
    )
    lines, errors = [], []
    for live_verdict in live_verdicts:
        line_number = contents.line_numbers[live_verdict.id]
        try:
            verdict = normalise_verdict(live_verdict)
        except DecisionError as error:
            errors.append((line_number, str(error)))
            continue
        case = contents.cases[live_verdict.case_id]
        verdict = replace(verdict, case_view=case.view, effective=verdict.effective or effective)
        stale_reason = _get_stale_reason(case, snapshot_by_ref)
        if verdict.surviving_id not in {None, *(entity_by_ref.get(ref) for ref in verdict.refs)}:
            stale_reason = stale_reason or "its records no longer have the id that was to survive"
        lines.append(VerdictLine(line_number, verdict, stale_reason))
    raise_if_invalid(path, errors)
    return VerdictFile(path, lines, len(contents.cases) - len(live_verdicts))


def _get_stale_reason(case: PackCase, snapshot_by_ref: dict[int, RecordSnapshot]) -> str:
    """Return why a verdict on `case` no longer applies, or "" if its records are unchanged.

    A verdict depends only on its records, so the case itself need not exist any more.
    """
    for record in case.view.records:
        if not (snapshot := snapshot_by_ref.get(record.ref)):
            return f"{record.source} {record.key} is not in this workspace now"
        if snapshot.digest != case.digests.get(record.ref) and snapshot.cells != record.cells:
            return f"{snapshot.name} has changed since the pack was made"
    return ""
