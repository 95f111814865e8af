"""The commands that `init` writes stay in people's settings while recalletta is upgraded."""

import json
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

import recalletta
from recalletta import hook_log
from recalletta.agents import AGENTS
from recalletta.install import autostart, command_lines
from tests.mail.live import Live
from tests.mcp.agent import HELLO
from tests.release import snapshots
from tests.release.user import User
from tests.support.machine import BIN, eventually

pytestmark = pytest.mark.slow


def places(machine):
    return {
        "{python}": sys.executable,
        "{package}": recalletta.__path__[0],
        "{bin}": str(BIN),
        "{data}": str(machine.data),
        "{version}": "{}.{}.".format(*sys.version_info),
    }


def launches(value, event=""):
    """The key above each command in parsed settings, and the command as a shell would get it."""
    if isinstance(value, dict):
        if isinstance(value.get("args"), list):
            value = {"command": [value["command"], *value["args"]]}
        for key, item in value.items():
            yield from launches(item, event if key in ("hooks", "command") else key)
    elif isinstance(value, list) and not all(isinstance(item, str) for item in value):
        for item in value:
            yield from launches(item, event)
    elif value and isinstance(value, str | list):
        command = value if isinstance(value, str) else shlex.join(value)
        plain = re.sub(r"\S+ -ESP -c '[^']+' \S+ \S+ ", "", command)
        if re.match(r"(\{ )?\S*/recalletta-(hook|mcp) ", plain):
            # The last two are as it was installed earlier, and still work.
            for form in (command, plain, command_lines.remove_braces(plain)):
                yield event, form


def written(path):
    text = path.read_text()
    if path.suffix == ".js":
        return launches(json.loads(re.search(r"const COMMAND = (.*);", text)[1]), "plugin")
    if path.suffix in (".json", ".toml"):
        return launches((json if path.suffix == ".json" else tomllib).loads(text))
    return []


def test_the_commands_that_are_installed(hold, programs, machine, monkeypatch):
    user, found = User(machine.home), []
    for agent in AGENTS.values():
        programs(agent.program or agent.name)
    for version in ("0.99.0", "0.177.3"):  # an old Codex has no hooks
        programs("codex", f"print('codex-cli {version}')")
        for change in user("init", "--yes", "--no-import", "--no-monitor")["changes"]:
            path = user.home / change["path"]
            found += [(path, *each) for each in written(path)] if path.exists() else []
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(machine.data))
    service = autostart.Systemd().render_file()
    found.append((service.path, "unit", re.search("ExecStart=(.*)", service.text)[1]))
    surface = {}
    for path, event, command in found:
        command = command.replace(f"{BIN}/python -ESP", "{python} -ESP")
        for name, place in places(machine).items():
            command = command.replace(place, name)
        part = surface.setdefault(f"~/{path.relative_to(user.home)}", {})
        snapshots.note(part, f"gives {event}: {command}", "command")
    hold("hooks", surface)


def promised(machine, wanted):
    """The distinct commands of the snapshot that match, each with an event that runs it."""
    found = {}
    for name in sorted(name for part in snapshots.load("hooks").values() for name in part):
        event, _, command = name.removeprefix("gives ").partition(": ")
        if re.search(wanted, command):
            for placeholder, place in places(machine).items():
                command = command.replace(placeholder, shlex.quote(place))
            found[command] = event
    assert found
    return found.items()


def shell(command, stdin):
    """With no variable of ours: the command must name the data folder itself."""
    done = subprocess.run(command, shell=True, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def running(machine):
    """A daemon, started by the unit's command."""
    [(command, _)] = promised(machine, "-m recalletta.daemon")
    with subprocess.Popen(f"exec {command}", shell=True) as daemon:
        try:
            eventually(lambda: User(machine.home, env={})("daemon", "status")["reachable"])
            yield
        finally:
            daemon.kill()


def test_every_hook_that_was_ever_installed_still_reports(machine, running, monkeypatch):
    def reports(command, stdin):
        (machine.data / "hooks.log").unlink(missing_ok=True)
        shell(command, stdin)
        with monkeypatch.context() as patch:
            patch.setenv("RECALLETTA_DATA_DIR", str(machine.data))
            return [
                run for run in hook_log.read_runs() if run[2] != "other" and run[5] == hook_log.OK
            ]

    for number, (command, event) in enumerate(promised(machine, "recalletta-hook(?!.*--wait)")):
        payload = {"session_id": f"s{number}", "cwd": str(machine.home)}
        if event == "notify":
            command += " " + shlex.quote(json.dumps(payload | {"type": "agent-turn-complete"}))
        elif "--event" not in command:
            payload["hook_event_name"] = "Stop" if event == "plugin" else event
        [run] = eventually(lambda c=command, p=payload: reports(c, json.dumps(p)))
        assert run[1] in AGENTS and run[1] in command.split()


def test_every_waiter_still_wakes_its_agent(machine, running):
    for command, _ in promised(machine, "--wait"):
        session = Live(machine, machine.home)
        try:
            eventually(lambda s=session: s.fire("start", source="startup"))
            waiter = session.run("/bin/sh", "-c", command, stdin=session.payload("turn-end"))
            User(machine.home)("send", session.id, "Rebase first.")
            assert "Rebase first." in waiter.mail()
        finally:
            session.kill()


def test_every_mcp_server_still_answers(machine, running):
    hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
    for command, _ in promised(machine, "recalletta-mcp"):
        answer = json.loads(shell(command, hello + "\n"))
        assert answer["result"]["serverInfo"]["name"] == "recalletta"
