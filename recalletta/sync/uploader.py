"""The upload of the outbox. An item leaves it only when the service acknowledges that very item."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from recalletta import change_redaction, config
from recalletta.model import Project, kind_of_change
from recalletta.protocol import CHANGE_FORMAT
from recalletta.store import meta, outbox, redaction
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.replication import provenance, serialize
from recalletta.sync import account, backoff, lock, privacy_choices
from recalletta.sync.account import Account
from recalletta.sync.service_client import ServiceClient, ServiceError
from recalletta.text import one_line

_BATCH_ITEMS = 1000
_BATCH_BYTES = 2 * 2**20
_BAD_REQUEST_STATUSES = (400, 413, 422)  # the request is at fault, so halving it finds the bad item
_SERVER_ERROR = 500  # the fault may be an item's or the service's
_MAX_SERVER_ERRORS_PER_ITEM = 3
_SERVICE_WAS_OLDER = meta.Key[bool]("service_was_older", False)


class _EncodedChange(NamedTuple):
    """An outbox item with the JSON of its change, ready to send."""

    item: outbox.Item
    name: tuple[str, str]  # kind and id
    body: bytes


@dataclass
class UploadReport:
    """How many changes an upload sent, and the error that ended it."""

    sent: int = 0
    restored: bool = False  # the service had lost data, so everything was queued again
    error: ServiceError | None = None


def upload(store: Store, *, only_deletions: bool = False, max_wait: float = 0) -> UploadReport:
    """Upload the whole outbox now, and return a report. Raise if nobody is logged in.

    First queue this machine's privacy choices, and fetch and apply the account's. Only deletions
    and privacy choices go with `only_deletions`, while capture is paused, or if that fetch fails.
    An error from the service is not raised: it is in the report, and a retry is scheduled. Success
    clears the retry delay. `max_wait` is how many seconds a request may wait for a busy service.
    """
    report = UploadReport()
    login = account.require_current(store)
    rank = outbox.DELETIONS if only_deletions else outbox.BACKLOG
    privacy_choices.publish(store, login)
    try:
        with (
            lock.sync_lock("upload", lambda: outbox.list_pending(store, 1, rank)),
            account.connect(store, login, max_wait) as client,
        ):
            if backoff.get_outage(store, "upload"):  # try a cheap request before building a batch
                client.whoami()
            sender = _Sender(store, login, client, report)
            foreign = provenance.foreign_changes(store, login.id)
            while True:
                failure = _refresh_privacy_choices(store, sender.account, client, rank)
                batch = _prepare_next_batch(store, outbox.DELETIONS if failure else rank, foreign)
                if failure and not batch:
                    raise failure
                if not (batch and account.is_current(store, sender.account)):
                    break
                sender.upload(batch)
                if sender.server_error:
                    raise sender.server_error
    except ServiceError as error:
        report.error = error
    if report.sent or not report.error:
        backoff.reset(store, "upload")
    if report.error:
        account.record_failure(store, login, "upload", report.error)
    return report


def _refresh_privacy_choices(
    store: Store, login: Account, client: ServiceClient, rank: int
) -> ServiceError | None:
    """Fetch and apply the account's privacy choices, and return the ServiceError if that fails, or
    None.

    After a failure only deletions may be uploaded. Do nothing if the outbox is empty, or if `rank`,
    the last outbox priority to upload, admits only deletions.
    """
    if rank == outbox.DELETIONS or not outbox.list_pending(store, 1):
        return None
    try:
        privacy_choices.fetch_and_apply(store, login, client)
    except ServiceError as error:
        return error
    return None


def _prepare_next_batch(
    store: Store, rank: int, foreign: set[provenance.ChangeKey]
) -> list[_EncodedChange]:
    """Return the next changes to upload, encoded, and record them as this machine's; [] if none is
    left.

    First bring the redaction of stored text up to date, apply the folder lists to the outbox, and
    move more of the backlog into it. If capture is paused or `rank` is DELETIONS, take only that
    priority. Items that are gone, or that are in `foreign` (pulled from another account), leave the
    outbox.
    """
    batch: list[_EncodedChange] = []
    while not batch:
        settings = config.load()
        redactor = redaction.load(store, settings)
        redaction.redact_stored_text(store, redactor)
        with store.transaction():  # redacting queues messages anew, here or in another process
            if (config.load(), redaction.current_level(store)) != (settings, redactor.level):
                continue  # redacting may have taken minutes, in which a folder was excluded
            privacy = redactor.extend_policy(policy.load(store, settings))
            outbox.apply_folder_lists(store, privacy)
            only_deletions = privacy.paused or rank == outbox.DELETIONS
            if not only_deletions:
                outbox.expand_backlog(store, _BATCH_ITEMS)
            last_rank = outbox.DELETIONS if only_deletions else outbox.HISTORY
            items = outbox.list_pending(store, _BATCH_ITEMS, last_rank)
        if not items:
            break
        size = 0
        dropped = []
        for item in items:
            change = serialize.read_queued(store, item.kind, item.ref)
            if change:
                change = provenance.strip_foreign(change, foreign)
            if not change:
                dropped.append(item)  # forgotten a moment ago, or another account's
                continue
            if isinstance(change, Project):  # its folders and remotes are stored unredacted
                change = change_redaction.redact_change(change, redactor.text)
            body = msgspec.json.encode(change)
            batch.append(_EncodedChange(item, (kind_of_change(change), change.id), body))
            size += len(body)
            if size > _BATCH_BYTES:
                break
        outbox.remove(store, dropped)
    provenance.record_sent(store, (encoded.name for encoded in batch))
    return batch


def _requeue_if_service_was_upgraded(store: Store, service_format: int) -> None:
    """Note that the service is older than this release, or queue everything again once it no longer is.

    An older service has dropped the fields that it did not know, and rejected the values.
    """
    if service_format < CHANGE_FORMAT:
        _SERVICE_WAS_OLDER.set(store, True)
    elif _SERVICE_WAS_OLDER.get(store):
        _SERVICE_WAS_OLDER.delete(store)
        outbox.add_everything(store)


class _Sender:
    """Uploads batches over one connection, and updates the outbox and a report from the replies."""

    def __init__(
        self, store: Store, login: Account, client: ServiceClient, report: UploadReport
    ) -> None:
        self._store = store
        self._client = client
        self._report = report
        self._server_errors_in_a_row = 0
        self.account = login
        self.server_error: ServiceError | None = None  # a 500 whose item is still pending

    def upload(self, batch: list[_EncodedChange]) -> None:
        """Send a batch, remove and count the accepted items, and mark the rejected ones in the
        outbox.

        The service's marker for this upload is saved. The reply is ignored if the login changed or
        another upload overlapped, and everything is queued again if the service was restored or
        upgraded. If the request fails with a 400, 413, 422 or 500, halve it to find the bad item. Raise
        ServiceError for any other failure, or if the reply omits an item.
        """
        store = self._store
        mark = account.MARK.get(store)
        bodies = [encoded.body for encoded in batch]
        try:
            receipt = self._client.send(bodies, self.account.origin, mark)
        except ServiceError as error:
            if error.status not in (*_BAD_REQUEST_STATUSES, _SERVER_ERROR):
                raise
            if middle := len(batch) // 2:
                self.upload(batch[:middle])
                self.upload(batch[middle:])
            else:
                self._record_item_failure(batch[0].item, error)
            return
        self._server_errors_in_a_row = 0
        results = {(result.kind, result.id): result for result in receipt.results}
        answered = [(sent.item, results[sent.name]) for sent in batch if sent.name in results]
        accepted = [item for item, result in answered if result.status == "ok"]
        with store.transaction():
            # If two uploads overlapped, neither reply's mark is known to cover the other's write.
            if not account.is_current(store, self.account) or account.MARK.get(store) != mark:
                return
            if receipt.restored or receipt.epoch != self.account.epoch:
                self.account = account.recover_from_restore(store, self.account, receipt.epoch)
                self._report.restored = True
                return
            account.MARK.set(store, receipt.mark or mark)
            outbox.remove(store, accepted)
            for item, result in answered:
                if result.status != "ok":
                    outbox.record_failure(store, item, one_line(result.error, 200), reject=True)
            _requeue_if_service_was_upgraded(store, receipt.format)
        self._report.sent += len(accepted)
        if len(answered) < len(batch):
            message = f"{self._client.url} did not acknowledge all that it was sent."
            raise ServiceError(message, "check the service's log")

    def _record_item_failure(self, item: outbox.Item, error: ServiceError) -> None:
        """Record that the upload of a single item failed.

        The item is marked as rejected only if the service is seen to work without it: by accepting
        an empty upload, sent here, or, after the item's third 500, by having accepted other items.
        Otherwise the item stays pending, and the error is raised or saved in `server_error`.
        """
        if error.status == _SERVER_ERROR:
            self._server_errors_in_a_row += 1
            if self._server_errors_in_a_row > 2:
                raise error
            if item.attempts + 1 < _MAX_SERVER_ERRORS_PER_ITEM or not self._report.sent:
                outbox.record_failure(self._store, item, str(error), reject=False)
                self.server_error = error
                return
        else:
            self._client.send([], self.account.origin, None)  # raises if it refuses every request
        outbox.record_failure(self._store, item, str(error), reject=True)
