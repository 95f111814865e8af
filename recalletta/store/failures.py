"""Queries for failed tool calls, and for the work that followed them."""

from recalletta.store import messages
from recalletta.store.database import Store, as_json
from recalletta.store.message_positions import Positioned

_STANDING = "session = ? AND NOT retracted AND NOT undone"


def list_in_block(store: Store, session: int, position: int) -> list[Positioned]:
    """Return the results in the block that holds a position, the latest first.

    `session` is a row key. Those that did not fail are included, since a pipe hides a failure. Those
    of calls that name a file are not.
    """
    first = position - position % messages.BLOCK_SIZE
    clauses = """AND number >= ? AND number < ? AND type = 'output' AND stopped IS NULL
        AND NOT EXISTS (SELECT 1 FROM messages AS called WHERE called.session = messages.session
            AND called.id = messages.call AND called.files IS NOT NULL) ORDER BY number DESC"""
    return _select(store, session, clauses, first, first + messages.BLOCK_SIZE)


def list_work(store: Store, session: int, first: int, last: int) -> list[Positioned]:
    """Return in order the prompts, replies, calls and results from one position to another.

    `session` is a row key.
    """
    clauses = """AND number BETWEEN ? AND ? AND type IN ('prompt', 'reply', 'call', 'output')
        ORDER BY number"""
    return _select(store, session, clauses, first, last)


def list_session_keys(store: Store, ids: tuple[str, ...]) -> list[int]:
    """Return the row keys of the stored sessions with these ids."""
    query = "SELECT pk FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
    return store.column(query, as_json(ids))


def _select(store: Store, session: int, clauses: str, *values: object) -> list[Positioned]:
    """Return the messages of a session that the SQL `clauses` choose, without undone ones."""
    query = f"SELECT number, pk FROM messages WHERE {_STANDING} {clauses}"
    rows = store.rows(query, session, *values)
    found = ((number, messages.get_by_primary_key(store, key)) for number, key in rows)
    return [Positioned(number, message) for number, message in found if message]
