"""A pool of offline DuckDB instances. Starting one takes 45 ms, and attaching a file 3 ms."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from erdesk.common.parallel import get_thread_count

CATALOG_NAME = "workspace"
_STORAGE_VERSION = "v2.0.0"
_MAX_IDLE_INSTANCES = 3

# DuckDB would otherwise download extensions, and read Python variables as tables.
_OFFLINE_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
}

_idle_instances: deque[DuckDBPyConnection] = deque(maxlen=_MAX_IDLE_INSTANCES)


@contextmanager
def _borrow_instance(*reset_statements: str) -> Iterator[DuckDBPyConnection]:
    """Yield an in-memory instance for exclusive use, then run `reset_statements` on it.

    The instance is closed instead of reused if the block or one of the statements fails.
    """
    try:
        instance = _idle_instances.pop()
    except IndexError:
        instance = duckdb.connect(":memory:", config=_OFFLINE_CONFIG)
        instance.execute("set enable_progress_bar = false")
    with ExitStack() as on_failure:
        on_failure.callback(instance.close)
        instance.execute(f"set threads = {get_thread_count()}")
        yield instance
        with suppress(duckdb.Error):
            for statement in reset_statements:
                instance.execute(statement)
            on_failure.pop_all()
            _idle_instances.append(instance)


@contextmanager
def open_memory_cursor() -> Iterator[DuckDBPyConnection]:
    """Yield a cursor for queries on registered and temporary tables, which end with it."""
    with _borrow_instance() as instance, instance.cursor() as cursor:
        yield cursor


def create_database(path: Path) -> None:
    with _borrow_instance() as instance:
        instance.execute(f"{_build_attach_statement(path)}; detach {CATALOG_NAME}")


@contextmanager
def attach_database(path: Path, spill_directory: Path) -> Iterator[DuckDBPyConnection]:
    """Yield a connection that has `path` attached as `CATALOG_NAME`. Exiting closes its cursors."""
    # The reset fails if the instance has spilled. Closing it then deletes `spill_directory`.
    with _borrow_instance(f"detach {CATALOG_NAME}", "reset temp_directory") as instance:
        instance.execute(f"set temp_directory = {_quote_path(spill_directory)}")
        instance.execute(_build_attach_statement(path))
        with instance.cursor() as connection:
            yield connection


def _build_attach_statement(path: Path) -> str:
    return f"attach {_quote_path(path)} as {CATALOG_NAME} (storage_version '{_STORAGE_VERSION}')"


def _quote_path(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
