"""Puts hooks ahead of the workers, which would compete for the interpreter and the write lock.

The workers pause by themselves. Lowering their threads' priority would do harm: on a busy machine,
one that was set aside while it held the interpreter's lock would keep every hook waiting.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from sqlite3 import Cursor
from typing import Any

from recalletta.store.database import Store

MAX_PAUSE_SECONDS = 0.4  # a hook may hang, or need something that the worker holds
_MIN_WORK_SECONDS = 0.02  # after a pause, so that no stream of hooks stops a worker
_EXIT_SECONDS = 0.005  # for a hook's process to get its answer and exit
_POLL_SECONDS = 0.01

_running: set[object] = set()
_ended_at = 0.0


@contextmanager
def pause_workers() -> Iterator[None]:
    """Make the workers pause at their next query, for the length of the block."""
    global _ended_at
    _running.add(hook := object())
    try:
        yield
    finally:
        _ended_at = time.monotonic()
        _running.discard(hook)


class WorkerStore(Store):
    """A worker's connection to the store. Outside a transaction, it first lets hooks finish."""

    _works_until = 0.0

    def yield_to_hooks(self) -> None:
        """Sleep while a hook is being answered, but never for long, or with the write lock."""
        if not _is_hook_running() or self.db.in_transaction or time.monotonic() < self._works_until:
            return
        deadline = time.monotonic() + MAX_PAUSE_SECONDS
        while _is_hook_running() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        self._works_until = time.monotonic() + _MIN_WORK_SECONDS

    def transaction(self) -> AbstractContextManager[None]:
        """Let hooks finish, then return a context that commits all its writes or none."""
        self.yield_to_hooks()
        return super().transaction()

    def run(self, sql: str, *values: object) -> Cursor:
        """Let hooks finish, then execute an SQL statement and return its cursor."""
        self.yield_to_hooks()
        return super().run(sql, *values)

    def rows(self, sql: str, *values: object) -> list[Any]:
        """Let hooks finish, then return all rows of a query."""
        self.yield_to_hooks()
        return super().rows(sql, *values)

    def value(self, sql: str, *values: object) -> Any:
        """Let hooks finish, then return the first column of a query's first row, or None."""
        self.yield_to_hooks()
        return super().value(sql, *values)


def _is_hook_running() -> bool:
    """Return whether a hook is being answered, or was a moment ago."""
    return bool(_running) or time.monotonic() < _ended_at + _EXIT_SECONDS
