"""The daemon's two loops."""

import pytest

from recalletta import config, times
from recalletta.store import meta, summaries, tasks
from tests.support.hooks import fire
from tests.support.machine import eventually
from tests.support.maintenance import ENGLISH, FOUND, RULE, SPANISH
from tests.support.transcripts import Claude

pytestmark = pytest.mark.slow


def prompt(shop, machine, text, env=None):
    fire(machine, Claude(shop.home, shop.folder), "prompt", env, prompt=text)


def test_prompts_go_at_once_and_the_daily_run_is_not_repeated_by_a_restart(shop, openai, machine):
    first = shop.memory.session(shop.talk(times.DAY).id)
    openai.script += [{"summary": "Wombats."}, FOUND]
    machine.run("daemon", "start")
    eventually(
        lambda: (
            summaries.get_latest(shop.store, first.id)
            and meta.Key("dispatched_at", None).get(shop.store)
        )
    )

    shop.talk(times.DAY)
    machine.run("daemon", "restart")
    prompt(shop, machine, SPANISH)
    assert eventually(shop.rules) == [(RULE, "candidate")]
    assert len(openai.requests) == 2


def test_english_needs_no_provider_that_fails_or_is_not_wanted(shop, openai, machine):
    machine.run("daemon", "start")
    prompt(shop, machine, "Never use tabs.", {"RECALLETTA_LLM_CAPTURE_DISABLED": "true"})
    eventually(shop.rules)
    assert openai.requests == []

    openai.script += [lambda h: h.refuse(429, headers={"Retry-After": 600})]
    prompt(shop, machine, ENGLISH)
    eventually(lambda: len(shop.rules()) == 2)
    prompt(shop, machine, SPANISH)
    prompt(shop, machine, "Always write docstrings.")
    eventually(lambda: len(shop.rules()) == 3)
    assert len(openai.requests) == 1 and len(tasks.select_pending(shop.store)) == 1


def test_busy_loops_do_their_work_and_let_an_idle_daemon_leave(shop, openai, machine):
    for name in ("daemon.idle_secs", "maintenance.interval_seconds", "dispatcher.interval_seconds"):
        config.save(name, 1)
    shop.rule(RULE, "active"), shop.rule(RULE, "active")
    prompt(shop, machine, "Hello")
    eventually(lambda: (RULE, "superseded") in shop.rules())
    eventually(lambda: not machine.daemons())
