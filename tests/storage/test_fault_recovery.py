"""The last result and all saved decisions survive corruption, cancellation and I/O errors."""

import errno
import os
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from erdesk import ErdeskError, Job, Workspace
from erdesk.errors import CancelledError
from erdesk.history import membership_changes
from tests.support.town import (
    SimulatedUser,
    assert_consistent,
    generate_town_rows,
    get_cases,
    get_members,
    write_rows,
)

pytest_plugins = ["tests.support.town_fixtures"]


def read_files(directory):
    return {
        path.relative_to(directory): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


@pytest.fixture(scope="module")
def reviewed_directory(tmp_path_factory):
    """Return a directory with a reviewed workspace, whose source files are deleted, and exports."""
    directory = tmp_path_factory.mktemp("lived")
    with Workspace(directory / "workspace") as workspace:
        user = SimulatedUser(workspace, directory / "files", 5)
        user.reload_source()
        user.decide_case()
        user.regroup_records()
        user.reload_source()
        user.decide_case()
        user.undo_entry()
        user.regroup_records()
        workspace.export(directory / "out")
    shutil.rmtree(directory / "files")
    return directory


@pytest.fixture
def workspace_copy(reviewed_directory, tmp_path):
    return shutil.copytree(reviewed_directory / "workspace", tmp_path / "moved")


def change_cached_entity_ids(directory):
    """Leave each member file valid as Arrow, so that only its checksum shows the damage."""
    for path in (directory / "cache").glob("*_members.arrow"):
        path.write_bytes(re.sub(rb"E([0-9A-Z]{11})", rb"X\1", path.read_bytes()))


def truncate_to_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda directory: (directory / "data.duckdb").unlink(),
        lambda directory: (directory / "data.duckdb").write_bytes(b"junk" * 9000),
        lambda directory: truncate_to_half(directory / "data.duckdb"),
        change_cached_entity_ids,
        lambda directory: [
            truncate_to_half(path) for path in (directory / "cache").glob("*.arrow")
        ],
    ],
)
def test_lost_or_corrupt_cache_is_rebuilt_with_identical_exports(
    reviewed_directory, workspace_copy, tmp_path, run_cli, corrupt
):
    corrupt(workspace_copy)
    assert "built again" in run_cli("export", "-w", workspace_copy, "--out", tmp_path / "out").err
    assert read_files(tmp_path / "out") == read_files(reviewed_directory / "out")


def test_backup_opens_as_workspace_and_never_overwrites(
    reviewed_directory, workspace_copy, tmp_path, run_cli
):
    run_cli("backup", "-w", workspace_copy)
    [backup] = tmp_path.glob("moved-backup-*")
    assert "exists already" in run_cli("backup", "-w", workspace_copy, backup, ok=False).err
    assert (
        "inside the workspace"
        in run_cli("backup", "-w", workspace_copy, workspace_copy / "b", ok=False).err
    )
    assert "damaged" not in run_cli("export", "-w", backup, "--out", tmp_path / "out").err
    assert read_files(tmp_path / "out") == read_files(reviewed_directory / "out")


def set_newer_version(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("pragma user_version = 99")


@pytest.mark.parametrize(
    ("name", "corrupt", "expected_message"),
    [
        ("workspace.json", lambda path: path.write_text('{"format": 99}'), "newer erdesk"),
        ("ledger.sqlite", set_newer_version, "newer erdesk"),
        ("history/history.sqlite", set_newer_version, "newer erdesk"),
        ("ledger.sqlite", lambda path: path.unlink(), "backup"),
        ("ledger.sqlite", lambda path: path.write_bytes(b""), "backup"),
        ("ledger.sqlite", truncate_to_half, "backup"),
        ("history/history.sqlite", truncate_to_half, "backup"),
        ("history/history.sqlite", lambda path: path.unlink(), "backup"),
    ],
)
def test_unrecoverable_file_is_rejected_without_modification(
    workspace_copy, name, corrupt, expected_message
):
    corrupt(workspace_copy / name)
    before = read_files(workspace_copy)
    with pytest.raises(ErdeskError, match=expected_message):
        Workspace(workspace_copy)
    assert read_files(workspace_copy) == before


def test_closed_workspace_rejects_reads(town_workspace):
    town_workspace.close()
    with pytest.raises(ErdeskError, match="has been closed"):
        town_workspace._services.store.open_cursor()


def test_deleted_recipe_is_reported_when_inferred_again(workspace_copy, run_cli):
    (workspace_copy / "recipe.toml").unlink()
    assert "recipe.toml is missing" in run_cli("recipe", "-w", workspace_copy, ok=False).err
    result = run_cli("resolve", "-w", workspace_copy)
    assert "guessed again" in result.out + result.err


def test_open_workspace_cannot_be_opened_twice(town_workspace):
    with pytest.raises(ErdeskError, match="already open"):
        Workspace(town_workspace.directory)
    town_workspace.decisions.decide_cases([min(get_cases(town_workspace))], "keep")
    assert_consistent(town_workspace)


def test_pending_decision_is_applied_on_opening(town_workspace):
    town_workspace.decisions.decide_cases(
        [case_id := min(get_cases(town_workspace))], "keep", apply=False
    )
    town_workspace.close()
    with Workspace(town_workspace.directory) as reopened:
        assert case_id not in get_cases(reopened)
        assert_consistent(reopened)


def create_cancelling_job(stage_count):
    """Return a job that cancels itself on reaching its `stage_count`th stage."""
    stages = set()

    def on_progress(stage, _):
        stages.add(stage)
        if len(stages) == stage_count:
            job.cancel()

    job = Job(on_progress)
    return job


def test_run_cancelled_at_any_stage_keeps_last_result(town_workspace, tmp_path):
    before = get_members(town_workspace)
    town_workspace.load(write_rows(tmp_path / "more.csv", generate_town_rows(7, 5)))
    for stage_count in range(1, 99):
        try:
            town_workspace.resolve(job=create_cancelling_job(stage_count))
            break
        except CancelledError:
            assert (get_members(town_workspace), len(town_workspace.history.list_runs())) == (
                before,
                1,
            )
    assert stage_count > 3
    assert get_members(town_workspace).items() > before.items()


def test_full_disk_rejects_verdict_and_keeps_earlier_ones(town_workspace):
    first, second, *_ = get_cases(town_workspace)
    town_workspace.decisions.decide_cases([first], "keep")
    town_workspace.ledger.journal.fetch_rows("pragma max_page_count = 1")
    with pytest.raises(ErdeskError, match="disk is full"):
        town_workspace.decisions.decide_cases([second], "keep", note="long " * 9000)
    assert town_workspace.ledger.get_position() == len(town_workspace.ledger.entries()) == 1
    town_workspace.ledger.journal.fetch_rows("pragma max_page_count = 1000000")
    town_workspace.decisions.decide_cases([second], "keep")
    assert_consistent(town_workspace)


def test_full_disk_at_any_write_of_run_keeps_last_result(town_workspace, tmp_path, monkeypatch):
    def fail_fsync(_):
        if next(remaining_writes) <= 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    before = get_members(town_workspace)
    town_workspace.load(write_rows(tmp_path / "more.csv", generate_town_rows(7, 5)))
    monkeypatch.setattr(membership_changes, "MAX_INLINE_ROWS", 1)
    monkeypatch.setattr(os, "fsync", fail_fsync)
    for write_count in range(30):
        remaining_writes = iter(range(write_count, -99, -1))
        try:
            town_workspace.resolve()
            break
        except OSError, ErdeskError:
            assert (get_members(town_workspace), len(town_workspace.history.list_runs())) == (
                before,
                1,
            )
    assert write_count > 3
    assert_consistent(town_workspace)
