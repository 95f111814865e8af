"""The `setbacks` table: the changes to files that were refused, reverted or corrected.

It is derived from messages. Triggers delete a row when a message that it quotes changes.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from recalletta.model import Message
from recalletta.store import message_positions, messages
from recalletta.store.database import Store, placeholders
from recalletta.store.message_positions import Positioned
from recalletta.store.sessions import Scope, primary_key

Kind = Literal["refused", "undone", "reverted", "corrected"]


class Setback(NamedTuple):
    """A change to a file that the user did not let stand."""

    path: str
    kind: Kind
    start: int  # the position of the first message that it quotes
    position: int  # of the message that ended the change, which is the last that it quotes
    at: int
    tried: str  # what the change did, or ""
    said: str  # why it did not stand
    is_lasting: bool  # the words hold for more than that one change


_COLUMNS = ", ".join(Setback._fields)
_MANY_EDITORS = 200
_SPAN = 1000  # messages


def list_for_file(
    store: Store, scope: Scope, path: str, since: int, limit: int
) -> list[tuple[str, Setback]]:
    """Return a file's setbacks since a time, with their sessions' ids: lasting ones, then newest."""
    condition, values = scope.to_sql()
    query = f"""SELECT id, {_COLUMNS} FROM setbacks CROSS JOIN sessions ON pk = session
        WHERE path = ? AND at >= ? AND {condition} ORDER BY is_lasting DESC, at DESC LIMIT ?"""
    return [(row[0], Setback(*row[1:])) for row in store.rows(query, path, since, *values, limit)]


def list_editors(store: Store, scope: Scope, path: str, after: int, limit: int) -> list[str]:
    """Return the ids of up to `limit` sessions that began after a time and edited a file.

    For a file with very many editors, it is quicker to go through the sessions since that time.
    """
    condition, values = scope.to_sql()
    editors = "SELECT 1 FROM touched WHERE path = ? AND edited LIMIT 1 OFFSET ?"
    by_time = after and scope.project and store.value(editors, path, _MANY_EDITORS)
    tables = "sessions CROSS JOIN touched" if by_time else "touched CROSS JOIN sessions"
    query = f"""SELECT id FROM {tables} ON pk = session WHERE path = ? AND edited
        AND started_at > ? AND updated_at > ? AND {condition} LIMIT ?"""
    return store.column(query, path, after, after, *values, limit)


def list_latest_requests(store: Store, session: str, until: int, limit: int) -> list[Message]:
    """Return the last prompts, tasks and plans among a session's last 1,000 messages up to a time,
    newest first.
    """
    query = "SELECT number FROM messages WHERE session = ? AND at <= ? ORDER BY number DESC LIMIT 1"
    last = store.value(query, primary_key(store, session), until)
    if last is None:
        return []
    clauses = """AND type IN ('prompt', 'task', 'plan') AND number BETWEEN ? AND ?
        ORDER BY number DESC LIMIT ?"""
    return list(messages.select(store, session, clauses, last - _SPAN, last, limit))


def list_latest_edits(store: Store, session: str, path: str, after: int) -> list[Message]:
    """Return the calls after a time that edit a file, among a session's last 1,000 messages."""
    clauses = """AND number >= ? AND edits AND at > ?
        AND ? IN (SELECT value FROM json_each(files))"""
    first = message_positions.get_last(store, session) - _SPAN
    return list(messages.select(store, session, clauses, first, after, path))


def get_progress(store: Store, version: int) -> int:
    """Return the sequence of the last block that this version has scanned, or 0."""
    return int(store.value("SELECT sequence FROM setback_scan WHERE version = ?", version) or 0)


def set_progress(store: Store, version: int, sequence: int) -> None:
    """Record the last block that was scanned, in place of any version's record."""
    store.run("DELETE FROM setback_scan")
    store.run("INSERT INTO setback_scan VALUES (?, ?)", version, sequence)


def list_blocks_after(store: Store, sequence: int, limit: int) -> list[tuple[int, str, int]]:
    """Return (sequence, session id, first position) of the next blocks that changed."""
    query = f"""SELECT sequence, id, number * {messages.BLOCK_SIZE} FROM blocks
        CROSS JOIN sessions ON pk = session WHERE sequence > ? ORDER BY sequence LIMIT ?"""
    return store.rows(query, sequence, limit)


def list_steps(store: Store, session: str, first: int, last: int) -> list[Positioned]:
    """Return the messages between two positions that can tell of a setback, undone ones too.

    Those are prompts, tasks, replies, calls that may change files, and unsuccessful results.
    """
    clauses = """AND number BETWEEN ? AND ? AND (type IN ('prompt', 'task', 'reply') OR failed
        OR stopped IS NOT NULL OR (type = 'call' AND (edits OR files IS NULL))) ORDER BY number"""
    query = f"SELECT number FROM messages WHERE session = ? AND NOT retracted {clauses}"
    numbers = store.column(query, primary_key(store, session), first, last)
    found = messages.select(store, session, clauses, first, last, undone_too=True)
    return list(map(Positioned, numbers, found))


def replace_between(
    store: Store, session: str, first: int, last: int, found: Iterable[Setback]
) -> None:
    """Replace the setbacks between two positions of a session."""
    key = primary_key(store, session)
    delete = "DELETE FROM setbacks WHERE session = ? AND position BETWEEN ? AND ?"
    store.run(delete, key, first, last)
    insert = (
        f"REPLACE INTO setbacks (session, {_COLUMNS}) VALUES (?, {placeholders(Setback._fields)})"
    )
    store.db.executemany(insert, ((key, *setback) for setback in found))
