"""The agent's process behind a hook, a relay or a command. No process's environment is read."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import psutil
from msgspec import Struct

from recalletta import times
from recalletta.agents.base import Agent

_MOST_ANCESTORS = 12
_SAME_START_SECONDS = 2.0


class Host(Struct, frozen=True):
    agent: str
    pid: int
    started: float
    namespace: str  # in which the pid means this process

    def is_same(self, other: "Host") -> bool:
        is_alike = (self.pid, self.namespace) == (other.pid, other.namespace)
        return is_alike and abs(self.started - other.started) < _SAME_START_SECONDS

    def is_alive(self) -> bool | None:
        """None if there is no telling from here, as inside an agent's sandbox."""
        if self.namespace != _namespace():
            return None
        try:
            process = psutil.Process(self.pid)
            is_it = abs(_started(process) - self.started) < _SAME_START_SECONDS
            return is_it and process.status() != psutil.STATUS_ZOMBIE
        except (psutil.Error, OSError):
            return False

    def folder(self) -> str | None:
        """Its working folder, or None if that cannot be read."""
        with suppress(psutil.Error, OSError):
            return psutil.Process(self.pid).cwd()
        return None

    def command(self) -> list[str]:
        """Its command line, beginning with the whole path of its program; empty if it is gone."""
        with suppress(psutil.Error, OSError):
            if self.is_alive():
                process = psutil.Process(self.pid)
                return [process.exe(), *process.cmdline()[1:]]
        return []


def above(pid: int, agents: Iterable[Agent]) -> Host | None:
    """The nearest of these agents among a process and its ancestors."""
    wanted = list(agents)
    with suppress(psutil.Error, OSError, ValueError, OverflowError):
        for _ in range(_MOST_ANCESTORS):
            if pid <= 0:
                break
            process = psutil.Process(pid)
            with process.oneshot():
                name, command = process.name(), process.cmdline()
                if agent := next((a for a in wanted if a.process.matches(name, command)), None):
                    return Host(agent.name, pid, _started(process), _namespace())
                pid = process.ppid()
    return None


def _started(process: psutil.Process) -> float:
    return process.create_time() - times.process_epoch()


@cache
def _namespace() -> str:
    try:
        return os.readlink("/proc/self/ns/pid")
    except OSError:
        return ""
