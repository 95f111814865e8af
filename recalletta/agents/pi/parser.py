"""The parser of pi's transcripts."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from recalletta import times
from recalletta.agents import content
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.parser import Event, ParsedMessage, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json

_BOOKKEEPING = frozenset(
    """branch_summary compaction context_edit custom custom_message label model_change session_info
    thinking_level_change usage""".split()  # noqa: SIM905
)
_IGNORED_ROLES = ("system", "custom", "hookMessage", "branchSummary", "compactionSummary")
_EDIT_TOOLS = ("edit", "write")
_ATTACHED = re.compile(r'\s*<(file|skill) name="[^>]*>.*?</\1>', re.S)


class PiParser(Parser):
    """Parses a pi session: a header record, then a record for each message."""

    def feed(self, record: Record) -> Iterator[Event]:
        """Fill in the facts from a session record, or yield the messages in a message record.

        Bookkeeping records yield nothing. Raise `UnknownRecord` for an unknown type.
        """
        data = record.data or {}
        if data.get("type") == "session":
            self._parse_header(data)
        elif data.get("type") == "message":
            yield from self._parse_message_record(data)
        elif data.get("type") not in _BOOKKEEPING:
            raise UnknownRecord

    def _parse_header(self, header: Json) -> None:
        """Fill in the session's facts from its first header, and remember its parent's file."""
        facts = self.facts
        if not facts.session_id:
            facts.session_id, facts.cwd = as_string(header.get("id")), as_string(header.get("cwd"))
            facts.started_at = times.from_iso(header.get("timestamp"))
            self.memory["parent"] = as_string(header.get("parentSession"))

    @cached_property
    def _has_parent_file(self) -> bool:
        """Return whether the transcript that this session was forked from still exists."""
        parent = Path(self.memory["parent"])
        return parent.is_file() or self.path.with_name(parent.name).is_file()

    def _parse_message_record(self, data: Json) -> Iterator[ParsedMessage]:
        """Yield the messages in a record. If a fork copied the record, also record the fork in the
        facts.

        A fork begins with copies that are older than itself. They are skipped if the parent's own
        transcript still exists, and otherwise yielded as the parent's messages.
        """
        facts, timestamp = self.facts, data.get("timestamp")
        key = as_string(data.get("id")) or content.next_position_key(self.memory, timestamp)
        at, owner = times.from_iso(timestamp), None
        if self.memory.get("parent") and at and at < (facts.started_at or 0):
            owner = Path(self.memory["parent"]).stem.split("_", 1)[-1]
            facts.parent, facts.relation, facts.forked_at = owner, "fork", at
            if self._has_parent_file:
                return
        for entry in _parse_message(key, at, as_object(data.get("message"))):
            entry.owner = owner
            yield entry


def _parse_message(key: str, at: int | None, message: Json) -> Iterator[ParsedMessage]:
    """Yield a message's prompt, reply, tool calls or result. Raise `UnknownRecord` for a new role."""
    role, text = message.get("role"), content.join_text(message.get("content"))
    if role == "user":
        yield ParsedMessage(key, "prompt", typed_text(text), at)
    elif role == "assistant":
        yield ParsedMessage(key, "reply", text, at)
        for block in as_objects(message.get("content")):
            if block.get("type") == "toolCall":
                call_id, tool = as_string(block.get("id")) or key, as_string(block.get("name"))
                names = {"path": "file_path"} if tool in ("read", *_EDIT_TOOLS) else {}
                arguments = content.rename_arguments(block.get("arguments"), names)
                yield content.build_call(call_id, at, tool, arguments, tool in _EDIT_TOOLS)
    elif role == "toolResult":
        call_id, tool = (
            as_string(message.get("toolCallId")) or key,
            as_string(message.get("toolName")),
        )
        yield content.build_result(call_id, at, tool, text, bool(message.get("isError")))
    elif role == "bashExecution":  # the user ran `!command`
        yield content.build_call(key, at, "bash", message.get("command"))
        failed = bool(message.get("exitCode"))
        yield content.build_result(key, at, "bash", as_string(message.get("output")), failed)
    elif role not in _IGNORED_ROLES:
        raise UnknownRecord


def typed_text(text: str) -> str:
    """Return a prompt without the attached files and skills that pi puts in front of it."""
    start = 0
    while attached := _ATTACHED.match(text, start):
        start = attached.end()
    return text[start:].strip()
