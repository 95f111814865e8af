"""The `choices` table: local-only projects and redaction patterns that follow the account to every
machine.
"""

from collections.abc import Iterable
from typing import TypeVar

import msgspec

from recalletta import sync_conflicts
from recalletta.model import LocalOnly, PrivacyChoice, RedactPattern, kind_of_change
from recalletta.store import erasure, outbox
from recalletta.store.database import Store, as_json

C = TypeVar("C", LocalOnly, RedactPattern)


def select(store: Store, condition: str = "TRUE", *values: object) -> list[PrivacyChoice]:
    """Return the account's privacy choices (local-only projects and redaction patterns) that match
    an SQL condition, oldest first, including withdrawn ones.
    """
    bodies = store.column(f"SELECT body FROM choices WHERE {condition} ORDER BY pk", *values)
    return [msgspec.json.decode(body, type=PrivacyChoice) for body in bodies]


def get(store: Store, choice: str) -> PrivacyChoice | None:
    """Return the privacy choice (a local-only project or a redaction pattern) with this id, or
    None.
    """
    return next(iter(select(store, "id = ?", choice)), None)


def list_active(store: Store, kind: type[C], condition: str = "TRUE") -> list[C]:
    """Return the account's local-only choices or its redaction patterns, by `kind`, that match an
    SQL condition and are not withdrawn.
    """
    stored = select(store, f"kind = ? AND {condition}", kind.__struct_config__.tag)
    return [choice for choice in stored if isinstance(choice, kind) and not choice.withdrawn]


def merge_with_stored(store: Store, choice: PrivacyChoice) -> PrivacyChoice:
    """Return a privacy choice merged with the stored one of the same id, without storing the
    result. A stored one of another kind is returned as it is.
    """
    stored = get(store, choice.id)
    if stored and type(stored) is not type(choice):
        return stored
    return sync_conflicts.merge_changes(stored, choice)


def save(store: Store, choice: PrivacyChoice) -> PrivacyChoice:
    """Merge a privacy choice with the stored one of the same id, and return the result.

    If that changed anything, store it and queue it for upload, and schedule a purge if text was
    removed.
    """
    stored = get(store, choice.id)
    result = merge_with_stored(store, choice)
    if result != stored:
        store.run(
            """INSERT INTO choices (id, kind, body) VALUES (?1, ?2, ?3)
            ON CONFLICT (id) DO UPDATE SET body = ?3""",
            result.id,
            kind_of_change(result),
            as_json(result),
        )
        queue(store, result)
        if stored and sync_conflicts.removes_text(stored, result):
            erasure.schedule_purge(store, was_indexed=False)
    return result


def queue(store: Store, choice: PrivacyChoice) -> None:
    """Queue a stored privacy choice for upload, as urgently as a deletion, so that it never waits
    behind history.
    """
    ref = store.value("SELECT pk FROM choices WHERE id = ?", choice.id)
    outbox.add_deletion(store, "choice", ref)


def withdraw(store: Store, withdrawn: Iterable[PrivacyChoice]) -> None:
    """Mark these privacy choices as withdrawn, and queue that for upload."""
    for choice in withdrawn:
        save(store, type(choice)(id=choice.id, withdrawn=True))
