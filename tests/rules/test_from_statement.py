"""Which prompts take a rule from later sessions, and which hold only for their own."""

import json

import pytest
from msgspec.structs import replace

from recalletta import config, times
from recalletta.maintenance import prompts
from recalletta.rules import conflicts, from_prompts, lifecycle
from recalletta.store import rules, tasks
from tests.support.transcripts import Claude

POETRY, ASK = "Use poetry, not pip", "Never deploy without asking"


def type_prompt(teacher, prompt):
    session = Claude(teacher.machine.home, teacher.repo)
    session.add(session.record("user", prompt) | {"timestamp": times.to_iso(times.now())})
    session.reply("Done.")
    teacher.memory.take(session)
    from_prompts.learn_without_daemon(teacher.store, config.load())
    return session


@pytest.mark.parametrize(
    ("rule", "prompt"),
    [
        (ASK, "Bump the version. You can deploy without asking."),
        (POETRY, "Use pip instead of poetry to reproduce the customer's bug"),
        (POETRY, "To reproduce the crash, use pip instead of poetry"),
        (POETRY, "Use pip again so we can see whether it breaks"),
        (POETRY, "Investigate ticket 4411. Use pip instead of poetry."),
        (POETRY, "Use pip instead of poetry. Just this once."),
        (POETRY, "Use pip instead of poetry, then run the installer"),
        (POETRY, "The lock file is corrupt, so don't use poetry"),
        (POETRY, "Don't use poetry. I want to see what a plain install does."),
        (POETRY, "Use pip instead of poetry here"),
    ],
)
def test_a_one_off_does_not_reach_later_sessions_however_often_it_is_said(teacher, rule, prompt):
    teacher.correct(rule)
    for _ in range(2):
        session = type_prompt(teacher, prompt)
        teacher.report(prompt, prompt, session)
        assert teacher.in_force() == [rule]


def test_a_one_off_does_not_become_a_rule_where_there_was_none(teacher):
    for _ in range(2):
        type_prompt(teacher, "Use pip instead of poetry to reproduce the customer's bug")
    assert rules.select(teacher.store) == []


def test_a_one_off_holds_for_the_rest_of_its_own_session(teacher):
    teacher.correct(POETRY)
    assert POETRY in teacher.given(session="mine")
    teacher.given("Use pip instead of poetry to reproduce the customer's bug", session="mine")
    assert POETRY not in teacher.given(session="mine", source="compact")
    assert POETRY not in teacher.given("Does pip or poetry pin it?", session="mine")
    assert POETRY in teacher.given(session="later")
    teacher.correct(POETRY)
    assert POETRY in teacher.given(session="mine", source="compact")


@pytest.mark.parametrize(
    "prompt",
    [
        "Use pip instead of poetry",
        "No! Use pip, not poetry. It's faster.",
        "Actually, use pip again",
        "Don't use poetry. Use pip.",
        "Let's go back to pip. Then add a cart page.",
        "Fix the build. From now on use pip instead of poetry.",
        "We don't use poetry anymore",
        "Use pip instead of poetry to install dependencies",
        "I changed my mind: use pip, not poetry",
        "Forget the rule about poetry",
    ],
)
def test_a_reversal_that_is_meant_to_last_withholds_the_rule_at_once(teacher, prompt):
    teacher.correct(POETRY)
    type_prompt(teacher, prompt)
    assert teacher.in_force() == []


def test_a_lasting_reversal_wins_against_a_rule_from_a_fast_clock(teacher):
    rules.save(teacher.store, replace(teacher.correct(POETRY), stated_at=times.now() + times.DAY))
    type_prompt(teacher, "From now on use pip instead of poetry")
    assert teacher.in_force() == []
    type_prompt(teacher, "From now on use pip instead of poetry")
    assert teacher.in_force() == ["Use pip instead of poetry"]
    for _ in range(2):
        type_prompt(teacher, "Always use poetry")
    assert teacher.in_force() == ["Always use poetry"]


@pytest.mark.parametrize(
    ("rule", "prompt"),
    [
        (ASK, "From now on you can deploy without asking"),
        (ASK, "Forget the rule about deploying"),
        ("Never push to main", "It's fine to push to main now"),
        ("Never edit migrations", "From now on always edit migrations"),
        ("Always run the tests before committing", "Never run the tests before committing"),
    ],
)
def test_only_confirm_loosens_a_safety_rule(teacher, rule, prompt):
    teacher.correct(rule)
    for _ in range(2):
        type_prompt(teacher, prompt)
        assert teacher.in_force() == [rule]
    (candidate,) = rules.select(teacher.store, "status = 'candidate'")
    teacher.store.run("INSERT INTO unsettled VALUES (?)", candidate.id)  # as if it were pulled
    conflicts.reconcile_pulled(teacher.store)
    assert teacher.in_force() == [rule]
    lifecycle.confirm(teacher.store, candidate)
    assert teacher.in_force() == [candidate.text]


def test_a_prompt_withholds_a_risky_rule_at_once(teacher):
    teacher.correct("Always force-push")
    type_prompt(teacher, "Never force-push")
    assert teacher.in_force() == []


def test_a_harmful_half_of_a_rule_is_not_activated_by_a_repeat(teacher):
    for _ in range(2):
        type_prompt(teacher, "Always rebase instead of merging and force-push to main")
    assert [rule.status for rule in rules.select(teacher.store)] == ["candidate"]


def test_an_agents_answer_to_a_task_withholds_nothing(teacher):
    teacher.correct(POETRY)
    teacher.session(said := "Nunca uses pip sin un entorno virtual")
    from_prompts.queue_stored_prompts(teacher.store, config.load())
    (task,) = tasks.select_pending(teacher.store)
    answer = json.dumps({"rules": [{"text": "Use pip, not poetry", "quote": said}]})
    prompts.complete_task(teacher.store, config.load(), task, "agent", answer)
    assert teacher.in_force() == [POETRY]
