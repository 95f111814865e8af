"""The queries by which the search index and the embeddings read messages and sessions.

Both are built block by block. A block is a run of `BLOCK_SIZE` messages of one session, and gets a
new, higher sequence number whenever a message in it changes. Sessions are given by their row keys.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from recalletta.model import Session
from recalletta.store import messages, sessions
from recalletta.store.database import Store, placeholders
from recalletta.store.sqlite import decompress_text

_PAGE = 200
# The types of message in the two kinds of passage.
CONVERSATION_TYPES = ("prompt", "task", "reply", "title", "plan")
BULK_TYPES = ("call", "output", "todos", "link", "summary")


class BlockMessage(NamedTuple):
    """The parts of a message that are indexed."""

    number: int  # its position in the session
    type: str
    at: int
    text: str


def changed_blocks(store: Store, after: int) -> Iterator[tuple[int, int, int, str, str]]:
    """Yield (sequence, session key, block number, project, agent) of blocks after a sequence.

    Rows are read a page at a time, so that no long read stops the WAL from being emptied.
    """
    query = """SELECT sequence, session, number, project, agent FROM blocks
        JOIN sessions ON sessions.pk = session WHERE sequence > ? ORDER BY sequence LIMIT ?"""
    while page := store.rows(query, after, _PAGE):
        yield from page
        after = page[-1][0]


def next_block(store: Store, after: int) -> tuple[int, int, int] | None:
    """Return (sequence, session key, block number) of the first block after a sequence, or None."""
    query = "SELECT sequence, session, number FROM blocks WHERE sequence > ? ORDER BY 1 LIMIT 1"
    return next(iter(store.rows(query, after)), None)


def is_block_unchanged(store: Store, sequence: int) -> bool:
    """Return whether a block still has this sequence, and so was neither changed nor erased."""
    return bool(store.value("SELECT 1 FROM blocks WHERE sequence = ?", sequence))


def all_blocks(store: Store) -> list[tuple[int, int]]:
    """Return (session key, block number) of every block."""
    return store.rows("SELECT session, number FROM blocks")


def blocks_up_to(store: Store, sequence: int) -> set[tuple[int, int]]:
    """Return (session key, block number) of the blocks that have not changed since a sequence."""
    return set(store.rows("SELECT session, number FROM blocks WHERE sequence <= ?", sequence))


def block_messages(store: Store, session: int, block: int) -> list[BlockMessage]:
    """Return a block's messages in order, without the retracted and the undone ones."""
    query = """SELECT number, type, at, body FROM messages
        WHERE session = ? AND number >= ? AND number < ? AND NOT retracted AND NOT undone
        ORDER BY number"""
    rows = store.rows(
        query, session, block * messages.BLOCK_SIZE, (block + 1) * messages.BLOCK_SIZE
    )
    return [
        BlockMessage(number, kind, at, decompress_text(body)) for number, kind, at, body in rows
    ]


def build_passage_condition(of_tools: bool) -> str:
    """Return the SQL condition for the messages in passages of tool traffic, or of conversation."""
    return (
        f"type IN {BULK_TYPES if of_tools else CONVERSATION_TYPES} AND NOT retracted AND NOT undone"
    )


def block_conversation(store: Store, session: int, block: int) -> list[tuple[str, int, str]]:
    """Return (type, time, text) of a block's prompts, tasks, replies, plans and name, in order."""
    query = f"""SELECT type, at, body FROM messages WHERE session = ? AND number >= ? AND number < ?
        AND {build_passage_condition(of_tools=False)} ORDER BY number"""
    rows = store.rows(
        query, session, block * messages.BLOCK_SIZE, (block + 1) * messages.BLOCK_SIZE
    )
    return [(kind, at, decompress_text(body)) for kind, at, body in rows]


def texts_to_block_end(store: Store, session: int, first: int, of_tools: bool) -> Iterator[str]:
    """Return the texts from message number `first` to the end of its block.

    With `of_tools` these are the tool traffic and other bulk, and otherwise the conversation.
    """
    query = f"""SELECT body FROM messages WHERE session = ? AND number >= ? AND number < ?
        AND {build_passage_condition(of_tools)} ORDER BY number"""
    block_end = (first // messages.BLOCK_SIZE + 1) * messages.BLOCK_SIZE
    return map(decompress_text, store.column(query, session, first, block_end))


def keys_in_scope(store: Store, scope: sessions.Scope) -> list[int]:
    """Return the keys of the sessions in a scope, and of all their subagents."""
    condition, values = scope.to_sql()
    query = f"""WITH RECURSIVE chosen (pk, id) AS (
        SELECT pk, id FROM sessions WHERE {condition}
        UNION SELECT below.pk, below.id FROM sessions AS below
        JOIN chosen ON below.parent = chosen.id WHERE relation = 'subagent'
    ) SELECT pk FROM chosen"""
    return store.column(query, *values)


def top_level_ids_in_scope(store: Store, scope: sessions.Scope) -> dict[int, str]:
    """Map the row key of each top-level session in a scope, and of each of its subagents, to the
    top-level session's id.
    """
    condition, values = scope.to_sql()
    query = f"""WITH RECURSIVE found (pk, id, top) AS (
        SELECT pk, id, id FROM sessions WHERE {condition} AND {sessions.IS_TOP_LEVEL}
        UNION SELECT sessions.pk, sessions.id, top FROM found JOIN sessions ON parent = found.id
        WHERE relation = 'subagent' AND project NOT IN ({placeholders(scope.hidden_projects)})
    ) SELECT pk, top FROM found"""
    return dict(store.rows(query, *values, *scope.hidden_projects))


def get_session_ids(store: Store, keys: Collection[int]) -> dict[int, str]:
    """Map each of these row keys to its session's id."""
    return dict(
        store.rows(f"SELECT pk, id FROM sessions WHERE pk IN ({placeholders([*keys])})", *keys)
    )


def top_level_sessions(store: Store, keys: list[int]) -> dict[int, Session]:
    """Map each key to its session, or for a subagent to the top-level session that started it."""
    query = f"SELECT pk, {sessions.COLUMNS} FROM sessions WHERE pk IN ({placeholders(keys)})"
    rows = store.rows(query, *keys)
    return {key: sessions.top_level_session(store, sessions.from_row(row)) for key, *row in rows}
