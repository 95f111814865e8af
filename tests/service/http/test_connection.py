"""Idle, surplus and broken connections."""

import socket
from urllib.parse import quote

import pytest

from recalletta_service.http import (
    connection,
    requests,
)
from tests.service.http.raw_client import refusal, status, until

pytestmark = pytest.mark.slow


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
