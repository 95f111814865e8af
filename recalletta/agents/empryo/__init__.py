"""Empryo: its process, home folder and command line."""

import os
from collections.abc import Sequence
from pathlib import Path

from recalletta.agents.base import Agent
from recalletta.agents.process import Process, runs_program

SESSIONS_FOLDER = os.path.join(".empryo", "sessions")  # in each project


class EmpryoProcess(Process):
    """A running Empryo."""

    headless_flags = ("--headless",)

    def matches(self, name: str, command: Sequence[str]) -> bool:
        """Return whether a process is `empryo`."""
        return runs_program("empryo", name, command)


class Empryo(Agent):
    """Empryo."""

    name = "empryo"
    runs_hooks_of = ("claude", "codex")
    process = EmpryoProcess()


def find_home() -> Path:
    """Return the folder of Empryo's settings."""
    return Path.home() / ".empryo"
