import pytest
import zstandard

from recalletta.store import sessions
from tests.support.transcripts import Codex


@pytest.fixture
def session(home):
    return Codex(home, home / "shop")


def test_text_in_both_forms_or_in_only_one_is_stored_once(session, memory):
    session.turn("again", "both").turn("again", "both")
    session.event("user_message", "event only").event("agent_message", "event too")
    session.response("user", "<environment_context>x</environment_context>")
    session.response("user", "response only").response("assistant", "response too")
    assert memory.take(session) == [
        *["again", "both"] * 2,
        *["event only", "event too", "response only", "response too"],
    ]


def test_history_replayed_after_a_second_meta_is_not_new(home, memory):
    parent = Codex(home, home, at="2026-01-01T10:00:00Z").turn("old prompt", "old reply")
    fork = Codex(home, home, at="2026-01-02T10:00:00Z").raw(parent.path.read_bytes())
    fork.at = "2026-01-02T10:00:09Z"
    assert memory.take(fork.turn("new prompt", "new reply")) == ["new prompt", "new reply"]
    assert memory.take(parent) == ["old prompt", "old reply"]
    assert memory.session(fork.id).parent == memory.session(parent.id).id


def test_an_archived_and_compressed_file_is_the_same_session(session, home, memory):
    memory.take(session.turn("one"))
    archived = home / f"{session.turn('two').path.name}.zst"
    archived.write_bytes(zstandard.compress(session.path.read_bytes()))
    memory.read("codex", archived)
    assert memory.texts(session.id) == ["one", "Done.", "two", "Done."]
    assert sessions.count(memory.store, sessions.Scope()) == 1


def test_a_failed_command_is_marked_and_unwrapped(session, memory):
    assert memory.take(session.shell("make", "no rule", failed=True)) == [
        "exec_command make",
        "no rule",
    ]
    assert memory.messages(session.id)[1].failed


@pytest.mark.parametrize(
    ("source", "type"),
    [
        ("cli", "prompt"),
        ({"subagent": "review"}, "task"),
        ({"subagent": {"other": "guardian"}}, "task"),
        ({"internal": "memory_consolidation"}, "task"),
    ],
)
def test_what_codex_asks_of_itself_is_no_prompt(source, type, session, memory):
    session.path.write_text("")
    session.item("session_meta", id=session.id, cwd=session.cwd, source=source)
    memory.take(session.prompt("Never approve a deletion."))
    assert [m.type for m in memory.messages(session.id)] == [type]
