"""Waiting for news without holding a thread or a connection.

Another process may write, so one task asks the database about all waiting users together.
"""

import asyncio
import logging
from contextlib import suppress

from anyio.lowlevel import RunVar

from recalletta_service.http import metrics
from recalletta_service.storage import Database, shares
from recalletta_service.storage.shares import Stamp

_PAUSE = 0.25  # seconds

_log = logging.getLogger(__name__)
_watchers: RunVar[dict[Database, "_Watcher"]] = RunVar("watchers")
_stopped: RunVar[bool] = RunVar("stopped", False)


async def wait(database: Database, user: int, stamp: Stamp, seconds: float) -> bool:
    """Wait until the user's stamp is another. False if the time is up or the service stops."""
    if seconds <= 0 or _stopped.get():
        return False
    if not (watchers := _watchers.get({})):
        _watchers.set(watchers)
    watcher = watchers.setdefault(database, _Watcher(database))
    with metrics.WAITING_FEEDS.track_inprogress():
        return await watcher.wait(user, stamp, seconds) and not _stopped.get()


def stop() -> None:
    """End all waiting on this event loop, for good."""
    _stopped.set(True)
    for watcher in _watchers.get({}).values():
        watcher.wake_all()


class _Watcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[asyncio.Event, tuple[int, Stamp]] = {}
        self._task: asyncio.Task[None] | None = None

    async def wait(self, user: int, stamp: Stamp, seconds: float) -> bool:
        news = asyncio.Event()
        self._waiting[news] = (user, stamp)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._watch())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), seconds)
        finally:
            del self._waiting[news]
        return news.is_set()

    def wake_all(self) -> None:
        for news in self._waiting:
            news.set()

    async def _watch(self) -> None:
        was_failing = False
        while self._waiting:
            await asyncio.sleep(_PAUSE)
            waiting = dict(self._waiting)
            users = list({user for user, _ in waiting.values()})
            try:
                stamps = await asyncio.to_thread(self._stamps, users)
            except Exception as error:  # each client finds out for itself at its next request
                if not was_failing:
                    _log.error("Cannot look for new changes; trying again: %s", error)
                was_failing = True
                continue
            was_failing = False
            for news, (user, stamp) in waiting.items():
                if stamps.get(user) != stamp:
                    news.set()

    def _stamps(self, users: list[int]) -> dict[int, Stamp]:
        with self._database.snapshot() as db:
            return shares.stamps(db, users)
