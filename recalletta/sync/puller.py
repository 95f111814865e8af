"""The pull: reading the service's feed page by page, and applying its changes to the store."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from recalletta import __version__, config, times
from recalletta.config import Config
from recalletta.model import Json
from recalletta.protocol import MAX_WAIT_SECONDS, FeedPage, FeedRequest, Share
from recalletta.store import outbox, sharing, sqlite, sync_state
from recalletta.store.database import Store, describe_error
from recalletta.store.replication import provenance
from recalletta.store.replication.apply import ChangeReceiver
from recalletta.sync import account, backoff, lock
from recalletta.sync.account import Account, Position
from recalletta.sync.service_client import ServiceClient, ServiceError
from recalletta.text import one_line

_BATCH_CHANGES = 100  # changes applied in one transaction
_PAUSE_SECONDS = 0.002  # between transactions, so that other writers get the store
_MIN_POLL_SECONDS = 2.0
# The error codes that one bad change can cause. 0 is any error that is not SQLite's.
_BAD_CHANGE_CODES = (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_TOOBIG)


@dataclass
class PullReport:
    """What a pull received, whether it reached the end of the feed, and the error that ended it."""

    received: int = 0
    sessions: set[str] = field(default_factory=set)  # ids of those that gained messages
    restored: bool = False  # the service had lost data, so everything was queued again
    is_complete: bool = False
    error: ServiceError | None = None


def pull(
    store: Store,
    *,
    max_wait: float = 0,
    follow: bool = False,
    should_continue: Callable[[PullReport], bool] = lambda _: True,
) -> PullReport:
    """Apply everything that the service has now and, with `follow`, whatever comes later; return a
    report.

    Stop early if the login changes, or if `should_continue` returns False after a page. Raise if
    nobody is logged in. An error from the service is not raised: it is in the report, and a retry
    is scheduled. `max_wait` is how many seconds a request may wait for a busy service.
    """
    report = PullReport()
    login = account.require_current(store)
    try:
        with account.connect(store, login, max_wait) as client:
            puller = _Puller(store, login, client, report)
            while True:
                with lock.sync_lock(
                    "pull", lambda: should_continue(report) and account.get_position(store)
                ):
                    while not report.is_complete:
                        if not (puller.pull_page() and should_continue(report)):
                            return report
                while report.is_complete:
                    if not (
                        follow and puller.pull_page(MAX_WAIT_SECONDS) and should_continue(report)
                    ):
                        return report
    except ServiceError as error:
        report.error = error
        report.is_complete = False
        account.record_failure(store, login, "pull", error)
    return report


class _StalePageError(Exception):
    """Another puller, a login or a restore has made the fetched page out of date."""


class _Puller:
    """Fetches pages of the feed over one connection, applies them and adds to a report."""

    def __init__(
        self, store: Store, login: Account, client: ServiceClient, report: PullReport
    ) -> None:
        self._store = store
        self._account = login
        self._client = client
        self._report = report
        self._cursor: str | None = None  # where the page that is being applied begins

    def pull_page(self, wait: float = 0) -> bool:
        """Fetch and apply one page, note in the report whether the feed is complete, and return
        True.

        The service may take `wait` seconds to have a change; such a call that gets nothing lasts at
        least two seconds. The feed is first rewound if skipped changes may apply now, and a stale
        page is dropped. Return False, and fetch nothing, if the user has logged out or logged in
        differently.
        """
        store = self._store
        began = time.monotonic()
        login = account.get_current(store)
        if not login or login.connection_identity != self._account.connection_identity:
            return False
        self._account = login
        self._cursor = _rewind_if_needed(store)
        request = FeedRequest(self._cursor, login.origin, account.MARK.get(store), wait)
        page = self._client.feed(request)
        try:
            self._apply_page(config.load(), page)
            self._report.is_complete = not (page.more or outbox.PULL_AGAIN.get(store))
        except _StalePageError:
            self._report.is_complete = False
        if wait and page.cursor == self._cursor:  # do not hammer a service that answers at once
            time.sleep(max(0, began + _MIN_POLL_SECONDS - time.monotonic()))
        return True

    def _apply_page(self, settings: Config, page: FeedPage) -> None:
        """Apply a page in batches, add it to the report, and move the cursor with the last batch.

        That last transaction also deletes withdrawn items and ended shares, saves the count of
        waiting offers and clears the retry delay. If the service was restored, queue everything
        again and raise _StalePageError, as also if the cursor or login has changed. Raise
        ServiceError if the feed does not advance.
        """
        store = self._store
        if page.more and page.cursor == self._cursor:
            raise ServiceError(f"The feed of {self._client.url} is stuck.", "check its log")
        if page.restored or page.epoch != self._account.epoch:
            with store.transaction():
                self._check_page_is_current()
                self._account = account.recover_from_restore(store, self._account, page.epoch)
            self._report.restored = True
            raise _StalePageError
        *earlier, last = list(_split_into_batches(page)) or [(None, [])]
        for share, changes in earlier:
            with store.transaction():
                self._check_page_is_current()
                self._apply_batch(settings, share, changes)
            time.sleep(_PAUSE_SECONDS)
        with store.transaction():
            self._check_page_is_current()
            self._apply_batch(settings, *last)
            for group in page.groups:
                sharing.remove_items(store, group.share or "", group.withdrawn)
            self._report.received += sharing.reconcile(store, _list_accepted_shares(page))
            sharing.UNACCEPTED_COUNT.set(
                store, page.waiting + len(page.shares) - len(_list_accepted_shares(page))
            )
            if not page.more:
                sharing.mark_arrived(store)
            position = Position(page.cursor, not page.more, times.now(), __version__)
            account.save_position(store, position)
            backoff.reset(store, "pull")
        self._report.received += sum(len(g.changes) + len(g.withdrawn) for g in page.groups)

    def _check_page_is_current(self) -> None:
        """Raise _StalePageError if the stored cursor or login has changed since the page's fetch."""
        is_same_cursor = account.get_position(self._store).cursor == self._cursor
        if not (is_same_cursor and account.is_current(self._store, self._account)):
            raise _StalePageError

    def _apply_batch(self, settings: Config, share: Share | None, changes: list[Json]) -> None:
        """Apply the changes of one share, or the user's own changes if `share` is None.

        Record own changes as pulled, clear earlier failures, and add changed sessions to the
        report. A batch that fails is rolled back and halved until the bad change is found, which is
        recorded as failed. An error of the store itself is raised.
        """
        if not changes:
            return
        store = self._store
        names = [_identify_change(change, share) for change in changes]
        receiver = (
            sharing.ShareReceiver(store, settings, share)
            if share
            else ChangeReceiver(store, settings, pulled=True)
        )
        with sync_state.savepoint(store) as roll_back:
            try:
                receiver.apply(changes)
                provenance.record_pulled(store, [] if share else names, self._account.id)
                sync_state.remove_failed(store, names)
                self._report.sessions |= receiver.sessions
            except Exception as error:
                if _is_store_failure(error):
                    raise
                roll_back()
                if middle := len(changes) // 2:
                    self._apply_batch(settings, share, changes[:middle])
                    self._apply_batch(settings, share, changes[middle:])
                else:
                    sync_state.add_failed(store, *names[0], _describe_error(error))


def _rewind_if_needed(store: Store) -> str | None:
    """Rewind the feed and return None if skipped changes may apply now; else return the stored
    cursor.

    Failed changes may apply after an upgrade, and declined ones once they have become wanted.
    """
    position = account.get_position(store)
    can_retry_failed = position.version != __version__ and sync_state.count_failed(store)
    if (position.cursor and can_retry_failed) or outbox.PULL_AGAIN.get(store):
        account.rewind_feed(store)
        return None
    return position.cursor


def _list_accepted_shares(page: FeedPage) -> list[Share]:
    """Return the page's accepted shares. An older service also sends unaccepted ones."""
    return [share for share in page.shares if share.accepted]


def _split_into_batches(page: FeedPage) -> Iterator[tuple[Share | None, list[Json]]]:
    """Yield the page's changes in batches, each with its share, or with None for the user's own.

    The user's own come first, since their projects and deletions decide what becomes of a
    teammate's changes.
    """
    for share in (None, *_list_accepted_shares(page)):
        share_id = share and share.id
        changes = [
            change for group in page.groups if group.share == share_id for change in group.changes
        ]
        for start in range(0, len(changes), _BATCH_CHANGES):
            yield share, changes[start : start + _BATCH_CHANGES]


def _identify_change(change: Json, share: Share | None) -> provenance.ChangeKey:
    """Return a change's kind and id, cut to a safe length. A teammate's kind names the teammate."""
    kind = f"{share.owner}'s {change.get('kind')}" if share else str(change.get("kind"))
    return one_line(kind, 64), one_line(str(change.get("id")), 64)


def _is_store_failure(error: Exception) -> bool:
    """Return whether an error comes from the store or the machine, and not from one bad change.

    A full, locked or damaged store would fail any change, so the pull must stop and not skip it.
    """
    return sqlite.result_code(error) not in _BAD_CHANGE_CODES or isinstance(
        error, OSError | MemoryError
    )


def _describe_error(error: Exception) -> str:
    """Return an error's description without any text of the change, which is not yet redacted."""
    return type(error).__name__ if isinstance(error, sqlite3.Error) else describe_error(error)
