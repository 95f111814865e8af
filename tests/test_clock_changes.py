"""Setting the clock, as on waking from sleep, ends no session and starts no storm of retries."""

import subprocess
import sys

import psutil
import pytest

from recalletta import agents, times
from recalletta.actions import daemon_control
from recalletta.capture.process_monitor import ProcessMonitor
from recalletta.mail import agent_process
from recalletta.mail.presence import Presence
from recalletta.sync import backoff
from recalletta.sync.service_client import ServiceError

CODEX = agents.get_agent("codex")


@pytest.fixture(params=[3 * times.DAY, -times.HOUR], ids=["forwards", "back"])
def jump(request, monkeypatch):
    """The kernel moves the time of the boot along with the clock."""

    def jump():
        now, boot = times.now, psutil.boot_time() + request.param / times.SECOND
        monkeypatch.setattr(times, "now", lambda: now() + request.param)
        monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: boot)

    return jump


@pytest.fixture
def agent(home):
    (home / "codex").write_text("import sys; print(flush=True); sys.stdin.read()")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, home / "codex"], **pipes) as process:
        process.stdout.readline()
        yield process


def test_a_live_session_stays_live(jump, agent, memory):
    here = Presence(
        "codex", "s1", "/", 0, times.now(), host=agent_process.find_nearest(agent.pid, [CODEX])
    )
    monitor = ProcessMonitor()
    monitor.poll(memory.store, [CODEX])
    jump()
    monitor.poll(memory.store, [CODEX])
    assert here.detect_state() == "idle"
    assert here.host.is_same(agent_process.find_nearest(agent.pid, [CODEX]))
    assert memory.store.column("SELECT closed_at FROM windows WHERE pid = ?", agent.pid) == [None]
    agent.communicate()
    assert here.detect_state() == "ended"


@pytest.mark.parametrize("jump", [times.HOUR], indirect=True)
def test_a_daemon_that_does_not_answer_is_still_known_as_ours(jump, machine, memory):
    pid = machine.json("monitor")["pid"]
    (machine.data / "run/socket").unlink()
    jump()
    assert daemon_control.stop() == pid


def test_an_outage_is_tried_once_and_then_waited_out_again(jump, memory):
    def seconds_left():
        return backoff.get_outage(memory.store, "upload").seconds_left()

    refusal = ServiceError("Busy.", "wait", retry_after=600)
    backoff.schedule_retry(memory.store, "upload", refusal)
    jump()
    assert seconds_left() == 0
    backoff.schedule_retry(memory.store, "upload", refusal)
    assert 0 < seconds_left() <= 600
