"""The locks that let one process at a time upload or pull."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from recalletta import paths
from recalletta.locks import Lock
from recalletta.sync.backoff import Direction

_POLL_SECONDS = 0.1
_STALLED_SECONDS = 5.0


@contextmanager
def sync_lock(direction: Direction, progress: Callable[[], object]) -> Iterator[None]:
    """Hold the upload or pull lock, so that two processes do not repeat each other's work.

    Stop waiting for the lock if `progress()` is false (nothing is left to do) or has not changed
    for 5 seconds. The block may therefore run without the lock, and must be correct then too.
    """
    with Lock(paths.prepare_data_path(f"{direction}.lock")) as lock:
        previous = progress()
        changed_at = time.monotonic()
        while previous and not lock.acquire(_POLL_SECONDS):
            latest = progress()
            if latest != previous:
                previous = latest
                changed_at = time.monotonic()
            elif time.monotonic() - changed_at > _STALLED_SECONDS:
                break
        yield
