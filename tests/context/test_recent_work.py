import pytest

from recalletta import agents, config, times
from recalletta.context import start
from recalletta.search.index import Index
from tests.support.conversation import Conversation
from tests.support.machine import git


@pytest.fixture
def folder(machine):
    return machine.repository()


@pytest.fixture
def work(memory, folder):
    def work(prompt, reply="That is done and tested.", branch="main", hours_ago=5):
        at = times.now() - hours_ago * times.HOUR
        talk = Conversation(memory.store, folder, branch=branch, started_at=at, updated_at=at)
        return talk.say(("prompt", prompt), ("reply", reply))

    return work


@pytest.fixture
def told(memory, folder):
    return lambda: start.build(memory.store, Index(), config.load(), str(folder)).text


@pytest.fixture
def injected(memory, folder):
    def injected(agent="claude"):
        running = start.RunningSession(agent=agents.get_agent(agent), is_unasked=True)
        return start.build(memory.store, Index(), config.load(), str(folder), running=running).text

    return injected


def edit(talk, path):
    talk.add("call", f"Edit {path}", tool="Edit", files=[path], edits=True)
    return talk


def test_a_feature_branch_gets_its_thread_with_the_last_word(folder, work, told):
    git(folder, "checkout", "-qb", "export")
    first = work("Speed up the export", "I chose CSV for the files.", "export", 9)
    work(
        "Make the output smaller", "Switched from CSV to Parquet.\nTodo: tell billing", "export", 8
    )
    work("Paint the logo blue", branch="logo")
    text = told()
    assert "Decided: Switched from CSV" in text
    assert text.index(first.id[:8]) < text.index("Speed up") < text.index("Decided")
    assert "Open: Todo: tell billing" in text
    assert "I chose CSV" not in text
    assert "logo" not in text


def test_a_trunk_gets_its_last_session_and_the_one_behind_uncommitted_files(folder, work, injected):
    talk = work("Speed up the export", "I chose CSV for the files.", hours_ago=20)
    talk.add("call", "Edit a.py", tool="Edit", files=["a.py"], edits=True)
    work("Pick a queue for the mailer", "I chose Redis for the queue.", hours_ago=15)
    work("hello", "Hello!")
    text = injected()
    assert "Decided: I chose Redis for the queue." in text
    assert not any(noise in text for noise in ("export", "hello", "First commit"))
    (folder / "a.py").write_text("")
    text = injected()
    assert "Uncommitted: ?? a.py" in text
    assert text.index("Decided: I chose CSV") < text.index("Decided: I chose Redis")


def test_unrelated_work_is_listed_only_on_request(folder, work, told, injected):
    work("Speed up the export", hours_ago=2)
    work("Paint the logo blue", branch="logo", hours_ago=1)
    assert "export" in told() and "logo" in told()
    assert injected() == ""
    git(folder, "checkout", "-qb", "invoices")
    assert injected() == injected("codex") == ""


def test_another_agent_gets_the_last_session_of_the_trunk_the_next_morning(work, injected):
    work("Pick a queue for the mailer", "I chose Redis for the queue.", hours_ago=16)
    work("Paint the logo blue", branch="logo", hours_ago=15)
    text = injected("codex")
    assert "Decided: I chose Redis for the queue." in text and "logo" not in text


def test_another_agent_on_a_new_branch_gets_what_was_just_discussed(folder, work, injected):
    work("Pick a queue for the mailer", "I chose Redis for the queue.", hours_ago=1)
    git(folder, "checkout", "-qb", "mailer")
    assert injected() == ""
    assert "I chose Redis" in injected("codex")


def test_a_session_that_only_went_on_comes_with_the_one_that_named_the_work(work, injected):
    work("Speed up the export", hours_ago=9)
    edit(work("continue", "Reading it."), "export.py").say(("reply", "It streams the rows now."))
    text = injected()
    assert text.index("Speed up the export") < text.index("Ended: It streams the rows now.")


REPORT = "The export streams rows through a cursor, and writes gzipped batches to the bucket."


@pytest.fixture
def built(work):
    talk = edit(work("Speed up the export", "Reading it."), "export.py")
    return talk.say(("reply", f"All tests pass. Here's a summary of the changes:\n{REPORT}"))


def test_what_was_built_is_told_when_a_session_ends_with_an_errand(built, injected):
    built.say(("prompt", "Answer the review comment")).call("gh pr comment")
    built.say(("reply", "Replied to the comment."))
    assert f"  Built: {REPORT}\n  Ended: Replied to the comment.\n" in injected()


@pytest.mark.parametrize("prompt", ["No, undo that", "Drop the cursor, batches and bucket"])
def test_work_that_was_taken_back_is_not_told_as_built(prompt, built, injected):
    built.say(("prompt", "Is it fast?"), ("reply", "Yes."), ("prompt", prompt))
    edit(built, "export.py").say(("reply", "Done."))
    assert "Built:" not in injected()


def test_a_long_thread_stays_under_2500_characters(folder, work, told):
    git(folder, "checkout", "-qb", "export")
    for n in range(8):
        choices = (" ".join(f"{n}{k}{w}word" for w in range(20)) for k in range(3))
        work(
            f"Speed up part {n} " * 30, "\n".join(f"I chose {c}." for c in choices), "export", 9 - n
        )
    assert 1500 < len(told()) < 2400


def test_the_newest_session_is_given_with_its_last_turn(work, told):
    talk = work("Speed up the export", "It streams now.", "export", hours_ago=900)
    talk.say(("prompt", "Compress the files too"), ("reply", "They are gzipped."))
    assert "Last asked: Compress the files too · Ended: They are gzipped." in told()


@pytest.mark.parametrize(
    "change",
    [
        "Go with a plain table.",
        "Nobody can host a broker, so switch to Postgres.",
        "Can we replace it with a cron job?",
        "Use SQLite.",
    ],
)
@pytest.mark.parametrize("is_opening", [True, False])
def test_a_later_choice_that_names_no_subject_casts_doubt(folder, work, told, change, is_opening):
    git(folder, "checkout", "-qb", "mail")
    work("Send the mails later", "I chose RabbitMQ for the outbox.", "mail", 9)
    if is_opening:
        work(f"That costs too much. {change}", branch="mail", hours_ago=8)
    else:
        work("Look at the logs", branch="mail", hours_ago=8).say(("prompt", change))
    work("Document the retries", branch="mail", hours_ago=7)
    earlier, later = told().split("Decided then, but may have changed since: I chose RabbitMQ")
    assert "Decided:" not in earlier
    assert f"Decided: {change}" in later or f"Asked for: {change}" in later


def test_a_decision_stands_if_later_sessions_choose_nothing(folder, work, told):
    git(folder, "checkout", "-qb", "mail")
    work("Send the mails later", "I chose RabbitMQ for the outbox.", "mail", 9)
    work("Switch to main and pull. Yes, go for it.", branch="mail", hours_ago=8)
    assert "Decided: I chose RabbitMQ" in told()


def test_a_decision_is_in_doubt_if_later_sessions_were_not_read(folder, work, told):
    git(folder, "checkout", "-qb", "mail")
    work("Send the mails later", "I chose RabbitMQ for the outbox.", "mail", 20)
    work("Go with a plain table.", branch="mail", hours_ago=19)
    for hours in range(5, 10):
        work(f"Translate template {hours}", branch="mail", hours_ago=hours)
    assert "may have changed since: I chose RabbitMQ" in told()
