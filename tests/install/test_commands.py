"""Hook commands to which Cursor appends a here-document, and the repair of older ones."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

from recalletta.install import command_lines
from tests.install.settings import CLAUDE, CODEX, CODEX_HOOKS, GEMINI, our_commands
from tests.support.hosts import Cursor
from tests.support.machine import eventually

pytestmark = pytest.mark.slow

CURSOR = ".cursor/hooks.json"
SHELLS = list(filter(None, map(shutil.which, ("sh", "bash", "zsh"))))


@pytest.fixture
def installed(user):
    (user.home / ".cursor").mkdir()
    user.init("--trust")
    return user


def as_first_released(user):
    """Take the braces off, and return the files as they were with them."""
    grouped = {name: (user.home / name).read_text() for name in (CLAUDE, CURSOR)}
    for name, text in grouped.items():
        older, count = re.subn(r'"\{ (.*?); \}"', r'"\1"', text)
        assert count
        user.write(name, older)
    return grouped


def is_as(user, texts):
    return all((user.home / name).read_text() == text for name, text in texts.items())


def run_as_cursor(shell, command, payload):
    line = f"{command} <<'END'\n{json.dumps(payload)}\nEND"
    done = subprocess.run([shell, "-c", line], input="", capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("shell", SHELLS)
def test_every_command_that_cursor_runs_gets_the_here_document(installed, shell):
    own = [h["command"] for hooks in installed.read(CURSOR)["hooks"].values() for h in hooks]
    groups = installed.read(CLAUDE)["hooks"]["Stop"]
    borrowed = [hook["command"] for group in groups for hook in group["hooks"]]
    installed.program(command_lines.HOOK_PROGRAM, "print(input())")
    for command in {*own, *borrowed}:
        echoing = command.replace(
            shlex.join(command_lines.hook_command("cursor")[:-5]), command_lines.HOOK_PROGRAM
        )
        assert json.loads(run_as_cursor(shell, echoing, {"prompt": "$HOME"})) == {"prompt": "$HOME"}


def test_the_waiter_does_not_hold_cursor_up(installed, monkeypatch):
    monkeypatch.setenv("RECALLETTA_NO_DAEMON", "1")
    payload = Cursor(installed.home, installed.home).payload("stop", status="completed")
    hooks = (group["hooks"][0] for group in installed.read(CLAUDE)["hooks"]["Stop"])
    (waiter,) = (hook["command"] for hook in hooks if hook.get("asyncRewake"))
    assert run_as_cursor(SHELLS[0], waiter, payload) == ""


@pytest.mark.parametrize("by", ["init", "doctor", "the daemon", "a hook with no daemon"])
def test_older_commands_are_repaired_and_approved_ones_stay(installed, machine, by):
    approved = {name: (installed.home / name).read_text() for name in (CODEX, CODEX_HOOKS, GEMINI)}
    assert not any(c.startswith("{") for c in our_commands(installed.read(CODEX_HOOKS)))
    grouped = as_first_released(installed)
    if by == "init":
        installed.init()
    elif by == "doctor":
        installed.run("doctor", "--fix")
    else:
        alone = {} if by == "the daemon" else {"RECALLETTA_NO_DAEMON": "1"}
        machine.run("cursor", program="recalletta-hook", env=alone)
    eventually(lambda: is_as(installed, grouped))
    assert is_as(installed, approved)


def test_uninstall_removes_older_commands(installed):
    as_first_released(installed)
    installed.uninstall()
    assert not any(
        b"recalletta-hook" in (content or b"") for _, content in installed.files().values()
    )


@pytest.mark.parametrize(
    "written", ["A='b c' {bare}", "A='b c' {{ {bare}; }}", "{{ A='b c' {bare}; }}"]
)
def test_a_variable_in_front_of_the_command_goes_inside_the_braces(installed, written):
    bare = command_lines.format_for_shell(command_lines.hook_command("cursor"))
    settings = installed.read(CURSOR)
    settings["hooks"]["stop"][0]["command"] = written.format(bare=bare)
    installed.write(CURSOR, settings)
    installed.init()
    assert [h["command"] for h in installed.read(CURSOR)["hooks"]["stop"]] == [
        f"{{ A='b c' {bare}; }}"
    ]


@pytest.mark.parametrize(
    "written", ["{{ {}; }}; mine", "{{ {}; mine; }}", "{{ {}; }} && {{ mine; }}"]
)
def test_a_group_that_the_user_has_extended_is_theirs(written):
    command = written.format(command_lines.format_for_shell(command_lines.hook_command("cursor")))
    assert command_lines.starts_with_our_hook(command) and not command_lines.is_only_our_hook(
        command
    )
