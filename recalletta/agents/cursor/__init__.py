"""Cursor: its process, home folder and command line."""

from collections.abc import Sequence
from pathlib import Path

from recalletta.agents.base import Agent, InstructionFiles, Resuming
from recalletta.agents.process import Process, runs_program


class CursorProcess(Process):
    """A running Cursor: the editor, or its CLI."""

    shell_variable = "CURSOR_AGENT"
    has_editor = True
    headless_flags = ("-p", "--print")

    def matches(self, name: str, command: Sequence[str]) -> bool:
        """Return whether a process is the Cursor editor or its CLI."""
        programs = ["cursor-agent", "cursor", "Cursor"]
        if any("/cursor-agent/versions/" in word for word in command[:3]):
            programs += ["index", "agent"]
        return any(runs_program(program, name, command) for program in programs)


class Cursor(Agent):
    """Cursor, the editor and its CLI."""

    name = "cursor"
    program = "cursor-agent"
    runs_hooks_of = ("claude",)
    colour = 5
    process = CursorProcess()
    # There is no way to reopen a session: the CLI need not know the editor's sessions.
    resuming = Resuming(prompt_arguments=())
    instructions = InstructionFiles(
        groups=(("AGENTS.md",),), rule_files=(".cursorrules", ".cursor/rules/")
    )


def find_home() -> Path:
    """Return the folder of Cursor's settings and transcripts."""
    return Path.home() / ".cursor"
