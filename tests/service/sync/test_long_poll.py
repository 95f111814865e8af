"""Long polls. Each would wait for 25 s, so one that is not woken fails by `WAKE_TIMEOUT`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from recalletta.protocol import MAX_WAIT_SECONDS
from recalletta_service.http import api_keys, concurrency, metrics
from recalletta_service.storage import open_database
from recalletta_service.sync import long_poll
from tests.service.account import METRICS_TOKEN, Account, message, on_sqlite, project, session
from tests.service.follower import DIARY, Follower, rule, share, upload
from tests.service.in_process import ThreadedService
from tests.support.machine import eventually
from tests.support.service import Service

pytestmark = pytest.mark.slow

WAKE_TIMEOUT = MAX_WAIT_SECONDS - 5


class Polls:
    """Long polls to a server in this process, whose watcher a test can observe.

    The tests write through the shared service, so the news always comes from another process.
    """

    def __init__(self, server, pool, monkeypatch):
        self.server, self._pool, self._looks = server, pool, 0
        read_fingerprints = long_poll._Watcher._read_fingerprints

        def counted(watcher, users):
            self._looks += 1
            return read_fingerprints(watcher, users)

        monkeypatch.setattr(long_poll._Watcher, "_read_fingerprints", counted)
        monkeypatch.setattr(long_poll, "_POLL_SECONDS", 0.02)

    def start(self, follower, count=1):
        """Start polls from where a follower has caught up, and check that they wait."""
        follower.pull()
        http = self.server.client(follower.account.key)
        request = {"cursor": follower.cursor, "origin": follower.origin, "wait": MAX_WAIT_SECONDS}
        polls = [self._pool.submit(http.post, "/v1/feed", json=request) for _ in range(count)]
        self.assert_waiting(*polls)
        return polls if count > 1 else polls[0]

    def assert_waiting(self, *polls):
        """Check that the polls still wait after the watcher has finished two more looks."""

        def all_wait():
            assert not any(poll.done() for poll in polls)
            return metrics.WAITING_FEEDS.collect()[0].samples[0].value == len(polls)

        eventually(all_wait)
        enough = self._looks + 3
        eventually(lambda: all_wait() and self._looks >= enough)


@pytest.fixture
def polls(service, tmp_path, monkeypatch):
    with (
        ThreadPoolExecutor(64) as pool,
        ThreadedService(tmp_path / "waiting", database=service.database) as server,
    ):
        yield Polls(server, pool, monkeypatch)


def test_many_polls_hold_up_nothing_and_another_process_wakes_them(alice, polls):
    waiting = polls.start(Follower(alice), 4 * concurrency.WORKERS)
    assert polls.server.client(alice.key).get("/v1/sessions").json() == {"sessions": []}
    alice.send(project())
    for poll in waiting:
        assert poll.result(WAKE_TIMEOUT).json()["groups"][0]["changes"][0]["name"] == "shop"


def test_a_poll_sleeps_through_what_is_not_for_it(alice, bob, polls):
    alice.send(project(), project("diary"))
    share(alice, bob, "knowledge")
    poll = polls.start(Follower(bob, "here"))
    alice.send(rule("private", project=DIARY), session(), message("hello"))
    upload(bob, project("blog"), origin="here")
    polls.assert_waiting(poll)
    alice.send(rule())
    [group] = poll.result(WAKE_TIMEOUT).json()["groups"]
    assert [change["kind"] for change in group["changes"]] == ["project", "rule"]


def test_giving_and_ending_a_share_wake_its_reader(alice, bob, polls):
    alice.send(project())
    poll = polls.start(follower := Follower(bob))
    given = share(alice, bob)
    assert poll.result(WAKE_TIMEOUT).json()["shares"] == [given]
    poll = polls.start(follower)
    alice.http.delete(f"/v1/shares/{given['id']}").raise_for_status()
    assert poll.result(WAKE_TIMEOUT).json()["shares"] == []


@on_sqlite
def test_a_key_revoked_during_the_wait_gets_nothing(alice, service, polls):
    poll = polls.start(Follower(alice))
    with closing(open_database(str(service.database))) as database:
        api_keys.revoke(database, alice.name)
    Account(service, alice.name).send(project())
    assert poll.result(WAKE_TIMEOUT).status_code == 401


@on_sqlite
def test_a_poll_with_no_news_ends_empty_when_its_time_is_up(alice):
    follower = Follower(alice)
    assert follower.page() == follower.page(wait=0.05)


def test_a_service_that_stops_answers_its_polls_first(tmp_path, monkeypatch):
    monkeypatch.setenv("RECALLETTA_SERVICE_METRICS_TOKEN", METRICS_TOKEN)
    with Service(tmp_path) as service, ThreadPoolExecutor() as pool:
        follower, scraper = Follower(Account(service, "carol")), service.client(METRICS_TOKEN)
        follower.pull()
        poll = pool.submit(follower.page, wait=MAX_WAIT_SECONDS)
        eventually(lambda: "recalletta_waiting_feeds 1" in scraper.get("/metrics").text)
        service.stop()
        assert poll.result(WAKE_TIMEOUT)["groups"] == []
