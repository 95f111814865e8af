"""Whatever dies or stays, each message arrives exactly once, and soon after the recovery."""

import signal

import psutil
import pytest

from tests.agents.real.sandbox import AGENTS
from tests.support.machine import eventually

PROMPT, REPLY = "Fix the quokka module", "The module is fixed."


@pytest.mark.parametrize("agent", AGENTS)
def test_an_agent_killed_mid_turn_leaves_its_prompt_and_can_be_resumed(sandbox, agent):
    sandbox.connect()
    sandbox.monitor()
    run = sandbox.begin(agent, PROMPT, REPLY, tools=True, gated=True)
    run.wait_until_asking()
    sandbox.wait_until_written(agent, PROMPT)
    assert run.kill() == 128 + signal.SIGKILL

    (session,) = sandbox.expect([PROMPT], word="quokka")
    eventually(lambda: (agent, True) not in sandbox.windows())

    # A CLI may fill the gap with a stock reply, which no model gave.
    sandbox.turn(agent, "Go on with the wombat", REPLY, resume=session["session_id"])
    sandbox.expect([PROMPT, "Go on with the wombat", REPLY], word="wombat")


def test_the_codex_tui_is_captured_although_its_daemon_never_exits(sandbox, tmux):
    sandbox.connect()
    sandbox.monitor()
    terminal = sandbox.begin("codex", PROMPT, REPLY, tools=True, tui=True)
    terminal.wait_for(REPLY)
    sandbox.expect([PROMPT, REPLY], word="quokka")

    terminal.enter("Now test the wombat")
    terminal.wait_for(REPLY, times=2)
    terminal.quit()
    sandbox.expect([PROMPT, REPLY, "Now test the wombat", REPLY], word="wombat")
    commands = [process.info["cmdline"] or () for process in psutil.process_iter(["cmdline"])]
    assert any("--managed-daemon" in command for command in commands)


def test_a_killed_monitor_catches_up_when_it_is_started_again(sandbox):
    sandbox.connect()
    sandbox.monitor()
    run = sandbox.begin("codex", PROMPT, REPLY, tools=True, gated=True)
    run.wait_until_asking()
    eventually(lambda: sandbox.uploaded() and sandbox.windows())
    assert len(sandbox.daemons()) == 1
    sandbox.kill_daemon()

    run.finish()
    unseen = ["Now test the wombat", "Tested."]
    sandbox.turn("claude", *unseen)
    assert REPLY not in sandbox.stored()

    sandbox.monitor()
    sandbox.expect([PROMPT, REPLY], unseen, word="wombat")
    eventually(lambda: sandbox.windows() == [("codex", False)])


def test_a_turn_taken_while_the_service_is_down_arrives_when_it_is_back(sandbox):
    sandbox.connect()
    sandbox.monitor()
    sandbox.service.kill()
    sandbox.turn("claude", PROMPT, REPLY, tools=True)
    eventually(lambda: REPLY in sandbox.stored() and sandbox.json("status")["service"]["error"])

    sandbox.service.start()
    sandbox.expect([PROMPT, REPLY], word="quokka")
    eventually(lambda: not any(sandbox.json("status")["queue"].values()))
