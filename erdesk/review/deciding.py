"""The service that records, undoes, imports and exports verdicts."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from itertools import compress
from os import PathLike
from pathlib import Path

import pyarrow as pa

from erdesk.backup import back_up_workspace, make_backup_name
from erdesk.common.labels import parse_record_label
from erdesk.errors import DecisionError, WorkspaceError
from erdesk.history import History
from erdesk.job import Job
from erdesk.ledger import Ledger, LedgerEntry, Search
from erdesk.ledger.constraint_graph import RefPartition
from erdesk.ledger.entry_tables import iter_ledger_tables
from erdesk.ledger.ledger import ALL_ENTRIES
from erdesk.outputs.snapshot_cache import SnapshotCache
from erdesk.review.cases.record_values import read_record_titles
from erdesk.review.decisions.chosen_values import build_choice_entries
from erdesk.review.decisions.conflicts import (
    Contradiction,
    mark_consistent_entries,
    reconcile_entries,
)
from erdesk.review.decisions.entity_merge import find_entity_parts
from erdesk.review.decisions.entry_builder import build_entries, find_cases
from erdesk.review.decisions.record_cache import LiveRecordCache
from erdesk.review.decisions.timeline import TimelineEvent, build_timeline
from erdesk.review.decisions.undo import build_undo_entries, find_redo_targets, find_undo_targets
from erdesk.review.decisions.verdicts import (
    build_skeleton_entry,
    normalise_verdict,
    parse_verdict_kind,
)
from erdesk.review.exchange.ledger_export import iter_pair_tables
from erdesk.review.exchange.verdict_import import ImportReport, import_verdict_file
from erdesk.review.pack.exchange import export_pack, read_pack_verdicts
from erdesk.review.views import CaseView, ValueChoice, Verdict
from erdesk.sources import Catalog
lazy from erdesk.outputs.export.staging import stage_file
lazy from erdesk.outputs.writers.table import write_table
lazy from erdesk.resolve.pipeline import Resolver
lazy from erdesk.review import pack
lazy from erdesk.review.cases.view_builder import CaseViewBuilder
lazy from erdesk.review.exchange import csv_import
lazy from erdesk.review.learning import UnlearnedAnswers, count_unlearned_answers

__all__ = ["Contradiction", "DecisionService", "ImportReport"]
StrPath = str | PathLike[str]


class DecisionService:
    """Methods that write to the ledger return a batch id, which `undo` accepts.

    They raise `Contradiction` on a conflict with a live decision, unless `supersede` is True. With
    `apply=False` the entry is saved, and takes effect at the next `apply_pending_decisions`.
    """

    def __init__(
        self,
        resolver: Resolver,
        view_builder: CaseViewBuilder,
        snapshots: SnapshotCache,
        workspace_directory: Path,
        catalog: Catalog,
        ledger: Ledger,
        history: History,
    ) -> None:
        self._resolver, self._view_builder, self._snapshots = resolver, view_builder, snapshots
        self._workspace_directory, self._catalog = workspace_directory, catalog
        self._ledger, self._history = ledger, history
        self._record_cache = LiveRecordCache()

    def decide(
        self,
        verdict: str,
        parts: RefPartition,
        *,
        case_id: str = "",
        case_view: CaseView | None = None,
        note: str = "",
        relationship: str | None = None,
        effective: date | None = None,
        surviving_id: str | None = None,
        choices: Iterable[ValueChoice] = (),
        reviewer: str | None = None,
        supersede: bool = False,
        apply: bool = True,
    ) -> str:
        """Record `verdict` on `parts`, with the evidence of `case_view` or `case_id`.

        `choices` become overrides in the same batch, and are undone with the verdict.
        """
        new_verdict = Verdict(
            parse_verdict_kind(verdict),
            parts,
            case_id,
            note,
            relationship,
            effective,
            surviving_id,
            case_view,
            choices=tuple(choices),
            reviewer=reviewer or "",
        )
        return self.record_verdicts([new_verdict], supersede=supersede, apply=apply)

    def decide_cases(
        self,
        case_ids: Iterable[str],
        verdict: str,
        *,
        note: str = "",
        relationship: str | None = None,
        effective: date | None = None,
        surviving_id: str | None = None,
        choices: Iterable[ValueChoice] = (),
        reviewer: str | None = None,
        supersede: bool = False,
        apply: bool = True,
    ) -> str:
        """Record `verdict` on each case, as one batch.

        "suggested" selects each case's own suggestion. Verdicts on several cases are marked as
        bulk.
        """
        requested_ids = _normalise_case_ids(case_ids)
        cases = find_cases(self._resolver.result, requested_ids)
        if not requested_ids:
            raise DecisionError("No case was chosen.")
        if missing_ids := [case_id for case_id in requested_ids if case_id not in cases]:
            raise DecisionError(f"There is no case {missing_ids[0]}. It may have been settled.")
        kind, choices = parse_verdict_kind(verdict), tuple(choices)
        if choices and len(requested_ids) > 1:
            raise DecisionError("Values can be chosen for only one case at a time.")
        verdicts = [
            Verdict(
                kind,
                cases[case_id].parts,
                case_id,
                note,
                relationship,
                effective,
                surviving_id,
                choices=choices,
                reviewer=reviewer or "",
            )
            for case_id in requested_ids
        ]
        return self.record_verdicts(verdicts, supersede=supersede, apply=apply)

    def list_consistent_cases(self, case_ids: Iterable[str], verdict: str) -> list[str]:
        """Return those of `case_ids` that can all take `verdict` without any contradiction."""
        requested_ids, kind = _normalise_case_ids(case_ids), parse_verdict_kind(verdict)
        case_by_id = find_cases(self._resolver.result, requested_ids)
        cases = [case_by_id[case_id] for case_id in requested_ids if case_id in case_by_id]
        verdicts = (
            Verdict(kind, case.parts).apply_suggestion(case.evidence["suggestion"])
            for case in cases
        )
        entries = [build_skeleton_entry(normalise_verdict(verdict)) for verdict in verdicts]
        mask = mark_consistent_entries(self._ledger.get_live_constraints(), entries)
        return [case.id for case in compress(cases, mask)]

    def merge_entities(
        self,
        entity_ids: Iterable[str],
        *,
        surviving_id: str | None = None,
        note: str = "",
        supersede: bool = False,
    ) -> str:
        """Record one keep verdict on the records of `entity_ids`."""
        self._apply_pending_decisions()
        parts = find_entity_parts(self._resolver.result, entity_ids)
        return self.decide("keep", parts, surviving_id=surviving_id, note=note, supersede=supersede)

    def undo(
        self,
        name: str,
        *,
        note: str = "",
        reviewer: str | None = None,
        supersede: bool = False,
        apply: bool = True,
    ) -> str:
        """Undo the batch or entry with the id `name`, or the latest batch if `name` is "last"."""
        return self._reverse_entries(
            find_undo_targets, name, note, reviewer, supersede=supersede, apply=apply
        )

    def redo(
        self,
        name: str,
        *,
        note: str = "",
        reviewer: str | None = None,
        supersede: bool = False,
        apply: bool = True,
    ) -> str:
        """Restore the undone batch or entry with the id `name`, or the "last" one."""
        return self._reverse_entries(
            find_redo_targets, name, note, reviewer, supersede=supersede, apply=apply
        )

    def _reverse_entries(
        self,
        find_targets: Callable[[Ledger, str], list[LedgerEntry]],
        name: str,
        note: str,
        reviewer: str | None,
        *,
        supersede: bool,
        apply: bool,
    ) -> str:
        with self._ledger.lock:
            targets = find_targets(self._ledger, name)
            undo_entries = build_undo_entries(
                self._ledger, targets, note, reviewer or "", supersede=supersede
            )
            batch = self._ledger.append_entries(undo_entries)
        if apply:
            self._apply_pending_decisions()
        return batch

    def list_entries_for_refs(self, refs: Iterable[int]) -> list[LedgerEntry]:
        """Return the entries on any of `refs`, live or not, oldest first."""
        return self._ledger.list_entries_for_refs(refs)

    def timeline(self, entity_id: str) -> list[TimelineEvent]:
        """Return the membership changes and decisions of `entity_id`, oldest first."""
        history, entity_id = self._history, entity_id.strip()
        # Generated ids are upper case, but a master id may be in any case.
        spellings = pa.array([entity_id, entity_id.upper()])
        changes = history.membership_log.read_for_entities(spellings)
        if len(existing_ids := changes["entity"].unique().to_pylist()) == 1:
            [entity_id] = existing_ids
        return build_timeline(history, self._ledger, entity_id)

    def get_record_titles(self, labels: Sequence[str]) -> list[str]:
        """Return the display name for each of the record `labels`; blank if removed."""
        result, refs = self._resolver.result, [parse_record_label(label) or 0 for label in labels]
        record_indices = result.record_set.find_indices(refs)
        records = result.record_set.read_records(record_indices[record_indices >= 0])
        title_by_ref = read_record_titles(result.recipe, records)
        return [title_by_ref.get(ref, "") for ref in refs]

    def count_verdicts(self) -> int:
        """Return the number of live verdicts."""
        return self._ledger.get_live_constraints().count_verdicts()

    def count_unlearned_answers(self) -> UnlearnedAnswers:
        """Return the numbers of answers added and withdrawn since the model last learned."""
        return count_unlearned_answers(self._resolver.result, self._ledger.get_live_constraints())

    def import_verdicts(
        self,
        path: StrPath,
        *,
        reviewer: str | None = None,
        effective: date | None = None,
        supersede: bool = False,
        job: Job | None = None,
    ) -> ImportReport:
        """Record and apply the verdicts in a review.csv or a review pack, as one batch."""
        self._resolver.apply_pending_decisions(job)
        result, path = self._resolver.result, Path(path).expanduser()
        if pack.is_pack(path):
            verdict_file = read_pack_verdicts(path, result, effective)
        else:
            verdict_file = csv_import.read_review_file(path, result, reviewer or "", effective)
        report = import_verdict_file(
            result, self._snapshots, self._ledger, verdict_file, supersede=supersede, job=job
        )
        self._apply_pending_decisions()
        return report

    def export_pack(self, path: StrPath, case_ids: Iterable[str], *, job: Job | None = None) -> int:
        """Write a review pack of `case_ids`, mark them as sent, and return their number."""
        self._resolver.apply_pending_decisions(job)
        path, sent_ids = Path(path).expanduser(), _normalise_case_ids(case_ids)
        with stage_file(path, self._catalog) as staged_path:
            case_count = export_pack(
                self._resolver.result, self._view_builder, staged_path, sent_ids, job or Job()
            )
        self._history.case_marks.add_sent_cases(sent_ids, path.name)
        return case_count

    def export_ledger(
        self, path: StrPath, search: Search = ALL_ENTRIES, *, job: Job | None = None
    ) -> int:
        """Write a row per record of each entry that matches `search`, and return the row count."""
        return self.export_table(path, iter_ledger_tables(self._ledger, search), job=job)

    def export_pairs(self, path: StrPath, *, job: Job | None = None) -> int:
        """Write the live verdicts as labelled record pairs, and return the row count."""
        pairs = iter_pair_tables(self._ledger, self._resolver.result.record_set)
        return self.export_table(path, pairs, job=job)

    def export_table(
        self, path: StrPath, tables: pa.Table | Iterable[pa.Table], *, job: Job | None = None
    ) -> int:
        """Write `tables` as CSV, Parquet or Excel, by the suffix of `path`.

        Return the row count.
        """
        with stage_file(Path(path).expanduser(), self._catalog) as staged_path:
            return write_table(staged_path, tables, job)

    def back_up(self, target: StrPath | None = None, *, job: Job | None = None) -> Path:
        """Copy the workspace to the directory `target`; by default, a timestamped sibling."""
        directory = self._workspace_directory
        target_directory = (
            Path(target) if target else directory.with_name(make_backup_name(directory))
        )
        return back_up_workspace(
            directory, self._ledger, self._history, target_directory, job or Job()
        )

    def prepare_verdict(self, refs: Iterable[int]) -> None:
        """Read in advance what a verdict on `refs` stores, so that recording it is fast."""
        self._record_cache.prefetch_records(self._resolver.result, refs)
        self._ledger.get_live_constraints()

    def record_verdicts(self, verdicts: Sequence[Verdict], *, supersede: bool, apply: bool) -> str:
        """Record `verdicts` as one batch. Several verdicts are marked as bulk."""
        entries = build_entries(
            self._resolver.result,
            verdicts,
            bulk=len(verdicts) > 1,
            read_records=self._record_cache.read_records,
        )
        overrides = [
            override
            for verdict, entry in zip(verdicts, entries, strict=True)
            for override in build_choice_entries(self._snapshots, verdict, entry)
        ]
        with self._ledger.lock:
            batch = self._ledger.append_entries(
                [*reconcile_entries(self._ledger, entries, supersede=supersede), *overrides]
            )
        if apply:
            self._apply_pending_decisions()
        return batch

    def _apply_pending_decisions(self) -> None:
        try:
            self._resolver.apply_pending_decisions()
        except WorkspaceError as error:
            raise WorkspaceError(
                f"{error}\nWhat you decided is saved, and will be applied."
            ) from error


def _normalise_case_ids(case_ids: Iterable[str]) -> list[str]:
    """Return the distinct ids in upper case, from one string, several, or an Arrow array."""
    raw_ids = [case_ids] if isinstance(case_ids, str) else case_ids
    return list(dict.fromkeys(str(case_id).strip().upper() for case_id in raw_ids))
