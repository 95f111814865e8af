"""Listening, serving until told to stop, and finishing erasures meanwhile."""

import errno
import logging
import signal
import socket
import sys
import threading

import uvicorn

from recalletta.errors import RecallettaError
from recalletta_service.app import create_app
from recalletta_service.storage import Database

_PURGE_SECONDS = 2.0
_SHUTDOWN_SECONDS = 10

_log = logging.getLogger(__name__)


def serve(database: Database, host: str, port: int) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn passes them on once it has stopped
        signal.signal(number, lambda *_: sys.exit(0))
    config = uvicorn.Config(
        create_app(database),
        log_config=None,
        access_log=False,  # a URL can hold a key that was put there by mistake
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    _purge(database)
    stopping = threading.Event()
    purger = threading.Thread(target=_keep_purging, args=(database, stopping), daemon=True)
    with _listen(host, port) as listener:
        purger.start()
        try:
            print(f"Listening on {_url(listener)}", file=sys.stderr, flush=True)
            uvicorn.Server(config).run([listener])
        finally:
            stopping.set()
            purger.join()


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
