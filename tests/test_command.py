"""A command does the same whether the daemon's runner runs it, or its own process."""

import json
import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.invokers import AGENT
from tests.support.machine import eventually
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

NOT_HANDED_OVER = 99
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


class Way:
    """Starts `recalletta` as users do, and makes sure of which process runs the command."""

    def __init__(self, machine, by_runner):
        self.machine, self.by_runner = machine, by_runner
        self.env = {"RECALLETTA_NO_DAEMON": "1"}
        if by_runner:  # the command's own process cannot load typer
            (trap := machine.home / "trap").mkdir(exist_ok=True)
            (trap / "typer.py").write_text(f"import os\nos._exit({NOT_HANDED_OVER})\n")
            self.env = {"PYTHONPATH": str(trap)}
            machine.run("daemon", "start")

    def start(self, *arguments, env=None, cwd=None, parent=(), **streams):
        command = [*parent, *self.machine.command("recalletta"), *map(str, arguments)]
        env = self.machine.environment(self.env | (env or {}))
        options = {"stdin": subprocess.DEVNULL, **PIPES, **streams}
        return subprocess.Popen(command, env=env, cwd=cwd or self.machine.home, **options)

    def run(self, *arguments, **options):
        """Return (status, stdout, stderr). A runner that is starting or busy is tried again."""

        def attempt():
            with self.start(*arguments, **options) as process:
                out, err = ((stream or b"").decode() for stream in process.communicate())
            return process.returncode != NOT_HANDED_OVER and (process.returncode, out, err)

        return eventually(attempt)

    def start_blocked(self, session):
        """Return a command that has begun to print more than its pipe holds."""

        def attempt():
            process = self.start("show", session.id, "--json")
            if process.stdout.read(1):
                return process
            process.communicate()
            return None

        return eventually(attempt)


@pytest.fixture
def shop(home, machine):
    folder = machine.repository()
    session = Claude(home, folder, "2025-03-01T23:30:00Z").turn("Mend the café's rounding")
    session.edit("README.md")
    for number in range(60):
        session.turn(f"Go on with part {number}", "words " * 800)
    machine.run("import")
    return session


@pytest.fixture(params=["by the runner", "by itself"])
def way(request, machine, shop):
    return Way(machine, request.param == "by the runner")


def find_runners(machine):
    return [
        child for daemon in machine.daemons() for child in daemon.children() if is_runner(child)
    ]


def is_runner(process):
    return process.status() != psutil.STATUS_ZOMBIE and "recalletta.cli.runner" in process.cmdline()


def test_output_and_status_are_the_same_either_way(machine, shop):
    machine.run("kb", "add", "notes/tax", stdin="Tax is rounded half up.", cwd=shop.cwd)
    ways = Way(machine, False), Way(machine, True)
    statuses = []
    for arguments in (
        ["--help"],
        ["forget", "--help"],
        ["search", "café", "rounding"],
        ["search", "--file", "./README.md"],
        ["search"],
        ["search", "--limit=many"],
        ["show", f"{shop.id}@1"],
        ["show", "0000"],
        ["start"],
        ["history", "list", "--json"],
        ["why", "README.md"],
        ["list"],
        ["kb", "show", "notes/tax"],
    ):
        alone, handed = (way.run(*arguments, cwd=shop.cwd) for way in ways)
        assert handed == alone, arguments
        statuses.append(alone[0])
    assert set(statuses) == {0, 1, 2}


def test_a_command_s_variables_count_for_it_alone(way, shop):
    late = ["history", "list", "--when", "2025-03-02", "--json"]
    assert len(json.loads(way.run(*late, env={"TZ": "JST-9"})[1])) == 1
    assert json.loads(way.run(*late)[1]) == []
    status, _, error = way.run("start", env={"RECALLETTA_START_BUDGET": "much"})
    assert (status, "RECALLETTA_START_BUDGET" in error) == (1, True)
    assert way.run("start")[0] == 0


def test_an_agent_is_known_by_its_variables_or_its_process(way, machine, shop):
    machine.run("project", "set", "shop", "--isolated")
    (agent := machine.home / "gemini").write_text(
        "import subprocess, sys\nsys.exit(subprocess.call(sys.argv[1:]))\n"
    )
    for caller in ({"env": AGENT}, {"parent": [sys.executable, agent]}):
        status, out, _ = way.run("show", f"{shop.id}@0", **caller)
        assert (status, out) == (1, "")
        assert "rounding" in way.run("show", f"{shop.id}@0")[1]  # and the user is not taken for it


def test_styles_go_only_to_a_terminal(way):
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stdout:
        way.run("history", "list", stdout=stdout, env={"TERM": "xterm"})
        assert b"\x1b[" in shown.read(4096)
    assert "\x1b" not in way.run("history", "list", env={"TERM": "xterm"})[1]


def test_a_closed_pipe_ends_the_command_quietly(way, shop):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed:
        for arguments in (["history", "list"], ["show", shop.id, "--json"]):
            assert way.run(*arguments, stdout=closed) == (1, "", "")
    assert way.run("history", "list")[1].count("\n") == 1


def test_a_command_ends_although_its_error_cannot_be_printed(way):
    with open("/dev/full", "wb") as full:
        assert way.run("show", "0000", stderr=full)[0] != 0


def test_a_missing_git_is_a_plain_error(way, shop):
    status, _, error = way.run("why", "README.md:1", cwd=shop.cwd, env={"PATH": "/nowhere"})
    assert (status, "Traceback" in error) == (1, False)


def test_one_caller_s_forced_colours_do_not_reach_the_next(machine, shop):
    way = Way(machine, True)
    way.run("list")
    machine.starts = "as users do"
    assert "\x1b" in machine.run("--help", env={"FORCE_COLOR": "1", "TERM": "xterm"}).stdout
    assert "\x1b" not in way.run("--help", env={"TERM": "xterm"})[1]


def test_ctrl_c_ends_the_command_and_its_output(way, shop):
    process = way.start_blocked(shop)
    process.send_signal(signal.SIGINT)
    out, error = process.communicate()
    assert (process.returncode, error.strip()) == (130, b"")
    assert b"part 59" not in out
    assert way.run("history", "list")[0] == 0


def test_a_killed_command_lets_go_of_its_pipes(way, shop):
    process = way.start_blocked(shop)
    process.kill()
    assert process.stderr.read() == b""
    process.communicate()
    assert way.run("history", "list")[0] == 0


def test_a_command_does_not_wait_for_a_busy_or_frozen_runner(machine, shop):
    way = Way(machine, True)
    machine.starts = "as users do"
    with way.start_blocked(shop) as blocked:
        assert len(machine.sessions()) == 1
        assert json.loads(b"{" + blocked.stdout.read())["session_id"] == shop.id
    (runner,) = find_runners(machine)
    runner.suspend()
    try:
        assert len(machine.sessions()) == 1
    finally:
        runner.resume()
    assert way.run("history", "list")[1].count("\n") == 1


def test_a_runner_that_dies_is_reported_and_replaced(machine, shop):
    way = Way(machine, True)
    process = way.start_blocked(shop)
    find_runners(machine)[0].kill()
    error = process.communicate()[1].decode()
    assert (process.returncode, "run the command again" in error) == (1, True)
    assert way.run("history", "list")[0] == 0


def test_the_runner_ends_with_the_daemon(machine, shop):
    Way(machine, True).run("status")
    (runner,) = find_runners(machine)
    machine.kill_daemon()
    eventually(lambda: not psutil.pid_exists(runner.pid) or not is_runner(runner))


def test_the_usual_data_folder_is_found_without_platformdirs(home, machine):
    del machine.env["RECALLETTA_DATA_DIR"]
    machine.data = home / ".local/share/recalletta"
    way = Way(machine, True)
    (home / "trap/platformdirs.py").write_text("raise SystemExit(7)")
    assert str(machine.data) in way.run("status")[1]
