"""Queries for runs of messages: the latest of a type, those around a call, those newly stored."""

from collections.abc import Iterator

from recalletta.model import Message
from recalletta.store import messages, sessions
from recalletta.store.database import Store


def list_latest(store: Store, session: str, limit: int) -> list[Message]:
    """Return a session's latest messages of any type, newest first."""
    return list(messages.select(store, session, "ORDER BY number DESC LIMIT ?", limit))


def list_latest_prompts(store: Store, session: str, limit: int) -> list[Message]:
    """Return a session's latest prompts, newest first."""
    clauses = "AND type = 'prompt' ORDER BY number DESC LIMIT ?"
    return list(messages.select(store, session, clauses, limit))


def list_latest_changing_calls(store: Store, session: str, limit: int) -> list[Message]:
    """Return a session's latest tool calls that may change files, newest first.

    Those are edits, and calls that name no file, such as shell commands. A limit of -1 means all.
    """
    clauses = "AND type = 'call' AND (edits OR files IS NULL) ORDER BY number DESC LIMIT ?"
    return list(messages.select(store, session, clauses, limit))


def iter_prompts_and_replies(store: Store, session: str) -> Iterator[Message]:
    """Yield a session's prompts and replies in order, without tool calls and their output."""
    clauses = "AND type IN ('prompt', 'reply') ORDER BY ordinal, number"
    return messages.select(store, session, clauses)


def list_prompts_until(store: Store, session: str, at: int, limit: int) -> list[Message]:
    """Return a session's last prompts up to a time, newest first."""
    clauses = "AND type = 'prompt' AND at <= ? ORDER BY ordinal DESC LIMIT ?"
    return list(messages.select(store, session, clauses, at, limit))


def list_requests_before(store: Store, session: str, ordinal: int, limit: int) -> list[Message]:
    """Return the last prompts or subagent tasks before a place in a session, newest first."""
    clauses = "AND type IN ('prompt', 'task') AND ordinal < ? ORDER BY ordinal DESC LIMIT ?"
    return list(messages.select(store, session, clauses, ordinal, limit))


def get_request_after(store: Store, session: str, ordinal: int) -> Message | None:
    """Return the first prompt or subagent task after a place in a session, or None."""
    clauses = "AND type IN ('prompt', 'task') AND ordinal > ? ORDER BY ordinal LIMIT 1"
    return next(iter(list(messages.select(store, session, clauses, ordinal))), None)


def list_replies_between(
    store: Store, session: str, first: int, last: int, limit: int
) -> list[Message]:
    """Return a session's last replies whose ordinals lie from `first` to `last`, newest first."""
    clauses = "AND type = 'reply' AND ordinal BETWEEN ? AND ? ORDER BY ordinal DESC LIMIT ?"
    return list(messages.select(store, session, clauses, first, last, limit))


def list_around(
    store: Store, message: Message, distance: int, *, failed_only: bool = False
) -> list[Message]:
    """Return a message and those up to `distance` places before and after it, in order. With
    `failed_only`, return just the failed ones.
    """
    query = "SELECT number FROM messages WHERE session = ? AND id = ?"
    session_key = sessions.primary_key(store, message.session)
    number = store.value(query, session_key, bytes.fromhex(message.id)) or 0
    clauses = "AND number BETWEEN ? AND ? ORDER BY number"
    if failed_only:
        clauses = f"AND failed {clauses}"
    first, last = number - distance, number + distance
    return list(messages.select(store, message.session, clauses, first, last))


def get_latest_sequence(store: Store) -> int:
    """Return the sequence of the block of messages that changed last, or 0 if there is none."""
    return int(store.value("SELECT max(sequence) FROM blocks") or 0)


def iter_captured_prompts(store: Store, after_sequence: int, since: int) -> Iterator[Message]:
    """Yield the prompts typed since a time, from the blocks that changed after a sequence.

    Only prompts read from this machine's transcripts count, and none of a subagent.
    """
    keys = store.column(
        """SELECT messages.pk FROM blocks
        CROSS JOIN sessions ON sessions.pk = blocks.session
        CROSS JOIN messages ON messages.session = blocks.session
            AND messages.number BETWEEN blocks.number * ?1 AND blocks.number * ?1 + ?1 - 1
        WHERE sequence > ?2 AND updated_at >= ?3 AND relation IS NOT 'subagent'
            AND type = 'prompt' AND at >= ?3 AND source IS NOT NULL
            AND NOT retracted AND NOT undone""",
        messages.BLOCK_SIZE,
        after_sequence,
        since,
    )
    for key in keys:
        if message := messages.get_by_primary_key(store, key):
            yield message
