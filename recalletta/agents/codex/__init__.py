"""Codex CLI: its process, home folder and command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from recalletta.agents.base import Agent, InstructionFiles, Resuming, Waking, home_folder
from recalletta.agents.process import Process, runs_program


class CodexProcess(Process):
    """A running Codex."""

    session_variable = "CODEX_THREAD_ID"
    session_meta_key = "threadId"
    headless_flags = ("exec", "e", "review", "mcp-server")

    def matches(self, name: str, command: Sequence[str]) -> bool:
        """Return whether a process is `codex`, or a release download of it."""
        # Release downloads are named after their target, as in codex-x86_64-unknown-linux-musl.
        is_download = name.startswith(("codex-x86_64", "codex-aarch64"))
        return is_download or runs_program("codex", name, command)


class Codex(Agent):
    """Codex CLI."""

    name = "codex"
    home_variable = "CODEX_HOME"
    colour = 1
    process = CodexProcess()
    waking = Waking(
        arguments=("queue", "--thread", "{session}", "--message", "{text}"),
        server_flag="--managed-daemon",
    )
    resuming = Resuming(prompt_arguments=(), resume_arguments=("resume",))
    keeps_notes = True
    instructions = InstructionFiles(
        groups=(("AGENTS.override.md", "AGENTS.md"),), max_bytes=32 * 1024
    )


def find_home(environment: Mapping[str, str]) -> Path:
    """Return the folder of Codex's settings and transcripts."""
    return home_folder(environment, Codex.home_variable, ".codex")
