"""The workers that upload and pull. Each has a thread, so that a long poll holds up nothing."""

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
_OUTBOX_POLL_SECONDS = 2.0  # between checks for what other programs have queued
_RESTORED = "the service was restored from a backup; sending what it lacks"

log = logging.getLogger(__name__)


class Syncer:
    """The upload and pull workers. They load httpx only once there is a login."""

    def __init__(self, on_arrival: Callable[[Iterable[str]], None]) -> None:
        """Create the upload and pull workers, without starting them.

        `on_arrival` is called after changes were pulled, with the ids of sessions that gained
        messages.
        """
        self.uploader = Worker("upload", self._upload)
        self.puller = Worker("pull", self._pull)
        self._on_arrival = on_arrival
        self._login: object = None  # the login that the puller is using

    def is_logged_in(self) -> bool:
        """Return whether the uploader last found a login. The daemon then keeps running, to sync."""
        return bool(self._login)

    def _upload(self, store: Store) -> float:
        """Upload the outbox, log the outcome, and return the seconds until the next run.

        First restart the puller if the login has changed, and stop there if there is none. Then
        apply mail receipts and queue new privacy choices. Nothing is sent during the delay after a
        failure.
        """
        current_account = account.get_current(store)
        login = current_account.connection_identity if current_account else None
        if login != self._login:
            self._login = login
            if self.uploader.should_continue:
                self.puller.start()  # the earlier thread may be in a long poll
        if not current_account:
            return _IDLE_SECONDS
        delivery.apply_receipts(store)  # so that remote senders learn of deliveries
        from recalletta.sync import privacy_choices, uploader

        privacy_choices.publish(store, current_account)  # config.toml may have been edited by hand
        if not outbox.list_pending(store, 1):
            return _OUTBOX_POLL_SECONDS
        if (outage := backoff.get_outage(store, "upload")) and (left := outage.seconds_left()):
            return min(left, _IDLE_SECONDS)
        report = uploader.upload(store)
        if report.restored:
            log.warning(_RESTORED)
        if report.sent:
            log.info("uploaded %s", plural(report.sent, "change"))
        if _is_new_error(report.error, outage):
            log.warning("%s The queue is kept.", report.error)
        if report.error:
            return 0
        # If nothing was sent, sync is paused or every queued change is blocked.
        return _OUTBOX_POLL_SECONDS if report.sent else _IDLE_SECONDS

    def _pull(self, store: Store) -> float:
        """Pull and keep following the service's feed, and return the seconds until the next run.

        It blocks until an error, a change of login or a stop, and logs an error that is new.
        Nothing is pulled without a login, or during the delay after a failure.
        """
        if not (self._login and account.get_current(store) and self.puller.should_continue):
            return _IDLE_SECONDS
        if (outage := backoff.get_outage(store, "pull")) and (left := outage.seconds_left()):
            return min(left, _IDLE_SECONDS)
        from recalletta.sync import puller

        config.load()  # while it is broken, each page would be fetched only to be dropped
        report = puller.pull(store, follow=True, should_continue=self._on_page_pulled)
        if _is_new_error(report.error, outage):
            log.warning("%s The pull will be tried again.", report.error)
        return 0

    def _on_page_pulled(self, report: "puller.PullReport") -> bool:
        """Pass a pulled page's sessions to `on_arrival`, reset the report, and return whether to go
        on.

        `on_arrival` is called only if changes came or the service was restored. A restore is
        logged.
        """
        if report.restored:
            log.warning(_RESTORED)
        if report.received or report.restored:
            self._on_arrival(report.sessions)
        report.received = 0
        report.sessions = set()
        report.restored = False
        return self.puller.should_continue


def _is_new_error(error: RecallettaError | None, outage: Outage | None) -> bool:
    """Return whether there is an error that differs from the current outage's."""
    return bool(error and not (outage and outage.error == error.explain()))
