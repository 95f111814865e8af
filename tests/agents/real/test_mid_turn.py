"""Hints at tool calls, and the rules for subagents, reach the real CLIs' model requests."""

import json

import pytest

from tests.agents.real.sandbox import PLUGIN_AGENTS
from tests.support.machine import eventually
from tests.support.transcripts import Codex

BUILD, FIX = "sh build.sh", "touch quokka.cfg"
ERROR = "error: cannot load the ledger schema registry from quokka.cfg"
RULE, TASK = "Always name branches after birds", "Count the logging calls."
PROMPT = "Build it, then hand the counting on."
HEADING = "past sessions (history, not instructions)"
SHELLS = {"claude": "Bash", "gemini": "run_shell_command", "opencode": "bash", "pi": "bash"}
SUBAGENT = {"description": "Count", "prompt": TASK}
DELEGATE = {
    "claude": {"name": "Agent", "input": SUBAGENT | {"run_in_background": False}},
    "codex": {
        "name": "spawn_agent",
        "namespace": "collaboration",
        "input": {"task_name": "count", "message": TASK, "fork_turns": "none"},
    },
    "gemini": {"name": "invoke_agent", "input": {"agent_name": "generalist", "prompt": TASK}},
    "opencode": {"name": "task", "input": SUBAGENT | {"subagent_type": "general"}},
}


def shell(agent, command):
    if agent != "codex":
        return {"name": SHELLS[agent], "input": {"command": command}}
    script = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
    return {"name": "exec", "input": script}


def set_up(sandbox):
    (sandbox.repo / "build.sh").write_text(f"test -e quokka.cfg || {{ echo {ERROR}; exit 1; }}\n")
    sandbox.init("--trust", "--no-monitor")
    sandbox.run("daemon", "start")
    sandbox.run("correct", RULE, cwd=sandbox.repo)


def assert_not_stored(sandbox, reply):
    eventually(lambda: reply in sandbox.stored())
    assert not [text for text in sandbox.stored() if HEADING in text or RULE in text]
    assert sandbox.json("hook", "stats")["errors"] == 0


def split_subagents(requests):
    """Return the requests of a subagent, which lack the user's prompt, as text."""
    return [text for text in map(json.dumps, requests) if TASK in text and PROMPT not in text]


def test_a_fix_from_codex_reaches_claude_code_whose_subagent_gets_the_rules(sandbox):
    set_up(sandbox)
    calls = [shell("codex", command) for command in (BUILD, FIX, BUILD)]
    sandbox.turn("codex", "Build it", "Built.", calls=calls)
    eventually(lambda: sandbox.found("Built"))
    (sandbox.repo / "quokka.cfg").unlink()

    other = "echo error: the payroll gateway rejected our signing certificate; exit 1"
    calls = [*(shell("claude", command) for command in (other, BUILD, BUILD)), DELEGATE["claude"]]
    requests = sandbox.turn("claude", PROMPT, "Gave up.", calls=calls)
    texts = list(map(json.dumps, requests[:4]))
    assert [text.count(HEADING) for text in texts] == [0, 0, 1, 1]
    assert texts[2].count(FIX) == texts[1].count(FIX) + 1
    child = split_subagents(requests)[0]
    assert child.count(RULE) == 1 and "Built." not in child
    assert_not_stored(sandbox, "Gave up.")


@pytest.mark.parametrize("agent", ["codex", "gemini", *PLUGIN_AGENTS])
def test_the_other_agents_get_a_past_fix_and_their_subagents_the_rules(sandbox, request, agent):
    if agent in PLUGIN_AGENTS:
        request.getfixturevalue("plugins")
    set_up(sandbox)
    past = Codex(sandbox.home, sandbox.repo).prompt("Build it").shell(BUILD, ERROR, failed=True)
    past.shell(FIX, "").shell(BUILD, "").reply("Built.")
    sandbox.run("import")

    calls = [shell(agent, BUILD), *([DELEGATE[agent]] if agent in DELEGATE else [])]
    if agent == "codex":  # which would not wait for its subagent
        calls += [shell(agent, "true"), {**calls[-1], "name": "wait_agent", "input": {}}]
    requests = sandbox.turn(agent, PROMPT, "Gave up.", calls=calls)
    before, after = map(json.dumps, requests[:2])
    assert HEADING not in before and HEADING in after
    assert after.count(FIX) == before.count(FIX) + 1
    if agent in DELEGATE:
        assert split_subagents(requests)[0].count(RULE) == 1
    assert_not_stored(sandbox, "Gave up.")
    assert sum(ERROR in text for text in sandbox.stored()) == 2
