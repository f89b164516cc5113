"""Conversion of verdicts to ledger entries, with snapshots of their records and evidence."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from erdesk.common.labels import format_record_label
from erdesk.errors import DecisionError
from erdesk.ledger import LedgerEntry, RecordSnapshot
from erdesk.review.cases.record_values import read_record_titles
from erdesk.review.decisions.verdicts import build_skeleton_entry, normalise_verdict
from erdesk.review.views import (
    CaseView,
    Verdict,
    format_case_title,
)
from erdesk.sources import Record
lazy from erdesk.resolve.result import RunResult

FROM_SHEET_KEY = "from_sheet"
_MAX_TITLE_RECORDS = 4
_EVIDENCE_COLUMNS = "sentence", "reasons", "suggestion", "score"


@dataclass(frozen=True)
class StoredCase:
    """A case of the current result. `link` is the pair of record indices under review."""

    id: str
    part_by_ref: dict[int, int]  # The default parts, which the user may change.
    link: tuple[int, int]
    evidence: dict[str, Any]

    @property
    def parts(self) -> list[list[int]]:
        return group_refs_by_part(self.part_by_ref)


def group_refs_by_part(part_by_ref: dict[int, Any]) -> list[list[int]]:
    """Return the refs of each part, sorted by the part's key."""
    parts = defaultdict(list)
    for ref, part in part_by_ref.items():
        parts[part].append(ref)
    return [parts[name] for name in sorted(parts)]


def find_cases(result: RunResult, case_ids: Iterable[str]) -> dict[str, StoredCase]:
    """Return those of `case_ids` that exist, by id."""
    cases: dict[str, StoredCase] = {}
    rows = result.case_queries.get_records(sorted(set(case_ids) - {""}), _EVIDENCE_COLUMNS)
    for case_id, record_index, part, left_index, right_index, *evidence_values in rows:
        evidence = dict(zip(_EVIDENCE_COLUMNS, evidence_values, strict=True))
        case = cases.setdefault(
            case_id, StoredCase(case_id, {}, (left_index, right_index), evidence)
        )
        case.part_by_ref[int(result.record_set.refs[record_index])] = part
    return cases


def get_entity_ids(result: RunResult, refs: Iterable[int]) -> dict[int, str]:
    """Return the entity id of each live record in `refs`, by ref."""
    record_indices = result.record_set.find_indices(sorted(set(refs)))
    entity_by_record = result.member_queries.get_entities(
        record_indices[record_indices >= 0].tolist()
    )
    return {
        int(result.record_set.refs[record_index]): entity
        for record_index, (entity, _) in entity_by_record.items()
    }


def snapshot_live_records(result: RunResult, refs: Iterable[int]) -> dict[int, RecordSnapshot]:
    """Return a snapshot of each live record in `refs`, by ref."""
    record_indices = result.record_set.find_indices(sorted(set(refs)))
    record_indices = record_indices[record_indices >= 0]
    digests = result.frame.compute_digests(record_indices).astype(np.int64).tolist()
    return {
        record.ref: RecordSnapshot(
            record.ref, record.source, record.key, record.cells, digest=digest
        )
        for record, digest in zip(
            result.record_set.read_records(record_indices), digests, strict=True
        )
    }


class LiveRecords(NamedTuple):
    snapshot_by_ref: dict[int, RecordSnapshot]
    title_by_ref: dict[int, str]


def read_live_records(result: RunResult, refs: Iterable[int]) -> LiveRecords:
    """Return the snapshots and titles of the live records in `refs`."""
    snapshot_by_ref = snapshot_live_records(result, refs)
    records = [
        Record(
            record_index=0,
            ref=ref,
            source=snapshot.source,
            key=snapshot.key,
            line=0,
            cells=dict(snapshot.cells),
        )
        for ref, snapshot in snapshot_by_ref.items()
    ]
    title_by_ref = read_record_titles(result.recipe, records)
    return LiveRecords(snapshot_by_ref, title_by_ref)


def build_entries(
    result: RunResult,
    verdicts: Sequence[Verdict],
    *,
    bulk: bool = False,
    read_records: Callable[[RunResult, list[int]], LiveRecords] = read_live_records,
) -> list[LedgerEntry]:
    """Return a ledger entry for each of `verdicts`.

    Raise DecisionError if a verdict is invalid or names a record that is not in `result`.
    """
    cases = find_cases(result, (verdict.case_id for verdict in verdicts if not verdict.case_view))
    evidence = _read_evidence(result, cases)
    verdicts = [
        normalise_verdict(
            verdict.apply_suggestion(evidence[verdict.case_id]["suggestion"])
            if verdict.case_id in evidence
            else verdict
        )
        for verdict in verdicts
    ]
    _reject_master_merges(result, verdicts)
    refs = [ref for verdict in verdicts for ref in verdict.refs]
    snapshot_by_ref, title_by_ref = read_records(result, refs)
    entity_by_ref = get_entity_ids(result, refs)
    if missing_refs := [ref for ref in refs if ref not in snapshot_by_ref]:
        label = format_record_label(missing_refs[0])
        raise DecisionError(f"The record {label} is not in the last run.")
    return [
        replace(
            (skeleton := build_skeleton_entry(verdict)),
            records=_complete_records(skeleton, snapshot_by_ref, entity_by_ref),
            payload=_build_payload(
                verdict, entity_by_ref, title_by_ref, evidence.get(verdict.case_id)
            ),
            bulk=bulk or verdict.bulk,
            as_of=max(result.run.load_numbers),
        )
        for verdict in verdicts
    ]


def _reject_master_merges(result: RunResult, verdicts: Sequence[Verdict]) -> None:
    """Raise DecisionError for a keep on master records alone, which could have no effect."""
    for verdict in verdicts if result.frame.master_count else ():
        indices = result.record_set.find_indices(verdict.refs)
        if verdict.kind == "keep" and (result.frame.master_mask[indices] & (indices >= 0)).all():
            raise DecisionError(
                "These records are all in the master, which is not deduplicated. To merge its "
                "rows, resolve it in a workspace of its own."
            )


def _complete_records(
    skeleton: LedgerEntry, snapshot_by_ref: dict[int, RecordSnapshot], entity_by_ref: dict[int, str]
) -> tuple[RecordSnapshot, ...]:
    """Return the records of `skeleton` with their cells, and their entities numbered from 0."""
    entity_numbers: dict[str, int] = {}
    return tuple(
        replace(
            snapshot_by_ref[record.ref],
            part=record.part,
            previous_entity=entity_numbers.setdefault(
                entity_by_ref[record.ref], len(entity_numbers)
            ),
        )
        for record in skeleton.records
    )


def _build_payload(
    verdict: Verdict,
    entity_by_ref: dict[int, str],
    title_by_ref: dict[int, str],
    evidence: dict[str, Any] | None,
) -> dict[str, Any]:
    payload: dict[str, Any] = {
        "title": format_case_title(
            [title_by_ref[ref] for ref in verdict.refs[:_MAX_TITLE_RECORDS]]
        ),
        "relationship": verdict.relationship,
        "evidence": _get_view_evidence(verdict.case_view) if verdict.case_view else evidence,
    }
    if verdict.surviving_id:
        spellings = verdict.surviving_id, verdict.surviving_id.strip().upper()
        member_refs = [
            ref for spelling in spellings for ref in verdict.refs if entity_by_ref[ref] == spelling
        ]
        if not member_refs:
            raise DecisionError(f"None of these records has the id “{verdict.surviving_id}”.")
        payload["keeps_id"] = member_refs[0]
    non_empty = {name: value for name, value in payload.items() if value}
    return non_empty | {FROM_SHEET_KEY: verdict.from_sheet}


def _read_evidence(result: RunResult, cases: dict[str, StoredCase]) -> dict[str, dict[str, Any]]:
    """Return each case's reasons and the signals of its link under review, by case id."""
    if not cases:
        return {}
    left_indices, right_indices = np.array(
        sorted({case.link for case in cases.values()}), np.int32
    ).T
    signals = defaultdict(list)
    for row in result.build_signal_table(left_indices, right_indices).to_pylist():
        signals[row["a"], row["b"]].append([row["signal"], round(row["weight"], 2)])
    refs = result.record_set.refs
    return {
        case.id: case.evidence
        | {"between": refs[list(case.link)].tolist(), "signals": signals[case.link]}
        for case in cases.values()
    }


def _get_view_evidence(view: CaseView) -> dict[str, Any]:
    """Return the evidence that `view` displayed. A cluster link names no pair of records."""
    evidence: dict[str, Any] = {
        "sentence": view.sentence,
        "reasons": view.reasons,
        "suggestion": view.suggestion,
    }
    if link := view.cluster_link or next(iter(view.links), None):
        weights = [(f"starting odds against {link.non_match_label}", link.prior)]
        weights += [(signal.label, signal.weight) for signal in link.signals]
        evidence["score"] = link.score
        evidence["between"] = [] if view.cluster_link else [link.left_ref, link.right_ref]
        evidence["signals"] = [[label, round(weight, 2)] for label, weight in weights]
    return evidence
