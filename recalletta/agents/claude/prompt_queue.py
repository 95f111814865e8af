"""Follows the prompts that are typed while Claude Code works, so that each is stored once."""

import re
from typing import NamedTuple

from recalletta.agents import content
from recalletta.agents.claude import user_text
from recalletta.agents.records import Record
from recalletta.model import Json

_MAX_REMEMBERED = 16
_SLASH_COMMAND = re.compile(r"/[\w:-]+(\s|\Z)")


class QueuedPrompt(NamedTuple):
    """A prompt that waits in the queue, described without its text."""

    fingerprint: int
    start: int  # of its `enqueue` record
    end: int
    folder: str  # in which the session worked at that time


class PromptQueue:
    """The state of Claude Code's queue, kept in the parser's memory.

    A prompt leaves the queue in one of three ways. After `dequeue` it comes as a user record. With
    `popAll` the user takes it back. With `remove` it is absorbed into the running turn, and only
    some versions then write it again, as an attachment.
    """

    def __init__(self, memory: Json) -> None:
        """Resume from the parser's `memory`, adding the keys that it lacks."""
        self._waiting: list[list[object]] = memory.setdefault("queue", [])
        self._absorbed: dict[str, str] = memory.setdefault("absorbed", {})  # keys, by fingerprint
        self._written: dict[str, str] = memory.setdefault("prompts", {})  # see `is_second_copy`

    def apply(self, record: Record, folder: str) -> list[QueuedPrompt]:
        """Apply a `queue-operation` record, and return the prompts that it absorbs into the turn.

        An operation that names no prompt applies to all. Notifications share the queue and may be
        overtaken, so a prompt's place in it says nothing.
        """
        data = record.data or {}
        operation = data.get("operation")
        text = user_text.read_text(data.get("content"))
        fingerprint = content.fingerprint(text)
        if operation == "enqueue":
            # The same words were typed again, so their next record is not a second copy.
            self._written.pop(str(fingerprint), None)
            self._absorbed.pop(str(fingerprint), None)
            if text and not _SLASH_COMMAND.match(text):
                self._waiting.append([fingerprint, record.start, record.end, folder])
                del self._waiting[:-_MAX_REMEMBERED]
        elif operation == "popAll":
            self._waiting.clear()
        elif operation == "remove":
            removed = self._pop(fingerprint) if data.get("content") else self._pop_all()
            if "absorbed" in str(data.get("reason") or "absorbed"):
                return [QueuedPrompt._make(prompt) for prompt in removed]
        elif operation != "dequeue":
            self._pop(fingerprint)
        return []

    def _pop(self, fingerprint: int) -> list[list[object]]:
        """Remove the first waiting prompt with this fingerprint, and return it in a list, if any."""
        for index, prompt in enumerate(self._waiting):
            if prompt[0] == fingerprint:
                return [self._waiting.pop(index)]
        return []

    def _pop_all(self) -> list[list[object]]:
        """Remove and return all waiting prompts."""
        removed = self._waiting.copy()
        self._waiting.clear()
        return removed

    def remember_absorbed(self, prompt: QueuedPrompt, key: str) -> None:
        """Remember the key under which an absorbed prompt is stored, in case a copy follows."""
        if len(self._absorbed) < _MAX_REMEMBERED:
            self._absorbed[str(prompt.fingerprint)] = key

    def forget_absorbed(self) -> None:
        """Forget the absorbed prompts, because the same words after a reply are a new prompt."""
        self._absorbed.clear()

    def deliver(self, text: str, starts_turn: bool) -> str | None:
        """Take from the queue a prompt that now has a record of its own.

        Return the key under which it was stored as absorbed, if it was. A prompt that `starts_turn`
        and matches none is taken for the oldest, whose pasted text may have been filled in.
        """
        fingerprint = content.fingerprint(text)
        if key := self._absorbed.pop(str(fingerprint), None):
            return key
        if not self._pop(fingerprint) and starts_turn:
            del self._waiting[:1]
        return None

    def is_second_copy(self, text: str, written_as: str) -> bool:
        """Return True if a prompt repeats a recent one, and forget that one. Else remember it.

        `written_as` is "attachment" or "record", and only a prompt that was written the other way
        counts. A new "record" clears the remembered prompts first.
        """
        fingerprint = str(content.fingerprint(text))
        if self._written.pop(fingerprint, written_as) != written_as:
            return True
        if written_as == "record" or len(self._written) >= _MAX_REMEMBERED:
            self._written.clear()
        self._written[fingerprint] = written_as
        return False
