"""Plans an interactive import: the user's choices for each table, and the resulting preview."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from platformdirs import user_documents_path

from erdesk.common.formatting import format_quoted_list
from erdesk.errors import ErdeskError
from erdesk.recipe import edits
from erdesk.recipe.inference.role_edits import set_column_role
from erdesk.recipe.model import DateOrder, Recipe, SourceRules
from erdesk.sources.ingestion.planner import (
    NewerExportError,
    SourceFile,
    SourceNameConflictError,
    TableCache,
)
from erdesk.sources.ingestion.recipe_sync import LoadOptions
from erdesk.sources.preview import ColumnPreview, FilePreview, LoadPreviewer, build_column_preview
from erdesk.sources.readers import ReadOptions, get_file_stem

_COLUMN_CACHE_SIZE = 4096
_DETAILED_NEIGHBOUR_COUNT = 2
_MAX_LISTED_FILES = 3
_MAX_STEM_LENGTH = 80

FieldChoice = tuple[str | None, str | None]
"""A field name, or None for an unmapped column, and the field type if it is a custom field."""


@dataclass(frozen=True)
class ImportEntry:
    """One table to import, with the user's overrides.

    `fields` and `roles` override the inference by column, and `settings` the source's rules in the
    recipe. `refreshed_source` names the source of which the file is a newer export.
    """

    file: SourceFile
    fields: Mapping[str, FieldChoice] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    refreshed_source: str | None = None
    roles: Mapping[str, str] = field(default_factory=dict)

    def replace_file_options(self, **changes: Any) -> ImportEntry:
        return replace(self, file=replace(self.file, **changes))

    def replace_field(self, column: str, choice: FieldChoice) -> ImportEntry:
        """Map `column` to `choice`, discarding the role that was selected for its old field."""
        roles = {name: role for name, role in self.roles.items() if name != column}
        return replace(self, fields={**self.fields, column: choice}, roles=roles)

    def replace_role(self, column: str, role: str) -> ImportEntry:
        return replace(self, roles={**self.roles, column: role})

    def replace_setting(self, name: str, value: object) -> ImportEntry:
        return replace(self, settings={**self.settings, name: value})

    def replace_read_option(self, name: str, value: Any) -> ImportEntry:
        """Set the ReadOptions attribute `name`. Choosing a sheet resets the other options.

        The selected key is cleared, because the table may now have other columns.
        """
        options = ReadOptions() if name == "sheet" else self.file.options
        return self.replace_file_options(options=replace(options, **{name: value}), key=())

    def assign_new_source(self, used_names: Collection[str]) -> ImportEntry:
        """Target a new source that is named after the file and is not in `used_names`."""
        name = find_unused_name(get_file_stem(self.file.path), used_names)
        return self.replace_file_options(source=name, append=False)


@dataclass(frozen=True)
class ImportPreview:
    """How `entry` would load. With an `error_message` it cannot, and `preview` may be None."""

    entry: ImportEntry
    preview: FilePreview | None = None
    error_message: str = ""
    columns: list[ColumnPreview] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_detailed: bool = True
    """If False, `columns` has only names and fields, and `notes` is empty."""


@dataclass(frozen=True)
class ImportPlan:
    """One preview per table, and the `recipe` to load them with, unless inference failed."""

    import_previews: list[ImportPreview]
    recipe: Recipe | None = None
    error_message: str = ""
    remaps_existing_sources: bool = False

    @property
    def entries(self) -> list[ImportEntry]:
        return [import_preview.entry for import_preview in self.import_previews]

    @property
    def failed_indices(self) -> list[int]:
        """The indices of the entries that cannot be loaded."""
        return [
            index
            for index, import_preview in enumerate(self.import_previews)
            if import_preview.error_message
        ]

    @property
    def is_ready(self) -> bool:
        return bool(self.recipe) and not self.failed_indices

    def drop_entries(self, indices: Collection[int]) -> ImportPlan:
        """Return the plan without the entries at `indices`. The recipe is not inferred again."""
        retained = [item for index, item in enumerate(self.import_previews) if index not in indices]
        return replace(self, import_previews=retained)

    def format_warning(self) -> str:
        """Return a warning about the import as a whole, or "" if there is none."""
        entries = self.entries
        file_names = [entries[index].file.path.name for index in self.failed_indices]
        if file_names and len(entries) > 1:
            listed_names = format_quoted_list(file_names, _MAX_LISTED_FILES)
            return f"To continue, fix or remove {listed_names}."
        if self.remaps_existing_sources:
            return "Changing what the records are maps the workspace's other sources again too."
        return ""


class ImportPlanner:
    """Builds plans for a workspace that already has `sources`.

    File reads, recipe inference and column previews are cached, so that a plan after one change
    recomputes only what that change affects.
    """

    def __init__(self, previewer: LoadPreviewer, sources: Collection[str]) -> None:
        self._previewer, self.sources = previewer, sources
        self._file_cache: dict[SourceFile, list[FilePreview]] = {}
        self.table_cache: TableCache = {}
        """For `SourceService.load`."""
        self._inference_cache: tuple[object, Recipe, list[str]] | None = None
        self._get_column_preview = lru_cache(_COLUMN_CACHE_SIZE)(_preview_column)

    def build_plan(
        self,
        entries: list[ImportEntry],
        load_options: LoadOptions,
        entity_level: str | None = None,
        shown_index: int | None = None,
    ) -> ImportPlan:
        """Preview `entries`. A workbook expands to one entry per sheet that would be loaded.

        `entity_level` overrides the inferred one. An ErdeskError is not raised, but becomes the
        `error_message` of a preview or of the plan. With `shown_index`, only that preview and its
        neighbours are detailed.
        """
        import_previews: list[ImportPreview] = []
        for entry in entries:
            claimed_names = [item.preview.source for item in import_previews if item.preview]
            import_previews += self._preview_entry(entry, claimed_names)
        plan = ImportPlan(
            import_previews, remaps_existing_sources=bool(load_options.preset and self.sources)
        )
        loadable = [
            (item.entry, item.preview)
            for item in import_previews
            if item.preview and not item.error_message
        ]
        if not loadable:
            return plan
        try:
            recipe, notes = self._infer_recipe([preview for _, preview in loadable], load_options)
            for entry, preview in loadable:
                recipe = _apply_overrides(recipe, entry, preview)
            if entity_level and recipe.has_entity_level:
                recipe = edits.set_entity_level(recipe, entity_level)
        except ErdeskError as error:
            return replace(plan, error_message=str(error))
        import_previews = [
            self._add_mapping(
                item,
                recipe,
                notes,
                is_detailed=shown_index is None
                or abs(index - shown_index) <= _DETAILED_NEIGHBOUR_COUNT,
            )
            for index, item in enumerate(import_previews)
        ]
        return replace(plan, import_previews=import_previews, recipe=recipe)

    def _preview_entry(
        self, entry: ImportEntry, claimed_names: list[str]
    ) -> Iterator[ImportPreview]:
        """Yield one preview per table. `claimed_names` are the sources of earlier entries."""
        try:
            entry, previews = self._select_source(entry, claimed_names)
        except ErdeskError as error:
            yield ImportPreview(entry, error_message=str(error))
            return
        for preview in previews:
            table_entry = _build_sheet_entry(entry, preview) if len(previews) > 1 else entry
            self._file_cache[table_entry.file] = [preview]
            has_conflict = preview.source in claimed_names and not table_entry.file.append
            message = f"Another of these files is also “{preview.source}”. Rename one of them."
            yield ImportPreview(table_entry, preview, message if has_conflict else "")

    def _select_source(
        self, entry: ImportEntry, claimed_names: list[str]
    ) -> tuple[ImportEntry, list[FilePreview]]:
        """Resolve name conflicts: a newer export replaces its source, and other files are new."""
        try:
            previews = self._read_previews(entry.file)
            if entry.file.source or previews[0].source not in claimed_names:
                return entry, previews
        except NewerExportError as error:
            entry = replace(entry, refreshed_source=error.source)
            if error.source not in claimed_names:
                entry = entry.replace_file_options(source=error.source)
                return entry, self._read_previews(entry.file)
        except SourceNameConflictError:
            pass
        stem = " ".join(filter(None, [get_file_stem(entry.file.path), entry.file.role]))
        name = find_unused_name(stem, [*self.sources, *claimed_names])
        entry = entry.replace_file_options(source=name)
        return entry, self._read_previews(entry.file)

    def _read_previews(self, file: SourceFile) -> list[FilePreview]:
        if file not in self._file_cache:
            self._file_cache[file] = self._previewer.read_files(
                [file], LoadOptions(), table_cache=self.table_cache
            )
        return self._file_cache[file]

    def _infer_recipe(
        self, previews: list[FilePreview], load_options: LoadOptions
    ) -> tuple[Recipe, list[str]]:
        cache_key, cached = (previews, load_options), self._inference_cache
        if cached is None or cached[0] != cache_key:
            load_preview = self._previewer.infer_mapping(previews, load_options)
            cached = self._inference_cache = cache_key, load_preview.recipe, load_preview.notes
        return cached[1:]

    def _add_mapping(
        self,
        import_preview: ImportPreview,
        recipe: Recipe,
        recipe_notes: list[str],
        *,
        is_detailed: bool,
    ) -> ImportPreview:
        """Return `import_preview` with the columns and notes that follow from `recipe`."""
        if import_preview.error_message or not (preview := import_preview.preview):
            return import_preview
        rules = recipe.sources[preview.source]
        fields = {name: rules.get_column_field(name) for name in preview.rows.column_names}
        has_mapping = any(fields.values()) or rules.derive
        error_message = "" if has_mapping else "Choose a field for at least one column."
        if not is_detailed:
            columns = [ColumnPreview(name, fields[name], 0, []) for name in fields]
            return ImportPreview(import_preview.entry, preview, error_message, columns, [], False)
        columns = [
            replace(
                self._get_column_preview(
                    preview, name, field_name, recipe.fields.get(field_name or ""), rules.date_order
                ),
                role=recipe.get_column_role(preview.source, name),
            )
            for name, field_name in fields.items()
        ]
        notes = preview.collect_notes(recipe)
        notes += [note for note in recipe_notes if f"“{preview.source}”" in note]
        if (refreshed_source := import_preview.entry.refreshed_source) in self.sources:
            notes.append(
                f"This looks like a newer export of “{refreshed_source}”: "
                "it has the same columns, and most of the same records."
            )
        return ImportPreview(import_preview.entry, preview, error_message, columns, notes)


def _preview_column(
    preview: FilePreview,
    name: str,
    field_name: str | None,
    field_type: str | None,
    date_order: DateOrder,
) -> ColumnPreview:
    rules = SourceRules(date_order=date_order, consent_confirmed=True)
    return build_column_preview(preview.sample, name, field_name, field_type, rules)


def _build_sheet_entry(entry: ImportEntry, preview: FilePreview) -> ImportEntry:
    """Return an entry for only the sheet in `preview` of the workbook in `entry`."""
    options = replace(entry.file.options, sheet=preview.options.sheet)
    # Naming the source would replace all its loads, and not only this sheet's.
    is_reload = preview.replaced_loads and not entry.file.source
    return entry.replace_file_options(options=options, source=None if is_reload else preview.source)


def _apply_overrides(recipe: Recipe, entry: ImportEntry, preview: FilePreview) -> Recipe:
    """Apply the overrides in `entry`, except those for columns that `preview` lacks."""
    source, columns = preview.source, preview.rows.column_names
    for column, (field_name, field_type) in entry.fields.items():
        if column in columns:
            recipe = edits.map_column(recipe, source, column, field_name, field_type)
    for column, role in entry.roles.items():
        if column in columns:
            recipe = set_column_role(recipe, source, column, role, preview.sample)
    for name, value in entry.settings.items():
        if not isinstance(value, str) or value in columns:
            recipe = edits.set_source(recipe, source, **{name: value})
    return recipe


def set_entry_role(
    plan: ImportPlan, entries: Sequence[ImportEntry], index: int, column: str, role: str
) -> list[ImportEntry]:
    """Give `role` to `column` of the entry at `index`, and to overrides of the same field."""
    fields = [
        {column.name: column.field for column in item.columns} for item in plan.import_previews
    ]
    selected_field = fields[index].get(column)
    entries = list(entries)
    entries[index] = entries[index].replace_role(column, role)
    for entry_index, (entry, fields_by_column) in enumerate(zip(entries, fields, strict=False)):
        for name in entry.roles:
            if selected_field and fields_by_column.get(name) == selected_field:
                entries[entry_index] = entries[entry_index].replace_role(name, role)
    return entries


def add_entries(entries: Sequence[ImportEntry], files: Iterable[SourceFile]) -> list[ImportEntry]:
    """Return `entries`, plus one for each of `files` whose path is not among them."""
    existing_paths = {entry.file.path for entry in entries}
    new_files = (file for file in dict.fromkeys(files) if file.path not in existing_paths)
    return [*entries, *map(ImportEntry, new_files)]


def build_source_files(paths: Sequence[Path], source: str, *, append: bool) -> list[SourceFile]:
    """Target `source` with all `paths`. Unless `append` is set, the first replaces its rows."""
    return [
        SourceFile(path, source, append=append or index > 0) for index, path in enumerate(paths)
    ]


def find_unused_name(name: str, used_names: Collection[str]) -> str:
    """Return the first of `name`, "`name` 2", "`name` 3"... that is not in `used_names`."""
    return next(
        candidate for candidate in _iter_numbered_names(name) if candidate not in used_names
    )


def suggest_workspace_directory(file: Path, selected_directory: Path | None = None) -> Path:
    """Return the directory for a new workspace whose first source is `file`.

    That is `selected_directory` if it is empty, or else a new directory in it. With no selection,
    the new directory is beside `file` if that is writable, or else in the user's documents.
    """
    if selected_directory and not any(selected_directory.iterdir()):
        return selected_directory
    parent = selected_directory
    if parent is None:
        file_directory = file.resolve().parent
        parent = file_directory if os.access(file_directory, os.W_OK) else user_documents_path()
    names = _iter_numbered_names(f"{get_file_stem(file)[:_MAX_STEM_LENGTH]} workspace")
    return next(parent / name for name in names if not (parent / name).exists())


def _iter_numbered_names(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name} {number}" for number in count(2))
