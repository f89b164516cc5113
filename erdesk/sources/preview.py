"""Previews a load from the first rows of each file, without writing anything."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.common.formatting import format_count
from erdesk.fields.field_type import Role
from erdesk.fields.registry import normalise_cells
from erdesk.job import Job
from erdesk.recipe.column_mapping import ArrowColumnReader
from erdesk.recipe.consent.cells import ConsentValue, ParseMode
from erdesk.recipe.consent.columns import read_consent_column
from erdesk.recipe.date_orders import SourceDates
from erdesk.recipe.file import RecipeFile
from erdesk.recipe.model import Recipe, SourceRules
from erdesk.sources.catalog import Catalog
from erdesk.sources.ingestion.corruption_checks import CorruptionScanner, detect_lost_leading_zeros
from erdesk.sources.ingestion.key_detection import hash_keys
from erdesk.sources.ingestion.planner import LoadPlan, LoadPlanner, SourceFile, TableCache
from erdesk.sources.ingestion.recipe_sync import LoadOptions, build_source_samples, sync_recipe
from erdesk.sources.load import SAMPLE_ROWS, Load
from erdesk.sources.readers import ENCODING_LABELS, ReadOptions, get_separator_name

_MAX_EXAMPLES = 3
_MAX_CONSENT_VALUES = 30
_MAX_PREVIEW_CELLS = 200_000


@dataclass(frozen=True)
class ColumnPreview:
    """How one column would be read. `filled` is the fraction of its cells that are non-empty.

    `examples` pairs a cell with its normalised text, or None. `consent_readings` pairs each consent
    value with the label of its interpretation.
    """

    name: str
    field: str | None
    filled: float
    examples: list[tuple[str, str | None]]
    consent_readings: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    role: Role = "ignored"


@dataclass(frozen=True, eq=False)
class FilePreview:
    """One table's first `rows`, which are all of them if `is_complete`.

    `options` holds the read options in effect, whether detected or requested.
    """

    path: Path
    source: str
    replaced_loads: tuple[Load, ...]
    key: str | None
    options: ReadOptions
    sheets: list[str]
    rows: pa.Table
    is_complete: bool
    notes: list[str]
    stores_header: bool = False

    @cached_property
    def sample(self) -> pa.Table:
        return self.rows.take(np.arange(0, len(self.rows), len(self.rows) // SAMPLE_ROWS + 1))

    def format_size(self) -> str:
        rows = ("" if self.is_complete else "over ") + format_count(len(self.rows), "row")
        return f"{rows}, {format_count(self.rows.num_columns, 'column')}"

    def format_summary(self) -> str:
        options = self.options
        replaced_row_count = sum(load.row_count for load in self.replaced_loads)
        details = [
            self.format_size(),
            options.sheet and f"sheet “{options.sheet}”",
            options.encoding and ENCODING_LABELS.get(options.encoding, options.encoding),
            options.separator and f"separator {get_separator_name(options.separator)}",
            options.header_row and f"header on line {options.header_row}",
            f"ID column “{self.key}”" if self.key else "no ID column",
            replaced_row_count and f"replacing {format_count(replaced_row_count, 'row')}",
        ]
        return ", ".join(str(detail) for detail in details if detail)

    def collect_notes(self, recipe: Recipe) -> list[str]:
        return [
            *self.notes,
            *detect_lost_leading_zeros(self.path.name, self.sample, recipe.sources[self.source]),
        ]

    def columns(self, recipe: Recipe) -> list[ColumnPreview]:
        return build_column_previews(self.sample, self.source, recipe)


def build_column_previews(rows: pa.Table, source: str, recipe: Recipe) -> list[ColumnPreview]:
    """Preview every column of `rows` as `recipe` reads it for `source`."""
    rules = recipe.get_source_rules(source)
    fields = ((name, rules.get_column_field(name)) for name in rows.column_names)
    return [
        dataclasses.replace(
            build_column_preview(rows, name, field, recipe.fields.get(field or ""), rules),
            role=recipe.get_column_role(source, name),
        )
        for name, field in fields
    ]


def build_column_preview(
    rows: pa.Table,
    name: str,
    field: str | None,
    field_type: str | None,
    rules: SourceRules | None = None,
) -> ColumnPreview:
    """Preview column `name` of `rows` as `field`. `field_type` is needed for a custom field."""
    rules = rules or SourceRules(consent_confirmed=True)
    cells = rows[name].combine_chunks()
    non_empty = cells.filter(pc.not_equal(pc.utf8_trim_whitespace(cells), ""))
    example_indices = pc.index_in(non_empty.unique()[:_MAX_EXAMPLES], non_empty)
    normalised: list[str | None] = [None] * len(example_indices)
    if field and len(non_empty):  # The whole column decides how its dates are read.
        order = SourceDates(ArrowColumnReader(rows), rules).infer_order(non_empty).assumed
        normalised = (
            normalise_cells(field, non_empty, field_type, order).take(example_indices).to_pylist()
        )
    examples = list(zip(non_empty.take(example_indices).to_pylist(), normalised, strict=True))
    readings = _list_consent_readings(rows, name, field, rules)
    return ColumnPreview(name, field, len(non_empty) / max(len(cells), 1), examples, readings)


def _list_consent_readings(
    rows: pa.Table, name: str, field: str | None, rules: SourceRules
) -> list[tuple[str, str]]:
    """Return (value, label) for a consent column, or for the consent statements in another."""
    is_confirmed = rules.consent_confirmed
    column = read_consent_column(ArrowColumnReader(rows), name, field, is_confirmed=is_confirmed)
    if not column or not (field == "consent" or column.consent_values.any()):
        return []
    is_listed = pc.not_equal(pc.utf8_trim_whitespace(column.cells), "").to_numpy(
        zero_copy_only=False
    )
    if field not in ("consent", "status"):
        is_listed &= column.consent_values != ConsentValue.NONE
    cells, consent_values = column.cells.filter(is_listed), column.consent_values[is_listed]
    is_free_text = column.is_date or column.mode is ParseMode.REMARKS
    values = cells.unique()[: _MAX_EXAMPLES if is_free_text else _MAX_CONSENT_VALUES]
    labels = (
        ConsentValue(consent_value).label
        for consent_value in consent_values[pc.index_in(values, cells).to_numpy()]
    )
    return list(zip(values.to_pylist(), labels, strict=True))


@dataclass(frozen=True)
class LoadPreview:
    """The previewed `files`, and the `recipe` that loading them would write."""

    files: Sequence[FilePreview]
    recipe: Recipe
    notes: list[str]


class LoadPreviewer:
    """Previews loads into a workspace or, if built with no arguments, into a new one."""

    def __init__(self, catalog: Catalog | None = None, recipe: RecipeFile | None = None) -> None:
        self._catalog, self._recipe_file = catalog, recipe

    def build_preview(
        self, files: Sequence[SourceFile], load_options: LoadOptions, job: Job | None = None
    ) -> LoadPreview:
        return self.infer_mapping(self.read_files(files, load_options, job), load_options)

    def read_files(
        self,
        files: Sequence[SourceFile],
        load_options: LoadOptions,
        job: Job | None = None,
        table_cache: TableCache | None = None,
    ) -> list[FilePreview]:
        """Return one preview per table; a workbook may hold several.

        Plain text files are added to `table_cache`, so that loading them detects nothing again.
        """
        job, directory = job or Job(), self._catalog.directory.parent if self._catalog else None
        opened: TableCache = {}
        load_plans = LoadPlanner(self._list_live_loads(), directory, job, opened).plan_loads(files)
        previews = [self._preview_table(load_plan, load_options, job) for load_plan in load_plans]
        if table_cache is not None:
            table_cache |= {key: tables for key, tables in opened.items() if tables.is_plain_text}
        return previews

    def infer_mapping(self, files: Sequence[FilePreview], load_options: LoadOptions) -> LoadPreview:
        """Return `files` with the recipe that loading them would write."""
        retained_loads = [
            load
            for load in self._list_live_loads()
            if not any(load in file.replaced_loads for file in files)
        ]
        load_samples = [
            (load.source, load.key_column, load.read_first_rows(SAMPLE_ROWS))
            for load in retained_loads
        ]
        load_samples += [(file.source, file.key, file.sample) for file in files]
        source_samples = build_source_samples(
            load_samples, [file.source for file in files], self._catalog
        )
        current_recipe = (
            self._recipe_file.read() if self._recipe_file and not load_options.recipe else None
        )
        archived_rules = self._catalog.archived_rules if self._catalog else {}
        return LoadPreview(
            files, *sync_recipe(current_recipe, source_samples, load_options, archived_rules)
        )

    def _list_live_loads(self) -> tuple[Load, ...]:
        return self._catalog.list_live_loads() if self._catalog else ()

    def _preview_table(
        self, load_plan: LoadPlan, load_options: LoadOptions, job: Job
    ) -> FilePreview:
        table = load_plan.table
        max_row_count = max(_MAX_PREVIEW_CELLS // len(table.columns), SAMPLE_ROWS)
        first_block = table.read_first_rows(max_row_count + 1, job)
        load_plan.require_rows(len(first_block))
        rows = table.to_arrow([first_block])[:max_row_count]
        scanner = CorruptionScanner(table.columns)
        scanner.scan_block(first_block)
        previous_loads = self._catalog.list_all_loads(load_plan.source) if self._catalog else ()
        return FilePreview(
            path=load_plan.file.path,
            source=load_plan.source,
            replaced_loads=load_plan.replaced_loads,
            key=load_plan.select_key_column(
                previous_loads, load_options, lambda column: hash_keys(rows[column])
            ),
            options=table.options,
            sheets=load_plan.sheets,
            stores_header=table.stores_header,
            rows=rows,
            is_complete=len(first_block) <= max_row_count,
            notes=[
                *scanner.build_notes(table.format_location()),
                *load_plan.notes,
                *table.build_notes(),
            ],
        )
