"""The worker that reads a checkout's status after a turn, so that the next start need not run git."""

import time
from collections import deque

from recalletta import config, git
from recalletta.daemon.workers.worker import Worker
from recalletta.git import status
from recalletta.store.database import Store
from recalletta.store.privacy import policy

_IDLE_SECONDS = 3600.0
_HOOKS_SECONDS = 0.3  # for the agent's other hooks, which may format or commit its work


class StatusKeeper:
    """A queue of the folders in which sessions run, and the worker that reads their status."""

    def __init__(self) -> None:
        """Create the worker, which is not started yet, and an empty queue."""
        self.worker = Worker("git", self._read_queued)
        self._folders: deque[str] = deque(maxlen=status.MAX_WATCHED)

    def submit(self, folder: str) -> None:
        """Queue a session's folder, and wake the worker."""
        if folder not in self._folders:
            self._folders.append(folder)
            self.worker.wake()

    def _read_queued(self, store: Store) -> float:
        """Keep the status of each queued folder that is allowed; return the seconds until the next
        run.
        """
        if self._folders:
            time.sleep(_HOOKS_SECONDS)
        for folder in [self._folders.popleft() for _ in range(len(self._folders))]:
            settings = config.load()
            is_wanted = settings.hook_inject_context and policy.load(store, settings).allows(folder)
            if is_wanted and (checkout := git.find_checkout(folder)):
                status.keep_status(checkout)
        return _IDLE_SECONDS
