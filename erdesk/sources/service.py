"""`Workspace.sources`: add, replace, append, preview, list and remove sources."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from erdesk.common.formatting import format_invalid_choice
from erdesk.errors import SourceError, WorkspaceError
from erdesk.job import Job
from erdesk.recipe import edits
from erdesk.recipe.file import RESTORE_HINT, RecipeFile, read_recipe
from erdesk.recipe.model import Recipe, SourceRole, SourceRules
from erdesk.sources.catalog import SOURCES_DIRECTORY, Catalog
from erdesk.sources.ingestion.loader import SourceLoader
from erdesk.sources.ingestion.planner import LoadPlanner, SourceFile, TableCache
from erdesk.sources.ingestion.recipe_sync import LoadOptions, sync_recipe
from erdesk.sources.ingestion.source_roles import (
    apply_roles,
    describe_key_problems,
    find_superseded_sources,
)
from erdesk.sources.ingestion.transaction import commit_transaction, recover_transaction
from erdesk.sources.load import Load
from erdesk.sources.preview import LoadPreview, LoadPreviewer
from erdesk.sources.readers import ReadOptions
from erdesk.sources.readers.header_detection import find_column
from erdesk.storage.store import Store
from erdesk.storage.temporary import remove_abandoned_areas

FileArguments = Sequence[str | PathLike[str] | SourceFile]


@dataclass(frozen=True)
class LoadReport:
    """The new `loads`, and `notes` for the user. An unchanged file creates no load."""

    loads: list[Load]
    notes: list[str]


@dataclass(frozen=True)
class Source:
    """A live source, with its row count and its live loads."""

    name: str
    rows: int
    loads: tuple[Load, ...]


def parse_load_options(
    paths: FileArguments,
    *,
    preset: str | None = None,
    recipe: str | PathLike[str] | Recipe | None = None,
    key: str | Sequence[str] | None = None,
    source: str | None = None,
    append: bool = False,
    duplicate_free: bool = False,
    groups: str | None = None,
    ids: str | None = None,
    options: ReadOptions | None = None,
) -> tuple[list[SourceFile], LoadOptions]:
    """Split the arguments of a load into per-file settings and recipe options."""
    keys, options = _parse_key_columns(key), options or ReadOptions()
    if not paths and (source or append or options != ReadOptions()):
        raise SourceError(
            "source (--source), append (--append) and the read options require a file to load."
        )
    files = [
        path
        if isinstance(path, SourceFile)
        else SourceFile(Path(path), source, append, keys, options)
        for path in paths
    ]
    if recipe is not None and not isinstance(recipe, Recipe):
        recipe = read_recipe(Path(recipe))
    return files, LoadOptions(preset, recipe, duplicate_free, groups, ids)


def _parse_key_columns(key: str | Sequence[str] | None) -> tuple[str, ...]:
    return (key,) if isinstance(key, str) else tuple(key or ())


def _validate_key_columns(loads: Sequence[Load], keys: tuple[str, ...]) -> None:
    """Raise SourceError unless `keys` is empty or names the existing key column of every load.

    A script may repeat --key when it resolves again, but only loading a file can change a key.
    """
    for load in loads if keys else ():
        requested_columns = [find_column(load.columns, key) if key else None for key in keys]
        if load.key_column not in requested_columns:
            raise SourceError(f"To give “{load.source}” another key, load its file again.")


def _archive_rules(rules: SourceRules) -> dict[str, Any]:
    """Return `rules` as JSON values, without the role, which may pass to another source."""
    return rules.model_dump(exclude_defaults=True, exclude={"role"})


class SourceService:
    """Manages a workspace's sources. The constructor recovers any interrupted transaction."""

    def __init__(self, store: Store, catalog: Catalog, recipe_file: RecipeFile) -> None:
        self._store, self._catalog, self._recipe_file = store, catalog, recipe_file
        self.previewer = LoadPreviewer(catalog, recipe_file)
        recover_transaction(catalog, recipe_file)
        remove_abandoned_areas(store.directory)

    def load(
        self,
        paths: FileArguments,
        *,
        job: Job | None = None,
        table_cache: TableCache | None = None,
        **options: Any,
    ) -> LoadReport:
        """Load `paths` and update the recipe in one transaction.

        `options` are those of `parse_load_options`. With no paths, they apply to the existing
        sources. `table_cache` holds files that are already open.
        """
        files, load_options = parse_load_options(paths, **options)
        job, catalog = job or Job(), self._catalog
        if not files and not catalog.list_live_loads():
            raise SourceError("This workspace has no sources. Name a file to load.")
        if not files:
            _validate_key_columns(catalog.list_live_loads(), _parse_key_columns(options.get("key")))
        if not files and load_options == LoadOptions() and self._recipe_file.path.exists():
            return LoadReport([], [])
        self._read_current_recipe(load_options)  # Report an invalid recipe before a long read.
        planner = LoadPlanner(catalog.list_live_loads(), self._store.directory, job, table_cache)
        load_plans = planner.plan_loads(files)
        with self._open_transaction():
            loader = SourceLoader(catalog, load_options, job)
            loader.stage_loads(load_plans)
            current_recipe = self._read_current_recipe(load_options)
            roles = {plan.source: plan.file.role for plan in load_plans if plan.file.role}
            base_recipe, archived_rules = self._retire_superseded_sources(
                loader, roles, current_recipe
            )
            recipe, notes = sync_recipe(
                base_recipe, loader.build_source_samples(), load_options, archived_rules
            )
            recipe = apply_roles(recipe, roles)
            notes += describe_key_problems(list(loader.live_loads.values()), recipe)
            if catalog.list_live_loads() and not (current_recipe or load_options.recipe):
                notes = [
                    f"recipe.toml was missing, so it was guessed again. {RESTORE_HINT}",
                    *notes,
                ]
            loader.finalise_refs(recipe)
            job.raise_if_cancelled()
            previous_numbers = {load.number for load in catalog.list_live_loads()}
            if loader.written_loads or recipe != current_recipe:
                archived_rules = {
                    name: rules
                    for name, rules in archived_rules.items()
                    if name not in recipe.sources
                }
                commit_transaction(
                    catalog,
                    self._recipe_file,
                    recipe,
                    loader.written_loads,
                    loader.live_loads,
                    archived_rules,
                )
        new_loads = [
            load for load in catalog.list_live_loads() if load.number not in previous_numbers
        ]
        return LoadReport(new_loads, [*loader.notes, *notes, *self._iter_change_notes(new_loads)])

    def preview(
        self, paths: FileArguments, *, job: Job | None = None, **options: Any
    ) -> LoadPreview:
        """Return what `load` would do with `paths`, judged from their first rows."""
        return self.previewer.build_preview(*parse_load_options(paths, **options), job)

    def remove(self, name: str) -> None:
        """Retire the source `name`. Loading it again restores its records and their decisions."""
        catalog, names = self._catalog, [source.name for source in self.list()]
        if name not in names:
            raise SourceError(format_invalid_choice(name, names, "a source"))
        if len(names) == 1:
            raise SourceError(
                f"“{name}” is the only source. Add another first, or start a new workspace."
            )
        recipe, archived_rules = self._recipe_file.read_required(), dict(catalog.archived_rules)
        if name in recipe.sources:
            archived_rules[name] = _archive_rules(recipe.sources[name])
        live_numbers = [load.number for load in catalog.list_live_loads() if load.source != name]
        with self._open_transaction():
            commit_transaction(
                catalog,
                self._recipe_file,
                edits.drop_source(recipe, name),
                [],
                live_numbers,
                archived_rules,
            )

    def _retire_superseded_sources(
        self, loader: SourceLoader, roles: dict[str, SourceRole], recipe: Recipe | None
    ) -> tuple[Recipe | None, dict[str, Any]]:
        """Retire the sources that lose one of `roles`. Return `recipe` and the archived rules."""
        archived_rules = dict(self._catalog.archived_rules)
        saved_recipe = self._recipe_file.read_or_set_aside() if roles else None
        for name in find_superseded_sources(saved_recipe, roles):
            if recipe:
                archived_rules[name] = _archive_rules(recipe.sources[name])
                recipe = edits.drop_source(recipe, name)
            for load in self._catalog.list_live_loads(name):
                del loader.live_loads[load.number]
            loader.notes.append(
                f"The source “{name}” of the previous match was retired. Matching its file again "
                "restores its records and their decisions."
            )
        return recipe, archived_rules

    def _read_current_recipe(self, load_options: LoadOptions) -> Recipe | None:
        return None if load_options.recipe else self._recipe_file.read()

    def _iter_change_notes(self, new_loads: Sequence[Load]) -> Iterator[str]:
        for load in new_loads:
            if self._catalog.list_all_loads(load.source)[0] != load or load.changes.returned:
                yield f"“{load.source}” from {load.file_name}: {load.changes.format_summary()}."

    @contextmanager
    def _open_transaction(self) -> Iterator[None]:
        try:
            self._store.ensure_private_directory(SOURCES_DIRECTORY)
            yield
        except OSError as error:
            raise WorkspaceError(
                f"The sources could not be saved in {self._store.directory} "
                f"({error.strerror or error}). Nothing was changed."
            ) from error
        finally:
            recover_transaction(self._catalog, self._recipe_file)

    def list_loads(self) -> tuple[Load, ...]:
        """Return all live and retired loads, oldest first."""
        return self._catalog.list_all_loads()

    def list(self) -> Sequence[Source]:
        """Return the live sources, sorted by name."""
        names = sorted({load.source for load in self._catalog.list_live_loads()})
        loads = map(self._catalog.list_live_loads, names)
        return [
            Source(
                source_loads[0].source, sum(load.row_count for load in source_loads), source_loads
            )
            for source_loads in loads
        ]
