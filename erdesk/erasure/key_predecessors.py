"""Finds the removed records that earlier had the same source and key as a record to erase.

A source system often meets an erasure request by blanking the row and keeping its key. A reload
makes that row a new record, so the personal data is in the earlier one.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from erdesk.erasure.record_groups import RecordGroups
from erdesk.erasure.record_versions import StoredRows
from erdesk.recipe.model import Recipe
from erdesk.sources import Load

_IDENTIFYING_COMPONENTS = "given_name", "email", "phone", "code"
_ANONYMISED_TITLE_PATTERN = re.compile(
    r"(?i)\b(deleted|erased|removed|redacted|anonym|gdpr|forgotten|x{3,}\b)|\*{3}"
)


@dataclass(frozen=True)
class KeyPredecessor:
    """The record `ref` had the key of `successor_ref`, and is in no current entity."""

    ref: int
    successor_ref: int
    is_anonymised: bool
    """True if the successor's row directly replaced this one, and identifies nobody."""


def iter_key_predecessors(
    stored_rows: Sequence[StoredRows], loads: Sequence[Load], groups: RecordGroups, recipe: Recipe
) -> Iterator[KeyPredecessor]:
    """Yield the records of earlier `loads` that had the keys of `stored_rows`."""
    newest_first = sorted(loads, key=lambda load: -load.number)
    for stored in stored_rows:
        number = stored.load.number if stored.load else 0
        ref_by_key = dict(zip(stored.keys.to_pylist(), stored.refs.tolist(), strict=True))
        for load in newest_first:
            if load.source != stored.source or load.number >= number or not ref_by_key:
                continue
            keys = load.read_stored_column("key")
            rows = np.flatnonzero(pc.is_in(keys, stored.keys))
            refs = groups.read_refs(load)[rows]
            pairs = zip(keys.take(rows).to_pylist(), refs.tolist(), strict=True)
            for (key, ref), is_current in zip(pairs, groups.mark_current(refs), strict=True):
                successor_ref = ref_by_key.pop(key, ref)
                if key and ref != successor_ref and not is_current:
                    is_anonymised = _is_anonymised(stored, successor_ref, recipe)
                    yield KeyPredecessor(ref, successor_ref, is_anonymised)


def _is_anonymised(stored: StoredRows, ref: int, recipe: Recipe) -> bool:
    row, components = stored.refs.tolist().index(ref), stored.read_identities(recipe).components
    has_identifier = any(
        hashes[row] for name in _IDENTIFYING_COMPONENTS for hashes in components[name]
    )
    title = stored.read_titles(recipe)[ref]
    return not has_identifier or bool(_ANONYMISED_TITLE_PATTERN.search(title))
