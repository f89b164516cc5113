"""Removes a new workspace again if its first load fails."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from erdesk.errors import CancelledError, RecipeError, SourceError
from erdesk.sources.catalog import CATALOG_FILENAME, SOURCES_DIRECTORY
from erdesk.storage.store import CACHE_DIRECTORY, LOCK_FILENAME, MARKER_FILENAME, is_workspace

# Only these are deleted, because the directory may also hold the user's files.
_WORKSPACE_ENTRIES = (
    MARKER_FILENAME,
    LOCK_FILENAME,
    "ledger.sqlite",
    "history",
    SOURCES_DIRECTORY,
    CACHE_DIRECTORY,
)


@contextmanager
def guard_first_load(directory: Path) -> Iterator[None]:
    """Delete a workspace created in `directory` within the block, if loading fails.

    The block must open the workspace, load into it and, on failure, close it.
    """
    directory = directory.expanduser().resolve()
    is_new_workspace = not is_workspace(directory)
    new_entries = [
        directory / name for name in _WORKSPACE_ENTRIES if not (directory / name).exists()
    ]
    new_directories = [path for path in (directory, *directory.parents) if not path.exists()]
    try:
        yield
    except SourceError, RecipeError, CancelledError, KeyboardInterrupt:
        if is_new_workspace and not (directory / SOURCES_DIRECTORY / CATALOG_FILENAME).exists():
            with suppress(OSError):
                _remove_paths(new_entries, new_directories)
        raise


def _remove_paths(new_entries: list[Path], new_directories: list[Path]) -> None:
    for path in new_entries:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for path in new_directories:
        path.rmdir()
