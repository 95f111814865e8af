"""Emptying the outbox. An item leaves it only when the service acknowledges that very item."""

import random
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from recalletta import times
from recalletta.config import Config
from recalletta.model import kind_of
from recalletta.store import changes, outbox, policy, redaction
from recalletta.store.database import Store
from recalletta.sync import account
from recalletta.sync.account import Outage
from recalletta.sync.remote import Remote, ServiceError
from recalletta.text import one_line

_BATCH_ITEMS = 1000
_BATCH_BYTES = 2 * 2**20
_REFUSED = (400, 413, 422)  # the fault is in the request, so halving it finds the item
_CRASHED = 500  # the fault may be an item's or the service's
_CRASHES_BEFORE_PARKING = 3
_QUICK_RETRY_SECONDS = 4
_SLOWEST_RETRY_SECONDS = 300


class _Parcel(NamedTuple):
    item: outbox.Item
    name: tuple[str, str]  # kind and id
    body: bytes


@dataclass
class Report:
    sent: int = 0
    error: ServiceError | None = None


def push(store: Store, config: Config, *, only_deletions: bool = False) -> Report:
    """Try the whole queue now. While capture is paused, only deletions go."""
    report = Report()
    try:
        with account.connect(store) as remote:
            if account.outage(store):  # ask something cheap before building a batch
                _check_epoch(store, remote.whoami().epoch)
            sender = _Sender(store, remote, report)
            while parcels := _next_batch(store, config, only_deletions):
                sender.deliver(parcels)
                if sender.crash:
                    raise sender.crash
    except ServiceError as error:
        report.error = error
    store.set("outage", report.error and _prolong(account.outage(store), report.error))
    return report


def _next_batch(store: Store, config: Config, only_deletions: bool) -> list[_Parcel]:
    redactor = redaction.current(store, config)
    redaction.catch_up(store, redactor)
    with store.transaction():  # redacting queues messages anew, here or in another process
        rules = redactor.policy(policy.current(store, config))
        outbox.hold_excluded(store, rules)
        rank = outbox.DELETIONS if only_deletions or rules.paused else outbox.HISTORY
        items = outbox.pending(store, _BATCH_ITEMS, rank)
    parcels: list[_Parcel] = []
    size = 0
    for item in items:
        if change := changes.read(store, item.kind, item.ref):
            parcels.append(_Parcel(item, (kind_of(change), change.id), msgspec.json.encode(change)))
            if (size := size + len(parcels[-1].body)) > _BATCH_BYTES:
                break
        else:
            outbox.remove(store, [item])  # forgotten a moment ago
    return parcels


class _Sender:
    def __init__(self, store: Store, remote: Remote, report: Report) -> None:
        self._store, self._remote, self._report = store, remote, report
        self._crashes_in_a_row = 0
        self.crash: ServiceError | None = None

    def deliver(self, parcels: list[_Parcel]) -> None:
        try:
            receipt = self._remote.send([parcel.body for parcel in parcels])
        except ServiceError as error:
            if error.status not in (*_REFUSED, _CRASHED):
                raise
            if middle := len(parcels) // 2:
                self.deliver(parcels[:middle])
                self.deliver(parcels[middle:])
            else:
                self._fail(parcels[0].item, error)
            return
        self._crashes_in_a_row = 0
        results = {(result.kind, result.id): result for result in receipt.results}
        answered = [(p.item, results[p.name]) for p in parcels if p.name in results]
        accepted = [item for item, result in answered if result.status == "ok"]
        with self._store.transaction():
            outbox.remove(self._store, accepted)
            for item, result in answered:
                if result.status != "ok":
                    outbox.note_failure(self._store, item, one_line(result.error, 200), park=True)
        self._report.sent += len(accepted)
        _check_epoch(self._store, receipt.epoch)
        if len(answered) < len(parcels):
            message = f"{self._remote.url} did not acknowledge all that it was sent."
            raise ServiceError(message, "check the service's log")

    def _fail(self, item: outbox.Item, error: ServiceError) -> None:
        """Park one item only if the service is seen to work without it."""
        if error.status == _CRASHED:
            self._crashes_in_a_row += 1
            if self._crashes_in_a_row > 2:
                raise error
            if item.attempts + 1 < _CRASHES_BEFORE_PARKING or not self._report.sent:
                outbox.note_failure(self._store, item, str(error), park=False)
                self.crash = error
                return
        else:
            self._remote.send([])  # raises if it refuses every request
        outbox.note_failure(self._store, item, str(error), park=True)


def _check_epoch(store: Store, epoch: str) -> None:
    if (known := account.current(store)) and known.epoch != epoch:
        account.adopt(store, replace(known, epoch=epoch))


def _prolong(outage: Outage | None, error: ServiceError) -> Outage:
    """Wait a sixtieth of the outage so far, so that a short one ends within seconds."""
    now = times.now()
    since, failures = (min(outage.since, now), outage.failures + 1) if outage else (now, 1)
    ceiling = min(max((now - since) / 1000 / 60, _QUICK_RETRY_SECONDS), _SLOWEST_RETRY_SECONDS)
    seconds = max(
        min(2 ** min(failures - 1, 10), ceiling) * random.uniform(0.5, 1), error.retry_after
    )
    return Outage(since, failures, now, now + round(seconds * 1000), error.explain())
