"""Keeps connections to the store open between hooks, since opening one costs more than most hooks."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from recalletta.errors import RecallettaError
from recalletta.hooks.runtime import BUSY_SECONDS
from recalletta.store import schema
from recalletta.store.database import Store

_MAX_IDLE = 2


class StorePool:
    """Lends each connection to one thread at a time. It holds no data, so it is never stale."""

    def __init__(self) -> None:
        """Begin with no connection."""
        self._idle: deque[Store] = deque()

    @contextmanager
    def borrow(self) -> Iterator[Store]:
        """Yield an idle connection that is as good as a new one, or else a new one."""
        while (store := self._take()) and not _is_reusable(store):
            store.close()
        store = store or Store(BUSY_SECONDS)
        try:
            yield store
        finally:
            if len(self._idle) < _MAX_IDLE:
                self._idle.append(store)
            else:
                store.close()

    def release_memory(self) -> None:
        """Free the idle connections' page caches, and close those that cannot be used again."""
        for store in filter(None, [self._take() for _ in range(_MAX_IDLE)]):
            if _is_reusable(store):
                store.release_memory()
                self._idle.append(store)
            else:
                store.close()

    def close(self) -> None:
        """Close the idle connections. Later hooks open new ones."""
        while store := self._take():
            store.close()

    def _take(self) -> Store | None:
        """Remove and return the latest idle connection, or None."""
        with suppress(IndexError):
            return self._idle.pop()
        return None


def _is_reusable(store: Store) -> bool:
    """Return whether a connection has the present file, in our format, and no query under way.

    A query that was left half read would keep showing the store as it was then. While there is one,
    an interrupt makes every other query fail; otherwise it does nothing.
    """
    with suppress(sqlite3.Error, RecallettaError, OSError):
        store.db.interrupt()
        is_free = not store.db.in_transaction and store.is_file_current()
        return is_free and schema.is_current(store.db, store.path)
    return False
