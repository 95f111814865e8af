import re
from contextlib import closing

import pytest

from recalletta import config, git
from recalletta.context import hint, start
from recalletta.store.database import Store

TAX = "def tax(price):\n    return round(price * RATE)\n"
OTHER = TAX + "RATE = compute_rate()\n"
CHANGED = "its files have changed since (a.py)"


@pytest.fixture
def note(memory, shop):
    """The note that `start` gives with this session."""

    def note(session, **running):
        memory.take(session)
        arguments = memory.store, memory.index, config.load(), str(shop.root)
        text = start.build(*arguments, running=start.Running(**running)).text
        found = re.search(rf"- {memory.session(session.id).id[:8]} .*\n(?:  Note: (.*))?", text)
        return found[1]

    return note


def test_landing_a_sessions_edits_is_no_change_but_what_follows_is(shop, note):
    session = shop.session("Add tax").write("a.py", TAX).write("README.md", "# Shop with tax\n")
    assert note(session) is None
    shop.commit("Add tax")
    shop.write("b.py", OTHER)
    shop.commit("Add another file")
    assert note(session) is None
    shop.write("a.py", OTHER)
    assert note(session) == CHANGED
    shop.git("checkout", "a.py")
    assert note(session) is None
    shop.write("a.py", OTHER)
    shop.commit("Compute the rate")
    assert note(session) == CHANGED
    shop.git("checkout", "-q", "HEAD~1")
    assert note(session) is None


def test_a_sessions_own_commits_are_no_change_even_when_reworded(shop, note):
    session = shop.session("Add tax").write("a.py", TAX).commit("Add tax")
    session.replace("a.py", "round(", "int(").commit("Truncate")
    assert note(session) is None
    shop.git("commit", "--amend", "-qm", "Never round up")
    assert note(session) is None


def test_landing_an_edit_of_a_few_characters_is_no_change(shop, note):
    shop.write("a.py", TAX)
    shop.commit("Add tax")
    session = shop.session("Truncate").replace("a.py", "round(", "int(")
    assert note(session) is None
    shop.commit("Never round up")
    assert note(session) is None


def test_a_commit_of_other_text_or_a_deletion_is_a_change(shop, note):
    dropped = shop.session("Add tax").write("a.py", TAX)
    shop.write("a.py", "something = different()\n")
    shop.commit("Do it by hand")
    assert note(dropped) == CHANGED
    kept = shop.session("Add tax again").write("a.py", TAX).commit("Add tax")
    shop.git("rm", "-q", "a.py")
    shop.commit("Drop it")
    assert note(kept) == CHANGED


@pytest.mark.parametrize("committer", ["session", "session's shell", "person"])
def test_a_revert_is_noted_until_it_is_itself_reverted(committer, shop, note):
    session = shop.session("Add tax")
    (shop if committer == "session's shell" else session).write("a.py", TAX)
    (shop if committer == "person" else session).commit("Add tax")
    commit = shop.head()
    shop.git("revert", "--no-edit", "HEAD")
    assert note(session).startswith(f"its commit {commit[:7]} was reverted")
    shop.git("revert", "--no-edit", "HEAD")
    assert "reverted" not in (note(session) or "")


def test_each_commit_that_a_person_makes_during_a_session_counts(shop, note):
    session = shop.session("Add tax").write("a.py", TAX)
    shop.commit("Add tax")
    session.write("a.py", OTHER)
    second = shop.commit("Compute the rate")
    assert note(session) is None
    shop.git("revert", "--no-edit", "HEAD")
    session.write("a.py", TAX + "RATE = read_the_rate()\n")
    assert note(session) == f"its commit {second[:7]} was reverted"


def test_a_revert_is_known_by_its_patch_whatever_its_message(shop, note):
    session = shop.session("Add tax").write("a.py", TAX).commit("Add tax")
    shop.git("revert", "--no-commit", "HEAD")
    shop.commit("Back out")
    assert "was reverted" in note(session)


def test_a_second_start_asks_git_for_no_history_and_needs_no_write_lock(
    shop, note, memory, monkeypatch
):
    session = shop.session("Add tax").write("a.py", TAX).commit("Add tax")
    shop.write("a.py", OTHER)
    shop.commit("Compute the rate")
    assert note(session, git_seconds=0) is None
    monkeypatch.setattr(memory, "take", lambda _: None)
    with closing(Store()) as writer, writer.transaction():
        assert note(session) == CHANGED
    asked, run = [], git.run
    monkeypatch.setattr(
        git, "run", lambda c, commands, s: asked.extend(commands) or run(c, commands, s)
    )
    assert note(session) == CHANGED
    assert [command[0] for command in asked] == ["status"]
    shop.git("commit", "--amend", "-qm", "Work out the rate")
    assert "Work out the rate" in git.state(git.locate(str(shop.root))).commits[0]


def test_the_hint_has_the_note_too(shop, note, memory):
    prompt = "Round the quokka tax in compute_invoice_total to whole cents"
    session = shop.session(prompt).write("a.py", TAX).commit("Add tax")
    shop.git("revert", "--no-edit", "HEAD")
    expected = note(session)
    assert memory.found("quokka")
    found = hint.build(memory.store, memory.index, config.load(), str(shop.root), prompt)
    assert f"Note: {expected}" in found.text
