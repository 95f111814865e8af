"""A released schema never changes, and upgrading it gives the schema of a new database."""

import shutil

import pytest

from recalletta.store import schema
from recalletta.store.database import Store
from recalletta.store.recovery import salvage
from tests.release import stored
from tests.release.user import User
from tests.store.recovery.test_salvage import spoil


@pytest.fixture(params=sorted(stored.FOLDER.glob("*")), ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "release")


def test_a_released_migration_never_changes(release):
    released = stored.facts(release)["migrations"]
    assert released
    assert stored.as_far_as(released, stored.migrations()) == released


def test_the_released_migrations_give_the_released_store(release, tmp_path, monkeypatch):
    (folder := tmp_path / "migrations").mkdir()
    for name in stored.facts(release)["migrations"]:
        if name.startswith("recalletta/"):
            shutil.copy(stored.PROJECT / name, folder)
    monkeypatch.setattr(schema, "MIGRATIONS_FOLDER", folder)
    Store(path=tmp_path / "new.db").close()
    assert stored.schema(tmp_path / "new.db") == stored.schema(release / "data/store.db")


def test_an_upgraded_store_has_the_schema_of_a_new_one(release, tmp_path):
    upgraded, new = release / "data/store.db", tmp_path / "new.db"
    for path in (upgraded, new):
        Store(path=path).close()
    assert stored.schema(upgraded) == stored.schema(new)


@pytest.mark.slow
def test_an_upgraded_service_has_the_schema_of_a_new_one(release, tmp_path, home):
    upgraded, new = release / "service.db", tmp_path / "new.db"
    for path in (upgraded, new):
        User(home).service("keys", "create", "newcomer", "--database", path)
    assert stored.schema(upgraded) == stored.schema(new)


def test_rows_that_a_release_wrote_are_salvaged_without_their_tables_root(release, tmp_path):
    damaged = release / "data/store.db"
    count = "SELECT count(*) FROM messages"
    with Store(path=damaged) as store:
        stored_messages = store.value(count)
    spoil(damaged, "messages")
    with Store(path=tmp_path / "new.db") as store:
        salvage.salvage_into(store, damaged, None)
        assert store.value(count) == stored_messages > 0
