"""opencode: its process, home folder and command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from recalletta.agents.base import Agent, InstructionFiles, Resuming, Waking, home_folder
from recalletta.agents.process import Process, runs_program


class OpencodeProcess(Process):
    """A running opencode."""

    shell_variable = "OPENCODE"
    headless_flags = ("run",)

    def matches(self, name: str, command: Sequence[str]) -> bool:
        """Return whether a process is `opencode`."""
        return runs_program("opencode", name, command)


class Opencode(Agent):
    """opencode."""

    name = "opencode"
    home_variable = "XDG_CONFIG_HOME"
    colour = 3
    process = OpencodeProcess()
    waking = Waking(by_waiter=True)
    resuming = Resuming(prompt_arguments=("--prompt",), resume_arguments=("--session",))
    instructions = InstructionFiles(groups=(("AGENTS.md", "CLAUDE.md"),))


def find_home(environment: Mapping[str, str]) -> Path:
    """Return the folder of opencode's settings."""
    return home_folder(environment, Opencode.home_variable, ".config") / "opencode"
