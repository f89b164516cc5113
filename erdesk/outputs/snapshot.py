"""An immutable view of a workspace's results, whose parts are computed on first use."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import dictionary_encode, to_text_array
from erdesk.columnar.frame import Frame
from erdesk.columnar.strings import to_string_array
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.arrays import take_or_default
from erdesk.common.groups import ContiguousGroups, factorise_rows
from erdesk.history import HistoryStep
from erdesk.job import Job
from erdesk.ledger import Ledger, LedgerEntry, RecordSnapshot
from erdesk.outputs.golden.builder import GoldenRecordBuilder
from erdesk.outputs.golden.survivorship import SurvivingValues
from erdesk.outputs.writers.table import map_with_prefetch
from erdesk.resolve.result import RunResult
from erdesk.sources import RecordSet
from erdesk.sources.cell_reader import ColumnCache
from erdesk.sources.suppression.suppression_list import SuppressionList

# Each batch makes thousands of NumPy calls, and each call can hand the GIL to another thread.
_CELL_BATCH_SIZE = 1_200_000
_FIRST_BATCH_SIZE = 50
_MIN_RECORD_BATCH_SIZE = 1000
_MAX_RECORD_BATCH_SIZE = 90_000
# Enough for a ledger entry to outlive most of its entity's records, while staying small.
_MAX_ENTRY_RECORDS = 50


class EntityIndex:
    """Maps records to entities, which are indexed in order of first appearance in the files."""

    def __init__(
        self, record_set: RecordSet, labels: IntArray, ids: pa.Array | None = None
    ) -> None:
        labels_in_file_order = factorise_rows(labels[record_set.index_by_position])
        self.entity_indices: IntArray = labels_in_file_order[record_set.row_positions]
        """The entity index of each record."""
        self.groups, self.members = ContiguousGroups.from_labels(self.entity_indices)
        self.entity_count = self.groups.group_count
        self.first_records: IntArray = self.members[self.groups.offsets[:-1]]
        """The lowest record index of each entity, which does not depend on row order."""
        self.entity_ids = to_string_array([]) if ids is None else ids.take(self.first_records)

    def find_entity(self, entity_id: str) -> int:
        """Return the index of the entity with `entity_id`, or -1."""
        index = pc.index(self.entity_ids, entity_id).as_py()
        return index if index >= 0 else pc.index(self.entity_ids, entity_id.strip().upper()).as_py()

    def get_entity_records(self, entities: IntArray) -> tuple[IntArray, ContiguousGroups]:
        """Return the record indices of `entities`, and their grouping by entity."""
        record_indices = self.members[self.groups.get_item_indices(entities)]
        return record_indices, ContiguousGroups(self.groups.sizes[entities])

    def compute_modes(self, codes: IntArray) -> IntArray:
        """Return each entity's most frequent value of the per-record `codes`, or -1."""
        member_codes = codes[self.members]
        modes = self.groups.select_best(
            member_codes >= 0, [self.groups.count_equal_codes(member_codes)]
        )
        return take_or_default(member_codes, modes)

    def mark_entities(self, record_indices: IntArray | BoolArray) -> BoolArray:
        """Return a mask of the entities that contain any of `record_indices`."""
        mask = np.zeros(self.entity_count, bool)
        mask[self.entity_indices[record_indices]] = True
        return mask


@dataclass(frozen=True)
class UnresolvedLinks:
    """Record index pairs: uncertain links, each case's link, and all plausible links."""

    uncertain_links: tuple[IntArray, IntArray]
    case_links: tuple[IntArray, IntArray]
    plausible_links: tuple[IntArray, IntArray]

    @classmethod
    def from_result(cls, result: RunResult) -> UnresolvedLinks:
        separating_guards = [
            guard.name for guard in result.scorer.guards.active if guard.is_separating
        ]
        links = result.link_queries
        return cls(
            links.get_uncertain_pairs(),
            result.case_queries.get_pairs(),
            links.get_pairs(separating_guards),
        )


@dataclass
class OutputSnapshot:
    """The records, recipe and entities from which outputs are built.

    A historical snapshot has `step` and `load_entity_ids`, and its `result` is None. `dry_run`
    holds cluster ids and links that replace those of `result`.
    """

    golden_builder: GoldenRecordBuilder
    ledger: Ledger
    directory: Path
    result: RunResult | None
    step: HistoryStep | None = None
    load_entity_ids: Callable[[], pa.Array] | None = None
    dry_run: tuple[IntArray, UnresolvedLinks] | None = None
    entity_cache: dict[object, Any] = field(default_factory=dict)
    """Values that depend only on entity membership, and so stay valid after an override."""
    suppression_list: SuppressionList = field(default_factory=SuppressionList)
    _cache: dict[object, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.record_set = self.golden_builder.record_set
        self.recipe = self.golden_builder.recipe

    @property
    def current_result(self) -> RunResult:
        assert self.result is not None
        return self.result

    @property
    def frame(self) -> Frame:
        return self.golden_builder.get_frame()

    @cached_property
    def entities(self) -> EntityIndex:
        return self.get_or_compute(EntityIndex, self._build_entity_index, use_entity_cache=True)

    def _build_entity_index(self) -> EntityIndex:
        if self.dry_run:
            return EntityIndex(self.record_set, self.dry_run[0])
        if self.load_entity_ids:
            entity_ids = self.load_entity_ids()
            return EntityIndex(self.record_set, dictionary_encode(entity_ids)[0], entity_ids)
        members = self.current_result.read_members("entity", "entity_id")
        return EntityIndex(
            self.record_set, members["entity"].to_numpy(), to_text_array(members["entity_id"])
        )

    def get_record_entity_ids(self) -> pa.Array:
        if self.load_entity_ids:
            return self.load_entity_ids()
        return to_text_array(self.current_result.read_members("entity_id")["entity_id"])

    @cached_property
    def unresolved_links(self) -> UnresolvedLinks:
        return self.dry_run[1] if self.dry_run else UnresolvedLinks.from_result(self.current_result)

    def list_live_entries(self, kind: str) -> list[LedgerEntry]:
        return self.get_or_compute(kind, lambda: self.ledger.list_live_entries(kind))

    def read_record_snapshots(
        self, record_indices: IntArray, part: int = 0
    ) -> tuple[RecordSnapshot, ...]:
        """Return the first of `record_indices` in the form that a ledger entry stores."""
        records = self.record_set.read_records(record_indices[:_MAX_ENTRY_RECORDS])
        return tuple(
            RecordSnapshot(record.ref, record.source, record.key, record.cells, part)
            for record in records
        )

    def get_or_compute[T](
        self, key: object, compute: Callable[[], T], *, use_entity_cache: bool = False
    ) -> T:
        """Return the cached value for `key`, calling `compute` on first use."""
        cache = self.entity_cache if use_entity_cache else self._cache
        if key not in cache:
            cache[key] = compute()
        return cache[key]

    def build_golden_records(
        self, entities: IntArray, names: Collection[str] | None = None
    ) -> dict[str, SurvivingValues]:
        """Return the columns `names` (default: all) for a small number of `entities`."""
        record_indices, groups = self.entities.get_entity_records(entities)
        candidate_records = self.golden_builder.gather_candidates(record_indices, groups)
        return self.golden_builder.build_columns(candidate_records, names)

    def map_golden_batches[T](
        self,
        transform: Callable[[IntArray, dict[str, SurvivingValues]], T],
        entities: IntArray | None = None,
        names: Collection[str] | None = None,
        job: Job | None = None,
    ) -> Iterator[T]:
        """Yield `transform(entity_indices, golden_columns)` for each batch of `entities`.

        `entities` and the column `names` default to all. Batches are built on worker threads.
        """
        job = job or Job()
        entities = np.arange(self.entities.entity_count) if entities is None else entities
        # A preview stops after this batch. It also fills the shared caches before threads start.
        first_entities, other_entities = np.split(entities, [_FIRST_BATCH_SIZE])
        yield transform(first_entities, self.build_golden_records(first_entities, names))
        if not len(other_entities):
            return
        column_cache = ColumnCache()
        if names is None:
            with job.set_as_current():
                column_cache.read_loads(self.record_set.loads)

        def process_batch(batch_entities: IntArray) -> T:
            job.raise_if_cancelled()
            candidate_records = self.golden_builder.gather_candidates(
                *self.entities.get_entity_records(batch_entities), column_cache
            )
            return transform(
                batch_entities, self.golden_builder.build_columns(candidate_records, names)
            )

        yield from map_with_prefetch(process_batch, self._split_into_batches(other_entities))

    def _split_into_batches(self, entities: IntArray) -> list[IntArray]:
        batch_size = _CELL_BATCH_SIZE // max(len(self.golden_builder.output_columns), 1)
        batch_size = min(max(batch_size, _MIN_RECORD_BATCH_SIZE), _MAX_RECORD_BATCH_SIZE)
        batch_numbers = np.cumsum(self.entities.groups.sizes[entities]) // batch_size
        return np.split(entities, np.flatnonzero(np.diff(batch_numbers)) + 1)

    def get_golden_column(self, name: str, job: Job | None = None) -> pa.Array:
        """Return every entity's golden value in the column `name`."""

        def build_column() -> pa.Array:
            batches = self.map_golden_batches(
                lambda _, golden_columns: golden_columns[name].values, names=[name], job=job
            )
            return pa.concat_arrays(list(batches))

        return self.get_or_compute(("column", name), build_column)
