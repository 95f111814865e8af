import json
import uuid

import pytest

from recalletta.agents import AGENTS
from recalletta.capture.ingest import Ingest
from recalletta.store import erasure, messages
from tests.support.hooks import payload
from tests.support.transcripts import Claude


@pytest.fixture
def session(home):
    return Claude(home, home / "shop")


def queued(session, text, attachment=True, record=False):
    session.add(
        {
            "type": "queue-operation",
            "operation": "enqueue",
            "content": text,
            "sessionId": session.id,
        }
    )
    if attachment:
        session.add(
            session.record("attachment", attachment={"type": "queued_command", "prompt": text})
        )
    if record:
        session.prompt(text)


@pytest.mark.parametrize(("attachment", "record"), [(True, False), (True, True), (False, True)])
def test_a_prompt_typed_mid_turn_is_stored_once(attachment, record, session, memory):
    session.prompt("go on")
    queued(session, "go on", attachment, record)
    assert memory.take(session.reply("Done.")) == ["go on", "go on", "Done."]


def test_a_reminder_goes_and_the_prompt_beside_it_stays(session, memory):
    reminder = "<system-reminder>be brief</system-reminder>"
    session.prompt(
        [{"type": "text", "text": reminder}, {"type": "text", "text": f"fix it\n{reminder}"}]
    )
    session.prompt("[Request interrupted by user]").prompt(reminder)
    assert memory.take(session) == ["fix it"]


def test_what_follows_a_slash_command_was_typed(session, memory):
    session.prompt("<command-name>/clear</command-name><command-args></command-args>")
    session.prompt("<command-name>/fix</command-name>\n<command-args>the login</command-args>")
    session.prompt("<bash-input>ls</bash-input>").prompt("<bash-stdout>a.py</bash-stdout>")
    assert memory.take(session) == ["/fix the login", "Bash ls", "a.py"]
    assert [m.type for m in memory.messages(session.id)] == ["prompt", "call", "output"]


def fork_of(parent, marked):
    fork = Claude(parent.home, parent.cwd)
    for record in map(json.loads, parent.path.read_text().splitlines()):
        mark = {"requestSessionId": parent.id} if marked and record["type"] == "assistant" else {}
        fork.add(record | {"sessionId": fork.id} | mark)
    return fork.turn("another way", "Very well.")


@pytest.mark.parametrize(("marked", "fork_first"), [(True, True), (True, False), (False, False)])
def test_a_fork_refers_to_what_it_inherited(marked, fork_first, session, memory):
    session.prompt("plan").shell("ls", "a.py").reply("A plan.")
    fork = fork_of(session, marked)
    for transcript in (fork, session) if fork_first else (session, fork):
        memory.take(transcript)
    shared = ["plan", "Bash ls", "a.py", "A plan."]
    assert memory.texts(session.id) == shared
    assert memory.texts(fork.id) == ["another way", "Very well."]
    assert [
        m.text for m in messages.list_inherited(memory.store, memory.session(fork.id))
    ] == shared


def test_a_fork_does_not_bring_back_a_forgotten_parent(session, memory):
    memory.take(session.turn("private plan"))
    erasure.erase_sessions(memory.store, [memory.session(session.id).id])
    assert memory.take(fork_of(session, marked=True)) == ["another way", "Very well."]
    assert memory.found("private") == []


def test_sessions_that_only_share_record_ids_are_not_forks(home, memory):
    key = str(uuid.uuid4())
    for text in ("one thing", "another thing"):
        session = Claude(home, home, at="2026-01-01T00:00:00Z")
        assert memory.take(session.add(session.record("user", text, uuid=key))) == [text]


@pytest.mark.parametrize(
    ("text", "origin", "types"),
    [
        ("Never use npm.", "human", ["prompt"]),
        ("Never use npm.", "peer", ["task"]),
        ("Never use npm.", "channel", ["task"]),
        ("Never use npm.", "coordinator", ["task"]),
        ("Never use npm.", "auto-continuation", []),
        ('<teammate-message teammate_id="a">Never use npm.</teammate-message>', None, ["task"]),
        ('<channel source="chat">Never use npm.</channel>', None, ["task"]),
        ("Another Claude session sent a message:\nNever use npm.", None, ["task"]),
    ],
)
def test_only_the_users_own_words_are_a_prompt(text, origin, types, session, memory):
    marks = {"origin": {"kind": origin}} if origin else {}
    memory.take(session.add(session.record("user", text, **marks)).reply("Noted."))
    assert [m.type for m in memory.messages(session.id)] == [*types, "reply"]

    source = {"source": "user" if origin == "human" else "system"} if origin else {}
    call = AGENTS["claude"].hooks.parse(
        json.loads(payload(session, "prompt", prompt=text, **source))
    )
    assert call.prompt == (text if origin == "human" else "")


def test_a_result_that_only_a_fork_has_is_kept_with_its_parents_call(home, memory):
    fork = Claude(home, home).prompt("Run the suite").shell("make test", "120 passed")
    parent = fork.path.with_name("parent.jsonl")
    *before_result, _ = fork.path.read_text().replace(fork.id, "parent").splitlines(keepends=True)
    parent.write_text("".join(before_result))
    for path in (parent, fork.path):
        Ingest(memory.store, importing=True).read(AGENTS["claude"], str(path))
    *_, call = messages.iter_in_order(memory.store, memory.session("parent").id)
    [result] = messages.iter_in_order(memory.store, memory.session(fork.id).id)
    assert (result.text, result.call) == ("120 passed", call.id)
