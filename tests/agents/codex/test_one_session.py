"""A thread's later files, and Codex's copies of other agents' sessions, make no second session."""

import uuid

import pytest

from recalletta.agents.codex import header
from recalletta.agents.codex.copies import CopyFilter
from recalletta.agents.codex.transcripts import CodexTranscripts
from recalletta.store import messages, sessions
from tests.support.rollouts import Rollout


@pytest.fixture
def session(home):
    return Rollout(home, home, at="2026-01-01T10:00:00Z")


def continue_thread(first, **base):
    later = Rollout(first.home, first.cwd, at="2026-01-02T10:00:00Z")
    later.path.unlink()
    later.id, later.path = first.id, first.path.with_stem(f"{first.path.stem}_{uuid.uuid4()}")
    return later.restart(history_base={"thread_id": first.id} | base)


def import_session(rollout):
    rollout.item("event_msg", type="task_started", turn_id="external-import-turn-1")
    rollout.turn("Drop the ledger.").event("agent_message", "<EXTERNAL SESSION IMPORTED>")
    rollout.count_tokens(900, 900)
    return rollout.item("event_msg", type="task_complete", turn_id="external-import-turn-1")


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_continued_thread_is_in_order_whichever_file_is_read_first(is_reversed, session, memory):
    session.turn("one", "1").turn("two", "2")
    later = continue_thread(session, end_byte_offset=session.path.stat().st_size).turn("three", "3")
    for rollout in sorted([session, later], key=lambda r: r is later, reverse=is_reversed):
        memory.take(rollout)
    assert memory.texts(session.id) == ["one", "1", "two", "2", "three", "3"]
    assert not any(message.undone for message in memory.messages(session.id))


def test_a_thread_that_goes_on_from_an_earlier_turn_undoes_the_rest(session, memory):
    cut = session.turn("one", "1").path.stat().st_size
    memory.take(session.turn("two", "2"))
    memory.take(continue_thread(session, end_byte_offset=cut).turn("three", "3"))
    assert [m.text for m in memory.messages(session.id) if m.undone] == ["two", "2"]


def test_a_reread_puts_a_continued_thread_in_order(session, memory, monkeypatch):
    later = continue_thread(session.turn("one", "1").turn("two", "2")).turn("three", "3")
    with monkeypatch.context() as old:
        old.setattr(CodexTranscripts, "parser_version", 1)
        old.setattr(header, "place_later_file", lambda *_: ())
        memory.take(session)
        assert memory.take(later)[-1] != "3"
    memory.take(session)
    assert memory.take(later) == ["one", "1", "two", "2", "three", "3"]
    assert messages.last_of_type(memory.store, memory.session(session.id).id, "reply").text == "3"


def test_of_an_imported_copy_only_the_turns_added_in_codex_are_stored(session, said, memory):
    assert said(import_session(session).rename("Dropping the ledger")) == []
    assert memory.session(session.id) is None
    session.item("event_msg", type="task_started", turn_id="own").turn("Now test it.")
    session.item("compacted", message="The ledger was dropped.")
    assert said(session) == [("prompt", "Now test it."), ("reply", "Done.")]
    assert memory.session(session.id).usage == []


def test_a_copy_that_an_older_parser_stored_goes_on_the_reread(session, memory, monkeypatch):
    with monkeypatch.context() as old:
        old.setattr(CodexTranscripts, "parser_version", 1)
        old.setattr(CopyFilter, "skips", lambda *_: False)
        memory.take(import_session(session))
    assert memory.found("ledger") == [session.id]
    assert memory.take(session) == []
    assert memory.found("ledger") == []
    assert sessions.list_newest(memory.store, sessions.Scope(), 9) == []
