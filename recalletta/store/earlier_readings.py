"""Queries for what earlier readings of a transcript have stored, retracted messages included."""

from recalletta.store import sessions
from recalletta.store.database import Store


def list_from_older_parser(store: Store, session: str, parser: int) -> dict[str, bool]:
    """Return, by id, whether each of a session's messages from a parser older than `parser` is
    retracted.
    """
    query = "SELECT id, retracted FROM messages WHERE session = ? AND parser < ?"
    rows = store.rows(query, sessions.primary_key(store, session), parser)
    return {message.hex(): bool(is_retracted) for message, is_retracted in rows}


def is_retracted(store: Store, session: str, message: str) -> bool:
    """Return whether a session has this message, but only as a retraction."""
    query = "SELECT retracted FROM messages WHERE session = ? AND id = ?"
    return bool(store.value(query, sessions.primary_key(store, session), bytes.fromhex(message)))
