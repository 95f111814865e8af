"""pi."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from recalletta import times
from recalletta.agents import content
from recalletta.agents.content import mapping, objects, string
from recalletta.agents.parser import Entry, Event, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json

_BOOKKEEPING = frozenset(
    """branch_summary compaction context_edit custom custom_message label model_change session_info
    thinking_level_change usage""".split()  # noqa: SIM905
)
_UNSPOKEN_ROLES = ("system", "custom", "hookMessage", "branchSummary", "compactionSummary")
_EDITORS = ("edit", "write")
_ATTACHED = re.compile(r'\s*<(file|skill) name="[^>]*>.*?</\1>', re.S)


class PiParser(Parser):
    def feed(self, record: Record) -> Iterator[Event]:
        data = record.data or {}
        if data.get("type") == "session":
            self._header(data)
        elif data.get("type") == "message":
            yield from self._own(data)
        elif data.get("type") not in _BOOKKEEPING:
            raise UnknownRecord

    def _header(self, header: Json) -> None:
        facts = self.facts
        if not facts.session_id:
            facts.session_id, facts.cwd = string(header.get("id")), string(header.get("cwd"))
            facts.started_at = times.from_iso(header.get("timestamp"))
            self.memory["parent"] = string(header.get("parentSession"))

    @cached_property
    def _has_parent_file(self) -> bool:
        parent = Path(self.memory["parent"])
        return parent.is_file() or self.path.with_name(parent.name).is_file()

    def _own(self, data: Json) -> Iterator[Entry]:
        """A fork begins with copies, older than itself. They are their first session's."""
        facts, stamp = self.facts, data.get("timestamp")
        key = string(data.get("id")) or content.position_key(self.memory, stamp)
        at, owner = times.from_iso(stamp), None
        if self.memory.get("parent") and at and at < (facts.started_at or 0):
            owner = Path(self.memory["parent"]).stem.split("_", 1)[-1]
            facts.parent, facts.relation, facts.forked_at = owner, "fork", at
            if self._has_parent_file:
                return
        for entry in _entries(key, at, mapping(data.get("message"))):
            entry.owner = owner
            yield entry


def _entries(key: str, at: int | None, message: Json) -> Iterator[Entry]:
    role, text = message.get("role"), content.text_of(message.get("content"))
    if role == "user":
        yield Entry(key, "prompt", typed_text(text), at)
    elif role == "assistant":
        yield Entry(key, "reply", text, at)
        for block in objects(message.get("content")):
            if block.get("type") == "toolCall":
                call_id, tool = string(block.get("id")) or key, string(block.get("name"))
                names = {"path": "file_path"} if tool in ("read", *_EDITORS) else {}
                arguments = content.renamed(block.get("arguments"), names)
                yield content.call(call_id, at, tool, arguments, tool in _EDITORS)
    elif role == "toolResult":
        call_id, tool = string(message.get("toolCallId")) or key, string(message.get("toolName"))
        yield content.output(call_id, at, tool, text, bool(message.get("isError")))
    elif role == "bashExecution":  # the user ran `!command`
        yield content.call(key, at, "bash", message.get("command"))
        failed = bool(message.get("exitCode"))
        yield content.output(key, at, "bash", string(message.get("output")), failed)
    elif role not in _UNSPOKEN_ROLES:
        raise UnknownRecord


def typed_text(text: str) -> str:
    """The files and skills that a prompt names are put in front of it."""
    start = 0
    while attached := _ATTACHED.match(text, start):
        start = attached.end()
    return text[start:].strip()
