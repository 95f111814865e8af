"""Queries for messages by position, which is a message's `number` in its session.

Undone messages are included. Retracted ones, and a session's name, to-dos and links, are not.
"""

from collections.abc import Iterator
from typing import NamedTuple

from recalletta.model import ROLES, STRUCTURE_TYPES, Message, MessageType
from recalletta.store import messages
from recalletta.store.database import Store, placeholders

ALL_TYPES = tuple(kind for kind in ROLES if kind not in STRUCTURE_TYPES)
TOOL_TYPES = tuple(kind for kind in ALL_TYPES if ROLES[kind] == "tool")
SPOKEN_TYPES = tuple(kind for kind in ALL_TYPES if ROLES[kind] != "tool")
REQUEST_TYPES = tuple(kind for kind in ALL_TYPES if ROLES[kind] == "user")

_OF_SESSION = "session = (SELECT pk FROM sessions WHERE id = ?)"


class Positioned(NamedTuple):
    """A message with its position."""

    position: int
    message: Message


def _select(
    store: Store, session: str, types: tuple[MessageType, ...], clauses: str, *values: object
) -> Iterator[Positioned]:
    """Yield a session's messages of these types, filtered and ordered by the SQL `clauses`."""
    query = f"""SELECT pk FROM messages
        WHERE {_OF_SESSION} AND NOT retracted AND type IN ({placeholders(types)}) {clauses}"""
    keys = store.column(query, session, *types, *values)
    return map(Positioned._make, messages.select_numbered(store, session, keys))


def iter_all(store: Store, session: str) -> Iterator[Positioned]:
    """Yield a session's messages in order, reading a few at a time."""
    return _select(store, session, ALL_TYPES, "ORDER BY number")


def iter_after(
    store: Store, session: str, position: int, types: tuple[MessageType, ...], limit: int
) -> Iterator[Positioned]:
    """Yield up to `limit` messages of these types that follow a position, nearest first."""
    return _select(store, session, types, "AND number > ? ORDER BY number LIMIT ?", position, limit)


def iter_before(
    store: Store,
    session: str,
    position: int,
    types: tuple[MessageType, ...],
    limit: int,
    *,
    undone_too: bool = True,
) -> Iterator[Positioned]:
    """Yield up to `limit` messages of these types that precede a position, nearest first."""
    clauses = "AND number < ? AND undone <= ? ORDER BY number DESC LIMIT ?"
    return _select(store, session, types, clauses, position, undone_too, limit)


def get_last(store: Store, session: str) -> int:
    """Return the highest position that any row of a session has, or -1 if it has no rows."""
    query = f"SELECT number FROM messages WHERE {_OF_SESSION} ORDER BY number DESC LIMIT 1"
    return next(iter(store.column(query, session)), -1)


def count_between(store: Store, session: str, first: int, last: int) -> int:
    """Return how many messages lie between two positions, without those at either."""
    query = f"""SELECT count(*) FROM messages WHERE {_OF_SESSION} AND number > ? AND number < ?
        AND NOT retracted AND type NOT IN {STRUCTURE_TYPES}"""
    return int(store.value(query, session, first, last))
