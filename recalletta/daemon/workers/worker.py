"""The worker thread, which repeats one job whenever it is woken or due, and survives its failures."""

import logging
import threading
from collections.abc import Callable

from recalletta.daemon.priority import WorkerStore
from recalletta.store.database import Store, describe_error

_RETRY_SECONDS = 2.0

log = logging.getLogger(__name__)
Job = Callable[[Store], float]  # returns the seconds until it is due again


class Worker:
    """A thread with its own store connection. It runs a job, then sleeps as long as the job says."""

    def __init__(self, name: str, job: Job) -> None:
        self.name = name
        self._job = job
        self.error: str | None = None  # why the latest run failed
        self.is_busy = False
        self._woken = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Start a new thread for the job. Any earlier thread ends once it returns from the job."""
        self._thread = threading.Thread(target=self._run, name=self.name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """Make the job run now, or again as soon as its current run ends."""
        self._woken.set()

    def stop(self) -> threading.Thread | None:
        """Tell the thread to end after its current job, and return the thread for joining."""
        thread, self._thread = self._thread, None
        self.wake()
        return thread

    @property
    def should_continue(self) -> bool:
        """Return whether the calling thread is still this worker's, and so should go on."""
        return self._thread is threading.current_thread()

    def _run(self) -> None:
        """Run the job with this thread's own store, then sleep until due or woken; repeat until
        stopped.

        This keeps `is_busy` and `error` up to date. A failure is logged unless it repeats the last,
        and is retried in two seconds. The store is reopened after a failure or if its file was
        replaced, and closed at the end.
        """
        store = None
        while self.should_continue:
            self.is_busy = True
            self._woken.clear()
            try:
                if store and not store.is_file_current():
                    store.close()
                    store = None
                store = store or WorkerStore()
                store.yield_to_hooks()
                delay = self._job(store)
                self.error = None
                store.release_memory()  # each worker's page cache would keep 2 MiB
            except Exception as error:
                if (described := describe_error(error)) != self.error:
                    log.error("%s: %s", self.name, described)
                self.error = described
                delay = _RETRY_SECONDS
                if store:
                    store.close()
                store = None
            self.is_busy = not delay
            if self.should_continue:
                self._woken.wait(delay)
        if store:
            store.close()
