"""Gemini CLI: its process, home folder and command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from recalletta.agents.base import Agent, InstructionFiles, Resuming, home_folder
from recalletta.agents.process import Process, runs_program


class GeminiProcess(Process):
    """A running Gemini CLI."""

    shell_variable = "GEMINI_CLI"
    headless_flags = ("-p", "--prompt")
    needs_terminal = True

    def matches(self, name: str, command: Sequence[str]) -> bool:
        """Return whether a process is `gemini`, or the main script of its package."""
        if runs_program("gemini", name, command):
            return True
        return runs_program("index", name, command) and any(
            "/gemini-cli/" in word for word in command
        )


class Gemini(Agent):
    """Gemini CLI."""

    name = "gemini"
    home_variable = "GEMINI_CLI_HOME"
    colour = 2
    process = GeminiProcess()
    resuming = Resuming(prompt_arguments=("--prompt-interactive",), resume_arguments=("--resume",))
    instructions = InstructionFiles(
        groups=(("GEMINI.md",),), follows_imports=True, rule_files=("GEMINI.md",)
    )


def find_home(environment: Mapping[str, str]) -> Path:
    """Return the folder of Gemini's settings and transcripts."""
    return home_folder(environment, Gemini.home_variable, "") / ".gemini"
