"""The relay's connection to a server: the daemon's, or its own. Standard library only."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from recalletta import daemon_client

HANDSHAKE_ID = "recalletta-handshake"  # of the `initialize` that the relay sends each new server
_START_SECONDS = 5.0
_RESPAWN_SECONDS = 2.0  # a daemon may have exited because the one before it was still stopping
_FROZEN_SECONDS = 3.0
_CLOSE_SECONDS = 2.0


class Connection:
    """A connection to one MCP server. Closing it makes `receive` return no bytes."""

    def __init__(
        self,
        send: Callable[[bytes], object],
        receive: Callable[[], bytes],
        close: Callable[[], object],
    ) -> None:
        self.send = send
        self.receive = receive
        self.close = close


def connect_to_daemon() -> Connection | None:
    """Connect to the daemon, starting it if needed. Return None if it is frozen or will not start."""
    timeout = daemon_client.read_timeout("RECALLETTA_DAEMON_START_TIMEOUT", _START_SECONDS)
    deadline = time.monotonic() + timeout
    spawn_at = 0.0
    while (now := time.monotonic()) < deadline:
        try:
            if not daemon_client.is_outdated():
                return _open_mcp_socket()
        except TimeoutError:
            return None
        except OSError:
            pass
        if now >= spawn_at:
            spawn_at = now + _RESPAWN_SECONDS
            if not daemon_client.start_on_demand():
                return None
        time.sleep(0.03)
    return None


def is_daemon_alive() -> bool:
    """Return whether the daemon answers a health check in time."""
    return daemon_client.try_call("health", _FROZEN_SECONDS) is not None


def _open_mcp_socket() -> Connection:
    """Open the daemon's socket and switch it to MCP. Raise `OSError` if the daemon does not agree."""
    connection = daemon_client.connect(_FROZEN_SECONDS)
    try:
        connection.sendall(b"mcp\n")
        if connection.recv(1) != b"+":
            raise ConnectionResetError("the daemon did not answer")
    except OSError:
        connection.close()
        raise

    def receive() -> bytes:
        while True:
            with suppress(TimeoutError):  # the limit is for sending; silence is normal
                return connection.recv(65536)

    return Connection(connection.sendall, receive, lambda: connection.shutdown(2))


def start_own_server() -> Connection:
    """Start the MCP server in a thread of this process, and return a connection to it."""
    import threading

    server_input, our_output = os.pipe()
    our_input, server_output = os.pipe()

    def serve() -> None:
        with open(server_input, "rb") as reader, open(server_output, "wb") as writer:
            from recalletta.mcp import server

            server.serve_in_relay(reader, writer)

    def receive() -> bytes:
        if not (chunk := os.read(our_input, 65536)):
            os.close(our_input)
        return chunk

    def close() -> None:
        os.close(our_output)
        thread.join(_CLOSE_SECONDS)  # work that outlasts this is cut off, which loses nothing

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    return Connection(lambda data: write_all(our_output, data), receive, close)


def write_all(descriptor: int, data: bytes) -> None:
    """Write all the bytes to a file descriptor."""
    while data:
        data = data[os.write(descriptor, data) :]
