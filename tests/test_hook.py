"""Whatever is broken, a hook exits quietly with 0, and the turn is captured once it is mended.

`fire` checks the exit status and stderr. How long hooks take under faults is a benchmark.
"""

import os
import signal
import subprocess

import pytest

from tests.support import faults
from tests.support.hooks import fire, payload
from tests.support.machine import BIN, eventually
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

EVENTS = ("start", "prompt", "pre-compact", "turn-end", "end")


@pytest.mark.parametrize("is_running", [True, False], ids=["daemon up", "daemon down"])
@pytest.mark.parametrize("fault", faults.ANYWHERE, ids=lambda fault: fault.__name__)
def test_a_turn_survives(fault, is_running, home, machine):
    (home / ".claude").mkdir()
    machine.run("init", "--yes", "--no-monitor")
    machine.run("daemon", "start" if is_running else "stop")
    machine.has_deadline = True
    session = Claude(home, home)
    with fault(machine):
        session.turn("said during the fault")
        for kind in EVENTS:
            fire(machine, session, kind, prompt="a prompt that is long enough")
    fire(machine, Claude(home, home), "start")
    eventually(lambda: machine.stored() == ["said during the fault", "Done."])


@pytest.mark.parametrize(
    "stdin", ["", "{", "[1]", "\0\0\xff", "[" * 100_000, '{"hook_event_name": "Stop", "cwd": 7}']
)
def test_garbled_input_loses_no_turn(stdin, home, machine):
    (home / ".claude").mkdir()
    machine.run("init", "--yes", "--no-monitor")
    machine.run("daemon", "start")
    Claude(home, home).prompt("kept")
    done = machine.run("claude", program="recalletta-hook", stdin=stdin)
    assert (done.stdout, done.stderr) == ("", "")
    eventually(lambda: machine.stored() == ["kept"])


@pytest.mark.parametrize("arguments", [[], ["--halp"], ["emacs"], ["--data-dir"], ["--notify"]])
def test_no_command_line_makes_it_fail(arguments, machine):
    done = machine.run(*arguments, program="recalletta-hook", env={"RECALLETTA_NO_DAEMON": "1"})
    assert (done.stdout, done.stderr) == ("", "")


@pytest.mark.parametrize("deadline", ["0.2", "soon"])
def test_input_that_never_ends_is_given_up_on(deadline, machine):
    """A deadline that is no usable number means the default."""
    machine.env["RECALLETTA_HOOK_DEADLINE"] = deadline
    with subprocess.Popen(
        [BIN / "recalletta-hook", "claude"], stdin=subprocess.PIPE, env=machine.environment()
    ) as hook:
        assert hook.wait(60) == 0
    stats = machine.json("hook", "stats")
    assert stats["missed_of_last_20"] == 1
    assert stats["latency_ms"]["p50"] >= (200 if deadline == "0.2" else 1500)


def test_a_fault_that_stops_capture_is_mentioned_once(home, machine):
    machine.run("daemon", "start")
    with faults.broken_config(machine):
        muted = {"RECALLETTA_HOOK_INJECT_CONTEXT": "false"}
        assert fire(machine, Claude(home, home), "start", muted) == ""
        assert "recalletta doctor" in fire(machine, Claude(home, home), "start")
        assert fire(machine, Claude(home, home), "start") == ""
    assert "config.toml" in machine.json("hook", "stats")["last_error"]


def test_a_fault_is_not_mentioned_where_injection_is_off(home, machine):
    def start(folder):
        return fire(machine, Claude(home, folder), "start", {"RECALLETTA_NO_DAEMON": "1"})

    (private := home / "private").mkdir()
    machine.run("exclude", private)
    with faults.corrupt_store(machine):
        assert start(private) == ""
        settings = (path := machine.config / "config.toml").read_text()
        path.write_text("[hook]\ninject_context = false\n")
        assert start(home) == ""
        path.write_text(settings)
        assert "recalletta doctor" in start(home)


def test_a_log_that_hangs_does_not_hold_the_hook(machine):
    machine.data.mkdir(exist_ok=True)
    os.mkfifo(machine.data / "hooks.log")
    machine.has_deadline = True
    with subprocess.Popen(
        [BIN / "recalletta-hook", "claude"], stdin=subprocess.PIPE, env=machine.environment()
    ) as hook:
        assert hook.wait(60) == 0


def test_twenty_hooks_at_once_make_one_daemon(home, machine):
    sessions = [Claude(home, home).prompt(f"prompt {number}") for number in range(20)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [BIN / "recalletta-hook", "claude"]
    hooks = [subprocess.Popen(command, env=machine.environment(), **pipes) for _ in sessions]
    for hook, session in zip(hooks, sessions, strict=True):
        os.write(hook.stdin.fileno(), payload(session, "turn-end").encode())
        hook.stdin.close()
        hook.stdin = None
    # Reading to the end shows that the daemon holds none of the hooks' pipes.
    assert [(*hook.communicate(), hook.returncode) for hook in hooks] == [(b"", b"", 0)] * 20
    eventually(lambda: len(machine.stored()) == 20 and len(machine.daemons()) == 1, 90)
    assert (machine.data / "daemon.log").read_text().count("started") == 1


def test_a_hook_that_runs_out_of_time_while_loading_loses_no_turn(home, machine):
    (home / "slow").mkdir()
    (home / "slow/msgspec.py").write_text("import time; time.sleep(60)")
    session = Claude(home, home).turn("the axolotl")
    slow = {"PYTHONPATH": str(home / "slow"), "RECALLETTA_NO_DAEMON": "1"}
    machine.has_deadline = True
    assert fire(machine, session, "prompt", slow, prompt="the axolotl") == ""
    assert machine.traces("axolotl") == []
    machine.run("daemon", "start")
    eventually(lambda: machine.stored() == ["the axolotl", "Done."])


def test_a_frozen_daemon_counts_as_a_missed_deadline(home, machine):
    machine.run("daemon", "start")
    (daemon,) = machine.daemons()
    daemon.send_signal(signal.SIGSTOP)
    machine.has_deadline = True
    assert fire(machine, Claude(home, home), "start") == ""
    assert machine.json("hook", "stats")["missed_of_last_20"] == 1
    assert machine.daemons() == [daemon]
