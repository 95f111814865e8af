"""Finds the agent's process behind a hook, a relay or a command. No process's environment is read."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import psutil
from msgspec import Struct

from recalletta import times
from recalletta.agents.base import Agent

_MAX_ANCESTORS = 12
_SAME_START_SECONDS = 2.0


class AgentProcess(Struct, frozen=True):
    """An agent's process. Its start time tells it from a later process with the same pid."""

    agent: str
    pid: int
    started: float
    namespace: str  # in which the pid means this process

    def is_same(self, other: "AgentProcess") -> bool:
        """Return whether the two records describe the same process."""
        is_alike = (self.pid, self.namespace) == (other.pid, other.namespace)
        return is_alike and abs(self.started - other.started) < _SAME_START_SECONDS

    def is_alive(self) -> bool | None:
        """Return whether the process still runs, or None if it is in another pid namespace."""
        if self.namespace != _read_pid_namespace():
            return None
        try:
            process = psutil.Process(self.pid)
            is_same = abs(_read_start_time(process) - self.started) < _SAME_START_SECONDS
            return is_same and process.status() != psutil.STATUS_ZOMBIE
        except (psutil.Error, OSError):
            return False

    def read_cwd(self) -> str | None:
        """Return the process's working folder, or None if that cannot be read."""
        with suppress(psutil.Error, OSError):
            return psutil.Process(self.pid).cwd()
        return None

    def read_command(self) -> list[str]:
        """Return the command line with the program's full path, or [] if the process is gone."""
        with suppress(psutil.Error, OSError):
            if self.is_alive():
                process = psutil.Process(self.pid)
                return [process.exe(), *process.cmdline()[1:]]
        return []


def find_nearest(pid: int, agents: Iterable[Agent]) -> AgentProcess | None:
    """Return the nearest of these agents' processes among a pid and its ancestors, or None."""
    wanted = list(agents)
    with suppress(psutil.Error, OSError, ValueError, OverflowError):
        for _ in range(_MAX_ANCESTORS):
            if pid <= 0:
                break
            process = psutil.Process(pid)
            with process.oneshot():
                name, command = process.name(), process.cmdline()
                if agent := next((a for a in wanted if a.process.matches(name, command)), None):
                    return AgentProcess(
                        agent.name, pid, _read_start_time(process), _read_pid_namespace()
                    )
                pid = process.ppid()
    return None


def _read_start_time(process: psutil.Process) -> float:
    """Return a process's start time in seconds, in a form that setting the clock does not change."""
    return process.create_time() - times.process_clock_offset()


@cache
def _read_pid_namespace() -> str:
    """Return the name of this process's pid namespace, or "" where the system has none."""
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""
