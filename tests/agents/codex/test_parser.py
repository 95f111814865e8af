import json
from itertools import count

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from recalletta.store import sessions
from tests.support.rollouts import Rollout, exited, running
from tests.support.transcripts import Codex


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


def test_a_message_with_no_type_is_stored(session, memory):
    session.item("response_item", role="user", content="Drop the old index.")
    assert memory.take(session) == ["Drop the old index."]


@pytest.mark.parametrize(
    ("kind", "payload", "is_counted"),
    [
        ("response_item", {"type": "voice_note", "text": "Drop it."}, True),
        ("response_item", {"type": "message", "role": "guest", "content": "Drop it."}, True),
        ("response_item", {"type": "message", "role": "user", "content": [{"words": "x"}]}, True),
        ("event_msg", {"type": "user_whisper", "message": "Drop it."}, True),
        ("event_msg", {"type": "item_completed", "item": {"type": "Note", "text": "x"}}, True),
        ("event_msg", {"type": "agent_reasoning", "text": "Hmm."}, False),
        ("event_msg", {"type": "battery_low", "percent": 3}, False),
        ("response_item", {"role": "user", "content": [{"type": "input_image"}]}, False),
    ],
)
def test_an_unknown_shape_is_counted_if_it_may_hold_words(
    kind, payload, is_counted, session, memory
):
    session.turn("Hello there").item(kind, **payload)
    problem = memory.read("codex", session.path).problem
    assert problem == ("1 record not understood" if is_counted else None)


STEPS = [
    lambda s, n: s.prompt(f"request {n}"),
    lambda s, n: s.reply(f"reply {n}").count_tokens(n * 10, 10),
    lambda s, n: s.call("exec_command", {"cmd": f"make {n}"}, running(n % 2, f"began {n}")),
    lambda s, n: s.poll(n % 2, running(n % 2, f"more {n}")),
    lambda s, n: s.poll(n % 2, exited(n % 3, f"ended {n}")),
    lambda s, n: s.roll_back(1 + n % 2),
    lambda s, n: s.ask(f"Why {n}?", [f"because {n}"]),
    lambda s, n: s.call("update_plan", {"plan": [{"step": f"step {n}"}]}, "Plan updated"),
    lambda s, n: s.response("assistant", f"gist {n}").item("compacted", message=f"gist {n}"),
    lambda s, n: s.call("exec_command", {"cmd": "sleep 9"}).event("turn_aborted", ""),
]


@settings(max_examples=25)
@given(steps=st.lists(st.sampled_from(STEPS), min_size=8, max_size=20), data=st.data())
def test_reading_in_pieces_stores_the_same_as_reading_whole(steps, data, home, memory):
    whole, pieces = Rollout(home, home).prompt("begin"), Rollout(home, home)
    for n, step in zip(count(1), steps):
        step(whole, n)
    for line in whole.path.read_bytes().splitlines()[1:]:
        pieces.add(json.loads(line))
        if data.draw(st.booleans()):
            memory.take(pieces)

    def read(rollout):
        assert memory.read("codex", rollout.path).problem is None
        found = memory.messages(rollout.id)
        said = [(m.type, m.text, m.failed, m.exit_status, m.stopped, m.undone) for m in found]
        return said, memory.session(rollout.id).usage

    assert read(pieces) == read(whole)
