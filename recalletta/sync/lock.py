"""Letting one process at a time upload, or pull, so that no work is done twice."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from recalletta import paths
from recalletta.locks import Lock
from recalletta.sync.backoff import Direction

_GLANCE_SECONDS = 0.1
_STALLED_SECONDS = 5.0


@contextmanager
def taken(direction: Direction, place: Callable[[], object]) -> Iterator[None]:
    """Wait while another process moves `place()` on, and until that is false: nothing is left.

    A stalled one is not waited for, so whatever runs in a turn must also be right without it.
    """
    with Lock(paths.in_data(f"{direction}.lock")) as lock:
        seen, moved_at = place(), time.monotonic()
        while seen and not lock.acquire(_GLANCE_SECONDS):
            if (now := place()) != seen:
                seen, moved_at = now, time.monotonic()
            elif time.monotonic() - moved_at > _STALLED_SECONDS:
                break
        yield
