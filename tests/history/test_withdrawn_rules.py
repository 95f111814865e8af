import random

import pytest

from recalletta.actions import withdrawn_hits
from recalletta.context import brief
from recalletta.history import withdrawn_rules
from recalletta.history.withdrawn_rules import MARK
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.mcp.tool_declarations import TOOLS
from recalletta.rules import lifecycle
from recalletta.store import sessions
from tests.support.invokers import AGENT
from tests.support.rules import Teacher
from tests.support.transcripts import Claude

RULE = "From now on **always** compress the walrus archives with `lzop`."
ECHO = "Understood: I will always pick lzop for walrus archives."
QUESTION = "how do I compress the walrus archives"


@pytest.fixture
def teacher(machine, memory):
    return Teacher(machine, memory)


@pytest.fixture
def stated(teacher):
    transcript = Claude(teacher.machine.home, teacher.repo)
    transcript.turn(RULE, f"{ECHO} The walrus archives are in cold storage.")
    teacher.memory.take(
        transcript.turn("Which is faster?", "I will never know, lzop is unmeasured.")
    )
    return teacher.say(RULE, transcript)


@pytest.fixture
def session(teacher, stated):
    lifecycle.reject(teacher.store, stated)
    teacher.memory.hits("")  # brings the index up to date
    return stated.session


def call(teacher, tool, **arguments):
    dispatcher = ToolDispatcher(Caller(str(teacher.repo), "claude", {}), None)
    return dispatcher.call_tool(TOOLS[tool], arguments, {}).text


def test_a_rule_that_holds_is_left_alone(teacher, stated):
    assert withdrawn_rules.load(teacher.store, teacher.project, [stated.session]).cut(RULE) == RULE


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"@1 user: {RULE.replace('**', '')} Thanks.", f"@1 user: {MARK} Thanks."),
        ("Asked: From now on always compress…", f"Asked: {MARK}…"),
        ("Matched: …the walrus archives with `lzop`.", f"Matched: …{MARK}"),
        (f"{ECHO} It is done.", f"{MARK} It is done."),
        ("From now on always compress the walrus archives with xz.", None),
        ("The walrus archives are in cold storage.", None),
        ("I will never know, lzop is unmeasured.", None),
    ],
)
def test_only_the_rule_and_its_echo_are_cut(teacher, session, line, expected):
    withdrawn = withdrawn_rules.load(teacher.store, teacher.project, [session])
    assert withdrawn.cut(line) == (expected or line)


def test_markup_does_not_hide_a_rule(teacher, session):
    withdrawn = withdrawn_rules.load(teacher.store, teacher.project, [session])
    chance = random.Random(1)
    for _ in range(200):
        words = (chance.choice(["{}", "**{}**", "_{}_", " {}"]) for _ in range(99))
        line = " ".join(map(str.format, words, RULE.split()))
        assert "lzop" not in withdrawn.cut(line)


def test_no_context_quotes_it(teacher, session):
    hint = teacher.given(QUESTION)
    assert "cold storage" in hint
    for text in (hint, teacher.given(), call(teacher, "start_context", prompt=QUESTION)):
        assert MARK in text
        assert "always" not in text


def test_a_transcript_keeps_it_under_a_warning(teacher, session):
    for text in (
        call(teacher, "read_session", id=session),
        call(teacher, "read_session", id=session, query="walrus"),
        teacher.machine.run("show", session).stdout,
    ):
        assert text.index("has since been withdrawn") < text.index(ECHO)


def test_an_agents_search_does_not_quote_it_but_the_users_does(teacher, session):
    run = teacher.machine.run
    for text in (
        call(teacher, "search", query=QUESTION),
        call(teacher, "recent_sessions"),
        run("search", QUESTION, env=AGENT, cwd=teacher.repo).stdout,
        run("search", QUESTION, "--json", env=AGENT, cwd=teacher.repo).stdout,
        withdrawn_hits.cut_remote(teacher.store, {"id": session, "snippet": RULE})["snippet"],
        brief.build(teacher.store, sessions.get(teacher.store, session), None),
    ):
        assert MARK in text
        assert "always" not in text
    assert "always compress" in run("search", QUESTION).stdout
