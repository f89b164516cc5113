import duckdb
import pytest

from erdesk.storage.duckdb_pool import open_memory_cursor
from erdesk.storage.store import Store


def test_a_closed_store_leaves_nothing_in_its_instance(tmp_path):
    store = Store(tmp_path / "first")
    cursor = store.open_cursor().execute("create table names as select 'Ann Poe' as name")
    store.close()
    with pytest.raises(duckdb.ConnectionException):
        cursor.execute("from names")
    assert not list(tmp_path.rglob("*.wal"))
    with open_memory_cursor() as cursor:
        assert cursor.execute("from duckdb_tables()").fetchall() == []
        [(spill_directory,)] = cursor.execute("select current_setting('temp_directory')").fetchall()
        assert str(tmp_path) not in spill_directory


def test_each_store_spills_into_its_own_directory_until_it_closes(tmp_path):
    for name in "first", "second":
        store = Store(tmp_path / name)
        with store.open_cursor() as cursor:
            cursor.execute("set memory_limit = '4MB'")
            cursor.execute("create temp table numbers as select hash(range) from range(600_000)")
            assert any((tmp_path / name / "cache" / "spill").iterdir())
        store.close()
        assert not (tmp_path / name / "cache" / "spill").exists()
