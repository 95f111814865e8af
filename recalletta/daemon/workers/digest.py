"""The worker that makes digests ready for the next start. Any that it misses are made on demand."""

import time
from collections import deque
from collections.abc import Iterable

from recalletta.daemon.workers.worker import Worker
from recalletta.history import digest
from recalletta.store.database import Store

_DEBOUNCE_SECONDS = 1.0  # the end of a turn is written in bursts
_IDLE_SECONDS = 3600.0
_BUSY_MS = 30_000  # indexing and uploading write at the same time, and nobody waits for us
_MAX_SESSIONS = 50


class Digester:
    """Makes a session's digest between its turns, since one for every line would cost too much."""

    def __init__(self) -> None:
        """Create the worker, which is not started yet, and an empty queue of at most 50 sessions."""
        self.worker = Worker("digest", self._make_digests)
        self._is_between_turns: dict[str, bool] = {}
        self._due: deque[str] = deque(maxlen=_MAX_SESSIONS)

    def on_hook(self, session: str, *, ends_turn: bool) -> None:
        """Record whether a session is between turns, and if so queue its digest and wake the
        worker.

        Once over 50 sessions are recorded, the earlier records are dropped.
        """
        if len(self._is_between_turns) > _MAX_SESSIONS:
            self._is_between_turns = {}
        self._is_between_turns[session] = ends_turn
        self.on_stored([session])

    def on_stored(self, sessions: Iterable[str]) -> None:
        """Queue a digest for each of these changed sessions that is between turns, and wake the
        worker.
        """
        if between_turns := [
            session for session in sessions if self._is_between_turns.get(session)
        ]:
            self._due.extend(between_turns)
            self.worker.wake()

    def _make_digests(self, store: Store) -> float:
        """Make and store the queued digests after a second's pause; return the seconds until the
        next run.
        """
        if self._due:
            time.sleep(_DEBOUNCE_SECONDS)
            for session in {self._due.popleft() for _ in range(len(self._due))}:
                digest.get_or_build(store, session, _BUSY_MS)
        return _IDLE_SECONDS
