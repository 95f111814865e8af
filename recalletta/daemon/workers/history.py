"""The worker that imports the history that `init` has left, in a process of its own.

That keeps the work off the interpreter that answers hooks, and gives its memory back at the end.
"""

import logging
import time
from collections.abc import Callable
from contextlib import closing

from recalletta import config
from recalletta.daemon.workers.worker import Worker
from recalletta.store.background_import import PENDING
from recalletta.store.database import Store
from recalletta.store.privacy import policy

_IDLE_SECONDS = 3600.0
_RETRY_SECONDS = 60.0
_POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


class HistoryImporter:
    """Runs the pending import whenever there is one, so also after a restart or a pause."""

    def __init__(self, on_done: Callable[[], None]) -> None:
        """Create the worker, which is not started yet. `on_done` is called after each run."""
        self.worker = Worker("history", self._import_pending)
        self._on_done = on_done

    def _import_pending(self, store: Store) -> float:
        """Import until all is in or the daemon stops, and return the seconds until the next run."""
        if not PENDING.get(store):
            return _IDLE_SECONDS
        if policy.load(store, config.load()).paused:
            return _RETRY_SECONDS
        from recalletta.actions import history_import
        from recalletta.worker_pool import WorkerPool

        log.info("importing earlier sessions")
        with closing(WorkerPool(1)) as pool:
            task = pool.submit(history_import.finish_in_background)
            while not task.done():
                if not self.worker.should_continue:
                    return 0
                time.sleep(_POLL_SECONDS)
        self._on_done()
        if (problem := task.result()) == "":
            log.info("imported earlier sessions")
        else:
            log.warning("the import will be retried: %s", problem or "its process ended")
        return _RETRY_SECONDS
