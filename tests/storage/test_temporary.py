"""An unpacked archive never outlives the next opening of a workspace."""

import gzip
import shutil
import tempfile

import pytest

from erdesk import Workspace
from erdesk.job import Job
from erdesk.storage.temporary import TemporaryArea

ROWS = b"id,name,email\n1,Ann Lee,ann@x.example\n2,Bo Diaz,bo@x.example\n"


@pytest.fixture
def system_directory(tmp_path, monkeypatch):
    (directory := tmp_path / "system").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


def test_a_load_unpacks_in_the_workspace_and_opening_removes_it(tmp_path, system_directory):
    (archive_path := tmp_path / "people.csv.gz").write_bytes(gzip.compress(ROWS))
    directory, killed_directory = tmp_path / "workspace", tmp_path / "killed"

    def copy_while_reading(stage, _):
        if stage.startswith("Reading") and not killed_directory.exists():
            assert not list(system_directory.iterdir())
            shutil.copytree(directory, killed_directory, ignore=shutil.ignore_patterns("lock"))

    with Workspace(directory) as workspace:
        workspace.load(archive_path, job=Job(copy_while_reading))
    [unpacked_path] = killed_directory.glob("cache/temporary/*/files/*")
    assert unpacked_path.read_bytes() == ROWS
    Workspace(killed_directory).close()
    assert not unpacked_path.exists()


def test_opening_removes_only_the_system_areas_that_no_process_holds(tmp_path, system_directory):
    area = TemporaryArea(None)
    (area.path / "1").write_bytes(ROWS)
    shutil.copytree(area.path, system_directory / "erdesk-unpacked-killed" / area.path.name)
    Workspace(tmp_path / "workspace").close()
    assert list(system_directory.iterdir()) == [area.path.parent]
    assert (area.path / "1").read_bytes() == ROWS
