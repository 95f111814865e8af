"""With no provider, the agent at work is asked."""

import json

import pytest

from recalletta import config, times
from recalletta.context import backlog_notice, start
from recalletta.maintenance import task_planner
from recalletta.mcp.caller import Caller
from recalletta.mcp.dispatch import ToolDispatcher
from recalletta.mcp.tool_declarations import TOOLS
from tests.support.maintenance import ENGLISH, FOUND, RULE, SPANISH


def call(shop, tool, cwd=None, **arguments):
    answerer = ToolDispatcher(Caller(str(cwd or shop.folder)), shop.memory.index)
    return answerer.call_tool(TOOLS[tool], arguments, {})


def line(shop):
    return backlog_notice.build(shop.store, config.load(), shop.project)


def test_an_agent_claims_a_task_mends_its_answer_and_completes_it_once(shop):
    name = shop.say().id[:8]
    assert "1 prompt" in line(shop)
    claimed = call(shop, "claim_task").text
    assert name in claimed and SPANISH in claimed
    assert line(shop) is None and "No task" in call(shop, "claim_task").text

    assert call(shop, "complete_task", id=name, answer="Use pnpm").failed
    assert "Done." in call(shop, "complete_task", id=name, answer=json.dumps(FOUND)).text
    assert "before" in call(shop, "complete_task", id=name, answer=json.dumps(FOUND)).text
    assert shop.rules() == [(RULE, "candidate")]


def test_an_abandoned_claim_expires(shop):
    shop.say()
    call(shop, "claim_task")
    shop.store.run("UPDATE tasks SET due_at = due_at - ?", times.HOUR)
    assert line(shop) and SPANISH in call(shop, "claim_task").text


@pytest.mark.parametrize("is_repository", [True, False])
def test_another_project_sees_no_task(shop, machine, is_repository):
    name = shop.say().id[:8]
    elsewhere = machine.repository("blog") if is_repository else machine.home
    assert "No task" in call(shop, "claim_task", elsewhere).text
    call(shop, "claim_task")
    assert call(shop, "complete_task", elsewhere, id=name, answer=json.dumps(FOUND)).failed


def test_summaries_can_be_claimed_but_do_not_nag(shop):
    shop.talk(times.DAY)
    task_planner.queue_needed_tasks(shop.store)
    assert line(shop) is None and "wombat" in call(shop, "claim_task").text


def test_a_provider_gets_its_chance_before_the_agent_is_asked(shop, openai):
    shop.say()
    assert line(shop) is None
    shop.store.run("UPDATE tasks SET created_at = created_at - ?", times.HOUR)
    assert line(shop)


def test_an_agent_is_not_asked_about_a_prompt_that_the_extractor_will_read(shop):
    shop.say(ENGLISH)
    assert line(shop) is None
    shop.say(SPANISH)
    assert line(shop).startswith("Memory backlog: 1 prompt")


def test_a_hook_asks_only_an_agent_with_our_tools_and_gives_up_after_three_sessions(shop):
    def is_asked(has_tools=True):
        running = start.RunningSession(has_tools=has_tools, is_unasked=True)
        arguments = shop.store, shop.memory.index, config.load(), str(shop.folder)
        return "Memory backlog" in start.build(*arguments, running=running).text

    shop.say()
    shop.store.run("UPDATE sessions SET started_at = started_at - ?", 2 * times.DAY)
    shop.store.run("UPDATE tasks SET created_at = created_at - ?", times.DAY)
    assert not is_asked(has_tools=False)
    for _ in range(3):
        assert is_asked()
        shop.talk(times.HOUR, turns=1)
    assert not is_asked() and line(shop)
