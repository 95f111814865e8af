"""Reads the next transcripts of an import in worker processes, while one process stores them.

Reading looks into the store, as for a fork's parent, which may not be there yet. So each batch
comes with a log of its queries, and `ingest.py` reads again if their results have changed by the
batch's turn. The store therefore gets exactly what one process would have put there.
"""

import pickle
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from itertools import islice

from recalletta import agents
from recalletta.capture import ingest
from recalletta.capture.discovery import Job
from recalletta.capture.ingest import EarlyBatch
from recalletta.capture.transcript_reader import CaptureSettings, TranscriptReader
from recalletta.store.query_log import LoggingStore
from recalletta.worker_pool import WorkerPool

_TASK_BYTES = 4 * 2**20  # of transcripts, unless one alone is larger
_MAX_RESULT_BYTES = 16 * 2**20  # a task stops here, and leaves the rest to the storing process
_TASKS_PER_WORKER = 2

Task = list[tuple[str | None, str]]  # each file's agent (None for an export) and path


def iter_early_batches(pool: WorkerPool, jobs: Sequence[Job]) -> Iterator[Iterator[EarlyBatch]]:
    """Yield for each job, in order, the batches that a worker has read: all, the first or none.

    Only a few tasks are ahead at any time, which bounds the memory.
    """
    tasks = _split_into_tasks(jobs)
    ahead: deque[tuple[int, Future[list[list[bytes]] | None]]] = deque()
    while True:
        for task in islice(tasks, pool.size * _TASKS_PER_WORKER + 1 - len(ahead)):
            ahead.append((len(task), pool.submit(_read_task, task)))
        if not ahead:
            return
        count, future = ahead.popleft()
        for batches in future.result() or [[]] * count:
            yield map(pickle.loads, batches)


def _split_into_tasks(jobs: Sequence[Job]) -> Iterator[Task]:
    """Yield the jobs in runs that are each worth a message to a worker."""
    task: Task = []
    total = 0
    for agent, path, size in jobs:
        if task and total + size > _TASK_BYTES:
            yield task
            task, total = [], 0
        task.append((agent.name if agent else None, path))
        total += size
    if task:
        yield task


def _read_task(task: Task) -> list[list[bytes]]:
    """Return the pickled batches of each transcript in a task. This runs in a worker.

    A file that cannot be read gets no more batches, so the storing process meets the error itself.
    """
    found: list[list[bytes]] = [[] for _ in task]
    total = 0
    with closing(LoggingStore()) as store:
        settings = ingest.load_settings(store)
        for (agent, path), batches in zip(task, found, strict=True):
            with suppress(Exception):
                for batch in _read_transcript(store, settings, agent, path) if agent else ():
                    batches.append(batch)
                    total += len(batch)
                    if total > _MAX_RESULT_BYTES:
                        return found
    return found


def _read_transcript(
    store: LoggingStore, settings: CaptureSettings, agent_name: str, path: str
) -> Iterator[bytes]:
    """Yield a transcript's batches, each pickled with the queries that were made for it."""
    agent = agents.AGENTS[agent_name]
    if status := agent.transcripts.status(path):
        store.start_log()
        settings.paths.forget_projects()  # or their queries would be missing from the log
        for batch in TranscriptReader(store, settings, agent, path, status).read_batches():
            yield pickle.dumps((batch, store.take_log()))
