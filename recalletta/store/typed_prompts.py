"""Queries for the prompts in this machine's transcripts, and for what happened around each."""

from typing import NamedTuple

from recalletta.model import Message
from recalletta.store import messages, sessions
from recalletta.store.database import Store
from recalletta.store.sqlite import decompress_text

_MAX_PROMPT_BYTES = 600  # as stored; a longer prompt is mostly pasted
_LOOK_BACK = 3  # messages between a stopped call and the words that explain it
_LOOK_AHEAD = 20  # messages
_MAX_PARALLEL_CALLS = 30  # that may come between a question and its answer
_TYPED_HERE = f"{sessions.IS_OWN} AND relation IS NOT 'subagent'"


class TypedPrompt(NamedTuple):
    """A prompt that was read from a transcript on this machine."""

    id: str
    session: str
    number: int  # its place in the session
    at: int
    text: str
    is_new: bool


def list_changed_sessions(store: Store, after_sequence: int) -> list[tuple[str, str]]:
    """Return the id and project of the user's own sessions that changed after a block's sequence.

    Subagents are left out.
    """
    query = f"""SELECT id, project FROM sessions WHERE {_TYPED_HERE}
        AND pk IN (SELECT session FROM blocks WHERE sequence > ?) ORDER BY started_at, id"""
    return store.rows(query, after_sequence)


def list_latest_sessions(store: Store, limit: int) -> list[tuple[str, str]]:
    """Return the id and project of the user's own latest sessions, without subagents."""
    query = f"SELECT id, project FROM sessions WHERE {_TYPED_HERE} ORDER BY updated_at DESC LIMIT ?"
    return store.rows(query, limit)


def list_prompts(store: Store, session: str, after_sequence: int) -> list[TypedPrompt]:
    """Return a session's prompts in order, without the long, the undone and the pulled ones.

    A prompt is new if its block changed after `after_sequence`.
    """
    query = f"""SELECT id, number, at, body, (
            SELECT sequence FROM blocks WHERE blocks.session = messages.session
            AND blocks.number = messages.number / {messages.BLOCK_SIZE}
        ) FROM messages WHERE session = ? AND type = 'prompt' AND source IS NOT NULL
        AND NOT retracted AND NOT undone AND length(body) <= {_MAX_PROMPT_BYTES} ORDER BY number"""
    return [
        TypedPrompt(key.hex(), session, number, at, decompress_text(body), changed > after_sequence)
        for key, number, at, body, changed in store.rows(
            query, sessions.primary_key(store, session)
        )
    ]


def follows_stopped_call(store: Store, prompt: TypedPrompt) -> bool:
    """Return whether a prompt comes right after a tool call that was refused or interrupted."""
    query = """SELECT stopped FROM messages WHERE session = ? AND number BETWEEN ? AND ?
        AND type IN ('prompt', 'reply', 'output') AND NOT retracted ORDER BY number DESC LIMIT 1"""
    key = sessions.primary_key(store, prompt.session)
    return bool(store.value(query, key, prompt.number - _LOOK_BACK, prompt.number - 1))


def list_commands_before(store: Store, prompt: TypedPrompt) -> list[Message]:
    """Return the last tool calls before a prompt that name no file, such as shell commands."""
    clauses = "AND number BETWEEN ? AND ? AND type = 'call' AND files IS NULL"
    span = prompt.number - 2 * _LOOK_BACK, prompt.number
    return list(messages.select(store, prompt.session, clauses, *span))


def list_calls_before(store: Store, session: str, prompt_id: str) -> list[Message]:
    """Return the last tool calls before a prompt, the latest first."""
    query = "SELECT number FROM messages WHERE session = ? AND id = ?"
    number = store.value(query, sessions.primary_key(store, session), bytes.fromhex(prompt_id))
    clauses = "AND number < ? AND type = 'call' ORDER BY number DESC LIMIT ?"
    return list(messages.select(store, session, clauses, number or 0, _MAX_PARALLEL_CALLS))


def list_response(store: Store, prompt: TypedPrompt) -> list[Message]:
    """Return the agent's first replies and tool calls after a prompt, up to the next prompt."""
    clauses = "AND number BETWEEN ? AND ? AND type IN ('prompt', 'reply', 'call') ORDER BY number"
    span = prompt.number + 1, prompt.number + _LOOK_AHEAD
    found: list[Message] = []
    for message in messages.select(store, prompt.session, clauses, *span):
        if message.type != "prompt":
            found.append(message)
        elif found:
            break
    return found
