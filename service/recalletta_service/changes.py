"""Receiving changes: checking each one, redacting it, and deciding which version stays."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from recalletta.model import Json, Message, Project, Scrub, Session, Tombstone
from recalletta.redact import Redactor
from recalletta_service import keys
from recalletta_service.model import Opaque, User
from recalletta_service.routing import Call, Operation
from recalletta_service.storage import Database, Records
from recalletta_service.wire import Refusal

MAX_CHANGES = 5000

Change = Project | Session | Message | Tombstone | Scrub
Redact = Callable[[str], str]
Content = Project | Session | Message | Opaque

_KINDS = {kind.__struct_config__.tag: kind for kind in get_args(Change)}
_DIGEST = re.compile(r"[0-9a-f]{64}")
_Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.:-]{1,128}\Z")]


class _Named(Struct):
    kind: _Name
    id: _Name


class Batch(Struct):
    changes: list[Any]


class Result(Struct, omit_defaults=True):
    kind: str | None
    id: str | None
    status: Literal["ok", "rejected"]
    error: str | None = None


class Receipt(Struct):
    epoch: str
    results: list[Result]


def _upload(call: Call) -> Json:
    items = call.asked.changes
    if len(items) > MAX_CHANGES:
        raise Refusal(413, "too_large", f"A batch holds at most {MAX_CHANGES:,} changes.")
    results = receive(call.database, call.user, items)
    return {"epoch": call.database.epoch(), "results": results}


OPERATIONS = [Operation("POST", "/v1/changes", _upload, "Upload changes", Batch, {200: Receipt})]


def receive(database: Database, user: User, items: list[Any]) -> list[Json]:
    """Apply the valid items in one transaction, and say what became of each."""
    changes: list[Change | Opaque] = []
    results: list[Json] = []
    for item in items:
        result = {"kind": _label(item, "kind"), "id": _label(item, "id"), "status": "ok"}
        try:
            changes.append(_parse(item))
        except msgspec.ValidationError as error:
            result |= {"status": "rejected", "error": keys.masked(Redactor()(str(error)))[:300]}
        results.append(result)
    with database.writing(user) as records:
        _apply(records, changes)
    return results


def _label(item: object, field: str) -> str | None:
    value = item.get(field) if isinstance(item, dict) else None
    return keys.masked(value) if isinstance(value, str) else None


def _parse(item: Any) -> Change | Opaque:
    named = msgspec.convert(item, _Named)
    if named.kind not in _KINDS:
        fields = {name: value for name, value in item.items() if name not in ("kind", "id")}
        return Opaque(named.kind, named.id, fields)
    change: Change = msgspec.convert(item, _KINDS[named.kind])
    if isinstance(change, Scrub) and not _DIGEST.fullmatch(change.digest):
        raise msgspec.ValidationError("Expected a SHA-256 in lower-case hex - at `$.digest`")
    return change


def _apply(records: Records, changes: list[Change | Opaque]) -> None:
    """Erasures go first, so that what they cover in the same batch is never written."""
    for change in changes:
        if isinstance(change, Tombstone):
            _forget(records, change.id)
    redact = _learn_scrubs(records, [change for change in changes if isinstance(change, Scrub)])
    for change in changes:
        if not isinstance(change, Tombstone | Scrub | Message):
            _merge(records, _redacted(change, redact))
    messages = (_redacted(change, redact) for change in changes if isinstance(change, Message))
    _merge_messages(records, [message for message in messages if isinstance(message, Message)])


def _forget(records: Records, session: str) -> None:
    family = [session]
    while family:
        if not records.is_forgotten(id := family.pop()):
            family += records.subagents(id)
            records.forget(id)


def _learn_scrubs(records: Records, received: list[Scrub]) -> Redact:
    """Store the new scrubs and apply them to what is stored. Returns the user's redactor."""
    known = {scrub.id: scrub for scrub in records.scrubs()}
    new = {scrub.id: scrub for scrub in received if scrub.id not in known}
    redact = Redactor(scrubs=(*known.values(), *new.values()))
    if new:
        records.erased = True  # even with no match: a replaced revision may have held the text
        for scrub in new.values():
            records.put_scrub(scrub)
        for stored in records.texts():
            if (clean := _redacted(stored, redact)) != stored:
                _merge(records, clean, scrubbing=True)
    return redact


def _merge(records: Records, change: Content, *, scrubbing: bool = False) -> None:
    match change:
        case Project() if scrubbing:  # a union would bring the old aliases back
            records.put_project(change)
        case Project():
            _merge_project(records, change)
        case Session():
            _merge_session(records, change)
        case Message():
            _merge_messages(records, [change])
        case Opaque() if change != records.opaque(change.kind, change.id):
            records.put_opaque(change)


def _merge_project(records: Records, project: Project) -> None:
    if stored := records.project(project.id):
        winner = project if project.revision >= stored.revision else stored
        project = replace(winner, aliases=sorted({*stored.aliases, *project.aliases}))
    if project != stored:
        records.put_project(project)


def _merge_session(records: Records, session: Session) -> None:
    if records.is_forgotten(session.id):
        return
    if session.relation == "subagent" and session.parent and records.is_forgotten(session.parent):
        _forget(records, session.id)  # its messages and subagents may have come ahead of it
        return
    stored = records.session(session.id)
    if stored is None or (session.revision >= stored.revision and session != stored):
        records.put_session(session)


def _merge_messages(records: Records, messages: list[Message]) -> None:
    forgotten = records.forgotten_among(list({message.session for message in messages}))
    known = records.messages_by_id([message.id for message in messages])
    winners = []
    for message in messages:
        if message.session in forgotten:
            continue
        if stored := known.get(message.id):
            if message.revision < stored.revision or message == stored:
                continue
            better_redacted = message.revision[1] != stored.revision[1]
            if message.text != stored.text and (message.retracted or better_redacted):
                records.erased = True
        known[message.id] = message
        winners.append(message)
    records.put_messages(winners)


def _redacted(change: Content, redact: Redact) -> Content:
    match change:
        case Project():
            aliases = sorted({*map(redact, change.aliases)})
            return replace(change, name=redact(change.name), aliases=aliases)
        case Session():
            return replace(
                change,
                cwd=redact(change.cwd),
                title=redact(change.title),
                branch=change.branch and redact(change.branch),
                commit=change.commit and redact(change.commit),
                tags=[*map(redact, change.tags)],
            )
        case Message(retracted=True):
            return replace(change, text="", tool=None, files=[])
        case Message():
            return replace(
                change,
                text=redact(change.text),
                tool=change.tool and redact(change.tool),
                files=[*map(redact, change.files)],
            )
        case Opaque():
            return replace(change, fields=_redacted_json(change.fields, redact))


def _redacted_json(value: Any, redact: Redact, name: str = "") -> Any:
    match value:
        case dict():
            return {redact(key): _redacted_json(item, redact, key) for key, item in value.items()}
        case list():
            return [_redacted_json(item, redact, name) for item in value]
        case str():  # only its name shows that the value of "password" is a secret
            label, clean = f'"{name}": "', redact(value)
            pair = redact(f'{label}{clean}"')
            return pair[len(label) :].removesuffix('"') if pair.startswith(label) else clean
    return value
