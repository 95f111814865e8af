"""`recalletta-mcp`: carries an agent's MCP calls to the daemon and back.

Every open session has one, so it stays small: the standard library only, unless no daemon
answers and it must run the server itself. It remembers the handshake and what is unanswered, so
the server may be replaced at any moment without the agent noticing.

It answers the handshake and lists the tools itself. Codex begins its turn without the tools of
any server that takes over a second, as a daemon that has yet to start may.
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
from recalletta.mcp.transport import HANDSHAKE_ID, Connection

VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")  # those with a handshake

USAGE = """usage: recalletta-mcp [--data-dir DIR] [--config-dir DIR] [--agent NAME]

recalletta's MCP server, on standard input and output. `recalletta init` has agents start it."""
_HEALTH_CHECK_SECONDS = 2.0  # without an answer, after which the daemon is checked
_EXIT_GRACE_SECONDS = 20.0  # for answers that are still due when the agent's input ends
_MAX_LINE_BYTES = 16 * 2**20
_MAX_LOSSES = 3  # lost connections in a row, after which the daemon is not used again
_PASSED_SUFFIXES = ("_SESSION_ID", "_THREAD_ID", "_CONFIG_DIR")
_OUR_INFO = {"name": "recalletta", "version": __version__}


class Relay:
    """Passes JSON-RPC lines between an agent and a server, reconnecting when the server is lost.

    Other threads only read and connect. They queue events, which are handled in `run`'s thread.
    """

    def __init__(self, header: bytes, output: Callable[[bytes], object]) -> None:
        """Set up an unconnected relay, which will run its own server if no daemon can be used.

        `header` is the line that describes the agent to each new server, and `output` writes to the
        agent.
        """
        self._header = header
        self._output = output
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._link: Connection | None = None
        self._is_connecting = False
        self._uses_own_server = daemon_client.is_disabled() or not daemon_client.HAS_SOCKETS
        self._losses = 0
        self._handshake = b""
        self._unanswered: dict[object, bytes] = {}
        self._exit_deadline = 0.0

    def run(self, receive: Callable[[], bytes]) -> None:
        """Relay the agent's input, read by `receive`, until it ends and its requests are answered
        or overdue.

        Whenever a request waits without a server, connect to one, which may start the daemon. A
        daemon that stops answering is replaced by a server in this process. Disconnect at the end.
        """
        start_new_thread(self._read_agent, (receive,))
        while not self._exit_deadline or (
            self._unanswered and time.monotonic() < self._exit_deadline
        ):
            # Only a request restarts the daemon, so that a stopped daemon stays stopped.
            if self._unanswered and not self._link and not self._is_connecting:
                self._is_connecting = True
                start_new_thread(self._connect_and_read_server, ())
            try:
                self._events.get(timeout=_HEALTH_CHECK_SECONDS if self._unanswered else None)()
            except Empty:
                if self._link and not self._uses_own_server and not transport.is_daemon_alive():
                    self._losses = _MAX_LOSSES
                    self._disconnect()
        self._disconnect()

    def _read_agent(self, receive: Callable[[], bytes]) -> None:
        """Queue each line that the agent sends, and then the end of its input. Runs in a thread."""
        for line in _read_lines(receive):
            self._events.put(partial(self._on_agent_line, line))
        self._events.put(self._on_agent_eof)

    def _connect_and_read_server(self) -> None:
        """Connect to a server, and queue events for the connection, each of its lines and its end.

        This runs in a thread. The server is the daemon, started if needed. If that is disabled,
        unreachable or was lost three times in a row, use a server in this process from now on.
        """
        link = (
            None
            if self._uses_own_server or self._losses >= _MAX_LOSSES
            else transport.connect_to_daemon()
        )
        self._uses_own_server = link is None
        link = link or transport.start_own_server()
        self._events.put(partial(self._on_connected, link))
        for line in _read_lines(link.receive):
            if line.endswith(b"\n"):  # or else the server died while writing it
                self._events.put(partial(self._on_server_line, link, line))
        self._events.put(partial(self._on_disconnected, link))

    def _on_agent_line(self, line: bytes) -> None:
        """Parse a line from the agent, and answer or forward the request in it.

        A cancellation drops the waiting request and is forwarded. Other notifications and blank
        lines are ignored. An overlong or malformed line gets a JSON-RPC error.
        """
        if len(line) > _MAX_LINE_BYTES:
            limit = _MAX_LINE_BYTES // 2**20
            self._send_error(None, -32600, f"That line is over the limit of {limit} MiB.")
            return
        if not (line := line.removeprefix(b"\xef\xbb\xbf").strip()):
            return
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            self._send_error(None, -32700, "That line is not JSON.")
            return
        match message:
            case {"method": _, "id": str() | int() as request_id} if not isinstance(
                request_id, bool
            ):
                self._on_request(request_id, message["method"], message.get("params"), line + b"\n")
            case {
                "method": "notifications/cancelled",
                "params": {"requestId": str() | int() as request_id},
            }:
                self._unanswered.pop(request_id, None)
                self._send_to_server(line + b"\n")
            case {"method": _} if message.get("id") is None:
                pass  # no other notification concerns us
            case _:
                self._send_error(None, -32600, "That is not one JSON-RPC request.")

    def _on_request(self, request_id: object, method: object, params: object, line: bytes) -> None:
        """Answer `initialize`, `tools/list` and `ping` here, and refuse `server/discover`.

        Forward any other request, or `tools/list` before the handshake, and keep it until it is
        answered.
        """
        if method == "initialize":
            self._answer_initialize(
                request_id, params.get("protocolVersion") if isinstance(params, dict) else None
            )
        elif method == "server/discover":
            self._send_error(request_id, -32601, "Begin with `initialize`.")
        elif method == "tools/list" and self._handshake:
            self._output(
                _encode_message(
                    id=request_id, result={"tools": tool_declarations.list_declarations()}
                )
            )
        elif method == "ping":
            self._output(_encode_message(id=request_id, result={}))
        else:
            self._unanswered[request_id] = line
            self._send_to_server(line)

    def _answer_initialize(self, request_id: object, requested_version: object) -> None:
        """Answer the agent's `initialize`, and prepare the handshake to replay to each new server.

        An unknown version is answered with our latest. Any present connection is closed, and a new
        one is requested, so that a server is ready before the first call.
        """
        agreed = {
            "protocolVersion": requested_version if requested_version in VERSIONS else VERSIONS[-1]
        }
        about = {"serverInfo": _OUR_INFO, "instructions": tool_declarations.INSTRUCTIONS}
        capabilities = {"capabilities": {"tools": {"listChanged": False}}}
        self._output(_encode_message(id=request_id, result=agreed | capabilities | about))

        hello = agreed | {"capabilities": {}, "clientInfo": _OUR_INFO}
        self._handshake = _encode_message(id=HANDSHAKE_ID, method="initialize", params=hello)
        self._handshake += _encode_message(method="notifications/initialized")
        self._disconnect()
        self._unanswered[HANDSHAKE_ID] = b""  # so that a server is ready before the first call

    def _on_server_line(self, link: Connection, line: bytes) -> None:
        """Pass a server's response to the agent, and leave a receipt for any mail in it.

        The request stops waiting, and the count of lost connections is reset. A line from an old
        connection, or that answers a cancelled request or our own handshake, is not passed on.
        """
        if link is not self._link:
            return
        message = json.loads(line)
        request_id = message.get("id")
        if self._unanswered.pop(request_id, None) is None and request_id is not None:
            return  # cancelled meanwhile: the agent would ignore it, so mail in it gets no receipt
        if request_id != HANDSHAKE_ID:
            self._losses = 0
            self._output(line)
        match message:
            case {"result": {"_meta": {ipc.RECEIPT_KEY: str(token)}}}:
                ipc.write_receipt(token)

    def _send_error(self, request_id: object, code: int, text: str) -> None:
        """Send the agent a JSON-RPC error for the request with this id."""
        self._output(_encode_message(id=request_id, error={"code": code, "message": text}))

    def _on_connected(self, link: Connection) -> None:
        """Make this the current connection, and send it the header, the handshake and every waiting
        request.
        """
        self._link = link
        self._is_connecting = False
        self._send_to_server(b"".join([self._header, self._handshake, *self._unanswered.values()]))

    def _send_to_server(self, data: bytes) -> None:
        """Send bytes to the server, if one is connected. A failure is handled as a lost connection."""
        if link := self._link:
            try:
                link.send(data)
            except OSError:
                self._on_disconnected(link)

    def _on_disconnected(self, link: Connection) -> None:
        """Close the current connection after its loss, and count the loss if requests were waiting.

        If it was to our own server, answer those requests with an error. An old connection is
        ignored.
        """
        if link is not self._link:
            return
        self._disconnect()
        if self._unanswered:
            self._losses += 1
        if self._uses_own_server:  # the in-process server failed, and there is no other
            for request_id in self._unanswered.keys() - {HANDSHAKE_ID}:
                self._send_error(
                    request_id, -32603, "recalletta's server failed. Run `recalletta doctor`."
                )
            self._unanswered = {}

    def _disconnect(self) -> None:
        """Close the connection to the server, if there is one."""
        if link := self._link:
            self._link = None
            with suppress(OSError):
                link.close()

    def _on_agent_eof(self) -> None:
        """Set the deadline by which the relay exits, now that the agent's input has ended."""
        self._exit_deadline = time.monotonic() + _EXIT_GRACE_SECONDS


def _read_lines(receive: Callable[[], bytes]) -> Iterator[bytes]:
    """Yield each received line with its newline, then any remainder. An overlong line is cut."""
    start = bytearray()
    with suppress(OSError):
        while chunk := receive():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield b"".join([start, end, b"\n"])
                start.clear()
            if len(start) <= _MAX_LINE_BYTES:
                start += rest
    yield bytes(start)


def _encode_message(**message: object) -> bytes:
    """Return a JSON-RPC message with these members as one line of bytes."""
    return json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n"


def _build_header(agent: str) -> bytes:
    """Return the line that describes the calling agent to the server; see `mcp.caller`.

    Of the environment it includes only our settings, agents' config folders and session ids.
    """
    try:
        cwd = os.getcwd()
    except OSError:
        cwd = ""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("RECALLETTA_") or name.endswith(_PASSED_SUFFIXES)
    }
    fields = {"cwd": cwd, "agent": agent, "environment": environment, "parent": os.getppid()}
    return json.dumps(fields).encode() + b"\n"


def main() -> int:
    """Parse the command line, relay between stdin and stdout, and return the exit status."""
    match daemon_client.apply_folder_flags(sys.argv[1:]):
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
        Relay(_build_header(agent), lambda line: transport.write_all(protocol, line)).run(
            lambda: os.read(0, 65536)
        )
    return 0
