"""The processes that read and index beside a large import, which one process stores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import repeat

from recalletta.capture import read_ahead
from recalletta.capture.discovery import Job
from recalletta.capture.ingest import EarlyBatch
from recalletta.search.index import Index
from recalletta.store.database import Store
from recalletta.worker_pool import WorkerPool, count_cores

_MIN_BYTES = 24 * 2**20  # of transcripts; less is read in about the time that workers need to start
_MAX_WORKERS = 4  # more would only wait for the process that stores
_INDEX_STEP_BYTES = 24 * 2**20  # of transcripts, between updates of the index


class ImportWorkers:
    """Workers for an import's jobs. There are none if the jobs are small, or there is one core.

    They only save time: the import itself must still do whatever they have not done.
    """

    def __init__(self, jobs: Sequence[Job] = ()) -> None:
        """Start the workers, if these jobs are worth it."""
        self.pool: WorkerPool | None = None
        self._tasks: dict[Callable[[], None], Future[None]] = {}
        self._indexed_at = 0
        size = sum(size for agent, _, size in jobs if agent)
        if size >= _MIN_BYTES and (cores := count_cores()) > 1:
            with suppress(OSError):
                self.pool = WorkerPool(min(cores, _MAX_WORKERS))

    def __enter__(self) -> "ImportWorkers":
        return self

    def __exit__(self, *_: object) -> None:
        """End the workers. What they were doing is safe to cut off."""
        if self.pool:
            self.pool.close()

    def iter_early_batches(self, jobs: Sequence[Job]) -> Iterator[Iterator[EarlyBatch]]:
        """Yield for each job the batches that a worker has read, if any."""
        return read_ahead.iter_early_batches(self.pool, jobs) if self.pool else repeat(iter(()))

    def follow_with_index(self, bytes_read: int) -> None:
        """Have a worker index what is stored, if enough was read since the last time."""
        if bytes_read - self._indexed_at >= _INDEX_STEP_BYTES and self.start(update_index):
            self._indexed_at = bytes_read

    def start(self, function: Callable[[], None]) -> bool:
        """Have a worker call a function, unless one is doing so. Return whether it was started."""
        if not self.pool or (function in self._tasks and not self._tasks[function].done()):
            return False
        self._tasks[function] = self.pool.submit(function)
        return True

    def wait(self) -> None:
        """Wait until the functions that were started have returned."""
        for task in self._tasks.values():
            task.result()


def update_index() -> None:
    """Index what is stored, until nothing is left or another process has the index."""
    with Store() as store:
        Index().update(store)
