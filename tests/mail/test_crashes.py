"""1,000 messages among 20 sessions, with real hooks, waiters and relays, and a daemon that dies."""

import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil

from tests.mail.live import left_behind
from tests.mcp.agent import Agent
from tests.support.machine import eventually

SESSIONS, MESSAGES, KILLS = 20, 1000, 6
_NOTE = re.compile(r"^> note (\d+) from (\d+)$", re.MULTILINE)


def live_on(session, heard, is_over):
    """Sleep until woken, then take a turn. Now and then the user types, as one would."""
    while not is_over.is_set():
        if session.agent.is_woken_by_waiter:
            waiter, typed_at = session.wait(), time.monotonic() + 8
            while not (waiter.is_done() or is_over.wait(0.2) or time.monotonic() > typed_at):
                pass
            while not waiter.is_done():
                with suppress(psutil.Error):
                    for process in session.waiters():
                        process.terminate()
                time.sleep(0.05)
            if waiter.result()[0] == 2:
                heard += _NOTE.findall(waiter.mail())
        heard += _NOTE.findall(session.fire("prompt", prompt="go on"))
        is_over.wait(2)
        session.fire("turn-end")


def test_no_message_is_lost_or_overtaken_and_no_process_is_left(machine, shop, live):
    chance = random.Random(6)
    kinds = ["claude", "pi", "opencode", "claude", "gemini"]
    sessions = [live(kinds[number % len(kinds)]) for number in range(SESSIONS)]
    routes = [tuple(chance.sample(range(SESSIONS), 2)) for _ in range(MESSAGES)]
    fatal = {note: chance.random() / 50 for note in chance.sample(range(MESSAGES), KILLS)}
    heard, is_over = [[] for _ in sessions], threading.Event()

    def kill():
        for daemon in machine.daemons():
            with suppress(psutil.Error):
                daemon.kill()

    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(SESSIONS + 1))
        stack.callback(is_over.set)
        relay = stack.enter_context(Agent(machine, cwd=shop)).greet()
        lives = [pool.submit(live_on, *pair, is_over) for pair in zip(sessions, heard, strict=True)]
        for note, (sender, receiver) in enumerate(routes):
            if note in fatal:
                threading.Timer(fatal[note], kill).start()
            ends = {"own_id": sessions[sender].id, "to": sessions[receiver].id}
            arguments = ends | {"text": f"note {note} from {sender}"}
            answer = relay.ask("tools/call", name="send_message", arguments=arguments)
            assert not answer["result"].get("isError"), answer
        eventually(lambda: len({pair for got in heard for pair in got}) == MESSAGES, 120)
        is_over.set()
        for life in lives:
            life.result()

    for receiver, got in enumerate(heard):
        wanted = [(str(note), str(by)) for note, (by, to) in enumerate(routes) if to == receiver]
        assert list(dict.fromkeys(got)) == wanted
    starts = (machine.data / "daemon.log").read_text().count("started")
    print(f"{starts} daemons, {sum(map(len, heard)) - MESSAGES} repeats")
    assert starts > KILLS // 2

    sessions[0].sleep()
    for session in sessions:
        session.kill()
    machine.run("daemon", "stop")
    eventually(lambda: not left_behind(machine))
