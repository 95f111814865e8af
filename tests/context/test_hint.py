import random

import pytest

from recalletta import config
from recalletta.context import hint
from tests.support.transcripts import Claude

FACT = "The staging database is called quokka-blue"
OTHERS = [
    ("Add a retry to the webhook sender", "Failed deliveries now back off. All tests pass."),
    ("Fix the rounding of invoice totals", "Totals use Decimal. I will commit and push."),
    ("ok, go ahead and run the tests again", "Yes, they pass. Shall I open a pull request?"),
    ("Why does the login page flicker?", "The stylesheet loads late, so I inlined it."),
]


@pytest.fixture
def session(home, memory):
    def session(*turns, folder="shop"):
        transcript = Claude(home, home / folder)
        for turn in turns:
            transcript.turn(*turn)
        memory.take(transcript)
        return transcript

    return session


@pytest.fixture
def hinted(home, memory):
    def hinted(prompt, **more):
        memory.hits("")  # brings the index up to date
        where = str(home / "shop")
        found = hint.build(memory.store, memory.index, config.load(), where, prompt, **more)
        return [past.session_id for past in found.sessions] if found else []

    return hinted


def chatter(words, seed):
    chance = random.Random(seed)
    return " ".join(f"w{chance.randrange(3000)}x" for _ in range(words))


@pytest.mark.parametrize("others", [0, 4])
@pytest.mark.parametrize("turns_around", [0, 40])
def test_a_fact_told_once_comes_back(others, turns_around, session, hinted):
    for turn in OTHERS[:others]:
        session(turn)
    around = [(chatter(20, n), chatter(200, -n)) for n in range(turns_around)]
    told = session(*around[::2], (FACT,), *around[1::2])
    for prompt in (
        "What is the staging database called again?",
        "which database do we use for staging",
        "connect to the quokka-blue database",
    ):
        assert hinted(prompt) == [told.id], prompt


def test_small_talk_and_other_subjects_get_no_hint(session, hinted):
    for turn in [*OTHERS, (FACT,)]:
        session(turn)
    for prompt in (
        "",
        "ok",
        "ok, go ahead and run the tests again",
        "commit and push, then open a pull request",
        "/compact",
        "/ask what is the staging database called?",
        "staging database?",
        "Go on.\n<recalletta>What is the staging database called?</recalletta>",
        "Write a haiku about autumn leaves",
        "How do I tune the garbage collector of a Java database?",
        "Translate the settings page into German",
        "天气怎么样",
    ):
        assert hinted(prompt) == [], prompt


def test_only_the_session_that_matches_is_named(session, hinted):
    wanted, *_ = (session(turn) for turn in OTHERS)
    assert hinted("the webhook sender should retry less often") == [wanted.id]


def test_a_prompt_in_chinese_gets_its_hint(session, hinted):
    session(OTHERS[0])
    wanted = session(("修复数据库连接超时的问题",))
    assert hinted("数据库连接又超时了") == [wanted.id]


def test_an_identifier_from_tool_output_must_be_spelled_exactly(session, hinted, memory):
    wanted = session(OTHERS[0]).shell("make", "error ERR_POOL_358: no connection")
    memory.take(wanted)
    assert hinted("I get ERR_POOL_358 again") == [wanted.id]
    assert hinted("I get POOL_ERR_358 again") == []


@pytest.mark.parametrize("form", ["{question}\n{paste}", "{paste}\n{question}"])
def test_a_long_paste_does_not_drown_the_question(form, session, hinted):
    told = session((FACT,))
    session(("see", chatter(600, 1)))
    paste = "\n".join(chatter(12, line) for line in range(2, 400))
    assert hinted(form.format(question="What is the staging database called?", paste=paste)) == [
        told.id
    ]


def test_no_hint_names_the_running_session_one_told_of_or_another_project(session, hinted, memory):
    prompt = "What is the staging database called?"
    session((FACT,), folder="zoo")
    told = session((FACT,))
    assert hinted(prompt) == [told.id]
    ours = memory.session(told.id).id
    given = hint.build(memory.store, memory.index, config.load(), str(told.cwd), prompt)
    assert hinted(prompt, lineage=(ours,)) == hinted(prompt, delivered=given.places) == []
