import csv
import gc
import os
import shutil
import sys
from functools import partial
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.support.source_files import write_source_file

pytest_plugins = ["tests.support.templates", "tests.ui.fixtures"]
os.environ["QT_QPA_PLATFORM"] = "offscreen"
# There is one test process per core, so thread pools would only compete with each other.
for variable in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "ERDESK_THREADS":
    os.environ.setdefault(variable, "1")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


RAM_DISK = "/dev/shm"
MIN_RAM_DISK_BYTES = 4 << 30
# Every test creates a workspace, and its synced writes cost nothing on a RAM disk.
if os.access(RAM_DISK, os.W_OK) and shutil.disk_usage(RAM_DISK).free >= MIN_RAM_DISK_BYTES:
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", RAM_DISK)


gc.set_threshold(50_000)  # The default spends 3% of the suite in garbage collection.

CONNECTIONS = []


def _record_connection(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        CONNECTIONS.append((event, arguments))


sys.addaudithook(_record_connection)


@pytest.fixture(autouse=True)
def connections():
    """Fail any test during which Python opens a network connection or resolves a host name."""
    CONNECTIONS.clear()
    yield CONNECTIONS
    assert not CONNECTIONS


@pytest.fixture
def write_source(tmp_path):
    """Write a source file from indented text, and return its path."""
    return partial(write_source_file, tmp_path)


@pytest.fixture
def read_export():
    """Return the rows of an exported CSV file as dicts."""

    def read_export(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read_export


@pytest.fixture
def run_cli(capsys):
    """Run the command line in this process. It must succeed unless `ok=False`."""
    from erdesk.cli.main import main

    def run_cli(*arguments, ok=True):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert (status == 0) == ok, err or out
        return SimpleNamespace(status=status, out=out, err=err)

    return run_cli


@pytest.fixture
def workspace(tmp_path):
    from erdesk import Workspace

    with Workspace(tmp_path / "workspace") as workspace:
        yield workspace
