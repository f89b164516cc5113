"""Commits the loads and the recipe atomically, even if the process is killed."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from erdesk.recipe.file import RecipeFile
from erdesk.recipe.model import Recipe
from erdesk.sources.catalog import Catalog
from erdesk.sources.ingestion.staged_load import STAGING_FILE_GLOB
from erdesk.sources.load import Load
from erdesk.storage.atomic_write import sync_directory


def commit_transaction(
    catalog: Catalog,
    recipe_file: RecipeFile,
    recipe: Recipe,
    written_loads: Sequence[Load],
    live_numbers: Iterable[int],
    archived_rules: dict[str, Any],
) -> None:
    """Commit `written_loads`, the set of `live_numbers` and `recipe` together.

    The recipe is first written to a file named after the next catalog revision, so that
    `recover_transaction` installs it only if the catalog was committed.
    """
    pending_path = _get_pending_recipe_path(catalog, catalog.revision + 1)
    pending_path.unlink(missing_ok=True)
    if recipe_file.read_or_set_aside():
        shutil.copy(recipe_file.path, pending_path)
    RecipeFile(pending_path).write(recipe)
    try:
        moved_loads = [
            _move_load(load, catalog.get_load_path(load.number)) for load in written_loads
        ]
        sync_directory(catalog.directory)
        catalog.commit_loads(moved_loads, live_numbers, archived_rules)
    finally:
        committed_numbers = {load.number for load in catalog.list_all_loads()}
        for number in {load.number for load in written_loads} - committed_numbers:
            catalog.get_load_path(number).unlink(missing_ok=True)
    recover_transaction(catalog, recipe_file)


def recover_transaction(catalog: Catalog, recipe_file: RecipeFile) -> None:
    """Complete an interrupted commit, and delete uncommitted files."""
    if (pending_path := _get_pending_recipe_path(catalog, catalog.revision)).exists():
        pending_path.replace(recipe_file.path)
        sync_directory(recipe_file.path.parent)
    for pattern in STAGING_FILE_GLOB, "recipe-*.toml":
        for path in catalog.directory.glob(pattern):
            path.unlink()


def _get_pending_recipe_path(catalog: Catalog, revision: int) -> Path:
    return catalog.directory / f"recipe-{revision}.toml"


def _move_load(load: Load, path: Path) -> Load:
    if load.path != path:
        with load.path.open("rb+") as file:
            os.fsync(file.fileno())
        load.path.replace(path)
    return replace(load, path=path)
