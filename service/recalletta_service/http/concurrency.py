"""Limits on the threads, database connections and memory that one user or route may occupy.

A request that is over a limit waits on the event loop, where it holds no thread and no connection.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import TypeVar

from anyio import to_thread

from recalletta_service.http.errors import HttpError, service_unavailable, too_many_requests
from recalletta_service.http.requests import MAX_BODY
from recalletta_service.storage.model import User

T = TypeVar("T")

QUEUE_TIMEOUT_SECONDS = 20.0  # in any one queue; a client gives up at 60
WORKERS = 12
_WORKERS_PER_ROUTE = 6  # uploads that wait for SQLite's one writer must leave some for reads
_WORKERS_PER_USER = 4
_WORKERS_PER_USER_ROUTE = 2  # one user's writes are serialized, so more would only idle
_BODY_BYTES = 8 * MAX_BODY
_BODY_BYTES_PER_USER = 2 * MAX_BODY
_UNSENT_BYTES_PER_USER = 2 * MAX_BODY


def _service_busy_error() -> HttpError:
    """Return the 503 for a request that waited too long because of all users' load."""
    return service_unavailable("busy", "The service is too busy.")


def _user_backlog_error() -> HttpError:
    """Return the 429 for a request that waited too long behind the same user's other requests."""
    return too_many_requests("backlog", "This user's earlier requests are still under way.", 2)


class WeightedSemaphore:
    """A semaphore that hands out any number of units at a time, first come first served."""

    def __init__(
        self, size: int, timeout_error: Callable[[], HttpError] = _service_busy_error
    ) -> None:
        """Start with `size` free units. `timeout_error` builds the error for a wait that times out."""
        self._free = size
        self._timeout_error = timeout_error
        self._queue: deque[tuple[int, asyncio.Future[None]]] = deque()

    @asynccontextmanager
    async def acquire(self, amount: int = 1) -> AsyncIterator[None]:
        """Wait in line for `amount` units, and hold them during the block.

        Raise the semaphore's timeout error (a 503 or a 429) after waiting 20 seconds.
        """
        granted = asyncio.get_running_loop().create_future()
        self._queue.append((amount, granted))
        self._adjust_free(0)
        try:
            if not granted.done():
                await asyncio.wait([granted], timeout=QUEUE_TIMEOUT_SECONDS)
            if not granted.done():
                raise self._timeout_error()
            yield
        finally:
            self._adjust_free(0 if granted.cancel() else amount)

    @contextmanager
    def overdraw(self, amount: int) -> Iterator[None]:
        """Hold `amount` units without waiting, even if too few are free.

        Later callers wait instead.
        """
        self._adjust_free(-amount)
        try:
            yield
        finally:
            self._adjust_free(amount)

    async def run_in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        """Run `work` in a thread while holding one unit, and return its result."""
        async with self.acquire():
            return await to_thread.run_sync(work, *arguments)

    def _adjust_free(self, amount: int) -> None:
        """Add `amount` to the free units, then wake the waiters at the head of the queue that now fit."""
        self._free += amount
        while self._queue and (self._queue[0][1].done() or self._queue[0][0] <= self._free):
            wanted, granted = self._queue.popleft()
            if not granted.done():
                self._free -= wanted
                granted.set_result(None)


class _UserLimits:
    """The semaphores that limit one user's threads, request bodies and unsent responses."""

    def __init__(self) -> None:
        """Create one user's semaphores: for threads, threads per route, body bytes and unsent
        bytes.
        """
        self.workers = WeightedSemaphore(_WORKERS_PER_USER, _user_backlog_error)
        self.routes: dict[str, WeightedSemaphore] = defaultdict(
            lambda: WeightedSemaphore(_WORKERS_PER_USER_ROUTE, _user_backlog_error)
        )
        self.bodies = WeightedSemaphore(_BODY_BYTES_PER_USER, _user_backlog_error)
        self.unsent = WeightedSemaphore(_UNSENT_BYTES_PER_USER, _user_backlog_error)


class ConcurrencyLimiter:
    """Shares one process's worker threads and memory among users and routes."""

    def __init__(self) -> None:
        """Create the semaphores that all users share. A route's or user's own are made on first
        use.
        """
        self._workers = WeightedSemaphore(WORKERS)
        self._routes: dict[str, WeightedSemaphore] = defaultdict(
            lambda: WeightedSemaphore(_WORKERS_PER_ROUTE)
        )
        self._bodies = WeightedSemaphore(_BODY_BYTES)
        self._users: dict[User, _UserLimits] = defaultdict(_UserLimits)

    @asynccontextmanager
    async def reserve_worker(self, user: User, route: str) -> AsyncIterator[None]:
        """Wait for the right to one thread, and so one database connection, and hold it in the
        block.

        The user's, the route's and the process's limits all apply, and a user with too many unsent
        bytes waits too. A wait that times out raises 429 for the user's own limits, and else 503.
        """
        limits = self._users[user]
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(limits.routes[route].acquire())
            await stack.enter_async_context(limits.unsent.acquire(0))  # waits only while overdrawn
            for semaphore in (limits.workers, self._routes[route], self._workers):
                await stack.enter_async_context(semaphore.acquire())
            yield

    @asynccontextmanager
    async def reserve_body(self, user: User, size: int) -> AsyncIterator[None]:
        """Wait until `size` bytes of memory are free for a request body, and hold them in the
        block.

        A wait that times out raises 429 for the user's own limit, and 503 for the process's.
        """
        async with self._users[user].bodies.acquire(size), self._bodies.acquire(size):
            yield

    @contextmanager
    def track_unsent(self, user: User, size: int) -> Iterator[None]:
        """Count a response as unsent during the block.

        With too many bytes unsent, the user's next requests wait.
        """
        with self._users[user].unsent.overdraw(size):
            yield
