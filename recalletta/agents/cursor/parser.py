"""The parser of Cursor's transcripts."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property

from recalletta import times
from recalletta.agents import content
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.cursor.todos import TodoList
from recalletta.agents.parser import Event, ParsedMessage, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json
from recalletta.text import strip_elements, strip_injected

_ADDED_TAGS = (
    "attached_files",
    "cursor_commands",
    "manually_attached_skills",
    "rules",
    "system_notification",
    "system_reminder",
    "timestamp",
    "user_info",
)
_LEADING_ELEMENT = re.compile(r"\s*<(?!user_query>)(\w+)>(.*?)</\1>", re.S)
_COMMAND_NAME = re.compile(
    r'<cursor_commands>\s*(?:--- Cursor Command: |<cursor_command name=")([^\s"]+)'
)
# What Cursor sends in the user's name, after a background task or a click on a plan.
_OWN_PROMPT = re.compile(
    r"\ABriefly inform the user about the task result|\APerform any necessary follow-up actions"
    r"|^Implement the plan as specified, it is attached for your reference",
    re.M,
)
_TIMESTAMP = re.compile(
    r"\w+, (?P<month>\w{3})\w* (?P<rest>\d+, \d{4}, \d+:\d\d\s[AP]M)"
    r" \(UTC(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::(?P<minutes>\d\d))?)?\)"
)
_HIDDEN_THINKING = re.compile(r"(?:\A|\n\n?)\[REDACTED\]$", re.M)
_BLOCK_TYPES = ("text", "tool_use", "image", "thinking")
_EDIT_TOOLS = ("Write", "StrReplace", "Edit", "MultiEdit", "Delete")


class CursorParser(Parser):
    """Parses Cursor's records, which have no id, folder or tool result.

    The file's path names the session, and messages are keyed by their number. Only prompts have a
    time, and only in newer versions.
    """

    def feed(self, record: Record) -> Iterator[Event]:
        """Yield a record's prompt or task, or its reply, tool calls, plan and to-do list.

        Also set the session's id and parent from the path, and count the message in `memory`. Raise
        `UnknownRecord` for unknown content, and for any other record but a turn's end.
        """
        data, facts = record.data or {}, self.facts
        if (role := data.get("role")) not in ("user", "assistant"):
            if data.get("type") != "turn_ended":
                raise UnknownRecord
            return
        facts.session_id = self.path.stem
        if self.path.parent.name == "subagents":
            facts.parent, facts.relation = self.path.parent.parent.name, "subagent"
        number = self.memory["messages"] = self.memory.get("messages", 0) + 1
        blocks = as_object(data.get("message")).get("content")
        text = content.join_text(blocks)
        if role == "user":
            typed, at = _parse_prompt(text)
            is_task = facts.parent or is_own_prompt(typed)
            yield ParsedMessage(str(number), "task" if is_task else "prompt", typed, at)
        else:
            yield ParsedMessage(str(number), "reply", _HIDDEN_THINKING.sub("", text), None)
            for index, block in enumerate(as_objects(blocks)):
                if block.get("type") == "tool_use":
                    yield from self._parse_call(f"{number}:{index}", block, record)
        if not _is_understood(blocks):
            raise UnknownRecord

    @cached_property
    def _todos(self) -> TodoList:
        """Return the session's to-do list, which is read only when a call changes it."""
        return TodoList(self.path)

    def _parse_call(self, key: str, block: Json, record: Record) -> Iterator[ParsedMessage]:
        """Yield a `tool_use` block as a call, and the plan or to-do list that it writes."""
        tool = as_string(block.get("name"))
        names = {"path": "file_path"} if tool in ("Read", *_EDIT_TOOLS) else {}
        arguments = content.rename_arguments(block.get("input"), names)
        yield content.build_call(key, None, tool, arguments, tool in _EDIT_TOOLS)
        if tool == "CreatePlan":
            plan = as_string(as_object(arguments).get("plan"))
            yield ParsedMessage(f"plan:{key}", "plan", plan, None, quotes=f"call:{key}")
        elif tool == "TodoWrite":
            yield content.build_todos(self._todos.list_after(record), None)


def is_own_prompt(text: str) -> bool:
    """Return whether Cursor wrote a prompt itself, so that it is not the user's words."""
    return bool(_OWN_PROMPT.search(text))


def _parse_prompt(text: str) -> tuple[str, int | None]:
    """Return what the user typed in a prompt, and its time if Cursor put one in front of it.

    A custom command is given by its name, not by its text.
    """
    text, start, at = strip_injected(text), 0, None
    while element := _LEADING_ELEMENT.match(text, start):
        start = element.end()
        if element[1] == "timestamp":
            at = _parse_time(element[2])
    if "<user_query>" in text[start:]:
        before = text[start:].partition("<user_query>")[0]
        at = at or _parse_time(before.partition("<timestamp>")[2])
        typed = content.extract_tagged_text(text[start:], "user_query")
    else:
        typed = strip_elements(text, _ADDED_TAGS).strip()
    command = _COMMAND_NAME.search(text[:start])
    if command and f"/{command[1]}" not in typed:
        typed = f"/{command[1]} {typed}".strip()
    return typed, at


def _parse_time(text: str) -> int | None:
    """Parse a time like `Tuesday, Jun 9, 2026, 2:15 PM (UTC+2)`, or return None."""
    if not (found := _TIMESTAMP.match(text.strip())):
        return None
    try:
        local = datetime.strptime(f"{found['month']} {found['rest']}", "%b %d, %Y, %I:%M %p")
    except ValueError:
        return None
    zone = f"{found['sign'] or '+'}{int(found['hours'] or 0):02}:{found['minutes'] or '00'}"
    return times.from_iso(local.isoformat() + zone)


def _is_understood(blocks: object) -> bool:
    """Return whether a message's content is text, or a list of blocks that are known or have text."""
    if not isinstance(blocks, list):
        return isinstance(blocks, str)
    return all(b.get("type") in _BLOCK_TYPES or "text" in b for b in as_objects(blocks))
