"""The MCP tools, each as one call on a relay that is running."""

import json
import subprocess
from functools import partial

from tests.benchmarks.latency.inputs import Inputs
from tests.benchmarks.latency.timer import Timer

TIMED = {
    "search": {"query": "{sentence}"},
    "read_session": {"id": "{session}"},
    "recent_sessions": {},
    "start_context": {},
    "why": {"file": "{file}"},
    "report_correction": {"rule": "Always run lint{number} first"},
    "write_entry": {"path": "agent/{number}.md", "text": "{sentence}"},
    "read_entry": {"path": "agent/{number}.md"},
    "forget": {"id": "agent/{number}.md"},
    "claim_task": {},
    "live_sessions": {},
    # Refused for want of a task or a live session, so only the refusal is timed.
    "complete_task": {"id": "0", "answer": "[]"},
    "send_message": {"text": "{word}", "to": "0"},
    "read_inbox": {},
}
_REFUSED = ("complete_task", "send_message", "read_inbox")


def measure(timer: Timer, rounds: list[Inputs]) -> None:
    """Start a relay in each round's folder, and call each tool. The very first loads the server."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    client = {"protocolVersion": "2025-06-18", "capabilities": {}}
    client["clientInfo"] = {"name": "latency", "version": "1"}
    for inputs in rounds if any(timer.wants(f"MCP: {name}") for name in TIMED) else ():
        with subprocess.Popen(["recalletta-mcp"], cwd=inputs.cwd, **pipes) as relay:
            timer.take("MCP: start of the relay", partial(_ask, relay, "initialize", client))
            _send(relay, method="notifications/initialized")
            for name, arguments in TIMED.items():
                filled = {key: text.format(**inputs._asdict()) for key, text in arguments.items()}
                if all(filled.values()):
                    timer.take(f"MCP: {name}", partial(_call, relay, name, filled))


def _send(relay: subprocess.Popen, **message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0"} | message), file=relay.stdin, flush=True)


def _ask(relay: subprocess.Popen, method: str, parameters: dict) -> dict:
    _send(relay, id=1, method=method, params=parameters)
    return json.loads(relay.stdout.readline())["result"]


def _call(relay: subprocess.Popen, name: str, arguments: dict) -> None:
    result = _ask(relay, "tools/call", {"name": name, "arguments": arguments})
    if result.get("isError") and name not in _REFUSED:
        raise RuntimeError(result["content"][0]["text"])
