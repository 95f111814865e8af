"""With no key, a real CLI does the task that needs a model."""

import json

import pytest

from tests.agents.real.sandbox import AGENTS
from tests.support.machine import eventually
from tests.support.maintenance import FOUND, RULE, SPANISH


def call(agent, tool, **arguments):
    if agent == "codex":
        code = f"text(await tools.mcp__recalletta__{tool}({json.dumps(arguments)}))"
        return {"name": "exec", "input": code}
    prefix = {"claude": "mcp__recalletta__", "gemini": "mcp_recalletta_"}[agent]
    return {"name": prefix + tool, "input": arguments}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_spanish_correction_waits_until_an_agent_claims_and_completes_it(sandbox, agent):
    sandbox.init("--trust", "--no-monitor")
    sandbox.turn(agent, SPANISH, "Vale.")
    eventually(lambda: "Vale." in sandbox.stored())
    (task,) = eventually(lambda: sandbox.json("maintenance", "list"))
    assert task["state"] == "pending" and sandbox.json("list") == []

    name = task["id"][:8]
    calls = [
        call(agent, "claim_task"),
        call(agent, "complete_task", id=name, answer=json.dumps(FOUND)),
    ]
    requests = sandbox.turn(agent, "Add a retry", calls=calls)
    assert "Memory backlog: 1 prompt" in json.dumps(requests[0])
    assert f"Task {name}" in json.dumps(requests[-1])
    assert [(rule["text"], rule["status"]) for rule in sandbox.json("list")] == [
        (RULE, "candidate")
    ]
    assert [(t["state"], t["by"]) for t in sandbox.json("maintenance", "list")] == [
        ("done", "agent")
    ]
