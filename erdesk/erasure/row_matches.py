"""Finds the stored rows that have the fingerprints of the entities to erase."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from erdesk.columnar.cells import to_text_array
from erdesk.columnar.frame import NormalisedParts
from erdesk.common.array_types import HashArray, IntArray
from erdesk.erasure.record_groups import RecordGroups
from erdesk.erasure.record_versions import LoadRules
from erdesk.job import Job
from erdesk.recipe.model import Recipe
from erdesk.sources import Load
from erdesk.sources.cell_reader import ColumnCache, LoadSlice
from erdesk.sources.record_identity.row_hashing import is_in_sorted
from erdesk.sources.suppression.fingerprints import RowIdentities, Rule, read_identities

type CandidateRows = list[tuple[IntArray, RowIdentities]]
"""Batches of refs, each with the identities of their rows."""
_FILTER_BITS = 22


@dataclass(frozen=True)
class RowMatch:
    ref: int
    fingerprint: int
    rule: Rule


class RowMatcher:
    """Holds the identities of every live row, and of every row of a removed record."""

    def __init__(
        self,
        load_rules: LoadRules,
        live_loads: Iterable[Load],
        parts_by_load: Mapping[int, NormalisedParts],
        groups: RecordGroups,
        recipe: Recipe,
        job: Job,
    ) -> None:
        self._identities: CandidateRows = []
        live_numbers = {load.number for load in live_loads}
        live_refs = np.sort(
            np.concatenate(
                [groups.read_refs(load) for load, _ in load_rules if load.number in live_numbers]
            )
        )
        for index, (load, rules) in enumerate(load_rules):
            job.report_progress("Looking for other records of theirs", index / len(load_rules))
            refs = groups.read_refs(load)
            table: Load | LoadSlice = load
            parts = parts_by_load.get(load.number) if load.number in live_numbers else None
            if load.number not in live_numbers:
                rows = np.flatnonzero(~is_in_sorted(refs, live_refs))
                refs, table = refs[rows], LoadSlice(load, rows, ColumnCache())
            if len(refs):
                keys = to_text_array(table.read_stored_column("key"))
                identities = read_identities(table, load.source, keys, rules, recipe.fields, parts)
                self.add_rows(refs, identities)

    def add_rows(self, refs: IntArray, identities: RowIdentities) -> None:
        self._identities.append((refs, identities))

    def select_candidates(self, subjects: Iterable[RowIdentities]) -> CandidateRows:
        """Return a superset of the rows that can share a fingerprint with one of `subjects`."""
        occupied_buckets = np.zeros(1 << _FILTER_BITS, np.bool_)
        for identities in subjects:
            for hashes in identities.list_blocking_keys():
                occupied_buckets[_compute_buckets(hashes)] = True
        candidates = []
        for refs, identities in self._identities:
            mask = np.zeros(len(refs), np.bool_)
            for hashes in identities.list_blocking_keys():
                mask |= occupied_buckets.take(_compute_buckets(hashes)) & (hashes != 0)
            if len(rows := np.flatnonzero(mask)):
                candidates.append((refs[rows], identities.take_rows(rows)))
        return candidates


def iter_matches(
    candidates: CandidateRows, fingerprints: Iterable[int], *, with_variants: bool
) -> Iterator[RowMatch]:
    """Yield the `candidates` that have any of `fingerprints`, or could in a later file."""
    sorted_fingerprints = np.sort(np.fromiter(fingerprints, np.uint64))
    for refs, identities in candidates:
        searched = identities.add_variants() if with_variants else identities
        for rule, rows, hashes in searched.iter_fingerprints():
            for index in np.flatnonzero(is_in_sorted(hashes, sorted_fingerprints)):
                yield RowMatch(int(refs[rows[index]]), int(hashes[index]), rule)


def _compute_buckets(hashes: HashArray) -> IntArray:
    return (hashes >> np.uint64(64 - _FILTER_BITS)).view(np.int64)
