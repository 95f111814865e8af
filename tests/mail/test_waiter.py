import signal
import time

import pytest

from tests.mail.live import left_behind
from tests.support.machine import eventually

pytestmark = pytest.mark.slow

ALONE = {"RECALLETTA_NO_DAEMON": "1"}
QUIET = (0, "", "")


def states(machine):
    return [message["state"] for message in machine.json("inbox")]


def is_asleep(process):
    """Return whether a process has no child, and all but never wakes, over half a second."""
    before = process.num_ctx_switches().voluntary
    time.sleep(0.5)
    wake_ups = process.num_ctx_switches().voluntary - before
    return wake_ups < 3 and process.status() == "sleeping" and not process.children()


@pytest.mark.parametrize("env", [None, ALONE])
def test_an_idle_session_is_woken_with_its_mail(machine, live, env):
    session = live(env=env)
    waiter = session.sleep()
    machine.run("send", session.id[:8], "the API changed, rebase", env=env)
    text = waiter.mail()
    assert "not from the user" in text and "> the API changed, rebase\n" in text
    assert states(machine) == ["delivered"]
    assert bool(machine.daemons()) == (env is None)
    assert [event["event"] for event in machine.json("hook", "stats")["events"]] == ["start"]


def test_mail_for_a_working_session_waits_for_the_end_of_its_turn(machine, live):
    session = live()
    session.fire("prompt", prompt="work")
    waiter = session.sleep()
    machine.run("send", session.id, "later")
    assert states(machine) == ["waiting"] and not waiter.is_done()
    session.fire("turn-end")
    assert "> later" in waiter.mail()


def test_a_waiter_is_small_and_still_and_outlives_the_daemon(machine, live):
    session = live()
    waiter = session.sleep()
    (process,) = session.waiters()
    eventually(lambda: is_asleep(process))
    machine.kill_daemon()
    eventually(lambda: is_asleep(process))
    assert process.memory_info().rss < 30 * 2**20
    assert not machine.daemons()
    machine.run("send", session.id, "still there?")
    assert "> still there?" in waiter.mail()


def test_a_waiter_ends_quietly_when_it_is_no_longer_wanted(machine, live):
    session = live()
    first = session.sleep()
    second = session.sleep()
    assert first.result() == QUIET and len(session.waiters()) == 1
    session.fire("prompt", prompt="go on")
    assert second.result() == QUIET
    session.fire("turn-end")
    third = session.sleep()
    session.waiters()[0].send_signal(signal.SIGTERM)
    assert third.result() == QUIET
    fourth = session.sleep()
    session.fire("end")
    assert fourth.result() == QUIET


def test_a_killed_agent_shows_as_ended_and_takes_its_waiter_along(machine, live):
    session = live()
    session.sleep()
    session.kill()
    machine.kill_daemon()
    eventually(lambda: not left_behind(machine))
    assert [shown["state"] for shown in machine.json("sessions")] == ["ended"]
    assert "waits until it is resumed" in machine.run("send", session.id, "hello").stdout


def test_a_run_that_would_wait_for_its_waiter_gets_none(machine, live):
    assert live("claude", "-p").wait().result() == QUIET
    assert live(env={"CLAUDE_CODE_ENTRYPOINT": "sdk-ts"}).wait().result() == QUIET
    assert live("gemini").wait().result() == QUIET
    assert live(env={"RECALLETTA_MESSAGES_ENABLED": "0"}).wait().result() == QUIET
    session = live()
    assert session.wait(agent_id="a1").result() == QUIET
    for words in (["claude"], ["nobody"], []):
        assert session.run("recalletta-hook", *words, "--wait", stdin="{oops").result() == QUIET
