import sqlite3
from contextlib import closing

import pytest

from recalletta.store import schema, sqlite


def test_a_newer_store_is_refused_untouched(machine):
    machine.run("status")
    machine.sql("PRAGMA user_version = 999")
    before = (machine.data / "store.db").read_bytes()
    assert "newer recalletta" in machine.run("import", code=1).stderr
    assert (machine.data / "store.db").read_bytes() == before


@pytest.mark.parametrize("version", [1, 8])
def test_a_store_from_before_the_first_release_is_refused_untouched(machine, version):
    machine.run("status")
    machine.sql(f"PRAGMA user_version = {version}")
    before = (machine.data / "store.db").read_bytes()
    assert (
        f"development version of recalletta (format {version};"
        in machine.run("import", code=1).stderr
    )
    assert (machine.data / "store.db").read_bytes() == before
    assert not list(machine.data.glob("store.db.backup-*"))


def test_a_migration_is_backed_up_and_all_or_nothing(home, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS_FOLDER", home)
    path = home / "a.db"
    (home / "0001_a.sql").write_text("CREATE TABLE a (x);\nINSERT INTO a VALUES (1);\n")
    with closing(sqlite.connect(path)) as db:
        schema.migrate(db, path)
        (home / "0002_b.sql").write_text("DELETE FROM a;\nNONSENSE;\n")
        with pytest.raises(sqlite3.OperationalError):
            schema.migrate(db, path)
        assert db.execute("SELECT x FROM a").fetchall() == [(1,)]
        with closing(sqlite3.connect(home / "a.db.backup-1")) as backup:
            assert backup.execute("SELECT x FROM a").fetchall() == [(1,)]
        assert sqlite.purge_backups_and_wal(db, path)
    assert not (home / "a.db.backup-1").exists()
