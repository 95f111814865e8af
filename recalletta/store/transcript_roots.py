"""The folders in which agents keep transcripts, and the old transcripts first found in them.

A transcript that existed before its root was watched is "history": only `import` reads it.
"""

from collections.abc import Iterable

from recalletta.store import meta
from recalletta.store.database import Store

# The agents with hooks for every project. The daemon catches up on their transcripts at its start.
HOOKED_AGENTS = meta.Key[list[str] | None]("hooked", None)
# By agent: when we began to watch its roots inside projects.
ADOPTED_AT = meta.KeyFamily[int]("adopted:", 0)


def list_roots(store: Store, agent: str) -> list[str]:
    """Return the saved folders in which an agent keeps its transcripts."""
    return store.column("SELECT path FROM roots WHERE agent = ?", agent)


def add_roots(store: Store, agent: str, roots: Iterable[str]) -> None:
    """Save folders in which an agent keeps its transcripts, ignoring those that are already saved."""
    rows = ((agent, root) for root in roots)
    store.db.executemany("INSERT OR IGNORE INTO roots VALUES (?, ?)", rows)


def add_history(store: Store, sizes: Iterable[tuple[bytes, int]]) -> None:
    """Mark transcripts, each given as (stable name, present size), as history: older than
    recalletta's watch, and read only by `import`.
    """
    store.db.executemany("INSERT OR IGNORE INTO history VALUES (?, ?)", sizes)


def get_history_size(store: Store, name: bytes) -> int | None:
    """Return a transcript's size when it was marked as history (left for `import`), or None if it
    is not marked.
    """
    size: int | None = store.value("SELECT size FROM history WHERE name = ?", name)
    return size


def get_history_sizes(store: Store) -> dict[bytes, int]:
    """Return the size at which each transcript was marked as history (left for `import`), by its
    stable name.
    """
    return dict(store.rows("SELECT name, size FROM history"))


def remove_from_history(store: Store, name: bytes) -> None:
    """Stop leaving a transcript for `import`, so that capture follows it from now on."""
    store.run("DELETE FROM history WHERE name = ?", name)
