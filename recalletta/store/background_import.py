"""The record of the history that `init` has left for the daemon to import."""

from pathlib import Path
from typing import TypedDict

from recalletta import locks, paths
from recalletta.store import meta
from recalletta.store.database import Store

LOCK_FILE = "import.lock"


class Pending(TypedDict):
    """Where the history is, and how much of it is left."""

    folder: str  # the project that goes first
    roots: dict[str, list[str]]  # by agent, as `init` saw them: the daemon's variables may differ
    total: int  # transcripts
    left: int


PENDING = meta.Key[Pending | None]("background_import", None)


def record_progress(store: Store, left: int) -> bool:
    """Store how many transcripts are left. Return False if the import is no longer wanted."""
    with store.transaction():
        if pending := PENDING.get(store):
            pending["left"] = min(left, pending["total"])
            PENDING.set(store, pending)
    return bool(pending)


def get_progress(store: Store) -> dict[str, int] | None:
    """Return how many transcripts are `read` of the `total`, or None if nothing is pending."""
    pending = PENDING.get(store)
    return pending and {"read": pending["total"] - pending["left"], "total": pending["total"]}


def is_running() -> bool:
    """Return whether a process is importing that history now. It keeps the index up to date."""
    return locks.is_locked(str(Path(paths.data_dir(), LOCK_FILE)))
