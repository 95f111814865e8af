"""Helpers that every parser uses to turn the JSON of messages and tool calls into text."""

import re
import zlib
from collections.abc import Iterator, Mapping

import msgspec

from recalletta.agents.parser import ParsedMessage
from recalletta.model import Json
from recalletta.text import strip_injected

_FILE_ARGUMENTS = ("file_path", "filePath", "absolute_path", "notebook_path")
_LEADING_ARGUMENTS = ("command", "cmd", *_FILE_ARGUMENTS)
_COMMANDS = ("command", "cmd", "chars", "code")  # the last two go to a running shell or a kernel
_FOLDER_ARGUMENTS = ("workdir", "cwd", "working_directory", "directory", "dir_path")
_PATH_ARGUMENT = re.compile("path|file|dir|folder|glob|include|source|destination|ur[il]", re.I)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_MAX_REMEMBERED = 64


def as_string(value: object) -> str:
    """Return the value if it is a string, else ""."""
    return value if isinstance(value, str) else ""


def as_object(value: object) -> Json:
    """Return the value if it is a JSON object, else an empty one."""
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Json]:
    """Return the JSON objects in a list, or none if the value is not a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_parts(content: object) -> list[str]:
    """Return the text parts of a message's content, leaving out images and the model's thoughts."""
    if isinstance(content, str):
        return [content]
    parts = content if isinstance(content, list) else [content]
    found = []
    for part in parts:
        text = part.get("text") if isinstance(part, dict) and not part.get("thought") else part
        if isinstance(text, str):
            found.append(text)
    return found


def join_text(content: object) -> str:
    """Return the text parts of a message's content, joined by newlines."""
    return content if isinstance(content, str) else "\n".join(text_parts(content))


def fingerprint(text: str) -> int:
    """Return a checksum of a text, ignoring whitespace, to spot a repeat without storing the text."""
    return zlib.crc32("".join(text.split()).encode(errors="replace"))


def build_call(
    key: str, at: int | None, tool: str, arguments: object, edits: bool = False
) -> ParsedMessage:
    """Return a tool call as a message, with the command, files and folder found in its arguments.

    Its text is the tool's name and subject, then one argument on each line, with no JSON escapes.
    `key` is the call's id, and `edits` says that it changes its files, as a patch always does.
    Arguments that are a string are taken as the command.
    """
    if not isinstance(arguments, dict):
        arguments = {"command": as_string(arguments)}
    leading = [arguments[name] for name in _LEADING_ARGUMENTS if name in arguments]
    lines = [" ".join([tool, *map(format_command, leading)])]
    lines += _format_arguments({k: v for k, v in arguments.items() if k not in _LEADING_ARGUMENTS})
    text = "\n".join(lines)
    paths = [arguments[name] for name in _FILE_ARGUMENTS if as_string(arguments.get(name))]
    if "*** Begin Patch" in text and (patched := _PATCHED_FILE.findall(text)):
        paths = [path.strip() for path in patched]
        edits = True
    entry = ParsedMessage(f"call:{key}", "call", text, at, tool, paths, edits)
    entry.command = next((format_command(arguments[n]) for n in _COMMANDS if n in arguments), "")
    for name, value in arguments.items():
        if name.lower() in _FOLDER_ARGUMENTS:
            entry.folder = as_string(value)
        elif _PATH_ARGUMENT.search(name):
            entry.paths = [*entry.paths, *text_parts(value)]
        elif name == "pattern" and "/" in as_string(value):
            entry.paths = [*entry.paths, value]
    return entry


def rename_arguments(arguments: object, names: Mapping[str, str]) -> object:
    """Return a call's arguments with their names replaced as `names` maps them; a non-dict is
    unchanged.
    """
    if not isinstance(arguments, dict):
        return arguments
    return {names.get(name, name): value for name, value in arguments.items()}


def extract_tagged_text(text: str, tag: str) -> str:
    """Return the text between `<tag>` and the last `</tag>`, or all of it if there is no such tag.

    Our own injected context is removed first.
    """
    text = strip_injected(text)
    _, opened, rest = text.partition(f"<{tag}>")
    return (rest.rsplit(f"</{tag}>", 1)[0] if opened else text).strip()


def build_result(
    key: str, at: int | None, tool: str | None, text: str, failed: bool
) -> ParsedMessage:
    """Return a tool's result as a message, linked to the call that `build_call` made with the same
    `key`.
    """
    return ParsedMessage(
        f"output:{key}", "output", text, at, tool, failed=failed, call_key=f"call:{key}"
    )


def format_command(command: object) -> str:
    """Return a command as a string: a list's words joined, or the script of `[shell, "-c",
    script]`.
    """
    match command:
        case [_, "-c" | "-lc", str(script)]:
            return script
        case list(words):
            return " ".join(map(str, words))
    return str(command)


def _format_arguments(value: object, name: str = "") -> Iterator[str]:
    """Yield a `name: value` line for each plain value, at any depth, in a call's arguments."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _format_arguments(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _format_arguments(item, name)
    else:
        shown = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        yield f"{name}: {shown}"


def remember_call(memory: Json, call_id: str, tool: str) -> None:
    """Save which tool a call used in the parser's memory, for a result that only has the call's id.

    Beyond a limit, the oldest call is dropped.
    """
    calls = memory.setdefault("calls", {})
    calls[call_id] = tool
    if len(calls) > _MAX_REMEMBERED:
        del calls[next(iter(calls))]


def pop_call_tool(memory: Json, call_id: str) -> str | None:
    """Remove a call from the parser's memory and return its tool, or None if it is not there."""
    return as_string(memory.get("calls", {}).pop(call_id, None)) or None


def next_position_key(memory: Json, timestamp: object) -> str:
    """Count a record with no id in `memory`, and return its key, `TIMESTAMP#N`.

    N is how many records before it had that timestamp. Unlike a line number, the key survives a
    file that loses or gains lines.
    """
    timestamp = as_string(timestamp)
    counts = memory.setdefault("stamps", {})
    counts[timestamp] = count = counts.pop(timestamp, -1) + 1
    if len(counts) > _MAX_REMEMBERED:
        del counts[next(iter(counts))]
    return f"{timestamp}#{count}"
