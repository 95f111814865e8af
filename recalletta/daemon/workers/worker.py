"""A thread that does one job whenever it is woken or due, and outlives that job's failures."""

import logging
import threading
from collections.abc import Callable

from recalletta.store.database import Store, describe

_RETRY_SECONDS = 2.0

log = logging.getLogger(__name__)
Job = Callable[[Store], float]  # returns the seconds until it is due again


class Worker:
    def __init__(self, name: str, job: Job) -> None:
        self.name, self._job = name, job
        self.error: str | None = None  # why the latest run failed
        self.is_busy = False
        self._woken = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Start a thread. An earlier one, if it ever returns from its job, ends."""
        self._thread = threading.Thread(target=self._run, name=self.name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> threading.Thread | None:
        thread, self._thread = self._thread, None
        self.wake()
        return thread

    @property
    def is_wanted(self) -> bool:
        """Whether the calling thread should go on with the job."""
        return self._thread is threading.current_thread()

    def _run(self) -> None:
        store = None
        while self.is_wanted:
            self.is_busy = True
            self._woken.clear()
            try:
                if store and not store.is_in_place():
                    store.close()
                    store = None
                store = store or Store()
                delay, self.error = self._job(store), None
                store.release_memory()  # each worker's page cache would keep 2 MiB
            except Exception as error:
                if (described := describe(error)) != self.error:
                    log.error("%s: %s", self.name, described)
                delay, self.error = _RETRY_SECONDS, described
                if store:
                    store.close()
                store = None
            self.is_busy = not delay
            if self.is_wanted:
                self._woken.wait(delay)
        if store:
            store.close()
