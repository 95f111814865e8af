"""`POST /v1/changes`: validate each change of an uploaded batch, apply it, and report the result."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from recalletta.model import Change, Scrub
from recalletta.protocol import CHANGE_FORMAT, Origin, WriteMark
from recalletta.redact import Redactor
from recalletta_service.http import api_keys, metrics
from recalletta_service.http.errors import HttpError
from recalletta_service.http.operation import ApiCall, Operation
from recalletta_service.memory import erasure
from recalletta_service.storage.model import OpaqueChange, StoredChange
from recalletta_service.storage.records import KINDS
from recalletta_service.sync import apply, cursors

MAX_CHANGES = 5000

_DIGEST = re.compile(r"[0-9a-f]{64}")
_Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.:-]{1,128}\Z")]


class _ChangeHeader(Struct):
    """The two fields that every change must have, whether its kind is known or not."""

    kind: _Name
    id: _Name


# The body of `POST /v1/changes`.
class Batch(Struct):
    changes: list[Any]
    origin: Origin | None = None
    mark: WriteMark | None = None  # the latest mark that the client has received


# Whether one change of a batch was accepted.
class Result(Struct, omit_defaults=True):
    kind: str | None
    id: str | None
    status: Literal["ok", "rejected"]
    error: str | None = None


# The response of `POST /v1/changes`.
class Receipt(Struct):
    epoch: str
    mark: str
    restored: bool  # the service does not know the batch's mark
    results: list[Result]
    format: int  # of the changes that this service stores whole


def _handle_upload(call: ApiCall) -> Receipt:
    """Handle `POST /v1/changes`: apply a batch's valid changes in one transaction, and reject the
    rest.

    Erasures and scrubs also reach the memory API's documents and memories. The receipt has a result
    for each change, the id of the latest write, and whether the database was restored since the
    client's last write. Raise 413 for more than 5,000 changes.
    """
    batch: Batch = call.params
    if len(batch.changes) > MAX_CHANGES:
        raise HttpError(413, "too_large", f"A batch holds at most {MAX_CHANGES:,} changes.")
    changes, results = _validate_changes(batch.changes)
    with call.database.writing(call.user) as records:
        epoch = records.epoch()
        restored = cursors.is_mark_lost(records, epoch, batch.mark)
        erasure.propagate(records, apply.apply_changes(records, changes, batch.origin or ""))
        records.feed.save()
        mark = cursors.get_latest_mark(records, epoch)
    metrics.CHANGES.labels("ok").inc(len(changes))
    metrics.CHANGES.labels("rejected").inc(len(results) - len(changes))
    return Receipt(epoch, mark, restored, results, CHANGE_FORMAT)


OPERATIONS = [
    Operation("POST", "/v1/changes", _handle_upload, "Upload changes", Batch, {200: Receipt})
]


def _validate_changes(items: list[Any]) -> tuple[list[StoredChange], list[Result]]:
    """Return the valid changes of a batch, and an "ok" or "rejected" result for every item."""
    changes, results = [], []
    for item in items:
        result = Result(_get_text_field(item, "kind"), _get_text_field(item, "id"), "ok")
        try:
            changes.append(_parse_change(item))
        except msgspec.ValidationError as error:
            result.status = "rejected"
            result.error = api_keys.mask_keys(Redactor()(str(error)))[:300]
        results.append(result)
    return changes, results


def _get_text_field(item: object, field: str) -> str | None:
    """Return a text field of an unvalidated item, with keys masked, or None if it has no such text."""
    value = item.get(field) if isinstance(item, dict) else None
    return api_keys.mask_keys(value) if isinstance(value, str) else None


def _parse_change(item: Any) -> StoredChange:
    """Convert an uploaded item to a change, opaque if its kind is unknown. Raise if it is invalid."""
    header = msgspec.convert(item, _ChangeHeader)
    if header.kind not in KINDS:
        fields = {name: value for name, value in item.items() if name not in ("kind", "id")}
        return OpaqueChange(header.kind, header.id, fields)
    change: Change = msgspec.convert(item, KINDS[header.kind])
    if isinstance(change, Scrub) and not _DIGEST.fullmatch(change.digest):
        raise msgspec.ValidationError("Expected a SHA-256 in lower-case hex - at `$.digest`")
    return change
