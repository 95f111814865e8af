"""After `init`, memory travels between the real CLIs by hooks and MCP alone."""

import json

import pytest

from tests.agents.real.sandbox import AGENTS, dialogue
from tests.support import faults
from tests.support.machine import eventually

QUERY = {"query": "staging database"}
SEARCH = {
    "claude": {"name": "mcp__recalletta__search", "input": QUERY},
    "gemini": {"name": "mcp_recalletta_search", "input": QUERY},
    "codex": {
        "name": "exec",
        "input": f"text(await tools.mcp__recalletta__search({json.dumps(QUERY)}))",
    },
}


@pytest.mark.parametrize(
    ("told", "asked"), [("codex", "claude"), ("claude", "gemini"), ("gemini", "codex")]
)
def test_a_fact_told_to_one_agent_reaches_the_next(sandbox, told, asked):
    sandbox.init("--trust", "--no-monitor")
    fact, question = "The staging database is called quokka-blue", "Which staging database is it?"
    sandbox.turn(told, fact, "Noted.")
    eventually(lambda: "Noted." in sandbox.stored())

    requests = sandbox.turn(asked, question, "That one.", calls=[SEARCH[asked]])
    before, after = json.dumps(requests[0]), json.dumps(requests[-1])
    assert "Recent sessions" in before and "quokka-blue" in before
    assert after.count("quokka-blue") > before.count("quokka-blue"), "MCP gave nothing"

    eventually(lambda: "That one." in sandbox.stored())
    first, second = sandbox.captured()
    assert [dialogue(first), dialogue(second)] == [[fact, "Noted."], [question, "That one."]]
    assert [text for text in sandbox.stored() if "quokka" in text or "<recalletta" in text] == [
        fact
    ]
    assert sandbox.json("status")["watching"] == []
    assert sandbox.json("hook", "stats")["errors"] == 0


@pytest.mark.parametrize(
    "fault", [*faults.ANYWHERE, faults.full_disk], ids=lambda fault: fault.__name__
)
def test_every_agent_finishes_its_turn_under_a_fault_and_it_is_captured_later(sandbox, fault):
    sandbox.init("--trust", "--no-monitor")
    sandbox.keep_deadline()
    with fault(sandbox):
        for agent in AGENTS:
            run = sandbox.begin(agent, f"Prompt for {agent}", f"Reply of {agent}")
            run.finish()
            assert f"Reply of {agent}" in run.output()
    sandbox.turn("claude", "Next prompt", "Next reply")
    said = [f"{lead} {agent}" for agent in AGENTS for lead in ("Prompt for", "Reply of")]
    eventually(lambda: sorted(sandbox.stored()) == sorted([*said, "Next prompt", "Next reply"]))
