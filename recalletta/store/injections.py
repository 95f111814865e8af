"""The latest contexts that hooks gave, for the user to look back on."""

from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from recalletta.config import Config
from recalletta.store.database import Store, as_json

KEPT = 500

_COLUMNS = "session, agent, event, at, characters, items, text"
_ERASURES = "SELECT total(value) FROM meta WHERE key IN ('erasures', 'other_erasures')"


class Item(Struct, frozen=True, array_like=True):
    """One thing in a context. `why` is in our words, so it outlives an erasure."""

    kind: Literal["rule", "project", "backlog", "own", "entry", "session"]
    id: str
    why: str


class Injection(Struct):
    session: str
    agent: str
    event: str
    at: int
    characters: int
    items: tuple[Item, ...]
    text: str | None


def erasures(store: Store) -> float:
    """To be read before a context is built, which may quote what is erased a moment later."""
    return float(store.value(_ERASURES))


def add(store: Store, config: Config, given: Injection, as_of: float) -> None:
    """The text is redacted, since git's part of it has never been stored."""
    from recalletta.store import erasure, redaction

    with store.transaction():
        if erasure.is_erased(store, given.session):
            return
        is_current = erasures(store) == as_of
        redact = redaction.current(store, config).text
        text = redact(given.text) if given.text and is_current else None
        *head, items, text = astuple(replace(given, text=text))
        insert = f"INSERT INTO injections ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        pk = store.run(insert, *head, as_json(items), text).lastrowid or 0
        store.run("DELETE FROM injections WHERE pk <= ?", pk - KEPT)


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
    """By key, the latest first."""
    query = f"SELECT pk, {_COLUMNS} FROM injections WHERE {condition} ORDER BY pk DESC"
    return {
        pk: Injection(session, agent, event, at, size, _items(items), text)
        for pk, session, agent, event, at, size, items, text in store.rows(query, *values)
    }


def _items(stored: str) -> tuple[Item, ...]:
    return msgspec.json.decode(stored, type=tuple[Item, ...])
