"""Updates the recipe to match the sources that a transaction will commit."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.common.formatting import format_quoted_list
from erdesk.errors import RecipeError, SourceError
from erdesk.recipe import edits
from erdesk.recipe.column_mapping import validate_columns
from erdesk.recipe.inference import infer_recipe
from erdesk.recipe.model import Recipe
from erdesk.sources.catalog import Catalog
from erdesk.sources.ingestion.date_notes import describe_assumed_orders
from erdesk.sources.readers.header_detection import find_column


@dataclass(frozen=True)
class LoadOptions:
    """The options of a load that affect the recipe."""

    preset: str | None = None
    recipe: Recipe | None = None
    duplicate_free: bool = False
    groups: str | None = None
    ids: str | None = None

    def get_label_columns(self, columns: Collection[str]) -> dict[str, str]:
        """Map "groups" and "ids" to the columns that they name, where `columns` has them."""
        requested = {"groups": self.groups, "ids": self.ids}
        matches = {role: find_column(columns, name) for role, name in requested.items() if name}
        return {role: column for role, column in matches.items() if column}


@dataclass(frozen=True)
class SourceSample:
    """Some rows of a source as it will be after the commit, and the columns that it had."""

    sample: pa.Table
    key: str | None
    is_loading: bool
    previous_columns: Collection[str] = ()


def build_source_samples(
    load_samples: Iterable[tuple[str, str | None, pa.Table]],
    loading_sources: Collection[str],
    catalog: Catalog | None,
) -> dict[str, SourceSample]:
    """Merge `load_samples`, each (source, key column, rows), into one sample per source."""
    source_samples = {}
    for source, grouped in groupby(sorted(load_samples, key=itemgetter(0)), itemgetter(0)):
        _, keys, samples = zip(*grouped, strict=True)
        previous_loads = (
            (catalog.list_live_loads(source) or catalog.list_all_loads(source)) if catalog else ()
        )
        previous_columns = list(
            dict.fromkeys(column for load in previous_loads for column in load.columns)
        )
        source_samples[source] = SourceSample(
            _concatenate_samples(samples), keys[-1], source in loading_sources, previous_columns
        )
    return source_samples


def _concatenate_samples(samples: Iterable[pa.Table]) -> pa.Table:
    table = pa.concat_tables(samples, promote_options="default")
    return pa.table({name: table[name].fill_null("") for name in table.column_names})


def sync_recipe(
    current_recipe: Recipe | None,
    source_samples: Mapping[str, SourceSample],
    load_options: LoadOptions,
    archived_rules: Mapping[str, Any],
) -> tuple[Recipe, list[str]]:
    """Return the recipe to write, and notes on changes to an existing column mapping."""
    selected_sources = [
        name for name, source_sample in source_samples.items() if source_sample.is_loading
    ] or list(source_samples)
    _validate_label_columns(load_options, {name: source_samples[name] for name in selected_sources})
    samples = {
        name: source_sample.sample.drop_columns(
            list(set(load_options.get_label_columns(source_sample.sample.column_names).values()))
        )
        for name, source_sample in source_samples.items()
    }
    keys = {name: source_sample.key for name, source_sample in source_samples.items()}
    recipe, notes = load_options.recipe or current_recipe, []
    if recipe and not load_options.recipe:
        for name in selected_sources:
            recipe = _restore_archived_rules(recipe, name, archived_rules)
            recipe, change_notes = _apply_column_changes(
                recipe, name, source_samples[name], samples, keys
            )
            notes += change_notes
    recipe = infer_recipe(samples, load_options.preset, recipe, keys)
    if load_options.recipe:
        notes += _describe_unmatched_sources(load_options.recipe, recipe, selected_sources)
    for name in selected_sources:
        recipe = _apply_load_options(
            recipe, name, source_samples[name].sample.column_names, load_options
        )
    validate_columns(
        recipe,
        {name: source_sample.sample.column_names for name, source_sample in source_samples.items()},
    )
    return recipe, [*notes, *describe_assumed_orders(recipe, samples, selected_sources)]


def _describe_unmatched_sources(
    saved_recipe: Recipe, inferred_recipe: Recipe, sources: Iterable[str]
) -> list[str]:
    return [
        f"The recipe has no rules that fit “{source}”, so its columns were guessed."
        for source in sources
        if saved_recipe.sources
        and inferred_recipe.sources.get(source) not in saved_recipe.sources.values()
    ]


def _validate_label_columns(
    load_options: LoadOptions, source_samples: Mapping[str, SourceSample]
) -> None:
    columns = list(
        dict.fromkeys(
            column
            for source_sample in source_samples.values()
            for column in source_sample.sample.column_names
        )
    )
    for name in load_options.groups, load_options.ids:
        if name and not find_column(columns, name):
            raise SourceError(
                f"There is no column “{name}” in {format_quoted_list(list(source_samples))}. "
                f"The columns are {format_quoted_list(columns)}."
            )


def _apply_load_options(
    recipe: Recipe, source: str, columns: Collection[str], load_options: LoadOptions
) -> Recipe:
    if load_options.duplicate_free:
        recipe = edits.set_source(recipe, source, duplicate_free=True)
    label_columns = load_options.get_label_columns(columns)
    return edits.set_source(recipe, source, **label_columns) if label_columns else recipe


def _restore_archived_rules(
    recipe: Recipe, source: str, archived_rules: Mapping[str, Any]
) -> Recipe:
    if source in archived_rules and source not in recipe.sources:
        with suppress(RecipeError):  # The rules may name a field that has since been removed.
            return recipe.copy_with(sources=recipe.sources | {source: archived_rules[source]})
    return recipe


def _apply_column_changes(
    recipe: Recipe,
    source: str,
    source_sample: SourceSample,
    samples: Mapping[str, pa.Table],
    keys: Mapping[str, str | None],
) -> tuple[Recipe, list[str]]:
    """Unmap removed columns and infer fields for added ones. Other mappings are unchanged."""
    columns = source_sample.sample.column_names
    if (
        source not in recipe.sources
        or not source_sample.previous_columns
        or set(source_sample.previous_columns) == set(columns)
    ):
        return recipe, []
    rules, notes = recipe.sources[source], []
    added_columns = [column for column in columns if column not in source_sample.previous_columns]
    unmapped_recipe = edits.set_source(recipe, source, columns={})
    for column in (column for column in source_sample.previous_columns if column not in columns):
        renamed_column = find_column(added_columns, column)
        added_columns = [name for name in added_columns if name != renamed_column]
        recipe = _rename_column(recipe, source, column, renamed_column)
        if not renamed_column and any(
            name == column for _, name in rules.iter_referenced_columns()
        ):
            notes.append(f"“{source}” no longer has the column “{column}”, which the recipe used.")
    inferred_recipe = _infer_added_columns(unmapped_recipe, source, added_columns, samples, keys)
    for column in added_columns:
        if field := inferred_recipe.sources[source].get_column_field(column):
            recipe = edits.map_column(
                edits.copy_field(recipe, inferred_recipe, field), source, column, field
            )
            notes.append(f"The new column “{column}” of “{source}” is read as {field}.")
    return recipe, notes


def _rename_column(recipe: Recipe, source: str, column: str, new_column: str | None) -> Recipe:
    """Replace `column` with `new_column` in the rules of `source`, or drop it if that is None."""

    def map_name(name: str | None) -> str | None:
        return new_column if name == column else name

    rules = recipe.sources[source]
    columns = {
        field: [new_name for name in names if (new_name := map_name(name))]
        for field, names in rules.columns.items()
    }
    return edits.set_source(
        recipe, source, columns=columns, groups=map_name(rules.groups), ids=map_name(rules.ids)
    )


def _infer_added_columns(
    unmapped_recipe: Recipe,
    source: str,
    columns: list[str],
    samples: Mapping[str, pa.Table],
    keys: Mapping[str, str | None],
) -> Recipe:
    """Return `unmapped_recipe` with `source` mapped, for inferring the fields of `columns`.

    Only rows with values in `columns` are used, so that an appended file's "Mobile" is not
    outranked by the first file's "Phone".
    """
    columns = [column for column in columns if column in samples[source].column_names]
    if not columns or not len(rows := _select_non_empty_rows(samples[source], columns)):
        return unmapped_recipe
    return infer_recipe({**samples, source: rows}, None, unmapped_recipe, keys)


def _select_non_empty_rows(sample: pa.Table, columns: list[str]) -> pa.Table:
    """Return the rows with a value in one of `columns`, without their all-blank columns."""
    non_empty_mask = np.any(
        [pc.not_equal(sample[column], "").to_numpy() for column in columns], axis=0
    )
    rows = sample.filter(pa.array(non_empty_mask))
    return rows.select(
        [name for name in rows.column_names if pc.any(pc.not_equal(rows[name], "")).as_py()]
    )
