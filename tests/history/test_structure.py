"""Undone turns, plans, to-dos and links, as each reader gives them."""

import pytest

from recalletta import config, times
from recalletta.context import brief
from recalletta.history import digest, pull_requests, why
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.mcp.tool_declarations import TOOLS
from recalletta.model import Usage
from recalletta.store.sessions import Scope
from tests.support.conversation import Conversation

PLAN = "# Plan: Split the invoice importer\n\n1. Move parsing.\n2. Add tests."
ADDRESS = "https://example.com/acme/shop/pull/7"


@pytest.fixture
def folder(machine):
    return machine.repository()


@pytest.fixture
def begin(memory, folder):
    return lambda **facts: Conversation(memory.store, folder, **facts)


@pytest.fixture
def rewound(begin):
    talk = begin().say(("prompt", "Speed up the cart page"), ("reply", "It is cached in memory."))
    talk.add("prompt", "Use zinnwald instead of the cache")
    write = "Write zinnwald.py\ncontent: import zinnwald_client"
    talk.answer(talk.add("call", write, tool="Write", files=["zinnwald.py"], edits=True), "ok")
    talk.add("reply", "We decided to keep the cart in zinnwald.")
    talk.revise(*talk.messages[2:], undone=True)
    talk.add("todos", "- [ ] Tune zinnwald")
    return talk


def read_session(folder, talk):
    dispatcher = ToolDispatcher(Caller(str(folder), "claude", {}), None)
    return dispatcher.call_tool(TOOLS["read_session"], {"id": talk.id}, {}).text


def test_an_undone_turn_is_readable_and_marked(machine, folder, rewound):
    shown = machine.json("show", rewound.id)["messages"]
    assert [message["undone"] for message in shown] == [False] * 2 + [True] * 4
    assert machine.run("show", rewound.id).stdout.count("(undone)") == 4
    assert read_session(folder, rewound).count(", undone]") == 4
    assert machine.run("export", "--format", "markdown").stdout.count("(undone)") == 4


def test_an_undone_turn_is_given_to_no_agent(machine, folder, begin, rewound):
    assert "zinnwald" not in str(digest.get_or_build(rewound.store, rewound.id))
    context = machine.run("start", cwd=folder).stdout
    assert "cached in memory" in context
    assert "zinnwald" not in context + brief.build(rewound.store, rewound.session, None)


def test_a_fork_does_not_take_its_goal_from_an_undone_turn(begin):
    parent = begin()
    parent.add("prompt", "Rewrite the shop in zinnwald", undone=True)
    parent.add("prompt", "Speed up the cart page")
    fork = begin(parent=parent.id, relation="fork", forked_at=times.now()).say(("prompt", "go on"))
    assert "Goal: Speed up the cart page" in brief.build(fork.store, fork.session, None)


def test_a_greeting_is_not_what_was_asked(machine, folder, begin):
    talk = begin().say(("prompt", "hi"), ("prompt", "Speed up the cart page"), ("prompt", "go on"))
    assert "Asked: Speed up the cart page" in machine.run("start", cwd=folder).stdout
    assert "Goal: Speed up the cart page" in brief.build(talk.store, talk.session, None)


def test_why_still_finds_the_edit_of_an_undone_turn(folder, rewound):
    (folder / "zinnwald.py").write_text("import zinnwald_client\n")
    said = why.explain(rewound.store, config.load(), Scope(), str(folder), "zinnwald.py:1").render()
    assert "Asked: Use zinnwald instead" in said
    assert "a turn that the user undid" in said


def test_structure_is_shown_beside_the_conversation(machine, folder, begin):
    talk = begin(usage=[Usage("opal-2", input=1200, output=30)])
    talk.say(("prompt", "Speed up the cart page"), ("title", "cart speed"), ("link", ADDRESS))
    talk.say(("todos", "- [x] Measure\n- [ ] Cache totals"), ("summary", "The cart was measured."))
    shown = machine.json("show", talk.id)
    assert [message["type"] for message in shown["messages"]] == ["prompt", "summary"]
    assert (shown["name"], shown["pull_requests"]) == ("cart speed", [ADDRESS])
    assert shown["open_todos"] == shown["learnings"]["left"] == ["Cache totals"]
    for text in (machine.run("show", talk.id).stdout, read_session(folder, talk)):
        assert all(part in text for part in ("cart speed", "opal-2: 1,200 tokens in", "summary"))
        assert (text.count("Cache totals"), text.count(ADDRESS)) == (1, 1)
    assert "Open: Cache totals" in machine.run("start", cwd=folder).stdout


@pytest.mark.parametrize("is_named", [True, False])
def test_a_plan_is_linked_both_ways(machine, begin, is_named):
    source = begin(started_at=times.now() - times.DAY)
    source.say(("prompt", "The importer is too long"), ("plan", "Other" if is_named else PLAN))
    facts = {"planned_in": source.id} if is_named else {}
    first = begin(started_at=times.now() - 2 * times.HOUR, **facts).say(("plan", f"{PLAN}\n"))
    second = begin(**facts).say(("plan", PLAN))
    assert machine.json("show", second.id)["planned_in"] == source.id
    shown = machine.json("show", source.id)
    assert (shown["planned_in"], shown["carried_out_in"]) == (None, [first.id, second.id])


def test_a_session_that_began_with_a_plan_is_described_by_its_heading(machine, folder, begin):
    talk = begin().say(("plan", PLAN), ("reply", "It is split."), ("prompt", "Now commit it"))
    context = machine.run("start", cwd=folder).stdout
    assert "Goal: Split the invoice importer" in context
    handed = brief.build(talk.store, talk.session, None)
    assert 'Goal: carry out the plan "Split the invoice importer"' in handed
    assert "Move parsing" not in context + handed


def test_a_pull_request_is_taken_from_the_call_that_created_it(begin):
    talk = begin()
    talk.answer(talk.call("gh pr view 3"), "https://example.com/acme/shop/pull/3")
    talk.answer(talk.call("grep -r 'gh pr create' docs"), "https://example.com/acme/shop/pull/4")
    talk.answer(talk.call("git push && gh pr create --fill"), f"Creating it\n{ADDRESS}\n")
    assert pull_requests.list_addresses(talk.store, talk.id) == [ADDRESS]


def test_a_plan_is_searchable_to_its_end(memory, begin):
    planned = begin().say(("plan", "Tidy each module of the shop. " * 200 + "Check the ledger."))
    (hit,) = memory.hits("ledger")
    assert hit.session.id == planned.id
    assert "Check the ledger" in hit.snippet


def test_a_summary_is_searchable_but_ranks_below_the_conversation(memory, begin):
    asked = begin().say(("prompt", "Why is the ledger slow?"), ("reply", "It lacks an index."))
    text = "Tidy each module of the shop. " * 25 + "Then check the ledger totals again. " * 100
    bulky = begin().say(("prompt", "Tidy the shop"), ("summary", text))
    hits = memory.hits("ledger")
    assert [hit.session.id for hit in hits] == [asked.id, bulky.id]
    assert "ledger totals" in hits[1].snippet
