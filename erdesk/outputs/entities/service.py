"""Entity browsing, overrides and manual relationships (`workspace.outputs.entities`)."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow.compute as pc

from erdesk.common.array_types import IntArray
from erdesk.common.formatting import format_invalid_choice
from erdesk.errors import DecisionError, WorkspaceError
from erdesk.history import History
from erdesk.ledger import UNDO, LedgerEntry
from erdesk.outputs.entities.detail import (
    EntityDetail,
    Relationship,
    build_entity_detail,
    list_relationships,
)
from erdesk.outputs.entities.filters import (
    ALL_ENTITIES,
    EntityFilter,
    count_entities_by_source,
    count_entities_by_type,
)
from erdesk.outputs.entities.listing import EntityListing, GroupListing
from erdesk.outputs.golden.builder import OVERRIDE_ENTRY_KIND
from erdesk.outputs.relationships.manual_edges import RELATIONSHIP_ENTRY_KIND, RELATIONSHIP_LABELS
from erdesk.outputs.relationships.projections import list_projection_names, project_entities
from erdesk.outputs.snapshot import OutputSnapshot
from erdesk.outputs.snapshot_cache import SnapshotCache
from erdesk.recipe.consent.cells import ConsentValue, ParseMode, parse_cell
from erdesk.sources import Catalog

_MAX_QUOTED_LENGTH = 80


class EntityService:
    """Reads and edits entities. A retired entity id resolves to its successor.

    Each method that writes to the ledger returns a batch id for `decisions.undo`.
    """

    def __init__(self, snapshot_cache: SnapshotCache, catalog: Catalog, history: History) -> None:
        self._snapshot_cache = snapshot_cache
        self._catalog = catalog
        self._history = history

    def listing(
        self,
        projection: str = "",
        refs: Sequence[int] | None = None,
        sort: str = "size",
        entity_filter: EntityFilter = ALL_ENTITIES,
    ) -> EntityListing | GroupListing:
        """List entities, or the groups of `projection`. `refs` limits it to those records' ones."""
        snapshot = self._snapshot_cache.get_current()
        entity_indices = None
        if refs is not None:
            record_indices = snapshot.record_set.find_indices(refs)
            entity_indices = snapshot.entities.entity_indices[record_indices[record_indices >= 0]]
        mask = None if entity_filter == ALL_ENTITIES else entity_filter.mark_entities(snapshot)
        if projection:
            return GroupListing(project_entities(snapshot, projection), entity_indices, sort, mask)
        return EntityListing(snapshot, entity_indices, sort, mask)

    def count_filter_options(self) -> tuple[dict[str, int], dict[str, int]]:
        """Return the entity counts by source, and by the type "person" or "organisation"."""
        snapshot = self._snapshot_cache.get_current()
        return count_entities_by_source(snapshot), count_entities_by_type(snapshot)

    def list_group_members(self, group_id: str) -> EntityListing:
        """List the members of `group_id`, such as "household:E…" with any member's entity id."""
        snapshot = self._snapshot_cache.get_current()
        names = [
            name for name in list_projection_names(snapshot) if group_id.startswith(f"{name}:")
        ]
        if not names:
            raise WorkspaceError(f"“{group_id}” is not the id of a group in any projection.")
        name = max(names, key=len)
        projected = project_entities(snapshot, name)
        group = projected.group_ids[
            self._find_entity_index(snapshot, group_id.removeprefix(f"{name}:"))
        ]
        return EntityListing(snapshot, projected.get_group_entities(group), sort="file")

    def entity(self, entity_id: str) -> EntityDetail:
        snapshot = self._snapshot_cache.get_current()
        return build_entity_detail(snapshot, self._find_entity_index(snapshot, entity_id))

    def list_relationships(self, entity_id: str) -> list[Relationship]:
        snapshot = self._snapshot_cache.get_current()
        return list_relationships(snapshot, self._find_entity_index(snapshot, entity_id))

    def override(
        self, entity_id: str, column: str, value: str, note: str = "", effective: date | None = None
    ) -> str:
        """Set a golden value. In a consent `column`, it outranks all statements loaded so far."""
        snapshot = self._snapshot_cache.get_current()
        entity = self._find_entity_index(snapshot, entity_id)
        name = snapshot.golden_builder.get_output_column(column).name
        payload = {"column": name, "value": value} | _build_consent_payload(snapshot, name, value)
        records = snapshot.read_record_snapshots(_order_contributors_first(snapshot, entity, name))
        as_of = max(load.number for load in self._catalog.list_all_loads())
        entry = LedgerEntry(
            OVERRIDE_ENTRY_KIND, records, payload, note, effective=effective, as_of=as_of
        )
        return snapshot.ledger.append_entries([entry])

    def clear_override(self, entity_id: str, column: str) -> str:
        """Undo every override of the entity's column, so that its rule applies again."""
        snapshot = self._snapshot_cache.get_current()
        name = snapshot.golden_builder.get_output_column(column).name
        refs = set(
            snapshot.record_set.refs[
                _get_record_indices(snapshot, self._find_entity_index(snapshot, entity_id))
            ].tolist()
        )
        undos = [
            LedgerEntry(
                UNDO,
                payload={"of": f"{OVERRIDE_ENTRY_KIND} {entry.format_subject()}"},
                undoes=(entry.id,),
            )
            for entry in snapshot.list_live_entries(OVERRIDE_ENTRY_KIND)
            if entry.payload["column"] == name and _find_first_live_ref(snapshot, entry) in refs
        ]
        if not undos:
            raise DecisionError(f"The column “{name}” of {entity_id} has no override.")
        return snapshot.ledger.append_entries(undos)

    def add_relationship(
        self, from_id: str, type: str, to_id: str, note: str = "", effective: date | None = None
    ) -> str:
        """Record an edge of `type` between two entities. "not_related" removes their edges."""
        if type not in RELATIONSHIP_LABELS:
            raise DecisionError(
                format_invalid_choice(type, RELATIONSHIP_LABELS, "a type of relationship")
            )
        snapshot = self._snapshot_cache.get_current()
        start = self._find_entity_index(snapshot, from_id)
        end = self._find_entity_index(snapshot, to_id)
        if start == end:
            raise DecisionError(
                f"A relationship needs two different entities, but “{from_id}” and “{to_id}” "
                "are the same entity."
            )
        records = snapshot.read_record_snapshots(_get_record_indices(snapshot, start), part=1)
        records += snapshot.read_record_snapshots(_get_record_indices(snapshot, end), part=2)
        entry = LedgerEntry(
            RELATIONSHIP_ENTRY_KIND,
            records,
            {RELATIONSHIP_ENTRY_KIND: type},
            note,
            effective=effective,
        )
        return snapshot.ledger.append_entries([entry])

    def _find_entity_index(self, snapshot: OutputSnapshot, entity_id: str) -> int:
        """Return the index of `entity_id` or of its successor, or raise `WorkspaceError`."""
        if (index := snapshot.entities.find_entity(entity_id)) >= 0:
            return index
        successors = self._history.successors()
        for row in successors.filter(pc.field("entity_id") == entity_id.strip()).to_pylist():
            if row["current_id"]:
                return snapshot.entities.find_entity(row["current_id"])
            raise WorkspaceError(
                f"{entity_id} was retired: its records have gone from the sources."
            )
        raise WorkspaceError(f"There is no entity “{entity_id}”.")


def _get_record_indices(snapshot: OutputSnapshot, entity: int) -> IntArray:
    return snapshot.entities.get_entity_records(np.array([entity]))[0]


def _find_first_live_ref(snapshot: OutputSnapshot, entry: LedgerEntry) -> int | None:
    record_indices = snapshot.record_set.find_indices(entry.refs)
    live_refs = (ref for ref, index in zip(entry.refs, record_indices, strict=True) if index >= 0)
    return next(live_refs, None)


def _order_contributors_first(snapshot: OutputSnapshot, entity: int, column: str) -> IntArray:
    """Return the entity's record indices, with those that supplied `column` first.

    After a split, an override follows its first record: the one whose value it replaced.
    """
    record_indices = _get_record_indices(snapshot, entity)
    contributing_records = snapshot.build_golden_records(np.array([entity]), [column])[
        column
    ].contributing_records
    return np.append(
        record_indices[contributing_records], np.delete(record_indices, contributing_records)
    )


def _build_consent_payload(snapshot: OutputSnapshot, column: str, value: str) -> dict[str, str]:
    """Return the payload keys that make an override a consent statement, if it is one."""
    if column == "consent_date":
        raise DecisionError(
            "“consent_date” follows the latest statement. Override “consent” instead."
        )
    channel = snapshot.golden_builder.consent_columns.get(column)
    if column == "status":
        is_statement = parse_cell(value, ParseMode.LIST_STATUS) is not ConsentValue.NONE
        return {"channel": snapshot.golden_builder.primary_channel} if is_statement else {}
    if channel and parse_cell(value) in (ConsentValue.NONE, ConsentValue.UNCLEAR):
        raise DecisionError(
            f"The value “{value[:_MAX_QUOTED_LENGTH]}” for “{column}” is neither an opt-in "
            "nor an opt-out. Use yes or no."
        )
    return {"channel": channel} if channel else {}
