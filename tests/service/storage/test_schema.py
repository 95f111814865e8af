"""Creating and upgrading a database, on either engine."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from recalletta.errors import RecallettaError
from recalletta_service.http import api_keys
from recalletta_service.storage import backup, open_database, schema
from tests.release import stored
from tests.service.account import on_postgres

LATER = [
    "CREATE TABLE notes (number INTEGER PRIMARY KEY, owner BIGINT NOT NULL, text TEXT NOT NULL)",
    "INSERT INTO notes (owner, text) SELECT id, name FROM users",
    schema.SearchIndex("note_index", "notes", "owner", "text"),
]


@pytest.fixture
def add_migration(monkeypatch):
    """Makes this process a later version, until `monkeypatch` undoes it."""

    def add(steps, patch=monkeypatch):
        migrations = schema.load_migrations() | {schema.latest_format() + 1: steps}
        patch.setattr(schema, "load_migrations", lambda: migrations)
        patch.setattr(schema, "list_tables", schema.list_tables.__wrapped__)

    return add


def with_a_user(url):
    with closing(open_database(url)) as database:
        api_keys.create(database, "carol")


def noted(database, word):
    with database.snapshot() as db:
        return [
            number for number, _ in db.execute(*db.index("note_index").build_match_query([1], word))
        ]


def test_servers_that_start_together_migrate_once(database_url):
    together = threading.Barrier(4)

    def start(_):
        together.wait()
        with closing(open_database(database_url)) as database, database.snapshot() as db:
            return db.execute("SELECT epoch FROM service").fetchall()

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(start, range(4))
    assert len(first) == 1
    assert others == [first] * 3


def test_an_older_version_leaves_an_upgraded_database_alone(database_url, add_migration):
    with_a_user(database_url)
    with pytest.MonkeyPatch.context() as patch:
        add_migration(LATER, patch)
        open_database(database_url).close()
    with pytest.raises(RecallettaError, match="newer recalletta"):
        open_database(database_url)
    add_migration(LATER)
    with closing(open_database(database_url)) as database:
        assert noted(database, "carol") == [1]


def test_a_migration_that_fails_changes_nothing(database_url, add_migration):
    with_a_user(database_url)
    with pytest.MonkeyPatch.context() as patch:
        add_migration(["DELETE FROM keys", "DROP TABLE missing"], patch)
        with pytest.raises(RecallettaError, match="missing"):
            open_database(database_url)
    with closing(open_database(database_url)) as database:
        assert len(database.list_keys()) == 1


def test_an_old_backup_restores_into_a_later_version(database_url, add_migration, home):
    with_a_user("old.db")
    with closing(open_database("old.db")) as old:
        backup.back_up(old, home / "saved")
    add_migration(LATER)
    with closing(open_database(database_url)) as database:
        assert backup.restore_backup(home / "saved", database, replace=False)["notes"] == 1
        assert noted(database, "carol") == [1]


RELEASED = stored.FOLDER / "0.1.0"
POSTGRES_SCHEMA = (
    "SELECT table_name, column_name, ordinal_position, data_type, is_nullable, column_default,"
    " is_identity, collation_name FROM information_schema.columns WHERE table_schema = 'public'",
    "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
)


def as_release(patch):
    """Make this process know the baseline alone, as 0.1.0 did."""
    baseline = {3: schema.load_migrations()[3]}
    patch.setattr(schema, "load_migrations", lambda: baseline)
    patch.setattr(schema, "list_tables", schema.list_tables.__wrapped__)


def test_the_baseline_gives_the_released_schema(home, monkeypatch):
    as_release(monkeypatch)
    open_database("new.db").close()
    released = shutil.copy(RELEASED / "service.db", home)
    assert stored.schema(home / "new.db") == stored.schema(released)


@pytest.mark.parametrize("name", ["service.db", "service-backup.db"])
def test_an_upgraded_release_has_the_schema_of_a_new_database(home, name):
    shutil.copy(RELEASED / name, "upgraded.db")
    for path in ("upgraded.db", "new.db"):
        open_database(path).close()
    assert stored.schema("upgraded.db") == stored.schema("new.db")
    assert stored.schema("new.db")[0] == schema.latest_format()


@on_postgres
def test_an_upgraded_postgres_has_the_schema_of_a_new_one(database_url, new_database, engine):
    def describe(url):
        with closing(open_database(url)) as database, database.snapshot() as db:
            return [set(db.execute(query)) for query in POSTGRES_SCHEMA]

    with pytest.MonkeyPatch.context() as patch:
        as_release(patch)
        with_a_user(database_url)
    assert describe(database_url) == describe(new_database(engine))


def set_format(url, engine, version):
    """Store a format number, and return the one that it replaces."""
    if engine == "sqlite":
        with closing(sqlite3.connect(url)) as db:
            [(before,)] = db.execute("PRAGMA user_version")
            db.execute(f"PRAGMA user_version = {version}")
    else:
        with psycopg.connect(url) as db:
            [(before,)] = db.execute("SELECT version FROM recalletta_format")
            db.execute("UPDATE recalletta_format SET version = %s", (version,))
    return before


def test_a_database_of_an_unreleased_format_is_refused_untouched(database_url, engine):
    with_a_user(database_url)
    for version in (1, 2):
        set_format(database_url, engine, version)
        with pytest.raises(RecallettaError, match=f"development version .*format {version};"):
            open_database(database_url)
        assert set_format(database_url, engine, schema.latest_format()) == version
    with closing(open_database(database_url)) as database:
        assert len(database.list_keys()) == 1


@pytest.mark.parametrize("version", [1, 2])
def test_a_backup_of_an_unreleased_format_is_refused_untouched(home, version):
    shutil.copy(RELEASED / "service-backup.db", old := home / "old")
    set_format(old, "sqlite", version)
    before = old.read_bytes()
    with_a_user("live.db")
    with closing(open_database("live.db")) as database:
        with pytest.raises(RecallettaError, match=f"{old} was written by a development version"):
            backup.restore_backup(old, database, replace=True)
        assert [key.user for key in database.list_keys()] == ["carol"]
    assert old.read_bytes() == before
