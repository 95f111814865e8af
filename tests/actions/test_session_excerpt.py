"""`show` and `read_session` open a session at a position or a query."""

import re

import pytest
from msgspec.structs import replace

from recalletta import config
from recalletta.actions.session_excerpt import load_excerpt
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.mcp.tool_declarations import TOOLS
from recalletta.model import stable_id
from recalletta.store import messages, projects
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow


@pytest.fixture
def chat(machine):
    return Claude(machine.home, machine.repository("shop"))


@pytest.fixture
def read(machine, memory, chat):
    """Store `chat`, and return what `read_session` answers an agent in its folder."""

    def call(suffix="", failed=False, cwd=machine.home / "src/shop", **arguments):
        memory.take(chat)
        arguments = {"id": memory.session(chat.id).id[:8] + suffix} | arguments
        dispatcher = ToolDispatcher(Caller(str(cwd)), memory.index)
        answer = dispatcher.call_tool(TOOLS["read_session"], arguments, {})
        assert answer.failed == failed, answer.text
        return answer.text

    return call


def labelled(text):
    return [int(position) for position in re.findall(r"^\[?@(\d+) ", text, re.MULTILINE)]


def add_turns(chat, count):
    for number in range(count):
        chat.turn(f"Question {number} about the basket", f"Answer {number}. " + "So it is. " * 40)
    return chat


def test_a_position_gives_its_request_the_message_and_what_follows(chat, read):
    add_turns(chat, 40)
    text = read("@21")
    assert labelled(text)[:4] == [20, 21, 22, 23]
    assert "Question 10 about" in text and "Question 9 about" not in text
    assert 3000 < len(text) < 4600
    assert read(at=21) == text
    assert labelled(read(at=0))[0] == 0
    assert "[@2 user, " in read()


def test_following_the_last_line_reaches_every_prompt_and_reply_either_way(chat, read):
    for _ in range(12):
        add_turns(chat, 1).shell("make", "built\n" * 300).reply("Built.")
    spoken = {position for position in range(60) if position % 5 not in (2, 3)}
    for way, at, last_words in (("Later", 0, "the end"), ("Earlier", 59, "the start")):
        seen = set()
        for _ in range(20):
            text = read(at=at)
            seen.update(labelled(text))
            if not (onward := re.search(rf'{way}: id "\w+@(\d+)"', text)):
                break
            at = int(onward[1])
        assert seen >= spoken and last_words in text


def test_the_end_of_a_long_exchange_is_given_and_tool_traffic_is_a_line_each(chat, read):
    chat.prompt("Why is the build red?")
    for step in range(60):
        chat.reply(f"Looking at step {step}. " * 5).shell("make", "noise\n" * 200 + "needle")
    chat.reply("The cache key lacked the lock file.").turn("Thanks")
    text = read("@0")
    assert "The cache key lacked the lock file." in text and "messages left out]" in text
    assert "[@3 tool output] noise noise" in text and "needle" not in text
    assert len(text) < 4600
    assert "needle" in read("@3") and labelled(read("@3"))[:3] == [0, 2, 3]
    assert "needle" in read("@1", full=True)


def test_a_long_message_gives_its_match_or_its_start_and_then_all_of_it(chat, read):
    words = [f"word{number}" for number in range(2500)]
    chat.turn("List them", " ".join(words))
    start = read("@1")
    assert "word0 " in start and "word1800" not in start and "full true" in start
    for text in (read(query="word1800"), read("@1", query="word1800")):
        assert "word1800 " in text and "word0 " not in text and len(text) < 4600
    pages = [read("@1", full=True, page=page) for page in (1, 2, 3)]
    assert re.findall(r"word\d+", "".join(pages)) == words
    assert "page 2, full true" in pages[0] and "This is the end." in pages[-1]


def test_a_query_prefers_conversation_and_rare_words_and_names_other_places(chat, read):
    chat.turn("Which port?", "The wombat listens on 7421.").shell("grep -r port", "wombat")
    chat.shell("pytest", "KeyError: quokka_balance")
    add_turns(chat, 30).turn("And now?", "The wombat listens on 7500.")
    text = read(query="wombats listening zebra")
    assert "Opened at @67 " in text
    assert "Also matches: @1\n" in text and "No message has: zebra" in text
    assert "Opened at @5 " in read(query="basket question quokka")
    for query in ("zebra", "?!"):
        assert "Nothing in session" in read(query=query, failed=True)


def test_an_undone_turn_is_marked_and_is_not_the_best_match(chat, read, memory):
    memory.take(chat.turn("Use the wombat").turn("Use the wombat"))
    undone = [replace(m, undone=True, revision=(99, 0, 10**6)) for m in memory.messages(chat.id)]
    messages.save(memory.store, memory.session(chat.id), undone[2:], None)
    text = read(query="wombat")
    assert "Opened at @0 " in text and re.search(r"\[@2 user, .*, undone\]", text)


def test_a_bad_position_is_explained(chat, read):
    chat.turn("Hello")
    for suffix in ("@2", "@" + "9" * 25):
        assert "a position from 0 to 1" in read(suffix, failed=True)
    assert "two positions" in read("@1", at=0, failed=True)
    assert "`at`" in read(at=-1, failed=True)


def test_an_agents_own_id_may_end_like_a_position(chat, read):
    chat.id = "job@7"
    chat.turn("Hello")
    assert "Page 1 of 1" in read(id="job@7")
    assert "Opened at @1 " in read(id="job@7@1") and "Opened at @1 " in read(id="last@1")


def test_a_place_in_an_isolated_project_is_not_seen_from_outside(chat, read, memory, machine):
    memory.take(chat.turn("The wombat is secret"))
    shop = projects.resolve(memory.store, config.load(), "shop")
    projects.save(memory.store, replace(shop, isolated=True))
    assert "secret" in read("@0")
    for place in ({"suffix": "@0"}, {"at": 99}, {"query": "wombat"}):
        assert "no session" in read(failed=True, cwd=machine.home, **place)


def test_a_position_reads_few_messages_of_a_long_session(chat, memory, monkeypatch):
    memory.take(chat.turn("Hello"))
    session, reply = memory.session(chat.id), memory.messages(chat.id)[-1]
    more = [replace(reply, id=stable_id(str(n)), ordinal=reply.ordinal + n) for n in range(1, 5000)]
    messages.save(memory.store, session, more, None)
    loaded = []
    load = messages.get_by_primary_key
    monkeypatch.setattr(messages, "get_by_primary_key", lambda *a: loaded.append(a) or load(*a))
    assert load_excerpt(memory.store, session, 2500, "", full=False).parts[0].position == 0
    assert len(loaded) < 200


def test_show_opens_at_a_place_as_text_and_as_json(chat, machine):
    add_turns(chat, 40).turn("Which port?", "The wombat listens on 7421.")
    machine.run("import")
    text = machine.run("show", f"{chat.id}@21").stdout
    assert labelled(text)[:3] == [20, 21, 22] and "Later: `recalletta show " in text
    assert machine.run("show", "last", "--at", 21).stdout == text
    assert labelled(machine.run("show", chat.id).stdout) == list(range(0, 82, 2))
    whole = machine.json("show", chat.id)["messages"]
    assert [message["position"] for message in whole] == list(range(82))
    found = machine.json("show", chat.id, "--query", "wombat")
    assert (found["position"], found["later"], found["messages"]) == (81, None, whole[80:])
    assert "no position 82" in machine.run("show", f"{chat.id}@82", code=2).stderr
