"""Finds every record of the named entities, and the other entities that may be the same."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from erdesk.columnar.frame import NormalisedParts
from erdesk.erasure.key_predecessors import iter_key_predecessors
from erdesk.erasure.record_groups import RecordGroups, RefsByName
from erdesk.erasure.record_versions import StoredRows, iter_override_rows, iter_stored_rows
from erdesk.erasure.row_matches import RowMatch, RowMatcher, iter_matches
from erdesk.errors import WorkspaceError
from erdesk.job import Job
from erdesk.ledger import Constraints, LedgerEntry
from erdesk.ledger.entries import is_placeholder_ref
from erdesk.outputs.audiences.possible_matches import mark_possible_matches
from erdesk.outputs.golden.builder import OVERRIDE_ENTRY_KIND
from erdesk.recipe.model import SourceRules
from erdesk.resolve.preprocessing.normalisation import iter_cached_loads
from erdesk.services import Services
from erdesk.sources import Load, RecordSet
from erdesk.sources.suppression.fingerprints import RowIdentities
from erdesk.storage.store import CACHE_DIRECTORY


@dataclass(frozen=True)
class SubjectRecord:
    """A record, and the number of loads that hold it. It `is_live` if a source still has it."""

    ref: int
    source: str
    key: str
    title: str
    copy_count: int
    is_live: bool


@dataclass(frozen=True)
class Subject:
    """An entity with its removed records. `name` is its id, or its only record's label."""

    name: str
    records: tuple[SubjectRecord, ...]
    reason: str = ""
    """For a possible match, what it has in common with an entity to erase."""

    @property
    def title(self) -> str:
        return self.records[0].title


class SubjectSearch:
    """The records of the entities that `names` identify.

    A removed or unresolved record is included if it matches a conclusive rule with values that no
    other current entity has, unless a verdict separates it.
    """

    def __init__(
        self, services: Services, groups: RecordGroups, names: Sequence[str], job: Job
    ) -> None:
        if not names:
            raise WorkspaceError("Name at least one record or entity.")
        self._services, self.groups = services, groups
        self.refs_by_name = self.groups.find_groups(self.groups.find_named_refs(names))
        self.recipe = services.recipe_file.read_required()
        self.load_rules = list(services.snapshots.iter_absent_loads(RecordSet(())))
        self.cached_loads = list(_iter_cached_loads(services))
        parts_by_load = {load.number: parts for load, _, parts in self.cached_loads}
        self._matcher = RowMatcher(
            self.load_rules,
            services.catalog.list_live_loads(),
            parts_by_load,
            self.groups,
            self.recipe,
            job,
        )
        overrides = services.ledger.list_live_entries(OVERRIDE_ENTRY_KIND)
        for stored in self._build_override_rows(overrides):
            self._matcher.add_rows(stored.refs, stored.read_identities(self.recipe))
        self._match_rows()
        while self._include_anonymised_records() or self._include_matching_records():
            self._match_rows()

    def list_subjects(self) -> list[Subject]:
        return self._build_subjects(self.refs_by_name, self.stored_rows, {})

    def list_possible_matches(self) -> list[Subject]:
        """Return the other entities that the resolver or a suppression rule links to these."""
        reason_by_ref: dict[int, str] = {}
        for match in self._matches:
            reason_by_ref.setdefault(match.ref, f"Same {match.rule.name}")
        for ref in self._iter_replaced_refs():
            reason_by_ref.setdefault(ref, "May be another version of the record")
        for predecessor in self._key_predecessors:
            reason_by_ref.setdefault(predecessor.ref, "Had the same key")
        for ref in self._find_linked_refs():
            reason_by_ref.setdefault(ref, "Similar values")
        reason_by_name: dict[str, str] = {}
        refs = [ref for ref in reason_by_ref if ref not in self.refs]
        for ref in refs:
            reason_by_name.setdefault(self.groups.get_name(ref), reason_by_ref[ref])
        groups = {name: group - self.refs for name, group in self.groups.find_groups(refs).items()}
        stored_rows = self._iter_rows(set().union(*groups.values()))
        return self._build_subjects(groups, stored_rows, reason_by_name)

    def get_exclusive_fingerprints(self) -> dict[str, list[int]]:
        """Return, by subject name, the fingerprints that no remaining record could have."""
        shared_fingerprints = {match.fingerprint for match in self._variant_matches}
        fingerprints: dict[str, list[int]] = {name: [] for name in self.refs_by_name}
        for fingerprint, name in self._name_by_fingerprint.items():
            if fingerprint not in shared_fingerprints:
                fingerprints[name].append(fingerprint)
        return fingerprints

    def find_override_owner(self, entry: LedgerEntry) -> int:
        """Return the ref that the override `entry` follows: its first current record."""
        return entry.refs[int(np.argmax(self.groups.mark_current(np.array(entry.refs))))]

    def _build_override_rows(self, entries: Iterable[LedgerEntry]) -> list[StoredRows]:
        owned_entries = (
            entry for entry in entries if not is_placeholder_ref(self.find_override_owner(entry))
        )
        return list(iter_override_rows(owned_entries, self.find_override_owner, self.recipe))

    def _match_rows(self) -> None:
        name_by_ref = {ref: name for name, refs in self.refs_by_name.items() for ref in refs}
        self.refs = set(name_by_ref)
        self.entries = self._services.ledger.list_entries_for_refs(self.refs)
        self.stored_rows = list(self._iter_rows(self.refs))
        own_overrides = (
            entry
            for entry in self.entries
            if entry.kind == OVERRIDE_ENTRY_KIND and self.find_override_owner(entry) in self.refs
        )
        self.override_rows = self._build_override_rows(own_overrides)
        loads = [load for load, _ in self.load_rules]
        self._key_predecessors = list(
            iter_key_predecessors(self.stored_rows, loads, self.groups, self.recipe)
        )
        batches = [
            (
                [name_by_ref[ref] for ref in stored.refs.tolist()],
                stored.read_identities(self.recipe),
            )
            for stored in (*self.stored_rows, *self.override_rows)
        ]
        self._name_by_fingerprint = dict(_iter_fingerprints(batches))
        candidates = self._matcher.select_candidates(identities for _, identities in batches)
        self._matches, self._variant_matches = (
            [
                match
                for match in iter_matches(
                    candidates, self._name_by_fingerprint, with_variants=with_variants
                )
                if match.ref not in self.refs
            ]
            for with_variants in (False, True)
        )

    def _include_anonymised_records(self) -> bool:
        """Add the records that a subject's anonymised rows replaced. Return False if none."""
        excluded_refs = self.refs | self._find_separated_refs()
        predecessors = [
            predecessor
            for predecessor in self._key_predecessors
            if predecessor.is_anonymised and predecessor.ref not in excluded_refs
        ]
        for predecessor in predecessors:
            [group] = self.groups.find_groups([predecessor.ref]).values()
            refs = next(
                refs for refs in self.refs_by_name.values() if predecessor.successor_ref in refs
            )
            refs |= {predecessor.ref} if self._is_current(group) else group - self.refs
        return bool(predecessors)

    def _include_matching_records(self) -> bool:
        """Add the conclusively matching records outside the last run. Return False if none."""
        shared_fingerprints = {
            match.fingerprint for match in self._variant_matches if self._is_current([match.ref])
        }
        separated_refs = self._find_separated_refs()
        match_by_ref: dict[int, RowMatch] = {
            match.ref: match
            for match in self._matches
            if match.rule.conclusive
            and match.fingerprint not in shared_fingerprints
            and match.ref not in separated_refs
            and not self._is_current([match.ref])
        }
        for group in self.groups.find_groups(list(match_by_ref)).values():
            matching_refs = group & match_by_ref.keys()
            name = self._name_by_fingerprint[match_by_ref[min(matching_refs)].fingerprint]
            self.refs_by_name[name] |= (
                matching_refs if self._is_current(group) else group - self.refs
            )
        return bool(match_by_ref)

    def _is_current(self, refs: Iterable[int]) -> bool:
        return bool(self.groups.mark_current(np.fromiter(refs, np.int64)).any())

    def _find_separated_refs(self) -> set[int]:
        """Return the refs that a live verdict puts in another part than one of `refs`."""
        constraints = self._services.ledger.get_live_constraints()
        splits = constraints.filter(constraints.kind == Constraints.SPLIT)
        own_mask = np.isin(splits.ref, list(self.refs))
        separated_refs: set[int] = set()
        for seq, part in zip(splits.seq[own_mask], splits.part[own_mask], strict=True):
            separated_refs.update(splits.ref[(splits.seq == seq) & (splits.part != part)].tolist())
        return separated_refs

    def _iter_replaced_refs(self) -> Iterator[int]:
        """Yield the refs that a reload could not tell apart from one of `refs`."""
        refs = list(self.refs)
        for load in self._services.catalog.list_live_loads():
            previous_refs = load.read_stored_column("maybe").fill_null(0).to_numpy()
            load_refs = self.groups.read_refs(load)
            yield from load_refs[np.isin(previous_refs, refs)].tolist()
            yield from filter(None, previous_refs[np.isin(load_refs, refs)].tolist())

    def _find_linked_refs(self) -> list[int]:
        if not self._services.resolver.is_resolved:
            return []
        snapshot = self._services.snapshots.get_current()
        record_indices = snapshot.record_set.find_indices(list(self.refs))
        subject_mask = snapshot.entities.mark_entities(record_indices[record_indices >= 0])
        linked_mask = mark_possible_matches(snapshot, subject_mask) & ~subject_mask
        return snapshot.record_set.refs[linked_mask[snapshot.entities.entity_indices]].tolist()

    def _iter_rows(self, refs: set[int]) -> Iterator[StoredRows]:
        return iter_stored_rows(self.load_rules, refs, self.groups.read_refs)

    def _build_subjects(
        self, groups: RefsByName, stored_rows: Iterable[StoredRows], reasons: dict[str, str]
    ) -> list[Subject]:
        live_loads = self._services.catalog.list_live_loads()
        record_by_ref: dict[int, SubjectRecord] = {}
        for stored in stored_rows:
            titles = stored.read_titles(self.recipe)
            for ref, key in zip(stored.refs.tolist(), stored.keys.to_pylist(), strict=True):
                older = record_by_ref.get(ref)
                copy_count = older.copy_count + 1 if older else 1
                is_live = stored.load in live_loads or bool(older and older.is_live)
                record_by_ref[ref] = SubjectRecord(
                    ref, stored.source, key, titles[ref], copy_count, is_live
                )
        return [
            Subject(
                name,
                tuple(sorted((record_by_ref[ref] for ref in refs), key=_get_sort_key)),
                reasons.get(name, ""),
            )
            for name, refs in groups.items()
        ]


def read_record_groups(services: Services, job: Job) -> RecordGroups:
    services.resolver.apply_pending_decisions(job)
    return RecordGroups(services.catalog, services.history)


def _iter_fingerprints(
    batches: Sequence[tuple[list[str], RowIdentities]],
) -> Iterator[tuple[int, str]]:
    """Yield (fingerprint, subject name), with each first name that a subject has used.

    Each of `batches` has the subject name of each of its rows, and their identities.
    """
    aliases_by_name: dict[str, set[str]] = defaultdict(set)
    for names, identities in batches:
        first_names = identities.first_names.decode().to_pylist()
        for name, first_name in zip(names, first_names, strict=True):
            aliases_by_name[name].add(first_name or "")
    for names, identities in batches:
        aliases = [aliases_by_name[name] for name in names]
        for _, rows, fingerprints in identities.iter_suppressed_fingerprints(aliases):
            yield from zip(fingerprints.tolist(), (names[row] for row in rows), strict=True)


def _iter_cached_loads(services: Services) -> Iterator[tuple[Load, SourceRules, NormalisedParts]]:
    if services.resolver.is_resolved:
        result, directory = services.resolver.result, services.store.directory / CACHE_DIRECTORY
        yield from iter_cached_loads(result.record_set, result.recipe, directory)


def _get_sort_key(record: SubjectRecord) -> tuple[bool, str, str]:
    return not record.is_live, record.source, record.key
