"""Stores the summaries that a model has written of sessions."""

from recalletta.model import Session
from recalletta.store import sessions
from recalletta.store.database import Store


def get_latest(store: Store, session: str) -> str | None:
    """Return the latest summary of a session, or None if it has none."""
    query = "SELECT text FROM summaries WHERE session = ? ORDER BY pk DESC"
    return next(iter(store.column(query, session)), None)


def add(store: Store, session: str, change: str, text: str) -> None:
    """Store a session's summary as part of the journal's change with the id `change`."""
    store.run("INSERT INTO summaries VALUES (NULL, ?, ?, ?)", session, change, text)


def list_sessions_to_summarise(
    store: Store, start: int, end: int, min_messages: int, limit: int
) -> list[Session]:
    """Return the top-level sessions last updated from `start` to `end` that have at least
    `min_messages`, newest first.

    Those that have a summary already are included. Only sessions captured on this machine count:
    another machine summarises its own.
    """
    condition = f"""updated_at BETWEEN ? AND ? AND {sessions.IS_TOP_LEVEL} AND EXISTS (
        SELECT 1 FROM messages WHERE session = sessions.pk AND number = ? AND source IS NOT NULL
    ) ORDER BY updated_at DESC LIMIT ?"""
    return sessions.select(store, condition, start, end, min_messages - 1, limit)
