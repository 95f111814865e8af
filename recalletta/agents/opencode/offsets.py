"""The offsets of an opencode session's records, which are the same wherever the session is kept.

An offset is a message's time of creation, which no deletion shifts. While a clock that was set
back is behind, each message is placed a millisecond after the one before.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from recalletta.agents.content import as_object
from recalletta.agents.records import Record
from recalletta.model import Json

PER_MS = 1024  # offsets in one millisecond, which keep the parts of one message in order


class ListedMessage(NamedTuple):
    """A message whose content has not been read yet."""

    id: str
    created: int
    is_backdated: bool = False  # written after the clock was set back to before its session began
    is_version2: bool = False  # it is in the table of opencode 2
    tie: int = 0  # how many earlier messages have the same time
    place: int = 0  # its offset, in milliseconds


# Returns a message's `info` and `parts` in the shape of opencode 1, or None if it is broken.
Loader = Callable[[ListedMessage], Json | None]


def assign_places(messages: Iterable[ListedMessage]) -> list[ListedMessage]:
    """Return a session's messages, which are given in order, with their `tie` and `place`."""
    placed, place, ties = [], 0, Counter[int]()
    for message in messages:
        place = message.created if message.created >= place else place + 1
        placed.append(message._replace(tie=ties[message.created], place=place))
        ties[message.created] += 1
    return placed


def build_records(
    session: Json, listed: list[ListedMessage], load: Loader, offset: int
) -> Iterator[Record]:
    """Yield a session's header, its messages from the last reply before `offset` on, and its state.

    That reply is read again because it may have grown, and after an undo every message is. A broken
    message is a record with no data.
    """
    yield Record(0, offset, {"type": "session", "forked_from": None} | session)
    if not (listed or offset):
        return
    first = _find_resume_index(listed, load, offset)
    for index, message in enumerate(listed[first:], first):
        if data := load(message):
            data |= {
                "type": "message",
                "created": message.created,
                "tie": message.tie,
                "is_backdated": message.is_backdated,
                "previous_end": _get_end(listed[max(0, index - 1) : index]),
            }
        yield Record(message.place * PER_MS, _get_end([message]), data)
    end = _get_end(listed)
    reverted_from = _find_revert_offset(as_object(session.get("revert")), listed)
    state = {
        "type": "state",
        "title": session.get("title"),
        "at": listed[-1].created if listed else None,
        "undone": [min(end, reverted_from), max(end, offset)],
    }
    # Ending before the reverted messages has them read again, so that a redo can bring them back.
    yield Record(0, min(end, reverted_from), state)


def _get_end(listed: list[ListedMessage]) -> int:
    """Return the offset after the last of these messages, or 0 if there are none."""
    return (listed[-1].place + 1) * PER_MS if listed else 0


def _find_revert_offset(revert: Json, listed: list[ListedMessage]) -> int:
    """Return the offset from which the session's `revert` undoes messages, or else their end.

    A revert that names a part leaves the message of that part in force.
    """
    for message in listed:
        if message.id == revert.get("messageID"):
            return _get_end([message]) if revert.get("partID") else message.place * PER_MS
    return _get_end(listed)


def _find_resume_index(listed: list[ListedMessage], load: Loader, offset: int) -> int:
    """Return the index in `listed` of the last reply before `offset`, at which reading resumes.

    Return 0 if there is none, or an undo removed the message at `offset`. A reply that is not
    placed at its own time is passed over: an undo frees its place for another.
    """
    read = [message for message in listed if message.place < offset // PER_MS]
    if _get_end(read) != offset:
        return 0
    for index, message in reversed(list(enumerate(read))):
        data = load(message) if message.place == message.created else None
        if data and data["info"].get("role") == "assistant":
            return index
    return 0
