"""The knowledge base, between the real CLIs."""

import json

from recalletta.agents.claude.notes import parse_file
from tests.agents.real.sandbox import AGENTS
from tests.support import machine
from tests.support.notes import claude_folder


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


def test_what_claude_notes_in_its_own_memory_reaches_codex_and_not_claude_through_us(sandbox):
    sandbox.init("--trust", "--no-monitor")
    machine.git(sandbox.repo, "worktree", "add", "-q", tree := sandbox.home / "tree")
    folder = claude_folder(sandbox.home, sandbox.repo)
    text = "---\nname: db\ndescription: Staging\n---\nThe staging database is quokka-blue\n"
    write = {"name": "Write", "input": {"file_path": str(folder / "db.md"), "content": text}}
    requests = sandbox.turn("claude", "Remember that", cwd=tree, calls=[write])
    assert f"{folder}/" in json.dumps(requests[0])  # Claude itself names that folder
    (note,) = parse_file("db.md", (folder / "db.md").read_text(), 0)
    assert note.sessions == (sandbox.sessions()[0]["session_id"],)

    request = json.dumps(sandbox.turn("codex", "Paint the fence")[0])
    assert "Noted by claude" in request and "quokka-blue" in request
    assert "Noted by" not in json.dumps(
        sandbox.turn("claude", "What colour is the staging database?")
    )
