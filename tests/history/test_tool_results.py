"""Each call keeps its own result, in all that reads them."""

import pytest

from recalletta.actions.session_steps import list_steps
from recalletta.history import digest, session_changes
from tests.support.conversation import Conversation


@pytest.fixture
def talk(memory, home):
    return Conversation(memory.store, home).say(("prompt", "Run the checks of the shop"))


def test_results_that_arrive_out_of_order_stay_with_their_calls(talk):
    suite, notes = talk.call("pytest"), talk.call("cat notes")
    missing = talk.answer(notes, "cat: notes: No such file", failed=True)
    talk.add("prompt", "and hurry up")
    passed = talk.answer(suite, "12 passed")
    assert digest.get_or_build(talk.store, talk.id).failed == [f"`cat notes`: {missing.text}"]
    steps = [step.ids for step in list_steps(talk.store, talk.id) if step.type == "call"]
    assert steps == [[suite.id, passed.id], [notes.id, missing.id]]


def test_results_that_name_no_call_go_by_order(talk):
    talk.call("pytest"), talk.call("ruff")
    talk.add("output", "12 passed", tool="Bash")
    talk.add("output", "1 error", tool="Bash", failed=True)
    assert digest.get_or_build(talk.store, talk.id).failed == ["`ruff`: 1 error"]


@pytest.mark.parametrize("stopped", ["refused", "interrupted"])
def test_a_stopped_call_neither_failed_nor_passed_nor_committed(talk, stopped):
    talk.answer(talk.call("pytest"), "1 failed", failed=True)
    talk.answer(talk.add("call", "Edit a.py", tool="Edit", files=["a.py"], edits=True), "ok")
    talk.answer(talk.call("pytest"), "error: not now", stopped=stopped)
    talk.answer(talk.call("git commit -qm wip"), "error: not now", stopped=stopped)
    made = digest.get_or_build(talk.store, talk.id)
    assert (made.failed, made.fixed) == (["`pytest`: 1 failed"], [])
    assert session_changes.read_changes(talk.store, talk.id).commit_commands == []


def test_a_refused_edit_changed_nothing(talk):
    edit = talk.add("call", "Edit a.py", tool="Edit", files=["a.py"], edits=True)
    talk.answer(edit, "not that file", stopped="refused")
    (found,) = session_changes.read_changes(talk.store, talk.id).edits
    assert session_changes.has_failed(talk.store, found)
    assert digest.get_or_build(talk.store, talk.id).files == []


def test_a_commit_is_found_however_late_its_command_ends(talk):
    commit = talk.call("git commit -m 'Round once'")
    for _ in range(10):
        talk.answer(talk.call("ls"), "a.py")
    talk.answer(commit, "[main 1a2b3c4] Round once")
    (made,) = session_changes.read_changes(talk.store, talk.id).commit_commands
    assert made.hash == "1a2b3c4"
