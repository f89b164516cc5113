"""The `members` table: the rows that a run wrote, overlaid with those that decisions changed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.common.arrays import find_indices, rank_within_runs


class MemberTable:
    """An immutable table with one row for each record. `changed_rows` are sorted by `rid`."""

    def __init__(self, run_rows: pa.Table, changed_rows: pa.Table | None = None) -> None:
        self.run_rows = run_rows
        self._changed_rows = run_rows.slice(0, 0) if changed_rows is None else changed_rows
        self._changed_indices = self._changed_rows["rid"].to_numpy()
        self._merged_columns: dict[str, pa.ChunkedArray] = {}

    def replace_rows(self, rows: pa.Table) -> MemberTable:
        """Return a table in which `rows` replace those of the same `rid`."""
        retained_mask = ~np.isin(self._changed_indices, rows["rid"].to_numpy())
        changed_rows = pa.concat_tables(
            [self._changed_rows.filter(retained_mask), rows.cast(self.run_rows.schema)]
        )
        return MemberTable(self.run_rows, changed_rows.sort_by("rid"))

    def read_columns(self, columns: Sequence[str]) -> pa.Table:
        """Return `columns` (all, if empty) in rid order."""
        names = columns or self.run_rows.column_names
        return pa.table({name: self._get_column(name) for name in names})

    def _get_column(self, name: str) -> pa.ChunkedArray:
        column = self.run_rows[name]
        if not len(self._changed_indices):
            return column
        if name not in self._merged_columns:
            rows = np.arange(len(column), dtype=np.int32)
            rows[self._changed_indices] = len(column) + np.arange(len(self._changed_indices))
            both = pa.chunked_array([*column.chunks, *self._changed_rows[name].chunks])
            self._merged_columns[name] = both.take(rows)
        return self._merged_columns[name]

    def _take_values(self, name: str, record_indices: Sequence[int]) -> list[str | int]:
        """Return the column `name` at `record_indices`, without merging the whole column."""
        indices = np.array(record_indices, np.int64)
        values = self.run_rows[name].take(indices).to_pylist()
        changed_rows = find_indices(self._changed_indices, indices)
        for position in np.flatnonzero(changed_rows >= 0).tolist():
            values[position] = self._changed_rows[name][changed_rows[position]].as_py()
        return values

    def get_entity_ids(self, record_indices: Sequence[int]) -> list[str]:
        return list(map(str, self._take_values("entity_id", record_indices)))

    def get_entities(self, record_indices: Sequence[int]) -> dict[int, tuple[str, int]]:
        """Return (entity id, entity size) by rid, in the order of `record_indices`."""
        sizes = map(int, self._take_values("group_size", record_indices))
        entities = zip(self.get_entity_ids(record_indices), sizes, strict=True)
        return dict(zip(record_indices, entities, strict=True))

    def get_entity_members(
        self, record_indices: Sequence[int], limit: int
    ) -> tuple[dict[int, str], int]:
        """Return entity ids by record, for `record_indices` and then their entities' other members.

        The entities take turns. The second value is the number of members that `limit` omitted.
        """
        entities = self._get_column("entity").to_numpy()
        is_selected = np.zeros(len(entities), bool)  # An entity is its first record's index.
        is_selected[entities[list(record_indices)]] = True
        members = np.flatnonzero(is_selected.take(entities))
        members = members[np.argsort(entities[members], kind="stable")]
        ranks = rank_within_runs(entities[members])
        order = np.lexsort((members, ranks, ~np.isin(members, record_indices)))
        selected = members[order[:limit]].tolist()
        entity_ids = dict(zip(selected, self.get_entity_ids(selected), strict=True))
        return entity_ids, len(members) - len(selected)

    def find_record_indices(self, entity_id: str, limit: int) -> list[int]:
        """Return the first `limit` rids of `entity_id`, as given or in upper case."""
        mask = pc.is_in(self._get_column("entity_id"), pa.array([entity_id, entity_id.upper()]))
        return pc.indices_nonzero(mask)[:limit].to_pylist()
