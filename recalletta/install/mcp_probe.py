"""Starts an MCP server as an agent would, to see whether it answers."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress

from recalletta import __version__
from recalletta.model import Json
from recalletta.text import one_line

_TIMEOUT_SECONDS = 30
_EXIT_SECONDS = 3
_MAX_LINE_BYTES = 2**20
# The variables that the strictest agent passes to a server, and those that Windows needs.
_PASSED_VARIABLES = (
    "HOME",
    "PATH",
    "LANG",
    "SHELL",
    "TERM",
    "TMPDIR",
    "SYSTEMROOT",
    "USERPROFILE",
    "TEMP",
)
_INITIALIZE_PARAMS = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "recalletta doctor", "version": __version__},
}
_CALL = {"name": "recent_sessions", "arguments": {"limit": 1}}


def probe_server(entry: Json, variables: Mapping[str, str]) -> str | None:
    """Start the MCP server of a settings entry, call a tool, and stop it. Return why that failed,
    or None.

    The server gets a minimal environment, plus the entry's and `variables`.
    """
    environment = {name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ}
    with tempfile.TemporaryFile() as errors:
        try:
            server = subprocess.Popen(
                [entry["command"], *entry.get("args", [])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env={**environment, **entry.get("env", {}), **variables},
            )
        except OSError as error:
            return f"{entry['command']}: {error.strerror}"
        except (KeyError, TypeError, ValueError):
            return "its entry has no usable command"
        answer = _call_server(server)
        with suppress(ValueError, KeyError, TypeError):
            if json.loads(answer or b"")["result"]["content"]:
                return None
        if answer is None:
            return f"nothing came in {_TIMEOUT_SECONDS} s"
        errors.seek(0)
        last_line = (answer or errors.read()).decode(errors="replace").strip().rpartition("\n")[2]
        return one_line(last_line, 200) or f"it exited with status {server.returncode}"


def _call_server(server: "subprocess.Popen[bytes]") -> bytes | None:
    """Initialise a server, call one tool, and end the process. Return its last line; None on timeout."""
    stdin, stdout = server.stdin, server.stdout
    assert stdin and stdout
    lines: list[bytes] = []

    def send(**message: object) -> None:
        """Write one JSON-RPC message to the server."""
        with suppress(OSError, ValueError):  # the server may be dead already
            stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            stdin.flush()

    def talk() -> None:
        """Shake hands and call a tool, then append the server's last answer to `lines`."""
        with stdout:
            send(id=1, method="initialize", params=_INITIALIZE_PARAMS)
            if b'"serverInfo"' in (line := stdout.readline(_MAX_LINE_BYTES)):
                send(method="notifications/initialized")
                send(id=2, method="tools/call", params=_CALL)  # the relay lists tools by itself
                line = stdout.readline(_MAX_LINE_BYTES)
            lines.append(line)

    talker = threading.Thread(target=talk, daemon=True)
    talker.start()
    talker.join(_TIMEOUT_SECONDS)
    answer = lines[0] if lines else None
    with suppress(OSError):
        stdin.close()
    try:
        server.wait(_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()
    return answer
