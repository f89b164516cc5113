"""Copies donors' values to surviving rows: the values chosen by overrides, then the gaps."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import is_non_blank, take_or_blank
from erdesk.columnar.strings import match_regex, to_bool_array, to_string_array
from erdesk.common.array_types import BoolArray, IntArray
from erdesk.fields.parsers.company_aliases import STATUS_PATTERN
from erdesk.outputs.golden.related_columns import is_bank_column
from erdesk.outputs.merging.donors import Donors, mark_equal, mark_values
from erdesk.outputs.merging.groups import MergeGroups
from erdesk.outputs.merging.source_table import CellUpdates

ContactFilter = Callable[[str, str], BoolArray]
"""Given a channel and a donor column, marks the items whose address in it may be copied."""


class GapFiller:
    """Writes the values of `donors` to `updates`."""

    def __init__(self, merge_groups: MergeGroups, updates: CellUpdates, donors: Donors) -> None:
        self._snapshot, self._layout = merge_groups.snapshot, merge_groups.layout
        self._rules = merge_groups.table.rules
        self._updates, self._donors = updates, donors
        self._all_items = np.ones(len(donors.record_indices), bool)

    def fill_column_set(self, names: list[str]) -> None:
        """Fill the blanks in `names` from one donor that has every part of the target's value.

        The result therefore equals that donor's value as a whole, up to spelling.
        """
        columns = {name: self._donors.read_cells(name) for name in names}
        self._apply_overrides(columns, self._all_items)
        targets = {name: self._read_targets(name) for name in names}
        is_filled = {name: is_non_blank(cells) for name, cells in targets.items()}
        # Normalising is slow, so the donors that lack a part are ruled out first.
        is_complete = np.all(
            [is_non_blank(columns[name]) | ~is_filled[name] for name in names], axis=0
        )
        gaps = {
            name: mark_values(self._get_field(name), columns[name], is_complete & ~is_filled[name])
            for name in names
        }
        gap_counts = np.sum(list(gaps.values()), axis=0)
        is_eligible = gap_counts > 0
        if any(is_bank_column(name, self._get_field(name)) for name in names):
            # The account of a vendor named "DO NOT USE" may be closed or fraudulent.
            for name in self._rules.columns.get("company", ())[:1]:
                is_eligible &= ~match_regex(self._donors.read_cells(name), STATUS_PATTERN)
        for name in names:
            is_eligible &= ~is_filled[name] | mark_equal(
                self._get_field(name), columns[name], targets[name], is_eligible & is_filled[name]
            )
        items = self._donors.select_items(is_eligible, gap_counts)
        for name in names:
            self._copy_cells(name, columns[name], items[gaps[name][items]])

    def fill_contacts(self, channel: str, mark_permitted: ContactFilter) -> None:
        """Copy emails or phones to the same column if it is empty, and otherwise to a sibling."""
        target_names = self._layout.contact_columns[channel]
        columns = self._donors.read_contacts(channel)
        if not target_names or not columns:
            return
        is_bounced = self._snapshot.golden_builder.bounces.get_by_record(channel) >= 0
        is_usable = {
            name: mark_permitted(channel, name) & ~is_bounced[self._donors.record_indices]
            for name in columns
        }
        for name, target_name in zip(
            columns, self._pair_columns(columns, target_names), strict=False
        ):
            self._apply_overrides({target_name: columns[name]}, is_usable[name])
        # A donor's own column comes first, so that a mobile number stays a mobile number.
        column_pairs = [
            *((name, name) for name in columns if name in target_names),
            *((name, target_name) for target_name in target_names for name in columns),
        ]
        for name, target_name in column_pairs:
            targets = self._read_targets(target_name)
            is_gap = is_usable[name] & is_non_blank(columns[name])
            is_gap &= to_bool_array(pc.not_equal(columns[name], targets))
            is_gap &= ~mark_values(channel, targets, is_gap)
            is_gap = self._mark_new_contacts(channel, columns[name], is_gap)
            self._copy_cells(target_name, columns[name], self._donors.select_items(is_gap))

    def fill_contact_attribute(self, name: str, channel: str) -> None:
        """Fill `name` from a donor whose emails or phones the target has in the same columns."""
        cells = self._donors.read_cells(name)
        is_gap = mark_values(None, cells, ~is_non_blank(self._read_targets(name)))
        for index, contact_name in enumerate(self._layout.contact_columns[channel]):
            contacts, targets = (
                self._donors.read_cells(contact_name),
                self._read_targets(contact_name),
            )
            # The attribute is usually about the first column, so a blank there is a mismatch too.
            is_absent = ~is_non_blank(contacts) & (index > 0 or ~is_non_blank(targets))
            is_gap &= is_absent | mark_equal(channel, contacts, targets, is_gap)
        self._copy_cells(name, cells, self._donors.select_items(is_gap))
        self._apply_overrides({name: cells}, self._all_items)

    def _pair_columns(self, columns: dict[str, pa.Array], target_names: list[str]) -> list[str]:
        """Return the target column for each leading donor column: its namesake, or the first."""
        return list(columns) if columns.keys() <= set(target_names) else target_names[:1]

    def _mark_new_contacts(self, channel: str, cells: pa.Array, mask: BoolArray) -> BoolArray:
        """Mark the `cells` within `mask` that the target row has in no column of `channel`."""
        is_new = mask & is_non_blank(cells)
        for name in self._layout.contact_columns[channel]:
            if is_new.any():
                is_new &= ~mark_equal(channel, cells, self._read_targets(name), is_new)
        return mark_values(channel, cells, is_new)

    def _apply_overrides(self, columns: dict[str, pa.Array], is_usable: BoolArray) -> None:
        """Replace `columns` together, where a donor holds the value that an override chose."""
        match_counts = np.zeros(len(is_usable), np.int64)
        is_eligible = is_usable.copy()
        for name, cells in columns.items():
            if (chosen_values := self._read_overrides(name)) is None:
                continue
            has_override = is_non_blank(chosen_values)
            is_match = has_override & to_bool_array(pc.equal(cells, chosen_values))
            is_held = to_bool_array(pc.equal(self._read_targets(name), chosen_values))
            match_counts += is_match & ~is_held
            is_eligible &= is_match | ~(has_override & is_held)
        if not match_counts.any():
            return
        for name, cells in columns.items():  # An update cannot clear a part that the donor lacks.
            is_eligible &= is_non_blank(cells) | ~is_non_blank(self._read_targets(name))
        items = self._donors.select_items(is_eligible & (match_counts > 0), match_counts)
        for name, cells in columns.items():
            self._copy_cells(name, cells, items)

    def _read_overrides(self, column: str) -> pa.Array | None:
        """Return each item's entity's override of `column`, or None if no entity has one."""
        builder, entities = self._snapshot.golden_builder, self._snapshot.entities
        name = next(filter(builder.overrides.get, (column, self._get_field(column) or "")), None)
        if name is None:
            return None
        entries = builder.find_latest_overrides(name, entities.members, entities.groups.group_ids)
        value_indices = np.full(entities.entity_count, -1)
        value_indices[list(entries)] = np.arange(len(entries))
        values = to_string_array(entry.payload["value"] for entry in entries.values())
        return take_or_blank(values, value_indices[self._item_entities])

    @cached_property
    def _item_entities(self) -> IntArray:
        return self._snapshot.entities.entity_indices[self._donors.record_indices]

    def _get_field(self, column: str) -> str | None:
        return self._rules.get_column_field(column)

    def _read_targets(self, column: str) -> pa.Array:
        """Return the current cell of each item's target row."""
        return self._updates.read_current(column, self._donors.item_targets)

    def _copy_cells(self, column: str, cells: pa.Array, items: IntArray) -> None:
        self._updates.write_cells(column, self._donors.item_targets[items], cells.take(items))
