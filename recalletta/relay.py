"""`recalletta-mcp`: carries an agent's MCP messages to the daemon and back.

Every open session has one, so it stays small: the standard library only, unless no daemon
answers and it must run the server itself. It remembers the handshake and what is unanswered, so
the server may be replaced at any moment without the agent noticing.
"""

import json
import os
import sys
import time
from _queue import Empty, SimpleQueue
from _thread import start_new_thread
from collections.abc import Callable
from contextlib import suppress

from recalletta import __version__, client

_USAGE = """usage: recalletta-mcp [--data-dir DIR] [--config-dir DIR] [--agent NAME]

recalletta's MCP server, on standard input and output. Agents start it; `recalletta init` tells them how."""

_START_SECONDS = 5.0  # for a daemon to come up; agents wait 10 s or more for the handshake
_RESPAWN_SECONDS = 2.0  # a daemon that meets one still stopping just exits
_FROZEN_SECONDS = 3.0
_QUIET_SECONDS = 2.0  # of waiting for an answer, before asking whether the daemon lives
_PARTING_SECONDS = 20.0  # for answers that are still due when the agent's input ends
_MOST_LOSSES = 3  # in a row, after which the daemon is given up
_REPLAY_ID = "recalletta-replay"
_SESSION_SUFFIXES = ("_SESSION_ID", "_THREAD_ID")


class _Link:
    """A way to one server. Closing it makes `receive` report the end."""

    def __init__(
        self,
        send: Callable[[bytes], object],
        receive: Callable[[], bytes],
        close: Callable[[], object],
    ) -> None:
        self.send, self.receive, self.close = send, receive, close


class Relay:
    def __init__(self, header: bytes, output: Callable[[bytes], object]) -> None:
        self._header, self._output = header, output
        # A line with the link that it came by (None for the agent). An empty one is the end.
        self._events: SimpleQueue[tuple[_Link | None, bytes]] = SimpleQueue()
        self._link: _Link | None = None
        self._alone = client.is_disabled() or not client.HAS_SOCKETS
        self._losses = 0
        self._handshake = b""
        self._unanswered: dict[object, bytes] = {}

    def run(self, receive: Callable[[], bytes]) -> None:
        start_new_thread(self._listen, (None, receive))
        deadline = float("inf")
        while deadline == float("inf") or (self._unanswered and time.monotonic() < deadline):
            # Only a request brings a daemon back, so that stopping one means something.
            if self._unanswered and not self._link:
                self._open()
            try:
                source, line = self._events.get(
                    timeout=_QUIET_SECONDS if self._unanswered else None
                )
            except Empty:
                if not self._alone and client.ask("health", _FROZEN_SECONDS) is None:
                    self._lose()
                continue
            if source is None and line:
                self._from_agent(line)
            elif source is None:
                deadline = time.monotonic() + _PARTING_SECONDS
            elif source is self._link and line:
                self._from_server(line)
            elif source is self._link:
                self._lose()
        self._close()

    def _listen(self, source: _Link | None, receive: Callable[[], bytes]) -> None:
        start: list[bytes] = []
        with suppress(OSError):
            while chunk := receive():
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    self._events.put((source, b"".join([*start, end, b"\n"])))
                    start = []
                start.append(rest)
        if source is None:  # its last line needs no newline; a server's would be cut short
            self._events.put((source, b"".join([*start, b"\n"])))
        self._events.put((source, b""))

    def _from_agent(self, line: bytes) -> None:
        if not (line := line.removeprefix(b"\xef\xbb\xbf").strip()):
            return
        line += b"\n"
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            self._refuse(None, -32700, "That line is not JSON.")
            return
        match message:
            case {"method": "initialize", "id": str() | int() as key}:
                # After `server/discover`, a server would no longer accept the older handshake.
                self._close()
                self._handshake, self._unanswered = b"", {key: line} | self._unanswered
            case {
                "method": "notifications/cancelled",
                "params": {"requestId": str() | int() as key},
            }:
                self._unanswered.pop(key, None)
            case {"method": str(method)} if method.startswith("notifications/"):
                pass
            case {"method": _, "id": str() | int() as key} if not isinstance(key, bool):
                self._unanswered[key] = line
            case {"method": _} if "id" not in message:
                pass
            case {"result": _} | {"error": _}:
                pass
            case _:
                self._refuse(None, -32600, "That is not one JSON-RPC message.")
                return
        self._send(line)

    def _from_server(self, line: bytes) -> None:
        message = json.loads(line)
        if message.get("id") == _REPLAY_ID:
            return
        if "method" not in message and (asked := self._unanswered.pop(message.get("id"), None)):
            self._losses, request = 0, json.loads(asked)
            if request["method"] == "initialize" and "result" in message:
                self._handshake = _line(request | {"id": _REPLAY_ID})
                self._handshake += _line({"method": "notifications/initialized"})
        self._output(line)

    def _refuse(self, key: object, code: int, text: str) -> None:
        self._output(_line({"id": key, "error": {"code": code, "message": text}}))

    def _open(self) -> None:
        link = None if self._alone or self._losses >= _MOST_LOSSES else _to_daemon()
        self._alone = link is None
        self._link = link = link or _to_own_server()
        start_new_thread(self._listen, (link, link.receive))
        self._send(b"".join([self._header, self._handshake, *self._unanswered.values()]))

    def _send(self, data: bytes) -> None:
        try:
            if self._link:
                self._link.send(data)
        except OSError:
            self._events.put((self._link, b""))

    def _lose(self) -> None:
        self._close()
        self._losses += bool(self._unanswered)
        if self._alone:  # nothing is left to fall back on
            for key in self._unanswered:
                self._refuse(key, -32603, "recalletta's server failed. Run `recalletta doctor`.")
            self._unanswered = {}

    def _close(self) -> None:
        if link := self._link:
            self._link = None
            with suppress(OSError):
                link.close()


def _line(message: dict[str, object]) -> bytes:
    return json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n"


def _to_daemon() -> _Link | None:
    """A link to the daemon, started if need be. None if it is frozen or will not start."""
    deadline, spawn_at = time.monotonic() + _START_SECONDS, 0.0
    while (now := time.monotonic()) < deadline:
        try:
            if not client.is_outdated():
                return _connect()
        except TimeoutError:
            return None
        except OSError:
            pass
        if now >= spawn_at:
            spawn_at = now + _RESPAWN_SECONDS
            try:
                client.start_on_demand()
            except OSError:
                return None
        time.sleep(0.03)
    return None


def _connect() -> _Link:
    connection = client.connect(_FROZEN_SECONDS)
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

    return _Link(connection.sendall, receive, lambda: connection.shutdown(2))


def _to_own_server() -> _Link:
    import threading

    (its_input, our_output), (our_input, its_output) = os.pipe(), os.pipe()

    def serve() -> None:
        with open(its_input, "rb") as reader, open(its_output, "wb") as writer:
            from recalletta.mcp import server

            server.serve_alone(reader, writer)

    def receive() -> bytes:
        if not (chunk := os.read(our_input, 65536)):
            os.close(our_input)
        return chunk

    def close() -> None:
        os.close(our_output)
        thread.join(_QUIET_SECONDS)  # work that outlasts this is cut off, which loses nothing

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    return _Link(lambda data: _write(our_output, data), receive, close)


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def _header(agent: str) -> bytes:
    """Who is calling; see `mcp.caller`. Of the environment, only settings and session ids."""
    try:
        cwd = os.getcwd()
    except OSError:
        cwd = ""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("RECALLETTA_") or name.endswith(_SESSION_SUFFIXES)
    }
    return json.dumps({"cwd": cwd, "agent": agent, "environment": environment}).encode() + b"\n"


def main() -> int:
    match client.take_folders(sys.argv[1:]):
        case []:
            agent = ""
        case ["--agent", agent]:
            pass
        case [word] if word.startswith("--agent="):
            agent = word.partition("=")[2]
        case ["--help" | "-h" | "--version" as flag]:
            print(f"recalletta-mcp {__version__}" if flag == "--version" else _USAGE)
            return 0
        case _:
            print(_USAGE, file=sys.stderr)
            return 2
    # Whatever a library prints goes to stderr, so that only the protocol reaches the agent.
    protocol = os.dup(1)
    os.dup2(2, 1)
    with suppress(BrokenPipeError, KeyboardInterrupt):  # the agent has gone
        Relay(_header(agent), lambda line: _write(protocol, line)).run(lambda: os.read(0, 65536))
    return 0
