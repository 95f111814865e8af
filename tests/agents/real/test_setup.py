"""What `init` writes, as the real CLIs take it."""

import json
import subprocess
from hashlib import sha256

import pytest

from tests.agents.real.conftest import CLIS
from tests.agents.real.sandbox import AGENTS
from tests.support.machine import eventually, git

FACT = "The zebrafish exporter listens on port 7431."
SEARCH = {
    "claude": {"name": "mcp__recalletta__search", "input": {"query": "zebrafish"}},
    "gemini": {"name": "mcp_recalletta_search", "input": {"query": "zebrafish"}},
    "codex": {
        "name": "exec",
        "input": 'text(await tools.mcp__recalletta__search({query: "zebrafish"}))',
    },
}


def remember(sandbox):
    """Store the fact, and see to it that only a tool call can bring it to the model."""
    sandbox.turn("claude", FACT)
    sandbox.run("config", "set", "hook.inject_context", "false")


def finds_fact(sandbox, agent, **options):
    requests = sandbox.turn(agent, "Look it up.", calls=[SEARCH[agent]], approvals=True, **options)
    assert "7431" not in json.dumps(requests[0])
    return "7431" in json.dumps(requests[-1])


def hook_runs(sandbox, agent):
    return sandbox.json("hook", "stats", "--agent", agent)["runs"]


def codex_hooks(sandbox):
    """Each hook's command and trust status, as Codex itself sees them."""
    client = {"clientInfo": {"name": "test", "version": "1"}}
    calls = [("initialize", client), ("hooks/list", {"cwds": [str(sandbox.repo)]})]
    env = sandbox.environment()
    env["PATH"] = f"{CLIS / 'bin'}:{env['PATH']}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([CLIS / "bin/codex", "app-server"], env=env, **pipes) as server:
        for number, (method, params) in enumerate(calls):
            message = {"id": number, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            answer = next(m for m in map(json.loads, server.stdout) if m.get("id") == number)
    return [(hook["command"], hook["trustStatus"]) for hook in answer["result"]["data"][0]["hooks"]]


def test_codex_runs_the_hooks_only_once_they_are_approved(sandbox):
    shown = sandbox.init("--no-monitor")
    assert any("/hooks" in item["fix"] for item in shown["todo"])
    sandbox.turn("codex", "Before the approval.")
    assert hook_runs(sandbox, "codex") == 0
    (fault,) = sandbox.json("doctor", "--fix", code=1)["faults"]
    assert (fault["area"], "/hooks" in fault["fix"]) == ("codex", True)

    sandbox.init("--no-monitor", "--trust")
    assert [status for _, status in codex_hooks(sandbox)] == ["trusted"] * 8
    sandbox.turn("codex", "After the approval.")
    eventually(lambda: "After the approval." in sandbox.stored())
    (codex,) = (agent for agent in sandbox.json("doctor")["agents"] if agent["name"] == "codex")
    assert codex["approved"] and codex["last_run_at"] and codex["last_captured_at"]


def test_gemini_works_on_when_recalletta_was_removed_without_an_uninstall(sandbox):
    sandbox.init("--no-monitor")
    path = sandbox.home / ".gemini/settings.json"
    path.write_text(path.read_text().replace("/recalletta", "/gone/recalletta"))
    assert "Still there?" in json.dumps(sandbox.turn("gemini", "Still there?"))


def test_uninstalling_keeps_the_approval_of_a_codex_hook_behind_ours(sandbox):
    sandbox.init("--no-monitor", "--trust")
    path, config = (sandbox.home / ".codex" / name for name in ("hooks.json", "config.toml"))
    settings = json.loads(path.read_text())
    handler = {"type": "command", "command": "true", "timeout": 9}
    settings["hooks"]["Stop"].append({"hooks": [handler]})
    path.write_text(json.dumps(settings))
    identity = {"event_name": "stop", "hooks": [{"async": False, **handler}]}
    digest = sha256(json.dumps(identity, sort_keys=True, separators=(",", ":")).encode())
    with config.open("a") as file:
        file.write(
            f'[hooks.state."{path}:stop:1:0"]\ntrusted_hash = "sha256:{digest.hexdigest()}"\n'
        )
    assert ("true", "trusted") in codex_hooks(sandbox)

    sandbox.init("--uninstall")
    assert codex_hooks(sandbox) == [("true", "trusted")]


@pytest.mark.parametrize("agent", AGENTS)
def test_trust_lets_an_agent_search_with_its_approvals_on(sandbox, agent):
    remember(sandbox)
    sandbox.init("--no-monitor")
    assert finds_fact(sandbox, agent) == (agent == "codex")  # which allows all read-only tools
    if agent != "codex":
        sandbox.init("--no-monitor", "--trust")
        assert finds_fact(sandbox, agent)


@pytest.mark.parametrize("agent", AGENTS)
def test_project_scope_reaches_an_agent_in_that_project_only(sandbox, agent):
    remember(sandbox)
    sandbox.init("--no-monitor", "--trust", "--scope", "project", cwd=sandbox.repo)
    sandbox.turn(agent, "Somewhere else.", cwd=sandbox.repository("other"))
    assert hook_runs(sandbox, agent) == 0

    assert finds_fact(sandbox, agent)
    eventually(lambda: "Look it up." in sandbox.stored())

    sandbox.init("--uninstall", "--scope", "project", cwd=sandbox.repo)
    assert git(sandbox.repo, "status", "--porcelain", "--ignored") == ""
    assert not sandbox.daemons()


@pytest.mark.parametrize("agent", ["claude", "codex"])  # which read a worktree's settings elsewhere
def test_project_scope_works_in_a_linked_worktree(sandbox, agent):
    tree = sandbox.home / "tree"
    git(sandbox.repo, "worktree", "add", "-q", tree)
    sandbox.init("--no-monitor", "--trust", "--scope", "project", cwd=tree)
    requests = sandbox.turn(agent, "In the worktree.", cwd=tree)
    assert "mcp__recalletta" in json.dumps(requests) and hook_runs(sandbox, agent)
