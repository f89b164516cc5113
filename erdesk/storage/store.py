"""The workspace directory: format version, process lock, permissions and DuckDB cache."""

import json
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from filelock import FileLock, Timeout

from erdesk.errors import WorkspaceError
from erdesk.storage.atomic_write import write_text_atomically
from erdesk.storage.duckdb_pool import CATALOG_NAME, attach_database, create_database
from erdesk.storage.replacement import complete_replacement

FORMAT_VERSION = 2
MARKER_FILENAME = "workspace.json"
LOCK_FILENAME = "lock"
DATABASE_FILENAME = "data.duckdb"
OPINIONS_FILENAME = "opinions.jsonl"
CACHE_DIRECTORY = "cache"
CLEAN_SHUTDOWN_FILENAME = "closed"
_RESERVED_NAMES = (
    "sources",
    "history",
    "linked",
    "ledger.sqlite",
    OPINIONS_FILENAME,
    CACHE_DIRECTORY,
    DATABASE_FILENAME,
    LOCK_FILENAME,
)
Cursor = duckdb.DuckDBPyConnection


def is_workspace(directory: Path) -> bool:
    return (directory / MARKER_FILENAME).is_file()


def is_workspace_path(path: Path) -> bool:
    """Return True if `path` is, or is inside, an internal file or directory of a workspace."""
    path = path.resolve()
    names = (MARKER_FILENAME, "recipe.toml", "checkpoint.json", *_RESERVED_NAMES)
    return any(part.name in names and is_workspace(part.parent) for part in (path, *path.parents))


def _create_private_directory(path: Path) -> None:
    """Create `path` with owner-only access. A non-empty directory keeps its permissions."""
    if path.exists() and any(path.iterdir()):
        return
    if sys.platform == "win32":  # There, only mkdir(mode=0o700) restricts access; chmod does not.
        with suppress(OSError):  # It does not exist, or is a process's working directory.
            path.rmdir()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.chmod(0o700)


@contextmanager
def _create_private_file(path: Path) -> Iterator[Path]:
    """Yield a path to create. On Windows it keeps the temporary directory's owner-only ACL."""
    with TemporaryDirectory(prefix=".erdesk-", dir=path.parent) as directory:
        yield (temporary_path := Path(directory, path.name))
        temporary_path.chmod(0o600)
        temporary_path.replace(path)


@contextmanager
def _use_temporary_copy(path: Path) -> Iterator[Path]:
    """Yield a private copy of `path` in the system's temporary directory, then copy it back."""
    with TemporaryDirectory(prefix="erdesk-") as directory:
        copy = Path(directory, path.name)
        if path.exists():
            shutil.copy(path, copy)
        yield copy
        # An outdated cache is rebuilt on opening, so a failure here loses nothing.
        with suppress(OSError), _create_private_file(path) as temporary_path:
            shutil.copyfile(copy, temporary_path)


class Store:
    """An open workspace directory, locked against other processes."""

    def __init__(self, directory: Path, *, create: bool = True) -> None:
        self.directory = directory.expanduser().resolve()
        self._database: Cursor | None = None
        self._database_resources = ExitStack()
        self._connection_lock = threading.Lock()
        if not is_workspace(self.directory):
            if not create:
                raise WorkspaceError(f"{directory} is not an erdesk workspace.")
            self._create_workspace()
        format_version = self._read_format_version()
        self._lock = FileLock(self.directory / LOCK_FILENAME, thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise WorkspaceError(
                f"{directory} is already open in another erdesk window or command. "
                "Close that first."
            ) from None
        try:
            if format_version < FORMAT_VERSION:
                self._migrate_format()
            complete_replacement(self.directory)
        except BaseException:
            self._lock.release()
            raise
        self.needs_integrity_check = self._compute_database_stamp() != self._read_shutdown_stamp()
        """True if the database changed since its last clean shutdown, or a read failed."""

    def _compute_database_stamp(self) -> str:
        with suppress(OSError):
            file_status = (self.directory / DATABASE_FILENAME).stat()
            return f"{file_status.st_size} {file_status.st_mtime_ns}"
        return ""

    def _read_shutdown_stamp(self) -> str:
        with suppress(OSError, ValueError):
            return (self.directory / CACHE_DIRECTORY / CLEAN_SHUTDOWN_FILENAME).read_text("ascii")
        return ""

    def _create_workspace(self) -> None:
        if self.directory.is_file():
            raise WorkspaceError(f"{self.directory} is a file. A workspace is a folder.")
        if conflicting_names := [
            name for name in _RESERVED_NAMES if (self.directory / name).exists()
        ]:
            raise WorkspaceError(
                f"{self.directory} is not an erdesk workspace, "
                f"and already holds “{conflicting_names[0]}”. "
                "Choose a new or empty folder."
            )
        _create_private_directory(self.directory)
        self._write_marker()

    def _migrate_format(self) -> None:
        """Mark the workspace as the current format, before anything in that format is written.

        Format 2 only adds optional data, so one atomic write is the whole migration.
        """
        try:
            self._write_marker()
        except OSError as error:
            raise WorkspaceError(
                f"{self.directory} could not be upgraded to format {FORMAT_VERSION} "
                f"({error.strerror or error}). Nothing was changed."
            ) from error

    def _write_marker(self) -> None:
        write_text_atomically(
            self.directory / MARKER_FILENAME, json.dumps({"format": FORMAT_VERSION}) + "\n"
        )

    def _read_format_version(self) -> int:
        """Return the stored format version. Raise WorkspaceError if it is newer or unreadable."""
        try:
            version = int(json.loads((self.directory / MARKER_FILENAME).read_bytes())["format"])
        except ValueError, KeyError, TypeError:
            raise WorkspaceError(
                f"{self.directory / MARKER_FILENAME} is damaged. Restore it from a backup."
            ) from None
        if version > FORMAT_VERSION:
            raise WorkspaceError(
                f"{self.directory} was saved by a newer erdesk (format {version}; "
                f"this one reads up to {FORMAT_VERSION}). "
                "Upgrade erdesk to open it. Nothing was changed."
            )
        return version

    def ensure_private_directory(self, name: str) -> Path:
        """Return the subdirectory `name`, creating it with owner-only access if it is absent."""
        (self.directory / name).mkdir(mode=0o700, exist_ok=True)
        return self.directory / name

    def ensure_private_file(self, name: str) -> Path:
        """Return the file `name`, creating it empty with owner-only access if it is absent."""
        if not (self.directory / name).exists():
            with _create_private_file(self.directory / name) as temporary_path:
                temporary_path.touch()
        return self.directory / name

    def open_cursor(self, schema_name: str = "main") -> Cursor:
        """Return a new DuckDB cursor for use by one thread. The caller must close it."""
        with self._connection_lock:
            if not self._lock.is_locked:
                raise WorkspaceError(f"{self.directory} has been closed. Open it again.")
            if self._database is None:
                self._database = self._open_database()
            return self._database.cursor().execute(f"use {CATALOG_NAME}.{schema_name}")

    def _open_database(self) -> Cursor:
        path = self.directory / DATABASE_FILENAME
        spill_directory = self.ensure_private_directory(CACHE_DIRECTORY) / "spill"
        with ExitStack() as resources:
            # DuckDB names its log by inserting ".wal" before the first "?" of the resolved path,
            # and has no escape or option for that.
            if "?" in str(path):
                path = resources.enter_context(_use_temporary_copy(path))
            if not path.exists():
                with _create_private_file(path) as temporary_path:
                    create_database(temporary_path)
            connection = resources.enter_context(attach_database(path, spill_directory))
            self._database_resources = resources.pop_all()
        return connection

    def discard_database(self) -> None:
        self._close_database()
        for name in DATABASE_FILENAME, f"{DATABASE_FILENAME}.wal":
            (self.directory / name).unlink(missing_ok=True)
        self.needs_integrity_check = False

    def _close_database(self) -> None:
        with self._connection_lock:
            self._database = None
            self._database_resources.close()

    def close(self) -> None:
        try:
            self._close_database()
            if self._lock.is_locked:
                with suppress(OSError):
                    (self.directory / CACHE_DIRECTORY / CLEAN_SHUTDOWN_FILENAME).write_text(
                        "" if self.needs_integrity_check else self._compute_database_stamp()
                    )
        finally:
            self._lock.release()
