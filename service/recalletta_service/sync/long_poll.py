"""Waiting for new changes without holding a thread or a database connection.

Another process may write them, so one task polls the database for all waiting users together.
"""

import asyncio
import logging
from contextlib import suppress

from anyio.lowlevel import RunVar

from recalletta_service.http import metrics
from recalletta_service.storage import Database, shares
from recalletta_service.storage.shares import FeedFingerprint

_POLL_SECONDS = 0.25

_log = logging.getLogger(__name__)
_watchers: RunVar[dict[Database, "_Watcher"]] = RunVar("watchers")
_stopped: RunVar[bool] = RunVar("stopped", False)


async def wait(database: Database, user: int, fingerprint: FeedFingerprint, seconds: float) -> bool:
    """Wait up to `seconds` for news in the user's feed, and return True if there is some.

    News means that the feed's fingerprint no longer equals `fingerprint`. Return False on a timeout
    or a shutdown.
    """
    if seconds <= 0 or _stopped.get():
        return False
    if not (watchers := _watchers.get({})):
        _watchers.set(watchers)
    watcher = watchers.setdefault(database, _Watcher(database))
    with metrics.WAITING_FEEDS.track_inprogress():
        return await watcher.wait(user, fingerprint, seconds) and not _stopped.get()


def stop() -> None:
    """End every wait on this event loop, and make later ones return at once."""
    _stopped.set(True)
    for watcher in _watchers.get({}).values():
        watcher.wake_all()


class _Watcher:
    """Polls one database while any request waits, and wakes the requests whose users have news."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[asyncio.Event, tuple[int, FeedFingerprint]] = {}
        self._task: asyncio.Task[None] | None = None

    async def wait(self, user: int, fingerprint: FeedFingerprint, seconds: float) -> bool:
        """Wait until the user's feed no longer has this fingerprint, or `wake_all` is called.

        Start the polling task if need be. Return True if woken, and False after `seconds`.
        """
        news = asyncio.Event()
        self._waiting[news] = (user, fingerprint)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), seconds)
        finally:
            del self._waiting[news]
        return news.is_set()

    def wake_all(self) -> None:
        """Wake every waiting request, whether or not it has news."""
        for news in self._waiting:
            news.set()

    async def _poll(self) -> None:
        """Wake each waiting request once its user's feed has changed, until no request waits.

        The database is read four times a second. A failed read is retried, and logged once per
        outage.
        """
        was_failing = False
        while self._waiting:
            await asyncio.sleep(_POLL_SECONDS)
            waiting = dict(self._waiting)
            users = list({user for user, _ in waiting.values()})
            try:
                latest = await asyncio.to_thread(self._read_fingerprints, users)
            except Exception as error:  # each client finds out for itself at its next request
                if not was_failing:
                    _log.error("Cannot look for new changes; trying again: %s", error)
                was_failing = True
                continue
            was_failing = False
            for news, (user, fingerprint) in waiting.items():
                if latest.get(user) != fingerprint:
                    news.set()

    def _read_fingerprints(self, users: list[int]) -> dict[int, FeedFingerprint]:
        """Return, by user id, a value that changes whenever that user's feed may have news.

        This queries the database and blocks, so the caller runs it in a thread.
        """
        with self._database.snapshot() as db:
            return shares.read_feed_fingerprints(db, users)
