"""What was made on this machine and what was pulled, so that no account gets another's data."""

from collections.abc import Iterable

from msgspec.structs import replace

from recalletta.model import Change, Message, Rule, Version, kind_of
from recalletta.store.database import Store

Name = tuple[str, str]  # kind and id

PULLED_SESSIONS = "SELECT id FROM provenance WHERE kind = 'session' AND account IS NOT NULL"


def note_sent(store: Store, names: Iterable[Name]) -> None:
    """Before it is sent, or the feed might be first to tell of it."""
    with store.transaction():
        store.db.executemany(
            "INSERT OR IGNORE INTO provenance (kind, id) VALUES (?, ?)", _kept(names)
        )


def note_pulled(store: Store, names: Iterable[Name], account: str) -> None:
    store.db.executemany(
        """INSERT INTO provenance (kind, id, account) VALUES (?, ?, ?)
        ON CONFLICT DO UPDATE SET account = excluded.account WHERE account IS NOT NULL""",
        ((*name, account) for name in _kept(names)),
    )


def _kept(names: Iterable[Name]) -> Iterable[Name]:
    return (name for name in names if name[0] != "message")  # it goes with its session


def foreign(store: Store, account: str) -> set[Name]:
    """What was pulled from other accounts.

    A project that is used here too is this machine's, and so is the deletion of what it has sent.
    """
    return set(
        store.rows(
            """SELECT kind, id FROM provenance WHERE account != ? AND NOT (kind = 'project'
            AND id IN (SELECT project FROM aliases WHERE instr(alias, ?)))
            AND NOT (kind IN ('tombstone', 'erased')
            AND id IN (SELECT id FROM provenance WHERE account IS NULL))""",
            *(account, f":{store.machine}:"),
        )
    )


def foreign_choices(store: Store, account: str) -> list[str]:
    """Return the ids of the privacy choices that were pulled from other accounts."""
    query = "SELECT id FROM choices CROSS JOIN provenance USING (id, kind) WHERE account != ?"
    return store.column(query, account)


def without(change: Change, names: set[Name]) -> Change | None:
    """A change less its quotes of named sessions. None if it, or what it is a part of, is named."""
    if (kind_of(change), change.id) in names:
        return None
    match change:
        case Message() if ("session", change.session) in names:
            return None
        case Version() if ("entry", change.entry) in names:
            return None
        case Rule():
            said = [quote for quote in change.evidence if ("session", quote.session) not in names]
            return replace(change, evidence=said)
    return change


def hand_over(store: Store, account: str) -> None:
    store.run("UPDATE provenance SET account = ?1 WHERE account != ?1", account)
