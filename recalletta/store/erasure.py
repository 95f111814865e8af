"""Forgetting: removing sessions and strings so that neither their bytes nor they come back."""

import shutil
from collections.abc import Iterable

from recalletta import times
from recalletta.model import Message, Scrub, stable_id
from recalletta.store import database, messages, outbox, sessions, sqlite
from recalletta.store.database import Store
from recalletta.store.replication import deferred

# As the trigger on tombstones deletes them.
_ONLY_SAID_IN = """SELECT id FROM rules WHERE confirmed_at IS NULL
    AND (session = ?1 OR id IN (SELECT rule FROM rule_evidence WHERE session = ?1))
    AND NOT EXISTS (SELECT 1 FROM rule_evidence WHERE rule = rules.id AND session != ?1)"""


def forget_sessions(store: Store, ids: Iterable[str], *, is_relayed: bool = False) -> None:
    """Erase sessions and their subagents, leaving tombstones. `purge` must follow.

    A relayed deletion leaves no tombstone for the candidates that go with it: whoever forgot the
    session may have confirmed them first.
    """
    with store.transaction():
        # A teammate's session is forgotten by its spare id, which names none of the user's.
        spares = {session: sessions.vacate(store, session) for session in ids}
        waiting = [*(spares if is_relayed else spares.values())]
        while waiting:
            if is_erased(store, session := waiting.pop()):
                continue
            for rule in [] if is_relayed else store.column(_ONLY_SAID_IN, session):
                leave_tombstone(store, "rule", rule)
            before = store.db.total_changes
            marked = store.run("INSERT INTO tombstones (id) VALUES (?)", session)
            waiting += deferred.erase(store, session, ("session", "message", "rule"))
            if store.db.total_changes > before + 1:
                schedule_purge(store, was_indexed=False)
            outbox.add_deletion(store, "tombstone", marked.lastrowid)
            below = sessions.subagents(store, session)
            waiting += (sessions.vacate(store, child.id) for child in below)
            if pk := sessions.key(store, session):
                _mark_copies(store, session)
                remove(store, pk)


def is_erased(store: Store, target: str, of: str = "") -> bool:
    """Whether a session, or else a `rule` or an `entry`, was deleted for good."""
    table = f"{of}_tombstones" if of else "tombstones"
    return bool(store.value(f"SELECT 1 FROM {table} WHERE id = ?", target))


def leave_tombstone(store: Store, of: str, target: str) -> None:
    """For a `rule` or an `entry`, whose row the caller deletes."""
    marked = store.run(f"INSERT OR IGNORE INTO {of}_tombstones (id) VALUES (?)", target)
    if marked.rowcount:
        outbox.add_deletion(store, f"erased {of}", marked.lastrowid)
        before = store.db.total_changes
        deferred.erase(store, target, ("rule",) if of == "rule" else ("entry", "version"))
        if store.db.total_changes > before:
            schedule_purge(store, was_indexed=False)


def remove(store: Store, session: int) -> None:
    """Delete a session's rows. Triggers delete what was derived from it."""
    for table in ("messages", "touched", "blocks", "outbox"):
        store.run(f"DELETE FROM {table} WHERE session = ?", session)
    store.run("DELETE FROM sessions WHERE pk = ?", session)
    schedule_purge(store)


def _mark_copies(store: Store, session: str) -> None:
    """A fork made by copying may turn up later, and must not bring these messages back."""
    if origin := store.value("SELECT origin FROM sessions WHERE id = ?", session):
        mark_messages(store, origin, messages.in_order(store, session))


def mark_messages(store: Store, origin: str, forgotten: Iterable[Message]) -> None:
    """Remember messages of a forgotten session that began with the record `origin`."""
    known = marks(store, origin)
    for message in forgotten:
        known.setdefault(message.session, set()).add(mark(message.id, message.at, message.text))
    store.set(f"forgotten:{origin}", {session: sorted(found) for session, found in known.items()})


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
            _purge_retractions(store, 0)  # one of them may have held the string


def count(store: Store) -> int:
    """How often text has been erased. An index made at a lower count still holds some of it."""
    return store.get("erasures", 0)  # type: ignore[no-any-return]


def total(store: Store) -> int:
    """`count`, and the erasures of text that was never indexed."""
    return count(store) + int(store.get("other_erasures", 0))


def schedule_purge(store: Store, *, was_indexed: bool = True) -> None:
    """Only the text of messages is indexed; erasing any other need not cost a new index."""
    name = "erasures" if was_indexed else "other_erasures"
    store.set(name, store.get(name, 0) + 1)
    if was_indexed:
        store.set(messages.RETRACTED_AT, None)


def _purge_retractions(store: Store, after: int) -> None:
    """They trickle in while another machine rereads its transcripts, so they share one purge."""
    if (since := store.get(messages.RETRACTED_AT)) and not 0 <= times.now() - since < after:
        schedule_purge(store)


def purge(store: Store) -> bool:
    """Clear old pages, the WAL, backups and damaged stores of erased text. False if that must wait."""
    _purge_retractions(store, times.HOUR)
    erasures = total(store)
    if store.get("purged", 0) == erasures:
        return True
    if store.get("vacuumed", 0) != erasures:
        sqlite.vacuum(store.db)
        store.set("vacuumed", erasures)
    for folder in database.damaged_folders():
        shutil.rmtree(folder, ignore_errors=True)
    if done := sqlite.purge(store.db, store.path):
        store.set("purged", erasures)
    return done
