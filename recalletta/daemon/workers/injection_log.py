"""The worker that saves injected contexts in the store, after their hooks have been answered."""

import time
from collections import deque

from recalletta import config
from recalletta.daemon.workers.worker import Worker
from recalletta.store import injections
from recalletta.store.database import Store
from recalletta.store.injections import Injection

_IDLE_SECONDS = 3600.0
_HOOK_SECONDS = 0.1  # lets the hook be answered first: Python runs one thread at a time
_MAX_QUEUED = 100


class InjectionLogger:
    """A queue of injected contexts, and the worker that saves them."""

    def __init__(self) -> None:
        """Create the worker, which is not started yet, and an empty queue that keeps the latest
        100.
        """
        self.worker = Worker("note", self._save_queued)
        self._queue: deque[tuple[Injection, float]] = deque(maxlen=_MAX_QUEUED)

    def submit(self, injection: Injection, erasure_count: float) -> None:
        """Queue an injected context for saving, and wake the worker.

        `erasure_count` is the store's count of erasures from before the context was built. If the
        count has changed by the time of saving, the text is left out.
        """
        self._queue.append((injection, erasure_count))
        self.worker.wake()

    def _save_queued(self, store: Store) -> float:
        """Save the queued contexts, and return the seconds until the next run."""
        if self._queue:
            time.sleep(_HOOK_SECONDS)
        while self._queue:
            injections.add(store, config.load(), *self._queue.popleft())
        return _IDLE_SECONDS
