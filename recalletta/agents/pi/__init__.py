"""pi: its process, home folder and command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from recalletta.agents.base import Agent, InstructionFiles, Resuming, Waking, home_folder
from recalletta.agents.process import Process, runs_program


class PiProcess(Process):
    """A running pi."""

    session_variable = "PI_SESSION_ID"
    needs_terminal = True

    def matches(self, name: str, command: Sequence[str]) -> bool:
        """Return whether a process is `pi`, or the main script of its package."""
        if runs_program("pi", name, command):
            return True
        is_in_package = any("/pi-coding-agent/" in word for word in command[:2])
        return is_in_package and runs_program("cli", name, command)


class Pi(Agent):
    """pi."""

    name = "pi"
    home_variable = "PI_CODING_AGENT_DIR"
    colour = 4
    process = PiProcess()
    waking = Waking(by_waiter=True)
    resuming = Resuming(prompt_arguments=(), resume_arguments=("--session",))
    instructions = InstructionFiles(groups=(("AGENTS.override.md", "AGENTS.md", "CLAUDE.md"),))


def find_home(environment: Mapping[str, str]) -> Path:
    """Return the folder of pi's settings and, unless they were moved, its transcripts."""
    return home_folder(environment, Pi.home_variable, ".pi/agent")
