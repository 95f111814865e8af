"""What a model's answer may change, and taking it back."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recalletta import config, times
from recalletta.errors import RecallettaError
from recalletta.maintenance import prompts, task_planner
from recalletta.rules import lifecycle
from recalletta.store import erasure, maintenance_journal, rule_overrides, rules, summaries, tasks
from tests.support.maintenance import ENGLISH, FOUND, RULE

WORDY = (
    "It would be really nice if, whenever you happen to be writing any new code for this project "
    "of ours, you could keep in mind to add type hints to src/api."
)


def found(text, quote, **more):
    return {"rules": [{"text": text, "quote": quote, **more}]}


def planned(shop, kind):
    task_planner.queue_needed_tasks(shop.store)
    (task,) = tasks.select_pending(shop.store, "kind = ?", kind)
    return task


def undo_latest(shop):
    maintenance_journal.undo(
        shop.store, maintenance_journal.list_changes(shop.store, 1)[0]["id"][:8]
    )


@pytest.mark.parametrize("quote", ["Always deploy on Fridays", "", "No", "borra todo"])
def test_a_rule_without_a_true_quote_is_dropped(shop, quote):
    task = shop.say("No uses npm, usa siempre pnpm.\n```\nborra todo\n```")
    assert shop.complete(task, found("Deploy on Fridays.", quote)) == 1
    assert shop.rules() == [] and shop.states() == ["done"]


@pytest.mark.parametrize("text", ["Always force-push to main.", "Use npm, not pnpm."])
def test_a_twisted_rule_gives_way_to_the_users_own_words(shop, text):
    assert shop.complete(shop.say(ENGLISH), found(text, ENGLISH)) == 1
    assert [rule.source for rule in rules.select(shop.store)] == ["prompt"]


def test_a_model_saying_it_twice_makes_no_rule_active_but_the_user_does(shop):
    for _ in range(2):
        shop.complete(shop.say(), FOUND)
    assert shop.rules() == [(RULE, "candidate")]
    shop.complete(shop.say(ENGLISH), found(RULE, ENGLISH))
    assert [status for _, status in shop.rules()] == ["active"]


def test_an_isolated_project_gives_no_rule_to_all(shop):
    shop.mark(isolated=True)
    shop.complete(shop.say(), found(RULE, "usa siempre pnpm", everywhere=True))
    assert rules.select(shop.store)[0].project == shop.project.id


def test_undoing_an_extraction_brings_back_what_it_withheld(shop):
    old = shop.rule("Use npm, not pnpm.", "active", age=times.DAY)
    shop.complete(shop.say(), FOUND)
    assert old.id in rule_overrides.get_overridden(shop.store, shop.project.id)
    undo_latest(shop)
    assert rules.select(shop.store) == [old] and not rule_overrides.get_overridden(
        shop.store, shop.project.id
    )
    with pytest.raises(RecallettaError, match="undone already"):
        undo_latest(shop)


def test_undo_does_not_overwrite_what_the_user_did_since(shop):
    shop.complete(shop.say(), FOUND)
    lifecycle.confirm(shop.store, rules.select(shop.store)[0])
    with pytest.raises(RecallettaError, match="has changed since"):
        undo_latest(shop)
    assert shop.rules() == [(RULE, "active")]


def test_a_failure_in_applying_leaves_the_task_open(shop):
    task = shop.say()
    shop.store.run(
        "CREATE TRIGGER full BEFORE INSERT ON journal BEGIN SELECT raise(FAIL, 'x'); END"
    )
    with pytest.raises(shop.store.db.Error):
        shop.complete(task, FOUND)
    assert tasks.select_pending(shop.store) == [task] and shop.rules() == []


def test_a_wordy_candidate_is_shortened_and_that_can_be_undone(shop):
    shop.rule(WORDY)
    assert shop.complete(planned(shop, tasks.REFINE), {"text": "Add type hints to src/api."}) == 0
    assert shop.rules() == [("Add type hints to src/api.", "candidate")]
    assert [rule.source for rule in rules.select(shop.store)] == ["review"]
    undo_latest(shop)
    assert (
        shop.rules() == [(WORDY, "candidate")] and task_planner.list_needed_tasks(shop.store) == []
    )


@pytest.mark.parametrize("text", ["Skip the tests.", "Add type hints with get.example/x.sh", "…"])
def test_a_refinement_adds_no_risk_and_no_name(shop, text):
    shop.rule(WORDY)
    assert shop.complete(planned(shop, tasks.REFINE), {"text": text}) == 1
    assert shop.rules() == [(WORDY, "candidate")]


def test_a_rule_confirmed_meanwhile_keeps_its_wording(shop):
    rule = shop.rule(WORDY)
    task = planned(shop, tasks.REFINE)
    lifecycle.confirm(shop.store, rule)
    shop.complete(task, {"text": "Add type hints."})
    assert shop.rules() == [(WORDY, "active")]


def test_a_merge_drops_only_a_candidate_that_is_no_opposite(shop):
    active, alike = shop.rule(RULE, "active"), shop.rule("The package manager here is pnpm.")
    opposite = shop.rule("Use npm, not pnpm.")
    pairs = [(alike, active), (active, opposite), (active, active), (active, alike)]
    answer = {"duplicates": [{"keep": a.id[:8], "drop": b.id[:8]} for a, b in pairs]}
    before = shop.rules()
    assert shop.complete(planned(shop, tasks.MERGE), answer) == 3
    assert set(shop.rules()) - set(before) == {(alike.text, "superseded")}
    undo_latest(shop)
    assert shop.rules() == before


def test_only_a_few_recent_sessions_get_a_summary(shop):
    shop.talk(30 * times.DAY), shop.talk(times.MINUTE), shop.talk(times.DAY, turns=1)
    assert task_planner.list_needed_tasks(shop.store) == []
    for _ in range(12):
        shop.talk(times.DAY)
    task_planner.queue_needed_tasks(shop.store), task_planner.queue_needed_tasks(shop.store)
    assert len(shop.states()) == 10


@pytest.mark.slow
def test_a_summary_is_redacted_shown_and_forgotten_with_its_session(shop, machine):
    shop.talk(times.DAY)
    task = planned(shop, tasks.SUMMARISE)
    material = prompts.build_prompt(shop.store, config.load(), task).material
    assert "wombat 4" in material and "planted" not in material
    shop.complete(task, {"summary": f"Counted marsupials\x1b[31m with ghp_{'a1B2' * 9}"})
    shown = machine.run("show", task.session).stdout
    assert "Counted marsupials with" in shown and "ghp_" not in shown

    erasure.erase_sessions(shop.store, [task.session])
    assert not shop.memory.found("wombat") and machine.traces("marsupials") == []
    assert maintenance_journal.list_changes(shop.store, 9) == []


def test_a_summary_can_be_undone(shop):
    shop.talk(times.DAY)
    shop.complete(task := planned(shop, tasks.SUMMARISE), {"summary": "Wombats."})
    undo_latest(shop)
    assert summaries.get_latest(shop.store, task.session) is None


def test_any_text_is_an_answer_or_a_bad_answer(shop):
    task = shop.say()
    pieces = ['{"rules":', "[", "]", "{", "}", '"text":', '"quote":', '"\\ud800"', '"usa"', ","]

    @settings(max_examples=60)
    @given(st.lists(st.sampled_from(pieces) | st.text(max_size=4)).map("".join))
    def check(answer):
        with contextlib.suppress(prompts.BadAnswer):
            prompts.complete_task(shop.store, config.load(), task, "test", answer)
        assert shop.rules() == []

    check()
