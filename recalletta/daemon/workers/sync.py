"""Uploading and pulling, a thread each, so that a long poll holds up nothing."""

import logging
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from recalletta import config
from recalletta.daemon.workers.worker import Worker
from recalletta.errors import RecallettaError
from recalletta.mail import delivery
from recalletta.store import outbox
from recalletta.store.database import Store
from recalletta.sync import account, backoff
from recalletta.sync.backoff import Outage
from recalletta.text import plural

if TYPE_CHECKING:
    from recalletta.sync import puller

_IDLE_SECONDS = 30.0
_GLANCE_SECONDS = 2.0  # between looks for what other programs have queued
_RESTORED = "the service was restored from a backup; sending what it lacks"

log = logging.getLogger(__name__)


class Syncer:
    """httpx is only loaded once there is a login."""

    def __init__(self, on_arrival: Callable[[Iterable[str]], None]) -> None:
        self.uploader = Worker("upload", self._upload)
        self.puller = Worker("pull", self._pull)
        self._on_arrival = on_arrival
        self._login: object = None  # with which the puller is at work

    def is_needed(self) -> bool:
        return bool(self._login)

    def _upload(self, store: Store) -> float:
        known = account.current(store)
        if (login := known and known.login) != self._login:
            self._login = login
            if self.uploader.is_wanted:
                self.puller.start()  # the earlier thread may be in a long poll
        if not known:
            return _IDLE_SECONDS
        delivery.settle(store)  # so that senders elsewhere hear of it
        from recalletta.sync import privacy_choices, uploader

        privacy_choices.publish(store, known)  # config.toml may have been edited by hand
        if not outbox.pending(store, 1):
            return _GLANCE_SECONDS
        if (before := backoff.current(store, "upload")) and (left := before.seconds_left()):
            return min(left, _IDLE_SECONDS)
        report = uploader.push(store)
        if report.restored:
            log.warning(_RESTORED)
        if report.sent:
            log.info("uploaded %s", plural(report.sent, "change"))
        if _is_news(report.error, before):
            log.warning("%s The queue is kept.", report.error)
        if report.error:
            return 0
        return _GLANCE_SECONDS if report.sent else _IDLE_SECONDS  # then it is paused or held

    def _pull(self, store: Store) -> float:
        if not (self._login and account.current(store) and self.puller.is_wanted):
            return _IDLE_SECONDS
        if (before := backoff.current(store, "pull")) and (left := before.seconds_left()):
            return min(left, _IDLE_SECONDS)
        from recalletta.sync import puller

        config.load()  # while it is broken, each page would be fetched only to be dropped
        report = puller.pull(store, follows=True, goes_on=self._after_page)
        if _is_news(report.error, before):
            log.warning("%s The pull will be tried again.", report.error)
        return 0

    def _after_page(self, report: "puller.Report") -> bool:
        if report.restored:
            log.warning(_RESTORED)
        if report.received or report.restored:
            self._on_arrival(report.sessions)
        report.received, report.sessions, report.restored = 0, set(), False
        return self.puller.is_wanted


def _is_news(error: RecallettaError | None, before: Outage | None) -> bool:
    return bool(error and not (before and before.error == error.explain()))
