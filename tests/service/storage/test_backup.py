"""Backup, restore and move, between any two engines."""

import json
import sqlite3
from contextlib import closing

import pytest

from recalletta.errors import RecallettaError
from recalletta_service.http import api_keys
from recalletta_service.storage import backup, open_database, schema
from tests.service.account import Account, message, places_holding, project, session
from tests.service.follower import Follower, entry, rule, share, version
from tests.service.in_process import ThreadedService, run
from tests.service.memory.assistant import Assistant

pytestmark = pytest.mark.slow

OTHER = {"sqlite": "postgres", "postgres": "sqlite"}


def contents(url):
    with closing(open_database(str(url))) as database, database.snapshot() as db:
        return {
            table.name: sorted(db.execute(f"SELECT * FROM {table.name}"), key=repr)
            for table in schema.list_tables()
        }


@pytest.fixture
def database(database_url):
    with closing(open_database(database_url)) as database:
        api_keys.create(database, "carol")
        yield database


def test_a_move_keeps_every_row_key_and_cursor(threaded_service, engine, new_database, tmp_path):
    carol, dave = Account(threaded_service, "carol"), Account(threaded_service, "dave")
    carol.send(project(), session(), rule(), entry(), version("run make"))
    carol.send(*(message(f"café number{n}", number=n) for n in range(600)))  # more than a page
    Assistant(carol).save("I keep bees.")
    share(carol, dave)
    dave.http.post("/v1/refusals", json={"owner": "carol", "refused": True}).raise_for_status()
    reader = Follower(dave)
    reader.pull()
    threaded_service.stop()

    target = new_database(OTHER[engine])
    moved = run("move", "--database", threaded_service.database, "--to", target, "--json")
    assert json.loads(moved.stdout) == {"users": 2, "sessions": 1, "messages": 600}
    assert contents(target) == contents(threaded_service.database)
    with ThreadedService(tmp_path / "moved", database=target) as service:
        carol.http, dave.http = service.client(carol.key), service.client(dave.key)
        carol.send(message("after the move", number=600))
        assert [each["text"] for each in reader.pull() if "text" in each] == ["after the move"]
        assert not reader.last["restored"]
        assert dave.http.get("/v1/shares").json()["refused"] == ["carol"]
        assert carol.found("number599") == dave.found("cafe") == ["one"]
        assert Account(service, "erin").listed() == []
        Assistant(carol, "work").save("I fear bees.")
        assert Assistant(carol).found("bees") == ["I keep bees."]


def test_a_restore_goes_back_in_time_and_says_so(own_service, home):
    carol, where = Account(own_service, "carol"), ("--database", own_service.database)
    carol.send(project(), session(), message("early"))
    wish = {"owner": Account(own_service, "dave").name, "refused": True}
    carol.http.post("/v1/refusals", json=wish).raise_for_status()
    run("backup", "saved", *where)
    carol.http.post("/v1/refusals", json=wish | {"refused": False}).raise_for_status()
    assert [(path.name, path.stat().st_mode & 0o777) for path in home.iterdir()] == [
        ("saved", 0o600)
    ]
    carol.send(message("zyxlat", number=1))
    follower, saved = Follower(carol), (home / "saved").read_bytes()
    epoch = follower.page()["epoch"]

    assert "--replace" in run("restore", "saved", *where, code=1).stderr
    assert carol.texts() == ["early", "zyxlat"]
    assert "revoked" in run("restore", "saved", "--replace", *where).stderr
    assert (carol.texts(), carol.found("early")) == (["early"], ["one"])
    assert places_holding(own_service, "zyxlat") == set()
    assert carol.http.get("/v1/shares").json()["refused"] == [wish["owner"]]
    page = follower.page()
    assert page["restored"] and page["epoch"] != epoch
    assert (home / "saved").read_bytes() == saved


def test_a_backup_is_of_one_moment_while_others_write(database, home, monkeypatch):
    def paged(*arguments, original=backup.iter_pages):
        yield from original(*arguments)
        api_keys.create(database, f"late-{arguments[1]}")

    monkeypatch.setattr(backup, "iter_pages", paged)
    counts = backup.back_up(database, home / "saved")
    assert (counts["users"], counts["keys"]) == (1, 1)
    assert len(database.list_keys()) == 1 + len(counts)


def test_nothing_is_overwritten_or_half_done(database, database_url, home):
    backup.back_up(database, home / "saved")
    saved, before = (home / "saved").read_bytes(), contents(database_url)
    (home / "cut").write_bytes(saved[: len(saved) // 2])
    (home / "notes").write_text("not a backup " * 20)
    (home / "empty").touch()
    (home / "newer").write_bytes(saved)
    with closing(sqlite3.connect(home / "newer")) as db:
        db.execute("PRAGMA user_version = 999")
    for name in ("cut", "notes", "empty", "newer", "missing"):
        with pytest.raises(RecallettaError, match=str(home / name)):
            backup.restore_backup(home / name, database, replace=True)
    for file, problem in (("saved", "exists"), ("no/folder", "Cannot write")):
        with pytest.raises(RecallettaError, match=problem):
            backup.back_up(database, home / file)
    with pytest.raises(RecallettaError, match="already has users"):
        backup.move_database(database, database)
    assert ((home / "saved").read_bytes(), contents(database_url)) == (saved, before)


def test_a_database_that_was_never_used_gives_no_empty_backup(home):
    (home / "unused.db").touch()
    assert "no users" in run("backup", "saved", "--database", "unused.db", code=1).stderr
    assert not list(home.glob("*saved*"))


def test_a_restore_gives_back_no_share_that_was_taken_away(threaded_service, tmp_path):
    carol = Account(threaded_service, "carol")
    carol.send(project(), session(), message("The quokka is fed."))
    names = "kept", "revoked", "left", "narrowed", "withdrawn", "declined", "refusing"
    readers = {name: Account(threaded_service, name) for name in names}

    def offer(name, scope="sessions"):
        asked = {"project": project().id, "user": name, "scope": scope}
        return carol.http.post("/v1/shares", json=asked).raise_for_status().json()["share"]["id"]

    def received():
        lists = {name: each.http.get("/v1/shares").json() for name, each in readers.items()}
        return {
            name: (each["scope"], each["accepted"])
            for name, listed in lists.items()
            for each in listed["received"]
        }

    ids = {name: offer(name) for name in names}
    for name in names[:4]:
        readers[name].http.post(f"/v1/shares/{ids[name]}/accept").raise_for_status()
    with closing(open_database(str(threaded_service.database))) as database:
        backup.back_up(database, tmp_path / "saved")
        for name in ("revoked", "withdrawn"):
            carol.http.delete(f"/v1/shares/{ids[name]}").raise_for_status()
        for name in ("left", "declined"):
            readers[name].http.delete(f"/v1/shares/{ids[name]}").raise_for_status()
        offer("narrowed", "knowledge")
        wish = {"owner": "carol", "refused": True}
        readers["refusing"].http.post("/v1/refusals", json=wish).raise_for_status()
        backup.restore_backup(tmp_path / "saved", database, replace=True)
    assert received() == {"kept": ("sessions", True), "narrowed": ("knowledge", True)}


def test_a_restore_over_a_new_database_keeps_the_shares(
    threaded_service, new_database, engine, home
):
    carol = Account(threaded_service, "carol")
    carol.send(project())
    share(carol, Account(threaded_service, "dave"))
    with closing(open_database(str(threaded_service.database))) as database:
        backup.back_up(database, home / "saved")
    with closing(open_database(str(new_database(engine)))) as new:
        api_keys.create(new, "carol")
        backup.restore_backup(home / "saved", new, replace=True)
        with new.snapshot() as db:
            assert len(db.execute("SELECT id FROM shares").fetchall()) == 1


def test_a_restore_keeps_revoked_keys_revoked(database, tmp_path):
    api_keys.create(database, "dave")
    backup.back_up(database, tmp_path / "saved")
    api_keys.revoke(database, "dave")
    before = database.list_keys()
    backup.restore_backup(tmp_path / "saved", database, replace=True)
    assert database.list_keys() == before
    assert sum(key.revoked_at is not None for key in before) == 1
