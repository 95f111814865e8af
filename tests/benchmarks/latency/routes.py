"""The dashboard's routes, each as one request to a running `recalletta ui`."""

import json
import subprocess
from functools import partial
from pathlib import Path

import httpx

from tests.benchmarks.latency.inputs import Inputs
from tests.benchmarks.latency.timer import Timer, run

_SESSION = {"session": "{session}"}
TIMED = {
    **{name: {} for name in ("basics", "live", "health", "rules", "kb", "context/given")},
    **{name: {} for name in ("setup", "setup/progress")},
    **dict.fromkeys(("session", "session/length", "session/commits", "forget"), _SESSION),
    "activity": {"days": 90},
    "search": {"query": "{word}"},
    "session/steps": _SESSION | {"page": 0},
    "session/find": _SESSION | {"query": "{word}"},
    "session/message": _SESSION | {"message": "{message}"},
    "context/preview": {"agent": "claude", "folder": "{cwd}", "prompt": "{sentence}"},
    "context/one": {"key": 1},
    "rules/add": {"text": "Always tag release{number} first"},
    "rules/decide": {"rule": "{rule}", "text": "{rule_text}", "verdict": "reject"},
    "kb/preview": {"text": "{sentence}"},
    "kb/save": {"path": "saved/{number}.md", "text": "{sentence}"},
    "kb/entry": {"entry": "{entry}"},
    "kb/pin": {"entry": "{entry}", "pinned": False},
    "kb/erase": {"entry": "{entry}", "seen": 1},
}
NOT_TIMED = {"needs an agent's proposal": ("kb/decide",), "is `init`": ("setup/install",)}


def measure(timer: Timer, rounds: list[Inputs]) -> None:
    """Start the dashboard, and request each route in each round."""
    if not any(timer.wants(f"dashboard: {name}") for name in TIMED):
        return
    command = ["recalletta", "ui", "--port=0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address = json.loads(b"".join(iter(server.stdout.readline, b"}\n")) + b"}")
            token = {"Authorization": f"Bearer {Path(address['token_file']).read_text()}"}
            base = f"http://127.0.0.1:{address['port']}/api/"
            with httpx.Client(base_url=base, headers=token, timeout=120) as client:
                for inputs in rounds:
                    _request_all(timer, client, inputs._asdict() | _make_subjects(inputs.number))
        finally:
            server.terminate()


def _make_subjects(number: int) -> dict[str, str]:
    """Store a rule and an entry for the routes that change one, and return their placeholders."""
    text = f"Always sign build{number} first"
    run("recalletta", "correct", "--global", text)
    rule = next(r for r in json.loads(run("recalletta", "list", "--json")) if text in r["text"])
    entry = json.loads(run("recalletta", "kb", "add", "--global", f"own/{number}", text, "--json"))
    return {"rule": rule["id"], "rule_text": rule["text"], "entry": entry["id"]}


def _request_all(timer: Timer, client: httpx.Client, values: dict[str, object]) -> None:
    for name, body in TIMED.items():
        filled = {k: v.format(**values) if isinstance(v, str) else v for k, v in body.items()}
        if timer.wants(f"dashboard: {name}"):
            timer.take(f"dashboard: {name}", partial(_post, client, name, filled))


def _post(client: httpx.Client, name: str, body: dict) -> None:
    if (response := client.post(name, json=body)).is_error:
        raise RuntimeError(response.text)
