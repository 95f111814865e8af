"""The plugin for opencode and the extension for pi, in the real programs."""

import json

import pytest

from tests.agents.real.sandbox import PLUGIN_AGENTS, dialogue
from tests.support.machine import eventually, git

SEARCH = {"opencode": "recalletta_search", "pi": "mcp__recalletta__search"}
TRUST_PROJECT = {"opencode": [], "pi": ["--approve"]}


def search(agent):
    return {"name": SEARCH[agent], "input": {"query": "zebrafish", "project": "all"}}


def hook_runs(sandbox, agent):
    rows = (line.split("\t") for line in (sandbox.data / "hooks.log").read_text().splitlines())
    return [row[2] for row in rows if row[1] == agent]


@pytest.mark.parametrize("agent", PLUGIN_AGENTS)
def test_a_turn_gets_context_can_search_and_is_captured(sandbox, plugins, agent):
    elsewhere = sandbox.repository("other")
    sandbox.turn("claude", "The zebrafish exporter listens on port 7431.", cwd=elsewhere)
    sandbox.init("--no-monitor")
    sandbox.run("daemon", "start")  # a plugin gives a hook only 3 s
    sandbox.run("correct", "Always name branches after birds", cwd=sandbox.repo)

    run = sandbox.begin(agent, "Lookup", "Found.", calls=[search(agent)], approvals=True)
    first, last = map(json.dumps, run.finish())
    assert first.count("after birds") == last.count("after birds") == 1
    assert "7431" not in first and "7431" in last
    assert "recalletta-recall" in first  # the skill
    assert hook_runs(sandbox, agent) == ["start", "prompt", "turn-end", "end"]

    def captured():
        return [dialogue(s) for s in sandbox.captured() if s["agent"] == agent]

    eventually(lambda: captured() == [["Lookup", "Found."]])
    assert "after birds" not in json.dumps(sandbox.captured())


@pytest.mark.parametrize("agent", PLUGIN_AGENTS)
def test_project_scope_works_and_a_lost_recalletta_stops_nothing(sandbox, plugins, agent):
    sandbox.init("--no-monitor", "--scope", "project", cwd=sandbox.repo)
    sandbox.run("daemon", "start")
    sandbox.run("correct", "Always name branches after birds", cwd=sandbox.repo)
    request = json.dumps(sandbox.turn(agent, "Hello", args=TRUST_PROJECT[agent]))
    assert "after birds" in request and SEARCH[agent] in request

    for line in git(sandbox.repo, "ls-files", "--others").splitlines():
        path = sandbox.repo / line
        text = path.read_bytes().replace(b"/bin/recalletta-", b"/gone/recalletta-")
        path.write_bytes(text.replace(b"-packages/recalletta", b"-packages/gone"))
    run = sandbox.begin(agent, "Still there?", "Still here.", args=TRUST_PROJECT[agent])
    assert "after birds" not in json.dumps(run.finish())
    assert "Still here." in run.output() and "ENOENT" not in run.output()
