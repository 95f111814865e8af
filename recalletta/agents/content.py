"""Helpers that every parser uses to turn the JSON of messages and tool calls into text."""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from recalletta.agents.parser import ParsedMessage
from recalletta.model import Json, Stopped, Usage
from recalletta.text import strip_injected

_FILE_ARGUMENTS = ("file_path", "filePath", "absolute_path", "notebook_path")
_LEADING_ARGUMENTS = ("command", "cmd", *_FILE_ARGUMENTS)
_COMMANDS = ("command", "cmd", "chars", "code")  # the last two go to a running shell or a kernel
_FOLDER_ARGUMENTS = ("workdir", "cwd", "working_directory", "directory", "dir_path")
_PATH_ARGUMENT = re.compile("path|file|dir|folder|glob|include|source|destination|ur[il]", re.I)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_MAX_REMEMBERED = 64
_MAX_EXIT_STATUS = 2**32
_MAX_TOKENS = 2**32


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
    edits = edits or bool(_list_patched_files(text))
    entry = ParsedMessage(f"call:{key}", "call", text, at, tool, list_files(arguments, text), edits)
    entry.command = next((format_command(arguments[n]) for n in _COMMANDS if n in arguments), "")
    for name, value in arguments.items():
        if name.lower() in _FOLDER_ARGUMENTS:
            entry.folder = as_string(value)
        elif _PATH_ARGUMENT.search(name):
            entry.paths = [*entry.paths, *text_parts(value)]
        elif name == "pattern" and "/" in as_string(value):
            entry.paths = [*entry.paths, value]
    return entry


def list_files(arguments: Json, text: str) -> list[str]:
    """Return the files of a tool call: those of any patch in its `text`, else its arguments'."""
    named = [arguments[name] for name in _FILE_ARGUMENTS if as_string(arguments.get(name))]
    return _list_patched_files(text) or named


def _list_patched_files(text: str) -> list[str]:
    """Return the files that a patch in the text changes, or none if it holds no patch."""
    if "*** Begin Patch" not in text:
        return []
    return [path.strip() for path in _PATCHED_FILE.findall(text)]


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
    key: str,
    at: int | None,
    tool: str | None,
    text: str,
    failed: bool,
    *,
    exit_status: object = None,
    stopped: Stopped | None = None,
) -> ParsedMessage:
    """Return a tool's result as a message that is linked to the call with the same key.

    A call that was `stopped` has not failed. An `exit_status` that is no small integer is ignored.
    """
    result = ParsedMessage(f"output:{key}", "output", text, at, tool, call_key=f"call:{key}")
    result.failed = failed and not stopped
    result.stopped = stopped
    if type(exit_status) is int and abs(exit_status) <= _MAX_EXIT_STATUS:
        result.exit_status = exit_status
    return result


def as_count(value: object) -> int:
    """Return the value if it is a plausible number of tokens, else 0."""
    return value if type(value) is int and 0 <= value < _MAX_TOKENS else 0


def build_usage(key: str, at: int | None, usage: Usage) -> ParsedMessage:
    """Return the tokens of one response, as a message with no text. Ingest sets `usage.at`.

    Of several with one `key`, the last counts. It is a message so that pauses apply to it.
    """
    return ParsedMessage(key, "reply", "", at, usage=usage)


def build_title(text: str, at: int | None) -> ParsedMessage:
    """Return the session's name as a message, which replaces any earlier name."""
    return ParsedMessage("title", "title", text, at)


def build_todos(items: Iterable[tuple[str, bool]], at: int | None) -> ParsedMessage:
    """Return a to-do list of (text, is done) as a message, which replaces any earlier list."""
    lines = (f"- [{'x' if is_done else ' '}] {' '.join(text.split())}" for text, is_done in items)
    return ParsedMessage("todos", "todos", "\n".join(lines), at)


def format_answer(question: str, answer: str) -> str:
    """Return the user's answer below the agent's question, quoted so that it teaches no rule."""
    return f"> {' '.join(question.split())}\n\n{answer.strip()}"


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
