"""The daemon's socket. See `client` for the other end."""

import logging
import os
import socket
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import BinaryIO

from recalletta import daemon_client, paths
from recalletta.store.database import describe

_MAX_PATH_BYTES = 99
_MAX_BODY_BYTES = 32 * 2**20
_CLIENT_SECONDS = 10.0

log = logging.getLogger(__name__)
Verb = Callable[[bytes], bytes]
Stream = Callable[[BinaryIO, BinaryIO], None]  # keeps the connection, reading and writing


class Server:
    """Listens from the moment it is made, in a folder that only this user can enter."""

    def __init__(self) -> None:
        self.path = ""
        self._listener: socket.socket | None = None
        if not daemon_client.HAS_SOCKETS:
            return
        self.path = os.path.join(paths.in_data("run"), "socket")
        if len(os.fsencode(self.path)) > _MAX_PATH_BYTES:
            short = len(tempfile.gettempdir()) < _MAX_PATH_BYTES - 30
            folder = tempfile.mkdtemp(prefix="recalletta-", dir=None if short else "/tmp")
            self.path = os.path.join(folder, "socket")
        for stale in (*daemon_client.info()[:1], self.path):
            if os.path.basename(stale) == "socket":
                _remove(stale)
        os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.path)
        self._file = os.stat(self.path)
        self._listener.listen(128)

    def serve(self, verbs: Mapping[str, Verb], streams: Mapping[str, Stream]) -> None:
        if self._listener:
            arguments = self._listener, verbs, streams
            threading.Thread(target=_accept, args=arguments, daemon=True).start()

    def close(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            with suppress(OSError):
                if os.path.samestat(self._file, os.stat(self.path)):  # else it is another's
                    _remove(self.path)
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
        os.rmdir(os.path.dirname(path))


def _accept(
    listener: socket.socket, verbs: Mapping[str, Verb], streams: Mapping[str, Stream]
) -> None:
    while listener.fileno() >= 0:
        try:
            connection, _ = listener.accept()
        except OSError:  # closed, or out of descriptors for the moment
            threading.Event().wait(0.05)
            continue
        threading.Thread(target=_answer, args=(connection, verbs, streams), daemon=True).start()


def _answer(
    connection: socket.socket, verbs: Mapping[str, Verb], streams: Mapping[str, Stream]
) -> None:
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
            log.error("request: %s", describe(error))
