"""Messages between real agents, in their real terminals."""

import json
import time
from functools import partial

import psutil
import pytest

from tests.agents.real.runs import PATIENCE
from tests.support.machine import eventually

NEWS = "The quokka API changed, so always rebase first."


def states(sandbox):
    return {shown["agent"]: shown["state"] for shown in sandbox.json("sessions")}


def waiters():
    return [p for p in psutil.process_iter(["cmdline"]) if "--wait" in (p.info["cmdline"] or ())]


def idle(sandbox, agent, **options):
    terminal = sandbox.begin(agent, "Say hello.", "All quiet.", tui=True, **options)
    terminal.wait_for("All quiet.")
    eventually(lambda: states(sandbox).get(agent) == "idle", PATIENCE)
    return terminal


def mentions(terminal):
    """How often the message is in each model request that has it."""
    return [count for body in terminal.requests() if (count := json.dumps(body).count(NEWS))]


def test_codex_wakes_idle_sessions_over_mcp_and_each_hears_it_once(sandbox, tmux, plugins):
    sandbox.init("--no-monitor", "--trust")
    terminals = {agent: idle(sandbox, agent) for agent in ("claude", "opencode", "pi")}
    arguments = json.dumps({"project": ".", "text": NEWS})
    script = f"text(await tools.mcp__recalletta__send_message({arguments}))"
    calls = [{"name": "exec", "input": script}]
    sandbox.begin("codex", "Tell them.", calls=calls, tui=True, args=["--no-daemon"])
    for terminal in terminals.values():
        eventually(partial(mentions, terminal), PATIENCE)
    eventually(lambda: set(states(sandbox).values()) == {"idle"}, PATIENCE)

    ids = {shown["agent"]: shown["id"] for shown in sandbox.json("sessions")}
    sent = sandbox.json("inbox", ids["codex"], "--sent")
    assert {(m["to"], m["state"]) for m in sent} == {(ids[a], "delivered") for a in terminals}
    for agent, terminal in terminals.items():
        assert mentions(terminal) == [1]
        request = json.dumps(terminal.requests()[-1])
        assert f"From codex session {ids['codex'][:8]}" in request
        assert f"between sessions: {ids[agent][:8]}" in request
    prompts = [m for s in sandbox.captured() for m in s["messages"] if m["type"] == "prompt"]
    assert prompts and not any(NEWS in prompt["text"] for prompt in prompts)
    assert sandbox.json("list") == []

    for terminal in terminals.values():
        terminal.close()
    eventually(lambda: all(states(sandbox)[agent] == "ended" for agent in terminals))
    eventually(lambda: not waiters())


@pytest.mark.parametrize("is_reachable", [True, False])
def test_an_idle_codex_is_woken_if_it_runs_on_its_daemon(sandbox, tmux, is_reachable):
    sandbox.init("--no-monitor", "--trust")
    codex = idle(sandbox, "codex", args=[] if is_reachable else ["--no-daemon"])
    sandbox.run("send", "-r", sandbox.repo, NEWS)
    if not is_reachable:
        time.sleep(2)
        assert [message["state"] for message in sandbox.json("inbox")] == ["waiting"]
        codex.enter("Anything new?")
    codex.wait_for("All quiet.", times=2)
    assert mentions(codex) == [1]
    eventually(lambda: [message["state"] for message in sandbox.json("inbox")] == ["delivered"])
    eventually(lambda: sandbox.stored().count("All quiet.") == 2)
    assert not any(NEWS in text for text in sandbox.stored()) and sandbox.json("list") == []


def test_claude_is_woken_after_an_interrupt_and_never_kept_alive_when_headless(sandbox, tmux):
    sandbox.init("--no-monitor")
    sandbox.turn("claude", "Say hello.")
    assert states(sandbox) == {"claude": "ended"} and not waiters()

    claude = sandbox.begin("claude", "Think hard.", tui=True, gated=True)
    claude.wait_until_asking()
    sandbox.run("send", "-r", sandbox.repo, NEWS)
    assert sandbox.json("sessions")[0]["state"] == "working"
    claude.press("Escape")
    eventually(lambda: mentions(claude), PATIENCE)
    assert mentions(claude) == [1]
