"""The cell updates of a source's surviving rows, and the values that the merges discard."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from erdesk.columnar.cells import is_non_blank
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.common.parallel import call_concurrently, map_parallel
from erdesk.outputs.consent.statement_addresses import ADDRESS_CHANNELS
from erdesk.outputs.merging.consent_merging import ConsentMerger
from erdesk.outputs.merging.donors import (
    MergedAwayDonors,
    OtherSourceDonors,
    mark_equal,
    mark_values,
)
from erdesk.outputs.merging.gap_filling import ContactFilter, GapFiller
from erdesk.outputs.merging.groups import MergeGroups
from erdesk.outputs.merging.source_table import CellUpdates


class SourceUpdates:
    """The updates of one source. `merge_plan`, `updates` and `deduplicated` all derive from it."""

    def __init__(self, merge_groups: MergeGroups) -> None:
        self.merge_groups = merge_groups
        self.cells = CellUpdates(merge_groups.table)
        donors = MergedAwayDonors(merge_groups, self.cells)
        consent_merger = ConsentMerger(merge_groups, self.cells, donors)
        self._statement_columns = consent_merger.statement_columns
        self._fill_gaps(
            GapFiller(merge_groups, self.cells, donors), consent_merger.mark_permitted_contacts
        )
        consent_merger.copy_statements()
        if merge_groups.settings.other_sources:
            for source in self._list_other_sources():
                self._fill_from_source(source, consent_merger)
        self.refusal_counts = consent_merger.write_refusals()
        self.cells.clear_cache()

    def _fill_gaps(self, filler: GapFiller, mark_permitted: ContactFilter) -> None:
        column_sets = list(self.merge_groups.layout.iter_column_sets(self._statement_columns))

        def fill_column_sets() -> None:
            for names in column_sets:
                filler.fill_column_set(names)

        def fill_contacts() -> None:
            for channel in ADDRESS_CHANNELS:
                filler.fill_contacts(channel, mark_permitted)

        call_concurrently(fill_column_sets, fill_contacts)  # They write disjoint columns.
        for name, channel in self.merge_groups.layout.contact_attributes.items():
            if name not in self._statement_columns:
                filler.fill_contact_attribute(name, channel)

    def _list_other_sources(self) -> list[str]:
        """Return the other sources, the most trusted first."""
        snapshot = self.merge_groups.snapshot
        sources = dict.fromkeys([*snapshot.recipe.outputs.trusted, *snapshot.record_set.sources])
        return [
            source
            for source in sources
            if source in snapshot.record_set.sources and source != self.merge_groups.table.source
        ]

    def _fill_from_source(self, source: str, consent_merger: ConsentMerger) -> None:
        donors = OtherSourceDonors(self.merge_groups, source)
        self._fill_gaps(
            GapFiller(self.merge_groups, self.cells, donors),
            lambda channel, _: ~consent_merger.mark_opted_in(channel, donors.item_targets),
        )

    def iter_discarded_values(
        self, names: Sequence[str]
    ) -> Iterator[tuple[str, IntArray, pa.Array, pa.Array]]:
        """Yield (column, items, their values, the surviving values) for each of `names`.

        A value is discarded if the updated survivor has it in neither that column nor a sibling.
        """
        merge_groups = self.merge_groups
        layout, table = merge_groups.layout, merge_groups.table
        survivor_rows = merge_groups.rows[merge_groups.survivors][merge_groups.groups.group_ids]
        ignored_names = {table.key_column, *layout.timestamp_columns, *self._statement_columns}
        for name in (name for name in names if name not in ignored_names):
            field = table.rules.get_column_field(name)
            cells = self.cells.read_original(name, merge_groups.rows)
            is_discarded: BoolArray = is_non_blank(cells)
            for sibling in layout.contact_columns.get(field or "") or [name]:
                surviving_cells = self.cells.read_current(sibling, survivor_rows)
                is_discarded &= ~mark_equal(field, cells, surviving_cells, is_discarded)
            items = np.flatnonzero(mark_values(field, cells, is_discarded))
            yield (
                name,
                items,
                cells.take(items),
                self.cells.read_current(name, survivor_rows[items]),
            )

    @cached_property
    def discarded_contact_count(self) -> int:
        def count_in_column(name: str) -> int:
            return sum(len(items) for _, items, _, _ in self.iter_discarded_values([name]))

        table = self.merge_groups.table
        names = [*table.list_field_columns(channel) for channel in ADDRESS_CHANNELS]
        counts = map_parallel(count_in_column, names)
        self.cells.clear_cache()
        return sum(counts)


def get_source_updates(merge_groups: MergeGroups) -> SourceUpdates:
    return merge_groups.snapshot.get_or_compute(
        (SourceUpdates, merge_groups.table.source), lambda: SourceUpdates(merge_groups)
    )
