"""The parser of pi's transcripts."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from recalletta import times
from recalletta.agents import content
from recalletta.agents.content import as_count, as_object, as_objects, as_string
from recalletta.agents.parser import Event, ParsedMessage, Parser, UnknownRecord
from recalletta.agents.pi import tool_calls
from recalletta.agents.pi.branches import Branches
from recalletta.agents.records import Record
from recalletta.model import Json, Usage

_ENTRY_TYPES = ("message", "compaction", "branch_summary", "session_info", "usage")
_BOOKKEEPING = (
    "context_edit",
    "custom",
    "custom_message",
    "label",
    "model_change",
    "thinking_level_change",
)
_IGNORED_ROLES = ("system", "custom", "hookMessage", "branchSummary", "compactionSummary")
_BLOCK_TYPES = ("text", "image", "thinking", "toolCall")
_ATTACHED = re.compile(r'\s*<(file|skill) name="([^">]*)[^>]*>.*?</\1>', re.S)
_SESSION_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+)")
_MAX_MODEL_CHARACTERS = 200


class PiParser(Parser):
    """Parses a pi session: a header record, then a tree of entries that each name their parent."""

    def feed(self, record: Record) -> Iterator[Event]:
        """Fill in the facts from a header, or yield an entry's messages, after the rewinds that
        lead to its branch.

        Raise `UnknownRecord` for an unknown type of entry, message or content.
        """
        data = record.data or {}
        if data.get("type") == "session":
            self._parse_header(data)
            return
        if key := as_string(data.get("id")):
            previous, self.memory["leaf"] = self.memory.get("leaf"), key
            if previous and data.get("parentId", previous) != previous:
                yield from self._branches.move_to(record)
        if data.get("type") in _ENTRY_TYPES:
            yield from self._parse_entry(data)
        elif data.get("type") not in _BOOKKEEPING:
            raise UnknownRecord

    @cached_property
    def _branches(self) -> Branches:
        """Return the tree of the transcript's entries, which is read only when it branches."""
        return Branches(self.path)

    def _parse_header(self, header: Json) -> None:
        """Fill in the session's facts from its first header, and remember the file that it forked."""
        facts = self.facts
        if facts.session_id:
            return
        facts.session_id, facts.cwd = as_string(header.get("id")), as_string(header.get("cwd"))
        facts.started_at = times.from_iso(header.get("timestamp"))
        self.memory["parent"] = as_string(header.get("parentSession"))
        if (parent := find_parent_id(self.path)) and parent != facts.session_id:
            facts.parent, facts.relation = parent, "subagent"

    @cached_property
    def _has_parent_file(self) -> bool:
        """Return whether the transcript that this session was forked from still exists."""
        parent = Path(self.memory["parent"])
        return parent.is_file() or self.path.with_name(parent.name).is_file()

    def _parse_entry(self, data: Json) -> Iterator[ParsedMessage]:
        """Yield the messages in an entry. If a fork copied it, also record the fork in the facts.

        A fork begins with copies that are older than itself. They are skipped in a subagent, or if
        the parent's own transcript still exists, and otherwise yielded as the parent's messages.
        """
        facts, timestamp = self.facts, data.get("timestamp")
        key = as_string(data.get("id"))
        if data["type"] == "message":
            key = key or content.next_position_key(self.memory, timestamp)
        at, owner = times.from_iso(timestamp), None
        if self.memory.get("parent") and at and at < (facts.started_at or 0):
            if facts.relation == "subagent":
                return
            owner = Path(self.memory["parent"]).stem.split("_", 1)[-1]
            facts.parent, facts.relation, facts.forked_at = owner, "fork", at
            if self._has_parent_file:
                return
        for message in self._list_messages(key or f"{data['type']}:{timestamp}", at, data):
            message.owner = owner
            if message.type == "prompt" and facts.relation == "subagent":
                message.type = "task"
            yield message

    def _list_messages(self, key: str, at: int | None, data: Json) -> Iterator[ParsedMessage]:
        """Yield an entry's tokens, and its messages, summary or title.

        The summary of a branch that the user left is not yielded, since it retells undone turns.
        """
        if data["type"] == "message":
            message = as_object(data.get("message"))
            if message.get("role") == "assistant":
                yield from self._parse_usage(key, at, message)
            yield from _parse_message(key, at, message)
            return
        yield from self._parse_usage(key, at, data)
        if data["type"] == "compaction":
            yield ParsedMessage(key, "summary", as_string(data.get("summary")), at)
        elif data["type"] == "session_info" and (name := as_string(data.get("name"))):
            yield content.build_title(name, at)

    def _parse_usage(self, key: str, at: int | None, response: Json) -> Iterator[ParsedMessage]:
        """Yield a response's tokens, if it used any, and remember its model.

        A summary names no model, so it counts for the one before it.
        """
        if model := as_string(response.get("model")):
            self.memory["model"] = model[:_MAX_MODEL_CHARACTERS]
        tokens = as_object(response.get("usage"))
        usage = Usage(
            self.memory.get("model", ""),
            input=as_count(tokens.get("input")),
            output=as_count(tokens.get("output")),
            cache_read=as_count(tokens.get("cacheRead")),
            cache_write=as_count(tokens.get("cacheWrite")),
        )
        if usage != Usage(usage.model):
            yield content.build_usage(key, at, usage)


def _parse_message(key: str, at: int | None, message: Json) -> Iterator[ParsedMessage]:
    """Yield a message's prompt, reply, tool calls or result.

    Then raise `UnknownRecord` if its role or a part of its content is unknown.
    """
    role, blocks = message.get("role"), message.get("content")
    if role in _IGNORED_ROLES:
        return
    if role == "bashExecution":
        yield from tool_calls.parse_shell_command(key, at, message)
        return
    if role == "user":
        yield ParsedMessage(key, "prompt", typed_text(content.join_text(blocks)), at)
    elif role == "assistant":
        yield ParsedMessage(key, "reply", content.join_text(blocks), at)
        for block in as_objects(blocks):
            if block.get("type") == "toolCall":
                yield tool_calls.parse_call(key, at, block)
    elif role == "toolResult":
        yield from tool_calls.parse_result(key, at, message)
    else:
        raise UnknownRecord
    if not _is_understood(blocks):
        raise UnknownRecord


def _is_understood(blocks: object) -> bool:
    """Return whether a message's content is text, or a list of blocks that are known or have text."""
    if not isinstance(blocks, list):
        return isinstance(blocks, str)
    return all(b.get("type") in _BLOCK_TYPES or "text" in b for b in as_objects(blocks))


def typed_text(text: str) -> str:
    """Return a prompt as it was typed: without attached files, and a skill as `/skill:NAME`."""
    start, command = 0, ""
    while attached := _ATTACHED.match(text, start):
        start = attached.end()
        if attached[1] == "skill":
            command += f"/skill:{attached[2]} "
    return (command + text[start:].strip()).strip()


def find_parent_id(transcript: Path) -> str | None:
    """Return the id of the session whose subagent wrote a transcript, or None for any other.

    The extensions that run subagents keep them below a folder named like the parent's file.
    """
    named = (_SESSION_NAME.fullmatch(folder.name) for folder in transcript.parents)
    return next((found[1] for found in named if found), None)
