"""The hook events of Codex CLI, and the parsing of their input."""

import os
import re
from typing import ClassVar
from urllib.parse import unquote

from recalletta import shell
from recalletta.agents import records
from recalletta.agents.content import as_object, as_string
from recalletta.agents.hooks import HookCall, Hooks, ToolUse
from recalletta.model import Json

_SHELL = "Bash"
_PRINTERS = frozenset(("cat", "head", "tail", "sed", "nl", "bat"))
_MAX_PRINTING_LINE = 4000  # characters; a longer line is a script
_FILE_NAME = re.compile(r"(?!-|[\d,;p]+\Z)[\w@./\\:()\[\] -]+\Z")  # no option, count or range


class CodexHooks(Hooks):
    """Codex's hooks, and the `notify` command that older versions have instead."""

    events: ClassVar = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "Stop": "turn-end",
        "SubagentStop": "turn-end",
        "PreCompact": "pre-compact",
        "SessionEnd": "end",
        "SubagentStart": "subagent",
        "PostToolUse": "tool",
    }
    matchers: ClassVar = {"PostToolUse": f"{_SHELL}|apply_patch"}

    def parse(self, payload: Json) -> HookCall | None:
        """Parse a hook's input, or return None for an ignored event.

        The input of the older `notify` command becomes a turn's end that names no transcript.
        """
        if payload.get("type") == "agent-turn-complete":
            thread, cwd = as_string(payload.get("thread-id")), as_string(payload.get("cwd"))
            return HookCall("turn-end", "notify", thread, cwd)
        call = super().parse(payload)
        if call and call.kind == "tool" and payload.get("tool_name") == _SHELL:
            call.tool = _parse_command(call, payload)
        return call


def _parse_command(call: HookCall, payload: Json) -> ToolUse:
    """Return a shell command's failure, or else the files that it read or patched.

    The hook's input has neither the exit status nor the command's folder, so those come from the
    transcript. A command that is not there yet has not failed.
    """
    command = as_string(as_object(payload.get("tool_input")).get("command"))
    item = _find_item(call.transcripts, as_string(payload.get("tool_use_id")))
    if item.get("exit_code"):
        output = as_string(item.get("aggregated_output")) or as_string(payload.get("tool_response"))
        return ToolUse(command, output)
    folder = unquote(as_string(item.get("cwd")).removeprefix("file://"))
    paths = call.tool.files or _list_printed_files(command)
    return ToolUse(files=[os.path.join(folder, path) for path in paths])


def _list_printed_files(line: str) -> list[str]:
    """Return the files that a command line prints with `cat`, `sed` and the like.

    That is how Codex reads files. The paths are whole, or from the folder where the line starts.
    """
    found: list[str] = []
    folder = ""
    for command in shell.parse_commands(line if len(line) <= _MAX_PRINTING_LINE else ""):
        program, *arguments = command.argv
        if program == "cd" and arguments:
            folder = os.path.join(folder, arguments[-1])
        elif program in _PRINTERS:
            found += (os.path.join(folder, word) for word in arguments if _FILE_NAME.match(word))
    return found


def _find_item(transcripts: list[str], call_id: str) -> Json:
    """Return the item in which the transcript reports that a call has ended, or an empty one."""
    if transcripts and call_id:
        for record in records.find_last_records(transcripts[0], call_id):
            event = as_object(record.get("payload"))
            if as_object(event.get("item")).get("id") == call_id:
                return as_object(event["item"])
            if event.get("call_id") == call_id:  # in older versions; only its end has `exit_code`
                return event
    return {}


HOOKS = CodexHooks()
