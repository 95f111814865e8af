"""`POST /v1/changes`: checking each change of a batch, and saying what became of it."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from recalletta.model import Change, Scrub
from recalletta.protocol import Mark, Origin
from recalletta.redact import Redactor
from recalletta_service import keys
from recalletta_service.http import metrics
from recalletta_service.http.requests import Refusal
from recalletta_service.http.routes import Call, Operation
from recalletta_service.memory import erasure
from recalletta_service.model import Opaque, Stored
from recalletta_service.storage.records import KINDS
from recalletta_service.sync import apply, cursors

MAX_CHANGES = 5000

_DIGEST = re.compile(r"[0-9a-f]{64}")
_Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.:-]{1,128}\Z")]


class _Named(Struct):
    kind: _Name
    id: _Name


class Batch(Struct):
    changes: list[Any]
    origin: Origin | None = None
    mark: Mark | None = None  # the latest that the client was given


class Result(Struct, omit_defaults=True):
    kind: str | None
    id: str | None
    status: Literal["ok", "rejected"]
    error: str | None = None


class Receipt(Struct):
    epoch: str
    mark: str
    restored: bool  # the service does not know the batch's mark
    results: list[Result]


def _upload(call: Call) -> Receipt:
    """The valid changes are applied in one transaction."""
    batch: Batch = call.asked
    if len(batch.changes) > MAX_CHANGES:
        raise Refusal(413, "too_large", f"A batch holds at most {MAX_CHANGES:,} changes.")
    changes, results = _checked(batch.changes)
    with call.database.writing(call.user) as records:
        epoch = records.epoch()
        restored = cursors.is_lost(records, epoch, batch.mark)
        erasure.follow(records, apply.apply(records, changes, batch.origin or ""))
        records.feed.save()
        mark = cursors.latest_mark(records, epoch)
    metrics.CHANGES.labels("ok").inc(len(changes))
    metrics.CHANGES.labels("rejected").inc(len(results) - len(changes))
    return Receipt(epoch, mark, restored, results)


OPERATIONS = [Operation("POST", "/v1/changes", _upload, "Upload changes", Batch, {200: Receipt})]


def _checked(items: list[Any]) -> tuple[list[Stored], list[Result]]:
    changes, results = [], []
    for item in items:
        result = Result(_label(item, "kind"), _label(item, "id"), "ok")
        try:
            changes.append(_parse(item))
        except msgspec.ValidationError as error:
            result.status, result.error = "rejected", keys.masked(Redactor()(str(error)))[:300]
        results.append(result)
    return changes, results


def _label(item: object, field: str) -> str | None:
    value = item.get(field) if isinstance(item, dict) else None
    return keys.masked(value) if isinstance(value, str) else None


def _parse(item: Any) -> Stored:
    named = msgspec.convert(item, _Named)
    if named.kind not in KINDS:
        fields = {name: value for name, value in item.items() if name not in ("kind", "id")}
        return Opaque(named.kind, named.id, fields)
    change: Change = msgspec.convert(item, KINDS[named.kind])
    if isinstance(change, Scrub) and not _DIGEST.fullmatch(change.digest):
        raise msgspec.ValidationError("Expected a SHA-256 in lower-case hex - at `$.digest`")
    return change
