"""`recalletta capture`, contract 1."""

import json

import pytest

from recalletta.capture import external, external_format
from recalletta.config import Config
from recalletta.errors import UsageError
from tests.support.hooks import fire
from tests.support.transcripts import Codex

pytestmark = pytest.mark.slow

TURN = {"harness": "my-agent", "event": "turn_end", "session_id": "s7", "text": "hello"}
FLAGS = "capture", "--harness", "my-agent", "--event", "turn_end"


def send(machine, code=0, **fields):
    return machine.run("capture", stdin=json.dumps(TURN | fields), code=code)


def put(memory, text, **fields):
    capture = external_format.validate(TURN | {"text": text} | fields)
    return external.store_capture(memory.store, Config(), capture, capture.cwd or "/src/shop")


@pytest.mark.parametrize("has_daemon", [False, True])
def test_a_turn_is_stored_in_silence_and_found_at_once(has_daemon, machine):
    shop = machine.repository()
    if has_daemon:
        machine.run("daemon", "start")
    text = "user: Where do wombats sleep?\n\nassistant: In burrows."
    done = send(machine, contract=1, text=text, cwd=str(shop), project="shop")
    assert (done.stdout, done.stderr) == ("", "")
    (hit,) = machine.json("search", "wombats", "--agent", "my-agent", "-t", "messages")
    assert (hit["project"], hit["tags"]) == ("acme/shop", ["automatic-capture", "my-agent"])
    assert [(m["role"], m["text"]) for m in machine.json("show", "s7")["messages"]] == [
        ("user", "Where do wombats sleep?"),
        ("assistant", "In burrows."),
    ]


def test_the_flag_forms(home, machine):
    (home / "said.txt").write_bytes(b"\xef\xbb\xbfuser: from\r\na file\r\n")
    machine.run(*FLAGS, "--text", "from a flag", "--session-id", "")
    machine.run(*FLAGS, "--text-file", "said.txt")
    machine.run(*FLAGS, stdin='{"raw": "text"}')
    machine.run("capture", "--contract", 1, stdin=json.dumps(TURN | {"contract": 2}))
    stored = ["from a flag", "from\na file", '{"raw": "text"}', "hello"]
    assert machine.stored() == stored
    for wrong in (
        ["--text", "a", "--text-file", "said.txt"],
        ["--text-file", "no"],
        ["--contract", 2],
    ):
        assert "Nothing was stored" in machine.run(*FLAGS, *wrong, stdin="text", code=2).stderr
    assert "JSON" in machine.run("capture", stdin="user: hi", code=2).stderr
    assert "25 MiB" in machine.run(*FLAGS, stdin="x" * (25 * 2**20 + 1), code=2).stderr
    assert machine.stored() == stored


@pytest.mark.parametrize(
    "wrong",
    [
        *({"contract": value} for value in (2, "1", True)),
        *({"harness": value} for value in (None, "", "My", "7up", "a" * 65, "a\n", 3)),
        *({"event": value} for value in (None, "start", [])),
        *({"text": value} for value in (None, " \n", 7, "é" * (25 * 2**19 + 1))),
        *({"session_id": value} for value in ("s" * 513, "a\tb", 7)),
        {"cwd": "a\0b"},
    ],
    ids=lambda wrong: ascii(wrong)[:30],
)
def test_bad_input_names_its_field(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        external_format.validate(TURN | wrong)


@pytest.mark.parametrize(
    "turns",
    [
        ["user: go on\n\nassistant: one", "user: go on\n\nassistant: two"],
        ["user: go on", "assistant: one", "user: next", "assistant: two"],
        ["no roles", "in these", "in these two"],
    ],
)
def test_what_is_sent_again_is_stored_once(turns, memory):
    for turn in turns * 2:
        put(memory, turn)
    once = memory.texts("s7")
    assert once == [line.split(": ")[-1] for turn in turns for line in turn.split("\n\n")]
    for _ in range(2):
        put(memory, "\n\n".join([*turns, "user: bye"]), event="session_end")
    assert memory.texts("s7") == [*once, "bye"]


def test_a_turn_with_no_session_is_stored_once_and_the_alias_is_an_id(memory):
    assert [put(memory, "hello", session_id=None).stored for _ in range(2)] == [1, 0]
    put(memory, "hello", session_id=None, sessionId="s8")
    assert memory.texts("s8") == ["hello"]


def test_a_long_text_loses_no_word(memory):
    words = [f"w{number}" for number in range(400_000)]
    put(memory, " ".join(words))
    assert put(memory, " ".join(words), event="session_end").stored == 0
    assert " ".join(memory.texts("s7")).split() == words


def test_a_secret_is_redacted_with_a_note(machine):
    token = "ghp_" + "a1b2c3d4e5f6" * 3
    done = send(machine, text=f"user: the token is {token}")
    assert done.stdout == "" and "redacted" in done.stderr
    assert machine.stored() and machine.traces(token) == []


@pytest.mark.parametrize("how", ["pause", "exclude"])
def test_what_was_withheld_does_not_come_back_with_the_whole_session(how, home, machine):
    machine.run(*(["pause"] if how == "pause" else ["exclude", home]))
    assert "Not stored" in send(machine, text="user: about numbats").stderr
    machine.run(*(["unpause"] if how == "pause" else ["exclude", "--remove", home]))
    send(machine, event="session_end", text="user: about numbats\n\nuser: after")
    assert machine.stored() == ["after"] and machine.traces("numbats") == []


def test_a_forgotten_session_stays_forgotten(machine):
    send(machine)
    machine.run("forget", "s7", "--yes")
    send(machine, text="more")
    assert machine.sessions() == []


def test_its_text_never_becomes_a_rule(home, machine):
    shop = machine.repository()
    send(machine, text="user: Never run the linter.", cwd=str(shop))
    typed = Codex(home, shop).turn("Always use pnpm, never npm.")
    fire(machine, typed, "turn-end", env={"RECALLETTA_NO_DAEMON": "1"})
    rules = json.dumps(machine.json("list", cwd=shop))
    assert "pnpm" in rules and "linter" not in rules


def test_a_named_project_is_used_or_made(machine, memory):
    put(memory, "one", cwd=str(machine.repository()))
    put(memory, "two", session_id="s8", cwd="/elsewhere", project="shop")
    put(memory, "three", session_id="s9", cwd="/elsewhere", project="notes")
    named = {session["session_id"]: session["project"] for session in machine.sessions()}
    assert named == {"s7": "acme/shop", "s8": "acme/shop", "s9": "notes"}


@pytest.mark.parametrize("flag", ["--isolated", "--local-only"])
def test_a_session_that_strays_into_a_private_project_stays_there(flag, machine, memory):
    shop, vault = str(machine.repository()), str(machine.repository("vault"))
    put(memory, "first", cwd=vault, session_id="other")
    put(memory, "open", cwd=shop)
    put(memory, "still open", cwd=vault)
    private = memory.session("other").project
    assert memory.session("s7").project != private
    machine.run("project", "set", "vault", flag)
    for text, folder in (("private", vault), ("back", shop)):
        put(memory, text, cwd=folder)
        assert memory.session("s7").project == private
