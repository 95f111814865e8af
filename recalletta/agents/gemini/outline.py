"""An outline of the messages in a Gemini transcript, for the records that name earlier ones."""

from collections.abc import Collection
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from recalletta import times
from recalletta.agents.content import as_object, as_objects, as_string, text_parts
from recalletta.agents.lookback import Lookback
from recalletta.agents.records import Record
from recalletta.model import Json

_BURST_MS = 2000


class Entry(NamedTuple):
    """What the outline knows of one message."""

    start: int  # of the record in which it first stood
    type: str
    at: int
    has_calls: bool
    has_tokens: bool


class Outline:
    """The messages up to some record, and which of them a compression wrote. It holds no text."""

    def __init__(self, path: Path) -> None:
        """Begin an empty outline. The file is not read until `extend_to`."""
        self._lookback = Lookback(path)
        self.entries: dict[str, Entry] = {}  # by id, in the order of writing
        self.copies: set[str] = set()  # the ids of all that compressions wrote
        self.new_copies: list[str] = []  # those of the last record's compression, in order
        self._removed: set[str] = set()

    def extend_to(self, last: Record) -> None:
        """Add the file's records up to and including `last`."""
        for record in self._lookback.read_until(last.end):
            data, self.new_copies = record.data or {}, []
            listed = as_objects(as_object(data.get("$set")).get("messages"))
            for message in listed or [data]:
                self._add(message, record.start)
            if listed:
                self._remove(self.entries.keys() - {as_string(each.get("id")) for each in listed})
            elif "$rewindTo" in data and (target := self.entries.get(as_string(data["$rewindTo"]))):
                self._removed.update(k for k, e in self.entries.items() if e.start >= target.start)
            else:
                self._remove(text_parts(as_object(data.get("$patch")).get("removeIds")))

    def _add(self, message: Json, start: int) -> None:
        """Add or update a message's entry, keeping the offset at which it first stood."""
        if key := as_string(message.get("id")):
            self.entries[key] = Entry(
                self.entries[key].start if key in self.entries else start,
                as_string(message.get("type")),
                times.from_iso(message.get("timestamp")) or 0,
                bool(message.get("toolCalls")),
                bool(message.get("tokens")),
            )

    def _remove(self, ids: Collection[str]) -> None:
        """Note that messages left the model's history, and what a compression put in their place.

        A compression writes a summary, a stock reply and copies of the latest messages in one
        burst, under new ids and with no tokens, and then removes the originals.
        """
        removed = (set(ids) & self.entries.keys()) - self._removed
        if not removed:
            return
        self._removed |= removed
        added = list(takewhile(lambda key: key not in self._removed, reversed(self.entries)))[::-1]
        entries = [self.entries[key] for key in added]
        if [entry.type for entry in entries[:2]] != ["user", "gemini"]:
            return
        written_at = [entry.at for entry in entries]
        is_burst = max(written_at) - min(written_at) < _BURST_MS
        if is_burst and not any(entry.has_tokens for entry in entries):
            self.new_copies = added
            self.copies.update(added)
