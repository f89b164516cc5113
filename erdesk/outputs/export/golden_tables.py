"""The exported tables of golden values: cleaned rows, their provenance, and audience rows."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.cells import concatenate_strings, repeat_string, to_text_array
from erdesk.columnar.strings import get_byte_lengths, to_string_array
from erdesk.common.array_types import IntArray
from erdesk.fields.formats.text import remove_apostrophes
from erdesk.outputs.audiences.contact_rows import GoldenColumns
from erdesk.outputs.entities.display_names import select_best_names
from erdesk.outputs.entities.standard_formats import StandardFormatter, assemble_values
from erdesk.outputs.golden.cleaned_columns import ENTITY_ID, CleanedColumns
from erdesk.outputs.golden.survivorship import SurvivingValues
from erdesk.outputs.snapshot import OutputSnapshot
from erdesk.sources.cell_reader import CellReader

_PROVENANCE_COLUMNS = [ENTITY_ID, "column", "value", "source", "record_key", "rule", "lost"]
# A huge entity's values would overflow a spreadsheet cell. lookup.csv has them all.
_MAX_LOST_LENGTH = 2_000
_MAX_KEYS_LENGTH = 32_000


class GoldenTables:
    """Builds tables from batches of golden columns, in standard formats if `standardise` is set."""

    def __init__(self, snapshot: OutputSnapshot, *, standardise: bool) -> None:
        self._snapshot = snapshot
        self._formatter = StandardFormatter(snapshot.golden_builder) if standardise else None
        self.columns = CleanedColumns(snapshot.golden_builder)

    def build_cleaned_rows(self, entities: IntArray, golden_columns: GoldenColumns) -> pa.Table:
        origins = self._build_origins(golden_columns) if self._formatter else {}
        return self._assemble_rows(entities, golden_columns, origins)

    def build_rows_with_provenance(
        self, entities: IntArray, golden_columns: GoldenColumns
    ) -> tuple[pa.Table, pa.Table]:
        """Return the cleaned rows, and a row per golden value or per record of an aggregate."""
        origins = self._build_origins(golden_columns)
        cleaned_rows = self._assemble_rows(entities, golden_columns, origins)
        names = [*_PROVENANCE_COLUMNS, *["original"] * bool(self._formatter)]
        if not golden_columns:
            return cleaned_rows, pa.table(dict.fromkeys(names, repeat_string("", 0)))
        rows = pa.concat_tables(
            _build_column_provenance(index, survivors, origins[name])
            for index, (name, survivors) in enumerate(golden_columns.items())
        )
        rows = rows.take(np.argsort(rows["entity"].to_numpy(), kind="stable"))
        entity_ids = cleaned_rows[ENTITY_ID].take(rows["entity"])
        column_names = pa.DictionaryArray.from_arrays(
            rows["column_index"].to_numpy(), to_string_array(golden_columns)
        )
        rows = rows.append_column(ENTITY_ID, entity_ids).append_column("column", column_names)
        return cleaned_rows, rows.select(names)

    def format_contact_rows(self, rows: pa.Table, golden_columns: GoldenColumns) -> pa.Table:
        """Return audience `rows` in standard formats. Their values may not be the golden ones."""
        if not self._formatter:
            return rows
        for name, survivors in golden_columns.items():
            values = to_text_array(rows[name])
            is_replaced = pc.not_equal(values, survivors.values).to_numpy(zero_copy_only=False)
            contacts = survivors.override_where(is_replaced, values.filter(is_replaced), "contact")
            values = assemble_values(
                contacts, self._formatter.format_origins(contacts, golden_columns)
            )
            rows = rows.set_column(rows.column_names.index(name), name, values)
        return rows

    def _build_origins(self, golden_columns: GoldenColumns) -> dict[str, pa.Table]:
        return {
            name: self._formatter.format_origins(survivors, golden_columns)
            if self._formatter
            else survivors.build_origin_table()
            for name, survivors in golden_columns.items()
        }

    def _assemble_rows(
        self, entities: IntArray, golden_columns: GoldenColumns, origins: dict[str, pa.Table]
    ) -> pa.Table:
        if self._formatter:
            golden_columns = {
                name: replace(survivors, values=assemble_values(survivors, origins[name]))
                for name, survivors in golden_columns.items()
            }
        values = {name: survivors.values for name, survivors in golden_columns.items()}
        if self.columns.whole_name:
            values[self.columns.whole_name] = select_best_names(
                golden_columns, repeat_string("", len(entities))
            )
        values |= self._join_keys(entities, golden_columns)
        return pa.table(
            {ENTITY_ID: self._snapshot.entities.entity_ids.take(entities)}
            | {name: values[name] for name in self.columns.selected}
        )

    def _join_keys(self, entities: IntArray, golden_columns: GoldenColumns) -> dict[str, pa.Array]:
        """Return, by key column, the keys of each entity's records in that column's source."""
        record_set = self._snapshot.record_set
        record_indices, groups = self._snapshot.entities.get_entity_records(entities)
        # The golden columns' reader has already read the keys.
        readers = (
            survivors.candidate_values.candidate_records.records
            for survivors in golden_columns.values()
        )
        keys = (next(readers, None) or CellReader(record_set, record_indices)).keys
        keys = remove_apostrophes(keys) if self._formatter else keys
        source_indices = record_set.source_indices[record_indices]
        return {
            name: _truncate_cells(
                groups.join_strings(keys, np.flatnonzero(source_indices == index), "; "),
                _MAX_KEYS_LENGTH,
            )
            for index, name in enumerate(self.columns.sources_by_key_column)
        }


def _build_column_provenance(index: int, survivors: SurvivingValues, origins: pa.Table) -> pa.Table:
    candidates = survivors.candidate_values
    if len(survivors.external_origins):  # An override or a statement's date may be blank.
        origins = origins.filter(pc.not_equal(origins["value"], ""))
    losing_values = _truncate_cells(
        candidates.groups.join_strings(candidates.cells, survivors.find_losing_records(), " | "),
        _MAX_LOST_LENGTH,
    )
    origins = origins.append_column("column_index", [np.full(len(origins), index, np.int32)])
    return origins.append_column("lost", losing_values.take(origins["entity"]))


def _truncate_cells(cells: pa.Array, max_length: int) -> pa.Array:
    if not (get_byte_lengths(cells) > max_length).any():
        return cells
    truncated = concatenate_strings(pc.utf8_slice_codeunits(cells, 0, max_length), "…")
    return pc.if_else(pc.greater(pc.utf8_length(cells), max_length), truncated, cells)
