"""Forgetting: removing sessions and strings so that neither their bytes nor they come back."""

from collections.abc import Iterable

from recalletta.model import Scrub, stable_id
from recalletta.store import messages, outbox, sessions, sqlite
from recalletta.store.database import Store


def forget_sessions(store: Store, ids: Iterable[str]) -> None:
    """Erase sessions and their subagents, leaving tombstones. `purge` must follow."""
    waiting = list(ids)
    with store.transaction():
        while waiting:
            session = waiting.pop()
            marked = store.run("INSERT OR IGNORE INTO tombstones (id) VALUES (?)", session)
            if not marked.rowcount:
                continue
            outbox.add_deletion(store, "tombstone", marked.lastrowid)
            waiting += (child.id for child in sessions.subagents(store, session))
            if pk := sessions.key(store, session):
                _mark_copies(store, session)
                remove(store, pk)


def remove(store: Store, session: int) -> None:
    """Delete a session's rows. Triggers delete what was derived from it."""
    for table in ("messages", "touched", "blocks", "outbox"):
        store.run(f"DELETE FROM {table} WHERE session = ?", session)
    store.run("DELETE FROM sessions WHERE pk = ?", session)
    schedule_purge(store)


def _mark_copies(store: Store, session: str) -> None:
    """A fork made by copying may turn up later, and must not bring these messages back."""
    if origin := store.value("SELECT origin FROM sessions WHERE id = ?", session):
        found = [mark(m.id, m.at, m.text) for m in messages.in_order(store, session)]
        store.set(f"forgotten:{origin}", store.get(f"forgotten:{origin}", {}) | {session: found})


def mark(message: str, at: int, text: str) -> str:
    """Recognises a copy. Without the transcript, whose key is in the id, it confirms no guess."""
    return stable_id(message, str(at), text)[:16]


def marks(store: Store, origin: str) -> dict[str, set[str]]:
    """The marks of the messages of each forgotten session that began with this record."""
    return {session: set(found) for session, found in store.get(f"forgotten:{origin}", {}).items()}


def add_scrub(store: Store, scrub: Scrub) -> None:
    """Teach the redactor a string. `redaction.catch_up` then removes it from stored text."""
    with store.transaction():
        added = store.run(
            "INSERT OR IGNORE INTO scrubs (id, length, ends, digest) VALUES (?, ?, ?, ?)",
            *(scrub.id, scrub.length, scrub.ends, scrub.digest),
        )
        if added.rowcount:
            outbox.add_deletion(store, "scrub", added.lastrowid)


def count(store: Store) -> int:
    """How often text has been erased. An index made at a lower count still holds some of it."""
    return store.get("erasures", 0)  # type: ignore[no-any-return]


def schedule_purge(store: Store, *, was_indexed: bool = True) -> None:
    """Only the text of messages is indexed; erasing any other need not cost a new index."""
    name = "erasures" if was_indexed else "other_erasures"
    store.set(name, store.get(name, 0) + 1)


def purge(store: Store) -> bool:
    """Clear old pages, the WAL and backups of erased text, if any was. False if that must wait."""
    erasures = count(store) + store.get("other_erasures", 0)
    if store.get("purged", 0) == erasures:
        return True
    if store.get("vacuumed", 0) != erasures:
        sqlite.vacuum(store.db)
        store.set("vacuumed", erasures)
    if done := sqlite.purge(store.db, store.path):
        store.set("purged", erasures)
    return done
