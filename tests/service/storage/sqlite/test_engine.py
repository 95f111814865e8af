import sqlite3
from contextlib import closing

import pytest

from recalletta.errors import RecallettaError
from recalletta_service.storage import Unavailable
from recalletta_service.storage.sqlite.engine import SqliteDatabase


def test_a_damaged_file_is_left_as_it_is_and_the_error_names_restore(home):
    (path := home / "service.db").write_bytes(b"garbage" * 1000)
    with pytest.raises(RecallettaError, match="is damaged") as refused:
        SqliteDatabase(path)
    assert "recalletta-service restore" in refused.value.fix
    assert path.read_bytes() == b"garbage" * 1000


@pytest.mark.parametrize("access", ["snapshot", "transaction"])
def test_damage_that_a_request_meets_is_an_outage_that_names_restore(home, access):
    SqliteDatabase(path := home / "service.db").close()
    with closing(sqlite3.connect(path)) as db:
        (root,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'users'").fetchone()
    with path.open("r+b") as file:
        file.seek((root - 1) * 4096)
        file.write(b"junk" * 1024)
    with (
        closing(SqliteDatabase(path)) as database,
        pytest.raises(Unavailable) as outage,
        getattr(database, access)() as db,
    ):
        db.execute("SELECT * FROM users NOT INDEXED").fetchall()
    assert "recalletta-service restore" in outage.value.fix
