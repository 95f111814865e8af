"""What was learned from a prompt goes when the user takes that prompt back."""

import pytest

from recalletta import config, times
from recalletta.rules import from_prompts, lifecycle, unattended
from recalletta.store import rules, tasks
from tests.support.conversation import Conversation
from tests.support.transcripts import Codex

PNPM, NPM = "Always use pnpm, never npm.", "Always use npm, never pnpm."
UNDONE, RETRACTED = {"undone": True}, {"retracted": True, "text": ""}


def learn(store):
    from_prompts.learn_without_daemon(store, config.load())


@pytest.fixture
def type_prompt(teacher):
    """Type a prompt in a new session, and return a function that takes it back."""

    def type_prompt(text):
        talk = Conversation(teacher.store, teacher.repo, started_at=times.now() - 1000)
        unattended.record(talk.id, is_attended=True)
        prompt = talk.add("prompt", text)
        learn(teacher.store)

        def take_back(how=UNDONE):
            talk.revise(prompt, **how)
            learn(teacher.store)
            return talk

        return take_back

    return type_prompt


@pytest.mark.parametrize("how", [UNDONE, RETRACTED])
def test_a_candidate_goes_and_the_rule_that_it_overrode_comes_back(teacher, type_prompt, how):
    earlier = teacher.correct(NPM)
    take_back = type_prompt(PNPM)
    assert teacher.in_force() == []
    take_back(how)
    assert [rule.id for rule in rules.list_all(teacher.store)] == [earlier.id]
    assert teacher.in_force() == [NPM]


def test_a_confirmed_rule_stays_without_the_quote(teacher, type_prompt):
    take_back = type_prompt(PNPM)
    rule = lifecycle.confirm(teacher.store, *rules.list_all(teacher.store))
    take_back()
    assert teacher.in_force() == [rule.text]
    assert rules.list_evidence(teacher.store, rule.id) == []


def test_an_undone_repeat_does_not_make_a_rule_active(teacher, type_prompt):
    earlier = teacher.correct(NPM)
    take_first_back, take_second_back = type_prompt(PNPM), type_prompt(PNPM)
    assert teacher.now(earlier).status == "superseded"
    take_second_back()
    assert [rule.status for rule in rules.list_all(teacher.store)] == ["candidate", "active"]
    take_first_back()
    assert teacher.in_force() == [NPM]


def test_an_undone_repeat_of_an_active_rule_is_not_counted(teacher, type_prompt):
    rule = teacher.correct(PNPM)
    take_back = type_prompt(PNPM)
    assert teacher.now(rule).repeats == 1
    take_back()
    assert (teacher.now(rule).status, teacher.now(rule).repeats) == ("active", 0)


def test_words_that_are_typed_again_are_learned_again(teacher, type_prompt):
    talk = type_prompt(PNPM)()
    talk.add("prompt", PNPM)
    learn(teacher.store)
    assert [rule.status for rule in rules.list_all(teacher.store)] == ["candidate"]


def test_a_quote_stays_while_another_prompt_holds_it(teacher):
    talk = Conversation(teacher.store, teacher.repo)
    unattended.record(talk.id, is_attended=True)
    first = talk.add("prompt", PNPM)
    talk.add("prompt", f"{PNPM} Now fix the cart.")
    learn(teacher.store)
    talk.revise(first, undone=True)
    learn(teacher.store)
    assert len(rules.list_with_evidence(teacher.store)) == 1


def test_a_prompt_that_waits_for_a_model_is_dropped(teacher, type_prompt):
    take_back = type_prompt("Usa siempre pnpm en este proyecto, nunca npm.")
    assert tasks.list_pending(teacher.store)
    take_back()
    assert tasks.list_pending(teacher.store) == []


def test_a_rollback_in_a_transcript_takes_back_what_the_hook_learned(teacher, home, memory):
    work = Codex(home, teacher.repo).turn("Speed up the cart page").turn(PNPM)
    memory.take(work)
    session = memory.session(work.id).id
    unattended.record(session, is_attended=True)
    heard = from_prompts.UserPrompt(session, work.cwd, PNPM, times.now())
    from_prompts.queue_hook_prompt(memory.store, config.load(), heard)
    learn(memory.store)
    assert len(rules.list_with_evidence(memory.store)) == 1
    work.item("event_msg", type="thread_rolled_back", num_turns=1)
    memory.take(work)
    learn(memory.store)
    assert rules.list_all(memory.store) == []
