"""The server process: it listens, serves until it is stopped, and runs the background threads."""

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
from recalletta_service.http.app import create_app
from recalletta_service.http.connection import LimitedConnection
from recalletta_service.http.rate_limits import RateLimits
from recalletta_service.http.requests import IDLE_SECONDS
from recalletta_service.memory import extraction_worker
from recalletta_service.storage import Database
from recalletta_service.sync import long_poll

_PURGE_SECONDS = 2.0
_SHUTDOWN_SECONDS = 10
_MAX_HEAD_BYTES = 32 * 2**10  # a profile's `q` and `container` take up to 12 bytes a character
METRICS_TOKEN_VARIABLE = "RECALLETTA_SERVICE_METRICS_TOKEN"

_log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    """A uvicorn server that ends long polls when it shuts down."""

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Wake every long poll so that it answers, then shut down as usual."""
        long_poll.stop()  # otherwise the shutdown would wait for every long poll
        await super().shutdown(sockets)


def serve(database: Database, host: str, port: int, limits: RateLimits) -> None:
    """Listen on the host and port, print the URL, and serve until SIGINT or SIGTERM exits with 0.

    This sets up logging and signal handlers, and purges erased text before listening. Background
    threads go on purging, and extract facts from queued documents. Raise if the port cannot be
    used, or the metrics token or the model's settings are bad.
    """
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes them on once it has stopped
        signal.signal(number, lambda *_: sys.exit(0))
    config = build_uvicorn_config(create_app(database, limits, _read_metrics_token()))
    _purge_erased_text(database)
    stopping = threading.Event()
    purger = threading.Thread(target=_purge_periodically, args=(database, stopping), daemon=True)
    with _open_listener(host, port) as listener, extraction_worker.run_in_background(database):
        purger.start()
        try:
            print(f"Listening on {_format_url(listener)}", file=sys.stderr, flush=True)
            _Server(config).run([listener])
        finally:
            stopping.set()
            purger.join()


def build_uvicorn_config(app: ASGIApp) -> uvicorn.Config:
    """Return uvicorn's settings for `app`: our connection limits, and no access log."""
    return uvicorn.Config(
        app,
        http=LimitedConnection,
        timeout_keep_alive=int(IDLE_SECONDS),
        h11_max_incomplete_event_size=_MAX_HEAD_BYTES,
        proxy_headers=False,
        log_config=None,
        access_log=False,  # a URL can hold a key that was put there by mistake
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


def _read_metrics_token() -> str | None:
    """Return the metrics token from the environment, or None if unset. Raise if it is too weak.

    It has no flag, since any user of the machine can read a command line.
    """
    token = os.environ.get(METRICS_TOKEN_VARIABLE, "").strip()
    if token and not (len(token) >= 16 and token.isascii() and token.isprintable()):
        raise UsageError(
            f"{METRICS_TOKEN_VARIABLE} needs at least 16 printable ASCII characters.",
            fix="make one with `openssl rand -hex 24`, or unset it to serve no metrics",
        )
    return token or None


def _purge_periodically(database: Database, stopping: threading.Event) -> None:
    """Purge erased text every two seconds until `stopping` is set.

    A long reader, such as a backup, can block the purge that directly follows an erasure.
    """
    while not stopping.wait(_PURGE_SECONDS):
        _purge_erased_text(database)


def _purge_erased_text(database: Database) -> None:
    """Remove what erasures have left in the database's files. Log a failure instead of raising it."""
    try:
        database.finish_erasing()
    except Exception as error:
        _log.error("Erased text may still be on disk; trying again: %s", error)


def _open_listener(host: str, port: int) -> socket.socket:
    """Return a socket that listens on the host and port, preferring IPv4.

    Raise with advice if it fails.
    """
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


def _format_url(listener: socket.socket) -> str:
    """Return the `http://` URL at which a socket listens."""
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
