"""An event that has no handler does nothing, and adding one takes only a handler."""

import json

import pytest

from recalletta import agents, hook
from recalletta.hooks import fallback, handler, runtime
from recalletta.hooks.result import HookResult
from recalletta.mail import presence
from recalletta.model import stable_id
from tests.support.hooks import payload
from tests.support.transcripts import Claude


@pytest.fixture
def session(home, memory, monkeypatch):
    """A session in mid-turn, whose agent has a kind of event that the handler does not know."""
    monkeypatch.setitem(agents.get_agent("claude").hooks.events, "Notification", "notice")
    session = Claude(home, home).prompt("Hello")
    for kind in ("start", "prompt"):
        fallback.answer(request(session, kind), is_alone=True, is_late=False)
    return session


def request(session, kind, **more):
    return f"claude\0\0{payload(session, kind, prompt='Hello', **more)}".encode()


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("name", ["Notification", "NeverHeardOf"])
def test_an_unknown_event_does_nothing(name, is_late, machine, session):
    before = snapshot(machine.data)
    unknown = request(session, "notice", hook_event_name=name, transcript_path="/new.jsonl")
    hook._save_unanswered(unknown)
    head, output = fallback.answer(unknown, is_alone=True, is_late=is_late).split(b"\n")
    assert (head.split(b"\t")[0], output) == (b"other", b"")
    assert presence.get(stable_id("claude", session.id)).reported == "working"
    assert snapshot(machine.data) == before


def test_a_new_event_takes_one_handler_and_need_not_open_the_store(session, monkeypatch):
    monkeypatch.setitem(handler.HANDLERS, "notice", lambda event, _: HookResult(event.call.event))
    monkeypatch.setattr(runtime, "Store", None)
    answer = fallback.answer(request(session, "notice"), is_alone=True, is_late=False)
    head, output = answer.split(b"\n")
    assert head == b"notice\tok\t12\t"
    assert json.loads(output)["hookSpecificOutput"]["additionalContext"] == "Notification"
