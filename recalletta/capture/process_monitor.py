"""The process monitor, which records each run of an agent, from its start to its end, as a
"window".
"""

import logging
import os
from collections.abc import Sequence

import psutil

from recalletta import times
from recalletta.agents.base import Agent
from recalletta.model import Json
from recalletta.store import monitor_windows
from recalletta.store.database import Store
from recalletta.store.monitor_windows import Window

# A new process may yet replace itself with an agent, as launchers do; an old one seldom does.
_CHECKS_WHILE_NEW = 3
_POLLS_PER_FULL_SCAN = 60
_MAX_CLOSED_WINDOWS = 200
_SAME_START_MS = 2000

log = logging.getLogger(__name__)


class ProcessMonitor:
    """Polls for running agents, reading only the names, commands and start times of our user's
    processes.
    """

    def __init__(self) -> None:
        """Start with no process seen, and note the clock's offset so that a poll can tell if the
        clock was set.
        """
        self._check_counts: dict[int, int] = {}  # by pid: how often it was found not to be an agent
        self._polls = 0
        self._epoch = times.process_clock_offset()
        self._agents: Sequence[Agent] = ()

    def poll(self, store: Store, agents: Sequence[Agent]) -> list[Window]:
        """Store a window (the record of a run) for each new agent process, and close those whose
        process ended.

        Return the closed windows, including those whose process ended while no monitor was running.
        If the clock was set, the start times of the open windows are shifted with it.
        """
        self._polls += 1
        if agents != self._agents or self._polls % _POLLS_PER_FULL_SCAN == 0:
            self._check_counts = dict.fromkeys(self._check_counts, _CHECKS_WHILE_NEW - 1)
            self._agents = agents
        # Setting the clock moves every start with it.
        if moved := times.process_clock_offset() - self._epoch:
            self._epoch += moved
            monitor_windows.shift_open(store, round(moved * times.SECOND))
        running = self._find_running_agents()
        closed = []
        for pk, window in monitor_windows.list_open(store).items():
            alive = running.get(window.pid)
            if (
                alive
                and alive.agent == window.agent
                and abs(alive.opened_at - window.opened_at) < _SAME_START_MS
            ):
                del running[window.pid]
                continue
            log.info("%s (pid %d) ended", window.agent, window.pid)
            monitor_windows.close(store, pk, times.now(), keep=_MAX_CLOSED_WINDOWS)
            closed.append(window)
        for window in running.values():
            log.info("%s (pid %d) is running", window.agent, window.pid)
            monitor_windows.add(store, window)
        return closed

    def _find_running_agents(self) -> dict[int, Window]:
        """Return a window (the record of a run) for each running agent, by pid, counting a
        launcher's child once.

        The checks of every other process are counted on `self`, and after a few it is passed over.
        """
        found: dict[int, tuple[Window, int]] = {}
        counts = {}
        for pid in psutil.pids():
            count = self._check_counts.get(pid, 0)
            if count < _CHECKS_WHILE_NEW and (identified := self._identify_process(pid)):
                found[pid] = identified
            else:
                counts[pid] = count + 1
        self._check_counts = counts
        # A launcher and the process that it starts are one run of the agent.
        return {
            pid: window
            for pid, (window, parent) in found.items()
            if parent not in found or found[parent][0].agent != window.agent
        }

    def _identify_process(self, pid: int) -> tuple[Window, int] | None:
        """Return a window and the parent's pid if a process is one of this user's agents, else None."""
        try:
            process = psutil.Process(pid)
            with process.oneshot():
                if os.name == "posix" and process.uids().real != os.getuid():
                    return None
                name, command = process.name(), process.cmdline()
                agent = next((a for a in self._agents if a.process.matches(name, command)), None)
                if agent and process.status() != psutil.STATUS_ZOMBIE:
                    started_at = round(process.create_time() * 1000)
                    return Window(agent.name, pid, started_at), process.ppid()
        except (psutil.Error, OSError):
            pass
        return None


def list_windows(store: Store, recent: int) -> list[Json]:
    """Return the recorded runs of agents as JSON, newest first: the open ones, and the `recent`
    last closed.
    """
    return [
        {
            "agent": window.agent,
            "pid": window.pid,
            "opened_at": times.to_iso(window.opened_at),
            "closed_at": closed_at and times.to_iso(closed_at),
        }
        for window, closed_at in monitor_windows.list_recent(store, recent)
    ]
