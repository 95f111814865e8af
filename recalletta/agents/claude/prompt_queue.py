"""Follows the prompts that are typed while Claude Code works, so that each is stored once."""

from typing import Any, NamedTuple

from recalletta.agents import content
from recalletta.agents.claude import user_text
from recalletta.agents.records import Record
from recalletta.model import Json

_MAX_REMEMBERED = 16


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

    A `remove` need not say which prompt it took. So all that wait are stored then, lest one be
    lost, and one that later leaves in another way is retracted.
    """

    def __init__(self, memory: Json) -> None:
        """Resume from the parser's `memory`, adding the keys that it lacks."""
        self._memory = memory
        self._waiting: list[list[object]] = memory.setdefault("queue", [])
        # Of each absorbed prompt: its fingerprint, its key, and whether a reply has followed.
        self._absorbed: list[list[Any]] = memory.setdefault("absorbed_prompts", [])
        self._written: dict[str, str] = memory.setdefault("prompts", {})  # see `is_second_copy`

    def apply(self, record: Record, folder: str) -> list[QueuedPrompt]:
        """Apply a `queue-operation` record, and return the prompts that it absorbs into the turn.

        An operation that names no prompt applies to all. Notifications share the queue and may be
        overtaken, so a prompt's place in it says nothing.
        """
        data = record.data or {}
        operation = data.get("operation")
        text = user_text.read_text(data.get("content"))
        fingerprint = _fingerprint(text)
        if operation == "enqueue":
            # The same words were typed again, so their next record is not a second copy.
            self._written.pop(str(fingerprint), None)
            self._absorbed[:] = [
                [earlier, key, is_answered]
                for earlier, key, is_answered in self._absorbed
                if not is_answered or (data.get("content") and earlier != fingerprint)
            ]
            if text and not user_text.is_built_in_command(text):
                self._waiting.append([fingerprint, record.start, record.end, folder])
                del self._waiting[:-_MAX_REMEMBERED]
        elif operation == "dequeue":
            self._memory["dequeued"] = self._memory.get("dequeued", 0) + 1
        elif operation == "remove":
            removed = self._pop(fingerprint) if data.get("content") else self._pop_all()
            if "absorbed" in str(data.get("reason") or "absorbed"):
                return [QueuedPrompt._make(prompt) for prompt in removed]
        else:
            self._pop(fingerprint)
        return []

    def take_back(self, text: str) -> str | None:
        """Empty the queue for a `popAll` of `text`. Return its key if it was stored as absorbed."""
        fingerprint = _fingerprint(text)
        if any(prompt[0] == fingerprint for prompt in self._pop_all()):
            return None
        return self._pop_absorbed(fingerprint, answered_too=True)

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

    def _pop_absorbed(self, fingerprint: int, *, answered_too: bool) -> str | None:
        """Forget the first absorbed prompt with this fingerprint, and return its key, if any."""
        for index, (earlier, key, is_answered) in enumerate(self._absorbed):
            if earlier == fingerprint and (answered_too or not is_answered):
                del self._absorbed[index]
                return str(key)
        return None

    def remember_absorbed(self, prompt: QueuedPrompt, key: str) -> None:
        """Remember the key under which an absorbed prompt is stored, in case a copy follows."""
        self._absorbed.append([prompt.fingerprint, key, False])
        del self._absorbed[:-_MAX_REMEMBERED]

    def note_reply(self) -> None:
        """Remember a reply, after which the same words are a new prompt unless the queue sends them."""
        self._memory.pop("dequeued", None)
        for prompt in self._absorbed:
            prompt[2] = True
        for fingerprint, written_as in list(self._written.items()):
            if written_as == "record":
                del self._written[fingerprint]
            else:
                self._written[fingerprint] = "answered"

    def deliver(self, text: str, written_as: str) -> str | None:
        """Take from the queue a prompt that is now written as an "attachment" or a "record".

        Return the key under which it was stored as absorbed, if it was. A dequeued record that
        matches none is taken for the oldest, which may have been joined or had pasted text filled in.
        """
        fingerprint = _fingerprint(text)
        dequeued = self._memory.get("dequeued", 0) if written_as == "record" else 0
        if not dequeued:
            key = self._pop_absorbed(fingerprint, answered_too=written_as == "attachment")
            if not key:
                self._pop(fingerprint)
            return key
        self._memory["dequeued"] -= 1
        if self._pop(fingerprint):
            return None
        key = self._pop_absorbed(fingerprint, answered_too=True)
        if not (key or text.startswith("<")):
            del self._waiting[:dequeued]
            self._memory["dequeued"] = 0
        return key

    def is_second_copy(self, text: str, written_as: str) -> bool:
        """Return True if a prompt repeats a recent one, and forget that one. Else remember it.

        `written_as` is "attachment" or "record", and only a prompt that was written the other way
        counts; after a reply, only if it is dequeued. A new "record" clears the remembered prompts.
        """
        fingerprint = str(_fingerprint(text))
        earlier = self._written.pop(fingerprint, written_as)
        if earlier != written_as and (earlier != "answered" or self._memory.get("dequeued")):
            return True
        if written_as == "record" or len(self._written) >= _MAX_REMEMBERED:
            self._written.clear()
        self._written[fingerprint] = written_as
        return False


def _fingerprint(text: str) -> int:
    """Return a prompt's fingerprint, without regard to white space, which a command's record loses."""
    return content.fingerprint(" ".join(text.split()))
