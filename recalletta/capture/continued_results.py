"""Adds the later output and the outcome of a long-running command to its stored result.

The parts are joined in the store, since a checkpoint may hold no text, and since each part must
pass the privacy filters when it is read.
"""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from recalletta.model import Message, Session
from recalletta.store import messages
from recalletta.store.database import Store
from recalletta.text import truncate_middle


class Continuation(NamedTuple):
    """A later part of a tool's result."""

    part: Message  # redacted, and with the id of the result
    replaces: str  # is removed from the start of the result's text


def save(store: Store, session: Session, continuations: Iterable[Continuation], limit: int) -> int:
    """Add each part to its stored result, cut to `limit` characters. Return how many changed.

    A part is ignored if its result is not stored, or already has it. A hidden part retracts the
    whole result, as it would have if all the output had come at once.
    """
    changed: dict[str, Message] = {}
    for part, replaces in continuations:
        result = changed.get(part.id) or messages.get(store, session.id, part.id)
        if not result or result.retracted or result.revision[2] >= part.revision[2]:
            continue
        if part.retracted:
            changed[part.id] = messages.make_retraction(result, part.revision)
            continue
        text = f"{result.text.removeprefix(replaces)}\n{part.text}".lstrip("\n")
        changed[part.id] = replace(
            result,
            text=truncate_middle(text, limit),
            revision=part.revision,
            failed=part.failed,
            exit_status=part.exit_status,
            stopped=part.stopped,
        )
    return messages.save(store, session, changed.values(), None)
