"""Which changes were made on this machine and which were pulled, so that no account gets another's
data.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from recalletta.model import Change, Message, Rule, Version, kind_of_change
from recalletta.store.database import Store

ChangeKey = tuple[str, str]  # kind and id

PULLED_SESSIONS = "SELECT id FROM provenance WHERE kind = 'session' AND account IS NOT NULL"


def record_sent(store: Store, names: Iterable[ChangeKey]) -> None:
    """Record that these changes were made on this machine, unless their origin is known.

    Call this before uploading, or the feed might return them first and they would count as pulled.
    """
    with store.transaction():
        store.db.executemany(
            "INSERT OR IGNORE INTO provenance (kind, id) VALUES (?, ?)", _without_messages(names)
        )


def record_pulled(store: Store, names: Iterable[ChangeKey], account: str) -> None:
    """Record that these changes were pulled from an account, unless they were made on this machine."""
    store.db.executemany(
        """INSERT INTO provenance (kind, id, account) VALUES (?, ?, ?)
        ON CONFLICT DO UPDATE SET account = excluded.account WHERE account IS NOT NULL""",
        ((*name, account) for name in _without_messages(names)),
    )


def _without_messages(names: Iterable[ChangeKey]) -> Iterable[ChangeKey]:
    """Return the keys that are not those of messages. A message has its session's provenance."""
    return (name for name in names if name[0] != "message")


def foreign_changes(store: Store, account: str) -> set[ChangeKey]:
    """Return the kind and id of each change that was pulled from an account other than this one.

    Left out are the projects that have a folder here, and the deletions of data that this machine
    sent.
    """
    return set(
        store.rows(
            """SELECT kind, id FROM provenance WHERE account != ? AND NOT (kind = 'project'
            AND id IN (SELECT project FROM aliases WHERE instr(alias, ?)))
            AND NOT (kind IN ('tombstone', 'erased')
            AND id IN (SELECT id FROM provenance WHERE account IS NULL))""",
            account,
            f":{store.machine}:",
        )
    )


def foreign_choices(store: Store, account: str) -> list[str]:
    """Return the ids of the privacy choices that were pulled from other accounts."""
    query = "SELECT id FROM choices CROSS JOIN provenance USING (id, kind) WHERE account != ?"
    return store.column(query, account)


def strip_foreign(change: Change, foreign_keys: set[ChangeKey]) -> Change | None:
    """Return a change without its quotes of other accounts' sessions, or None if it, its session or
    its entry came from another account.

    `foreign_keys` has the kind and id of everything that did.
    """
    if (kind_of_change(change), change.id) in foreign_keys:
        return None
    match change:
        case Message() if ("session", change.session) in foreign_keys:
            return None
        case Version() if ("entry", change.entry) in foreign_keys:
            return None
        case Rule():
            quotes = [
                quote for quote in change.evidence if ("session", quote.session) not in foreign_keys
            ]
            return replace(change, evidence=quotes)
    return change


def reassign_all(store: Store, account: str) -> None:
    """Mark everything that was pulled from other accounts as this account's, so that it may be
    uploaded there.
    """
    store.run("UPDATE provenance SET account = ?1 WHERE account != ?1", account)
