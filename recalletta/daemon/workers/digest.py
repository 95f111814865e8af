"""Having digests ready for the next start. Any that are missed are made on demand."""

import time
from collections import deque
from collections.abc import Iterable

from recalletta.daemon.workers.worker import Worker
from recalletta.history import digest
from recalletta.store.database import Store

_SETTLE_SECONDS = 1.0  # the end of a turn is written in bursts
_IDLE_SECONDS = 3600.0
_BUSY_MS = 30_000  # indexing and uploading write at the same time, and nobody waits for us
_REMEMBERED = 50


class Digester:
    """Only between turns: a digest for every line of a turn would cost more than storing it."""

    def __init__(self) -> None:
        self.worker = Worker("digest", self._round)
        self._is_resting: dict[str, bool] = {}
        self._due: deque[str] = deque(maxlen=_REMEMBERED)

    def note_hook(self, session: str, *, ends_turn: bool) -> None:
        if len(self._is_resting) > _REMEMBERED:
            self._is_resting = {}
        self._is_resting[session] = ends_turn
        self.note_stored([session])

    def note_stored(self, sessions: Iterable[str]) -> None:
        if resting := [session for session in sessions if self._is_resting.get(session)]:
            self._due.extend(resting)
            self.worker.wake()

    def _round(self, store: Store) -> float:
        if self._due:
            time.sleep(_SETTLE_SECONDS)
            for session in {self._due.popleft() for _ in range(len(self._due))}:
                digest.of(store, session, _BUSY_MS)
        return _IDLE_SECONDS
