"""`init` and `--uninstall` leave other people's settings as they found them."""

import errno
import json
import os
from pathlib import Path

import pytest

from recalletta.agents import AGENTS
from recalletta.install import command_lines, json_editor, manifest
from recalletta.store import meta
from recalletta.store.database import Store
from tests.install.settings import (
    CLAUDE,
    CODEX,
    CODEX_HOOKS,
    GEMINI,
    LIVED_IN,
    OTHER,
    SAVED_AS,
    move_in,
    our_commands,
)
from tests.support.machine import BIN, git
from tests.support.transcripts import Claude, Codex

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_init_twice_changes_no_byte_and_uninstall_gives_every_byte_back(user, saved_as):
    move_in(user, SAVED_AS[saved_as])
    before = user.files()
    shown = user.init("--trust")
    assert [(a["hooks"], a["mcp"], a["tools_allowed"]) for a in shown["agents"]] == [
        ("hooks", True, True)
    ] * 3
    once = user.files()
    assert all(once[name][0] == mode for name, (mode, _) in before.items())
    if saved_as == "crlf":
        assert all(once[name][1].count(b"\n") == once[name][1].count(b"\r\n") for name in LIVED_IN)

    assert user.init("--trust")["changes"] == user.init()["changes"] == []
    assert user.files() == once
    user.uninstall()
    assert user.files() == before


def test_uninstall_removes_the_files_and_folders_that_init_made_and_the_daemon(user, machine):
    user.has_only(*AGENTS)
    assert machine.json("init", "--yes", "--trust")["monitor"]["pid"] == machine.daemons()[0].pid
    assert machine.json("status")["watching"] == list(AGENTS)
    machine.run("init", "--yes", "--uninstall")
    assert (user.files(), machine.daemons()) == ({}, [])
    assert machine.json("status")["watching"] == []


def test_others_hooks_and_comments_stay_in_order(user):
    move_in(user)
    user.init()
    assert (
        user.read(CLAUDE)["hooks"]["Stop"][0] == user.read(CODEX_HOOKS)["hooks"]["Stop"][0] == OTHER
    )
    assert (user.home / CODEX).read_text().startswith(LIVED_IN[CODEX])
    gemini = (user.home / GEMINI).read_text()
    assert '"http://x"}, // dark\n\t/* "old": 1, */\n\t"hooks": {\n\t\t"' in gemini
    hooks = json_editor.parse(gemini, comments=True)["hooks"]
    assert list(hooks) == list(AGENTS["gemini"].hooks.events)
    assert hooks["BeforeAgent"][0]["hooks"][0]["timeout"] == 5000  # milliseconds


def test_edits_made_after_init_survive_an_upgrade_and_uninstall(user):
    move_in(user)
    user.init()
    edits = {GEMINI: ("dark", "light"), CODEX: ("fast", "slow"), CLAUDE: ("Zoë", "Al")}
    for name, (old, new) in edits.items():
        text = (user.home / name).read_text()
        user.write(name, text.replace(old, new).replace(str(BIN), "/old/bin"))
    with (user.home / CODEX).open("a") as file:
        file.write("\n# Later.\n[tui]\nx = 1\n")
    user.init("--trust")
    assert all("/old/bin" not in (user.home / name).read_text() for name in edits)
    assert len(our_commands(user.read(CLAUDE))) == len(AGENTS["claude"].hooks.events)

    user.uninstall()
    for name, (old, new) in edits.items():
        later = "\n\n# Later.\n[tui]\nx = 1\n" if name == CODEX else ""
        assert (user.home / name).read_text() == LIVED_IN[name].replace(old, new) + later


def test_a_file_that_init_made_stays_once_the_user_has_added_to_it(user):
    user.init("--trust")
    user.write(CLAUDE, user.read(CLAUDE) | {"model": "opus"})
    user.write(GEMINI, "// Keep.\n" + (user.home / GEMINI).read_text())
    user.uninstall()
    assert user.read(CLAUDE) == {"model": "opus"}
    assert (user.home / GEMINI).read_text() == "// Keep.\n{}\n"


def test_a_second_round_starts_from_the_file_as_it_is_by_then(user):
    for text in ('{"projects": {"/src/recalletta": {}}}', '{"mcpServers": {\n}, "recalletta": 1}'):
        path = user.write(".claude.json", text)
        user.init()
        user.uninstall()
        assert path.read_text() == text
    assert not list(manifest.backups_folder().glob("*.first"))


def test_uninstall_finds_our_entries_without_the_ledger(user):
    move_in(user)
    user.init("--trust")
    manifest.manifest_path().write_text("{")
    user.uninstall()
    assert not any(content and b"recalletta" in content for _, content in user.files().values())
    assert user.read(CLAUDE)["hooks"] == {"Stop": [OTHER]}


def test_an_upgrade_replaces_stale_hooks_and_keeps_what_the_user_put_around_them(user):
    old = {"type": "command", "command": "'/a b/recalletta-hook' claude"}
    mine = {"type": "command", "command": "echo recalletta-hook"}
    quiet = old | {"command": "RECALLETTA_HOOK_INJECT_PROMPT='0' " + old["command"]}
    groups = [{"hooks": [mine, quiet]}, {"hooks": [old]}, OTHER]
    user.write(CLAUDE, {"hooks": {"Stop": groups, "Retired": [{"hooks": [old]}]}})
    user.init("--no-messages")
    hooks = user.read(CLAUDE)["hooks"]
    command = "RECALLETTA_HOOK_INJECT_PROMPT='0' " + command_lines.format_for_shell(
        command_lines.hook_command("claude")
    )
    assert hooks["Stop"] == [
        {"hooks": [mine, old | {"command": f"{{ {command}; }}", "timeout": 5}]},
        OTHER,
    ]
    assert "Retired" not in hooks
    user.uninstall()
    assert user.read(CLAUDE) == {"hooks": {"Stop": [{"hooks": [mine]}, OTHER]}}


@pytest.mark.parametrize("more", ["; backup", " && backup", " | tee log", ' "$(id)"', "\nbackup"])
def test_a_command_that_does_more_than_run_our_hook_is_the_users(user, more):
    group = {"hooks": [{"type": "command", "command": f"/bin/recalletta-hook claude{more}"}]}
    user.write(CLAUDE, {"hooks": {"Stop": [group]}})
    user.init("--no-messages")
    assert user.read(CLAUDE)["hooks"]["Stop"] == [group]
    user.uninstall()
    assert user.read(CLAUDE) == {"hooks": {"Stop": [group]}}


def test_what_the_user_set_on_our_hook_survives_an_upgrade(user):
    mine = {"type": "command", "timeout": 9000, "env": {"RECALLETTA_HOOK_RESUME_HINT": "0"}}
    old = mine | {"command": "/old/recalletta-hook gemini"}
    user.write(GEMINI, {"hooks": {"BeforeAgent": [{"hooks": [old]}]}})
    user.init()
    new = mine | {"command": command_lines.format_for_shell(command_lines.hook_command("gemini"))}
    assert user.read(GEMINI)["hooks"]["BeforeAgent"] == [{"hooks": [new]}]


UNUSABLE = {
    "cut short": b'{"a": ',
    "a list": b"[]",
    "null": b"null",
    "hooks is a list": b'{"hooks": []}',
    "an event is no list": b'{"hooks": {"Stop": {}}}',
    "a comment, which Claude does not read": b"{} // x",
    "not UTF-8": b"\xff{}",
    "too deep": b"[" * 10**5,
}


@pytest.mark.parametrize("content", UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_file_is_named_and_left_alone_and_the_rest_is_set_up(user, content):
    path = user.write(CLAUDE, content)
    shown = user.init(code=1)
    (problem,) = shown["problems"]
    assert str(path) in problem["problem"] and path.read_bytes() == content
    assert {a["name"]: a["hooks"] for a in shown["agents"]} == {
        "codex": "hooks",
        "gemini": "hooks",
        "claude": None,
    }


def test_a_read_only_file_is_refused_and_a_folder_in_a_files_place_too(user):
    path = user.write(GEMINI, "{}")
    path.chmod(0o444)
    (user.home / CODEX).mkdir()
    problems = " ".join(p["problem"] for p in user.init(code=1)["problems"])
    assert (
        f"{path} was left alone: it is read-only" in problems and "not a regular file" in problems
    )
    assert path.read_text() == "{}"


def test_profiles_that_share_a_file_through_links_get_one_set_of_hooks(user):
    target = user.write("dotfiles/claude.json", {"model": "opus"})
    (user.home / ".claude-work").mkdir()
    user.write(".claude-mem/notes.db", "another tool's")
    for folder in (".claude", ".claude-work"):
        (user.home / folder / "settings.json").symlink_to(target)
    before = user.files()
    user.init()
    assert (user.home / CLAUDE).is_symlink()
    assert len(our_commands(user.read(CLAUDE))) == len(AGENTS["claude"].hooks.events)
    assert user.read(".claude-work/.claude.json") == user.read(".claude.json")
    assert not (user.home / ".claude-mem/settings.json").exists()
    assert (
        manifest.backup_path(str(target), "first").read_bytes() == before["dotfiles/claude.json"][1]
    )
    user.uninstall()
    assert user.files() == before


def test_moved_folders_are_followed_and_remembered(user, monkeypatch):
    movable = {name: agent for name, agent in AGENTS.items() if agent.home_variable}
    user.has_only(*movable)
    for name, agent in movable.items():
        monkeypatch.setenv(agent.home_variable, str(user.home / "moved" / name))
    before = user.files()
    user.init("--trust")
    written = {
        "claude/settings.json",
        "claude/.claude.json",
        "codex/hooks.json",
        f"gemini/{GEMINI}",
        "claude/skills",
        "opencode/opencode/plugins/recalletta.js",
        "pi/extensions/recalletta.js",
    }
    assert {f"moved/{name}" for name in written} <= user.files().keys()
    with Store() as store:
        assert str(user.home / "moved/codex/sessions") in store.column("SELECT path FROM roots")
        assert meta.Key("hooked", None).get(store) == sorted(movable)

    for agent in movable.values():
        monkeypatch.delenv(agent.home_variable)
    user.uninstall()
    assert user.files() == before


def test_a_file_that_cannot_be_read_is_not_taken_for_an_empty_one(user, monkeypatch):
    path, read = user.write(CLAUDE, {"model": "opus"}), Path.read_bytes

    def read_or_fail(file):
        if file == path:
            raise OSError(errno.EIO, "Input/output error")
        return read(file)

    monkeypatch.setattr(Path, "read_bytes", read_or_fail)
    (problem,) = user.init(code=1)["problems"]
    assert f"{path} was left alone: it cannot be read" in problem["problem"]
    assert json.loads(path.read_text()) == {"model": "opus"}


def test_init_in_a_repository_leaves_it_alone_and_uninstall_keeps_the_data(
    user, machine, memory, monkeypatch
):
    monkeypatch.chdir(shop := machine.repository())
    user.init("--trust")
    assert git(shop, "status", "--porcelain", "--ignored") == ""
    memory.take(Claude(user.home, shop).turn("kept"))
    user.uninstall()
    assert machine.stored() == ["kept", "Done."]


def test_status_follows_a_moved_folder_without_its_variable(user, memory, monkeypatch):
    (moved := user.home / "moved").mkdir()
    monkeypatch.setenv("CODEX_HOME", str(moved / ".codex"))
    (moved / ".codex").mkdir()
    user.init()
    monkeypatch.delenv("CODEX_HOME")
    meta.Key("watched", None).set(memory.store, ["codex"])

    def codex():
        return next(a for a in user.json("status")["agents"] if a["name"] == "codex")

    os.utime((session := Codex(moved, user.home).prompt("waits")).path, (1e9, 1e9))
    assert (codex()["overdue"], codex()["last_captured_at"]) == (1, None)
    memory.take(session)
    assert codex()["overdue"] == 0 and codex()["last_captured_at"]
