"""What a real CLI says reaches the store and the service, by itself and exactly once."""

import json

import pytest

from tests.agents.real.sandbox import AGENTS
from tests.support.machine import eventually, git

PROMPT, REPLY = "Fix the quokka module", "The module is fixed."
OFF = {"poll_seconds": 0, "watch_files": False, "rescan_seconds": 0}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_turn_with_tool_calls_reaches_the_service_and_start(sandbox, agent):
    sandbox.connect()
    sandbox.monitor()
    run = sandbox.begin(agent, PROMPT, REPLY, tools=True, shell="echo $((6 * 7))nd", gated=True)
    run.wait_until_asking()
    assert eventually(sandbox.windows) == [(agent, True)]
    assert PROMPT in json.dumps(run.finish()[0])

    (session,) = sandbox.expect([PROMPT, REPLY], word="quokka")
    assert (session["agent"], session["cwd"]) == (agent, str(sandbox.repo))
    assert (session["project"], session["branch"]) == ("acme/shop", "main")
    assert session["commit"] == git(sandbox.repo, "rev-parse", "HEAD")
    assert "NOTES.txt" in session["files"]
    messages = session["messages"]
    assert [m["type"] for m in messages].count("call") == 2
    assert [m["type"] for m in messages if "42nd" in m["text"]] == ["output"]

    eventually(lambda: (agent, True) not in sandbox.windows())
    assert sandbox.windows() == [(agent, False)]


@pytest.mark.parametrize("agent", ["codex", "claude", "pi"])
def test_a_resume_adds_to_its_session_and_a_fork_repeats_nothing(sandbox, agent):
    sandbox.connect()
    sandbox.monitor(agent)
    first, second = [PROMPT, REPLY], ["Now test the wombat", "Tested."]
    forked = ["Try a numbat instead", "Tried."]
    sandbox.turn(agent, *first)
    (original,) = sandbox.expect(first, word="quokka")

    sandbox.turn(agent, *second, resume=original["session_id"])
    sandbox.expect(first + second, word="wombat")

    sandbox.turn(agent, *forked, resume=original["session_id"], fork=True)
    _, fork = sandbox.expect(first + second, forked, word="numbat")
    assert (fork["relation"], fork["parent"]) == ("fork", original["id"])
    assert [message["text"] for message in fork["inherited"]] == first + second


def test_the_end_of_a_process_alone_captures(sandbox):
    sandbox.connect()
    sandbox.monitor(**OFF | {"poll_seconds": 2})
    run = sandbox.begin("codex", PROMPT, REPLY, gated=True)
    sandbox.wait_until_written("codex", PROMPT)
    eventually(sandbox.windows)
    assert sandbox.sessions() == []

    run.finish()
    sandbox.expect([PROMPT, REPLY], word="quokka")


@pytest.mark.parametrize(
    ("agent", "trigger"),
    [
        ("claude", {"watch_files": True}),
        ("codex", {"rescan_seconds": 2}),
        ("opencode", {"watch_files": True}),
    ],
    ids=["file events", "rescans", "a database's log"],
)
def test_one_trigger_alone_captures_while_the_agent_runs(sandbox, agent, trigger):
    sandbox.connect()
    sandbox.monitor(agent, **OFF | trigger)
    run = sandbox.begin(agent, PROMPT, REPLY, gated=True)
    run.wait_until_asking()
    sandbox.wait_until_written(agent, PROMPT)
    sandbox.expect([PROMPT], word="quokka")

    run.finish()
    sandbox.expect([PROMPT, REPLY], word="quokka")
    assert sandbox.windows() == []
