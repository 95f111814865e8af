from datetime import date, timedelta

import pytest

from recalletta import times
from recalletta.search import engine
from recalletta.search.boosts import WorkContext
from recalletta.store.sessions import Scope
from tests.support.transcripts import Claude

LONG_AGO = "2020-03-14T12:00:00Z"


@pytest.fixture
def say(home, memory):
    def say(text, at=LONG_AGO, branch="main", edit=None, folder="shop"):
        session = Claude(home, home / folder, at)
        session.branch = branch
        session.prompt(text)
        memory.take(session.edit(edit) if edit else session)
        return session.id

    return say


def days_ago(days):
    return f"{date.today() - timedelta(days=days)}T12:00:00Z"


def test_words_side_by_side_outrank_the_same_words_apart(say, memory):
    together = say("the connection pool was empty and the server was slow")
    say("the connection was slow and the server pool was empty", at="2020-03-15T12:00:00Z")
    assert memory.found("connection pool")[0] == together


@pytest.mark.parametrize(
    ("query", "text"),
    [("choose", "we chose it"), ("dedup", "deduplication"), ("configuration", "the config")],
)
def test_other_forms_of_a_word_match(query, text, say, memory):
    wanted = say(text)
    assert memory.found(query) == [wanted]


def test_a_word_that_fills_this_project_says_little_in_it(say, memory):
    for _ in range(12):
        say("the ledger grows", folder="bank")
    for _ in range(3):
        say("the walrus grows", folder="zoo")
    wanted = say("the ledger grows", folder="zoo")
    assert memory.found("walrus ledger", project=memory.session(wanted).project)[0] == wanted


def test_of_like_matches_the_recent_one_comes_first(say, memory):
    old, new = say("webhook retries"), say("webhook retries, among other things", at=None)
    assert memory.found("webhook retries") == [new, old]


@pytest.mark.parametrize("query", ["webhook signature rotation", "POL-358"])
def test_recent_partial_matches_do_not_bury_an_old_exact_one(query, say, memory):
    old = say("POL-358 is about webhook signature rotation, " + "and much else " * 20)
    for _ in range(50):
        say("webhook signature: pol has 358 of them, " + "and more " * 10, at=None)
    assert memory.found(query)[0] == old


def test_the_latest_session_is_weighed_even_when_many_match_better(say, memory):
    for _ in range(45):
        say("webhook trouble")
    latest = say("webhook trouble, among other things", at=None)
    assert memory.found("webhook trouble")[0] == latest


def test_the_present_branch_and_files_move_a_session_up(say, memory):
    on_branch = say("webhook retries", branch="retry", edit="b.py")
    on_file = say("webhook retries", edit="a.py")
    newest = say("webhook retries", at="2020-03-15T12:00:00Z", edit="c.py")
    assert memory.found("webhook")[0] == newest
    for present, wanted in [
        (WorkContext(branch="retry"), on_branch),
        (WorkContext(files=frozenset({"a.py"})), on_file),
    ]:
        hits = engine.search(memory.store, memory.index, "webhook", Scope(), 3, present)
        assert hits[0].session.session_id == wanted


def test_a_date_in_the_question_prefers_that_time_without_excluding_others(say, memory):
    march, june = say("webhook retries and more"), say("webhook retries", "2020-06-14T12:00:00Z")
    assert memory.found("webhook retries") == [june, march]
    for when in ("in March 2020", "on 14th of March, 2020", "2020-03-14"):
        assert memory.found(f"webhook retries {when}") == [march, june]


def test_a_date_alone_finds_the_work_of_that_time(say, memory):
    say("invoices", days_ago(40))
    wanted = say("webhooks", days_ago(1))
    assert memory.found("what did we do yesterday?") == [wanted]


def test_file_and_end_apply_before_the_limit(say, memory):
    wanted = say("a walrus among many other words", edit="src/zoo.py")
    for _ in range(45):
        say("walrus", at=None)
    assert memory.found("walrus", 1, file="src/zoo.py") == [wanted]
    assert memory.found("walrus", 1, ended_before=times.now() - times.DAY) == [wanted]
    assert memory.found("walrus", 1, file="src/none.py") == []
