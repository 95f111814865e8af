"""Installed hooks start without `site`, and go on working when the installation changes."""

import json
import os
import shlex
import subprocess
import sys

import pytest

import recalletta
from recalletta import hook_log
from recalletta.install import command_lines, upgrade
from tests.install.settings import CLAUDE, CODEX, CODEX_HOOKS, our_commands
from tests.support.machine import BIN, LONG_DEADLINES

pytestmark = pytest.mark.slow


def replace_in_hooks(user, old, new):
    for path in (user.home / CLAUDE, user.home / CODEX_HOOKS):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))


def init_without_shortcut(user, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(command_lines, "_build_shortcut", lambda _: [])
        user.init("--trust")


def run_start(user, command, **variables):
    """Run a start hook through the shell, check its entry in the log, and return its stderr."""
    before = len(hook_log.read_runs())
    payload = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(user.home)}
    done = subprocess.run(
        command,
        shell=True,
        input=json.dumps(payload),
        env={"HOME": str(user.home)} | LONG_DEADLINES | variables,
        cwd=user.home,
        capture_output=True,
        text=True,
        check=True,
    )
    assert [(run[2], run[5]) for run in hook_log.read_runs()[before:]] == [("start", hook_log.OK)]
    return done.stderr


def test_a_hook_that_the_daemon_answers_imports_next_to_nothing(user, machine):
    def list_imports(stderr):
        return {line.rpartition("|")[2].strip() for line in stderr.splitlines()}

    machine.run("daemon", "start")
    python, *rest = command_lines.hook_command("claude")
    timed = [python, "-X", "importtime"]
    loaded = list_imports(run_start(user, shlex.join([*timed, *rest])))
    bare = subprocess.run([*timed, "-ISc", "import os"], capture_output=True, text=True)
    others = {name for name in loaded - list_imports(bare.stderr) if "recalletta" not in name}
    assert others <= {"_socket", "errno", "math", "select"}


def test_with_no_daemon_it_finds_our_libraries_and_none_of_the_projects(user):
    user.init()
    for name in ("msgspec.py", "recalletta.py", "site.py"):
        user.write(name, "raise SystemExit(1)")
    command = our_commands(user.read(CLAUDE))[0]
    run_start(user, command, RECALLETTA_NO_DAEMON="1", PYTHONPATH=str(user.home))


@pytest.mark.parametrize("word", [4, 5], ids=["another Python version", "the package has moved"])
def test_after_a_reinstall_it_runs_the_program(user, word):
    words = command_lines.hook_command("claude")
    words[word] += "0"
    run_start(user, command_lines.format_for_shell(words), RECALLETTA_NO_DAEMON="1")


def test_paths_may_have_spaces_and_quotes(user, monkeypatch):
    (folder := user.home / "it's a $folder").mkdir()
    (folder / "recalletta").symlink_to(recalletta.__path__[0])
    monkeypatch.setattr(recalletta, "__path__", [str(folder / "recalletta")])
    command = command_lines.format_for_shell(command_lines.hook_command("claude"))
    assert command_lines.is_only_our_hook(command)
    run_start(user, command, RECALLETTA_NO_DAEMON="1")


def test_a_program_of_another_installation_gets_no_shortcut(user, monkeypatch):
    user.program(command_lines.HOOK_PROGRAM, "")
    monkeypatch.setattr(command_lines, "_list_script_folders", list)
    assert os.path.basename(command_lines.hook_command("claude")[0]) == command_lines.HOOK_PROGRAM


def test_windows_gets_no_shortcut(user, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        words = command_lines._build_shortcut(str(BIN / command_lines.HOOK_PROGRAM))
    assert words == []


def test_only_init_rewrites_working_commands_and_says_what_that_costs(user, monkeypatch):
    init_without_shortcut(user, monkeypatch)
    before = {name: (user.home / name).read_text() for name in (CLAUDE, CODEX, CODEX_HOOKS)}
    count = len(our_commands(user.read(CODEX_HOOKS)))
    assert upgrade.upgrade_installation() is None
    report = user.json("doctor", "--fix")
    assert not report["faults"]
    assert "codex" in {note["area"] for note in report["notes"] if note["fix"] == "recalletta init"}
    assert before == {name: (user.home / name).read_text() for name in before}

    assert "codex asks about them again" in user.run("init", "--dry-run").stderr
    assert "asks about them again" not in user.run("init", "--dry-run", "--trust").stderr
    user.init()
    commands = our_commands(user.read(CODEX_HOOKS))
    assert len(commands) == count and all(map(command_lines.has_shortcut, commands))


def test_uninstall_removes_commands_without_the_shortcut(user, monkeypatch):
    init_without_shortcut(user, monkeypatch)
    user.uninstall()
    assert not any(b"recalletta-hook" in (content or b"") for _, content in user.files().values())


def test_the_daemon_drops_a_shortcut_only_once_its_python_is_gone(user):
    user.init("--trust")
    replace_in_hooks(user, " {}.{}. ".format(*sys.version_info), " 3.0. ")
    assert upgrade.upgrade_installation() is None
    replace_in_hooks(user, "/python -ESP", "/gone -ESP")
    assert "repaired" in upgrade.upgrade_installation()
    for name in (CLAUDE, CODEX_HOOKS):
        run_start(user, our_commands(user.read(name))[0], RECALLETTA_NO_DAEMON="1")
