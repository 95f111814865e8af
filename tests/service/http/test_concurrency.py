"""The real server on a thread, with operations that the tests can hold up."""

import http.client
import json
import select
import socket
import threading
import time
from contextlib import ExitStack, closing
from urllib.parse import quote

import pytest
import uvicorn

from recalletta_service.http import (
    api_keys,
    app,
    concurrency,
    connection,
    endpoint,
    requests,
    server,
)
from recalletta_service.http.operation import Operation
from recalletta_service.http.rate_limits import RateLimits
from recalletta_service.storage import Unavailable, open_database

pytestmark = pytest.mark.slow


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Served:
    def __init__(self, database, cleanup):
        self.database, self._cleanup = database, cleanup
        self.entered, self.release = [], threading.Event()
        self.listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.operations = [
            Operation("POST", "/slow", self._slow, ""),
            Operation("GET", "/large", self._large, ""),
        ]

    def start(self):
        self.server = uvicorn.Server(
            server.build_uvicorn_config(app.create_app(self.database, RateLimits(0, 0)))
        )
        thread = threading.Thread(target=self.server.run, args=([self.listener],))
        self.address = self.listener.getsockname()
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(setattr, self.server, "should_exit", True)

    def key(self, user):
        return api_keys.create(self.database, user)[1]

    def connect(self, data=b""):
        client = self._cleanup.enter_context(socket.create_connection(self.address, 60))
        client.sendall(data)
        return client

    def ask(self, key, route="GET /v1/whoami", headers="", body=b""):
        head = f"{route} HTTP/1.1\r\nHost: host.docker.internal\r\nAuthorization: Bearer {key}\r\n"
        return self.connect(f"{head}{headers}\r\n".encode() + body)

    def under_way(self, count):
        until(lambda: len(self.server.server_state.tasks) == count)

    def _slow(self, call):
        self.entered.append(call.user.name)
        self.release.wait(60)

    def _large(self, call):
        self.entered.append(call.user.name)
        return "x" * 40 * 2**20


@pytest.fixture
def served(home, tmp_path, monkeypatch):
    with closing(open_database(str(tmp_path / "db"))) as database, ExitStack() as cleanup:
        served = Served(database, cleanup)
        monkeypatch.setattr(app, "OPERATIONS", [*app.OPERATIONS, *served.operations])
        served.start()
        yield served
        served.release.set()


def answer(client):
    with closing(http.client.HTTPResponse(client)) as response:
        response.begin()
        return response.status, json.load(response), response.headers


def status(client):
    return answer(client)[0]


def refusal(client):
    code, body, headers = answer(client)
    return code, body["error"]["type"], "retry-after" in headers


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


def test_a_silent_client_is_dropped_but_not_one_that_waits_for_its_answer(served, monkeypatch):
    monkeypatch.setattr(requests, "IDLE_SECONDS", 0.5)
    key = served.key("alice")
    waiting = served.ask(key, "POST /slow")
    served.ask(served.key("deaf"), "GET /large").recv(1, socket.MSG_PEEK)
    for client in [served.connect(), served.connect(b"GET /health HTTP/1.1\r\nHo")]:
        assert client.recv(1) == b""
    stalled = served.ask(key, "POST /v1/changes", "Content-Length: 9\r\n", b"{")
    assert refusal(stalled) == (408, "invalid_request", False)
    until(lambda: len(served.server.server_state.connections) == 1)
    served.release.set()
    assert status(waiting) == 200


def test_the_longest_profile_query_may_come_in_many_packets(served):
    bee, key = quote("\N{HONEYBEE}"), served.key("alice")
    client = served.connect(f"GET /v1/profile?container={bee * 128}&q={bee * 2000}".encode())
    assert status(served.ask(key)) == 200  # by now the server has read that much
    client.sendall(f" HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {key}\r\n\r\n".encode())
    assert status(client) == 200


def test_connections_past_the_most_are_turned_away(served, monkeypatch):
    monkeypatch.setattr(connection, "get_connection_limit", lambda: 3)
    kept = [served.connect() for _ in range(3)]
    assert refusal(served.connect()) == (503, "internal", True)
    kept[0].sendall(b"GET /health HTTP/1.1\r\nHost: here\r\n\r\n")
    assert status(kept[0]) == 200


def test_bad_keys_do_not_queue_with_good_ones(served, monkeypatch):
    key, look_up = served.key("alice"), served.database.find_key_user
    assert status(served.ask(key)) == 200

    def slow_for_strangers(digest):
        return (
            look_up(digest)
            if digest == api_keys.hash_secret(key) or served.release.wait(60)
            else None
        )

    monkeypatch.setattr(served.database, "find_key_user", slow_for_strangers)
    strangers = [served.ask(f"rcl_{n:040}") for n in range(60)]
    served.under_way(60)
    assert [status(served.ask(k)) for k in (key, "no key at all")] == [200, 401]
    served.release.set()
    assert {status(client) for client in strangers} == {401}


def test_holding_back_a_body_does_not_outlast_the_keys_revocation(served, monkeypatch):
    monkeypatch.setattr(endpoint, "_RECHECK_KEY_SECONDS", 0)
    headers = "Content-Length: 1\r\nExpect: 100-continue\r\n"
    client = served.ask(served.key("alice"), "POST /slow", headers)
    assert b"100 Continue" in client.recv(100)
    api_keys.revoke(served.database, "alice")
    client.sendall(b" ")
    assert (status(client), served.entered) == (401, [])


def test_an_unavailable_database_is_a_503_to_be_tried_again(served, monkeypatch):
    def unavailable():
        raise Unavailable("It is restarting.")

    key = served.key("alice")
    with monkeypatch.context() as patch:
        patch.setattr(served.database, "snapshot", unavailable)
        for route in ("GET /v1/whoami", "GET /health"):
            assert refusal(served.ask(key, route)) == (503, "internal", True)
    assert status(served.ask(key)) == 200


@pytest.mark.parametrize(
    "headers",
    [
        "Content-Length: many",
        "Content-Length: -1",
        "Content-Length: 1, 2",
        "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: " + "9" * 5000,
        "Transfer-Encoding: gzip",
        "Transfer-Encoding: chunked\r\n\r\nnot a chunk",
        "No colon",
    ],
    ids=lambda headers: headers[:26],
)
def test_broken_http_gets_the_usual_error(served, headers, caplog):
    client = served.ask(served.key("alice"), "POST /v1/changes", headers + "\r\n")
    assert refusal(client) == (400, "invalid_request", False)
    served.under_way(0)
    assert "Traceback" not in caplog.text
