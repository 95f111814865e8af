import pytest

from recalletta import config, times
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


def test_a_trunk_has_a_thread_only_if_something_points_to_one(folder, work, told):
    talk = work("Speed up the export", "I chose CSV for the files.")
    talk.add("call", "Edit a.py", tool="Edit", files=["a.py"], edits=True)
    work("Tidy the old importer", hours_ago=900)
    work("hello", "Hello!")
    text = told()
    assert "Asked: Speed up the export" in text
    assert not any(noise in text for noise in ("CSV", "importer", "hello"))
    (folder / "a.py").write_text("")
    assert "Decided: I chose CSV for the files." in told()


def test_a_long_thread_stays_under_2500_characters(folder, work, told):
    git(folder, "checkout", "-qb", "export")
    for n in range(8):
        choices = (" ".join(f"{n}{k}{w}word" for w in range(20)) for k in range(3))
        work(
            f"Speed up part {n} " * 30, "\n".join(f"I chose {c}." for c in choices), "export", 9 - n
        )
    assert 1500 < len(told()) < 2400


def test_the_newest_session_is_given_with_its_last_turn(work, told):
    talk = work("Speed up the export", "It streams now.", hours_ago=900)
    talk.say(("prompt", "Compress the files too"), ("reply", "They are gzipped."))
    assert "Last asked: Compress the files too · Ended: They are gzipped." in told()
