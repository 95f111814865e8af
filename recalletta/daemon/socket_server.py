"""The server on the daemon's Unix socket. `daemon_client` is the other end."""

import logging
import os
import socket
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import BinaryIO

from recalletta import daemon_client, paths
from recalletta.store.database import describe_error

_MAX_PATH_BYTES = 99
_MAX_BODY_BYTES = 32 * 2**20
_CLIENT_SECONDS = 10.0

log = logging.getLogger(__name__)
Verb = Callable[[bytes], bytes]  # answers one request's body
Stream = Callable[[BinaryIO, BinaryIO], None]  # uses the connection for as long as it likes


class SocketServer:
    """The daemon's socket. It listens from creation, in a folder that only this user can enter."""

    def __init__(self) -> None:
        """Delete any earlier daemon's socket file, then create the socket and listen on it.

        It is in the data folder, or in a new temporary folder if that path would be too long.
        Without Unix sockets, `path` is "" and nothing listens.
        """
        self.path = ""
        self._listener: socket.socket | None = None
        if not daemon_client.HAS_SOCKETS:
            return
        self.path = os.path.join(paths.prepare_data_path("run"), "socket")
        if len(os.fsencode(self.path)) > _MAX_PATH_BYTES:
            short = len(tempfile.gettempdir()) < _MAX_PATH_BYTES - 30
            folder = tempfile.mkdtemp(prefix="recalletta-", dir=None if short else "/tmp")
            self.path = os.path.join(folder, "socket")
        for stale in (*daemon_client.read_info_file()[:1], self.path):
            if os.path.basename(stale) == "socket":
                _remove_socket(stale)
        os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.path)
        self._file = os.stat(self.path)
        self._listener.listen(128)

    def serve(self, verbs: Mapping[str, Verb], streams: Mapping[str, Stream]) -> None:
        """Start a thread that accepts connections and passes each to the handler that it names.

        A handler in `verbs` answers one request, and a handler in `streams` keeps the connection.
        Do nothing if the socket is not listening.
        """
        if self._listener:
            arguments = self._listener, verbs, streams
            threading.Thread(target=_accept_connections, args=arguments, daemon=True).start()

    def close(self) -> None:
        """Stop listening, and delete the socket's file unless another daemon has replaced it."""
        listener, self._listener = self._listener, None
        if listener:
            with suppress(OSError):
                if os.path.samestat(self._file, os.stat(self.path)):  # or else a successor owns it
                    _remove_socket(self.path)
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()


def _remove_socket(path: str) -> None:
    """Delete a socket's file, and its folder if that is then empty. Errors are ignored."""
    with suppress(OSError):
        os.unlink(path)
        os.rmdir(os.path.dirname(path))


def _accept_connections(
    listener: socket.socket, verbs: Mapping[str, Verb], streams: Mapping[str, Stream]
) -> None:
    """Accept connections until the listener is closed, and serve each in a thread of its own."""
    while listener.fileno() >= 0:
        try:
            connection, _ = listener.accept()
        except OSError:  # closed, or out of descriptors for the moment
            threading.Event().wait(0.05)
            continue
        threading.Thread(
            target=_serve_connection, args=(connection, verbs, streams), daemon=True
        ).start()


def _serve_connection(
    connection: socket.socket, verbs: Mapping[str, Verb], streams: Mapping[str, Stream]
) -> None:
    """Run the handler that a connection's first line names, then close the connection.

    A verb answers the rest of the input, and a stream takes over the connection. A reply begins
    with `+`. An unknown name gets no reply. A lost or slow client is ignored, and other errors are
    logged.
    """
    with connection, connection.makefile("rb") as request:
        connection.settimeout(_CLIENT_SECONDS)
        try:
            name = request.readline(64).decode(errors="replace").strip()
            if verb := verbs.get(name):
                connection.sendall(b"+" + verb(request.read(_MAX_BODY_BYTES)))
            elif stream := streams.get(name):
                connection.sendall(b"+")
                connection.settimeout(None)
                with connection.makefile("wb") as replies:
                    stream(request, replies)
        except (ConnectionError, TimeoutError):
            pass  # the client has given up
        except Exception as error:
            log.error("request: %s", describe_error(error))
