"""Every agent's own layout of hooks, servers and skills gets the same care."""

import json
import re
import subprocess

import pytest

from recalletta import config
from recalletta.agents import AGENTS
from recalletta.install import bundled_files, command_lines, mcp_probe
from recalletta.mcp.tool_declarations import TOOLS
from tests.install.settings import CLAUDE, SAVED_AS
from tests.support.machine import BIN, git

pytestmark = pytest.mark.slow

OPENCODE, PLUGIN = ".config/opencode/opencode.jsonc", ".config/opencode/plugins/recalletta.js"
CURSOR, ANTIGRAVITY = ".cursor/hooks.json", ".gemini/config/hooks.json"
EMPRYO, EMPRYO_HOOKS = ".empryo/config.json", ".empryo/hooks.json"
SKILL = ".agents/skills/recalletta-recall/SKILL.md"
NEWER = ("opencode", "pi", "cursor", "antigravity", "empryo")
THEIRS = {"command": "other-tool"}
LIVED_IN = {
    OPENCODE: '{\n  // Mine.\n  "mcp": {\n    "db": {"command": ["db",],}, /* slow */\n  },\n}\n',
    ".pi/agent/mcp.json": json.dumps({"mcpServers": {"db": THEIRS}}),
    CURSOR: json.dumps({"version": 1, "hooks": {"stop": [THEIRS]}}, indent=4),
    ".cursor/mcp.json": '{"mcpServers":{}}',
    ANTIGRAVITY: json.dumps({"lint": {"Stop": [THEIRS]}}, indent="\t"),
    ".gemini/config/mcp_config.json": "{}\n",
    EMPRYO: json.dumps({"theme": "é", "mcpServers": [THEIRS | {"name": "db"}]}, indent=2),
    EMPRYO_HOOKS: json.dumps({"hooks": {"Stop": [{"hooks": [THEIRS]}]}}),
}


def names(shown):
    return [agent["name"] for agent in shown["agents"]]


def waiters(user):
    events = user.read(CLAUDE)["hooks"].items()
    return {e: h for e, groups in events for g in groups for h in g["hooks"] if "asyncRewake" in h}


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_init_twice_changes_no_byte_and_uninstall_gives_every_byte_back(user, saved_as):
    user.has_only()
    for name, text in LIVED_IN.items():
        user.write(name, SAVED_AS[saved_as](text))
    before = user.files()
    shown = user.init("--trust")
    assert [a["name"] for a in shown["agents"] if a["hooks"] and a["mcp"]] == list(NEWER)
    once = user.files()
    assert user.init()["changes"] == [] and user.files() == once
    user.uninstall()
    assert user.files() == before


@pytest.mark.parametrize("agent", AGENTS)
def test_setting_up_one_agent_makes_no_other_look_installed(user, agent):
    user.has_only(agent)
    assert user.json("init", "--dry-run")["changes"] and user.files() == {}
    assert names(user.init()) == names(again := user.init()) == [agent] and not again["changes"]
    skills = {name.partition("/")[0] for name in user.files() if name.endswith("SKILL.md")}
    assert skills == {"claude": {".claude"}, "antigravity": set()}.get(agent, {".agents"})
    user.uninstall()
    assert user.files() == {}


def test_gemini_and_antigravity_are_told_apart_in_the_folder_that_they_share(user):
    def found():
        return {"gemini", "antigravity"} & set(names(user.init()))

    user.write(".gemini/antigravity-cli/settings.json", {})
    assert found() == {"antigravity"}
    user.write(".gemini/settings.json", {})
    assert found() == {"gemini", "antigravity"}


def test_what_others_add_after_init_survives_an_upgrade_and_the_uninstall(user):
    user.has_only(*NEWER)
    user.write(OPENCODE, LIVED_IN[OPENCODE])
    user.init()
    cursor, empryo, antigravity = map(user.read, (CURSOR, EMPRYO, ANTIGRAVITY))
    cursor["hooks"]["stop"].append(THEIRS)
    empryo["mcpServers"].insert(0, THEIRS)
    empryo["mcpServers"][1]["env"] = {"A": "b"}
    edited = {CURSOR: cursor, EMPRYO: empryo, ANTIGRAVITY: antigravity | {"lint": {}}}
    for name, settings in edited.items():
        user.write(name, json.dumps(settings).replace(str(BIN), "/old"))
    user.write(OPENCODE, "// Later.\n" + (user.home / OPENCODE).read_text())
    user.init()
    assert {name: user.read(name) for name in edited} == edited

    user.uninstall()
    assert user.read(CURSOR) == {"version": 1, "hooks": {"stop": [THEIRS]}}
    assert (user.read(EMPRYO), user.read(ANTIGRAVITY)) == ({"mcpServers": [THEIRS]}, {"lint": {}})
    assert (user.home / OPENCODE).read_text() == "// Later.\n" + LIVED_IN[OPENCODE]


def test_opencodes_entry_stays_in_its_file_when_a_second_one_appears(user):
    user.has_only("opencode")
    user.init()
    user.write(OPENCODE, "{}")
    assert not user.init()["changes"]
    user.uninstall()
    assert [name for name in user.files() if ".json" in name] == [OPENCODE]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (EMPRYO, '{"mcpServers": {"db": {}}}'),
        (CURSOR, '{"version": 1, "hooks": {"stop": {}}}'),
        (ANTIGRAVITY, '{"recalletta": []}'),
        (".pi/agent/mcp.json", '{"a": 1,}'),
        (OPENCODE, '{"mcp": {,}}'),
        (PLUGIN, "export const Mine = () => ({});"),
    ],
)
def test_a_file_of_another_shape_is_named_and_left_alone(user, name, text):
    path = user.write(name, text)
    (problem,) = user.init(code=1)["problems"]
    assert str(path) in problem["problem"] and path.read_text() == text


def test_a_users_own_wrapper_keeps_our_name_in_every_layout(user):
    listed = user.write(EMPRYO, {"mcpServers": [{"name": "recalletta", "command": "uvx"}]})
    argv = user.write(OPENCODE, {"mcp": {"recalletta": {"command": ["uvx", "recalletta-mcp"]}}})
    before = listed.read_bytes(), argv.read_bytes()
    user.init()
    user.uninstall()
    assert (listed.read_bytes(), argv.read_bytes()) == before


def test_empryo_has_hooks_of_its_own_only_until_claude_is_set_up(user):
    user.has_only("empryo")
    assert user.init()["agents"][0]["hooks"] == "hooks" and user.read(EMPRYO_HOOKS)["hooks"]
    user.program("claude", "")
    assert [agent["hooks"] for agent in user.init()["agents"]] == ["hooks", "borrowed"]
    assert not (user.home / EMPRYO_HOOKS).exists()


def test_project_scope_writes_where_each_agent_has_a_place_for_it(user, machine, monkeypatch):
    user.has_only(*NEWER)
    monkeypatch.chdir(repository := machine.repository())
    shown = user.init("--scope", "project")
    assert set(git(repository, "ls-files", "--others").split()) == {
        *(".opencode/opencode.json", ".opencode/plugins/recalletta.js"),
        *(".pi/mcp.json", ".pi/extensions/recalletta.js"),
        *(".cursor/mcp.json", ".cursor/hooks.json"),
        *(".agents/mcp_config.json", ".agents/hooks.json"),
    }
    assert all(name.startswith("src") for name in user.files())
    assert "pi does not trust" in str(shown["todo"])
    user.write(".pi/agent/trust.json", {str(repository.parent): True})
    assert "pi does not trust" not in str(user.init("--scope", "project")["todo"])
    user.uninstall("--scope", "project")
    assert git(repository, "status", "--porcelain", "--ignored") == ""


def test_doctor_starts_one_server_for_all_agents_and_mends_each_layout(user, monkeypatch):
    user.has_only(*AGENTS)
    user.init("--trust")
    good, started, failure = user.files(), [], mcp_probe.probe_server
    monkeypatch.setattr(
        mcp_probe, "probe_server", lambda *given: started.append(given) or failure(*given)
    )
    assert [a["mcp_reachable"] for a in user.json("doctor")["agents"]] == [True] * len(AGENTS)
    assert len(started) == 1

    monkeypatch.setattr(mcp_probe, "probe_server", lambda *_: None)
    for name in (PLUGIN, CURSOR, ANTIGRAVITY, EMPRYO, ".pi/agent/mcp.json"):
        (user.home / name).unlink()
    assert [fault["area"] for fault in user.json("doctor", "--fix")["fixed"]] == list(NEWER)
    assert user.files() == good


def test_doctor_gives_agents_that_are_not_installed_one_line(user):
    user.run("install-hooks", "--yes", "--trust")
    (line,) = (line for line in user.run("doctor").stdout.splitlines() if "cursor" in line)
    assert all(name in line for name in NEWER)


def test_a_plugin_or_skill_is_upgraded_unless_the_user_wrote_or_edited_it(user, monkeypatch):
    user.has_only("opencode")
    own = user.write(SKILL.replace("recall/", "remember/"), "Mine.\n")
    stamped = bundled_files._add_checksum_line
    with monkeypatch.context() as older:
        older.setattr(
            bundled_files, "_add_checksum_line", lambda path, text: stamped(path, f"OLD\n{text}")
        )
        user.init()
    plugin, skill = user.home / PLUGIN, user.home / SKILL
    edited = user.write(PLUGIN, plugin.read_text().replace("3000", "9000")).read_text()
    user.write(SKILL, skill.read_text().replace("\n", "\r\n"))
    user.init()
    assert skill.read_text().startswith("---")
    user.uninstall()
    assert (own.read_text(), plugin.read_text(), skill.exists()) == ("Mine.\n", edited, False)


def test_skills_keep_to_their_format_and_name_only_what_exists(user):
    for skill in bundled_files.list_skills(user.home):
        head = re.match(
            r"---\nname: ([a-z-]{1,64})\ndescription: [^:#\n]{1,1024}\n---\n", skill.text
        )
        assert head and head[1] == skill.path.parent.name
        assert set(re.findall(r"`([a-z]+_[a-z]+)`", skill.text)) <= TOOLS.keys()
        for command in set(re.findall(r"\brecalletta ((?:kb |history )?[a-z]+)", skill.text)):
            user.run(*command.split(), "--help")


def test_trust_covers_every_tool_that_destroys_nothing_and_no_other():
    hints = {name: tool.declaration["annotations"] for name, tool in TOOLS.items()}
    assert set(command_lines.SAFE_TOOLS) == {n for n in hints if not hints[n]["destructiveHint"]}


def test_no_messages_takes_the_waiters_out_and_they_stay_out(user):
    user.has_only("claude", "opencode")
    user.init()
    assert list(waiters(user)) == ["SessionStart", "UserPromptSubmit", "Stop"]
    assert {(h["asyncRewake"], h["timeout"]) for h in waiters(user).values()} == {(True, 86400)}
    user.init("--no-messages")
    assert not (waiters(user) or config.load().messages_enabled or user.init()["changes"])
    assert "MESSAGES = false" in (user.home / PLUGIN).read_text()


@pytest.mark.parametrize(
    ("source", "status"), [(None, 0), ("import gone", 0), ("", 0), ("raise SystemExit(2)", 2)]
)
def test_only_the_waiters_own_status_wakes_claude(user, source, status):
    if source is not None:
        user.program(command_lines.HOOK_PROGRAM, source)
    command = command_lines.format_for_shell(
        [str(user.home.parent / "bin" / command_lines.HOOK_PROGRAM), command_lines.WAIT_FLAG]
    )
    assert subprocess.run(command, shell=True, capture_output=True).returncode == status


def test_claudes_early_state_file_gets_the_server_where_it_is_still_in_use(user):
    user.write(".claude/.config.json", {"numStartups": 900})
    user.init()
    assert "recalletta" in user.read(".claude/.config.json")["mcpServers"]
    assert not (user.home / ".claude.json").exists()


@pytest.mark.parametrize(
    ("agent", "file", "settings", "is_off"),
    [
        ("gemini", ".gemini/settings.json", {"mcp": {"allowed": ["db"]}}, True),
        ("gemini", ".gemini/settings.json", {"mcp": {"allowed": ["db", "recalletta"]}}, False),
        ("gemini", ".gemini/settings.json", {"mcp": {"excluded": ["recalletta"]}}, True),
        ("gemini", ".gemini/mcp-server-enablement.json", {"recalletta": {"enabled": False}}, True),
        ("claude", ".claude.json", {"disabledMcpServers": ["recalletta"]}, True),
        ("claude", ".claude.json", {"disabledMcpServers": ["db"]}, False),
    ],
)
def test_a_server_that_was_turned_off_is_pointed_out(
    agent, file, settings, is_off, user, monkeypatch
):
    monkeypatch.chdir(user.home)
    user.write(file, {"projects": {str(user.home): settings}} if agent == "claude" else settings)
    assert ("our mcp server" in json.dumps(user.init()["todo"]).lower()) == is_off
