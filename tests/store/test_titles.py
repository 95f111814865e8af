"""A title says what its session was about."""

import pytest

from tests.support.conversation import Conversation
from tests.support.transcripts import Claude

REQUEST = "Make the cart page load faster"
LOG = "$ make build\ncc -o shop shop.c\nshop.c:3:1: error: expected a declaration"


@pytest.fixture
def talk(memory, home):
    return Conversation(memory.store, home)


@pytest.mark.parametrize(
    "opening",
    [
        "hi",
        "continue",
        "ok, please go on",
        "dzień dobry",
        "继续",
        "続けてください",
        "/model opus",
        "/clear",
        "https://example.com/shop/issues/7",
        "src/cart/page.py",
        "[Image #1]",
        LOG,
        "2026-03-01 10:00:00 worker stopped after three tries",
        "```\nprint(total of all lines)\n```",
    ],
)
def test_a_prompt_that_says_nothing_gives_way_to_a_later_one(talk, opening):
    talk.say(("prompt", opening), ("reply", "What shall I do?"), ("prompt", REQUEST))
    assert talk.session.title == REQUEST


@pytest.mark.parametrize(
    ("prompt", "title"),
    [
        ("购物车页面太慢了", None),
        ("Исправь ошибку в корзине", None),
        ("/review the cart's rounding code", None),
        (f"Hi!\n\n[Image #2] **{REQUEST}**", REQUEST),
        (f"You are a careful engineer. {REQUEST}", REQUEST),
        (f"<notes>\nkept by a script\n</notes>\n{REQUEST}", REQUEST),
        (f"## Task\n\n{REQUEST}", REQUEST),
        ("<Button> is too small on the cart page", None),
        (f"<request>{REQUEST}</request>", REQUEST),
        (f"Bitte umsetzen:\n\n# Plan: {REQUEST}\n\n1. Measure it.", REQUEST),
        (f"{LOG}\n\nWhy does the build break?", "Why does the build break?"),
    ],
)
def test_the_first_prompt_that_says_something_is_cleaned_and_kept(talk, prompt, title):
    talk.say(("prompt", prompt), ("prompt", "Now commit all of that"))
    assert talk.session.title == (title or prompt)


def test_a_long_title_is_cut_at_a_word(talk):
    assert talk.say(("prompt", "cache totals " * 20)).session.title.endswith(" totals…")


@pytest.mark.parametrize("terse", ["fix tests", "/review 412"])
def test_a_terse_prompt_counts_if_it_set_the_agent_to_work(talk, terse):
    talk.say(("prompt", terse), ("call", "Bash pytest"), ("prompt", "Now commit all of that"))
    assert talk.session.title == terse


def test_a_bare_command_that_did_work_is_explained_by_later_words(talk):
    talk.say(("prompt", "/audit"), ("reply", "I will check the licences."), ("call", "Bash ls"))
    assert talk.session.title == "/audit: I will check the licences."
    talk.say(("prompt", "Replace the unlicensed parser"))
    assert talk.session.title == "/audit: Replace the unlicensed parser"


@pytest.mark.parametrize(
    "plan",
    [
        f"# Plan: {REQUEST}\n\nMeasure first.",
        f"## Implementation plan — {REQUEST}",
        f"# Plan\n\n## Context\n{REQUEST}\nMeasure first.",
    ],
)
def test_a_session_that_carries_out_a_plan_has_its_heading(talk, plan):
    assert talk.say(("plan", plan), ("prompt", "Now commit all of that")).session.title == REQUEST


def test_a_title_improves_as_the_session_grows(talk):
    assert talk.say(("prompt", "continue")).session.title == "continue"
    talk.say(("reply", "Sure! The cart is cached now. Anything else?"))
    assert talk.session.title == "The cart is cached now."
    assert talk.say(("prompt", REQUEST), ("plan", "# Cache the totals")).session.title == REQUEST
    assert talk.say(("title", "speed")).session.title == "speed"


def test_an_undone_turn_gives_no_title(talk):
    undone = talk.add("prompt", "Rewrite the shop in Rust")
    talk.add("prompt", REQUEST)
    talk.revise(undone, undone=True)
    assert talk.session.title == REQUEST


def test_the_agents_name_for_an_undone_start_is_dropped(talk):
    undone = talk.add("prompt", "Rewrite the shop in Rust")
    talk.add("title", "Rust rewrite", tool="agent")
    talk.add("prompt", REQUEST)
    assert talk.session.title == "Rust rewrite"
    talk.revise(undone, undone=True)
    assert talk.session.title == REQUEST


def test_a_session_is_found_by_its_name(talk, memory):
    talk.say(("prompt", REQUEST), ("title", "quillfeather launch"))
    assert memory.found("quillfeather") == [talk.session.session_id]


@pytest.mark.parametrize(
    ("branch", "request_text", "title"),
    [
        ("faster-cart", "review this branch again", "review this branch again (faster-cart)"),
        ("main", "review this branch again", "review this branch again"),
        ("faster-cart", REQUEST, REQUEST),
    ],
)
def test_a_request_about_the_branch_is_titled_with_its_name(
    memory, home, branch, request_text, title
):
    transcript = Claude(home, home)
    transcript.branch = branch
    memory.take(transcript.turn(request_text))
    assert memory.session(transcript.id).title == title
