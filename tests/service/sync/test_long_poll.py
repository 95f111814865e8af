"""Long polls. Each would wait for 25 s, so one that is not woken fails by `PATIENCE`."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from recalletta.protocol import LONGEST_WAIT
from recalletta_service.http import api_keys, concurrency
from recalletta_service.storage import open_database
from recalletta_service.sync import apply
from tests.service.account import Account, message, on_sqlite, project, session
from tests.service.follower import DIARY, Follower, rule, share, upload

pytestmark = pytest.mark.slow

PATIENCE = LONGEST_WAIT - 5
A_FEW_LOOKS = 0.6  # seconds in which the service asks the database twice


@pytest.fixture
def waiting():
    """Starts long polls from where a follower has caught up, and checks that they do wait."""

    def start(follower, count=1):
        follower.pull()
        asked = {"cursor": follower.cursor, "origin": follower.origin, "wait": LONGEST_WAIT}
        polls = [
            pool.submit(follower.account.http.post, "/v1/feed", json=asked) for _ in range(count)
        ]
        time.sleep(A_FEW_LOOKS)
        assert not any(poll.done() for poll in polls)
        return polls if count > 1 else polls[0]

    with ThreadPoolExecutor(64) as pool:
        yield start


def test_many_polls_hold_up_nothing_and_another_process_wakes_them(alice, service, waiting):
    polls = waiting(Follower(alice), 4 * concurrency.WORKERS)
    assert alice.listed() == []
    with (
        closing(open_database(str(service.database))) as database,
        database.writing(api_keys.find_user(database, alice.key)) as records,
    ):
        apply.apply_changes(records, [project()])
    for poll in polls:
        assert poll.result(PATIENCE).json()["groups"][0]["changes"][0]["name"] == "shop"


def test_a_poll_sleeps_through_what_is_not_for_it(alice, bob, waiting):
    alice.send(project(), project("diary"))
    share(alice, bob, "knowledge")
    poll = waiting(Follower(bob, "here"))
    alice.send(rule("private", project=DIARY), session(), message("hello"))
    upload(bob, project("blog"), origin="here")
    time.sleep(A_FEW_LOOKS)
    assert not poll.done()
    alice.send(rule())
    [group] = poll.result(PATIENCE).json()["groups"]
    assert [change["kind"] for change in group["changes"]] == ["project", "rule"]


def test_giving_and_ending_a_share_wake_its_reader(alice, bob, waiting):
    alice.send(project())
    poll = waiting(follower := Follower(bob))
    given = share(alice, bob)
    assert poll.result(PATIENCE).json()["shares"] == [given]
    poll = waiting(follower)
    alice.http.delete(f"/v1/shares/{given['id']}").raise_for_status()
    assert poll.result(PATIENCE).json()["shares"] == []


@on_sqlite
def test_a_key_revoked_during_the_wait_gets_nothing(alice, service, waiting):
    poll = waiting(Follower(alice))
    with closing(open_database(str(service.database))) as database:
        api_keys.revoke(database, alice.name)
    Account(service, alice.name).send(project())
    assert poll.result(PATIENCE).status_code == 401


@on_sqlite
def test_a_poll_with_no_news_ends_empty_when_its_time_is_up(alice):
    follower = Follower(alice)
    assert follower.page() == follower.page(wait=0.05)


@on_sqlite
def test_a_service_that_stops_answers_its_polls_first(own_service, waiting):
    poll = waiting(Follower(Account(own_service, "carol")))
    own_service.stop()
    assert poll.result(PATIENCE).raise_for_status().json()["groups"] == []
