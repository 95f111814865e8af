import pytest

from recalletta import times
from recalletta.history import threads
from recalletta.store.sessions import Scope
from tests.support.conversation import Conversation


@pytest.fixture
def begin(memory, home):
    began = []

    def begin(*said, days_ago=1, **facts):
        at = times.now() - days_ago * times.DAY + len(began) * times.MINUTE
        began.append(Conversation(memory.store, home, started_at=at, updated_at=at, **facts))
        return began[-1].say(*said or [("prompt", "Speed up the export")])

    return begin


def thread_of(talk, **scope):
    return [s.id for s in threads.list_for_session(talk.store, Scope(**scope), talk.session)]


def read(*talks):
    return threads.read_current_digests(talks[0].store, [talk.session for talk in talks])


def test_plan_branch_fork_and_pull_request_join_a_thread(begin):
    plan, unrelated = begin(branch="main"), begin(branch="main")
    work = begin(branch="export", planned_in=plan.id)
    more = begin(branch="export")
    fork = begin(parent=more.id, relation="fork")
    review = begin(branch="main")
    for talk in (fork, review):
        talk.add("link", "https://example.com/shop/pull/7")
    begin(branch="export", parent=work.id, relation="subagent")
    expected = [talk.id for talk in (plan, work, more, fork, review)]
    assert thread_of(plan) == thread_of(review) == expected
    assert thread_of(unrelated) == [unrelated.id]


def test_a_hidden_session_is_in_no_thread_and_joins_none(begin):
    first = begin()
    second = begin(planned_in=first.id)
    begin(planned_in=second.id)
    assert thread_of(first, hidden_sessions=(second.id,)) == [first.id]
    assert thread_of(first, hidden_projects=(first.session.project,)) == []


def test_a_branch_name_that_is_used_again_begins_a_new_thread(begin):
    old, new = begin(branch="fix", days_ago=90), begin(branch="fix")
    assert (thread_of(old), thread_of(new)) == ([old.id], [new.id])


@pytest.mark.parametrize(
    "later",
    [
        ("prompt", "Let's use Parquet for the export files."),
        ("prompt", "Can we change the export files to Parquet?"),
        ("reply", "Replaced CSV with Parquet."),
    ],
)
def test_a_later_session_has_the_last_word(begin, later):
    first = begin(("prompt", "Use CSV for the export files. Keep timestamps in UTC."))
    assert read(first, begin(later))[0].decisions == ["Keep timestamps in UTC."]


def test_work_that_a_later_session_may_have_finished_is_not_open(begin):
    first = begin(("prompt", "Ship it"), ("todos", "- [ ] Backfill invoices\n- [ ] Alert billing"))
    second = begin(("prompt", "Carry on"), ("todos", "- [x] Backfill invoices"))
    assert read(first, second)[0].left == ["Alert billing"]
    second.add("call", "Edit a.py", tool="Edit", files=["a.py"], edits=True)
    assert read(first, second)[0].left == []
