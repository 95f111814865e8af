"""Sharing out a process's threads, database connections and memory, so that nobody takes all.

Whoever is over a share waits on the event loop, where waiting holds no thread and no connection.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import TypeVar

from anyio import to_thread

from recalletta_service.http import rate_limits
from recalletta_service.http.requests import MAX_BODY, Refusal
from recalletta_service.model import User

T = TypeVar("T")

PATIENCE = 20.0  # seconds in one queue; a client gives up at 60
WORKERS = 12
_WORKERS_OF_A_ROUTE = 6  # so that uploads that wait for SQLite's one writer leave room for reads
_WORKERS_OF_A_USER = 4
_WORKERS_OF_A_USERS_ROUTE = 2  # a user's writes take turns, so more would only hold connections
_BODIES = 8 * MAX_BODY
_BODIES_OF_A_USER = 2 * MAX_BODY
_UNSENT_OF_A_USER = 2 * MAX_BODY


def _busy() -> Refusal:
    return rate_limits.unavailable("busy", "The service is too busy.")


def _behind() -> Refusal:
    return rate_limits.too_many("backlog", "This user's earlier requests are still under way.", 2)


class Room:
    """So many units, handed out in the order in which they were asked for."""

    def __init__(self, size: int, refusal: Callable[[], Refusal] = _busy) -> None:
        self._free, self._refusal = size, refusal
        self._queue: deque[tuple[int, asyncio.Future[None]]] = deque()

    @asynccontextmanager
    async def taken(self, amount: int = 1) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        self._queue.append((amount, granted))
        self._add(0)
        try:
            if not granted.done():
                await asyncio.wait([granted], timeout=PATIENCE)
            if not granted.done():
                raise self._refusal()
            yield
        finally:
            self._add(0 if granted.cancel() else amount)

    @contextmanager
    def overdrawn(self, amount: int) -> Iterator[None]:
        """For what exists already: it is the next to come who waits."""
        self._add(-amount)
        try:
            yield
        finally:
            self._add(amount)

    async def run(self, work: Callable[..., T], *arguments: object) -> T:
        async with self.taken():
            return await to_thread.run_sync(work, *arguments)

    def _add(self, amount: int) -> None:
        self._free += amount
        while self._queue and (self._queue[0][1].done() or self._queue[0][0] <= self._free):
            wanted, granted = self._queue.popleft()
            if not granted.done():
                self._free -= wanted
                granted.set_result(None)


class _Share:
    def __init__(self) -> None:
        self.workers = Room(_WORKERS_OF_A_USER, _behind)
        self.routes: dict[str, Room] = defaultdict(lambda: Room(_WORKERS_OF_A_USERS_ROUTE, _behind))
        self.bodies = Room(_BODIES_OF_A_USER, _behind)
        self.unsent = Room(_UNSENT_OF_A_USER, _behind)


class Capacity:
    def __init__(self) -> None:
        self._workers = Room(WORKERS)
        self._routes: dict[str, Room] = defaultdict(lambda: Room(_WORKERS_OF_A_ROUTE))
        self._bodies = Room(_BODIES)
        self._shares: dict[User, _Share] = defaultdict(_Share)

    @asynccontextmanager
    async def worker(self, user: User, route: str) -> AsyncIterator[None]:
        """The right to one thread, and so to one database connection."""
        share = self._shares[user]
        async with AsyncExitStack() as held:
            await held.enter_async_context(share.routes[route].taken())
            await held.enter_async_context(share.unsent.taken(0))
            for room in (share.workers, self._routes[route], self._workers):
                await held.enter_async_context(room.taken())
            yield

    @asynccontextmanager
    async def body(self, user: User, size: int) -> AsyncIterator[None]:
        async with self._shares[user].bodies.taken(size), self._bodies.taken(size):
            yield

    @contextmanager
    def unsent(self, user: User, size: int) -> Iterator[None]:
        """No more answers are made for a user who leaves too many unread."""
        with self._shares[user].unsent.overdrawn(size):
            yield
