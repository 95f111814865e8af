"""How to recognise an agent's process, and to learn which session it runs and who drives it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

_INTERPRETERS = ("node", "nodejs", "bun", "deno", "python", "sh", "bash")


class Process(ABC):
    """What a running agent looks like to the programs beside it and below it."""

    session_variable: ClassVar[str | None] = None  # gives the session id to programs that it starts
    shell_variable: ClassVar[str] = ""  # is set in the shell of its tool calls, and in no other
    session_meta_key: ClassVar[str | None] = None  # holds the session id in an MCP call's `_meta`
    has_editor: ClassVar[bool] = False  # the user's own terminals may run below this process

    # The signs of a headless run, which a waiter for mail would keep alive.
    headless_flags: ClassVar[Sequence[str]] = ()
    attended_variables: ClassVar[Mapping[str, str]] = {}  # any other value means headless
    needs_terminal: ClassVar[bool] = False  # it runs headless when its input or output is a pipe

    @abstractmethod
    def matches(self, name: str, command: Sequence[str]) -> bool:
        """Return whether a process with this name and command line is the agent."""

    def is_unattended(self, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        """Return whether a script drives the agent: by default, whether it has one of
        `headless_flags`.

        Only subclasses look at the hook's environment `variables`.
        """
        return any(word.partition("=")[0] in self.headless_flags for word in command[1:])

    def idle_since(self, pid: int, transcript: str) -> int:
        """Return when the agent's own files say that this process went idle, or 0, as by default,
        if they don't.

        Hooks cannot always tell, because an interrupted turn fires none.
        """
        return 0


def runs_program(program: str, name: str, command: Sequence[str]) -> bool:
    """Return whether a process with this `name` and `command` is `program`, run directly or as a
    script.
    """
    if _program_name(name) == program:
        return True
    if not command:
        return False
    executable = _program_name(command[0])
    if executable == program:
        return True
    if executable.rstrip("0123456789.") not in _INTERPRETERS:
        return False
    script = next((word for word in command[1:] if not word.startswith("-")), "")
    return "-c" not in command[1:2] and _program_name(script) == program


def _program_name(path: str) -> str:
    """Return the file name in a path, without the suffix of a Windows or JavaScript program."""
    name = os.path.basename(path)
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in (".exe", ".js", ".mjs", ".cjs") else name
