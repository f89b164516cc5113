"""Temporary directories for users' data, which a killed process must not leave behind for good."""

import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from erdesk.storage.store import CACHE_DIRECTORY

_WORKSPACE_AREA = Path(CACHE_DIRECTORY, "temporary")
_PREFIX = "erdesk-unpacked-"
_LOCK_FILENAME = "lock"
_FILE_DIRECTORY = "files"


class TemporaryArea:
    """An owner-only directory `path`, which is removed when this object is garbage-collected.

    It is inside `workspace_directory` or, if that is None, in the system's temporary directory.
    """

    def __init__(self, workspace_directory: Path | None) -> None:
        parent = workspace_directory and workspace_directory / _WORKSPACE_AREA
        if parent:
            parent.parent.mkdir(mode=0o700, exist_ok=True)
            parent.mkdir(exist_ok=True)
        directory = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        lock = FileLock(directory / _LOCK_FILENAME, thread_local=False)
        weakref.finalize(self, _remove_area, directory, lock)
        if not parent:  # A workspace has a lock of its own.
            lock.acquire()
        # Created after locking, because `remove_abandoned_areas` looks for it.
        self.path = directory / _FILE_DIRECTORY
        self.path.mkdir()


def _remove_area(directory: Path, lock: FileLock) -> None:
    shutil.rmtree(directory / _FILE_DIRECTORY, ignore_errors=True)
    lock.release()
    shutil.rmtree(directory, ignore_errors=True)


def remove_abandoned_areas(workspace_directory: Path) -> None:
    """Remove the areas of killed processes. The caller has just locked `workspace_directory`."""
    shutil.rmtree(workspace_directory / _WORKSPACE_AREA, ignore_errors=True)
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_FILE_DIRECTORY}"):
        if path.parent.is_symlink():
            continue
        with suppress(OSError):  # It is in use, or belongs to another user.
            lock = FileLock(path.with_name(_LOCK_FILENAME))
            lock.acquire(blocking=False)
            _remove_area(path.parent, lock)
