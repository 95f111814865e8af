"""`daemon` and its units. The service managers are stand-ins that run what the unit says."""

import plistlib
import shutil
import subprocess
import sys

import pytest

from recalletta.install import autostart
from tests.support.units import MANAGER

pytestmark = pytest.mark.slow

ANALYZE = shutil.which("systemd-analyze")


@pytest.mark.parametrize(
    ("kind", "program", "verbs"),
    [
        (
            autostart.Systemd,
            "systemctl",
            "daemon-reload enable stop start stop start stop start disable",
        ),
        (
            autostart.Launchd,
            "launchctl",
            "enable bootstrap bootout bootstrap bootout bootstrap bootout",
        ),
    ],
)
def test_with_a_unit_the_manager_starts_and_stops_the_daemon(
    user, machine, monkeypatch, kind, program, verbs
):
    monkeypatch.setattr(autostart, "get_unit", kind)
    user.program(program, MANAGER)
    before = user.files()
    first = user.json("daemon", "install")
    assert first["unit"] == str(kind().path) and "--stay" in machine.daemons()[0].cmdline()
    assert user.json("daemon", "restart")["pid"] not in (None, first["pid"])
    assert not user.json("daemon", "stop")["running"]
    assert user.json("daemon", "start")["reachable"]
    user.uninstall()
    assert (user.files(), machine.daemons()) == (before, [])
    calls = (user.home.parent / "bin/calls").read_text().replace("--user ", "").splitlines()
    assert [call.split()[0] for call in calls if not call.startswith("print")] == verbs.split()


def test_without_a_unit_it_is_started_directly(user, machine):
    started = machine.json("daemon", "start")
    assert machine.json("daemon", "status") == started
    assert (started["pid"], started["unit"]) == (machine.daemons()[0].pid, None)
    assert "not running" in machine.run("daemon", "stop").stdout and not machine.daemons()


def test_no_unit_is_left_where_the_manager_cannot_be_reached(user, machine):
    for program in ("systemctl", "launchctl"):
        user.program(program, "raise SystemExit('Failed to connect to bus')")
    before = user.files()
    assert "Failed to connect to bus" in machine.run("daemon", "install", code=1).stderr
    assert user.files() == before


@pytest.mark.parametrize("kind", [autostart.Systemd, autostart.Launchd])
def test_a_second_data_folder_gets_a_unit_of_its_own(user, monkeypatch, kind):
    first = kind().render_file()
    user.write(first.path, first.text)
    assert kind().is_installed and kind().is_current()
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(user.home / "data2"))
    assert kind().path != first.path and not kind().is_installed


@pytest.mark.skipif(not ANALYZE, reason="needs systemd-analyze")
def test_systemd_reads_odd_folders_as_they_are(user, monkeypatch):
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(user.home / '100% "é" \\ data'))
    file = autostart.Systemd().render_file()
    user.write(file.path, file.text)
    command = [ANALYZE, "--user", "verify", file.path]
    environment = {"HOME": str(user.home), "XDG_RUNTIME_DIR": str(user.home), "LANG": "C.UTF-8"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, file.path.name in done.stderr) == (0, False), done.stderr
    environment["SYSTEMD_LOG_LEVEL"] = "debug"  # which prints the command as it was understood
    said = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
    assert f'--data-dir "{user.home}/100% \\"é\\" \\\\ data" --config-dir' in said


def test_the_launchd_job_keeps_the_users_variables(user):
    job = plistlib.loads(autostart.Launchd().render_file().text.encode())
    assert job["ProgramArguments"][:4] == [sys.executable, "-P", "-m", "recalletta.daemon"]
    job["EnvironmentVariables"]["RECALLETTA_MONITOR_POLL_SECONDS"] = "9"
    user.write(autostart.Launchd().path, plistlib.dumps(job))
    assert plistlib.loads(autostart.Launchd().render_file().text.encode()) == job
    assert job["EnvironmentVariables"]["RECALLETTA_UNDER_LAUNCHD"] == "1"
