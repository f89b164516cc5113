"""Decides which source each file becomes, and which loads it replaces."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from erdesk.common.array_types import HashArray
from erdesk.common.formatting import format_list, format_quoted_list
from erdesk.errors import SourceError
from erdesk.job import Job
from erdesk.recipe.consent.sheets import classify_list_name
from erdesk.recipe.model import SourceRole
from erdesk.sources.ingestion.key_detection import detect_key_column, hash_keys
from erdesk.sources.ingestion.recipe_sync import LoadOptions
from erdesk.sources.ingestion.refresh_detection import find_refreshed_source
from erdesk.sources.load import Load
from erdesk.sources.readers import (
    DetectedTables,
    ReadOptions,
    TableReader,
    detect_tables,
    get_file_stem,
)
from erdesk.sources.readers.format_detection import make_missing_column_error
from erdesk.sources.serialisation import deserialise_read_options, serialise_read_options

NO_KEY = ""
_MAX_SOURCE_NAME_LENGTH = 255

type TableCache = dict[tuple[Path, ReadOptions, object], DetectedTables]
"""Open tables by path, read options and `_read_file_version`."""


class SourceNameConflictError(SourceError):
    """The default source name for a file is already used by another file's source."""


class NewerExportError(SourceNameConflictError):
    """The file has the columns and most of the records of `source`."""

    def __init__(self, path: Path, source: str) -> None:
        self.source = source
        super().__init__(
            f"{path} has the columns and most of the records of the source “{source}”, so it "
            f"looks like a newer export. Use --source {_quote_argument(source)} to replace that "
            "source's rows, or --source with a new name to keep both."
        )


@dataclass(frozen=True)
class SourceFile:
    """A file and how to load it.

    `key` lists column names, of which the first that exists is the key. If it is empty, the key is
    detected. NO_KEY derives the key from each row's content. A file with a `role` gives one table.
    """

    path: Path
    source: str | None = None
    append: bool = False
    key: tuple[str, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    role: SourceRole | None = None


@dataclass(frozen=True)
class LoadPlan:
    """One `table` of `file`, the `source` that it becomes, and the loads that it replaces."""

    file: SourceFile
    table: TableReader
    source: str
    replaced_loads: tuple[Load, ...]
    sheets: list[str]
    notes: list[str]

    def select_key_column(
        self,
        previous_loads: Sequence[Load],
        load_options: LoadOptions,
        hash_column: Callable[[str], HashArray],
    ) -> str | None:
        """Return the requested key column, or else the source's last, or else a detected one."""
        for name in self.file.key:
            if name == NO_KEY:
                return None
            if column := self.table.find_column(name):
                return column
        if self.file.key:
            raise make_missing_column_error(self.table, self.file.key[0])
        columns, last_load = self.table.columns, previous_loads[-1] if previous_loads else None
        if (
            last_load
            and last_load.key_column
            and (column := self.table.find_column(last_load.key_column))
        ):
            return column
        if last_load and not last_load.key_column and set(columns) <= set(last_load.columns):
            return None
        return detect_key_column(
            columns,
            hash_column,
            load_options.get_label_columns(columns).values(),
            allow_repeats=self.file.role == "master",
        )

    def require_rows(self, row_count: int) -> None:
        if not row_count:
            raise SourceError(
                f"{self.table.format_location()} has only a header, and no rows to load."
            )

    def hash_head_cells(self, column: str) -> HashArray:
        return hash_keys(self.table.get_head_cells(column))


class LoadPlanner:
    """Plans one transaction against the `live_loads` of the workspace in `directory`.

    Planners that share `table_cache` open each file once.
    """

    def __init__(
        self,
        live_loads: Sequence[Load],
        directory: Path | None,
        job: Job,
        table_cache: TableCache | None = None,
    ) -> None:
        self._table_cache = {} if table_cache is None else table_cache
        self._live_loads, self._directory, self._job = live_loads, directory, job
        self._plans_by_source: dict[str, LoadPlan] = {}

    def plan_loads(self, files: Sequence[SourceFile]) -> list[LoadPlan]:
        """Return one plan per table in `files`. Raise SourceError if source names conflict."""
        distinct_files = dict.fromkeys(
            replace(file, path=make_absolute(file.path)) for file in files
        )
        return [load_plan for file in distinct_files for load_plan in self._plan_file(file)]

    def _plan_file(self, file: SourceFile) -> Iterator[LoadPlan]:
        self._job.report_progress(f"Opening {file.path.name}", 0)
        file, notes = self._restore_read_options(file)
        cache_key = file.path, file.options, _read_file_version(file.path)
        if cache_key not in self._table_cache:
            self._table_cache[cache_key] = detect_tables(
                file.path, file.options, workspace_directory=self._directory, job=self._job
            )
        detected = self._table_cache[cache_key]
        if file.role and len(detected.tables) > 1:
            first_table, *other_tables = detected.tables
            other_names = [table.options.sheet or "" for table in other_tables]
            notes.append(
                f"The {file.role} is {first_table.format_location()} alone. To use "
                f"{format_quoted_list(other_names)} instead, choose it as the sheet."
            )
            detected = replace(detected, tables=[first_table], notes=[])
        for index, table in enumerate(detected.tables):
            source, replaced_loads = self._select_source(file, table, is_additional_sheet=index > 0)
            table_notes = [] if index else [*notes, *detected.notes]
            load_plan = LoadPlan(file, table, source, replaced_loads, detected.sheets, table_notes)
            self._register_plan(load_plan)
            yield load_plan

    def _restore_read_options(self, file: SourceFile) -> tuple[SourceFile, list[str]]:
        """Fill the unset read options of `file` from its previous load. Return it with notes."""
        previous_options = [
            load.read_options
            for load in self._live_loads
            if is_from_path(load, file.path, self._directory)
            and file.source in (None, load.source)
            and file.options.sheet in (None, load.sheet)
        ]
        if len(previous_options) != 1:
            return file, []
        requested = serialise_read_options(file.options)
        restored = {
            name: value
            for name, value in serialise_read_options(previous_options[0]).items()
            if value is not None and requested[name] is None
        }
        notes = []
        if restored:
            names = format_list([name.replace("_", " ") for name in restored])
            notes.append(f"{file.path.name} is read with the {names} chosen for it before.")
        return replace(file, options=deserialise_read_options(requested | restored)), notes

    def _select_source(
        self, file: SourceFile, table: TableReader, *, is_additional_sheet: bool
    ) -> tuple[str, tuple[Load, ...]]:
        """Return the source name for `table`, and the loads that it replaces."""
        stem, sheet = table.source_name or get_file_stem(file.path), table.options.sheet
        if file.append:
            if not file.source:
                raise SourceError("To append, name the source that gets the rows (--source).")
            return sanitise_source_name(file.source), ()
        if file.source:
            name = sanitise_source_name(
                f"{file.source} - {sheet}" if is_additional_sheet else file.source
            )
            return name, self._list_loads(name)
        file_loads = [
            load for load in self._live_loads if is_from_path(load, file.path, self._directory)
        ]
        sheet_loads = [load for load in file_loads if load.sheet == sheet]
        if (
            not sheet_loads
            and len(file_loads) == 1
            and not is_additional_sheet
            and not (file.options.sheet or table.source_name)
        ):
            sheet_loads = file_loads  # Its only sheet has a new name.
        if sheet_loads:
            return sheet_loads[-1].source, (sheet_loads[-1],)
        is_first_table = bool(table.source_name) or not (is_additional_sheet or file_loads)
        name = sanitise_source_name(stem if is_first_table else f"{stem} - {sheet}")
        # A source's name can mark its rows as opt-outs, so a replacement must keep that meaning.
        consent_value = classify_list_name(stem)
        loads = [
            load for load in self._live_loads if classify_list_name(load.source) == consent_value
        ]
        if is_first_table and (refreshed_source := find_refreshed_source(table, loads, self._job)):
            raise NewerExportError(file.path, refreshed_source)
        if conflicting_loads := self._list_loads(name):
            raise SourceNameConflictError(
                f"The source “{name}” was loaded from another file, "
                f"{conflicting_loads[-1].original_path}. Use --source to say what {file.path} is: "
                f"--source {_quote_argument(name)} replaces that source's rows (or with --append "
                "adds to them), and a new name keeps both."
            )
        return name, ()

    def _register_plan(self, load_plan: LoadPlan) -> None:
        first_plan = self._plans_by_source.setdefault(load_plan.source, load_plan)
        if first_plan is load_plan:
            self._add_source_notes(load_plan)
        elif not load_plan.file.append:
            raise SourceError(
                f"{first_plan.file.path} and {load_plan.file.path} would both be the source "
                f"“{load_plan.source}”. Load them one at a time, each with its own --source, or "
                "use --source with --append to join them."
            )

    def _add_source_notes(self, load_plan: LoadPlan) -> None:
        current_loads = self._list_loads(load_plan.source)
        if load_plan.file.append and not current_loads and self._live_loads:
            load_plan.notes.append(f"There was no source “{load_plan.source}”, so it was started.")
        if load_plan.replaced_loads and (
            retained_loads := [
                load for load in current_loads if load not in load_plan.replaced_loads
            ]
        ):
            load_plan.notes.append(
                f"“{load_plan.source}” keeps its rows from "
                f"{format_quoted_list([load.file_name for load in retained_loads])}. To replace "
                f"those too, use --source {_quote_argument(load_plan.source)}."
            )

    def _list_loads(self, source: str) -> tuple[Load, ...]:
        return tuple(load for load in self._live_loads if load.source == source)


def _read_file_version(path: Path) -> object:
    with suppress(OSError, ValueError):  # `detect_tables` reports it.
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def is_from_path(load: Load, path: Path, directory: Path | None) -> bool:
    """Compare absolute paths, then relative ones in case the workspace moved with its files."""
    relative_path = get_relative_path(path, directory)
    return Path(load.original_path) == path or load.original_relative_path == relative_path


def make_absolute(path: Path) -> Path:
    """Resolve only the parent, so that a symlink such as latest.csv keeps its own path."""
    return path.expanduser().parent.resolve() / path.name


def get_relative_path(path: Path, directory: Path | None) -> str:
    """Return `path` relative to `directory` in POSIX form, or absolute if that is impossible."""
    try:
        return Path(os.path.relpath(path, directory)).as_posix()
    except ValueError:  # On another drive.
        return path.as_posix()


def sanitise_source_name(requested_name: str) -> str:
    # A file's name may hold bytes that are not text, which no export could write.
    name = " ".join(requested_name.encode(errors="replace").decode().split())
    if not name or len(name) > _MAX_SOURCE_NAME_LENGTH:
        raise SourceError(
            f"The source name “{name}” has {len(name)} characters. "
            f"It must have from 1 to {_MAX_SOURCE_NAME_LENGTH} characters."
        )
    return "".join(character if character >= " " else "?" for character in name)


def _quote_argument(name: str) -> str:
    return name if name.replace("_", "").replace("-", "").isalnum() else f'"{name}"'
