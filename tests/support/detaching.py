"""Leaving the agent that started the tests. Below it, no test could play the user."""

import os
import signal
import threading

import psutil

from recalletta import agents
from recalletta.mail import agent_process


def is_below_an_agent():
    return any(
        agent_process.find_nearest(p.pid, agents.AGENTS.values())
        for p in psutil.Process().parents()
    )


def detach():
    """Go on in an orphan, with the same terminal. Returns how it reports its exit status.

    This process waits and exits with that status. If it is killed, the orphan is interrupted.
    """
    (outcome, report), (watched, held) = os.pipe(), os.pipe()
    if child := os.fork():
        os.close(report)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the orphan too
        os.waitpid(child, 0)
        status = os.read(outcome, 1) or b"\1"
        os.read(outcome, 1)  # until it has ended
        os._exit(status[0])
    if os.fork():
        os._exit(0)
    os.close(held)

    def watch():
        os.read(watched, 1)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()
    return lambda status: os.write(report, bytes([status]))
