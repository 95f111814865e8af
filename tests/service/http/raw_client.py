"""The real server on a thread, with operations that a test can hold up, and a client of bare sockets."""

import http.client
import json
import socket
import threading
import time
from contextlib import closing

import uvicorn

from recalletta_service.http import (
    api_keys,
    app,
    server,
)
from recalletta_service.http.operation import Operation
from recalletta_service.http.rate_limits import RateLimits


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


def answer(client):
    with closing(http.client.HTTPResponse(client)) as response:
        response.begin()
        return response.status, json.load(response), response.headers


def status(client):
    return answer(client)[0]


def refusal(client):
    code, body, headers = answer(client)
    return code, body["error"]["type"], "retry-after" in headers
