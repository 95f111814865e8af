import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.machine import BIN, Machine, eventually
from tests.support.transcripts import Claude, Codex, Gemini

pytestmark = pytest.mark.slow

OFF = {
    "RECALLETTA_MONITOR_POLL_SECONDS": "0",
    "RECALLETTA_MONITOR_WATCH_FILES": "false",
    "RECALLETTA_MONITOR_RESCAN_SECONDS": "0",
}
ONLY_POLLING = OFF | {"RECALLETTA_MONITOR_POLL_SECONDS": "0.1"}


@contextmanager
def running(home, name):
    """A process that looks like the agent."""
    (home / name).write_text("import sys; sys.stdin.read()")
    with subprocess.Popen([sys.executable, home / name], stdin=subprocess.PIPE) as process:
        yield process


def window(machine, process):
    return machine.sql("SELECT closed_at IS NOT NULL FROM windows WHERE pid = ?", process.pid)


def test_monitor_starts_one_process_and_adds_agents_to_it(home, machine):
    first = machine.json("monitor")
    assert (first["watching"], first["started"]) == (["codex"], True)
    Gemini(home, home).prompt("not watched")
    assert machine.json("monitor", "Claude") == first | {
        "watching": ["codex", "claude"],
        "started": False,
    }
    Claude(home, home).prompt("watched")
    eventually(lambda: machine.stored() == ["watched"])
    assert "codex, gemini, claude" in machine.run("monitor", "emacs", code=2).stderr
    machine.run("monitor", "--stop")
    assert machine.daemons() == []
    assert machine.json("status")["daemon"]["pid"] is None


@pytest.mark.parametrize(
    "trigger",
    [{"RECALLETTA_MONITOR_WATCH_FILES": "true"}, {"RECALLETTA_MONITOR_RESCAN_SECONDS": "0.3"}],
)
def test_file_events_and_rescans_each_work_alone(trigger, home, machine):
    machine.run("monitor", env=OFF | trigger)
    session = Codex(home, home).prompt("one")
    eventually(lambda: machine.stored() == ["one"])
    session.reply("two")
    eventually(lambda: machine.stored() == ["one", "two"])


def test_a_window_alone_captures_when_the_agent_exits(home, machine):
    machine.run("monitor", env=ONLY_POLLING)
    with running(home, "codex") as agent:
        eventually(lambda: window(machine, agent) == [(False,)])
        Codex(home, home).prompt("one")
        Codex(home, home).prompt("two")
        shown = [w for w in machine.json("status")["windows"] if w["pid"] == agent.pid]
        assert [(w["agent"], w["closed_at"]) for w in shown] == [("codex", None)]
    eventually(lambda: sorted(machine.stored()) == ["one", "two"])
    assert len(machine.sessions()) == 2


def test_a_window_survives_a_crash_and_the_monitor_catches_up(home, machine):
    machine.run("monitor", env=ONLY_POLLING)
    with running(home, "codex") as agent:
        eventually(lambda: window(machine, agent))
        machine.kill_daemon()
        Codex(home, home).prompt("while it was down")
        assert "not running" in machine.json("status")["warnings"][0]["problem"]
    machine.run("monitor", env=ONLY_POLLING)
    eventually(
        lambda: window(machine, agent) == [(True,)] and machine.stored() == ["while it was down"]
    )


def test_earlier_history_is_left_to_import_until_it_is_continued(home, machine):
    old, touched, resumed = (
        Gemini(home, home).prompt(text) for text in ("old", "touched", "resumed")
    )
    assert "3 earlier transcripts" in machine.run("monitor", "gemini").stderr
    touched.add({"$set": {"summary": "written when another session starts"}})
    resumed.reply("new")
    eventually(lambda: machine.stored() == ["resumed", "new"])
    machine.run("import")
    assert machine.texts(old.id) + machine.texts(touched.id) == ["old", "touched"]
    assert "earlier" not in machine.run("monitor", "gemini").stderr


def test_many_starts_at_once_make_one_daemon(machine):
    command = [BIN / "recalletta", "monitor"]
    starters = [
        subprocess.Popen(command, env=machine.environment(), stdout=subprocess.DEVNULL)
        for _ in range(5)
    ]
    assert [starter.wait() for starter in starters] == [0] * 5
    eventually(lambda: len(machine.daemons()) == 1)


def test_a_stranger_with_the_old_pid_is_never_signalled(home, machine):
    machine.run("monitor")
    machine.kill_daemon()
    with running(home, "stranger") as stranger:
        lines = (machine.data / "daemon.info").read_text().split("\n")
        (machine.data / "daemon.info").write_text(
            "\n".join([lines[0], str(stranger.pid), *lines[2:]])
        )
        assert machine.json("monitor", "--stop")["stopped"] is False
        assert machine.json("monitor")["pid"] != stranger.pid
        assert stranger.poll() is None


def test_a_frozen_daemon_is_reported_and_can_be_stopped(machine):
    os.kill(machine.json("monitor")["pid"], signal.SIGSTOP)
    assert "does not answer" in machine.json("status")["warnings"][0]["problem"]
    machine.run("monitor", "--stop")
    assert machine.daemons() == []


def test_two_data_folders_have_two_daemons_even_at_a_long_path(machine, tmp_path):
    other = Machine(tmp_path / ("deep " * 25).strip())
    try:
        assert machine.json("monitor")["pid"] != other.json("monitor")["pid"]
        assert other.json("status")["warnings"] == []
    finally:
        other.run("monitor", "--stop")
    assert len(machine.daemons()) == 1


def test_the_foreground_shows_a_live_log_and_ends_on_ctrl_c(home, machine):
    command = [BIN / "recalletta", "monitor", "claude", "--foreground"]
    with subprocess.Popen(
        command, env=machine.environment(), stderr=subprocess.PIPE, text=True
    ) as monitor:
        try:
            assert any("watching claude" in line for line in monitor.stderr)
            Claude(home, home).prompt("hello")
            assert any("1 message" in line for line in monitor.stderr)
        finally:
            monitor.send_signal(signal.SIGINT)
        assert monitor.wait() == 0


def test_transcripts_that_grow_unstored_show_in_status(home, machine):
    machine.run("monitor", "claude")
    machine.kill_daemon()
    os.utime(Claude(home, home).prompt("waiting").path, (1e9, 1e9))
    warnings = machine.json("status")["warnings"]
    assert any("claude has written transcripts" in each["problem"] for each in warnings)
