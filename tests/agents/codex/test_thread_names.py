from recalletta import agents
from recalletta.agents import records
from recalletta.capture import discovery
from tests.support.rollouts import Rollout


def list_changed(memory, home):
    codex = agents.get_agent("codex")
    found = discovery.find_changed(memory.store, codex, [str(home / ".codex")], importing=True)
    return [transcript.path for transcript in found]


def test_a_thread_is_found_by_its_name_even_if_only_the_index_changed(session, home, memory):
    other = Rollout(home, home).turn("something else")
    memory.take(session.turn("have a look").rename("first try"))
    memory.take(other)
    revisions = [message.revision for message in memory.messages(session.id)[:2]]
    assert list_changed(memory, home) == []
    session.rename("quillfeather audit")
    assert list_changed(memory, home) == [str(session.path)]
    assert memory.take(session) == ["have a look", "Done.", "quillfeather audit"]
    assert [message.revision for message in memory.messages(session.id)[:2]] == revisions
    assert memory.found("quillfeather") == [session.id]
    assert list_changed(memory, home) == []


def test_a_later_event_outranks_the_index(session, said):
    session.at = "2026-01-01T10:00:00Z"
    session.prompt("have a look").rename("old name").at = "2026-01-01T11:00:00Z"
    session.item("event_msg", type="thread_name_updated", thread_name="new name")
    assert said(session) == [("prompt", "have a look"), ("title", "new name")]


def test_the_index_is_read_once_for_all_sessions(home, memory, monkeypatch):
    rollouts = [Rollout(home, home).turn("go").rename(f"name {n}") for n in range(3)]
    opened, read = [], records.read_json_lines
    monkeypatch.setattr(records, "read_json_lines", lambda path: opened.append(path) or read(path))
    assert [memory.take(rollout)[-1] for rollout in rollouts] == ["name 0", "name 1", "name 2"]
    assert opened == [home / ".codex/session_index.jsonl"]
