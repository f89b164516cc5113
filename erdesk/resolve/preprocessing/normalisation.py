"""Builds the frame of normalised values from the loads and a recipe, with a cache for each load."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from erdesk.columnar.column import EncodedColumn
from erdesk.columnar.encoded_array import EncodedArray
from erdesk.columnar.frame import Frame, NormalisedParts, concatenate_part
from erdesk.common.array_types import IntArray
from erdesk.common.parallel import map_parallel, use_background_thread
from erdesk.fields.entity_level import prepare_organisation_names
from erdesk.fields.field_type import FieldCells, FieldSpec, FieldType
from erdesk.fields.presets import PRESETS
from erdesk.fields.registry import FIELDS, UNCOMPARED_FIELDS, build_field_types
from erdesk.job import Job, check_cancellation
from erdesk.recipe.column_mapping import read_field_cells
from erdesk.recipe.date_orders import link_sources, list_date_columns, list_date_fields
from erdesk.recipe.model import Recipe, SourceRules
from erdesk.resolve import array_cache
from erdesk.resolve.preprocessing.small_loads import group_small_loads, normalise_together
from erdesk.resolve.preprocessing.value_filters import (
    filter_blocked_values,
    filter_frequent_identifiers,
)
from erdesk.sources import Load, RecordSet

NAME_PREFIX_LENGTH = 3
NORMALISATION_PROGRESS = 0.25
"""The fraction of a run that is complete after normalisation."""


def get_ignored_parts(recipe: Recipe) -> list[str]:
    """Return the parts of ignored subfields, which must be masked in their shared comparison."""
    ignored = (FIELDS[name] for name in recipe.matching.ignore if name in FIELDS)
    return sorted(part for field in ignored if field.is_subfield for part in field.stored_parts)


def get_mapped_field_types(recipe: Recipe) -> list[FieldType]:
    return _select_field_types(recipe, set(recipe.get_mapped_fields()))


def _select_field_types(recipe: Recipe, mapped_fields: set[str]) -> list[FieldType]:
    """Return the field types of `recipe` that read any of `mapped_fields`."""
    return [
        field_type
        for field_type in build_field_types(recipe.fields)
        if mapped_fields & {*field_type.input_fields, *(field.name for field in field_type.fields)}
    ]


def get_fields_by_name(recipe: Recipe) -> dict[str, tuple[FieldType, FieldSpec]]:
    return {
        field.name: (field_type, field)
        for field_type in get_mapped_field_types(recipe)
        for field in field_type.fields
    }


def get_source_rules(recipe: Recipe, source: str) -> SourceRules:
    return recipe.sources.get(source) or SourceRules()


def build_frame(
    record_set: RecordSet,
    recipe: Recipe,
    job: Job | None = None,
    cache_directory: Path | None = None,
) -> Frame:
    """Return the normalised, filtered values. Each load's are cached in `cache_directory`."""
    # Writing the caches mostly waits for the disk.
    with use_background_thread() as submit:
        submit(lambda: record_set.row_positions)
        frame = _concatenate_loads(record_set, recipe, job or Job(), cache_directory, submit)
        _refine_frame(frame, record_set, recipe)
    return frame


def _concatenate_loads(
    record_set: RecordSet,
    recipe: Recipe,
    job: Job,
    cache_directory: Path | None,
    submit: Callable[[Callable[[], object]], None],
) -> Frame:
    loads = []
    load_rules = resolve_load_rules(record_set, recipe, cache_directory)
    shared_parts = _normalise_small_loads(record_set, load_rules, recipe, cache_directory)
    for load_index, load in enumerate(record_set.loads):
        job.report_progress(
            "Normalising values", NORMALISATION_PROGRESS * load_index / len(record_set.loads)
        )
        rules = load_rules[load_index]
        normalise = partial(
            _normalise_load, load, rules, record_set, recipe, shared_parts.pop(load.number, None)
        )
        path = cache_directory and cache_directory / get_cache_filename(load, rules, recipe)
        loads.append((load.row_count, _load_or_normalise(path, normalise, submit)))
    row_positions = record_set.row_positions
    part_names = sorted({part for _, parts in loads for part in parts})

    def concatenate_column(part: str) -> EncodedColumn:
        column = concatenate_part(part, loads, row_positions)
        arrays = array_cache.spill_arrays(
            {"codes": column.codes, "values": column.values}, record_set
        )
        return EncodedColumn(arrays["codes"], arrays["values"])

    columns = zip(part_names, map_parallel(concatenate_column, part_names), strict=True)
    return Frame(
        record_set.record_count, {part: column for part, column in columns if len(column.values)}
    )


def _refine_frame(frame: Frame, record_set: RecordSet, recipe: Recipe) -> None:
    name_prefix_codes = _encode_name_prefixes(frame, PRESETS[recipe.preset].name_parts)
    # Refinement may copy values between parts, so ignored parts are masked before it too.
    _mask_ignored_parts(frame, recipe)
    for field_type in get_mapped_field_types(recipe):
        field_type.refine_parts(frame, name_prefix_codes)
    annotate_frame(frame, record_set, recipe)
    filter_frequent_identifiers(
        frame, get_fields_by_name(recipe), recipe.matching, name_prefix_codes
    )
    filter_blocked_values(frame, get_fields_by_name(recipe), recipe.matching)
    _mask_ignored_parts(frame, recipe)
    if recipe.preset == "businesses" and recipe.matching.entity_level == "organisation":
        prepare_organisation_names(frame)


def _mask_ignored_parts(frame: Frame, recipe: Recipe) -> None:
    for part in frame.columns.keys() & get_ignored_parts(recipe):
        frame.columns[part].usable_codes = np.full_like(frame.columns[part].codes, -1)


def annotate_frame(frame: Frame, record_set: RecordSet, recipe: Recipe) -> None:
    """Set the duplicate-free sources, master and identifier parts of `frame` from `recipe`."""
    master = recipe.get_role_source("master")
    duplicate_free_flags = [
        source == master or get_source_rules(recipe, source).duplicate_free
        for source in record_set.sources
    ]
    source_ids = np.where(duplicate_free_flags, np.cumsum(duplicate_free_flags) - 1, -1).astype(
        np.int16
    )
    frame.duplicate_free_source_ids = (
        source_ids[record_set.source_indices]
        if any(duplicate_free_flags)
        else np.full(frame.row_count, -1, np.int16)
    )
    if master in record_set.sources:
        frame.master_source_id = int(source_ids[record_set.sources.index(master)])
    frame.identifier_parts = {
        name: field.stored_parts[0]
        for name, (_, field) in get_fields_by_name(recipe).items()
        if field.max_distinct_names and field.stored_parts[0] in frame.columns
    }


def resolve_load_rules(
    record_set: RecordSet, recipe: Recipe, cache_directory: Path | None = None
) -> list[SourceRules]:
    """Return each load's rules, with the date order inferred for compared date columns.

    A load cached in `cache_directory` under the recipe's rules needs no inference and is not read.
    """
    tables = [(load, get_source_rules(recipe, load.source)) for load in record_set.loads]
    fields = [field for field in list_date_fields(recipe.fields) if field not in UNCOMPARED_FIELDS]
    return [
        rules
        if _is_cached(load, rules, recipe, cache_directory)
        else dates.resolve_rules(list_date_columns(rules, [*fields, *rules.derive]))
        for dates, (load, rules) in zip(link_sources(tables), tables, strict=True)
    ]


def get_cache_filename(load: Load, rules: SourceRules, recipe: Recipe) -> str:
    """Return a filename that changes with every input to the normalisation of `load`."""
    settings = rules.model_dump_json(
        exclude={"duplicate_free", "role", "groups", "ids", "consent_confirmed"}
    )
    fields = sorted(recipe.fields.items())
    cache_key = f"{array_cache.CACHE_VERSION} {load.time} {load.row_count} {settings} {fields}"
    return f"load-{load.number}-{hashlib.sha256(cache_key.encode()).hexdigest()[:16]}.arrow"


def iter_cached_loads(
    record_set: RecordSet, recipe: Recipe, cache_directory: Path
) -> Iterator[tuple[Load, SourceRules, NormalisedParts]]:
    """Yield each load that has a readable cache, with its resolved rules and its parts."""
    load_rules = resolve_load_rules(record_set, recipe, cache_directory)
    for load, rules in zip(record_set.loads, load_rules, strict=True):
        try:
            arrays = array_cache.load_arrays(
                cache_directory / get_cache_filename(load, rules, recipe)
            )
        except OSError, ValueError:
            continue
        yield load, rules, _deserialise_parts(arrays)


def save_cached_parts(cache_path: Path, parts: NormalisedParts) -> None:
    array_cache.save_arrays(cache_path, _serialise_parts(parts))


def _normalise_small_loads(
    record_set: RecordSet,
    load_rules: Sequence[SourceRules],
    recipe: Recipe,
    cache_directory: Path | None,
) -> dict[int, NormalisedParts]:
    """Return the parts of the row-wise field types by load number, for uncached small loads."""
    uncached_loads = [
        (load, rules)
        for load, rules in zip(record_set.loads, load_rules, strict=True)
        if not _is_cached(load, rules, recipe, cache_directory)
    ]
    parts_by_load = {}
    for group in group_small_loads(uncached_loads):
        check_cancellation()
        rules = get_source_rules(recipe, group[0].source)
        field_types = _select_field_types(recipe, set(rules.columns))
        row_wise_types = [field_type for field_type in field_types if field_type.is_row_wise]
        for load, parts in zip(
            group, normalise_together(row_wise_types, group, rules), strict=True
        ):
            parts_by_load[load.number] = parts
    return parts_by_load


def _is_cached(load: Load, rules: SourceRules, recipe: Recipe, directory: Path | None) -> bool:
    return bool(directory and (directory / get_cache_filename(load, rules, recipe)).exists())


def _load_or_normalise(
    cache_path: Path | None,
    normalise: Callable[[], NormalisedParts],
    submit: Callable[[Callable[[], object]], None],
) -> NormalisedParts:
    if not cache_path:
        return normalise()
    with suppress(OSError, ValueError):
        return _deserialise_parts(array_cache.load_arrays(cache_path))
    parts = normalise()
    submit(partial(save_cached_parts, cache_path, parts))
    return parts


def _normalise_load(
    load: Load,
    rules: SourceRules,
    record_set: RecordSet,
    recipe: Recipe,
    row_wise_parts: NormalisedParts | None,
) -> NormalisedParts:
    """Return the parts of `load`. With `row_wise_parts`, those field types are not repeated."""

    def normalise_field_type(field_type: FieldType) -> NormalisedParts:
        @cache
        def read_cells(field: str) -> list[pa.Array]:
            return [column.combine_chunks() for column in read_field_cells(rules, field, load)]

        parts = field_type.normalise_cells(
            FieldCells(load.row_count, read_cells, rules.date_order, rules.phone_region)
        )
        non_empty_parts = {
            part: [array for array in parts[part] if len(array.values)] for part in parts
        }
        return _deserialise_parts(
            array_cache.spill_arrays(_serialise_parts(non_empty_parts), record_set)
        )

    field_types = [
        field_type
        for field_type in _select_field_types(recipe, {*rules.columns, *rules.derive})
        if row_wise_parts is None or not field_type.is_row_wise
    ]
    # The slowest field types are listed last. Starting them first balances the threads.
    parts_by_type = map_parallel(normalise_field_type, reversed(field_types))
    parts_by_type.append(row_wise_parts or {})
    return {part: columns for parts in parts_by_type for part, columns in parts.items() if columns}


def _serialise_parts(parts: NormalisedParts) -> array_cache.NamedArrays:
    return {
        f"{component} {index} {part}": array
        for part, columns in parts.items()
        for index, encoded in enumerate(columns)
        for component, array in (("codes", encoded.codes), ("values", encoded.values))
    }


def _deserialise_parts(arrays: array_cache.NamedArrays) -> NormalisedParts:
    parts: NormalisedParts = {}
    for name, codes in arrays.items():
        component, index, part = name.split(" ", 2)
        if component == "codes":
            parts.setdefault(part, []).append(EncodedArray(codes, arrays[f"values {index} {part}"]))
    return parts


def _encode_name_prefixes(frame: Frame, parts: Sequence[str]) -> IntArray:
    """Return a code for the prefix of each record's name, which most typos do not change."""
    name_prefixes = EncodedArray.create_empty(frame.row_count)
    for part in parts:
        column = frame.get_column(part)
        prefixes = EncodedArray(column.codes[0], column.ascii_values).map_values(
            lambda values: pc.utf8_slice_codeunits(values, 0, NAME_PREFIX_LENGTH)
        )
        name_prefixes = name_prefixes.coalesce(prefixes)
    return name_prefixes.codes
