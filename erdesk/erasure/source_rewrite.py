"""Rewrites the loads and their catalog without the erased rows."""

import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from erdesk.columnar.encoded_array import EncodedArray
from erdesk.columnar.frame import build_column
from erdesk.common.array_types import BoolArray
from erdesk.common.parallel import map_parallel
from erdesk.erasure.context import ErasureContext
from erdesk.erasure.recipe_rewrite import RecipeRedactor
from erdesk.resolve.preprocessing.normalisation import get_cache_filename, save_cached_parts
from erdesk.sources import Catalog, Load
from erdesk.sources.ingestion.erased_rows import drop_quoting_notes
from erdesk.sources.ingestion.staged_load import copy_load
from erdesk.storage.store import CACHE_DIRECTORY


def rewrite_sources(context: ErasureContext) -> None:
    """Stage every load of the catalog. A Parquet file that the catalog lacks is left out."""
    catalog, staged_catalog = context.services.catalog, Catalog(context.staged_store)
    staged_catalog.commit_loads(
        map_parallel(lambda load: _rewrite_load(load, context), catalog.list_all_loads()),
        [load.number for load in catalog.list_live_loads()],
        RecipeRedactor(context).redact_values(catalog.archived_rules),
    )
    fingerprints_by_erasure = {
        context.entry_by_subject[name].id: np.array(fingerprints, np.uint64)
        for name, fingerprints in context.search.get_exclusive_fingerprints().items()
    }
    staged_catalog.commit_suppression_list(
        catalog.suppression_list.add_erasures(fingerprints_by_erasure)
    )
    _filter_normalised_values(context, staged_catalog)


def _filter_normalised_values(context: ErasureContext, staged_catalog: Catalog) -> None:
    """Stage the remaining rows' cached values, which saves a third of the time of a run."""
    directory = context.staged_store.ensure_private_directory(CACHE_DIRECTORY)
    for load, rules, parts in context.search.cached_loads:
        keep_mask = context.mark_remaining(context.search.groups.read_refs(load))
        filtered_arrays = map_parallel(partial(_filter_arrays, keep_mask), parts.values())
        remaining_parts = dict(zip(parts, filtered_arrays, strict=True))
        recipe = context.services.resolver.result.recipe
        filename = get_cache_filename(staged_catalog.get_load(load.number), rules, recipe)
        save_cached_parts(directory / filename, remaining_parts)


def _filter_arrays(mask: BoolArray, arrays: list[EncodedArray]) -> list[EncodedArray]:
    """Return the rows in `mask` of each of `arrays`, with only the values that they use."""
    columns = (build_column(array.codes[np.newaxis, mask], array.values) for array in arrays)
    return [
        EncodedArray(column.codes[0], column.values) for column in columns if len(column.values)
    ]


def _rewrite_load(load: Load, context: ErasureContext) -> Load:
    path = context.prepare_staged_path(load.path)
    keep_mask = context.mark_remaining(context.search.groups.read_refs(load))
    previous_refs = load.read_stored_column("maybe").fill_null(0).to_numpy()
    link_mask = context.mark_remaining(previous_refs)
    if keep_mask.all() and link_mask.all():
        shutil.copyfile(load.path, path)
        return load
    system_columns = {
        "maybe": pa.array(previous_refs, mask=~link_mask | (previous_refs == 0)),
        "surplus": load.read_stored_column("surplus").combine_chunks(),  # Format 1 may lack it.
    }
    notes = drop_quoting_notes(load.notes, load.read_cells(np.flatnonzero(~keep_mask)))
    return copy_load(replace(load, notes=notes), path, context.job, system_columns, keep_mask)
