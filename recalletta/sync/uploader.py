"""Emptying the outbox. An item leaves it only when the service acknowledges that very item."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from recalletta import config, merge
from recalletta.model import Project, kind_of
from recalletta.store import outbox, redaction
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.replication import provenance, serialize
from recalletta.sync import account, backoff, lock, privacy_choices
from recalletta.sync.account import Account
from recalletta.sync.service_client import Remote, ServiceError
from recalletta.text import one_line

_BATCH_ITEMS = 1000
_BATCH_BYTES = 2 * 2**20
_REFUSED = (400, 413, 422)  # the fault is in the request, so halving it finds the item
_CRASHED = 500  # the fault may be an item's or the service's
_CRASHES_BEFORE_PARKING = 3


class _Parcel(NamedTuple):
    item: outbox.Item
    name: tuple[str, str]  # kind and id
    body: bytes


@dataclass
class Report:
    sent: int = 0
    restored: bool = False  # the service had lost data, so everything was queued again
    error: ServiceError | None = None


def push(store: Store, *, only_deletions: bool = False, patience: float = 0) -> Report:
    """Try the whole queue now. While capture is paused, only deletions and privacy choices go."""
    report, known = Report(), account.required(store)
    rank = outbox.DELETIONS if only_deletions else outbox.BACKLOG
    privacy_choices.publish(store, known)
    try:
        with (
            lock.taken("upload", lambda: outbox.pending(store, 1, rank)),
            account.connect(store, known, patience) as remote,
        ):
            if backoff.current(store, "upload"):  # ask something cheap before building a batch
                remote.whoami()
            sender = _Sender(store, known, remote, report)
            foreign = provenance.foreign(store, known.id)
            while True:
                failure = _learn_choices(store, sender.account, remote, rank)
                parcels = _next_batch(store, outbox.DELETIONS if failure else rank, foreign)
                if failure and not parcels:
                    raise failure
                if not (parcels and account.is_current(store, sender.account)):
                    break
                sender.deliver(parcels)
                if sender.crash:
                    raise sender.crash
    except ServiceError as error:
        report.error = error
    if report.sent or not report.error:
        backoff.end(store, "upload")
    if report.error:
        account.note_failure(store, known, "upload", report.error)
    return report


def _learn_choices(store: Store, known: Account, remote: Remote, rank: int) -> ServiceError | None:
    """Learn the account's privacy choices before a batch. After a failure only deletions may go."""
    if rank == outbox.DELETIONS or not outbox.pending(store, 1):
        return None
    try:
        privacy_choices.learn(store, known, remote)
    except ServiceError as error:
        return error
    return None


def _next_batch(store: Store, rank: int, foreign: set[provenance.Name]) -> list[_Parcel]:
    parcels: list[_Parcel] = []
    while not parcels:
        redactor = redaction.current(store, settings := config.load())
        redaction.catch_up(store, redactor)
        with store.transaction():  # redacting queues messages anew, here or in another process
            if (config.load(), redaction.level(store)) != (settings, redactor.level):
                continue  # that may have taken minutes, in which a folder was excluded
            rules = redactor.policy(policy.current(store, settings))
            outbox.hold_excluded(store, rules)
            if not (only_deletions := rules.paused or rank == outbox.DELETIONS):
                outbox.unfold(store, _BATCH_ITEMS)
            last = outbox.DELETIONS if only_deletions else outbox.HISTORY
            items = outbox.pending(store, _BATCH_ITEMS, last)
        if not items:
            break
        size, dropped = 0, []
        for item in items:
            change = serialize.read(store, item.kind, item.ref)
            if not (change := change and provenance.without(change, foreign)):
                dropped.append(item)  # forgotten a moment ago, or another account's
                continue
            if isinstance(change, Project):  # it is stored as its folders and remotes are spelled
                change = merge.redacted(change, redactor.text)
            parcels.append(_Parcel(item, (kind_of(change), change.id), msgspec.json.encode(change)))
            if (size := size + len(parcels[-1].body)) > _BATCH_BYTES:
                break
        outbox.remove(store, dropped)
    provenance.note_sent(store, (parcel.name for parcel in parcels))
    return parcels


class _Sender:
    def __init__(self, store: Store, known: Account, remote: Remote, report: Report) -> None:
        self._store, self._remote, self._report = store, remote, report
        self._crashes_in_a_row = 0
        self.account = known
        self.crash: ServiceError | None = None

    def deliver(self, parcels: list[_Parcel]) -> None:
        store, mark = self._store, self._store.get("mark")
        try:
            receipt = self._remote.send([p.body for p in parcels], self.account.origin, mark)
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
        with store.transaction():
            # Of two replies that cross, there is no telling whose mark covers the other's write.
            if not account.is_current(store, self.account) or store.get("mark") != mark:
                return
            if receipt.restored or receipt.epoch != self.account.epoch:
                self.account = account.note_restore(store, self.account, receipt.epoch)
                self._report.restored = True
                return
            store.set("mark", receipt.mark or mark)
            outbox.remove(store, accepted)
            for item, result in answered:
                if result.status != "ok":
                    outbox.note_failure(store, item, one_line(result.error, 200), park=True)
        self._report.sent += len(accepted)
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
            self._remote.send([], self.account.origin, None)  # raises if it refuses every request
        outbox.note_failure(self._store, item, str(error), park=True)
