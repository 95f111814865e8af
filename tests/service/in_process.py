"""The service's server and commands inside the test's process, which saves starting Python."""

import io
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout
from unittest import mock

from recalletta_service import cli
from recalletta_service.http import app, server
from recalletta_service.http.rate_limits import RateLimits
from recalletta_service.storage import open_database
from tests.support.service import Service


class ThreadedService(Service):
    """The real routes on a thread. It writes no log, runs no background work and cannot crash."""

    _running = None

    def start(self):
        if self._running:
            return self
        with ExitStack() as running:
            database = running.enter_context(closing(open_database(str(self.database))))
            listener = running.enter_context(socket.create_server(("127.0.0.1", self._port)))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._port = listener.getsockname()[1]
            config = server.build_uvicorn_config(app.create_app(database, RateLimits(0, 0)))
            uvicorn = server._Server(config)
            thread = threading.Thread(target=uvicorn.run, args=([listener],))
            thread.start()
            running.callback(thread.join)
            running.callback(setattr, uvicorn, "should_exit", True)
            with self._connect({}) as client:
                client.get("/health").raise_for_status()
            self._running = running.pop_all()
        return self

    def stop(self):
        if self._running:
            self._running.close()
            self._running = None


def run(*arguments, code=0):
    """Run a `recalletta-service` command other than `run`, check its status and return its output."""
    command = ["recalletta-service", *map(str, arguments)]
    with (
        mock.patch.object(sys, "argv", command),
        mock.patch.object(sys, "excepthook"),  # which typer replaces
        mock.patch.object(cli, "atexit"),
        redirect_stdout(io.StringIO()) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
    ):
        try:
            cli.main()
        except SystemExit as exit:
            status = exit.code
    assert status == code, stderr.getvalue()
    return subprocess.CompletedProcess(command, status, stdout.getvalue(), stderr.getvalue())
