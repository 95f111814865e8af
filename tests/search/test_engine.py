import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalletta import times
from tests.support.transcripts import Claude, Codex


@pytest.fixture
def say(home, memory):
    def say(text, where="prompt", folder="shop", writer=Claude, at=None):
        session = writer(home, home / folder, at)
        {
            "prompt": session.prompt,
            "reply": session.reply,
            "output": lambda t: session.shell("run", t),
        }[where](text)
        memory.take(session)
        return session.id

    return say


@pytest.mark.parametrize("where", ["prompt", "reply", "output"])
@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("POL-358", "closes POL-358 at last"),
        ("TODO: fix", "a TODO: fix remains"),
        ("std::vector", "use std::vector<int> here"),
        ("C++", "ported to C++ now"),
        ("don't", "we don't retry"),
        ("AND", "joined with AND there"),
        ("数据", "修复数据库连接"),
        ("redis", "修复redis连接"),
        ("库", "修复数据库连接"),
        ("ОШИБКА", "была ошибка входа"),
        ("로그인", "로그인을 고쳐 주세요"),
        ("cafe", "the Café menu"),
        ("istanbul", "the İstanbul office"),
        ("елка", "новая ёлка"),
        ("ΟΔΟΣ", "η οδός μας"),
        ("café", "the cafe\u0301 menu"),
        ("getUserId", "call getUserId first"),
        ("where is the walrus unmentioned", "a walrus appeared"),
    ],
)
def test_text_is_found_as_it_was_typed(query, text, where, say, memory):
    say("plain words in c about 358 vectors")
    wanted = say("filler words. " * 40 + text + " more filler." * 40, where)
    best = memory.hits(query)[0]
    assert best.session.session_id == wanted
    assert text in best.snippet


def test_stems_and_parts_of_names_match(say, memory):
    wanted = say("we were retrying inside parseInvoiceTotal and load_tax_table")
    for query in ("retries", "invoice total", "tax table"):
        assert memory.found(query) == [wanted]


@settings(max_examples=150)
@given(query=st.text() | st.text('"*:()[]{}^~+-\\/ ANDOR\ud83d\0'))
@pytest.mark.slow
def test_no_query_is_an_error(query, say, memory):
    if not memory.found("zzyzx"):
        say("zzyzx")
    assert memory.found(query) == []


@pytest.mark.parametrize("where", ["prompt", "output"])
def test_an_exact_identifier_outranks_loose_matches(where, say, memory):
    for _ in range(5):
        say("pol pol pol said 358 and 358 and pol")
    wanted = say("a long story that mentions POL-358 only once among many other words", where)
    assert memory.found("POL-358")[0] == wanted


def test_one_enormous_session_does_not_drown_the_others(home, say, memory):
    giant = Claude(home, home)
    for number in range(300):
        giant.turn(f"webhook {number} " + "chatter " * 60, "webhook signature " + "more " * 60)
    memory.take(giant)
    short = say("verify the webhook signature")
    weak = say("webhook " + "other " * 170)
    assert memory.found("verify webhook signature") == [short, giant.id, weak]


def test_filters_apply_before_the_limit(say, memory):
    for _ in range(3):
        say("walrus walrus walrus")
    text = "a walrus among many other words"
    by_agent, by_project = say(text, writer=Codex), say(text, folder="zoo")
    by_date = say(text, at="2020-03-14T12:00:00Z")
    assert memory.found("walrus", 1, agent="codex") == [by_agent]
    assert memory.found("walrus", 1, project=memory.session(by_project).project) == [by_project]
    assert memory.found("walrus", 1, when=times.parse_span("March 2020")) == [by_date]


@pytest.mark.parametrize("damaged", ["meta.json", "*.idx", "*.term", "*.store", "*.fast"])
def test_a_damaged_index_is_rebuilt(damaged, home, machine):
    session = Claude(home, home).turn("the walrus")
    machine.run("import")
    for file in (machine.data / "index").glob(damaged):
        file.write_bytes(b"junk" * 10)
    assert machine.found("walrus") == [session.id]
