"""From a typed correction to a candidate rule, by hook and by transcript."""

import sqlite3
from contextlib import closing

import pytest

from recalletta import config, times
from recalletta.model import stable_id
from recalletta.rules import from_prompts, lifecycle
from recalletta.store import erasure, rules, tasks
from recalletta.store.database import Store
from tests.support.hooks import fire
from tests.support.machine import eventually
from tests.support.maintenance import ENGLISH, SPANISH
from tests.support.rules import Teacher
from tests.support.transcripts import WRITERS, Claude

pytestmark = pytest.mark.slow

ALONE = {"RECALLETTA_NO_DAEMON": "1"}


def candidates(machine):
    return [text for (text,) in machine.sql("SELECT text FROM rules WHERE status = 'candidate'")]


def hear(memory, transcript, text):
    session = stable_id(transcript.agent, transcript.id)
    prompt = from_prompts.UserPrompt(session, transcript.cwd, text, times.now())
    from_prompts.queue_hook_prompt(memory.store, config.load(), prompt)


def test_the_daemon_makes_a_candidate_of_a_hooks_prompt_with_injection_off(home, machine):
    machine.run("daemon", "start")
    quiet = {"RECALLETTA_HOOK_INJECT_CONTEXT": "false"}
    fire(machine, Claude(home, machine.repository()), "prompt", quiet, prompt=ENGLISH)
    (text,) = eventually(lambda: candidates(machine))
    assert "pnpm" in text
    assert machine.sql("SELECT state, subject FROM tasks") == [("done", "")]


def test_the_monitor_alone_does_too(home, machine):
    machine.run("monitor", "claude")
    Claude(home, machine.repository()).turn(ENGLISH)
    assert eventually(lambda: candidates(machine))


def test_with_no_daemon_the_hook_does_it_but_not_for_a_subagent(home, machine):
    session = Claude(home, machine.repository())
    fire(machine, session, "prompt", ALONE, prompt=ENGLISH, agent_id="a1")
    assert machine.sql("SELECT * FROM tasks") == []
    fire(machine, session, "prompt", ALONE, prompt=ENGLISH)
    assert len(candidates(machine)) == 1


def test_a_prompt_that_met_a_locked_store_is_learned_by_the_next_command(home, machine):
    session = Claude(home, machine.repository())
    fire(machine, session, "start", ALONE)
    with closing(sqlite3.connect(machine.data / "store.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        fire(machine, session, "prompt", ALONE, prompt=ENGLISH)
    assert candidates(machine) == []
    session.turn(ENGLISH)
    machine.run("history", "list", env=ALONE)
    assert len(candidates(machine)) == 1


@pytest.mark.parametrize("command", [("pause",), ("exclude", "src/shop")])
def test_nothing_is_learned_while_paused_or_excluded(home, machine, command):
    session = Claude(home, machine.repository())
    machine.run(*command, env=ALONE)
    fire(machine, session, "prompt", ALONE, prompt=ENGLISH)
    assert machine.sql("SELECT * FROM tasks") == []


@pytest.mark.parametrize("writer", WRITERS)
def test_hook_and_transcript_make_one_task_that_is_done_once(home, memory, writer):
    session, text = writer(home, home), f"  {ENGLISH}\r\n\nMy token=ghp_{'a1B2' * 9}\n"
    hear(memory, session, text)
    assert "ghp_" not in tasks.select(memory.store)[0].subject
    from_prompts.learn_without_daemon(memory.store, config.load())
    (rule,) = rules.select(memory.store)
    rules.delete(memory.store, rule.id)
    memory.take(session.turn(text))
    from_prompts.learn_without_daemon(memory.store, config.load())
    assert [task.state for task in tasks.select(memory.store)] == ["done"]
    assert rules.select(memory.store) == []


def test_old_history_plain_requests_pastes_and_tool_output_make_no_task(home, memory):
    memory.take(Claude(home, home, at=times.to_iso(times.now() - 2 * times.DAY)).turn(ENGLISH))
    session = Claude(home, home).turn("Add a retry to the uploader", ENGLISH)
    memory.take(session.shell("cat NOTES", ENGLISH).turn(f"Explain this\n```\n{ENGLISH}\n```"))
    from_prompts.learn_without_daemon(memory.store, config.load())
    assert tasks.select(memory.store) == []


def test_another_language_waits_and_goes_with_its_session(home, machine, memory):
    session = Claude(home, home).turn(SPANISH)
    memory.take(session)
    from_prompts.learn_without_daemon(memory.store, config.load())
    (task,) = tasks.select_pending(memory.store)
    assert task.subject == SPANISH and rules.select(memory.store) == []

    erasure.erase_sessions(memory.store, [task.session])
    hear(memory, session, SPANISH)
    assert not memory.found("siempre") and machine.traces("siempre") == []


def test_a_locked_store_only_puts_learning_off(home, memory):
    memory.take(Claude(home, home).turn(ENGLISH))
    with Store() as other, other.transaction():
        from_prompts.learn_without_daemon(memory.store, config.load())
    assert rules.select(memory.store) == []
    from_prompts.learn_without_daemon(memory.store, config.load())
    assert len(rules.select(memory.store)) == 1


@pytest.mark.parametrize(
    ("prompt", "left"),
    [
        ("Forget what I said about pnpm, npm is fine", 2),
        ("drop the rule on docstrings", 2),
        ("I changed my mind about pnpm, use npm", 2),
        ("Forget the rule about pnpm for now", 3),
        ("Don't forget what I said about pnpm", 3),
        ("Forget what I said about the logo", 3),
        ("```\nForget the rule about pnpm\n```", 3),
    ],
)
def test_a_rule_that_is_taken_back_stays_withheld_in_later_sessions(machine, memory, prompt, left):
    teacher = Teacher(machine, memory)
    for text in ("Use pnpm, not npm", "Always add docstrings", "Never push to main"):
        teacher.correct(text)
    teacher.session(prompt)
    from_prompts.learn_without_daemon(memory.store, config.load())
    assert len(teacher.in_force()) == left
    assert len(rules.select(memory.store, "status = 'candidate'")) == 3 - left


def test_a_retraction_needs_confirming_and_gives_way_to_the_rule_said_again(shop):
    ban = lifecycle.correct(shop.store, config.load(), "Never use lodash", shop.project.id)
    shop.complete(shop.say("Forget the rule about lodash."), {"rules": []})
    (taken_back,) = rules.select(shop.store, "status = 'candidate'")
    said = {"project": shop.project.id, "source": "prompt", "session": "b", "quote": "again"}
    assert (
        lifecycle.propose(shop.store, config.load(), taken_back.text, **said).status == "candidate"
    )
    lifecycle.confirm(shop.store, taken_back)
    assert rules.get(shop.store, ban.id).status == "superseded"
    lifecycle.confirm(shop.store, ban)
    assert shop.rules() == [(taken_back.text, "superseded"), (ban.text, "active")]
