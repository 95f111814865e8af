"""The knowledge base, between the real CLIs."""

import json

from tests.agents.real.sandbox import AGENTS
from tests.support import machine


def test_a_note_that_one_agent_writes_reaches_every_agent_marked_as_an_agents(sandbox):
    sandbox.init("--trust", "--no-monitor")
    note = {"path": "db", "text": "The staging database is quokka-blue"}
    write = {"name": "mcp__recalletta__write_entry", "input": note}
    add = f"{machine.BIN / 'recalletta'} kb add shell numbat"
    sandbox.turn("claude", "Note it down", tools=True, shell=add, calls=[write])
    listed = sandbox.json("kb", "list", cwd=sandbox.repo)
    assert [(e["path"], e["author"]) for e in listed] == [("db.md", "agent"), ("shell.md", "agent")]

    sandbox.run("pin", "db", cwd=sandbox.repo)
    for agent in AGENTS:
        request = json.dumps(sandbox.turn(agent, "Paint the fence")[0], ensure_ascii=False)
        assert "pinned · written by an agent" in request and f"| {note['text']}" in request
