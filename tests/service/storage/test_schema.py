"""What the service counts on from either engine."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from hashlib import sha256

import pytest

from recalletta.errors import RecallettaError
from recalletta_service.http import api_keys, concurrency
from recalletta_service.storage import backup, open_database, schema
from tests.service.account import message, on_sqlite, session

LATER = [
    "CREATE TABLE notes (number INTEGER PRIMARY KEY, owner BIGINT NOT NULL, text TEXT NOT NULL)",
    "INSERT INTO notes (owner, text) SELECT id, name FROM users",
    schema.SearchIndex("note_index", "notes", "owner", "text"),
]


@pytest.fixture
def add_migration(monkeypatch):
    """Makes this process a later version, until `monkeypatch` undoes it."""

    def add(steps, patch=monkeypatch):
        migrations = [*schema.migrations(), steps]
        patch.setattr(schema, "migrations", lambda: migrations)
        patch.setattr(schema, "tables", schema.tables.__wrapped__)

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


def test_a_huge_message_is_searched_to_its_end(alice):
    tickets = " ".join(f"POL-{number}" for number in range(3000))
    distinct = " ".join(sha256(b"%d" % number).hexdigest() for number in range(20_000))
    alice.send(session(), message(f"{tickets} {distinct} last-words"))
    for query in (*(f"POL-{n}" for n in (0, 249, 250, 255, 256, 2999)), "last-words"):
        assert alice.found(query) == ["one"]
    assert alice.found("POL-3000 5-7 words-last") == []


def test_text_past_an_engines_limits_is_kept_and_found(alice):
    long = "".join(sha256(b"%d" % number).hexdigest() for number in range(200))
    alice.send(session(long), message(f"{long} nul\0byte it's a\\b 100% $1 :name ?", long))
    for query in (long, "byte", "it's", "a\\b", "100%", "$1", ":name"):
        assert alice.found(query) == [long]
    assert alice.found(long[:-1]) == alice.listed(agent="\0") == alice.listed(project="\0") == []
    assert alice.http.get("/v1/sessions/%00").status_code == 404


def test_rare_repeated_and_prominent_words_rank_higher(alice):
    filler = {f"filler{n}": "plum and some other words" for n in range(3)}
    filler |= {f"other{n}": "nothing of any interest here" for n in range(12)}
    texts = {
        "thrice": "kiwi kiwi kiwi other words",
        "once": "kiwi and some other words",
        "long": "kiwi and some other words" + " more" * 20,
        "rare": "quince and some other words",
    }
    for name, text in (filler | texts).items():
        alice.send(session(name), message(text, name))
    assert alice.found("kiwi") == ["thrice", "once", "long"]
    assert alice.found("plum quince")[0] == "rare"


def test_a_changed_message_is_found_by_its_new_text_only(alice):
    alice.send(session(), message("kiwi"))
    alice.send(message("plum", revision=(1, 1, 2)))
    assert (alice.found("kiwi"), alice.found("plum")) == ([], ["one"])


def test_the_index_itself_keeps_to_the_users_asked_for(alice, bob, service):
    for user in (alice, bob):
        user.send(session(), message("kiwi"))
    with closing(open_database(str(service.database))) as database, database.snapshot() as db:
        scopes = [api_keys.find_user(database, user.key).id for user in (alice, bob)]
        index = db.index("message_index")
        found = [
            db.execute(*index.build_match_query(scopes[:n], "kiwi")).fetchall() for n in (1, 2)
        ]
    assert [len(rows) for rows in found] == [1, 2]


def test_a_snapshot_is_fresh_though_the_last_left_rows_unread(database_url):
    with closing(open_database(database_url)) as database:
        secret, *_ = (api_keys.create(database, name)[1] for name in "abc")
        with database.snapshot() as db:
            unread = db.execute("SELECT id FROM keys")
            assert unread.fetchone()
        api_keys.revoke(database, "a")
        assert api_keys.find_user(database, secret) is None


@on_sqlite
def test_the_caches_of_all_connections_together_stay_small(database_url):
    with closing(open_database(database_url)) as database, ExitStack() as held:
        readers = [held.enter_context(database.snapshot()) for _ in range(concurrency.WORKERS)]
        writer = held.enter_context(database.transaction())
        sizes = [db.execute("PRAGMA cache_size").fetchone()[0] for db in (*readers, writer)]
    assert max(sizes) < 0  # which counts KiB, not pages
    assert -sum(sizes) <= 4 * 2**10
