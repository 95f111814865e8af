"""Erasure of forgotten sessions and strings: tombstones, fingerprints of copies, and the purge of
leftover bytes.
"""

import shutil
from collections.abc import Iterable

from recalletta import times
from recalletta.model import Message, Scrub, stable_id
from recalletta.store import database, merged_projects, messages, meta, outbox, sessions, sqlite
from recalletta.store.database import Store
from recalletta.store.replication import deferred

# Counters of erasures. A trigger watches the first two by name, and clears the logged injections.
_INDEXED_ERASURES = meta.Key[int]("erasures", 0)
_OTHER_ERASURES = meta.Key[int]("other_erasures", 0)
_VACUUMED = meta.Key[int]("vacuumed", 0)  # the sum of those two when unused space was last cleared
_COUNTED_FROM = meta.Key[int]("erasures_from", 0)  # where `reset_counts` restarted the first
PURGED = meta.Key[int]("purged", 0)  # their sum at the last complete purge
# For each origin, the fingerprints of the messages of each forgotten session.
_FINGERPRINTS = meta.KeyFamily[dict[str, list[str]]]("forgotten:", {})
# By project id: when one of its sessions was last erased.
_ERASED_AT = meta.KeyFamily[int]("erased_at:", 0)

# The unconfirmed rules that were stated only in one session. The trigger on tombstones deletes them.
_RULES_ONLY_FROM_SESSION = """SELECT id FROM rules WHERE confirmed_at IS NULL
    AND (session = ?1 OR id IN (SELECT rule FROM rule_evidence WHERE session = ?1))
    AND NOT EXISTS (SELECT 1 FROM rule_evidence WHERE rule = rules.id AND session != ?1)"""


def erase_sessions(store: Store, ids: Iterable[str], *, is_relayed: bool = False) -> None:
    """Erase sessions and their subagents, leave tombstones, and queue those for upload.

    Their deferred changes and the unconfirmed rules stated only in them go too, and their messages
    are fingerprinted so that no fork brings them back. The sessions that continue them lose
    the messages that may retell them. `purge` must follow.

    `is_relayed` means that the deletion came from another machine. Those rules then get no
    tombstone, since that machine may have confirmed them first.
    """
    from recalletta.store import retellings  # slow to load, and every command loads this module

    with store.transaction():
        # A teammate's session is forgotten by its spare id, which names none of the user's.
        spares = {session: sessions.move_to_spare_id(store, session) for session in ids}
        waiting = list(spares) if is_relayed else list(spares.values())
        while waiting:
            session = waiting.pop()
            if is_erased(store, session):
                continue
            if not is_relayed:
                for rule in store.column(_RULES_ONLY_FROM_SESSION, session):
                    add_tombstone(store, "rule", rule)
            before = store.db.total_changes
            inserted = store.run("INSERT INTO tombstones (id) VALUES (?)", session)
            waiting += deferred.erase(store, session, ("session", "message", "rule"))
            if store.db.total_changes > before + 1:
                schedule_purge(store, was_indexed=False)
            outbox.add_deletion(store, "tombstone", inserted.lastrowid)
            subagents = sessions.list_subagents(store, session)
            waiting += (sessions.move_to_spare_id(store, child.id) for child in subagents)
            if own := sessions.get_own(store, session):
                _ERASED_AT[own.project].set(store, times.now())
            if pk := sessions.primary_key(store, session):
                _fingerprint_session(store, session)
                retellings.link_pasted_plans(store, session)
                delete_session_rows(store, pk)
            if retellings.retract(store, session, erase=True):
                schedule_purge(store)


def is_erased(store: Store, target: str, of: str = "") -> bool:
    """Return whether the id `target` has a tombstone. `of` is "rule", "entry", or "" for a session."""
    table = f"{of}_tombstones" if of else "tombstones"
    return bool(store.value(f"SELECT 1 FROM {table} WHERE id = ?", target))


def last_erased_at(store: Store, project: str) -> int:
    """Return when a session of a project, or of one merged into it, was last erased, or else 0."""
    erased_in = _ERASED_AT.list_ids(store)
    same = (each for each in erased_in if merged_projects.survivor_id(store, each) == project)
    return max((_ERASED_AT[each].get(store) for each in same), default=0)


def add_tombstone(store: Store, of: str, target: str) -> None:
    """Record that the rule or entry with the id `target` is erased, and queue that for upload.

    `of` is "rule" or "entry". Its deferred changes are erased, which schedules a purge. The caller
    deletes the row itself. Do nothing if it has a tombstone already.
    """
    inserted = store.run(f"INSERT OR IGNORE INTO {of}_tombstones (id) VALUES (?)", target)
    if inserted.rowcount:
        outbox.add_deletion(store, f"erased {of}", inserted.lastrowid)
        before = store.db.total_changes
        deferred.erase(store, target, ("rule",) if of == "rule" else ("entry", "version"))
        if store.db.total_changes > before:
            schedule_purge(store, was_indexed=False)


def delete_session_rows(store: Store, session: int) -> None:
    """Delete the session with this primary key and its messages, without a tombstone, and schedule
    a purge.

    Triggers delete the data that was derived from the session.
    """
    for table in ("messages", "touched", "blocks", "outbox"):
        store.run(f"DELETE FROM {table} WHERE session = ?", session)
    store.run("DELETE FROM sessions WHERE pk = ?", session)
    schedule_purge(store)


def _fingerprint_session(store: Store, session: str) -> None:
    """Save fingerprints of a session's messages, so that a fork that copied them cannot bring them
    back.
    """
    if origin := store.value("SELECT origin FROM sessions WHERE id = ?", session):
        save_fingerprints(store, origin, messages.iter_in_order(store, session))


def save_fingerprints(store: Store, origin: str, forgotten: Iterable[Message]) -> None:
    """Add hashes of forgotten messages to those saved for `origin`, the hash of their session's
    first record.
    """
    known = load_fingerprints(store, origin)
    for message in forgotten:
        known.setdefault(message.session, set()).add(
            fingerprint(message.id, message.at, message.text)
        )
    _FINGERPRINTS[origin].set(store, {session: sorted(found) for session, found in known.items()})


def fingerprint(message: str, at: int, text: str) -> str:
    """Return a short hash of a forgotten message, used to skip its copies in forks.

    It includes the message's id, so nobody can test a guess at the text without the transcript.
    """
    return stable_id(message, str(at), text)[:16]


def load_fingerprints(store: Store, origin: str) -> dict[str, set[str]]:
    """Return the hashes of forgotten messages, by session id, for the sessions whose first record
    has the hash `origin`.
    """
    return {session: set(found) for session, found in _FINGERPRINTS[origin].get(store).items()}


def add_scrub(store: Store, scrub: Scrub) -> None:
    """Save the hash of a forgotten string and queue it for upload, unless it is known already.

    Also schedule a purge if retracted messages await one. The string itself is removed from stored
    text later, by the next redaction pass.
    """
    with store.transaction():
        added = store.run(
            "INSERT OR IGNORE INTO scrubs (id, length, ends, digest) VALUES (?, ?, ?, ?)",
            scrub.id,
            scrub.length,
            scrub.ends,
            scrub.digest,
        )
        if added.rowcount:
            outbox.add_deletion(store, "scrub", added.lastrowid)
            # A retracted message may have contained the string.
            _schedule_retraction_purge(store, 0)


def count_indexed(store: Store) -> int:
    """Return how often indexed text has been erased. An index built at a lower count still holds
    some.
    """
    return _INDEXED_ERASURES.get(store)


def find_dropped_since(store: Store, count: int) -> dict[int, bool]:
    """Map the row key of each session that has lost text, since `count_indexed` was `count`, to
    whether the whole session is gone.
    """
    query = """SELECT session, NOT EXISTS (SELECT 1 FROM sessions WHERE pk = session)
        FROM dropped_text WHERE erasures >= ?"""
    return {session: bool(is_gone) for session, is_gone in store.rows(query, count)}


def is_own_count(store: Store, count: int) -> bool:
    """Return whether `count_indexed` can have been `count` in this store, and not only in the one
    that it was rebuilt from, or in a later copy.
    """
    return _COUNTED_FROM.get(store) <= count <= count_indexed(store)


def count_all(store: Store) -> int:
    """Return how often any text has been erased, whether or not it was indexed."""
    return count_indexed(store) + _OTHER_ERASURES.get(store)


def schedule_purge(store: Store, *, was_indexed: bool = True) -> None:
    """Count one more erasure, so that the next `purge` clears its leftover bytes.

    `was_indexed` means that the text was a message's. The search index is then purged too, and the
    note that retracted messages await a purge is cleared.
    """
    counter = _INDEXED_ERASURES if was_indexed else _OTHER_ERASURES
    counter.set(store, counter.get(store) + 1)
    if was_indexed:
        messages.RETRACTED_AT.delete(store)


def reset_counts(store: Store) -> None:
    """Set the counters of indexed erasures, vacuums and purges to the present time.

    No earlier search index then matches the store, and there is nothing to purge.
    """
    now = times.now()
    for counter in (_INDEXED_ERASURES, _COUNTED_FROM, _VACUUMED, PURGED):
        counter.set(store, now)


def _schedule_retraction_purge(store: Store, min_age: int) -> None:
    """Schedule a purge if the oldest unpurged remote retraction is at least `min_age` milliseconds
    old.

    Retractions trickle in while another machine rereads its transcripts, so they share one purge.
    """
    since = messages.RETRACTED_AT.get(store)
    if since and not 0 <= times.now() - since < min_age:
        schedule_purge(store)


def is_purge_due(store: Store) -> bool:
    """Return whether erased text may be left in the store's files.

    Messages that another machine retracted over an hour ago make a purge due, which is recorded here.
    """
    _schedule_retraction_purge(store, times.HOUR)
    return PURGED.get(store) != count_all(store)


def purge(store: Store) -> bool:
    """If a purge is due, clear the store's unused space, empty its WAL, and delete its backups and
    damaged copies.

    Return False if another connection was in the way, so that it must be tried again, and
    otherwise True.
    """
    if not is_purge_due(store):
        return True
    erasures = count_all(store)
    if _VACUUMED.get(store) != erasures:
        sqlite.clear_unused_space(store.db, store.path)
        _VACUUMED.set(store, erasures)
    for folder in database.damaged_folders():
        shutil.rmtree(folder, ignore_errors=True)
    if done := sqlite.purge_backups_and_wal(store.db, store.path):
        PURGED.set(store, erasures)
    return done
