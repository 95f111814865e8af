import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from recalletta.store import sqlite


def test_many_processes_can_open_a_new_store_at_once(machine):
    code = "import sys; from recalletta.store.database import Store; sys.stdin.read(); print(Store().machine)"
    options = {"env": machine.environment(), "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    openers = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(8)]
    for opener in openers:
        opener.stdin.close()
    ids = set()
    for opener in openers:
        with opener:
            ids.add(opener.stdout.read())
        assert opener.returncode == 0
    assert len(ids) == 1


def test_a_newer_store_is_refused_untouched(machine):
    machine.run("status")
    machine.sql("PRAGMA user_version = 999")
    before = (machine.data / "store.db").read_bytes()
    assert "newer recalletta" in machine.run("import", code=1).stderr
    assert (machine.data / "store.db").read_bytes() == before


def test_a_damaged_store_is_an_error_and_not_an_empty_result(machine):
    machine.data.mkdir()
    (machine.data / "store.db").write_bytes(b"garbage" * 1000)
    assert "damaged" in machine.run("search", "x", code=1).stderr
    assert (machine.data / "store.db").read_bytes() == b"garbage" * 1000


def test_a_migration_is_backed_up_and_all_or_nothing(home):
    path = home / "a.db"
    (home / "0001_a.sql").write_text("CREATE TABLE a (x);\nINSERT INTO a VALUES (1);\n")
    with closing(sqlite.connect(path)) as db:
        sqlite.migrate(db, path, home)
        (home / "0002_b.sql").write_text("DELETE FROM a;\nNONSENSE;\n")
        with pytest.raises(sqlite3.OperationalError):
            sqlite.migrate(db, path, home)
        assert db.execute("SELECT x FROM a").fetchall() == [(1,)]
        with closing(sqlite3.connect(home / "a.db.backup-1")) as backup:
            assert backup.execute("SELECT x FROM a").fetchall() == [(1,)]
        assert sqlite.purge(db, path)
    assert not (home / "a.db.backup-1").exists()


def test_the_wal_shrinks_again_after_a_burst(home, monkeypatch):
    monkeypatch.setattr(sqlite, "_WAL_LIMIT", 2**16)
    with closing(sqlite.connect(home / "a.db")) as db:
        db.execute("CREATE TABLE a AS SELECT zeroblob(1000000) AS x")
        db.execute("INSERT INTO a VALUES (1)")
        assert (home / "a.db-wal").stat().st_size <= 2**16
