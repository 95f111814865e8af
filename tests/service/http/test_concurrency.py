"""One user's or route's load holds up no other."""

import select
import socket

import pytest

from recalletta_service.http import (
    concurrency,
    requests,
)
from recalletta_service.storage import Unavailable
from tests.service.http.raw_client import answer, refusal, status, until

pytestmark = pytest.mark.slow


def test_one_users_waiting_writes_leave_threads_for_their_reads_and_for_others(served):
    busy = [served.key("busy") for _ in range(3)]
    writes = [served.ask(key, "POST /slow") for key in busy * 20]
    served.under_way(60)
    other = served.ask(served.key("other"), "POST /slow")
    until(lambda: "other" in served.entered)
    assert status(served.ask(busy[0])) == 200
    assert sorted(served.entered) == ["busy", "busy", "other"]
    served.release.set()
    assert {status(client) for client in [*writes, other]} == {200}


def test_many_users_waiting_on_one_route_leave_threads_for_the_other_routes(served):
    users = [served.key(f"user{n}") for n in range(2 * concurrency.WORKERS)]
    for key in users:
        served.ask(key, "POST /slow")
    served.under_way(len(users))
    assert status(served.ask(users[-1])) == 200
    assert len(served.entered) < concurrency.WORKERS


def test_a_long_wait_ends_in_a_refusal_that_says_whose_fault_it_is(served, monkeypatch):
    users = [served.key(f"user{n}") for n in range(4)]
    held = [served.ask(key, "POST /slow") for key in users[:3] * 2]
    until(lambda: len(served.entered) == 6)
    monkeypatch.setattr(concurrency, "QUEUE_TIMEOUT_SECONDS", 0.01)
    assert refusal(served.ask(users[0], "POST /slow")) == (429, "rate_limited", True)
    assert refusal(served.ask(users[3], "POST /slow")) == (503, "internal", True)
    served.release.set()
    assert {status(client) for client in held} == {200}
    assert {status(served.ask(key, "POST /slow")) for key in users} == {200}


@pytest.mark.parametrize("chunked", [False, True])
def test_large_bodies_are_read_only_as_there_is_room_for_them(served, monkeypatch, chunked):
    def begin(key):
        length = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {requests.MAX_BODY}"
        return served.ask(key, "POST /v1/changes", length + "\r\n", b"fffff\r\n" + b" " * 70_000)

    def refused(clients):
        until(lambda: select.select(clients, [], [], 0)[0])
        [late] = select.select(clients, [], [], 0)[0]
        clients.remove(late)
        return refusal(late)

    monkeypatch.setattr(concurrency, "QUEUE_TIMEOUT_SECONDS", 0.3)
    users = [served.key(f"user{n}") for n in range(5)]
    stalled = [begin(users[0]) for _ in range(3)]
    assert refused(stalled) == (429, "rate_limited", True)
    stalled += [begin(key) for key in [*users[1:4] * 2, users[4]]]
    assert refused(stalled) == (503, "internal", True)

    monkeypatch.undo()
    small, large = b'{"changes": []}', b'{"changes": []}'.ljust(70_000)
    assert status(served.ask(users[0], "POST /v1/changes", "Content-Length: 15\r\n", small)) == 200
    waiting = served.ask(users[0], "POST /v1/changes", "Content-Length: 70000\r\n", large)
    for client in stalled:
        client.close()
    assert status(waiting) == 200


def test_no_more_answers_are_made_for_a_user_who_does_not_read_them(served, monkeypatch):
    key = served.key("deaf")
    unread = served.ask(key, "GET /large")
    unread.recv(1, socket.MSG_PEEK)
    assert status(served.ask(served.key("other"))) == 200
    with monkeypatch.context() as patch:
        patch.setattr(concurrency, "QUEUE_TIMEOUT_SECONDS", 0.01)
        assert refusal(served.ask(key, "GET /large")) == (429, "rate_limited", True)
    assert served.entered == ["deaf"]
    assert len(answer(unread)[1]) == 40 * 2**20
    assert status(served.ask(key)) == 200


def test_an_unavailable_database_is_a_503_to_be_tried_again(served, monkeypatch):
    def unavailable():
        raise Unavailable("It is restarting.")

    key = served.key("alice")
    with monkeypatch.context() as patch:
        patch.setattr(served.database, "snapshot", unavailable)
        for route in ("GET /v1/whoami", "GET /health"):
            assert refusal(served.ask(key, route)) == (503, "internal", True)
    assert status(served.ask(key)) == 200
