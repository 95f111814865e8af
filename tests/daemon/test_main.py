"""When the daemon stays, leaves and hands over."""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import recalletta
from recalletta import __version__
from recalletta.locks import Lock
from tests.support.hooks import fire
from tests.support.machine import Machine, eventually
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow

DAEMON = [sys.executable, "-P", "-m", "recalletta.daemon"]


def started_by_a_hook(machine, env=None):
    fire(machine, Claude(machine.home, machine.home).prompt("saved first"), "turn-end", env)
    eventually(lambda: "saved first" in machine.stored())


def wait_until_an_idle_daemon_would_have_left(machine):
    """Start a daemon on another machine, and wait for it to leave, however slow this one is."""
    other = Machine(machine.home.with_name("other"))
    other.data.mkdir()
    environment = other.environment({"RECALLETTA_DAEMON_IDLE_SECS": "0.5"})
    subprocess.run(DAEMON, env=environment, cwd=other.data, check=True, timeout=120)


def test_a_daemon_started_for_a_hook_leaves_when_idle(machine):
    machine.run("config", "set", "daemon.idle_secs", "0.5")
    started_by_a_hook(machine)
    eventually(lambda: not machine.daemons())
    assert machine.found("saved")


def test_a_hook_revives_the_monitor_which_stays_unless_it_was_stopped(home, machine):
    machine.run("config", "set", "daemon.idle_secs", "0.5")
    machine.run("monitor", "claude")
    machine.kill_daemon()
    fire(machine, Claude(home, home), "start")
    eventually(machine.daemons)
    wait_until_an_idle_daemon_would_have_left(machine)
    Claude(home, home).prompt("no hook tells of this")
    eventually(lambda: "no hook tells of this" in machine.stored())

    machine.run("monitor", "--stop")
    started_by_a_hook(machine)
    eventually(lambda: not machine.daemons())


def test_a_hook_does_not_pass_its_settings_to_the_daemon(machine):
    started_by_a_hook(machine, {"RECALLETTA_DAEMON_IDLE_SECS": "0.1"})
    (daemon,) = machine.daemons()
    assert "RECALLETTA_DAEMON_IDLE_SECS" not in daemon.environ()


def test_an_older_daemon_hands_over_once_and_a_newer_one_is_left_alone(home, machine):
    machine.run("monitor")
    info = machine.data / "daemon.info"

    def claim(version):
        info.write_text(info.read_text().replace(f"\n{__version__}", f"\n{version}"))
        for _ in range(3):
            fire(machine, Claude(home, home), "turn-end")

    (old,) = machine.daemons()
    claim("0.0.1")
    eventually(lambda: len(now := machine.daemons()) == 1 and now != [old])
    eventually(lambda: machine.json("status")["daemon"]["version"])
    new = machine.daemons()
    claim("999.0.0")
    assert machine.daemons() == new
    assert (machine.data / "daemon.log").read_text().count("started") == 2


@pytest.mark.parametrize("is_put_back", [True, False])
def test_a_daemon_whose_files_were_replaced_or_removed_hands_over_once(home, machine, is_put_back):
    def install():
        shutil.copytree(Path(recalletta.__file__).parent, copy)  # with the same modification times

    copy = home / "site packages/recalletta"
    install()
    machine.data.mkdir()
    environment = machine.environment({"PYTHONPATH": str(copy.parent)})
    with subprocess.Popen([*DAEMON, "--stay"], env=environment, cwd=machine.data) as old:
        try:
            eventually(lambda: machine.json("status")["daemon"]["version"])
            assert machine.json("monitor")["pid"] == old.pid

            shutil.rmtree(copy)
            if is_put_back:
                install()
            turn = Claude(home, home).prompt("saved first")
            eventually(lambda: fire(machine, turn, "turn-end") or old.poll() is not None)
            assert old.returncode == 0
        finally:
            old.kill()
    new = eventually(lambda: (now := machine.json("status")["daemon"])["version"] and now["pid"])
    assert machine.json("monitor")["pid"] == new
    eventually(lambda: "saved first" in machine.stored())


def test_of_several_daemons_started_at_once_one_takes_over_and_stays_as_the_old_one_did(machine):
    def start(*flags):
        command = [*DAEMON, *flags]
        started.append(subprocess.Popen(command, env=machine.environment(), cwd=machine.data))

    def running():
        return [process.pid for process in started if process.poll() is None]

    def is_answering():
        return machine.json("status")["daemon"]["version"]

    started = []
    machine.data.mkdir()
    machine.run("config", "set", "daemon.idle_secs", "0.5")
    info = machine.data / "daemon.info"
    try:
        start("--stay")
        eventually(is_answering)
        for handovers in range(1, 6):
            old = running()
            info.write_text(info.read_text().replace(f"\n{__version__}", "\n0.0.1"))
            for _ in range(6):
                start()
                time.sleep(0.02)  # some meet the old daemon, and some find it gone
            eventually(lambda old=old: len(now := running()) == 1 and now != old)
            eventually(is_answering)
            assert (machine.data / "daemon.log").read_text().count("started") == 1 + handovers
        wait_until_an_idle_daemon_would_have_left(machine)
        assert len(running()) == 1
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_frozen_daemon_in_the_queue_does_not_keep_an_older_one_in_place(home, machine):
    old = machine.json("monitor")["pid"]
    info = machine.data / "daemon.info"
    info.write_text(info.read_text().replace(f"\n{__version__}", "\n0.0.1"))
    with Lock(str(machine.data / "daemon.next.lock")) as turn:
        assert turn.acquire(30)
        fire(machine, Claude(home, home), "turn-end")
        eventually(lambda: machine.json("status")["daemon"]["pid"] not in (old, None))


def beside_a_leaving_daemon(machine, *arguments, successor=False):
    """The JSON of a command that finds the daemon's lock still held and its socket closed."""
    machine.run("daemon", "start")
    machine.kill_daemon()
    options = {"env": machine.environment(), "cwd": machine.data}
    with Lock(str(machine.data / "daemon.lock")) as lock:
        assert lock.acquire(30)
        if successor:
            waiting = subprocess.Popen([*DAEMON, "--stay"], **options)
        command = [*machine.command("recalletta"), *arguments, "--json"]
        asked = subprocess.Popen(command, stdout=subprocess.PIPE, **options)
        time.sleep(2)  # a command that comes later than this only has it easier
    answer = json.loads(asked.communicate()[0])
    if successor:
        assert waiting.wait(30) == 0
    return answer


def test_starting_does_not_count_on_a_daemon_that_is_leaving(machine):
    pid = beside_a_leaving_daemon(machine, "monitor")["pid"]
    assert pid in [daemon.pid for daemon in machine.daemons()]


def test_stopping_also_ends_the_daemon_that_was_about_to_take_over(machine):
    beside_a_leaving_daemon(machine, "monitor", "--stop", successor=True)
    assert machine.daemons() == []


def test_a_daemon_whose_folder_was_deleted_and_made_anew_leaves_the_next_one_alone(machine):
    old = psutil.Process(machine.json("monitor")["pid"])
    old.suspend()
    try:
        eventually(lambda: old.status() == psutil.STATUS_STOPPED)  # its threads run on until then
        # A thread finishes its system call before it stops, and that may make one more file.
        shutil.rmtree(machine.data.rename(machine.home / "deleted"), ignore_errors=True)
        new = machine.json("monitor")["pid"]
        old.resume()
        eventually(lambda: not old.is_running() or old.status() == psutil.STATUS_ZOMBIE)
    finally:
        with suppress(psutil.NoSuchProcess):
            old.kill()
    assert machine.json("status")["daemon"] == {"pid": new, "version": __version__}


def test_the_last_answer_of_a_leaving_daemon_does_not_send_its_successor_away(machine):
    machine.data.mkdir()
    info = machine.data / "daemon.info"
    with (
        Lock(str(machine.data / "daemon.lock")) as lock,
        tempfile.TemporaryDirectory() as short,
        socket.create_server(f"{short}/socket", family=socket.AF_UNIX) as old,
    ):
        assert lock.acquire()
        info.write_text(f"{short}/socket\n0\n0\n0.0.1")
        successor = subprocess.Popen(DAEMON, env=machine.environment(), cwd=machine.data)
        old.settimeout(30)
        for verb, is_last in [(b"stays", False), (b"stop", False), (b"stays", True)]:
            with old.accept()[0] as asking, asking.makefile("rb") as request:
                assert request.read().strip() == verb
                if is_last:
                    info.unlink()
                asking.sendall(b"+yes")
    eventually(lambda: successor.poll() is not None or machine.json("status")["daemon"]["version"])
    machine.run("daemon", "stop")
    assert successor.wait() == 0
    assert f"started (pid {successor.pid})" in (machine.data / "daemon.log").read_text()
