"""Work that takes longer than a request should. Being cut off by Ctrl-C loses nothing."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recalletta import config
from recalletta.actions import daemon_control, install
from recalletta.capture import importer
from recalletta.maintenance import dispatcher
from recalletta.model import Json
from recalletta.search.index import Index, Progress
from recalletta.store.database import Store, describe
from recalletta.text import storable

log = logging.getLogger(__name__)


class _Job:
    """One run at a time. Any number of requests during a run make one more."""

    def __init__(self) -> None:
        self._lock, self._idle = threading.Lock(), threading.Event()
        self._idle.set()
        self._is_owed = False

    def ask(self, wait: float = 0) -> bool:
        """Whether it was done within `wait` seconds."""
        with self._lock:
            self._is_owed = True
            if self._idle.is_set():
                self._idle.clear()
                threading.Thread(target=self._loop, daemon=True).start()
        return self._idle.wait(wait)

    def _loop(self) -> None:
        while True:
            with self._lock:
                if not self._is_owed:
                    return self._idle.set()
                self._is_owed = False
            try:
                with Store() as store:
                    self.run(store)
            except Exception as error:
                log.error("%s", describe(error))

    def run(self, store: Store) -> None:
        raise NotImplementedError


class Indexing(_Job):
    def run(self, store: Store) -> None:
        Index().update(store, wait=1)


class Dispatching(_Job):
    def run(self, store: Store) -> None:
        """A script may ask in a loop, so a provider that has asked for a rest still gets it."""
        settings = config.load()
        sends = dispatcher.is_ready(store, settings)
        daemon_control.stand_in(store)
        report, _ = dispatcher.run_on_request(
            store, settings, settings.dispatcher_max_tasks_per_run, sends=sends
        )
        daemon_control.wake()
        if report.stopped_by:
            raise report.stopped_by


class Installing:
    def __init__(self) -> None:
        self.state: Json | None = None  # a `stage` while it runs, then an `outcome` or an `error`
        self._running = threading.Lock()

    def begin(self, job: install.Installation) -> None:
        if self._running.acquire(blocking=False):
            self.state = {"stage": "Setting up the agents"}
            threading.Thread(target=self._run, args=[job], daemon=True).start()

    def _run(self, job: install.Installation) -> None:
        try:
            done = job.carry_out(Path.cwd(), lambda: importer.take([], self._bar))
            imported = done.imported or importer.Summary()
            outcome = {
                "agents": done.agents,
                "sessions": len(imported.sessions),
                "unread": len(imported.problems),
                "pid": done.pid,
                "todo": install.problems(done.work) + install.left(done.todo),
            }
            self.state = {"outcome": outcome}
        except Exception as error:
            self.state = {"error": storable(describe(error))}
        finally:
            self._running.release()

    @contextmanager
    def _bar(self, label: str) -> Iterator[Progress]:
        def show(done: int, total: int) -> None:
            self.state = {"stage": f"{label} earlier sessions", "done": done, "total": total}

        yield show
        self.state = {"stage": "Starting the monitor"}
