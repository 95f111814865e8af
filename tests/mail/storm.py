"""Many messages among many sessions, with real hooks, waiters and relays, and a daemon that dies."""

import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import psutil

from tests.mail.live import Live, left_behind
from tests.mcp.agent import Agent
from tests.support.machine import eventually

_NOTE = re.compile(r"^> note (\d+) from (\d+)$", re.MULTILINE)


def live_on(session, heard, is_over):
    """Sleep until woken, then take a turn. Now and then the user types, as one would."""
    while not is_over.is_set():
        if session.agent.waking.by_waiter:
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


def weather(machine, *, count, messages, kills, seed):
    """Asserts that none is lost or overtaken and no process is left. Returns how many repeated."""
    chance, shop = random.Random(seed), machine.repository()
    machine.run("daemon", "start")
    machine.has_deadline = True
    kinds = ["claude", "pi", "opencode", "claude", "gemini"]
    sessions = [Live(machine, shop, kinds[number % len(kinds)]) for number in range(count)]
    routes = [tuple(chance.sample(range(count), 2)) for _ in range(messages)]
    fatal = {note: chance.random() / 50 for note in chance.sample(range(messages), kills)}
    for session in sessions:
        eventually(partial(session.fire, "start"))  # a busy machine may miss a deadline
    heard, is_over = [[] for _ in sessions], threading.Event()

    def kill():
        for daemon in machine.daemons():
            with suppress(psutil.Error):
                daemon.kill()

    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(count + 1))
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
        eventually(lambda: len({pair for got in heard for pair in got}) == messages, 120)
        is_over.set()
        for life in lives:
            life.result()

    for receiver, got in enumerate(heard):
        wanted = [(str(note), str(by)) for note, (by, to) in enumerate(routes) if to == receiver]
        assert list(dict.fromkeys(got)) == wanted
    assert (machine.data / "daemon.log").read_text().count("started") > max(kills // 2, 1)

    sessions[0].sleep()
    for session in sessions:
        session.kill()
    machine.run("daemon", "stop")
    eventually(lambda: not left_behind(machine))
    return sum(map(len, heard)) - messages
