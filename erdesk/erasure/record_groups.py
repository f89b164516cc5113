"""Groups every record that was ever loaded by entity, and finds the groups that a user names."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import to_text_array
from erdesk.columnar.strings import to_string_array
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.arrays import find_indices, take_or_default
from erdesk.common.formatting import format_list
from erdesk.common.labels import format_record_label, parse_record_label
from erdesk.errors import WorkspaceError
from erdesk.history import History
from erdesk.history.membership_changes import is_latest_change
from erdesk.sources import Catalog, Load

type RefsByName = dict[str, set[int]]


class RecordGroups:
    """A group is an entity, with the records that were in it when they left the sources.

    Its name is the entity's latest id. A record that no run has used is a group named by its label.
    """

    def __init__(self, catalog: Catalog, history: History) -> None:
        self._catalog = catalog
        self.read_refs = cache(_read_refs)
        changes = history.membership_log.read_steps(1, history.get_next_step_number())
        latest_changes = changes.filter(is_latest_change(changes))
        self._refs: IntArray = latest_changes["ref"].to_numpy()
        self._current_mask: BoolArray = pc.is_valid(latest_changes["entity"]).to_numpy()
        self._get_successors = cache(history.successors)
        self._names = to_text_array(
            pc.coalesce(latest_changes["entity"], latest_changes["previous"])
        )
        if not self._current_mask.all():
            removed_mask = pa.array(~self._current_mask)
            latest_ids = self._follow_successors(self._names.filter(removed_mask))
            self._names = pc.replace_with_mask(self._names, removed_mask, latest_ids)

    def mark_current(self, refs: IntArray) -> BoolArray:
        """Mark the `refs` that are in the last run."""
        return take_or_default(self._current_mask, find_indices(self._refs, refs), default=False)

    def find_groups(self, refs: Sequence[int]) -> RefsByName:
        """Return all refs of the groups that contain `refs`, in order of first occurrence."""
        groups: RefsByName = {}
        for ref in refs:
            groups.setdefault(self.get_name(ref), set()).add(ref)
        indices = np.flatnonzero(pc.is_in(self._names, to_string_array(groups)))
        for name, index in zip(self._names.take(indices).to_pylist(), indices, strict=True):
            groups[name].add(int(self._refs[index]))
        return groups

    def get_name(self, ref: int) -> str:
        [index] = find_indices(self._refs, np.array([ref]))
        return self._names[index].as_py() if index >= 0 else format_record_label(ref)

    def find_named_refs(self, names: Sequence[str]) -> list[int]:
        """Return a ref for each of `names`: SOURCE:KEY, a record label or an entity id.

        A key is looked up in the live loads first, because a source may have reused it.
        """
        refs_by_key = self._find_keys(names, self._catalog.list_all_loads(), self._find_live(names))
        # One scan finds the exact entity ids, of which a bulk erasure may have thousands.
        entity_ids = to_string_array(name.strip() for name in names)
        indices = np.flatnonzero(pc.is_in(self._names, entity_ids))[::-1]
        index_by_id = dict(
            zip(self._names.take(indices).to_pylist(), indices.tolist(), strict=True)
        )
        return [
            self._select_ref(name, refs_by_key.get(name, set()), index_by_id.get(name.strip()))
            for name in names
        ]

    def _find_live(self, names: Sequence[str]) -> RefsByName:
        return self._find_keys(names, self._catalog.list_live_loads(), {})

    def _find_keys(
        self, names: Sequence[str], loads: Sequence[Load], known_refs: RefsByName
    ) -> RefsByName:
        """Return `known_refs`, plus the refs in `loads` of the other SOURCE:KEY `names`."""
        refs_by_name = dict(known_refs)
        for load in loads:
            prefix = f"{load.source}:"
            name_by_key = {
                name.strip().removeprefix(prefix).strip(): name
                for name in names
                if name.strip().startswith(prefix) and name not in known_refs
            }
            if name_by_key:
                keys = load.read_stored_column("key")
                for row in np.flatnonzero(pc.is_in(keys, to_string_array(name_by_key))):
                    refs = refs_by_name.setdefault(name_by_key[keys[row].as_py()], set())
                    refs.add(int(self.read_refs(load)[row]))
        return refs_by_name

    def _select_ref(self, name: str, key_refs: set[int], index: int | None) -> int:
        """Return the ref for `name`. `index` is that of a record with exactly this entity id."""
        if len({self.get_name(ref) for ref in key_refs}) > 1:
            labels = format_list(sorted(map(format_record_label, key_refs)))
            raise WorkspaceError(
                f"Records of different entities are named “{name}”: {labels}. "
                "Give the label of the one that you mean."
            )
        if key_refs:
            return min(key_refs)
        loads = self._catalog.list_all_loads()
        if (ref := parse_record_label(name)) and any(ref in self.read_refs(load) for load in loads):
            return ref
        if index is None and (index := self._find_entity_index(name.strip())) < 0:
            raise WorkspaceError(
                f"No record or entity, current or removed, is named “{name}”. "
                "Give SOURCE:KEY, a record's label or an entity id."
            )
        return int(self._refs[index])

    def _find_entity_index(self, entity_id: str) -> int:
        """Return the index of a record of `entity_id` in upper case or of its successor, or -1."""
        if (index := int(pc.index(self._names, entity_id.upper()).as_py())) >= 0:
            return index
        latest_id = self._follow_successors(to_string_array([entity_id]))[0]
        return int(pc.index(self._names, latest_id).as_py())

    def _follow_successors(self, entity_ids: pa.Array) -> pa.Array:
        successors = self._get_successors()
        while True:
            indices = pc.index_in(entity_ids, successors["entity_id"].cast(pa.string()))
            successor_ids = successors["successor_id"].take(indices).cast(pa.string())
            if successor_ids.null_count == len(entity_ids):
                return entity_ids
            entity_ids = to_text_array(pc.coalesce(successor_ids, entity_ids))


def _read_refs(load: Load) -> IntArray:
    return load.read_stored_column("ref").to_numpy()
