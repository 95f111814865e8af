"""Without `init`, the hooks that follow a registration of the MCP server with Claude Code."""

import json
import subprocess

import pytest

from tests.agents.real.conftest import CLIS
from tests.support.machine import BIN, eventually, git

SERVER = str(BIN / "recalletta-mcp")
SEARCH = {"name": "mcp__recalletta__search", "input": {"query": "zebrafish"}}


@pytest.mark.parametrize("scope", ["local", "project", "user"])
def test_hooks_follow_the_scope_of_the_registration(sandbox, scope):
    other = sandbox.repository("other")
    (folder := sandbox.repo / "api").mkdir()
    sandbox.turn("claude", "Elsewhere, before.", cwd=other)
    add = [CLIS / "bin/claude", "mcp", "add", "--scope", scope, "recalletta", "--", SERVER]
    subprocess.run(add, cwd=sandbox.repo, env=sandbox.environment(), check=True)
    status = git(sandbox.repo, "status", "--porcelain")

    sandbox.turn("claude", "The first start.", calls=[SEARCH], cwd=folder)
    sandbox.turn("claude", "Elsewhere, afterwards.", cwd=other)
    sandbox.run("daemon", "restart")  # which catches up on every agent that has hooks everywhere
    requests = sandbox.turn("claude", "In the project.")
    eventually(lambda: "In the project." in sandbox.stored())

    assert "<recalletta>" in json.dumps(requests)
    assert ("Elsewhere, afterwards." in sandbox.stored()) == (scope == "user")
    assert "Elsewhere, before." not in sandbox.stored()
    assert git(sandbox.repo, "status", "--porcelain") == status


def test_a_server_from_the_command_line_installs_nothing_and_doctor_says_so(sandbox):
    servers = json.dumps({"mcpServers": {"recalletta": {"command": SERVER}}})
    sandbox.turn("claude", "Look it up.", calls=[SEARCH], args=[f"--mcp-config={servers}"])
    assert not [*sandbox.home.glob("**/.claude/settings*.json")]
    notes = sandbox.json("doctor", code=1)["notes"]
    assert any("installed no hooks" in note["problem"] for note in notes)
    assert sandbox.stored() == []
