"""`Workspace.erasures`: plans, lists and lifts erasures, and writes subject access reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path

import numpy as np

from erdesk.common.formatting import format_count
from erdesk.errors import DecisionError, WorkspaceError
from erdesk.job import Job
from erdesk.ledger import LedgerEntry
from erdesk.ledger.entries import ERASURE, ERASURE_LIFTED, generate_entry_id
from erdesk.services import Services
from erdesk.storage.layout import UNERASABLE_PATTERNS, find_files
lazy from erdesk.erasure.plan import ErasurePlan, build_plan, get_revision
lazy from erdesk.erasure.staging import commit_erasure
lazy from erdesk.erasure.subject_access import write_subject_access_report
lazy from erdesk.erasure.subjects import SubjectSearch, read_record_groups


@dataclass(frozen=True)
class Erasure:
    """The erasure of one entity. `id` is that of its ledger entry."""

    id: str
    time: datetime
    reviewer: str
    record_count: int
    is_lifted: bool


@dataclass(frozen=True)
class ErasureReport:
    """A completed erasure. `erasure_ids` has the id for each of `plan.subjects`."""

    plan: ErasurePlan
    erasure_ids: list[str]
    held_count: int
    """The number of other entities that stay out of audiences because of an erased refusal."""

    def summary(self) -> str:
        entities = format_count(len(self.plan.subjects), "entity", "entities")
        text = f"Erased {entities}: {self.plan.format_contents()}."
        if self.held_count:
            others = format_count(self.held_count, "other entity", "other entities")
            text += f" Their opt-out still keeps {others} out of audiences."
        return text


class ErasureService:
    """`names` are SOURCE:KEY, record labels or entity ids, of current or removed records."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def build_plan(self, names: Sequence[str], job: Job | None = None) -> ErasurePlan:
        """Return what `Workspace.erase` would remove. Nothing is changed."""
        search = self._search_erasable(names, job or Job())
        return build_plan(search, self._services)

    def require_current(self, plan: ErasurePlan) -> None:
        """Raise WorkspaceError if entities may have other records than `plan` showed."""
        self._services.resolver.apply_pending_decisions()
        if get_revision(self._services) != plan.revision:
            raise WorkspaceError(
                "The workspace has changed since this erasure was shown, so nothing was erased. "
                "Start it again."
            )

    def commit_erasure(self, names: Sequence[str], job: Job) -> ErasureReport:
        """Commit the erasure and close the services. `Workspace.erase` then opens them again."""
        search = self._search_erasable(names, job)
        batch = generate_entry_id("B")
        entry_by_subject = {
            name: _build_erasure_entry(len(refs), batch)
            for name, refs in search.refs_by_name.items()
        }
        plan, held_count = commit_erasure(self._services, search, entry_by_subject, job)
        return ErasureReport(plan, [entry.id for entry in entry_by_subject.values()], held_count)

    def list_erasures(self) -> list[Erasure]:
        """Return all erasures, newest first."""
        active_ids = self._services.catalog.suppression_list.tokens_by_erasure
        return [
            Erasure(
                entry.id,
                entry.time,
                entry.reviewer,
                entry.payload["record_count"],
                is_lifted=entry.id not in active_ids,
            )
            for entry in reversed(self._services.ledger.list_live_entries(ERASURE))
        ]

    def lift_erasure(self, erasure_id: str) -> None:
        """Delete the keyed hashes of `erasure_id`, so that later loads accept that entity again."""
        catalog, erasure_id = self._services.catalog, erasure_id.strip().upper()
        if erasure_id not in catalog.suppression_list.tokens_by_erasure:
            is_known = any(erasure.id == erasure_id for erasure in self.list_erasures())
            raise DecisionError(
                f"The erasure {erasure_id} has already been lifted."
                if is_known
                else f"There is no erasure “{erasure_id}”. `erdesk erasures` lists them."
            )
        # The entry is written first, so that no kill can lift an erasure without a record of it.
        entry = LedgerEntry(ERASURE_LIFTED, payload={"erasure": erasure_id})
        self._services.ledger.append_entries([entry])
        catalog.commit_suppression_list(catalog.suppression_list.remove_erasure(erasure_id))
        self._services.resolver.apply_pending_decisions()

    def write_subject_access(
        self, name: str, path: str | PathLike[str], job: Job | None = None
    ) -> None:
        """Write everything that is held on the entity `name` to the HTML file `path`."""
        write_subject_access_report(self._services, name, Path(path).expanduser(), job or Job())

    def _search_erasable(self, names: Sequence[str], job: Job) -> SubjectSearch:
        """Return the search for `names`. Raise WorkspaceError if they cannot be erased."""
        directory, resolver = self._services.store.directory, self._services.resolver
        if find_files(directory, UNERASABLE_PATTERNS):
            raise WorkspaceError(
                f"{directory} was made by `erdesk standardise`, so its rows cannot be erased one "
                "by one. Remove the person from the file, delete this workspace and its exports, "
                "and standardise the file again."
            )
        search = SubjectSearch(self._services, read_record_groups(self._services, job), names, job)
        if resolver.is_resolved and np.isin(resolver.result.record_set.refs, [*search.refs]).all():
            raise WorkspaceError(
                "That would erase every record of the last run. To remove all of the data, "
                f"delete the workspace {directory}."
            )
        return search


def _build_erasure_entry(record_count: int, batch: str) -> LedgerEntry:
    # The ledger displays only the strings of a payload.
    payload = {"record_count": record_count, "removed": format_count(record_count, "record")}
    return LedgerEntry(ERASURE, payload=payload, batch=batch)
