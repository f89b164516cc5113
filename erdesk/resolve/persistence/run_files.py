"""Stages a run's tables and arrays under a new name, so that publishing it is atomic."""

import secrets
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa

from erdesk.job import Job
from erdesk.recipe.model import Recipe
from erdesk.resolve import array_cache
from erdesk.resolve.persistence.member_table import MemberTable
from erdesk.resolve.persistence.result_tables import (
    ResultTables,
    drop_stale_schemas,
    get_member_path,
)
from erdesk.resolve.preprocessing.normalisation import get_cache_filename, resolve_load_rules
from erdesk.sources import RecordSet
from erdesk.storage.store import CACHE_DIRECTORY, Store


def stage_run(
    store: Store,
    arrays: array_cache.NamedArrays,
    members: pa.Table,
    rows: Mapping[str, pa.Table],
    job: Job,
) -> ResultTables:
    """Write `members` and `rows` as new tables and, concurrently, `arrays` to a file."""
    tables = ResultTables(store, f"run_{secrets.token_hex(6)}", MemberTable(members))
    with ThreadPoolExecutor(1) as pool:
        save_future = pool.submit(
            array_cache.save_arrays,
            store.ensure_private_directory(CACHE_DIRECTORY) / f"{tables.schema_name}.arrow",
            arrays,
        )
        tables.create_tables(rows, job)
        save_future.result()
    return tables


def load_scored_run(store: Store, tables: ResultTables) -> array_cache.NamedArrays:
    """Map the run's arrays. Raise OSError or ValueError if its file is missing or corrupt."""
    return array_cache.load_arrays(
        store.directory / CACHE_DIRECTORY / f"{tables.schema_name}.arrow"
    )


def remove_stale_runs(
    store: Store, record_set: RecordSet, recipe: Recipe, *retained_tables: ResultTables
) -> None:
    """Delete the cached schemas and files that neither `retained_tables` nor a load needs."""
    drop_stale_schemas(store, {tables.schema_name for tables in retained_tables})
    loads = zip(
        record_set.loads,
        resolve_load_rules(record_set, recipe, store.directory / CACHE_DIRECTORY),
        strict=True,
    )
    retained_filenames = {get_cache_filename(load, rules, recipe) for load, rules in loads}
    for name in (tables.schema_name for tables in retained_tables):
        retained_filenames |= {f"{name}.arrow", get_member_path(store, name).name}
    for pattern in "run_*.arrow", "load-*.arrow", ".*.draft":
        for path in (store.directory / CACHE_DIRECTORY).glob(pattern):
            if path.name not in retained_filenames:
                with suppress(OSError):  # Windows cannot delete a file that is still mapped.
                    path.unlink()
