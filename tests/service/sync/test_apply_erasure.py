import pytest

from recalletta.model import Tombstone, stable_id
from recalletta.redact import make_scrub
from tests.service.account import (
    message,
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
