"""Queries for exchanges: a prompt and the replies that it got, up to the next prompt."""

from collections.abc import Collection
from typing import NamedTuple

from recalletta.store.database import Store, placeholders
from recalletta.store.search_queries import BlockMessage
from recalletta.store.sqlite import decompress_text

_REQUESTS = ("prompt", "task")


class Exchange(NamedTuple):
    """The numbers of an exchange's messages, in order. Tool traffic is left out."""

    session: int  # its row key
    request: int | None  # None if it lies before the part that was read
    replies: list[int]  # and plans
    sizes: list[int]  # the stored bytes of each of `numbers`

    @property
    def numbers(self) -> list[int]:
        """Return the numbers of the request and the replies."""
        return self.replies if self.request is None else [self.request, *self.replies]


def list_exchanges(store: Store, session: int, first: int, last: int) -> list[Exchange]:
    """Return the exchanges among a session's messages `first` to `last`, without undone turns."""
    query = """SELECT number, type, length(body) FROM messages WHERE session = ?
        AND number BETWEEN ? AND ? AND type IN ('prompt', 'task', 'reply', 'plan')
        AND NOT retracted AND NOT undone ORDER BY number"""
    found: list[Exchange] = []
    for number, kind, size in store.rows(query, session, first, last):
        if kind in _REQUESTS:
            found.append(Exchange(session, number, [], []))
        elif found:
            found[-1].replies.append(number)
        else:
            found.append(Exchange(session, None, [number], []))
        found[-1].sizes.append(size)
    return found


def read_messages(store: Store, session: int, numbers: Collection[int]) -> list[BlockMessage]:
    """Return a session's messages with these numbers, in order, without retracted or undone ones."""
    query = f"""SELECT number, type, at, body FROM messages WHERE session = ?
        AND number IN ({placeholders([*numbers])}) AND NOT retracted AND NOT undone ORDER BY number"""
    rows = store.rows(query, session, *numbers)
    return [
        BlockMessage(number, kind, at, decompress_text(body)) for number, kind, at, body in rows
    ]
