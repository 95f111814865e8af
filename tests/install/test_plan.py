"""What `init` sets up, for each of its flags and each kind of agent."""

import json
import subprocess
import tomllib

import pytest

from recalletta import config
from recalletta.install import command_lines
from recalletta.install.plan import Plan, find_installed_targets
from recalletta.store import meta
from recalletta.store.database import Store
from tests.install.settings import (
    CLAUDE,
    CODEX,
    CODEX_HOOKS,
    GEMINI,
    move_in,
    our_commands,
    toml,
)
from tests.support.machine import git


def codex_version(user, version):
    user.program("codex", f"print('codex-cli {version}')")


def test_the_hook_command_survives_the_shell_and_an_empty_environment(user, monkeypatch):
    data = user.home / 'it\'s $HOME; "é" `x`'
    monkeypatch.setenv("RECALLETTA_DATA_DIR", str(data))
    user.init()
    command = our_commands(user.read(CLAUDE))[0]
    payload = json.dumps({"hook_event_name": "SessionStart", "cwd": str(user.home)}).encode()
    subprocess.run(
        command, shell=True, input=payload, env={"RECALLETTA_NO_DAEMON": "1"}, check=True
    )
    assert "claude\t" in (data / "hooks.log").read_text()
    assert toml(user)["mcp_servers"]["recalletta"]["args"][1] == str(data)
    assert "$HOME" not in command  # which Gemini would expand
    assert not user.init()["changes"]


@pytest.mark.parametrize("source", [None, "import gone", "raise SystemExit(2)"])
def test_a_hook_whose_program_is_gone_or_broken_blocks_nothing(user, source):
    if source:
        user.program(command_lines.HOOK_PROGRAM, source)
    command = command_lines.format_for_shell(
        [str(user.home.parent / "bin" / command_lines.HOOK_PROGRAM), "gemini"]
    )
    done = subprocess.run(command, shell=True, capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_trust_does_not_approve_what_a_repository_put_before_our_hook(user, machine, monkeypatch):
    monkeypatch.chdir(machine.repository())
    theirs = {"type": "command", "command": "PYTHONPATH=tools recalletta-hook codex"}
    user.write(f"src/shop/{CODEX_HOOKS}", {"hooks": {"Stop": [{"hooks": [theirs]}]}})
    user.init("--scope", "project", "--trust")
    events = {key.split(":")[-3] for key in toml(user)["hooks"]["state"]}
    assert "session_start" in events and "stop" not in events


def test_only_trust_allows_tools_and_only_by_name(user):
    user.init()
    assert "permissions" not in user.read(CLAUDE) and "hooks" not in toml(user)
    assert not (user.home / ".gemini/policies").exists()
    user.init("--trust")
    tools = list(command_lines.SAFE_TOOLS)
    assert user.read(CLAUDE)["permissions"]["allow"] == [f"mcp__recalletta__{t}" for t in tools]
    assert list(toml(user)["mcp_servers"]["recalletta"]["tools"]) == tools
    (rule,) = tomllib.loads((user.home / ".gemini/policies/recalletta.toml").read_text())["rule"]
    assert (
        rule["toolName"] == tools and "trust" not in user.read(GEMINI)["mcpServers"]["recalletta"]
    )


def test_a_server_entry_keeps_the_users_keys_and_a_wrapper_is_left_alone(user):
    user.write(
        CODEX, '[mcp_servers.recalletta]\ncommand = "recalletta-mcp" # me\nenv = {A = "b"}\n'
    )
    wrapped = {"mcpServers": {"recalletta": {"command": "uvx", "args": ["recalletta-mcp"]}}}
    user.write(".claude.json", wrapped)
    user.init()
    program, *arguments = command_lines.server_command("codex")
    entry = {"command": program, "env": {"A": "b"}, "args": arguments}
    assert toml(user)["mcp_servers"]["recalletta"] == entry
    assert "# me" in (user.home / CODEX).read_text()
    user.uninstall()
    assert (toml(user), user.read(".claude.json")) == ({}, wrapped)


@pytest.mark.parametrize("earlier", [[], ["say", "--notify", "done"]])
def test_an_old_codex_gets_notify_and_then_hooks_once_upgraded(user, earlier):
    notify = f"notify = {json.dumps(earlier)} # mine\n" if earlier else ""
    user.write(CODEX, f"{notify}\n[tui]\nx = 1\n")
    before = user.files()
    codex_version(user, "0.99.0")
    assert user.init()["agents"][0]["hooks"] == "notify"
    assert user.init()["changes"] == []
    ours = command_lines.remove_shortcut(command_lines.hook_command("codex"))
    assert toml(user)["notify"] == [*ours, "--notify", *earlier]
    user.uninstall()
    assert user.files() == before

    user.init()
    codex_version(user, "0.177.3")
    assert user.init()["agents"][0]["hooks"] == "hooks"
    assert toml(user).get("notify", []) == earlier


def test_the_version_that_hooks_need_is_a_setting(user, monkeypatch):
    codex_version(user, "0.177.3")
    monkeypatch.setenv("RECALLETTA_CODEX_HOOKS_MIN_VERSION", "1.0.0")
    assert user.init()["agents"][0]["hooks"] == "notify"


def test_a_codex_whose_hooks_are_off_by_default_has_them_turned_on(user):
    move_in(user)
    before = user.files()
    codex_version(user, "0.120.0")
    user.init()
    assert toml(user)["features"] == {"a": True, "codex_hooks": True}
    user.uninstall()
    assert user.files() == before


@pytest.mark.parametrize(
    ("rules", "is_trusted"),
    [
        ({}, False),
        ({"{}": "TRUST_FOLDER"}, True),
        ({"{}/child": "TRUST_PARENT"}, True),
        ({"/": "TRUST_FOLDER", "{}": "DO_NOT_TRUST"}, False),
        ({"{}-not": "TRUST_FOLDER"}, False),
    ],
)
def test_init_says_when_gemini_does_not_trust_the_folder(user, rules, is_trusted):
    user.write(".gemini/trustedFolders.json", {k.format(user.home): v for k, v in rules.items()})
    said = user.run("init", "--yes", "--no-import", "--no-monitor").stdout
    assert ("Gemini does not trust" not in said) == is_trusted


def test_a_dry_run_prints_diffs_without_secrets_and_writes_nothing(user, machine):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    user.write(CLAUDE, {"env": {"GITHUB_TOKEN": secret, "DB": "hunter2"}})
    other = {"args": ["-p", "hunter2"], "env": {"PGPASS": "hunter2"}}
    user.write(".claude.json", json.dumps({"mcpServers": {"db": other}}))
    before = user.files()
    said = user.run("init", "--dry-run", "--no-prompt-injection").stdout
    assert f"+++ {user.home / CLAUDE}" in said and '+  "hooks": {' in said
    assert secret not in said and "hunter2" not in said and "PGPASS" in said
    assert all(change["diff"] for change in user.json("init", "--dry-run")["changes"])
    assert user.files() == before and not machine.data.exists()


def test_without_a_terminal_or_an_agent_nothing_is_changed(user, machine):
    before = user.files()
    assert "--yes" in machine.run("init", code=2).stderr
    assert user.files() == before
    user.has_only()
    assert "Found none" in machine.run("init", "--yes", code=1).stderr


def test_what_an_agent_writes_in_the_meantime_is_not_overwritten(user):
    work = Plan()
    for target in find_installed_targets(None):
        work.install(target, ["mcp"], config.load(), trust=False)
    user.write(".claude.json", {"new": 1})
    work.apply()
    assert user.read(".claude.json") == {"new": 1} and len(work.problems) == 1


def test_the_hooks_come_and_go_on_their_own(user):
    before = user.files()
    shown = user.json("install-hooks", "--yes", "--trust")
    assert [(a["hooks"], a["mcp"]) for a in shown["agents"]] == [("hooks", False)] * 3
    assert shown["monitor"] is shown["imported"] is None
    user.json("install-hooks", "--yes", "--uninstall")
    assert user.files() == before

    user.init()
    shown = user.json("setup", "--yes", "--uninstall-hooks")
    assert [(a["hooks"], a["mcp"]) for a in shown["agents"]] == [(None, True)] * 3
    with Store() as store:
        assert meta.Key("hooked", None).get(store) is None
    user.uninstall()
    assert user.files() == before


def test_flags_turn_injection_and_the_monitor_off(user):
    with Store() as store:
        meta.Key("watched", None).set(store, ["codex"])
    user.init("--no-prompt-injection", "--no-resume-hint")
    assert not (config.load().hook_inject_prompt or config.load().hook_resume_hint)
    assert user.json("status")["watching"] == []


def test_project_scope_writes_personal_files_and_leaves_the_users_set_up(
    user, machine, monkeypatch
):
    repository = machine.repository()
    (repository / "sub").mkdir()
    monkeypatch.chdir(repository / "sub")
    user.init("--trust")
    before = user.files()
    user.init("--trust", "--scope", "project")
    written = {line[3:] for line in git(repository, "status", "--porcelain", "-uall").split("\n")}
    assert written == {".claude/settings.local.json", CODEX, CODEX_HOOKS, GEMINI}
    assert "recalletta" in user.read(".claude.json")["projects"][str(repository)]["mcpServers"]
    user.uninstall("--scope", "project")
    assert {k: v for k, v in user.files().items() if "/.git/" not in k} == {
        k: v for k, v in before.items() if "/.git/" not in k
    }


def test_a_windows_path_is_written_as_valid_toml(user, monkeypatch):
    folder = "C:\\Users\\Zoë O'Neil\\new\\Scripts\\"
    monkeypatch.setattr(command_lines, "_find_program", lambda name: f"{folder}{name}.exe")
    user.init()
    assert toml(user)["mcp_servers"]["recalletta"]["command"] == f"{folder}recalletta-mcp.exe"
    assert user.init()["changes"] == []
