"""`login` and `logout`: what they queue, ask and reveal."""

import os
import pty
import subprocess

import pytest

from tests.support.machine import BIN
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow


def test_without_a_login_nothing_piles_up_and_logging_in_sends_history(home, machine, service):
    session = Claude(home, machine.repository()).turn("early work")
    machine.run("import")
    assert machine.json("sync")["pending"] == machine.json("status")["queue"]["pending"] == 0
    assert "not logged in" in machine.run("search", "early", "--remote", code=1).stderr
    assert (
        "acme/shop" in machine.run("login", service.url, "--key", service.create_key("dev")).stdout
    )
    machine.run("sync")
    assert machine.found("early", "--remote") == [session.id]
    assert "'nope' names no project" in machine.run("search", "x", "--remote", "-r", "nope").stderr


def test_the_key_is_only_ever_shown_masked_and_logout_deletes_it(home, machine, service):
    session, key = Claude(home, home).turn("hello"), service.create_key("dev")
    runs = [machine.run("login", service.url, stdin=f"\ufeff\r\n{key}\r\n")]
    runs += [
        machine.run(*c.split())
        for c in ("import", "sync", "status", "status --json", "config list")
    ]
    printed = "".join(run.stdout + run.stderr for run in runs)
    assert key not in printed
    assert f"rcl_••••{key[-4:]}" in printed
    assert machine.traces(key.lower()) == ["service.key"]
    machine.run("logout")
    assert machine.traces(key.lower()) == []
    assert service.client(key).get(f"/v1/sessions/{session.id}").status_code == 200


@pytest.mark.parametrize("key", ["rcl_" + "w" * 40, "nonsense", "rcl_é" * 5])
def test_a_wrong_key_changes_nothing(key, machine, service):
    assert key not in machine.run("login", service.url, "--key", key, code=1).stderr
    assert machine.json("status")["service"] is None


def test_a_local_service_is_reached_directly(machine, service):
    service_url = service.url.replace("127.0.0.1", "localhost")
    not_a_proxy = dict.fromkeys(("http_proxy", "HTTP_PROXY", "ALL_PROXY"), service.url + "/proxy")
    machine.run("login", service_url, "--key", service.create_key("dev"), env=not_a_proxy)
    service.stop()
    assert "Cannot reach" in machine.run("search", "x", "--remote", code=1).stderr


def test_on_a_terminal_the_user_chooses_the_projects(home, machine, service):
    sessions = [
        Claude(home, machine.repository(name)).turn("hello") for name in ("first", "second")
    ]
    machine.run("import")
    ours, theirs = pty.openpty()
    os.write(ours, b"1\n")
    command = [BIN / "recalletta", "login", service.url, "--key", service.create_key("dev")]
    subprocess.run(command, stdin=theirs, stderr=theirs, env=machine.environment(), check=True)
    os.close(ours)
    os.close(theirs)
    machine.run("sync")
    assert machine.found("hello", "--remote") == [sessions[1].id]


def test_ctrl_d_at_the_choice_of_projects_uploads_nothing(home, machine, service):
    machine.run("import", Claude(home, home).turn("hello").path)
    ours, theirs = pty.openpty()
    os.write(ours, b"\x04")
    command = [BIN / "recalletta", "login", service.url, "--key", service.create_key("dev")]
    assert subprocess.call(command, stdin=theirs, stderr=theirs, env=machine.environment()) == 1
    os.close(ours)
    os.close(theirs)
    assert machine.json("status")["service"] is None


def test_a_key_in_the_wrong_place_is_not_shown(machine, service):
    key = service.create_key("dev")
    for arguments in ([service.url, key], [f"{service.url}/{key}", "--key", key], [key]):
        assert key not in machine.run("login", *arguments, code=2).stderr


def test_a_key_goes_over_plain_http_to_another_machine_only_after_a_warning(machine, network, key):
    """The name is never looked up, since each request goes to the test's own proxy."""
    network.fault = lambda *_: (401, b"", {})
    command = [BIN / "recalletta", "login", "http://service.invalid", "--key", key]
    through = {"HTTP_PROXY": network.url}
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    code = subprocess.call(command, stdin=theirs, stderr=theirs, env=machine.environment(through))
    os.close(ours)
    os.close(theirs)
    assert (code, network.routes) == (1, [])
    assert "plain HTTP" in machine.run(*command[1:], env=through, code=1).stderr
    assert "plain HTTP" not in machine.run("login", network.url, "--key", key, code=1).stderr
