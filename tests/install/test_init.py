"""`init` and `--uninstall` leave other people's settings as they found them."""

import codecs
import json
import shlex
import subprocess
import tomllib

import pytest

from recalletta import config
from recalletta.agents import AGENTS
from recalletta.install import commands, jsontext, ledger
from recalletta.install.plan import Plan, installed
from recalletta.store.database import Store
from tests.support.machine import BIN, git

CLAUDE, GEMINI = ".claude/settings.json", ".gemini/settings.json"
CODEX, CODEX_HOOKS = ".codex/config.toml", ".codex/hooks.json"
OTHER = {"matcher": "", "hooks": [{"type": "command", "command": "other-tool stop"}]}
LIVED_IN = {
    CLAUDE: json.dumps(
        {"env": {"NAME": "Zoë"}, "hooks": {"Stop": [OTHER], "PreCompact": []}, "permissions": {}},
        indent=4,
        ensure_ascii=False,
    ),
    ".claude.json": '{"numStartups":3,"mcpServers":{ },"big":1e2}',
    GEMINI: '// Mine.\n{\n\t"ui": {"theme": "http://x"} // dark\n\t/* "old": 1, */\n}\n',
    CODEX_HOOKS: json.dumps({"hooks": {"Stop": [OTHER]}}, indent=1) + "\n",
    CODEX: '# Mine.\nmodel = "m" # fast\n\n[features]\na = true\n\n[mcp_servers.other]\ncommand = "x"',
}
SAVED_AS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "empty": lambda text: b"",
    "blank": lambda text: b"\n\n",
}


def move_in(user, save=str.encode):
    for name, text in LIVED_IN.items():
        user.write(name, save(text)).chmod(0o640)


def toml(user):
    return tomllib.loads((user.home / CODEX).read_text())


def our_commands(settings):
    handlers = (h for groups in settings["hooks"].values() for g in groups for h in g["hooks"])
    return [h["command"] for h in handlers if "recalletta-hook" in h["command"]]


def codex_version(user, version):
    user.program("codex", f"print('codex-cli {version}')")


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
    for name in AGENTS:
        (user.home / f".{name}").rmdir()
        user.program(name, "")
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
    hooks = jsontext.load(gemini, comments=True)["hooks"]
    assert list(hooks) == list(AGENTS["gemini"].hook_events)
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
    assert len(our_commands(user.read(CLAUDE))) == len(AGENTS["claude"].hook_events)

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
    assert not list(ledger.backups().glob("*.first"))


def test_uninstall_finds_our_entries_without_the_ledger(user):
    move_in(user)
    user.init("--trust")
    ledger.path().write_text("{")
    user.uninstall()
    assert not any(content and b"recalletta" in content for _, content in user.files().values())
    assert user.read(CLAUDE)["hooks"] == {"Stop": [OTHER]}


def test_an_upgrade_replaces_stale_hooks_and_keeps_what_the_user_put_around_them(user):
    old = {"type": "command", "command": "'/a b/recalletta-hook' claude"}
    mine = {"type": "command", "command": "echo recalletta-hook"}
    quiet = old | {"command": "RECALLETTA_HOOK_INJECT_PROMPT='0' " + old["command"]}
    groups = [{"hooks": [mine, quiet]}, {"hooks": [old]}, OTHER]
    user.write(CLAUDE, {"hooks": {"Stop": groups, "Retired": [{"hooks": [old]}]}})
    user.init()
    hooks = user.read(CLAUDE)["hooks"]
    command = "RECALLETTA_HOOK_INJECT_PROMPT='0' " + shlex.join(commands.hook("claude"))
    assert hooks["Stop"] == [{"hooks": [mine, old | {"command": command, "timeout": 5}]}, OTHER]
    assert "Retired" not in hooks
    user.uninstall()
    assert user.read(CLAUDE) == {"hooks": {"Stop": [{"hooks": [mine]}, OTHER]}}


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
    assert len(our_commands(user.read(CLAUDE))) == len(AGENTS["claude"].hook_events)
    assert user.read(".claude-work/.claude.json") == user.read(".claude.json")
    assert not (user.home / ".claude-mem/settings.json").exists()
    assert ledger.backup(str(target), "first").read_bytes() == before["dotfiles/claude.json"][1]
    user.uninstall()
    assert user.files() == before


def test_moved_folders_are_followed_and_remembered(user, monkeypatch):
    for name, agent in AGENTS.items():
        user.program(name, "")
        monkeypatch.setenv(agent.home_variable, str(user.home / "moved" / name))
    before = user.files()
    user.init("--trust")
    written = {
        "claude/settings.json",
        "claude/.claude.json",
        "codex/hooks.json",
        f"gemini/{GEMINI}",
    }
    assert {f"moved/{name}" for name in written} <= user.files().keys()
    with Store() as store:
        assert str(user.home / "moved/codex/sessions") in store.column("SELECT path FROM roots")
        assert store.get("hooked") == sorted(AGENTS)

    for agent in AGENTS.values():
        monkeypatch.delenv(agent.home_variable)
    user.uninstall()
    assert user.files() == before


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


def test_only_trust_allows_tools_and_only_by_name(user):
    user.init()
    assert "permissions" not in user.read(CLAUDE) and "hooks" not in toml(user)
    assert not (user.home / ".gemini/policies").exists()
    user.init("--trust")
    tools = list(commands.SAFE_TOOLS)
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
    program, *arguments = commands.server("codex")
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
    assert toml(user)["notify"] == [*commands.hook("codex"), "--notify", *earlier]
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
    user.write(CLAUDE, {"env": {"GITHUB_TOKEN": secret}})
    before = user.files()
    said = user.run("init", "--dry-run", "--no-prompt-injection").stdout
    assert f"+++ {user.home / CLAUDE}" in said and '+  "hooks": {' in said
    assert "GITHUB_TOKEN" in said and secret not in said
    assert all(change["diff"] for change in user.json("init", "--dry-run")["changes"])
    assert user.files() == before and not machine.data.exists()


def test_without_a_terminal_or_an_agent_nothing_is_changed(user, machine):
    before = user.files()
    assert "--yes" in machine.run("init", code=2).stderr
    assert user.files() == before
    for name in AGENTS:
        (user.home / f".{name}").rmdir()
    assert "Found none" in machine.run("init", "--yes", code=1).stderr


def test_what_an_agent_writes_in_the_meantime_is_not_overwritten(user):
    work = Plan()
    for target in installed(None):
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
        assert store.get("hooked") is None
    user.uninstall()
    assert user.files() == before


def test_flags_turn_injection_and_the_monitor_off(user):
    with Store() as store:
        store.set("watched", ["codex"])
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
