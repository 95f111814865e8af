"""The daemon's reader: every trigger only names a path here, and one thread does the reading."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable

from recalletta import mounts
from recalletta.agents.base import Agent
from recalletta.capture import discovery
from recalletta.capture.ingest import Ingest
from recalletta.daemon.workers.worker import Worker
from recalletta.model import SHORT_ID
from recalletta.store.database import Store
from recalletta.text import plural

STUCK_SECONDS = 60.0
_SETTLE_SECONDS = 0.05  # agents write in bursts
_ROUND_SECONDS = 1.0  # then a large file goes to the back
_IDLE_SECONDS = 3600.0

log = logging.getLogger(__name__)


class Capturer:
    def __init__(self, on_stored: Callable[[Iterable[str]], None]) -> None:
        self.worker = Worker("capture", self._round)
        self.stuck: set[str] = set()
        self._on_stored = on_stored
        self._waiting: dict[str, tuple[Agent, int]] = {}
        self._reading: tuple[str, float] | None = None
        self._lock = threading.Lock()

    def submit(self, agent: Agent, path: str, since: int = 0) -> None:
        """Have a transcript read; or, for a folder, those in it changed since a time."""
        with self._lock:
            self._waiting[path] = agent, min(since, self._waiting.get(path, (agent, since))[1])
        self.worker.wake()

    def supervise(self) -> None:
        """Leave a reading that hangs, as on a dead network disk, and carry on in a new thread."""
        if (reading := self._reading) and time.monotonic() - reading[1] > STUCK_SECONDS:
            log.warning("reading %s hangs; carrying on without it", reading[0])
            self.stuck.add(reading[0])
            self._reading = None
            self.worker.start()

    def _take(self) -> tuple[str, Agent, int] | None:
        with self._lock:
            path = next(iter(self._waiting), None)
            return None if path is None else (path, *self._waiting.pop(path))

    def _round(self, store: Store) -> float:
        if not self._waiting:
            return _IDLE_SECONDS
        time.sleep(_SETTLE_SECONDS)
        ingest = Ingest(store)
        deadline = time.monotonic() + _ROUND_SECONDS
        while self.worker.is_wanted and time.monotonic() < deadline and (next_up := self._take()):
            path, agent, since = next_up
            if path in self.stuck or ingest.policy.paused or mounts.dead_above(path):
                continue
            self._reading = path, time.monotonic()
            try:
                self._visit(ingest, agent, path, since, deadline)
            except BaseException:
                with self._lock:  # without waking, so that the retry waits its turn
                    self._waiting.setdefault(path, (agent, since))
                raise
            finally:
                self.stuck.discard(path)
                if self.worker.is_wanted:
                    self._reading = None
        return 0 if self._waiting else _IDLE_SECONDS

    def _visit(self, ingest: Ingest, agent: Agent, path: str, since: int, deadline: float) -> None:
        if os.path.isdir(path):
            for found in discovery.changed(ingest.store, agent, [path], importing=False):
                if found.modified >= since * 1_000_000:
                    self.submit(agent, found.path)
            return
        if agent.transcripts.shares_files and os.path.isfile(path):
            held = list(discovery.held_in(agent, path, just_written=True))
            for found in held:
                if found.path != path and not discovery.is_read(ingest.store, found):
                    self.submit(agent, found.path)
            if path not in (found.path for found in held):  # else the file is damaged
                return
        outcome = ingest.read(agent, path, lambda _: time.monotonic() < deadline)
        if outcome.unfinished:
            self.submit(agent, path)
        for session, count in outcome.messages.items():
            log.info("%s session %s: %s", agent.name, session[:SHORT_ID], plural(count, "message"))
        if outcome.messages:
            self._on_stored(outcome.messages)
