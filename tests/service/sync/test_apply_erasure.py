import sqlite3
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest

from recalletta.model import Tombstone, stable_id
from recalletta.redact import make_scrub
from recalletta_service.http import api_keys
from recalletta_service.storage import open_database
from recalletta_service.storage.sqlite import engine as sqlite_engine
from recalletta_service.sync import apply
from tests.service.account import (
    Account,
    message,
    on_sqlite,
    places_holding,
    project,
    session,
    subagent,
)

pytestmark = pytest.mark.slow

FORGET_ONE = Tombstone(id=stable_id("one"))


def test_a_tombstone_erases_a_session_and_its_subagents_but_not_a_fork(alice, service):
    fork = session("fork", parent=stable_id("one"), relation="fork")
    alice.send(session(title="zyxtomb"), subagent("child", "one"), subagent("grand", "child"), fork)
    alice.send(*(message("zyxtomb " * 50, name) for name in ("one", "child", "grand")))
    alice.send(message("stays", "fork"))
    assert places_holding(service, "zyxtomb") >= {"text", "terms"}

    alice.send(FORGET_ONE)
    assert places_holding(service, "zyxtomb") == set()
    assert alice.listed() == alice.found("stays zyxtomb") == ["fork"]
    assert alice.http.get("/v1/sessions/grand").status_code == 404
    assert [row[1] for row in alice.feed()] == ["session", "message", *["tombstone"] * 3]


def test_what_comes_after_a_tombstone_is_dropped(alice, service):
    alice.send(FORGET_ONE)
    alice.send(message("zyxlat", "child"), subagent("grand", "child"), message("zyxlat", "grand"))
    alice.send(session(title="zyxlat", revision=9), message("zyxlat"), subagent("child", "one"))
    feed = alice.feed()
    alice.send(FORGET_ONE, message("zyxlat", "grand", 1))
    assert places_holding(service, "zyxlat") == set()
    assert alice.feed() == feed
    assert [row[1] for row in feed] == ["tombstone"] * 3


def test_a_scrub_covers_stored_and_later_text(alice, service):
    def holding(name):
        return (
            project(name="zyxscrub", aliases=["folder:m:/zyxscrub"]),
            session(name, title="on zyxscrub", cwd="/zyxscrub", branch="zyxscrub"),
            message("see zyxscrub " * 20, name, type="call", files=["zyxscrub.py"]),
            {"kind": "note", "id": name, "text": "zyxscrub"},
        )

    alice.send(*holding("one"))
    alice.send(make_scrub("zyxscrub"))
    assert places_holding(service, "zyxscrub") == set()
    alice.send(*holding("one"), *holding("two"))
    assert places_holding(service, "zyxscrub") == set()
    assert alice.texts("one") == alice.texts("two") == ["see [REDACTED:forgotten] " * 20]
    assert sorted(alice.found("see")) == ["one", "two"]


def test_erasing_touches_only_the_senders_data(alice, bob):
    for user in (alice, bob):
        user.send(session(), message("common knowledge"))
    alice.send(FORGET_ONE, make_scrub("knowledge"))
    bob.send(message("more knowledge", number=1))
    assert bob.texts() == ["common knowledge", "more knowledge"]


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


@on_sqlite
def test_a_crash_between_commit_and_purge_is_made_good_at_the_next_start(own_service):
    user = Account(own_service, "carol")
    user.send(session(), message("zyxcrash"))
    with closing(sqlite3.connect(own_service.database)) as reader:
        reader.execute("BEGIN")  # holds the old pages, so the purge cannot happen
        reader.execute("SELECT * FROM service").fetchall()
        user.send(FORGET_ONE)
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
