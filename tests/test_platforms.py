"""Windows and macOS, as far as Linux can stand in for them."""

import json
import ntpath
import os
import shlex
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from recalletta import agents, daemon_client, files, git, times
from recalletta.capture import discovery
from recalletta.install import command_lines
from recalletta.mail import agent_process
from recalletta.store import projects
from tests.support.hooks import fire, payload
from tests.support.transcripts import Claude, Codex

pytestmark = pytest.mark.slow

FACT = "The café's 資料庫 is ready ✓"
PROGRAM = r"C:\Users\Zoë Smith\new\Scripts\recalletta-hook.exe"
# What Python lacks on Windows. A signal of 0 would interrupt the console there.
AS_ON_WINDOWS = """
import _socket, os, signal
import psutil, socket  # psutil for Linux needs what follows
del socket.AF_UNIX
del _socket.AF_UNIX, os.mkfifo, signal.SIGHUP, signal.SIGALRM
os.kill = lambda *_: os._exit(99)
"""


def test_text_is_utf8_whatever_the_code_page(home, machine):
    """Files are ASCII unless told otherwise, and the standard streams cp950."""
    machine.starts = "as users do"
    machine.env |= {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONIOENCODING": "cp950",
        "PYTHONWARNDEFAULTENCODING": "1",
        "PYTHONWARNINGS": "error::EncodingWarning",
    }
    (home / ".claude").mkdir()
    settings = home / ".claude/settings.json"
    settings.write_text(json.dumps({"note": FACT}, ensure_ascii=False), encoding="utf-8")
    past = Codex(home, home).turn(FACT)
    machine.run("init", "--yes", "--no-monitor")
    assert FACT in settings.read_text(encoding="utf-8")
    assert FACT in machine.run("show", past.id).stdout
    machine.run("daemon", "start")
    event = json.loads(payload(Claude(home, home), "prompt", prompt=f"Again: {FACT}"))
    said = machine.run(
        "claude", program="recalletta-hook", stdin=json.dumps(event, ensure_ascii=False)
    )
    assert FACT in json.loads(said.stdout)["hookSpecificOutput"]["additionalContext"]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    requests = [
        {
            "id": 1,
            "method": "initialize",
            "params": hello | {"clientInfo": {"name": "a", "version": "1"}},
        },
        {"method": "notifications/initialized"},
        {
            "id": 2,
            "method": "tools/call",
            "params": {"name": "search", "arguments": {"query": "資料庫"}},
        },
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0"} | r, ensure_ascii=False) + "\n" for r in requests)
    answer = machine.run(program="recalletta-mcp", stdin=lines).stdout.splitlines()[-1]
    assert FACT in json.loads(answer)["result"]["content"][0]["text"]


def test_without_unix_sockets_a_hook_does_the_work_and_a_waiter_signals_nobody(home, machine):
    machine.starts = "as users do"
    (home / "site").mkdir()
    (home / "site/sitecustomize.py").write_text(AS_ON_WINDOWS)
    env, session = {"PYTHONPATH": str(home / "site")}, Claude(home, home).turn(FACT)
    fire(machine, session, "start", env)
    stop = payload(session, "turn-end")
    done = machine.run("claude", "--wait", program="recalletta-hook", stdin=stop, env=env)
    assert (done.stdout, done.stderr) == ("", "")
    assert machine.found("café", env=env) == [session.id]
    assert machine.daemons() == []


def test_a_windows_path_survives_bash_and_is_known_again(monkeypatch):
    monkeypatch.setattr(command_lines, "sys", SimpleNamespace(platform="win32"))
    command = command_lines.format_for_shell([PROGRAM, "--data-dir", r"C:\temp\data", "claude"])
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {command}"], encoding="utf-8")
    expected = [PROGRAM.replace("\\", "/"), "--data-dir", "C:/temp/data", "claude"]
    assert words.splitlines() == shlex.split(command) == expected
    assert command_lines.is_only_our_hook(command) and "'" not in command


def test_on_windows_the_daemon_gets_no_console_window_and_holds_no_project_folder(
    machine, memory, monkeypatch
):
    started = []
    monkeypatch.setattr(
        daemon_client, "sys", SimpleNamespace(platform="win32", executable=sys.executable)
    )
    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", 0x8000000, raising=False)
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess, "Popen", lambda _, **options: started.append(options))
    daemon_client.spawn({})
    assert started[0]["creationflags"] == 0x8000200
    assert os.path.samefile(started[0]["cwd"], machine.data)


def test_spellings_of_a_windows_folder_are_one(monkeypatch):
    windows = SimpleNamespace(path=ntpath, sep="\\", name="nt", fspath=str)
    monkeypatch.setattr(files, "os", windows)
    (folder,) = {files.canonical(path) for path in (r"C:\Repo", "c:/repo", "c:/REPO/")}
    assert files.is_within(files.canonical("c:/Repo/src"), folder)
    assert not files.is_within(files.canonical(r"C:\Repository"), folder)
    assert list(files.folder_and_parents(folder)) == [r"c:\repo", "c:\\"]


@pytest.mark.parametrize("refusals", [2, 1000])
def test_a_file_that_is_held_open_is_replaced_soon_or_left_whole(refusals, home, monkeypatch):
    (path := home / "settings.json").write_text("old")
    rename, left = os.replace, iter(range(refusals))

    def refuse_at_first(source, target):
        if next(left, None) is not None:
            raise PermissionError
        rename(source, target)

    monkeypatch.setattr(os, "replace", refuse_at_first)
    with pytest.raises(PermissionError) if refusals > 2 else nullcontext():
        files.write_atomically(path, b"new")
    assert [file.read_text() for file in home.iterdir()] == ["old" if refusals > 2 else "new"]


def test_under_launchd_protected_folders_are_not_looked_into(home, machine, memory, monkeypatch):
    (home / "Documents").mkdir()
    private, shop = machine.repository("../Documents/diary").resolve(), machine.repository()
    monkeypatch.setenv("RECALLETTA_UNDER_LAUNCHD", "1")
    for folder in (private, shop):
        (folder / ".empryo/sessions").mkdir(parents=True)
        assert memory.take(Claude(home, folder).prompt("hello")) == ["hello"]
    assert git.find_checkout(str(private)) is None
    assert sorted(projects.names_by_id(memory.store).values()) == ["acme/shop", "diary"]
    roots = discovery.list_saved_roots(memory.store, agents.get_agent("empryo"))
    assert roots == [str(shop / ".empryo/sessions")]


def test_a_repository_that_refuses_to_be_read_affects_no_other(home, machine, memory, monkeypatch):
    refused, shop, read = machine.repository("diary"), machine.repository(), Path.read_bytes

    def read_or_refuse(path):
        if path.is_relative_to(refused):
            raise PermissionError(13, "Operation not permitted")
        return read(path)

    monkeypatch.setattr(Path, "read_bytes", read_or_refuse)
    for folder in (refused, shop):
        assert memory.take(Claude(home, folder).prompt("hello")) == ["hello"]
    assert sorted(projects.names_by_id(memory.store).values()) == ["acme/shop", "diary"]


def test_on_macos_a_process_is_still_known_after_the_clock_is_set(monkeypatch):
    monkeypatch.setattr(times, "sys", SimpleNamespace(platform="darwin"))
    anyone = SimpleNamespace(name="pi", process=SimpleNamespace(matches=lambda *_: True))
    host = agent_process.find_nearest(os.getppid(), [anyone])
    create_time = psutil.Process.create_time
    monkeypatch.setattr(psutil.Process, "create_time", lambda self: create_time(self) + 3600)
    assert host.is_alive()
