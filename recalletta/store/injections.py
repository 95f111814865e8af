"""The injection log: the latest contexts that hooks injected, for the user to look back on."""

from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from recalletta.config import Config
from recalletta.store.database import Store, as_json

MAX_LOGGED = 500

_COLUMNS = "session, agent, event, at, characters, items, text"
_ERASURES = "SELECT total(value) FROM meta WHERE key IN ('erasures', 'other_erasures')"


class ContextItem(Struct, frozen=True, array_like=True):
    """One rule, entry, session or other part of a context. No erasure affects `why`, our own text."""

    kind: Literal["rule", "project", "backlog", "own", "entry", "note", "session"]
    id: str
    why: str


class Injection(Struct):
    """One context that a hook injected. Its `text` is None if it may quote something erased."""

    session: str
    agent: str
    event: str
    at: int
    characters: int
    items: tuple[ContextItem, ...]
    text: str | None


def count_erasures(store: Store) -> float:
    """Return how many erasures the store has had.

    Read it before building a context, and pass it to `add`: the context may quote what is erased a
    moment later.
    """
    return float(store.value(_ERASURES))


def add(store: Store, config: Config, injection: Injection, erasure_count: float) -> None:
    """Log an injection with its text redacted, and drop the oldest beyond the limit.

    The text is left out if anything was erased since `count_erasures` returned `erasure_count`. It
    needs redacting because git's part of it has never been stored. Nothing is logged for a
    forgotten session.
    """
    from recalletta.store import erasure, redaction

    with store.transaction():
        if erasure.is_erased(store, injection.session):
            return
        is_current = count_erasures(store) == erasure_count
        redact = redaction.load(store, config).text
        text = redact(injection.text) if injection.text and is_current else None
        *head, items, _ = astuple(injection)
        insert = f"INSERT INTO injections ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        pk = store.run(insert, *head, as_json(items), text).lastrowid or 0
        store.run("DELETE FROM injections WHERE pk <= ?", pk - MAX_LOGGED)


def list_all(store: Store) -> dict[int, Injection]:
    """Return every logged injection by its key, the latest first."""
    return select(store, "TRUE")


def list_of_session(store: Store, session: str) -> dict[int, Injection]:
    """Return a session's logged injections by their keys, the latest first."""
    return select(store, "session = ?", session)


def get(store: Store, key: int) -> Injection | None:
    """Return the injection with this key, or None if it is no longer in the log."""
    return select(store, "pk = ?", key).get(key)


def select(store: Store, condition: str, *values: object) -> dict[int, Injection]:
    """Return the injections that meet an SQL condition by their keys, the latest first."""
    query = f"SELECT pk, {_COLUMNS} FROM injections WHERE {condition} ORDER BY pk DESC"
    return {
        pk: Injection(session, agent, event, at, size, _decode_items(items), text)
        for pk, session, agent, event, at, size, items, text in store.rows(query, *values)
    }


def _decode_items(stored: str) -> tuple[ContextItem, ...]:
    """Parse the JSON of an injection's `items` column."""
    return msgspec.json.decode(stored, type=tuple[ContextItem, ...])
