"""Reading the feed. The cursor moves in the transaction that applies the last of its page."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from recalletta import __version__, times
from recalletta import config as settings
from recalletta.config import Config
from recalletta.model import Json
from recalletta.protocol import LONGEST_WAIT, FeedPage, FeedRequest, Share
from recalletta.store import sharing, sqlite
from recalletta.store.database import Store, describe
from recalletta.store.replication import provenance
from recalletta.store.replication.serialize import Receiver
from recalletta.sync import account, backoff, lock
from recalletta.sync.account import Account, Position
from recalletta.sync.service_client import Remote, ServiceError
from recalletta.text import one_line

_SLICE = 100  # changes in a transaction
_PAUSE_SECONDS = 0.002  # between them, for other writers
_SHORTEST_POLL_SECONDS = 2.0
_CHANGES_FAULT = (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_TOOBIG)


@dataclass
class Report:
    received: int = 0
    sessions: set[str] = field(default_factory=set)  # that gained messages
    restored: bool = False  # the service had lost data, so everything was queued again
    is_complete: bool = False
    error: ServiceError | None = None


def pull(
    store: Store,
    *,
    patience: float = 0,
    follows: bool = False,
    goes_on: Callable[[Report], bool] = lambda _: True,
) -> Report:
    """Apply all that the service has now; if it `follows`, also whatever comes later.

    It ends early with an error, with another login, or once `goes_on` is false after a page.
    """
    report, known = Report(), account.required(store)
    try:
        with account.connect(store, known, patience) as remote:
            puller = _Puller(store, known, remote, report)
            while True:
                with lock.taken("pull", lambda: goes_on(report) and account.position(store)):
                    while not report.is_complete:
                        if not (puller.step() and goes_on(report)):
                            return report
                while report.is_complete:
                    if not (follows and puller.step(LONGEST_WAIT) and goes_on(report)):
                        return report
    except ServiceError as error:
        report.error, report.is_complete = error, False
        account.note_failure(store, known, "pull", error)
    return report


class _OvertakenError(Exception):
    """Another puller, a login or a restore has made the page void."""


class _Puller:
    def __init__(self, store: Store, known: Account, remote: Remote, report: Report) -> None:
        self._store, self._account, self._remote, self._report = store, known, remote, report
        self._cursor: str | None = None  # at which the page in hand begins

    def step(self, wait: float = 0) -> bool:
        """Fetch and apply one page. False if the login has changed."""
        store, known, began = self._store, account.current(self._store), time.monotonic()
        if not known or known.login != self._account.login:
            return False
        self._account, self._cursor = known, _starting_point(store)
        page = self._remote.feed(FeedRequest(self._cursor, known.origin, store.get("mark"), wait))
        try:
            self._take(settings.load(), page)
            self._report.is_complete = not (page.more or store.get("pull_again"))
        except _OvertakenError:
            self._report.is_complete = False
        if wait and page.cursor == self._cursor:  # a service that will not wait is not hammered
            time.sleep(max(0, began + _SHORTEST_POLL_SECONDS - time.monotonic()))
        return True

    def _take(self, config: Config, page: FeedPage) -> None:
        store = self._store
        if page.more and page.cursor == self._cursor:
            raise ServiceError(f"The feed of {self._remote.url} is stuck.", "check its log")
        if page.restored or page.epoch != self._account.epoch:
            with store.transaction():
                self._hold()
                self._account = account.note_restore(store, self._account, page.epoch)
            self._report.restored = True
            raise _OvertakenError
        *earlier, last = [*_slices(page)] or [(None, [])]
        for share, changes in earlier:
            with store.transaction():
                self._hold()
                self._apply(config, share, changes)
            time.sleep(_PAUSE_SECONDS)
        with store.transaction():
            self._hold()
            self._apply(config, *last)
            for group in page.groups:
                sharing.withdraw(store, group.share or "", group.withdrawn)
            self._report.received += sharing.keep(store, _accepted(page))
            store.set(sharing.WAITING, page.waiting + len(page.shares) - len(_accepted(page)))
            if not page.more:
                sharing.mark_arrived(store)
            reached = Position(page.cursor, not page.more, times.now(), __version__)
            store.set("position", reached)
            backoff.end(store, "pull")
        self._report.received += sum(len(g.changes) + len(g.withdrawn) for g in page.groups)

    def _hold(self) -> None:
        is_in_place = account.position(self._store).cursor == self._cursor
        if not (is_in_place and account.is_current(self._store, self._account)):
            raise _OvertakenError

    def _apply(self, config: Config, share: Share | None, changes: list[Json]) -> None:
        """If they fail together, halving finds the one at fault, which is set aside."""
        if not changes:
            return
        store, names = self._store, [_name(change, share) for change in changes]
        receiver = (
            sharing.Intake(store, config, share) if share else Receiver(store, config, pulled=True)
        )
        store.run("SAVEPOINT pulled")
        try:
            receiver.apply(changes)
            provenance.note_pulled(store, [] if share else names, self._account.id)
            store.db.executemany("DELETE FROM set_aside WHERE kind = ? AND id = ?", names)
            self._report.sessions |= receiver.sessions
        except Exception as error:
            if _is_the_stores_fault(error):
                raise
            store.run("ROLLBACK TO pulled")
            if middle := len(changes) // 2:
                self._apply(config, share, changes[:middle])
                self._apply(config, share, changes[middle:])
            else:
                store.run("REPLACE INTO set_aside VALUES (?, ?, ?)", *names[0], _reason(error))
        store.run("RELEASE pulled")


def _starting_point(store: Store) -> str | None:
    """From nothing, if some of what was passed over can be taken now."""
    position = account.position(store)
    is_upgraded = position.version != __version__ and store.value("SELECT 1 FROM set_aside")
    if (position.cursor and is_upgraded) or store.get("pull_again"):
        account.rewind(store)
        return None
    return position.cursor


def _accepted(page: FeedPage) -> list[Share]:
    """The shares to store. An older service also sends those that nobody has accepted."""
    return [share for share in page.shares if share.accepted]


def _slices(page: FeedPage) -> Iterator[tuple[Share | None, list[Json]]]:
    """The user's own first: their projects and deletions decide what becomes of a teammate's."""
    for share in (None, *_accepted(page)):
        key = share and share.id
        changes = [
            change for group in page.groups if group.share == key for change in group.changes
        ]
        yield from ((share, changes[at : at + _SLICE]) for at in range(0, len(changes), _SLICE))


def _name(change: Json, share: Share | None) -> provenance.Name:
    kind = f"{share.owner}'s {change.get('kind')}" if share else str(change.get("kind"))
    return one_line(kind, 64), one_line(str(change.get("id")), 64)


def _is_the_stores_fault(error: Exception) -> bool:
    """A full, locked or damaged store would fail any change, so the pull must wait for it."""
    return sqlite.code_of(error) not in _CHANGES_FAULT or isinstance(error, OSError | MemoryError)


def _reason(error: Exception) -> str:
    """No word of the change: it has not been redacted here."""
    return type(error).__name__ if isinstance(error, sqlite3.Error) else describe(error)
