"""What the commands really print, and what routes and tools answer that no schema describes."""

import json
import re
import signal
import subprocess
from pathlib import Path

import httpx
import pytest

from recalletta.search.embeddings import model_files
from tests.mail.live import Live
from tests.release import shapes
from tests.release.snapshots import note
from tests.release.story import Story
from tests.release.user import ALONE, User
from tests.support.hooks import fire
from tests.support.machine import BIN, eventually
from tests.support.service import Service
from tests.support.transcripts import Claude, Codex

pytestmark = pytest.mark.slow

METRICS_TOKEN = "token-of-the-metrics-0123456789"


def test_commands_on_a_filled_store(hold, programs, tmp_path, service):
    story = Story(tmp_path.resolve(), service)
    for tour in (_recall, _knowledge, _maintenance, _assistant, _service, _leave):
        tour(story)
    hold("json-memory", story.dev.seen)


def _recall(story):
    dev = story.dev
    for session in dev("history", "list", "-n", 100):
        dev("show", session["id"])
    dev("search", "invoice", "-t", "messages,kb,rules", "-n", 20)
    dev("history", "search", "invoice")
    dev("history", "search", "invoice", "--remote")
    dev("start", "round the invoice total")
    dev("resume", story.fix.id)
    dev("why", "total.py:1")
    dev("why", "total.py")
    dev("status")
    dev("config", "get", "start.budget")
    dev("config", "list")
    dev("config", "patterns")
    for line in dev.run("export", "--json").splitlines():
        change = json.loads(line)
        dev.saw(change, "recalletta", "export", name=f"gives ({change['kind']})")


def _knowledge(story):
    dev, folder = story.dev, story.dev.home / "notes"
    for command in ("list", "compile", "quality", "health"):
        dev(command)
    dev("pin", "--list")
    dev("kb", "list")
    dev("kb", "search", "invoice")
    dev("kb", "show", "ops/deploy.md")
    dev("kb", "history", "ops/deploy.md")
    dev("kb", "export", folder)
    dev("kb", "export", folder)
    (folder / "new.md").write_text("New.")
    (folder / "binary.md").write_bytes(b"\0\xff\0")
    dev("kb", "import", folder)
    for command in ("list", "show", "shares", "container"):
        dev("project", command)


def _maintenance(story):
    dev = story.dev
    for command in ("list", "stats", "usage", "cleanup"):
        dev("maintenance", command)
    dev("maintenance", "undo", dev("maintenance", "changes")[0]["id"])


def _assistant(story):
    calls = {
        "add_memory": {"content": "I play the cello.", "source_id": "chat:2", "wait": True},
        "search_memories": {"query": "bees"},
        "ask_memory": {"question": "Do I keep bees?"},
        "get_profile": {"query": "bees"},
        "list_memories": {"limit": 1},
    }
    for tool, arguments in calls.items():
        part = story.dev.seen[f"/mcp {tool}"] = {}
        shapes.of_value(part, story.assistant.tool(tool, **arguments))


def _service(story):
    dev, database = story.dev, ("--database", story.service.database)
    dev.service("keys", "list", *database)
    dev.service("backup", "../backup.db", *database)
    dev.service("restore", "../backup.db", "--database", "../restored.db")
    dev.service("move", "--to", "../moved.db", *database)


def _leave(story):
    dev = story.dev
    dev("queue", "list")
    dev("queue", "retry")
    dev("project", "unshare", "mate")
    dev("project", "leave", "mate")
    dev("logout")


def test_commands_that_set_a_machine_up(hold, programs, machine):
    user = User(machine.home, env={})
    user.cwd = machine.repository()
    work = Claude(user.home, user.cwd).turn("Round the total.")
    Codex(user.home, user.cwd).turn("Add the tax.")
    for command in ("install-hooks", "setup", "init"):
        user(command, "--dry-run")
        user(command, "--yes", "--no-monitor")
    user("init", "--yes", "--scope", "project")
    user("init", "--yes", env={"RECALLETTA_MONITOR_POLL_SECONDS": "0.2"})
    user("monitor", "claude")
    _open_and_close_a_window(user)
    machine.run("nobody", program="recalletta-hook")
    eventually(lambda: (fire(machine, work, "start"), user("hook", "stats")["last_success_at"])[1])
    user("daemon", "stop")
    assert user("status")["warnings"]
    for command in ("start", "status", "install", "restart"):
        user("daemon", command)
    user("doctor", codes=(1,))
    user("daemon", "uninstall")
    user("monitor", "--stop")
    user("init", "--yes", "--uninstall")
    (machine.data / "store.db").write_bytes(b"damaged " * 512)
    assert user("doctor", "--fix", env=ALONE, codes=(0, 1))["rebuilt"]
    hold("json-setup", user.seen)


def _open_and_close_a_window(user):
    def window():
        return [each for each in user("status")["windows"] if each["pid"] == agent.process.pid]

    agent = Live(user.machine, user.cwd)
    try:
        eventually(window)
    finally:
        agent.kill()
    eventually(lambda: all(each["closed_at"] for each in window()))


def test_the_servers(hold, machine, tmp_path, monkeypatch):
    user, command = User(machine.home), [BIN / "recalletta", "ui", "--port=0", "--json"]
    environment = machine.environment(ALONE)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as ui:
        try:
            shown = json.loads("".join(iter(ui.stdout.readline, "}\n")) + "}")
            bearer = {"Authorization": f"Bearer {Path(shown['token_file']).read_text()}"}
            url = f"http://127.0.0.1:{shown['port']}/dispatch/wake"
            woken = httpx.post(url, headers=bearer, timeout=60, trust_env=False)
        finally:
            ui.send_signal(signal.SIGTERM)
    user.saw(shown, "recalletta", "ui")
    part = user.seen["POST /dispatch/wake"] = {}
    shapes.of_value(part, woken.json(), f"gives {woken.status_code}")

    monkeypatch.setenv("RECALLETTA_SERVICE_METRICS_TOKEN", METRICS_TOKEN)
    with Service(tmp_path / "service") as service:
        http = service.client(METRICS_TOKEN)
        described, metrics = http.get("/openapi.json"), http.get("/metrics")
    part = user.seen["GET /openapi.json"] = {}
    shapes.of_value(part, {"openapi": described.json()["openapi"]})
    part = user.seen["GET /metrics"] = {}
    for name, kind in re.findall(r"# TYPE (recalletta_\w+)(?<!_created) (\w+)", metrics.text):
        note(part, f"gives {name}", kind)
    hold("json-servers", user.seen)


def test_the_embeddings_commands(hold, machine, fetched):
    user = User(machine.home)
    Claude(user.home, user.home).turn("Round the total.")
    user("import")
    user("embeddings", "info")
    user("embeddings", "setup", fetched.data / "models" / model_files.DEFAULT_MODEL)
    for command in ("bootstrap", "rebuild-index", "verify", "info"):
        user("embeddings", command)
    hold("json-embeddings", user.seen)
