"""What only PostgreSQL can do, or suffer."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from recalletta.errors import RecallettaError
from recalletta_service.http import api_keys
from recalletta_service.storage import Unavailable, open_database
from recalletta_service.storage.postgres.pool import translate_transient_errors
from recalletta_service.sync import apply
from tests.service.account import Account, message, project, rows, session
from tests.service.follower import Follower, forget
from tests.support.machine import eventually
from tests.support.postgres import PASSWORD, Postgres
from tests.support.service import Service

pytestmark = pytest.mark.slow

_WAITING = (
    "SELECT count(*) FROM pg_stat_activity"
    " WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


@pytest.fixture
def engine():
    return "postgres"


def texts(changes):
    return [change["text"] for change in changes if "text" in change]


def test_the_feed_skips_no_change_that_commits_late(service, alice, bob):
    alice.send(project(), session())
    follower = Follower(alice)
    follower.pull()
    with closing(open_database(service.database)) as database, ThreadPoolExecutor() as pool:
        with database.writing(api_keys.find_user(database, alice.key)) as records:
            apply.apply_changes(records, [message("began first")])
            records.feed.save()  # it has its numbers, and has not committed
            later = pool.submit(alice.send, message("began second", number=1))
            eventually(lambda: later.done() or rows(service, _WAITING) == [(1,)], 60)
            bob.send(session(), message("another user is not held up"))
            seen = texts(follower.pull())
        later.result()
    assert seen + texts(follower.pull()) == ["began first", "began second"]


def test_two_processes_serve_one_user_at_once(service, alice, tmp_path):
    with Service(tmp_path / "second", database=service.database) as second:
        twin, follower, seen = Account(second, alice.name), Follower(alice), []
        alice.send(project(), session())
        with ThreadPoolExecutor(4) as pool:
            sent = [
                pool.submit((alice, twin)[n % 2].send, message(f"m{n}", number=n))
                for n in range(40)
            ]
            while not all(each.done() for each in sent):
                seen += texts(follower.pull())
        assert sorted(seen + texts(follower.pull())) == sorted(f"m{n}" for n in range(40))
        assert twin.texts() == alice.texts() == [f"m{n}" for n in range(40)]


def test_the_service_outlives_a_crash_of_its_database(postgres, tmp_path):
    with Postgres() as own, Service(tmp_path / "s", database=own.create_database()) as service:
        carol = Account(service, "carol")
        carol.send(session(), message("before"))
        own.crash()
        refused = carol.http.post("/v1/changes", json={"changes": []})
        assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
        assert carol.http.get("/health").status_code == 503
        own.start()
        eventually(lambda: carol.http.get("/health").is_success, 60)
        carol.send(message("after", number=1))
        assert carol.texts() == ["before", "after"]
    assert PASSWORD not in refused.text + service.log.read_text()
    assert "Traceback" not in service.log.read_text()


def test_a_process_stops_serving_once_another_has_upgraded(database_url):
    with closing(open_database(database_url)) as database:
        with database.transaction() as db:
            db.execute("UPDATE recalletta_format SET version = version + 1")
        with pytest.raises(Unavailable, match="format"):
            api_keys.create(database, "carol")


def test_erased_rows_are_vacuumed_and_left_in_no_statistics(own_service):
    carol = Account(own_service, "carol")
    carol.send(session(title="zyxstat"), *(message("zyxstat", number=n) for n in range(5)))
    rows(own_service, "ANALYZE sessions, messages")
    carol.send(forget())
    sampled = "SELECT attname FROM pg_stats WHERE tablename IN ('sessions', 'messages')"
    assert {"body", "text", "id"} & {name for (name,) in rows(own_service, sampled)} == {"id"}
    vacuums = "SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'messages'"
    eventually(lambda: rows(own_service, vacuums) != [(0,)], 60)


def test_a_database_that_cannot_be_used_is_explained_without_the_password(postgres, home):
    url = postgres.create_database()
    for wrong, problem in {
        url.replace(PASSWORD, "hunter2"): "password authentication failed",
        url + "_missing": "does not exist",
        url + "?nonsense=1": "not valid",
        url.replace(PASSWORD, "x@hunter2"): "not valid",
        url.replace(PASSWORD, "hunter2/x"): "not valid",
        url.replace(PASSWORD, "hunter2%zz"): "not valid",
        url.replace("://", ":/"): "not valid",
        f"host={postgres.folder} password=hunter2": "does not name a file",
        postgres.create_database("ENCODING LATIN1 TEMPLATE template0"): "encoded in LATIN1",
    }.items():
        with pytest.raises(RecallettaError, match=problem) as failure:
            open_database(wrong)
        assert "hunter2" not in failure.value.explain()
    assert list(home.iterdir()) == []


def test_a_missing_driver_is_explained(database_url):
    script = (
        "import sys; sys.modules['psycopg'] = None; from recalletta_service import cli; cli.main()"
    )
    command = [sys.executable, "-c", script, "keys", "list", "--database", database_url]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert ".[postgres]" in done.stderr


def test_the_servers_own_limit_on_a_transaction_is_a_passing_failure():
    """`transaction_timeout` is new in PostgreSQL 17, and psycopg calls it an internal error."""
    with pytest.raises(Unavailable), translate_transient_errors():
        raise psycopg.errors.lookup("25P04")("terminating connection due to transaction timeout")
