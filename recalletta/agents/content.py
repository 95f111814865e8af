"""Turning the JSON of messages and tool calls into text, the same way for every agent."""

import re
import zlib
from collections.abc import Iterator, Mapping

import msgspec

from recalletta.agents.parser import Entry
from recalletta.model import Json
from recalletta.text import without_ours

_FILE_ARGUMENTS = ("file_path", "filePath", "absolute_path", "notebook_path")
_LEADING_ARGUMENTS = ("command", "cmd", *_FILE_ARGUMENTS)
_COMMANDS = ("command", "cmd", "chars", "code")  # the last two go to a running shell or a kernel
_FOLDER_ARGUMENTS = ("workdir", "cwd", "working_directory", "directory", "dir_path")
_PATH_ARGUMENT = re.compile("path|file|dir|folder|glob|include|source|destination|ur[il]", re.I)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_REMEMBERED_CALLS = 64


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def texts(content: object) -> list[str]:
    """The text parts of a message's content, leaving out images and the model's thoughts."""
    if isinstance(content, str):
        return [content]
    parts = content if isinstance(content, list) else [content]
    found = (p.get("text") if isinstance(p, dict) and not p.get("thought") else p for p in parts)
    return [text for text in found if isinstance(text, str)]


def text_of(content: object) -> str:
    return content if isinstance(content, str) else "\n".join(texts(content))


def fingerprint(text: str) -> int:
    """Enough to recognise a message that is written twice, without remembering it."""
    return zlib.crc32("".join(text.split()).encode(errors="replace"))


def call(key: str, at: int | None, tool: str, arguments: object, edits: bool = False) -> Entry:
    """A tool call as `name subject`, then an argument per line, with no JSON escapes."""
    if not isinstance(arguments, dict):
        arguments = {"command": string(arguments)}
    leading = [arguments[name] for name in _LEADING_ARGUMENTS if name in arguments]
    lines = [" ".join([tool, *map(command_line, leading)])]
    lines += _argument_lines({k: v for k, v in arguments.items() if k not in _LEADING_ARGUMENTS})
    text = "\n".join(lines)
    paths = [arguments[name] for name in _FILE_ARGUMENTS if string(arguments.get(name))]
    if "*** Begin Patch" in text and (patched := _PATCHED_FILE.findall(text)):
        paths, edits = [path.strip() for path in patched], True
    entry = Entry(f"call:{key}", "call", text, at, tool, paths, edits)
    entry.command = next((command_line(arguments[n]) for n in _COMMANDS if n in arguments), "")
    for name, value in arguments.items():
        if name.lower() in _FOLDER_ARGUMENTS:
            entry.folder = string(value)
        elif _PATH_ARGUMENT.search(name):
            entry.paths = [*entry.paths, *texts(value)]
        elif name == "pattern" and "/" in string(value):
            entry.paths = [*entry.paths, value]
    return entry


def renamed(arguments: object, names: Mapping[str, str]) -> object:
    """A call's arguments, with an agent's own names for a command or a file made the usual ones."""
    if not isinstance(arguments, dict):
        return arguments
    return {names.get(name, name): value for name, value in arguments.items()}


def inside(text: str, tag: str) -> str:
    """What stands between `<tag>` and the last `</tag>`; the whole text if it has no such tag."""
    text = without_ours(text)
    _, opened, rest = text.partition(f"<{tag}>")
    return (rest.rsplit(f"</{tag}>", 1)[0] if opened else text).strip()


def output(key: str, at: int | None, tool: str | None, text: str, failed: bool) -> Entry:
    """The result of the call with the same key."""
    return Entry(f"output:{key}", "output", text, at, tool, failed=failed, answers=f"call:{key}")


def command_line(command: object) -> str:
    match command:
        case [_, "-c" | "-lc", str(script)]:
            return script
        case list(words):
            return " ".join(map(str, words))
    return str(command)


def _argument_lines(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _argument_lines(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _argument_lines(item, name)
    else:
        shown = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        yield f"{name}: {shown}"


def remember_call(memory: Json, call_id: str, tool: str) -> None:
    """Note which tool a call used, for an output that only names the call."""
    calls = memory.setdefault("calls", {})
    calls[call_id] = tool
    if len(calls) > _REMEMBERED_CALLS:
        del calls[next(iter(calls))]


def recall_call(memory: Json, call_id: str) -> str | None:
    return string(memory.get("calls", {}).pop(call_id, None)) or None


def position_key(memory: Json, stamp: object) -> str:
    """A key for a record with no id: its time, and how many before it had that same time.

    Unlike a line number, this survives a file that loses or gains lines.
    """
    stamp = string(stamp)
    counts = memory.setdefault("stamps", {})
    counts[stamp] = count = counts.pop(stamp, -1) + 1
    if len(counts) > _REMEMBERED_CALLS:
        del counts[next(iter(counts))]
    return f"{stamp}#{count}"
