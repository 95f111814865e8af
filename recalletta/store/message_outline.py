"""Queries for the order and position of a session's messages, which read none of their text."""

from typing import NamedTuple

from recalletta.model import STRUCTURE_TYPES
from recalletta.store import search_queries, sessions
from recalletta.store.database import Store


class Header(NamedTuple):
    """What places a message in its session."""

    key: int  # its row key
    id: str
    type: str
    tool: str | None
    at: int
    call: str  # of a result: the id of its call, or ""


def list_headers(store: Store, session: str) -> list[Header]:
    """Return the headers of a session's messages in order, without its name, to-dos and links."""
    query = f"""SELECT pk, lower(hex(id)), type, tool, at, lower(hex(call)) FROM messages
        WHERE session = ? AND NOT retracted AND type NOT IN {STRUCTURE_TYPES}
        ORDER BY ordinal, number"""
    return [Header(*row) for row in store.rows(query, sessions.primary_key(store, session))]


def find_nth_message(
    store: Store, session_key: int, first_number: int, is_tool: bool, offset: int
) -> tuple[str, str] | None:
    """Return the session id and message id of the message `offset` places after `first_number`.

    Only the messages that one kind of passage is made of are counted, as in
    `search_queries.texts_to_block_end`. Return None if there are too few.
    """
    query = f"""SELECT sessions.id, messages.id FROM messages JOIN sessions ON sessions.pk = session
        WHERE session = ? AND number >= ? AND {search_queries.build_passage_condition(is_tool)}
        ORDER BY number LIMIT 1 OFFSET ?"""
    rows = store.rows(query, session_key, first_number, offset)
    return (rows[0][0], rows[0][1].hex()) if rows else None
