"""A teammate's entries. They have ids of our making, and hold no path against the user's."""

from collections.abc import Iterable

from recalletta.model import Entry, Version
from recalletta.store import erasure, kb_versions
from recalletta.store.database import Store
from recalletta.store.sharing.shares import Held

_KEPT = 12  # characters of a version's id, by which concurrent versions are put in order


def put(store: Store, held: Held, theirs: Entry) -> None:
    """It is not seen before it has a version."""
    entry = held.local(theirs.id)
    if store.value("SELECT 1 FROM entries WHERE id = ? AND wanted != ?", entry, theirs.path):
        erasure.schedule_purge(store, was_indexed=False)  # it may have been scrubbed
    store.run(
        """INSERT INTO entries (id, project, share, owner, wanted, path, folded, head, revision)
        VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?1, '', 0)
        ON CONFLICT (id) DO UPDATE SET (project, share, wanted, path) = (?2, ?3, ?5, ?5)""",
        *(entry, held.project, held.id, held.owner, theirs.path),
    )


def add_versions(store: Store, held: Held, their_entry: str, received: Iterable[Version]) -> None:
    def local(version: str) -> str:
        return version[:_KEPT] + held.local(their_entry, version)[_KEPT:]

    if not store.value("SELECT 1 FROM entries WHERE id = ?", entry := held.local(their_entry)):
        return
    for theirs in received:
        version, parents = local(theirs.id), " ".join(map(local, theirs.parents))
        if store.value("SELECT 1 FROM versions WHERE id = ? AND text != ?", version, theirs.text):
            erasure.schedule_purge(store, was_indexed=False)
        store.run(
            """INSERT INTO versions (id, entry, parents, author, at, text, number) VALUES
                (?1, ?2, ?3, ?4, ?5, ?6, (SELECT count(*) + 1 FROM versions WHERE entry = ?2))
            ON CONFLICT (id) DO UPDATE SET text = ?6""",
            *(version, entry, parents, theirs.author, theirs.at, theirs.text),
        )
    kb_versions.settle(store, entry)
