"""Clearing a large database's unused space without rewriting it."""

import random
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from recalletta import config
from recalletta.actions import forget
from recalletta.capture import refresh_derived
from recalletta.search.index import Index
from recalletta.store import erasure, sessions, sqlite
from recalletta.store.database import Store
from tests.release import stored
from tests.support.transcripts import Claude

ROWS = "SELECT * FROM notes ORDER BY name"


@pytest.fixture(autouse=True)
def vacuums(monkeypatch):
    """Take every file for a large one, and list the connections that were vacuumed all the same."""
    done, vacuum = [], sqlite.vacuum
    monkeypatch.setattr(sqlite, "_SMALL_FILE_PAGES", 0)
    monkeypatch.setattr(sqlite, "vacuum", lambda db: (done.append(db), vacuum(db)))
    return done


@pytest.fixture
def path(home):
    return home / "notes.db"


@pytest.fixture
def db(path):
    with closing(sqlite.connect(path)) as db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("CREATE TABLE notes (name TEXT UNIQUE, body TEXT)")
        yield db


def fill_and_forget(db, seed=0):
    """Write rows of all sizes in no order, so that they move between pages, and delete some."""
    chance = random.Random(seed)
    with sqlite.transaction(db):
        for number in range(6000):
            word = "axolotl" if number % 4 == 0 else "newt"
            name = f"{chance.random()} {word * chance.randint(1, 6)}"
            body = word if number % 50 != 1 else word * 1500
            db.execute("INSERT INTO notes VALUES (?, ?)", (name, body))
    db.execute("DELETE FROM notes WHERE name LIKE '%axolotl'")


def on_disk(db, path):
    assert sqlite.purge_backups_and_wal(db, path)
    return path.read_bytes()


@pytest.mark.parametrize("seed", range(3))
def test_what_secure_delete_leaves_goes_and_no_row_changes(seed, db, path, vacuums):
    fill_and_forget(db, seed)
    rows = db.execute(ROWS).fetchall()
    assert b"axolotl" in on_disk(db, path)
    sqlite.clear_unused_space(db, path)
    assert b"axolotl" not in on_disk(db, path) and not vacuums
    assert db.execute(ROWS).fetchall() == rows
    assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_no_connection_writes_the_leftovers_back_from_its_cache(db, path):
    db.execute("PRAGMA cache_size = 100000")
    fill_and_forget(db)
    on_disk(db, path)
    db.execute(ROWS).fetchall()
    sqlite.clear_unused_space(db, path)
    db.execute("UPDATE notes SET body = upper(body), name = upper(name)")
    assert b"axolotl" not in on_disk(db, path)


def test_a_file_that_was_written_without_secure_delete_is_vacuumed(db, path, vacuums):
    db.execute("PRAGMA secure_delete = OFF")
    fill_and_forget(db)
    sqlite.clear_unused_space(db, path)
    assert b"axolotl" not in on_disk(db, path) and vacuums


def test_a_file_that_is_mostly_free_shrinks(db, path):
    fill_and_forget(db)
    db.execute("DELETE FROM notes")
    sqlite.clear_unused_space(db, path)
    assert len(on_disk(db, path)) <= 3 * 4096


def test_a_reader_of_old_pages_leads_to_a_vacuum(db, path, vacuums):
    with closing(sqlite.connect(path)) as reader, sqlite.busy_timeout(db, 0):
        reader.execute("BEGIN")
        reader.execute(ROWS).fetchall()
        fill_and_forget(db)
        sqlite.clear_unused_space(db, path)
    assert b"axolotl" not in on_disk(db, path) and vacuums


def test_a_damaged_header_never_has_rows_overwritten(db, path, monkeypatch):
    fill_and_forget(db)
    data = bytearray(on_disk(db, path))
    leaf = next(start for start in range(4096, len(data), 4096) if data[start] == 10)
    data[leaf + 5 : leaf + 7] = (4090).to_bytes(2, "big")  # where its cells start
    path.write_bytes(data)
    monkeypatch.setattr(sqlite, "vacuum", lambda db: None)
    sqlite.clear_unused_space(db, path)
    assert path.read_bytes() == data


@pytest.mark.slow
def test_rows_that_are_written_meanwhile_are_all_kept(db, path):
    fill_and_forget(db)
    stop, names = threading.Event(), []

    def write():
        with closing(sqlite.connect(path)) as other:
            while not stop.wait(0.002):
                names.append(f"0.{len(names) * 7919 % 10007} {len(names)} late")
                other.execute("INSERT INTO notes VALUES (?, 'late')", (names[-1],))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for _ in range(10):
            sqlite.clear_unused_space(db, path)
    finally:
        stop.set()
        writer.join()
    with closing(sqlite3.connect(path)) as fresh:
        assert fresh.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        late = fresh.execute("SELECT name FROM notes WHERE body = 'late' ORDER BY rowid")
        assert [name for (name,) in late] == names


@pytest.mark.slow
def test_forget_leaves_no_copy_of_a_row_in_a_large_store(home, machine, memory, vacuums):
    secret, kept = Claude(home, home), Claude(home, home)
    for number in range(150):
        secret.edit(f"axolotl/{number * 7919 % 1000}{'x' * (number % 40)}.py")
        kept.edit(f"newt/{number * 104729 % 1000}.py")
        if number % 3 == 0:
            memory.take(secret), memory.take(kept)
    selection = forget.select_sessions(memory.store, [secret.id], sessions.Scope())
    assert not forget.erase_selection(memory.store, config.load(), selection, None).notes
    assert machine.traces("axolotl") == [] and not vacuums


@pytest.mark.slow
def test_a_store_of_the_first_release_is_as_clean_afterwards(machine, monkeypatch, vacuums):
    shutil.copytree(stored.FOLDER / "0.1.0/data", machine.data, dirs_exist_ok=True)
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(machine.data))
    assert {"store.db", "typed"} <= {*machine.traces("checkout")}
    with Store() as store:
        [session] = sessions.select(store, "title LIKE '%flaky checkout%'")
        erasure.erase_sessions(store, [session.id])
        assert refresh_derived.refresh(store, config.load(), Index(), 30)
    assert machine.traces("checkout") == [] and not vacuums
