"""Empryo."""

import os
from collections.abc import Iterator
from pathlib import Path

from recalletta import files
from recalletta.agents import content, records
from recalletta.agents.content import mapping, objects, string
from recalletta.agents.empryo import SESSIONS_FOLDER
from recalletta.agents.parser import Entry, Event, Facts, Parser, UnknownRecord
from recalletta.agents.records import Record
from recalletta.model import Json

_BOOKKEEPING = frozenset(
    "system tab title tool-end tool-start turn-checkpoint ui-clear ui-truncate".split()  # noqa: SIM905
)


class EmpryoParser(Parser):
    """Tabs interleave in one log, and a turn counts only once its reply is complete.

    So the place of each tab's newest prompt is remembered, and its text is read again from there.
    """

    def __init__(self, path: Path, facts: Facts, memory: Json) -> None:
        super().__init__(path, facts, memory)
        self._prompts: dict[str, Record] = {}  # by tab: those met in this reading

    def feed(self, record: Record) -> Iterator[Event]:
        data = record.data or {}
        kind, tab = data.get("k"), str(data.get("tabId"))
        if kind == "meta":
            self._header(data)
        elif kind == "user" and is_hidden(data):
            self.memory.pop(tab, None)
        elif kind == "user":
            self._prompts[tab], self.memory[tab] = record, record.start
        elif kind == "assistant":
            if data.get("status") == "complete" and tab in self.memory and not is_hidden(data):
                yield from self._turn(tab, record)
        elif kind not in _BOOKKEEPING:
            raise UnknownRecord

    def _header(self, meta: Json) -> None:
        facts, folder = self.facts, str(self.path).rpartition(os.sep + SESSIONS_FOLDER)[0]
        if not facts.session_id:
            named, folder = string(meta.get("cwd")), folder or str(self.path.parent)
            facts.session_id = string(meta.get("id")) or self.path.parent.name
            facts.cwd = named if os.path.isabs(named) else folder
            facts.started_at = _time(meta.get("startedAt"))
            is_inside = files.is_within(files.canonical(facts.cwd), files.canonical(folder))
            if not (os.path.isabs(named) and is_inside):
                facts.now_in = folder  # not shown to be written here: it may have come with a clone
            facts.unattended = meta.get("host") == "headless"

    def _turn(self, tab: str, reply: Record) -> Iterator[Entry]:
        prompt = self._prompts.get(tab) or next(records.json_lines(self.path, self.memory[tab]))
        asked, answered = prompt.data or {}, reply.data or {}
        key = f"{tab}:{_own_id(asked)}"
        said = Entry(key, "prompt", visible_text(asked), _time(asked.get("ts")))
        # It is ordered with its reply, but paused by its own place.
        said.held_from = reply.start, prompt.end, self.facts.now_in
        if self.facts.now_in:  # perhaps a stranger's words, which must not become rules
            said.type = "task"
        yield said
        yield Entry(
            f"{key}:{_own_id(answered)}", "reply", visible_text(answered), _time(answered.get("ts"))
        )


def _own_id(record: Json) -> str:
    """Older logs give every turn of a tab the same `turnId`."""
    turn = f"{record.get('turnId')}@{record.get('ts')}"
    return string(mapping(record.get("ui")).get("id")) or turn


def is_hidden(record: Json) -> bool:
    return bool(mapping(record.get("ui")).get("hidden"))


def visible_text(record: Json) -> str:
    """Never the `core` copy, which has the repository's map appended."""
    shown = mapping(record.get("ui"))
    said = (s for s in objects(shown.get("segments")) if s.get("type") == "text")
    segments = (string(s.get("content") or s.get("text")) for s in said)
    return content.text_of(shown.get("content")) or "\n".join(segments)


def _time(value: object) -> int | None:
    return value if isinstance(value, int) else None
