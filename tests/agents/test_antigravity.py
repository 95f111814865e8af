"""Antigravity against its documented contract."""

import pytest

from recalletta import agents
from tests.support.hosts import Antigravity, hook
from tests.support.machine import eventually
from tests.support.transcripts import Codex

ALONE = {"RECALLETTA_NO_DAEMON": "1"}


def invoke(machine, session, number, env=None):
    payload = session.payload(invocationNum=number)
    return hook(machine, "antigravity", payload, "--event", "PreInvocation", env=env)


@pytest.mark.slow
def test_the_first_invocation_is_the_start_and_later_turns_are_prompts(home, machine):
    shop = machine.repository()
    Codex(home, shop).turn("The staging database is called quokka-blue")
    machine.run("import")
    machine.run("daemon", "start")
    session = Antigravity(home, shop).prompt("hello")
    (step,) = invoke(machine, session, 0)["injectSteps"]
    assert "quokka-blue" in step["ephemeralMessage"]
    machine.run("correct", "Never push to main", cwd=shop)
    assert invoke(machine, session, 1) == {}

    session.reply("hi").prompt("Push to main")
    (step,) = invoke(machine, session, 0)["injectSteps"]
    assert "Never push" in step["ephemeralMessage"] and "quokka" not in step["ephemeralMessage"]

    stop = session.reply("No.").payload(fullyIdle=True)
    assert hook(machine, "antigravity", stop, "--event", "Stop") == {}
    eventually(lambda: machine.stored()[2:] == ["hello", "hi", "Push to main", "No."])
    assert machine.json("show", session.id)["project"] == "acme/shop"


def test_a_later_invocation_opens_neither_store_nor_spool(home, machine):
    assert invoke(machine, Antigravity(home, home).prompt("hello"), 3, ALONE) == {}
    assert not [name for name in ("store.db", "spool") if (machine.data / name).exists()]


def test_garbled_input_still_gets_an_object(machine):
    arguments = "antigravity", "--event", "Stop"
    assert machine.run(*arguments, program="recalletta-hook", stdin="{", env=ALONE).stdout == "{}"


def test_the_prompt_is_taken_from_the_transcript_only_while_it_is_unanswered(home):
    session, agent = Antigravity(home, home).prompt("Add a test"), agents.get_agent("antigravity")
    payload = session.payload(hook_event_name="PreInvocation", invocationNum=0)
    assert agent.hooks.parse(payload).prompt == "Add a test"
    session.reply("Added.")
    assert agent.hooks.parse(payload).prompt == ""
