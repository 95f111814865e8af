"""What every agent's module must get right. A new agent joins by adding samples to the index."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalletta import agents, hook
from recalletta.agents.parser import SessionFacts, UnknownRecord
from recalletta.agents.records import Record
from recalletta.capture import discovery, importer
from recalletta.model import ROLES, stable_id
from recalletta.store import messages, projects, sessions
from recalletta.store.privacy import workspaces
from tests.agents.expected import (
    CONVERSATIONS,
    FOLDER,
    NEVER_STORED,
    PLAN,
    SIDE_ANSWER,
    TRAFFIC,
    WITH_TOOLS,
    WITHOUT_FOLDER,
)

SAMPLES = Path(__file__).with_name("samples")
INDEX = json.loads((SAMPLES / "index.json").read_text())
IN_FILES = [name for name, agent in agents.AGENTS.items() if not agent.transcripts.shares_files]


def samples_of(names):
    chosen = [sample for sample in INDEX if sample["agent"] in names]
    return pytest.mark.parametrize("sample", chosen, ids=lambda s: f"{s['agent']}-{s['scenario']}")


each_sample = samples_of(agents.AGENTS)
each_file = samples_of(IN_FILES)  # a database's growth and damage have tests of their own
each_agent = pytest.mark.parametrize("agent", agents.AGENTS)


def import_all(memory):
    summary = importer.ImportSummary()
    jobs = importer.list_jobs(memory.store, []) + importer.list_project_jobs(memory.store, ".")
    importer.run_jobs(memory.store, jobs, summary, lambda _: None)
    return summary


def install(agent, home):
    shutil.copytree(SAMPLES / agent, home, dirs_exist_ok=True)
    for sample in INDEX:
        if sample["agent"] == agent in WITHOUT_FOLDER and sample["scenario"] != "subagent-child":
            workspaces.save_folders(stable_id(agent, sample["session_id"]), [FOLDER])


def sibling(sample, scenario):
    return next(s for s in INDEX if (s["agent"], s["scenario"]) == (sample["agent"], scenario))


def conversation(found):
    return [(ROLES[m.type], m.text) for m in found if m.type in ("prompt", "task", "reply")]


def expected(sample):
    return (
        CONVERSATIONS.get((sample["scenario"], sample["agent"]))
        or CONVERSATIONS[sample["scenario"]]
    )


@each_agent
def test_every_agent_has_samples_and_nothing_else_becomes_a_session(agent, home, memory):
    install(agent, home)
    summary = import_all(memory)
    own_ids = {sample["session_id"] for sample in INDEX if sample["agent"] == agent}
    assert own_ids
    assert {session.session_id for session in sessions.select(memory.store, "TRUE")} == own_ids
    assert summary.problems == []
    assert import_all(memory).files == 0


@each_sample
def test_a_scenario_is_read_right(sample, home, memory):
    install(sample["agent"], home)
    import_all(memory)
    session, found = memory.session(sample["session_id"]), memory.messages(sample["session_id"])
    assert conversation(found) == expected(sample)
    assert session.id == stable_id(sample["agent"], sample["session_id"])
    assert (session.agent, session.cwd) == (sample["agent"], FOLDER)
    assert projects.get(memory.store, session.project).name.endswith("shop")
    assert not [text for text in NEVER_STORED for message in found if text in message.text]
    assert {m.type for m in found if SIDE_ANSWER in m.text} <= {"summary", "title"}
    if sample["scenario"] in WITH_TOOLS:
        traffic = TRAFFIC.get(sample["agent"], ["call", "output"])
        turns = [m.type for m in found if m.type != "title"]
        assert turns[1:-1] == traffic * 2
        if "output" in traffic:
            assert "README.md" in found[2].text or "scripted-shell-output" in found[2].text
        edited = sessions.touched_files(memory.store, session.id, edited_only=True)
        assert edited == (["NOTES.txt"] if traffic else [])
    relation, parent = {
        "forked": ("fork", "resumed"),
        "subagent-child": ("subagent", "subagent"),
    }.get(sample["scenario"], (None, None))
    assert session.relation == relation
    assert session.parent == (parent and memory.session(sibling(sample, parent)["session_id"]).id)
    if relation == "fork":
        assert conversation(messages.list_inherited(memory.store, session)) == PLAN
    if relation == "subagent":
        assert "prompt" not in [message.type for message in found]
        listed = sessions.list_newest(memory.store, sessions.Scope(), 100)
        assert session.id not in [top.id for top in listed]


@each_file
def test_a_growing_file_gives_what_the_whole_one_does(sample, home, memory):
    install(sample["agent"], home)
    path = home / Path(sample["path"]).relative_to(sample["agent"])
    data = path.read_bytes()
    for other in INDEX:  # a parent is there before its fork
        if other["agent"] == sample["agent"] and other != sample and other["scenario"] == "resumed":
            memory.read(other["agent"], SAMPLES / other["path"])
    path.write_bytes(b"")
    step = max(211, len(data) // 60)
    for start in range(0, len(data), step):
        with path.open("ab") as file:
            file.write(data[start : start + step])
        memory.read(sample["agent"], path)
    assert conversation(memory.messages(sample["session_id"])) == expected(sample)
    assert not memory.read(sample["agent"], SAMPLES / sample["path"]).messages


@each_file
@pytest.mark.parametrize("saved_as", ["bom", "crlf", "blank-lines", "utf-16", "no-final-newline"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(sample, saved_as, home, memory):
    install(sample["agent"], home)
    path = home / Path(sample["path"]).relative_to(sample["agent"])
    if path.suffix != ".zst":
        data = path.read_bytes()
        path.write_bytes(
            {
                "bom": b"\xef\xbb\xbf" + data,
                "crlf": data.replace(b"\n", b"\r\n"),
                "blank-lines": b"\n" + data.replace(b"\n", b"\n \n"),
                "utf-16": data.decode().encode("utf-16"),
                "no-final-newline": data.rstrip(),
            }[saved_as]
        )
    assert discovery.detect_agent(path).name == sample["agent"]
    assert memory.read(sample["agent"], path).problem is None
    assert conversation(memory.messages(sample["session_id"])) == expected(sample)


def _paths(value, above=()):
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, item in items:
        yield (*above, key)
        yield from _paths(item, (*above, key))


@pytest.mark.parametrize("agent", IN_FILES)
@settings(max_examples=60)
@given(data=st.data())
@pytest.mark.slow
def test_a_wrongly_shaped_record_never_costs_the_file(agent, data, home, memory):
    sample = next(s for s in INDEX if (s["agent"], s["scenario"]) == (agent, "tools"))
    records = [
        record.data
        for record in agents.get_agent(agent).transcripts.records(SAMPLES / sample["path"], 0)
    ]
    junk = st.sampled_from(
        [None, 7, -1.5, True, "", "\ud83d", "a\0b", [], [None], {}, {"text": 3}, [[{}]]]
    )
    for record in records:
        for *above, key in data.draw(st.lists(st.sampled_from(list(_paths(record))), max_size=1)):
            holder = record
            for step in above:
                holder = holder[step]
            holder[key] = data.draw(junk)
    path = home / Path(sample["path"]).name
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    outcome = memory.read(agent, path)
    assert not outcome.failed or "version that is not known" in outcome.problem, outcome.problem


@each_agent
def test_an_unknown_record_is_reported_as_such(agent, home):
    parser = agents.get_agent(agent).transcripts.parser(home / "a.jsonl", SessionFacts(), {})
    with pytest.raises(UnknownRecord):
        list(parser.feed(Record(0, 1, {"type": "from-the-future"})))


@pytest.mark.parametrize(
    ("agent", "name", "command"),
    [
        ("codex", "codex", ["/opt/codex", "exec", "hi"]),
        ("codex", "node", ["node", "/usr/bin/codex", "exec"]),
        (
            "gemini",
            "node",
            ["/usr/bin/node", "--max-old-space-size=9", "/usr/bin/gemini", "-p", "claude"],
        ),
        ("gemini", "node", ["node", "/lib/@google/gemini-cli/dist/index.js"]),
        ("claude", "claude.exe", ["claude.exe", "daemon", "run"]),
        ("claude", "2.1.358", ["/home/dev/.local/share/claude/versions/2.1.358"]),
        ("claude", "node", ["node", "/lib/@anthropic-ai/claude-code/cli.js"]),
        ("opencode", "opencode", ["/lib/opencode-ai/bin/opencode.exe", "serve"]),
        ("pi", "pi", ["pi", "", ""]),
        ("cursor", "node", ["node", "/home/dev/.local/share/cursor-agent/versions/1/index.js"]),
        ("cursor", "Cursor", ["/Applications/Cursor.app/Contents/MacOS/Cursor"]),
        ("antigravity", "agy", ["agy"]),
        ("empryo", "bun", ["bun", "/home/dev/.bun/bin/empryo"]),
        (None, "pip", ["python3", "/usr/bin/pip", "install", "pi"]),
        (None, "vim", ["vim", "claude.md"]),
        (None, "vim", ["vim", "claude"]),
        (None, "node", ["node", "server.js", "gemini"]),
        (None, "bash", ["bash", "-c", "codex"]),
        (None, "codex-code-mode-host", ["/opt/codex-code-mode-host"]),
        (None, "recalletta", ["python3.11", "/bin/recalletta", "monitor", "codex"]),
        (None, "kworker", []),
    ],
)
def test_processes_are_told_apart(agent, name, command):
    matching = [a.name for a in agents.AGENTS.values() if a.process.matches(name, command)]
    assert matching == ([agent] if agent else [])


@pytest.mark.parametrize(
    ("agent", "variable", "inside"),
    [
        ("codex", "CODEX_HOME", ".codex"),
        ("claude", "CLAUDE_CONFIG_DIR", ".claude"),
        ("gemini", "GEMINI_CLI_HOME", ""),
        ("opencode", "XDG_DATA_HOME", ".local/share"),
        ("pi", "PI_CODING_AGENT_DIR", ".pi/agent"),
        ("pi", "PI_CODING_AGENT_SESSION_DIR", ".pi/agent/sessions"),
    ],
)
def test_a_moved_agent_folder_is_followed(agent, variable, inside, home, memory, monkeypatch):
    shutil.copytree(SAMPLES / agent / inside, home / "else where")
    monkeypatch.setenv(variable, str(home / "else where"))
    assert len(import_all(memory).sessions) == sum(sample["agent"] == agent for sample in INDEX)


@each_agent
def test_a_named_folder_is_recognised(agent, home, memory):
    shutil.copytree(SAMPLES / agent, home / "backup")
    jobs = importer.list_jobs(memory.store, [home / "backup"])
    summary = importer.ImportSummary()
    importer.run_jobs(memory.store, jobs, summary, lambda _: None)
    assert {writer.name for writer, _, _ in jobs} == {agent}
    assert len(summary.sessions) == sum(sample["agent"] == agent for sample in INDEX)
    assert importer.list_jobs(memory.store, [home / "backup"]) == []


def test_the_hook_forwards_the_variables_that_agents_need():
    needed = {name for agent in agents.AGENTS.values() for name in agent.hooks.variables}
    assert set(hook.AGENT_VARIABLES) == needed


@pytest.mark.parametrize(
    ("agent", "kinds"),
    [
        ("claude", "bridge-session ended-by-model file-history-delta memory-mode worktree-state"),
        ("codex", "dynamic_tools_updated inter_agent_communication security_risk_score"),
        ("pi", "context_edit usage"),
    ],
)
def test_bookkeeping_that_no_sample_has_is_understood(agent, kinds, home):
    parser = agents.get_agent(agent).transcripts.parser(home / "a.jsonl", SessionFacts(), {})
    for kind in kinds.split():
        assert list(parser.feed(Record(0, 1, {"type": kind}))) == []
