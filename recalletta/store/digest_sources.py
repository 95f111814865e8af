"""Queries for the few messages that a digest is made of, so that a long session stays cheap."""

import msgspec

from recalletta.model import ASIDE_TYPES, Message
from recalletta.store import messages, sessions
from recalletta.store.database import Store

_STANDING = "session = ? AND NOT retracted AND NOT undone"
_MAX_CALL_DISTANCE = 24  # messages, from a call to its failure
_MAX_RETRY_DISTANCE = 60  # messages, from a failure to the run that passes
# The type of the message that follows, apart from those that agents write beside the conversation.
_NEXT_TYPE = f"""(SELECT type FROM messages AS later WHERE later.session = messages.session
    AND later.number > messages.number AND NOT retracted AND NOT undone
    AND type NOT IN {ASIDE_TYPES} ORDER BY later.number LIMIT 1)"""


def list_conversation(store: Store, session: str, latest_replies: int) -> list[Message]:
    """Return in order a session's prompts, plans, summaries, and the replies that close a turn.

    Its latest replies are all included.
    """
    query = f"""SELECT number FROM messages WHERE {_STANDING} AND type = 'reply'
        ORDER BY number DESC LIMIT 1 OFFSET ?"""
    since = store.value(query, sessions.primary_key(store, session), latest_replies) or 0
    clauses = f"""AND (type IN ('prompt', 'plan', 'summary') OR (type = 'reply'
        AND (number >= ? OR {_NEXT_TYPE} IN ('prompt', 'task')))) ORDER BY number"""
    return list(messages.select(store, session, clauses, since))


def get_closing_reply(store: Store, session: str) -> Message | None:
    """Return the reply that a session ends with, or None if it ends in the middle of a turn."""
    clauses = f"AND type NOT IN {ASIDE_TYPES} ORDER BY number DESC LIMIT 1"
    return next(
        (m for m in list(messages.select(store, session, clauses)) if m.type == "reply"), None
    )


def list_prompts_after_refusal(store: Store, session: str) -> set[int]:
    """Return the ordinals of the prompts that directly follow a refused call."""
    query = f"""SELECT (SELECT ordinal FROM messages AS later WHERE later.session = messages.session
        AND later.number = messages.number + 1 AND type = 'prompt')
        FROM messages WHERE {_STANDING} AND stopped = 'refused'"""
    return set(filter(None, store.column(query, sessions.primary_key(store, session))))


def has_edits_after(store: Store, session: str, ordinal: int) -> bool:
    """Return whether a session edited a file after the message with this ordinal."""
    query = f"SELECT 1 FROM messages WHERE {_STANDING} AND edits AND ordinal > ?"
    return bool(store.value(query, sessions.primary_key(store, session), ordinal))


def list_calls(store: Store, session: str) -> list[tuple[int, list[str]]]:
    """Return the ordinal of each of a session's calls, with the files that the call edits."""
    query = f"""SELECT ordinal, CASE WHEN edits THEN files END FROM messages
        WHERE {_STANDING} AND type = 'call'"""
    rows = store.rows(query, sessions.primary_key(store, session))
    return [(ordinal, msgspec.json.decode(files) if files else []) for ordinal, files in rows]


def count_calls(store: Store, session: str) -> dict[str, int]:
    """Return how often a session called each tool, the most used first."""
    query = f"""SELECT tool, count(*) FROM messages WHERE {_STANDING} AND type = 'call'
        AND tool != '' GROUP BY tool ORDER BY count(*) DESC, min(number)"""
    return dict(store.rows(query, sessions.primary_key(store, session)))


def list_calls_and_failures(store: Store, session: str, failures: int) -> list[Message]:
    """Return in order the calls and results from just before each of the latest failures to a while
    after it.
    """
    key = sessions.primary_key(store, session)
    query = f"SELECT number FROM messages WHERE {_STANDING} AND failed ORDER BY number DESC LIMIT ?"
    found: list[Message] = []
    end = -1
    for number in reversed(store.column(query, key, failures)):
        first, end = max(number - _MAX_CALL_DISTANCE, end + 1), number + _MAX_RETRY_DISTANCE
        clauses = "AND number BETWEEN ? AND ? AND type IN ('call', 'output') ORDER BY number"
        found += messages.select(store, session, clauses, first, end)
    return found
