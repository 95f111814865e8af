"""Keeping what hooks gave, once they have been answered."""

import time
from collections import deque

from recalletta import config
from recalletta.daemon.workers.worker import Worker
from recalletta.store import injections
from recalletta.store.database import Store
from recalletta.store.injections import Injection

_IDLE_SECONDS = 3600.0
_HOOK_SECONDS = 0.1  # for the hook to be answered: Python runs one thread at a time
_MOST_OWED = 100


class Noter:
    def __init__(self) -> None:
        self.worker = Worker("note", self._write)
        self._owed: deque[tuple[Injection, float]] = deque(maxlen=_MOST_OWED)

    def note(self, given: Injection, as_of: float) -> None:
        self._owed.append((given, as_of))
        self.worker.wake()

    def _write(self, store: Store) -> float:
        if self._owed:
            time.sleep(_HOOK_SECONDS)
        while self._owed:
            injections.add(store, config.load(), *self._owed.popleft())
        return _IDLE_SECONDS
