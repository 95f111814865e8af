import re
from contextlib import closing

import pytest

from recalletta import config, git
from recalletta.context import hint, start
from recalletta.history.recalled import RecalledSession
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.mcp.tool_declarations import TOOLS
from recalletta.store.database import Store
from tests.support.conversation import Conversation
from tests.support.repository import Repository

TAX = "def tax(price):\n    return round(price * RATE)\n"
OTHER = TAX + "RATE = compute_rate()\n"
CHANGED = "its files have changed since"


@pytest.fixture
def note(memory, shop):
    """The note that `start` gives with this session."""

    def note(session, **running):
        memory.take(session)
        arguments = memory.store, memory.index, config.load(), str(shop.root)
        text = start.build(*arguments, running=start.RunningSession(**running)).text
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
    session = shop.session("Truncate the tax").replace("a.py", "round(", "int(")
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
    for module in (git, git.status):
        monkeypatch.setattr(
            module, "run", lambda c, commands, s: asked.extend(commands) or run(c, commands, s)
        )
    assert note(session) == CHANGED
    assert [command[0] for command in asked] == ["status"]
    shop.git("commit", "--amend", "-qm", "Work out the rate")
    assert "Work out the rate" in git.read_status(git.find_checkout(str(shop.root))).commits[0]


def test_the_hint_has_the_note_too(shop, note, memory):
    prompt = "Round the quokka tax in compute_invoice_total to whole cents"
    session = shop.session(prompt).write("a.py", TAX).commit("Add tax")
    shop.git("revert", "--no-edit", "HEAD")
    expected = note(session)
    assert memory.found("quokka")
    found = hint.build(memory.store, memory.index, config.load(), str(shop.root), prompt)
    assert f"Note: {expected}" in found.text


def test_an_edit_that_was_thrown_away_before_any_commit_is_a_change(shop, note):
    untracked = shop.session("Add tax").write("a.py", TAX)
    assert note(untracked) is None
    shop.write("a.py", "something = different()\n")
    assert note(untracked) == CHANGED
    shop.commit("Do it by hand")
    dropped = shop.session("Rename it").replace("a.py", "different()", "better_named()")
    assert note(dropped) is None
    shop.git("checkout", "a.py")
    assert note(dropped) == CHANGED


def test_a_refused_edit_does_not_make_a_file_the_sessions(shop, note):
    session = shop.session("Mend it").replace("README.md", "absent", "something better")
    shop.write("README.md", "# Another shop\n")
    shop.commit("Rename the shop")
    assert note(session) is None


def test_the_revert_of_another_commit_with_the_same_subject_is_not_noted(shop, note):
    shop.git("checkout", "-qb", "tax")
    session = shop.session("Add tax").write("a.py", TAX).commit("Fix")
    shop.git("checkout", "-q", "main")
    shop.write("b.py", OTHER)
    shop.commit("Fix")
    shop.git("revert", "--no-edit", "HEAD")
    assert note(session) is None


@pytest.mark.parametrize(
    ("tool", "arguments"), [("search", {"query": "tax"}), ("recent_sessions", {})]
)
def test_mcp_results_have_the_note_but_not_from_another_repository(
    tool, arguments, machine, shop, memory
):
    other = Repository(machine, "other")
    memory.take(other.session("Add tax").write("a.py", TAX))
    memory.take(shop.session("Add tax").write("a.py", TAX).commit("Add tax"))
    shop.write("a.py", OTHER)
    shop.commit("Compute the rate")
    answerer = ToolDispatcher(Caller(str(shop.root)), memory.index)
    text = answerer.call_tool(TOOLS[tool], arguments | {"project": "all"}, {}).text
    assert (text.count("Asked:"), text.count("Note:")) == (2, 1)
    assert re.search(rf"acme/shop.*\n  Note: {re.escape(CHANGED)}", text)


@pytest.mark.parametrize(
    ("shown", "named"),
    [("It rounds once.", ""), ("See data.py and a.pyc", ""), ("Mended in `shop/a.py`.", " (a.py)")],
)
def test_a_note_names_only_the_files_that_the_text_mentions(shown, named, memory, machine):
    session = Conversation(memory.store, machine.repository()).session
    entry = RecalledSession(session, "", reverted=["1a2b3c4"], changed=["shop/a.py", "shop/b.py"])
    assert entry.format_note([shown]) == f"its commit 1a2b3c4 was reverted; {CHANGED}{named}"
