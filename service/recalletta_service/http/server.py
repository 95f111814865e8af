"""Listening, serving until told to stop, and finishing erasures meanwhile."""

import errno
import logging
import os
import signal
import socket
import sys
import threading

import uvicorn
from starlette.types import ASGIApp

from recalletta.errors import RecallettaError, UsageError
from recalletta_service.app import create_app
from recalletta_service.http.connection import Connection
from recalletta_service.http.rate_limits import Limits
from recalletta_service.http.requests import SILENCE
from recalletta_service.memory import extraction_worker
from recalletta_service.storage import Database
from recalletta_service.sync import long_poll

_PURGE_SECONDS = 2.0
_SHUTDOWN_SECONDS = 10
_LONGEST_HEAD = 32 * 2**10  # a profile's `q` and `container` take up to 12 bytes a character
METRICS_TOKEN = "RECALLETTA_SERVICE_METRICS_TOKEN"

_log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        long_poll.stop()  # or each long poll would be waited for
        await super().shutdown(sockets)


def serve(database: Database, host: str, port: int, limits: Limits) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes them on once it has stopped
        signal.signal(number, lambda *_: sys.exit(0))
    config = configure(create_app(database, limits, _metrics_token()))
    _purge(database)
    stopping = threading.Event()
    purger = threading.Thread(target=_keep_purging, args=(database, stopping), daemon=True)
    with _listen(host, port) as listener, extraction_worker.running(database):
        purger.start()
        try:
            print(f"Listening on {_url(listener)}", file=sys.stderr, flush=True)
            _Server(config).run([listener])
        finally:
            stopping.set()
            purger.join()


def configure(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        http=Connection,
        timeout_keep_alive=int(SILENCE),
        h11_max_incomplete_event_size=_LONGEST_HEAD,
        proxy_headers=False,
        log_config=None,
        access_log=False,  # a URL can hold a key that was put there by mistake
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


def _metrics_token() -> str | None:
    """It has no flag, since any user of the machine can read a command line."""
    token = os.environ.get(METRICS_TOKEN, "").strip()
    if token and not (len(token) >= 16 and token.isascii() and token.isprintable()):
        raise UsageError(
            f"{METRICS_TOKEN} needs at least 16 printable ASCII characters.",
            fix="make one with `openssl rand -hex 24`, or unset it to serve no metrics",
        )
    return token or None


def _keep_purging(database: Database, stopping: threading.Event) -> None:
    """A long reader, such as a backup, can hold up the purge that follows an erasure."""
    while not stopping.wait(_PURGE_SECONDS):
        _purge(database)


def _purge(database: Database) -> None:
    try:
        database.finish_erasing()
    except Exception as error:
        _log.error("Erased text may still be on disk; trying again: %s", error)


def _listen(host: str, port: int) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise RecallettaError(
                f"Port {port} on {host} is already in use.",
                fix="stop the program that uses it, or choose another with --port",
            ) from error
        raise RecallettaError(
            f"Cannot listen on {host}, port {port}: {error}.", fix="check --host and --port"
        ) from error
    # Connections inherit this. Without it, each answer waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
