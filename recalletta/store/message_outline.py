"""Queries for the order and position of a session's messages, which read none of their text."""

from recalletta.store import sessions
from recalletta.store.database import Store


def list_headers(store: Store, session: str) -> list[tuple[int, bytes, str, str | None, int]]:
    """Return the row key, id, type, tool and time of each of a session's messages, in order."""
    query = """SELECT pk, id, type, tool, at FROM messages WHERE session = ? AND NOT retracted
        ORDER BY ordinal, number"""
    return store.rows(query, sessions.primary_key(store, session))


def find_nth_message(
    store: Store, session_key: int, first_number: int, is_tool: bool, offset: int
) -> tuple[str, str] | None:
    """Return the session id and message id of the message `offset` places after `first_number`.

    With `is_tool` only tool calls and results are counted, and otherwise only the other messages.
    Return None if there are too few.
    """
    query = """SELECT sessions.id, messages.id FROM messages JOIN sessions ON sessions.pk = session
        WHERE session = ? AND number >= ? AND (type IN ('call', 'output')) = ? AND NOT retracted
        ORDER BY number LIMIT 1 OFFSET ?"""
    rows = store.rows(query, session_key, first_number, is_tool, offset)
    return (rows[0][0], rows[0][1].hex()) if rows else None
