"""Starting an MCP server as an agent would, to see whether it answers."""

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

_SECONDS = 30
_PARTING_SECONDS = 3
_MOST_BYTES = 2**20
# All that the strictest agent passes on, and what Windows cannot do without.
_PASSED = ("HOME", "PATH", "LANG", "SHELL", "TERM", "TMPDIR", "SYSTEMROOT", "USERPROFILE", "TEMP")
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "recalletta doctor", "version": __version__},
}
_CALL = {"name": "recent_sessions", "arguments": {"limit": 1}}


def failure(entry: Json, variables: Mapping[str, str]) -> str | None:
    """Why the server of a settings entry does not answer a call, or None if it does."""
    environment = {name: os.environ[name] for name in _PASSED if name in os.environ}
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
        answer = _converse(server)
        with suppress(ValueError, KeyError, TypeError):
            if json.loads(answer or b"")["result"]["content"]:
                return None
        if answer is None:
            return f"nothing came in {_SECONDS} s"
        errors.seek(0)
        said = (answer or errors.read()).decode(errors="replace").strip().rpartition("\n")[2]
        return one_line(said, 200) or f"it exited with status {server.returncode}"


def _converse(server: "subprocess.Popen[bytes]") -> bytes | None:
    """The server's last line, or None if it falls silent. It has ended on return."""
    stdin, stdout = server.stdin, server.stdout
    assert stdin and stdout
    lines: list[bytes] = []

    def send(**message: object) -> None:
        with suppress(OSError, ValueError):  # it may be dead already
            stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            stdin.flush()

    def talk() -> None:
        with stdout:
            send(id=1, method="initialize", params=_HELLO)
            if b'"serverInfo"' in (line := stdout.readline(_MOST_BYTES)):
                send(method="notifications/initialized")
                send(id=2, method="tools/call", params=_CALL)  # the relay lists tools by itself
                line = stdout.readline(_MOST_BYTES)
            lines.append(line)

    talker = threading.Thread(target=talk, daemon=True)
    talker.start()
    talker.join(_SECONDS)
    answer = lines[0] if lines else None
    with suppress(OSError):
        stdin.close()
    try:
        server.wait(_PARTING_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()
    return answer
