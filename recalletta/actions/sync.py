"""Sync on demand, and the queue of changes that are not synced: `sync` and `queue`."""

import math
import time
from dataclasses import dataclass

from recalletta import config
from recalletta.actions import daemon_control
from recalletta.actions.interaction import ShowProgress
from recalletta.capture import refresh_derived
from recalletta.mail import delivery, ipc
from recalletta.model import Json
from recalletta.rules import from_prompts
from recalletta.search.index import Index
from recalletta.store import mail, outbox, redaction_patterns, sync_state
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.sync import account, puller, uploader
from recalletta.sync.service_client import ServiceError

_MAX_WAIT_SECONDS = 65.0  # for a busy service that says when to come back
_INDEX_WAIT_SECONDS = 30.0
_MAX_ROUNDS = 3  # a pull may queue more: a restore queues everything, and a scrub its revisions


@dataclass
class SyncResult:
    """What a sync uploaded and pulled, and what it left undone."""

    is_logged_in: bool
    uploaded: uploader.UploadReport
    pulled: puller.PullReport
    queue: dict[str, int]  # the changes in the outbox, by state
    failed: int  # pulled changes that could not be applied
    is_paused: bool
    has_unsent_patterns: bool  # redaction patterns that wait for the user's consent

    @property
    def error(self) -> ServiceError | None:
        """Return the upload's error, else the pull's, or None if both worked."""
        return self.uploaded.error or self.pulled.error

    @property
    def was_restored(self) -> bool:
        """Return whether the service turned out to have been restored from a backup."""
        return self.uploaded.restored or self.pulled.restored


def sync_now(store: Store, progress: ShowProgress) -> SyncResult:
    """Upload the whole outbox, pull the whole feed, index what arrived and wake the daemon.

    Errors of the service are in the result, and are not raised. Without a login, only count the
    queue.
    """
    uploaded = uploader.UploadReport()
    pulled = puller.PullReport()
    has_unsent_patterns = False
    is_logged_in = account.get_current(store) is not None
    if is_logged_in:
        uploaded, pulled = _upload_and_pull(store, progress)
        has_unsent_patterns = bool(redaction_patterns.unannounced_patterns(store, config.load()))
    return SyncResult(
        is_logged_in,
        uploaded,
        pulled,
        queue=outbox.count_by_state(store),
        failed=sync_state.count_failed(store),
        is_paused=policy.paused_until(store) is not None,
        has_unsent_patterns=has_unsent_patterns,
    )


def _upload_and_pull(
    store: Store, progress: ShowProgress
) -> tuple[uploader.UploadReport, puller.PullReport]:
    """Upload, pull and index, up to three times until the outbox is empty, and return the totals.

    An error ends the rounds, but the pull still runs after a refused upload, so that deletions
    arrive. Mail receipts are stored before each upload, and the daemon is woken at the end.
    """
    total_uploaded = uploader.UploadReport()
    total_pulled = puller.PullReport()
    for _ in range(_MAX_ROUNDS):
        delivery.apply_receipts(store)
        with progress("Uploading"):
            uploaded = uploader.upload(store, max_wait=_MAX_WAIT_SECONDS)
        total_uploaded.sent += uploaded.sent
        total_uploaded.restored |= uploaded.restored
        total_uploaded.error = uploaded.error
        if uploaded.error and uploaded.error.status is None:
            break  # no service answers, so a pull would fail too
        pulled = pull(store, progress)
        total_pulled.received += pulled.received
        total_pulled.sessions |= pulled.sessions
        total_pulled.restored |= pulled.restored
        total_pulled.is_complete = pulled.is_complete
        total_pulled.error = pulled.error
        process_pulled_changes(store, progress)
        if uploaded.error or pulled.error or not outbox.list_pending(store, 1):
            break
    daemon_control.wake()
    return total_uploaded, total_pulled


def pull(store: Store, progress: ShowProgress, deadline: float = math.inf) -> puller.PullReport:
    """Pull the feed until it ends or the monotonic `deadline` passes, then reconcile the rules."""
    with progress("Pulling"):
        report = puller.pull(
            store, max_wait=_MAX_WAIT_SECONDS, should_continue=lambda _: time.monotonic() < deadline
        )
    from_prompts.reconcile_pulled_rules(store, config.load())
    return report


def process_pulled_changes(store: Store, progress: ShowProgress) -> None:
    """Wake the sessions that have mail, purge erased text and update the index, as the daemon would."""
    for session in mail.list_waiting_recipients(store):
        ipc.notify_waiter(session)
    with progress("Indexing") as advance:
        refresh_derived.refresh(store, config.load(), Index(), _INDEX_WAIT_SECONDS, advance)


def list_queue(store: Store, *, with_titles: bool) -> list[Json]:
    """Return a row for each pulled change that failed, then for each group of changes in the outbox."""
    defaults: Json = {"state": "set_aside", "session": None, "title": None, "changes": 1}
    rows = [defaults | change for change in sync_state.list_failed(store)]
    rows += ({"id": None} | row for row in outbox.summarize(store))
    return rows if with_titles else [row | {"title": None} for row in rows]


def requeue_failed(store: Store) -> None:
    """Make the next sync retry the uploads that were rejected and the pulled changes that failed."""
    outbox.retry_rejected(store)
    if sync_state.count_failed(store):
        account.rewind_feed(store)
