"""Reads the command line and the folder back from a stored call of a shell tool."""

import re
from typing import NamedTuple

from recalletta.model import Message

_SHELL_TOOL = re.compile(
    r"bash|(?:local_|power)?shell|(?:exec|shell|run(?:_shell|_terminal)?)_(?:command|cmd)", re.I
)
_FOLDER_ARGUMENTS = ("workdir", "cwd", "working_directory", "directory", "dir_path")
# An argument that is free text, and so may go on over several lines.
_PROSE_ARGUMENT = re.compile(r"^(?:description|justification|explanation): ", re.MULTILINE)
_ARGUMENT = re.compile(r"([A-Za-z]\w*): (.*)")
_STILL_RUNNING = re.compile(r".{0,20}running (?:in (?:the )?background|with session)", re.I)


class ShellCall(NamedTuple):
    """What an agent asked its shell tool to run."""

    command: str
    folder: str  # as the call names it, or "" for the shell's current folder


def is_shell_tool(tool: str | None) -> bool:
    """Return whether a tool of this name runs a command line."""
    return bool(tool and _SHELL_TOOL.fullmatch(tool))


def is_still_running(result: Message) -> bool:
    """Return whether a result only says that its command goes on in the background."""
    return result.exit_status is None and bool(_STILL_RUNNING.match(result.text))


def read_shell_call(call: Message) -> ShellCall | None:
    """Return the command and folder of a stored call, or None if it ran no shell command.

    A call is stored as the tool's name and the command, then a `name: value` line for each other
    argument.
    """
    if call.type != "call" or not is_shell_tool(call.tool):
        return None
    text = call.text.removeprefix(call.tool or "")
    if not text.startswith(" "):
        return None
    starts = [found.start() for found in _PROSE_ARGUMENT.finditer(text)]
    end = starts[-1] - 1 if starts else len(text)
    lines, arguments = text[:end].split("\n"), text[end:].split("\n")
    while len(lines) > 1 and _ARGUMENT.fullmatch(lines[-1]):
        arguments.append(lines.pop())
    named = (found for line in arguments if (found := _ARGUMENT.fullmatch(line)))
    folder = next((found[2] for found in named if found[1].lower() in _FOLDER_ARGUMENTS), "")
    command = "\n".join(lines).strip()
    return ShellCall(command, folder) if command else None
