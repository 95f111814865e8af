"""Antigravity: its process, home folder and command line."""

from collections.abc import Sequence
from pathlib import Path

from recalletta.agents.base import Agent
from recalletta.agents.process import Process, runs_program


class AntigravityProcess(Process):
    """A running Antigravity CLI."""

    shell_variable = "ANTIGRAVITY_AGENT"
    headless_flags = ("-p", "--print", "--prompt")

    def matches(self, name: str, command: Sequence[str]) -> bool:
        """Return whether a process is `agy`."""
        return runs_program("agy", name, command)


class Antigravity(Agent):
    """Antigravity's CLI, `agy`."""

    name = "antigravity"
    program = "agy"
    process = AntigravityProcess()


def find_home() -> Path:
    """Return the folder of Antigravity's settings, which lies inside Gemini CLI's folder."""
    return Path.home() / ".gemini" / "config"
