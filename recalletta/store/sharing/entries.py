"""Teammates' entries. They get local ids, and never take a path from the user's own entries."""

from collections.abc import Iterable

from recalletta.model import Entry, Version
from recalletta.store import erasure, kb_versions
from recalletta.store.database import Store
from recalletta.store.sharing.shares import StoredShare

# How many characters of a version's id decide the order of concurrent versions.
_ORDER_PREFIX_LENGTH = 12


def save(store: Store, share: StoredShare, remote: Entry) -> None:
    """Insert or update a teammate's entry, and schedule a purge if its path changed. It is
    invisible until it has a version.
    """
    entry = share.local_id(remote.id)
    if store.value("SELECT 1 FROM entries WHERE id = ? AND wanted != ?", entry, remote.path):
        erasure.schedule_purge(store, was_indexed=False)  # it may have been scrubbed
    store.run(
        """INSERT INTO entries (id, project, share, owner, wanted, path, folded, head, revision)
        VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?1, '', 0)
        ON CONFLICT (id) DO UPDATE SET (project, share, wanted, path) = (?2, ?3, ?5, ?5)""",
        entry,
        share.project,
        share.id,
        share.owner,
        remote.path,
    )


def add_versions(
    store: Store, share: StoredShare, remote_entry: str, received: Iterable[Version]
) -> None:
    """Store the versions of a teammate's entry, if the entry is stored, and choose its current
    version.

    Schedule a purge if a stored version's text is replaced.
    """

    def local(version: str) -> str:
        """Return a version's local id. It starts as the owner's does, so concurrent versions sort
        alike.
        """
        return (
            version[:_ORDER_PREFIX_LENGTH]
            + share.local_id(remote_entry, version)[_ORDER_PREFIX_LENGTH:]
        )

    entry = share.local_id(remote_entry)
    if not store.value("SELECT 1 FROM entries WHERE id = ?", entry):
        return
    for remote in received:
        version = local(remote.id)
        parents = " ".join(map(local, remote.parents))
        if store.value("SELECT 1 FROM versions WHERE id = ? AND text != ?", version, remote.text):
            erasure.schedule_purge(store, was_indexed=False)
        store.run(
            """INSERT INTO versions (id, entry, parents, author, at, text, number) VALUES
                (?1, ?2, ?3, ?4, ?5, ?6, (SELECT count(*) + 1 FROM versions WHERE entry = ?2))
            ON CONFLICT (id) DO UPDATE SET text = ?6""",
            version,
            entry,
            parents,
            remote.author,
            remote.at,
            remote.text,
        )
    kb_versions.renumber(store, entry)
