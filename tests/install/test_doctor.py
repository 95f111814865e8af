"""`doctor` names each fault with its fix."""

import os
import signal
import subprocess
import sys

import pytest

from recalletta import hook_log
from recalletta.actions import daemon_control
from recalletta.agents import AGENTS
from recalletta.install import mcp_probe
from recalletta.store import meta
from recalletta.store.database import Store
from tests.support.machine import BIN, eventually

pytestmark = pytest.mark.slow

CLAUDE = ".claude/settings.json"


@pytest.fixture
def claude(user):
    """One agent, so that one MCP server is started."""
    for name in (".codex", ".gemini"):
        (user.home / name).rmdir()
    return user


def problems(report):
    assert all(fault["fix"] for fault in report["faults"])
    return " ".join(fault["problem"] for fault in report["faults"])


def test_a_moved_installation_is_found_and_mended(claude, machine):
    claude.init()
    good = claude.files()
    for name in (CLAUDE, ".claude.json"):
        claude.write(name, (claude.home / name).read_text().replace(str(BIN), "/gone"))
    report = claude.json("doctor", code=1)
    assert "hooks are out of date" in problems(report) and "does not answer" in problems(report)

    report = claude.json("doctor", "--fix")
    assert report["ok"] and len(report["fixed"]) == 3 and claude.files() == good
    found = {a["name"]: (a["installed"], a["mcp_reachable"]) for a in report["agents"]}
    assert found == dict.fromkeys(AGENTS, (False, None)) | {"claude": (True, True)}
    assert not machine.daemons()


def test_fix_approves_nothing_and_undoes_no_choice(user):
    user.run("install-hooks", "--yes")
    user.write(CLAUDE, user.read(CLAUDE) | {"disableAllHooks": True})
    before = user.files()
    report = user.json("doctor", "--fix", code=1)
    assert [fault["area"] for fault in report["faults"]] == ["codex", "claude"]
    assert "/hooks" in report["faults"][0]["fix"] and user.files() == before


def test_fix_does_not_undo_an_uninstall(claude):
    claude.init()
    claude.uninstall()
    before = claude.files()
    report = claude.json("doctor", "--fix", code=1)
    assert {fault["fix"] for fault in report["faults"]} == {"recalletta init"}
    assert claude.files() == before


def test_a_relay_whose_server_cannot_load_is_unreachable(user):
    user.write("broken/msgspec/__init__.py", "raise ImportError")
    entry = {
        "command": str(BIN / "recalletta-mcp"),
        "env": {"PYTHONPATH": str(user.home / "broken")},
    }
    assert "server failed" in mcp_probe.probe_server(entry, {"RECALLETTA_NO_DAEMON": "1"})


def test_hooks_that_were_turned_off_in_the_agent_are_faults(user):
    user.run("install-hooks", "--yes", "--trust")
    with (user.home / ".codex/config.toml").open("a") as file:
        file.write("enabled = false\n")  # under the last approval, as /hooks does
    settings = user.read(".gemini/settings.json")
    disabled = [settings["hooks"]["AfterAgent"][0]["hooks"][0]["command"]]
    user.write(".gemini/settings.json", settings | {"hooksConfig": {"disabled": disabled}})
    said = problems(user.json("doctor", code=1))
    assert "turned off in Codex" in said and "turned off in Gemini" in said


def test_a_changed_hook_is_no_longer_approved(user, monkeypatch):
    user.run("install-hooks", "--yes", "--trust")
    assert "All is well." in user.run("doctor").stdout
    monkeypatch.setenv("RECALLETTA_CONFIG_DIR", str(user.home / "elsewhere"))
    assert "until they are approved" in problems(user.json("doctor", "--fix", code=1))


def test_a_broken_config_and_a_damaged_store_are_reported_beside_the_rest(claude, machine):
    claude.run("install-hooks", "--yes")
    claude.write("data/config.toml", "[hook")
    store = claude.write("data/store.db", b"not a database" * 999)
    report = claude.json("doctor", "--fix", code=1)
    assert [fault["area"] for fault in report["faults"]] == ["config", "store"] and problems(report)
    assert report["agents"][0]["hooks"] == "hooks"
    assert "damaged" in machine.run("doctor", code=1).stdout

    claude.uninstall()
    assert not (claude.home / CLAUDE).exists() and store.read_bytes() == b"not a database" * 999


def test_a_failing_hook_is_a_fault_until_one_succeeds(claude):
    claude.run("install-hooks", "--yes")
    assert claude.json("doctor")["agents"][0]["last_run_at"] is None
    hook_log.record("claude", "Stop", 0.1, 0, "disk full")
    assert "disk full" in problems(claude.json("doctor", code=1))
    hook_log.record("claude", "Stop", 0.1, 0, hook_log.OK)
    assert claude.json("doctor")["agents"][0]["last_success_at"]


def test_fix_revives_a_dead_monitor(claude, machine):
    claude.run("install-hooks", "--yes")
    with Store() as store:
        meta.Key("watched", None).set(store, ["claude"])
    report = claude.json("doctor", "--fix")
    assert "not running" in report["fixed"][0]["problem"]
    assert report["daemon"]["pid"] == machine.daemons()[0].pid


def test_fix_replaces_a_frozen_daemon(claude, machine, monkeypatch):
    monkeypatch.setattr(daemon_control, "_STOP_SECONDS", 1)
    claude.run("install-hooks", "--yes")
    frozen = machine.json("monitor")["pid"]
    os.kill(frozen, signal.SIGSTOP)
    report = claude.json("doctor", "--fix")
    assert report["daemon"]["reachable"] and report["daemon"]["pid"] != frozen


def test_fix_ends_a_frozen_daemon_before_it_needs_the_store(claude, machine, monkeypatch):
    monkeypatch.setattr(daemon_control, "_STOP_SECONDS", 0.2)
    claude.run("install-hooks", "--yes")
    holding = """from recalletta.daemon.__main__ import main
from recalletta.store.database import Store
(store := Store()).run("BEGIN IMMEDIATE")
main(stay=True)"""
    with subprocess.Popen([sys.executable, "-c", holding], env=machine.environment()) as frozen:
        try:
            eventually(daemon_control.fetch_health)
            frozen.send_signal(signal.SIGSTOP)
            assert claude.json("doctor", "--fix")["daemon"]["pid"] is None
        finally:
            frozen.kill()


def test_a_service_that_is_down_is_a_fault(claude, machine, service):
    claude.run("install-hooks", "--yes")
    machine.log_in(service)
    assert claude.json("doctor")["service"]["reachable"]
    service.stop()
    assert [fault["area"] for fault in claude.json("doctor", code=1)["faults"]] == ["service"]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("raise SystemExit('no module')", "no module"),
        ("print('Welcome!')", "Welcome!"),
        ('input(); print(\'{"result": {"serverInfo": {}}}\')', "exited"),
        ("import sys; sys.stdin.read()", "nothing came"),
    ],
)
def test_a_server_that_starts_but_does_not_answer_is_unreachable(user, monkeypatch, source, said):
    monkeypatch.setattr(mcp_probe, "_TIMEOUT_SECONDS", 1)
    user.program("server", source)
    assert said in mcp_probe.probe_server({"command": "server"}, {})
