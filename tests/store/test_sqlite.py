from contextlib import closing

from recalletta.store import sqlite


def test_the_wal_shrinks_again_after_a_burst(home, monkeypatch):
    monkeypatch.setattr(sqlite, "_WAL_LIMIT", 2**16)
    with closing(sqlite.connect(home / "a.db")) as db:
        db.execute("CREATE TABLE a AS SELECT zeroblob(1000000) AS x")
        db.execute("INSERT INTO a VALUES (1)")
        assert (home / "a.db-wal").stat().st_size <= 2**16
