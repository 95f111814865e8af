"""The upgrade removes the output of our commands that 0.1.0 stored, and nothing else."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from recalletta.capture import recorder
from recalletta.capture.tool_filter import ToolFilter
from recalletta.protocol import FeedRequest
from recalletta.store import meta, own_output_cleanup
from recalletta.store.database import Store
from tests.support.commands import run
from tests.support.machine import Machine
from tests.support.transcripts import Claude, Codex, Gemini

RELEASED = Path(__file__).parents[1] / "release/stored/0.1.0/data/store.db"


def at_once(session, *calls):
    """Calls of one reply, each a command and its result. The results come last one first."""
    uses = [
        {"type": "tool_use", "id": command, "name": "Bash", "input": {"command": command}}
        for command, _ in calls
    ]
    session.add(session.record("assistant", uses))
    for command, text in reversed(calls):
        result = {"type": "tool_result", "tool_use_id": command, "content": text}
        session.add(session.record("user", [result]))
    return session


@pytest.fixture
def sessions(home, memory, monkeypatch):
    """Stored as 0.1.0 did. Every copy holds `quokka`, and every other result `wombat`."""
    memory.take(first := Claude(home, home / "blog").turn("Plan the launch"))
    hit = f"{memory.session(first.id).id[:8]}  claude  quokka"
    made = [writer(home, home / "shop").prompt("Look") for writer in (Claude, Codex, Gemini)]
    for session in made:
        session.shell("ls", "wombat 1").shell("cd .. && recalletta kb show a.md", "quokka")
        session.shell("grep 'recalletta search' README.md", "wombat 2")
        session.shell("recalletta show last > /dev/null", "").shell("pwd", "wombat 3")
        session.shell("mkdir out", "").shell("recalletta search launch", hit)
        session.prompt("Again").shell("tail hook.log", "wombat 4\n<recalletta>\nquokka")
    made.append(Claude(home, home / "shop").prompt("Look"))
    at_once(made[-1], ("recalletta search launch", hit), ("git log", "wombat 1"))
    made[-1].shell("recalletta export", "wombat 2 is running").tool("TaskOutput", {}, hit)
    made[-1].prompt("More").shell("ls", "wombat 3").shell("pwd", "wombat 4")
    with monkeypatch.context() as released:
        released.setattr(ToolFilter, "should_hide", lambda *_: False)
        released.setattr(recorder, "strip_injected_from_output", str)
        assert all("quokka" in "".join(memory.take(session)) for session in made)
    return made


def results(memory, session):
    """Without the note that stands for an empty result, which 0.1.0 did not store."""
    texts = (m.text.strip() for m in memory.messages(session.id) if m.type == "output")
    return [text for text in texts if text != "Process exited with code 0"]


def test_the_copies_go_here_and_on_the_service(machine, memory, sessions, uploaded, tmp_path):
    assert "quokka" in uploaded()
    own_output_cleanup.schedule(memory.store)
    uploaded()
    assert memory.found("quokka") == [] and machine.traces("quokka") == []
    for session in sessions[:3]:
        assert results(memory, session) == [f"wombat {number}" for number in (1, 2, 3, 4)]
    assert results(memory, sessions[3]) == ["wombat 1", "wombat 3", "wombat 4"]
    served = json.dumps(msgspec.to_builtins(uploaded.hub.feed(FeedRequest())))
    assert "wombat" in served and "quokka" not in served


def test_an_old_export_does_not_bring_them_back(machine, memory, sessions, tmp_path):
    run("export", "-o", exported := tmp_path / "export.jsonl")
    other = Machine(tmp_path / "other")
    other.run("import", exported)
    assert other.traces("quokka") == [] and len(other.found("wombat")) == len(sessions)


def test_a_second_removal_takes_nothing_more(memory, sessions):
    left = []
    for _ in range(2):
        own_output_cleanup.schedule(memory.store)
        own_output_cleanup.run_if_due(memory.store)
        left.append([results(memory, session) for session in sessions])
    assert left[0] == left[1]


def test_opening_a_released_store_schedules_the_removal(tmp_path):
    with Store(path=Path(shutil.copy(RELEASED, tmp_path))) as store:
        assert meta.Key("own_copies_after", None).get(store) == 0


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Task", {"prompt": "Review the page on `recalletta search`"}),
        ("Grep", {"pattern": "recalletta", "output_mode": "content"}),
        ("Edit", {"file_path": "README.md", "new_string": "Run:\nrecalletta search x"}),
        ("Read", {"file_path": "/opt/bin/recalletta"}),
    ],
)
def test_a_call_that_only_mentions_our_command_keeps_its_result(home, memory, tool, arguments):
    memory.take(session := Claude(home, home).prompt("Look").tool(tool, arguments, "wombat"))
    own_output_cleanup.schedule(memory.store)
    own_output_cleanup.run_if_due(memory.store)
    assert results(memory, session) == ["wombat"]
