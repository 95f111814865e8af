"""The worker that ingests transcripts. Every trigger only queues a path, and one thread reads."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable

from recalletta import mounts
from recalletta.agents.base import Agent
from recalletta.capture import discovery
from recalletta.capture.ingest import Ingest
from recalletta.daemon.workers.worker import Worker
from recalletta.model import SHORT_ID_LENGTH
from recalletta.store.database import Store
from recalletta.text import plural

STUCK_SECONDS = 60.0
_DEBOUNCE_SECONDS = 0.05  # agents write in bursts
_ROUND_SECONDS = 1.0  # after this long, a large file goes to the back of the queue
_IDLE_SECONDS = 3600.0

log = logging.getLogger(__name__)


class Capturer:
    """A queue of transcript paths, and the worker that ingests them."""

    def __init__(self, on_stored: Callable[[Iterable[str]], None]) -> None:
        """Create an empty queue and its worker, which is not started yet.

        `on_stored` is called with the ids of the sessions that gained messages.
        """
        self.worker = Worker("capture", self._ingest_queued)
        self.stuck_paths: set[str] = set()  # the paths whose reading hangs
        self._on_stored = on_stored
        self._waiting: dict[str, tuple[Agent, int]] = {}  # by path: its agent, and `since`
        self._outdated: deque[discovery.Transcript] = deque()  # read when nothing else waits
        self._reading: tuple[str, float] | None = None  # the path, and when its reading began
        self._lock = threading.Lock()

    def submit(self, agent: Agent, path: str, since: int = 0) -> None:
        """Queue a transcript, or a folder's transcripts changed since `since`, and wake the worker.

        `since` is in epoch milliseconds, and 0 means any time. A path that is already queued keeps
        its place and the earlier time.
        """
        with self._lock:
            _, queued_since = self._waiting.get(path, (agent, since))
            self._waiting[path] = agent, min(since, queued_since)
        self.worker.wake()

    def submit_outdated(self, transcripts: Iterable[discovery.Transcript]) -> None:
        """Replace the queue of transcripts that an older parser read, and wake the worker.

        They wait behind all others, so that an upgrade delays no running session.
        """
        with self._lock:
            self._outdated = deque(transcripts)
        self.worker.wake()

    def restart_if_stuck(self) -> None:
        """Start a new worker thread if one read has hung for a minute, as on a dead network disk.

        The path is logged and added to `stuck_paths`, so that it is skipped until that read
        returns.
        """
        if (reading := self._reading) and time.monotonic() - reading[1] > STUCK_SECONDS:
            log.warning("reading %s hangs; carrying on without it", reading[0])
            self.stuck_paths.add(reading[0])
            self._reading = None
            self.worker.start()

    def _dequeue(self) -> tuple[str, Agent, int] | None:
        """Remove and return the oldest queued path, its agent and its `since`; None if empty."""
        with self._lock:
            path = next(iter(self._waiting), None)
            if path is None and self._outdated:
                outdated = self._outdated.popleft()
                return outdated.path, outdated.agent, 0
            return None if path is None else (path, *self._waiting.pop(path))

    def _ingest_queued(self, store: Store) -> float:
        """Ingest queued paths for up to a second, and return the seconds until the next run.

        A path is dropped if capture is paused, its disk is dead or an earlier read of it hangs.
        After an error, the path is queued again and the error is raised.
        """
        if not (self._waiting or self._outdated):
            return _IDLE_SECONDS
        time.sleep(_DEBOUNCE_SECONDS)
        ingest = Ingest(store)
        deadline = time.monotonic() + _ROUND_SECONDS
        while (
            self.worker.should_continue
            and time.monotonic() < deadline
            and (next_up := self._dequeue())
        ):
            path, agent, since = next_up
            if path in self.stuck_paths or ingest.policy.paused or mounts.find_dead_mount(path):
                continue
            self._reading = path, time.monotonic()
            try:
                self._ingest_path(ingest, agent, path, since, deadline)
            except BaseException:
                with self._lock:  # without waking, so that the retry waits its turn
                    self._waiting.setdefault(path, (agent, since))
                raise
            finally:
                self.stuck_paths.discard(path)
                if self.worker.should_continue:
                    self._reading = None
        return 0 if self._waiting or self._outdated else _IDLE_SECONDS

    def _ingest_path(
        self, ingest: Ingest, agent: Agent, path: str, since: int, deadline: float
    ) -> None:
        """Ingest one transcript until the deadline, and queue it again if that was not enough.

        Sessions that gained messages are logged and passed to `on_stored`. For a folder, or a file
        that holds several sessions, queue the changed transcripts in it instead; in a folder, only
        those modified since `since` (epoch milliseconds).
        """
        if os.path.isdir(path):
            for found in discovery.find_changed(ingest.store, agent, [path], importing=False):
                if found.modified >= since * 1_000_000:
                    self.submit(agent, found.path)
            return
        if agent.transcripts.shares_files and os.path.isfile(path):
            contained = list(discovery.list_in_file(agent, path, just_written=True))
            for found in contained:
                if found.path != path and not discovery.is_read(ingest.store, found):
                    self.submit(agent, found.path)
            if path not in (found.path for found in contained):  # else the file is damaged
                return
        outcome = ingest.read(agent, path, lambda _: time.monotonic() < deadline)
        if outcome.unfinished:
            self.submit(agent, path)
        for session, count in outcome.messages.items():
            log.info(
                "%s session %s: %s", agent.name, session[:SHORT_ID_LENGTH], plural(count, "message")
            )
        if outcome.messages:
            self._on_stored(outcome.messages)
