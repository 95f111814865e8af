"""The privacy choices that follow the account, as they are stored and queued."""

from collections.abc import Iterable
from typing import TypeVar

import msgspec

from recalletta import merge
from recalletta.model import Choice, LocalOnly, RedactPattern, kind_of
from recalletta.store import erasure, outbox
from recalletta.store.database import Store, as_json

C = TypeVar("C", LocalOnly, RedactPattern)


def select(store: Store, condition: str = "TRUE", *values: object) -> list[Choice]:
    bodies = store.column(f"SELECT body FROM choices WHERE {condition} ORDER BY pk", *values)
    return [msgspec.json.decode(body, type=Choice) for body in bodies]


def get(store: Store, choice: str) -> Choice | None:
    return next(iter(select(store, "id = ?", choice)), None)


def in_force(store: Store, kind: type[C], condition: str = "TRUE") -> list[C]:
    stored = select(store, f"kind = ? AND {condition}", kind.__struct_config__.tag)
    return [choice for choice in stored if isinstance(choice, kind) and not choice.withdrawn]


def merged(store: Store, choice: Choice) -> Choice:
    """Return what `put` would store."""
    stored = get(store, choice.id)
    if stored and type(stored) is not type(choice):
        return stored
    return merge.merged(stored, choice)


def put(store: Store, choice: Choice) -> Choice:
    """Merge a choice with its stored form, queue it if that changed, and return the result."""
    stored, result = get(store, choice.id), merged(store, choice)
    if result != stored:
        store.run(
            """INSERT INTO choices (id, kind, body) VALUES (?1, ?2, ?3)
            ON CONFLICT (id) DO UPDATE SET body = ?3""",
            *(result.id, kind_of(result), as_json(result)),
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
    for choice in withdrawn:
        put(store, type(choice)(id=choice.id, withdrawn=True))
