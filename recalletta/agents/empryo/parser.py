"""The parser of Empryo's session logs."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from recalletta import files
from recalletta.agents import content, records
from recalletta.agents.content import as_object, as_objects, as_string
from recalletta.agents.empryo import SESSIONS_FOLDER
from recalletta.agents.lookback import Lookback
from recalletta.agents.parser import (
    Event,
    ParsedMessage,
    Parser,
    Rewind,
    SessionFacts,
    UnknownRecord,
)
from recalletta.agents.records import Record
from recalletta.model import Json

_BOOKKEEPING = ("system", "tab", "tool-end", "tool-start", "turn-checkpoint", "ui-clear")


class _Entry(NamedTuple):
    """The place and ids of a prompt or reply in the log."""

    start: int
    end: int
    is_prompt: bool
    message_id: str
    turn_id: str


class EmpryoParser(Parser):
    """Parses Empryo's log, in which tabs interleave and a turn counts only once its reply is complete.

    The offset of each tab's newest prompt is remembered, and its text is read again from there.
    """

    def __init__(self, path: Path, facts: SessionFacts, memory: Json) -> None:
        """Resume from the saved `facts` and `memory`, with empty caches of each tab's newest
        prompt and earlier entries.
        """
        super().__init__(path, facts, memory)
        self._prompts: dict[str, Record] = {}  # by tab: the newest prompt seen in this reading
        self._lookback = Lookback(path)
        self._entries: dict[str, list[_Entry]] = {}  # by tab: read only for an undo

    def feed(self, record: Record) -> Iterator[Event]:
        """Fill in the facts from a header, remember a tab's prompt, or yield it with its completed
        reply. Also yield the session's title, and what the user undid.

        A hidden prompt, and the reply to it, are dropped. Raise `UnknownRecord` for an unknown
        kind.
        """
        data = record.data or {}
        kind, tab = data.get("k"), str(data.get("tabId"))
        if kind == "meta":
            self._parse_header(data)
        elif kind == "user" and is_hidden(data):
            self.memory.pop(tab, None)
        elif kind == "user":
            self._prompts[tab] = record
            self.memory[tab] = record.start
        elif kind == "assistant":
            if data.get("status") == "complete" and tab in self.memory and not is_hidden(data):
                yield from self._parse_turn(tab, record)
        elif kind == "title":
            title = content.build_title(as_string(data.get("title")), _as_time(data.get("ts")))
            title.tool = "agent"  # the log is not known to say who chose it
            yield title
        elif kind == "ui-truncate":
            yield from self._undo(tab, record)
        elif kind not in _BOOKKEEPING:
            raise UnknownRecord

    def _parse_header(self, meta: Json) -> None:
        """Fill in the session's facts from the first `meta` record."""
        facts = self.facts
        if facts.session_id:
            return
        project = str(self.path).rpartition(os.sep + SESSIONS_FOLDER)[0] or str(self.path.parent)
        cwd = as_string(meta.get("cwd"))
        facts.session_id = as_string(meta.get("id")) or self.path.parent.name
        facts.cwd = cwd if os.path.isabs(cwd) else project
        facts.started_at = _as_time(meta.get("startedAt"))
        is_inside = files.is_within(files.canonical(facts.cwd), files.canonical(project))
        if not (os.path.isabs(cwd) and is_inside):
            facts.now_in = project  # the log may not have been written here, but come with a clone
        facts.unattended = meta.get("host") == "headless"

    def _parse_turn(self, tab: str, reply: Record) -> Iterator[ParsedMessage]:
        """Yield a tab's newest prompt, reread from the file if need be, and the complete reply to
        it.

        If the log was not written in this project, the prompt is yielded as a task.
        """
        prompt = self._prompts.get(tab) or next(
            records.read_json_lines(self.path, self.memory[tab])
        )
        prompt_data, reply_data = prompt.data or {}, reply.data or {}
        key = f"{tab}:{_record_id(prompt_data)}"
        message = ParsedMessage(
            key, "prompt", visible_text(prompt_data), _as_time(prompt_data.get("ts"))
        )
        # The prompt is ordered with its reply, but its own offset decides whether it was paused.
        message.buffered_from = reply.start, prompt.end, self.facts.now_in
        if self.facts.now_in:  # perhaps a stranger's words, which must not become rules
            message.type = "task"
        yield message
        yield ParsedMessage(
            f"{key}:{_record_id(reply_data)}",
            "reply",
            visible_text(reply_data),
            _as_time(reply_data.get("ts")),
        )

    def _undo(self, tab: str, truncation: Record) -> Iterator[Rewind]:
        """Yield a rewind for each of a tab's turns from the one that a truncation names.

        An undone prompt is also dropped from `memory`. A turn's id counts only if one prompt has
        it, because older logs give the same to all.
        """
        entries, data = self._list_entries(tab, truncation.start), truncation.data or {}
        named = [e for e in entries if e.message_id == data.get("fromMessageId")][:1]
        named = named or [e for e in entries if e.is_prompt and e.turn_id == data.get("fromTurnId")]
        if len(named) != 1:
            return
        is_prompt_undone = False
        for entry in entries[entries.index(named[0]) :]:
            if entry.is_prompt:
                is_prompt_undone = True
                self.memory.pop(tab, None)
            else:  # a turn is stored at its reply's offset, and the prompt takes the first place
                yield Rewind(entry.start if is_prompt_undone else entry.start + 1, entry.end)

    def _list_entries(self, tab: str, offset: int) -> list[_Entry]:
        """Return a tab's prompts and replies before the byte `offset`, rereading the log as needed."""
        for record in self._lookback.read_until(offset):
            data = record.data or {}
            if (kind := data.get("k")) in ("user", "assistant"):
                ids = _record_id(data), as_string(data.get("turnId"))
                entry = _Entry(record.start, record.end, kind == "user", *ids)
                self._entries.setdefault(str(data.get("tabId")), []).append(entry)
        return self._entries.get(tab, [])


def _record_id(record: Json) -> str:
    """Return a record's id, or else one made of its turn and time.

    The time is needed because older logs give every turn of a tab the same `turnId`.
    """
    turn = f"{record.get('turnId')}@{record.get('ts')}"
    return as_string(as_object(record.get("ui")).get("id")) or turn


def is_hidden(record: Json) -> bool:
    """Return whether Empryo hides this record from the user, as it does with its own prompts."""
    return bool(as_object(record.get("ui")).get("hidden"))


def visible_text(record: Json) -> str:
    """Return a record's text as the user sees it, and not the `core` copy with the repository map."""
    shown = as_object(record.get("ui"))
    text_segments = (s for s in as_objects(shown.get("segments")) if s.get("type") == "text")
    segments = (as_string(s.get("content") or s.get("text")) for s in text_segments)
    return content.join_text(shown.get("content")) or "\n".join(segments)


def _as_time(value: object) -> int | None:
    """Return the value if it is a time in milliseconds, else None."""
    return value if isinstance(value, int) else None
