"""The `choices` table: local-only projects and redaction patterns that follow the account to every
machine.
"""

from collections.abc import Iterable
from typing import TypeVar

import msgspec

from recalletta import merge
from recalletta.model import Choice, LocalOnly, RedactPattern, kind_of
from recalletta.store import erasure, outbox
from recalletta.store.database import Store, as_json

C = TypeVar("C", LocalOnly, RedactPattern)


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Choice]:
    """Return the choices that match an SQL condition, oldest first, including withdrawn ones."""
    bodies = store.column(f"SELECT body FROM choices WHERE {condition} ORDER BY pk", *values)
    return [msgspec.json.decode(body, type=Choice) for body in bodies]


def get(store: Store, choice: str) -> Choice | None:
    """Return the choice with this id, or None."""
    return next(iter(select(store, "id = ?", choice)), None)


def in_force(store: Store, kind: type[C], condition: str = "TRUE") -> list[C]:
    """Return the choices of a kind that are not withdrawn."""
    stored = select(store, f"kind = ? AND {condition}", kind.__struct_config__.tag)
    return [choice for choice in stored if isinstance(choice, kind) and not choice.withdrawn]


def merged(store: Store, choice: Choice) -> Choice:
    """Return a choice merged with its stored form, without storing the result."""
    stored = get(store, choice.id)
    if stored and type(stored) is not type(choice):
        return stored
    return merge.merged(stored, choice)


def put(store: Store, choice: Choice) -> Choice:
    """Merge a choice with its stored form, store and queue it if that changed it, and return the
    result.
    """
    stored = get(store, choice.id)
    result = merged(store, choice)
    if result != stored:
        store.run(
            """INSERT INTO choices (id, kind, body) VALUES (?1, ?2, ?3)
            ON CONFLICT (id) DO UPDATE SET body = ?3""",
            result.id,
            kind_of(result),
            as_json(result),
        )
        queue(store, result)
        if stored and merge.erases(stored, result):
            erasure.schedule_purge(store, was_indexed=False)
    return result


def queue(store: Store, choice: Choice) -> None:
    """Queue a choice with the rank of a deletion, so that it never waits behind history."""
    ref = store.value("SELECT pk FROM choices WHERE id = ?", choice.id)
    outbox.add_deletion(store, "choice", ref)


def withdraw(store: Store, withdrawn: Iterable[Choice]) -> None:
    """Mark these choices as withdrawn, and queue that for upload."""
    for choice in withdrawn:
        put(store, type(choice)(id=choice.id, withdrawn=True))
