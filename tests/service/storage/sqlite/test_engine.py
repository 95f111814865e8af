"""The SQLite engine: damage, memory, and what an erasure leaves in the file."""

import sqlite3
from contextlib import ExitStack, closing
from itertools import count
from types import SimpleNamespace

import pytest

from recalletta.errors import RecallettaError
from recalletta.model import Tombstone, stable_id
from recalletta_service.http import api_keys, concurrency
from recalletta_service.storage import Unavailable, open_database
from recalletta_service.storage.sqlite import engine as sqlite_engine
from recalletta_service.storage.sqlite.engine import SqliteDatabase
from recalletta_service.sync import apply
from tests.service.account import (
    Account,
    message,
    on_sqlite,
    places_holding,
    session,
)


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


@on_sqlite
def test_the_caches_of_all_connections_together_stay_small(database_url):
    with closing(open_database(database_url)) as database, ExitStack() as held:
        readers = [held.enter_context(database.snapshot()) for _ in range(concurrency.WORKERS)]
        writer = held.enter_context(database.transaction())
        sizes = [db.execute("PRAGMA cache_size").fetchone()[0] for db in (*readers, writer)]
    assert max(sizes) < 0  # which counts KiB, not pages
    assert -sum(sizes) <= 4 * 2**10


@pytest.mark.slow
@on_sqlite
def test_a_small_index_keeps_no_terms_however_often_it_is_emptied(own_service):
    user = Account(own_service, "carol")
    for number in range(6):
        name = f"s{number}"
        user.send(session(name), message(f"zyxterm{number}", name))
        user.send(Tombstone(id=stable_id(name)))
        assert places_holding(own_service, "yxterm") == set()
        if number == 2:
            user.send(session(), message("kept"))
    assert user.found("kept") == ["one"]


@pytest.mark.slow
@on_sqlite
def test_a_crash_between_commit_and_purge_is_made_good_at_the_next_start(own_service):
    user = Account(own_service, "carol")
    user.send(session(), message("zyxcrash"))
    with closing(sqlite3.connect(own_service.database)) as reader:
        reader.execute("BEGIN")  # holds the old pages, so the purge cannot happen
        reader.execute("SELECT * FROM service").fetchall()
        user.send(Tombstone(id=stable_id("one")))
        own_service.kill()
        reader.rollback()
        assert b"zyxcrash" in own_service.database.with_name("service.db-wal").read_bytes()
        own_service.start()
        assert places_holding(own_service, "zyxcrash") == set()


@pytest.fixture
def erasing(home):
    """A SQLite database with three sessions, and a way to forget one and count the vacuums owed."""

    def forget(name):
        with database.writing(user) as records:
            apply.apply_changes(records, [Tombstone(id=stable_id(name))])
        return owed()

    def owed():
        with database.snapshot() as db:
            return db.execute("SELECT erasures - purged FROM service").fetchone()[0]

    with closing(open_database("service.db")) as database:
        user = api_keys.find_user(database, api_keys.create(database, "carol")[1])
        with database.writing(user) as records:
            apply.apply_changes(records, [message(f"zyx{name}", name) for name in "abc"])
        yield database, forget, owed


def test_a_large_file_is_vacuumed_after_the_answer_and_with_rests(erasing, home, monkeypatch):
    (database, forget, owed), seconds = erasing, count()
    monkeypatch.setattr(sqlite_engine, "_SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(sqlite_engine, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    assert forget("a") == 1
    database.finish_erasing()
    assert [forget("b"), forget("c")] == [1, 2]
    database.finish_erasing()
    assert owed() == 2
    for _ in range(30):
        database.finish_erasing()
    assert owed() == 0
    assert not any(b"zyx" in path.read_bytes() for path in home.glob("service.db*"))


def test_an_erasure_stands_when_the_disk_has_no_room_for_its_vacuum(erasing, monkeypatch):
    def full(_):
        raise sqlite3.OperationalError("database or disk is full")

    _, forget, _ = erasing
    with monkeypatch.context() as patch:
        patch.setattr(sqlite_engine.sqlite, "vacuum", full)
        assert forget("a") == 1
    assert forget("b") == 0
