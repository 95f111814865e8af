"""Queries for runs of messages: the latest of a type, those around a call, those newly stored."""

from collections.abc import Callable, Collection, Iterator

import msgspec

from recalletta.model import Message
from recalletta.store import messages, sessions
from recalletta.store.database import Store, as_json
from recalletta.store.sqlite import decompress_text

_MAX_RESULT_DISTANCE = 1000  # messages; a command may end long after it was started
_PROMPTS_OF_CHANGED_BLOCKS = f"""blocks CROSS JOIN sessions ON sessions.pk = blocks.session
    CROSS JOIN messages ON messages.session = blocks.session AND type = 'prompt'
        AND messages.number BETWEEN blocks.number * {messages.BLOCK_SIZE}
        AND (blocks.number + 1) * {messages.BLOCK_SIZE} - 1"""


def list_latest(store: Store, session: str, limit: int) -> list[Message]:
    """Return a session's latest messages of any type, newest first."""
    return list(messages.select(store, session, "ORDER BY number DESC LIMIT ?", limit))


def list_latest_replies(store: Store, session: str, limit: int) -> list[Message]:
    """Return a session's latest replies, newest first."""
    clauses = "AND type = 'reply' ORDER BY number DESC LIMIT ?"
    return list(messages.select(store, session, clauses, limit))


def list_latest_prompts(store: Store, session: str, limit: int) -> list[Message]:
    """Return a session's latest prompts, newest first."""
    clauses = "AND type = 'prompt' ORDER BY number DESC LIMIT ?"
    return list(messages.select(store, session, clauses, limit))


def list_all_prompts(store: Store, session: str) -> list[Message]:
    """Return all of a session's prompts, the undone and the retracted ones too."""
    query = "SELECT pk FROM messages WHERE session = ? AND type = 'prompt'"
    keys = store.column(query, sessions.primary_key(store, session))
    return [prompt for key in keys if (prompt := messages.get_by_primary_key(store, key))]


def list_latest_changing_calls(
    store: Store, session: str, limit: int, *, undone_too: bool = True
) -> list[Message]:
    """Return a session's latest tool calls that may change files, newest first.

    Those are edits, and calls that name no file, such as shell commands. A limit of -1 means all.
    The calls of undone turns count by default, since they did run.
    """
    clauses = "AND type = 'call' AND (edits OR files IS NULL) ORDER BY number DESC LIMIT ?"
    return list(messages.select(store, session, clauses, limit, undone_too=undone_too))


def list_changing_calls_with(
    store: Store, session: str, paths: Collection[str], is_wanted: Callable[[str], bool]
) -> list[Message]:
    """Return a session's edits of any of these paths, and its calls that name no file and whose
    text `is_wanted`, newest first. Undone ones count, and no other call is loaded whole.
    """
    query = """SELECT pk, iif(edits, NULL, body) FROM messages
        WHERE session = (SELECT pk FROM sessions WHERE id = ?) AND type = 'call' AND NOT retracted
        AND iif(edits, EXISTS (SELECT 1 FROM json_each(files) WHERE value IN (
            SELECT value FROM json_each(?))), files IS NULL)
        ORDER BY number DESC"""
    rows = store.rows(query, session, as_json([*paths]))
    keys = [key for key, body in rows if body is None or is_wanted(decompress_text(body))]
    return [message for _, message in messages.select_numbered(store, session, keys)]


def list_edited_files(store: Store, session: str) -> list[str]:
    """Return the sorted paths that a session edited, leaving out undone and refused edits."""
    query = """SELECT DISTINCT files FROM messages WHERE session = ?1 AND edits AND files IS NOT NULL
        AND NOT retracted AND NOT undone AND id NOT IN (
            SELECT call FROM messages WHERE session = ?1 AND stopped = 'refused' AND call IS NOT NULL
        )"""
    named = store.column(query, sessions.primary_key(store, session))
    return sorted({path for paths in named for path in msgspec.json.decode(paths)})


def iter_prompts_and_replies(store: Store, session: str) -> Iterator[Message]:
    """Yield a session's prompts, replies and plans in order, without tool calls and their output."""
    clauses = "AND type IN ('prompt', 'reply', 'plan') ORDER BY ordinal, number"
    return messages.select(store, session, clauses)


def list_prompts_until(
    store: Store, session: str, at: int, limit: int, *, undone_too: bool
) -> list[Message]:
    """Return a session's last prompts up to a time, newest first."""
    clauses = "AND type = 'prompt' AND at <= ? ORDER BY ordinal DESC LIMIT ?"
    return list(messages.select(store, session, clauses, at, limit, undone_too=undone_too))


def list_requests_before(store: Store, call: Message, limit: int) -> list[Message]:
    """Return the last prompts or tasks before a call, newest first.

    Undone ones count only if the call is undone too.
    """
    clauses = "AND type IN ('prompt', 'task') AND ordinal < ? ORDER BY ordinal DESC LIMIT ?"
    values = call.ordinal, limit
    return list(messages.select(store, call.session, clauses, *values, undone_too=call.undone))


def get_request_after(store: Store, call: Message) -> Message | None:
    """Return the prompt or task that ends a call's turn, even if it is undone, or None."""
    clauses = "AND type IN ('prompt', 'task') AND ordinal > ? ORDER BY ordinal LIMIT 1"
    found = list(messages.select(store, call.session, clauses, call.ordinal, undone_too=True))
    return next(iter(found), None)


def list_replies_between(
    store: Store, call: Message, first: int, last: int, limit: int
) -> list[Message]:
    """Return the last replies in a call's session with ordinals from `first` to `last`, newest first.

    Undone ones count only if the call is undone too.
    """
    clauses = "AND type = 'reply' AND ordinal BETWEEN ? AND ? ORDER BY ordinal DESC LIMIT ?"
    values = first, last, limit
    return list(messages.select(store, call.session, clauses, *values, undone_too=call.undone))


def list_around_call(
    store: Store, call: Message, distance: int, *, unsuccessful_only: bool = False
) -> list[Message]:
    """Return in order a call, the messages up to `distance` places around it, and later results
    that name it.

    With `unsuccessful_only`, return just the results among them that failed or were stopped.
    """
    key = bytes.fromhex(call.id)
    query = "SELECT number FROM messages WHERE session = ? AND id = ?"
    number = store.value(query, sessions.primary_key(store, call.session), key) or 0
    clauses = "AND number BETWEEN ? AND ? AND (number <= ? OR call = ?) ORDER BY number"
    if unsuccessful_only:
        clauses = f"AND (failed OR stopped IS NOT NULL) {clauses}"
    values = number - distance, number + _MAX_RESULT_DISTANCE, number + distance, key
    return list(messages.select(store, call.session, clauses, *values, undone_too=True))


def get_latest_sequence(store: Store) -> int:
    """Return the sequence of the block of messages that changed last, or 0 if there is none."""
    return int(store.value("SELECT max(sequence) FROM blocks") or 0)


def iter_captured_prompts(store: Store, after_sequence: int, since: int) -> Iterator[Message]:
    """Yield the prompts typed since a time, from the blocks that changed after a sequence.

    Only prompts read from this machine's transcripts count, and none of a subagent.
    """
    keys = store.column(
        f"""SELECT messages.pk FROM {_PROMPTS_OF_CHANGED_BLOCKS}
        WHERE sequence > ?1 AND updated_at >= ?2 AND relation IS NOT 'subagent'
            AND at >= ?2 AND source IS NOT NULL AND NOT retracted AND NOT undone""",
        after_sequence,
        since,
    )
    for key in keys:
        if message := messages.get_by_primary_key(store, key):
            yield message


def list_sessions_with_withdrawn_prompts(store: Store, after_sequence: int) -> list[str]:
    """Return the ids of the sessions with an undone or retracted prompt in a block that changed
    after a sequence.

    Only the user's own sessions count, and only those that have a rule, a quote or a task.
    """
    query = f"""SELECT DISTINCT sessions.id FROM {_PROMPTS_OF_CHANGED_BLOCKS}
        WHERE sequence > ? AND {sessions.IS_OWN} AND (undone OR retracted) AND sessions.id IN (
            SELECT session FROM rule_evidence UNION SELECT session FROM rules
            UNION SELECT session FROM tasks
        )"""
    return store.column(query, after_sequence)
