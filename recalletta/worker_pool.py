"""A pool of worker processes, which end with their parent even if that is killed.

`multiprocessing` does not fit: its workers outlive a killed parent, need shared semaphores, which
sandboxes refuse, and when spawned import modules from the working folder, which may be anyone's.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_ALLOCATIONS_PER_COLLECTION = 50_000  # Python's 700 suits programs that make cycles


def count_cores() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class WorkerPool:
    """Runs module-level functions in new interpreters, on every platform alike.

    A task that fails, or whose worker dies, has the result None. The caller then does the work
    itself, and so meets and reports any error that lasts.
    """

    def __init__(self, size: int) -> None:
        """Start `size` workers. Raise `OSError` if one cannot be started."""
        self.size = size
        self._threads = ThreadPoolExecutor(size, "worker")
        self._workers: list[subprocess.Popen[bytes]] = []
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        try:
            for _ in range(size):
                self._workers.append(_start_worker())
                self._idle.put(self._workers[-1])
        except BaseException:
            self.close()
            raise

    def submit(self, function: Callable[..., T], *arguments: object) -> "Future[T | None]":
        """Queue a call for the next idle worker, and return its future result."""
        return self._threads.submit(self._call, pickle.dumps((function, arguments)))

    def _call(self, task: bytes) -> Any:
        """Have an idle worker run a pickled task, and return the result, or None if it fails."""
        worker = self._idle.get()
        assert worker.stdin
        assert worker.stdout
        try:
            worker.stdin.write(task)
            worker.stdin.flush()
            return pickle.load(worker.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            worker.kill()
            return None
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        """Kill the workers, whatever they are doing, and drop the queued tasks."""
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            with suppress(OSError), worker:  # closes its pipes, and waits for it
                pass


def _start_worker() -> subprocess.Popen[bytes]:
    """Start a worker, in a session of its own so that Ctrl-C reaches only its parent."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # a traceback may quote a transcript
        start_new_session=True,
    )


def _serve() -> None:
    """Run the tasks that arrive on stdin, and write their results to stdout."""
    tasks: SimpleQueue[tuple[Callable[..., object], tuple[object, ...]]] = SimpleQueue()

    def receive() -> None:
        """Queue each task, and exit at once when the parent has gone, even during a task."""
        try:
            while True:
                tasks.put(pickle.load(requests))
        finally:
            os._exit(0)

    # Programs that a task starts, such as git, must not inherit the pipes.
    requests, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    threading.Thread(target=receive, daemon=True).start()
    while True:
        function, arguments = tasks.get()
        try:
            result = function(*arguments)
        except Exception:
            result = None
        results.write(pickle.dumps(result))
        results.flush()


if __name__ == "__main__":
    _serve()
