import os
import pty
import subprocess

import pytest
import typer

from recalletta import cli
from tests.support.machine import BIN
from tests.support.transcripts import Claude, Codex

pytestmark = pytest.mark.slow

SESSION_FIELDS = {"id", "session_id", "agent", "project", "cwd", "title", "started_at", "tags"}


@pytest.fixture
def two(home, machine):
    sessions = [
        Codex(home, home, "2026-01-01T00:00:00Z"),
        Claude(home, home, "2026-02-01T00:00:00Z"),
    ]
    for session in sessions:
        session.prompt(f"walrus [bold]{session.agent}[/] ✓").shell("ls", "a.py").reply("Done.")
    machine.run("import")
    return sessions


def on_a_terminal(machine, *arguments, env=None):
    ours, theirs = pty.openpty()
    environment = machine.environment({"TERM": "xterm-256color"} | (env or {}))
    subprocess.run([BIN / "recalletta", *arguments], stdout=theirs, env=environment, check=True)
    printed = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    return printed


def test_the_json_shapes(two, machine):
    listed = machine.sessions()
    assert [session["session_id"] for session in listed] == [two[1].id, two[0].id]
    assert listed[0].keys() >= SESSION_FIELDS
    assert listed[0]["started_at"] == "2026-02-01T00:00:00.000Z"
    hits = machine.json("history", "search", "walrus")
    assert [hit["type"] for hit in hits] == ["session"] * 2
    assert hits[0].keys() >= SESSION_FIELDS | {"score", "snippet"}
    assert machine.json("search", "absent") == machine.json("search", "") == []
    for name in ("last", listed[0]["id"][:8], listed[0]["id"].upper(), two[1].id[:13]):
        shown = machine.json("show", name)
        assert shown["id"] == listed[0]["id"]
    assert [message["role"] for message in shown["messages"]] == [
        "user",
        "tool",
        "tool",
        "assistant",
    ]


def test_listing_takes_the_same_filters_as_search(two, machine):
    for narrowing in (["--agent", "codex"], ["--when", "Jan 2026"], ["--when", "..2026-01-31"]):
        assert [session["session_id"] for session in machine.sessions(*narrowing)] == [two[0].id]
        assert machine.found("walrus", *narrowing) == [two[0].id]


def test_a_terminal_gets_colour_unless_told_not_to_and_text_stays_text(two, machine):
    coloured = on_a_terminal(machine, "search", "walrus")
    assert "\x1b[1;35mwalrus" in coloured
    assert "[bold]claude[/]" in coloured
    assert "35m" not in on_a_terminal(machine, "search", "walrus", env={"NO_COLOR": "1"})
    piped = machine.run("search", "walrus", env={"PYTHONIOENCODING": "cp1252"}).stdout
    assert "✓" in piped
    assert "\x1b" not in piped


def test_a_command_with_nothing_to_show_says_so(machine):
    shop = machine.repository()
    assert "no rules here" in machine.run("compile", cwd=shop).stderr
    assert "no rule to publish" in machine.run("publish", cwd=shop).stdout


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        ("show nothing", 1, "no session"),
        ("show last", 1, "no session here yet"),
        ("search x -r nowhere", 1, "names no project"),
        ("search x --when 01/02/2026", 2, "day-first or month-first"),
        ("search x --agent emacs", 2, "no agent"),
        ("pause --for ever", 2, "30m"),
        ("exclude", 2, "Give a folder"),
        ("exclude --remove nowhere", 1, "not excluded"),
        ("config get start.budgets", 2, "Did you mean start.budget"),
        ("config set start.budget lots", 2, "must be a number"),
        ("config set redact.patterns (", 2, "Nothing was changed"),
        ("login nowhere --key rcl_12345678", 2, "not the address"),
        ("export -o missing/out.jsonl", 1, "No such file"),
    ],
)
def test_bad_input_gets_a_clear_error(arguments, code, says, machine):
    done = machine.run(*arguments.split(), code=code)
    assert says in done.stderr
    assert done.stdout == ""


def test_the_shell_completes_commands_and_agents(machine):
    def complete(line):
        words = {
            "COMP_WORDS": line,
            "COMP_CWORD": str(line.count(" ")),
            "_RECALLETTA_COMPLETE": "complete_bash",
        }
        return machine.run(env=words).stdout.split()

    assert complete("recalletta mon") == ["monitor"]
    assert complete("recalletta monitor ge") == ["gemini"]


def test_each_command_is_loaded_from_the_module_that_the_table_names():
    for commands in cli.MODULES.values():
        assert set(typer.main.get_group(cli.build_app(commands[0])).commands) == set(commands)


def test_a_setting_that_is_not_utf8_is_refused(machine):
    assert "Nothing was changed" in machine.run("exclude", "caf\udce9", code=2).stderr
    assert machine.json("exclude", "--list") == []
