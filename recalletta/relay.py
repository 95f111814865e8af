"""`recalletta-mcp`: carries an agent's MCP calls to the daemon and back.

Every open session has one, so it stays small: the standard library only, unless no daemon
answers and it must run the server itself. It remembers the handshake and what is unanswered, so
the server may be replaced at any moment without the agent noticing.

It answers the handshake and lists the tools itself. Codex begins its turn without the tools of
any server that takes over a second, and a daemon that has yet to load the SDK takes about three.
"""

import json
import os
import sys
import time
from _queue import Empty, SimpleQueue
from _thread import start_new_thread
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from recalletta import __version__, daemon_client
from recalletta.mail import ipc
from recalletta.mcp import tool_declarations, transport
from recalletta.mcp.transport import Link

VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")  # that have a handshake

USAGE = """usage: recalletta-mcp [--data-dir DIR] [--config-dir DIR] [--agent NAME]

recalletta's MCP server, on standard input and output. `recalletta init` has agents start it."""
_QUIET_SECONDS = 2.0  # of waiting for an answer, before asking whether the daemon lives
_PARTING_SECONDS = 20.0  # for answers that are still due when the agent's input ends
_MOST_LINE_BYTES = 16 * 2**20
_MOST_LOSSES = 3  # in a row, after which the daemon is given up
_HANDSHAKE_ID = "recalletta-handshake"
_PASSED_SUFFIXES = ("_SESSION_ID", "_THREAD_ID", "_CONFIG_DIR")
_US = {"name": "recalletta", "version": __version__}


class Relay:
    """Other threads only read and connect. What they bring is dealt with in `run`'s."""

    def __init__(self, header: bytes, output: Callable[[bytes], object]) -> None:
        self._header, self._output = header, output
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._link: Link | None = None
        self._is_connecting = False
        self._is_alone = daemon_client.is_disabled() or not daemon_client.HAS_SOCKETS
        self._losses = 0
        self._handshake = b""
        self._unanswered: dict[object, bytes] = {}
        self._leave_at = 0.0

    def run(self, receive: Callable[[], bytes]) -> None:
        start_new_thread(self._hear_agent, (receive,))
        while not self._leave_at or (self._unanswered and time.monotonic() < self._leave_at):
            # Only a request brings a daemon back, so that stopping one means something.
            if self._unanswered and not self._link and not self._is_connecting:
                self._is_connecting = True
                start_new_thread(self._hear_server, ())
            try:
                self._events.get(timeout=_QUIET_SECONDS if self._unanswered else None)()
            except Empty:
                if self._link and not self._is_alone and not transport.is_daemon_alive():
                    self._losses = _MOST_LOSSES
                    self._close()
        self._close()

    def _hear_agent(self, receive: Callable[[], bytes]) -> None:
        for line in _lines(receive):
            self._events.put(partial(self._from_agent, line))
        self._events.put(self._part)

    def _hear_server(self) -> None:
        link = None if self._is_alone or self._losses >= _MOST_LOSSES else transport.to_daemon()
        self._is_alone = link is None
        link = link or transport.to_own_server()
        self._events.put(partial(self._opened, link))
        for line in _lines(link.receive):
            if line.endswith(b"\n"):  # or else the server died while writing it
                self._events.put(partial(self._from_server, link, line))
        self._events.put(partial(self._lost, link))

    def _from_agent(self, line: bytes) -> None:
        if len(line) > _MOST_LINE_BYTES:
            limit = _MOST_LINE_BYTES // 2**20
            self._refuse(None, -32600, f"That line is over the limit of {limit} MiB.")
            return
        if not (line := line.removeprefix(b"\xef\xbb\xbf").strip()):
            return
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            self._refuse(None, -32700, "That line is not JSON.")
            return
        match message:
            case {"method": _, "id": str() | int() as key} if not isinstance(key, bool):
                self._request(key, message["method"], message.get("params"), line + b"\n")
            case {
                "method": "notifications/cancelled",
                "params": {"requestId": str() | int() as key},
            }:
                self._unanswered.pop(key, None)
                self._send(line + b"\n")
            case {"method": _} if message.get("id") is None:
                pass  # no other notification concerns us
            case _:
                self._refuse(None, -32600, "That is not one JSON-RPC request.")

    def _request(self, key: object, method: object, params: object, line: bytes) -> None:
        if method == "initialize":
            self._greet(key, params.get("protocolVersion") if isinstance(params, dict) else None)
        elif method == "server/discover":
            self._refuse(key, -32601, "Begin with `initialize`.")
        elif method == "tools/list" and self._handshake:
            self._output(_line(id=key, result={"tools": tool_declarations.declared()}))
        elif method == "ping":
            self._output(_line(id=key, result={}))
        else:
            self._unanswered[key] = line
            self._send(line)

    def _greet(self, key: object, wanted: object) -> None:
        agreed = {"protocolVersion": wanted if wanted in VERSIONS else VERSIONS[-1]}
        about = {"serverInfo": _US, "instructions": tool_declarations.INSTRUCTIONS}
        capabilities = {"capabilities": {"tools": {"listChanged": False}}}
        self._output(_line(id=key, result=agreed | capabilities | about))

        hello = agreed | {"capabilities": {}, "clientInfo": _US}
        self._handshake = _line(id=_HANDSHAKE_ID, method="initialize", params=hello)
        self._handshake += _line(method="notifications/initialized")
        self._close()
        self._unanswered[_HANDSHAKE_ID] = b""  # so that a server is ready before the first call

    def _from_server(self, link: Link, line: bytes) -> None:
        if link is not self._link:
            return
        key = (message := json.loads(line)).get("id")
        if self._unanswered.pop(key, None) is None and key is not None:
            return  # cancelled meanwhile: the agent would ignore it, so mail in it gets no receipt
        if key != _HANDSHAKE_ID:
            self._losses = 0
            self._output(line)
        match message:
            case {"result": {"_meta": {ipc.RECEIPT_KEY: str(token)}}}:
                ipc.leave_receipt(token)

    def _refuse(self, key: object, code: int, text: str) -> None:
        self._output(_line(id=key, error={"code": code, "message": text}))

    def _opened(self, link: Link) -> None:
        self._link, self._is_connecting = link, False
        self._send(b"".join([self._header, self._handshake, *self._unanswered.values()]))

    def _send(self, data: bytes) -> None:
        if link := self._link:
            try:
                link.send(data)
            except OSError:
                self._lost(link)

    def _lost(self, link: Link) -> None:
        if link is not self._link:
            return
        self._close()
        self._losses += bool(self._unanswered)
        if self._is_alone:  # nothing is left to fall back on
            for key in self._unanswered.keys() - {_HANDSHAKE_ID}:
                self._refuse(key, -32603, "recalletta's server failed. Run `recalletta doctor`.")
            self._unanswered = {}

    def _close(self) -> None:
        if link := self._link:
            self._link = None
            with suppress(OSError):
                link.close()

    def _part(self) -> None:
        self._leave_at = time.monotonic() + _PARTING_SECONDS


def _lines(receive: Callable[[], bytes]) -> Iterator[bytes]:
    """Each line with its newline, then whatever followed the last one. Past the limit, it is cut."""
    start = bytearray()
    with suppress(OSError):
        while chunk := receive():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield b"".join([start, end, b"\n"])
                start.clear()
            if len(start) <= _MOST_LINE_BYTES:
                start += rest
    yield bytes(start)


def _line(**message: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n"


def _header(agent: str) -> bytes:
    """Who is calling; see `mcp.caller`. Of the environment, only settings, profile and session ids."""
    try:
        cwd = os.getcwd()
    except OSError:
        cwd = ""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("RECALLETTA_") or name.endswith(_PASSED_SUFFIXES)
    }
    told = {"cwd": cwd, "agent": agent, "environment": environment, "parent": os.getppid()}
    return json.dumps(told).encode() + b"\n"


def main() -> int:
    match daemon_client.take_folders(sys.argv[1:]):
        case []:
            agent = ""
        case ["--agent", agent]:
            pass
        case [word] if word.startswith("--agent="):
            agent = word.partition("=")[2]
        case ["--help" | "-h" | "--version" as flag]:
            print(f"recalletta-mcp {__version__}" if flag == "--version" else USAGE)
            return 0
        case _:
            print(USAGE, file=sys.stderr)
            return 2
    # Whatever a library prints goes to stderr, so that only the protocol reaches the agent.
    protocol = os.dup(1)
    os.dup2(2, 1)
    with suppress(BrokenPipeError, KeyboardInterrupt):  # the agent has gone
        Relay(_header(agent), lambda line: transport.write(protocol, line)).run(
            lambda: os.read(0, 65536)
        )
    return 0
