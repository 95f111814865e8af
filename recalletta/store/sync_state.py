"""Queries about the progress of sync: pulled changes that failed, and what waits in the outbox.

A pulled change that raises an error is listed in the `set_aside` table, so that the feed goes on.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from recalletta.model import Json
from recalletta.store import outbox, sessions
from recalletta.store.database import Store
from recalletta.store.replication import provenance


def list_failed(store: Store) -> list[Json]:
    """Return the kind, id and error of each pulled change that could not be applied."""
    rows = store.rows("SELECT kind, id, error FROM set_aside")
    return [{"kind": kind, "id": change_id, "error": error} for kind, change_id, error in rows]


def count_failed(store: Store) -> int:
    """Return how many pulled changes could not be applied."""
    return int(store.value("SELECT count(*) FROM set_aside"))


def add_failed(store: Store, kind: str, change_id: str, error: str) -> None:
    """Record that a pulled change could not be applied, replacing any earlier error for it."""
    store.run("REPLACE INTO set_aside VALUES (?, ?, ?)", kind, change_id, error)


def remove_failed(store: Store, changes: Iterable[tuple[str, str]]) -> None:
    """Remove these changes, each given by kind and id, from the list of failed ones."""
    store.db.executemany("DELETE FROM set_aside WHERE kind = ? AND id = ?", changes)


def clear_failed(store: Store) -> None:
    """Empty the list of pulled changes that could not be applied."""
    store.run("DELETE FROM set_aside")


def count_awaiting_upgrade(store: Store) -> int:
    """Return how many pulled changes are deferred because only a later release understands them."""
    return int(store.value("SELECT count(*) FROM kept WHERE needs = ''"))


@contextmanager
def savepoint(store: Store) -> Iterator[Callable[[], object]]:
    """Yield a function that undoes the writes of this block, but not the rest of the transaction."""
    store.run("SAVEPOINT pulled")
    yield lambda: store.run("ROLLBACK TO pulled")
    store.run("RELEASE pulled")


def clear_outbox(store: Store) -> None:
    """Delete every item of the outbox, whatever its state."""
    store.run("DELETE FROM outbox")


def has_queued_deletions(store: Store) -> bool:
    """Return whether the outbox holds a deletion or a privacy choice that is not uploaded yet."""
    return bool(store.value("SELECT 1 FROM outbox WHERE rank = ?", outbox.DELETIONS))


def queue_project_even_if_empty(store: Store, project: str) -> None:
    """Mark a project as synced and queue it for upload, even if it has nothing in it yet, so that
    it can be shared.
    """
    with store.transaction():
        store.run("UPDATE projects SET is_synced = 1 WHERE id = ?", project)
        outbox.add_project(store, project, merged_too=True)


def list_session_folders(store: Store, project: str, *, with_pulled: bool) -> list[str]:
    """Return the folders of the user's own sessions in a project, with or without pulled sessions."""
    return store.column(
        f"""SELECT DISTINCT cwd FROM sessions WHERE project = ? AND {sessions.IS_OWN}
        AND (? OR id NOT IN ({provenance.PULLED_SESSIONS}))""",
        project,
        with_pulled,
    )
