"""The knowledge base, to read and to edit."""

from msgspec import Struct

from recalletta.actions import daemon_control, forget
from recalletta.errors import RecallettaError
from recalletta.kb import changes, entries, paths
from recalletta.model import Id, Json
from recalletta.store import kb, pin_proposals, redaction
from recalletta.store.kb import Entry
from recalletta.web import markdown_ast
from recalletta.web.request_context import Desk


class Listing(Struct):
    project: str | None = None


class Which(Struct):
    entry: str
    version: str | None = None


class Draft(Struct):
    text: str


class Save(Struct):
    text: str
    entry: Id | None = None  # None for a new one, which takes `path` and `project`
    seen: int = 0  # the latest version that the user was shown
    path: str = ""
    project: str | None = None


class Pin(Struct):
    entry: Id
    pinned: bool


class Erase(Struct):
    entry: Id
    seen: int


class Decide(Struct):
    proposal: Id
    seen: int
    accept: bool


def listed(desk: Desk, ask: Listing) -> Json:
    store, scope = desk.store, desk.scope(ask.project)
    return {
        "entries": [entry.json(desk.names) for entry in kb.listed(store, scope)],
        "proposals": [
            changes.proposal_json(p, desk.names) for p in pin_proposals.listed(store, scope)
        ],
    }


def entry(desk: Desk, ask: Which) -> Json:
    versions = kb.versions(desk.store, found := _get(desk, ask.entry))
    read = next((version for version in versions if version.id == ask.version), found.version)
    numbers = (found.version.number, *found.concurrent) if found.concurrent else ()
    heads = [version for version in versions if version.number in numbers]
    return found.json(desk.names) | {
        "seen": found.version.number,
        "text": read.text,
        "tree": markdown_ast.markdown(read.text, keeps_lines=False),
        "rivals": [v.json() | {"text": v.text} for v in heads if v.id != read.id],
        "read": read.json(),
        "versions": [version.json() for version in versions],
    }


def preview(desk: Desk, ask: Draft) -> Json:
    if len(ask.text) > entries.MOST_CHARACTERS:
        raise entries.too_long()
    return {"tree": markdown_ast.markdown(ask.text, keeps_lines=False)}


def save(desk: Desk, ask: Save) -> Json:
    store, redact = desk.store, redaction.current(desk.store, desk.config).text
    with store.transaction():
        if ask.entry:
            before = _unchanged(desk, ask.entry, ask.seen)
            project, path = before.project, before.path
        else:
            chosen, path = desk.project(ask.project), entries.new_path(redact, ask.path)
            changes.require_free(store, project := chosen.id if chosen else None, path)
        saved = changes.write(store, redact, project, path, ask.text, "user")
    daemon_control.wake()
    return {"id": saved.entry.id, "was_redacted": saved.was_redacted}


def pin(desk: Desk, ask: Pin) -> Json:
    kb.set_pin(desk.store, _get(desk, ask.entry).id, ask.pinned)
    daemon_control.wake()
    return {}


def erase(desk: Desk, ask: Erase) -> Json:
    with desk.store.transaction():
        kb.erase(desk.store, _unchanged(desk, ask.entry, ask.seen))
    return {"notes": forget.finish(desk.store, desk.config, None).notes}


def decide(desk: Desk, ask: Decide) -> Json:
    """Accept or drop an agent's change to pinned text."""
    store = desk.store
    if not ask.accept:
        pin_proposals.remove(store, changes.find(store, ask.proposal))
        return {"notes": []}
    redact = redaction.current(store, desk.config).text
    if changes.accept(store, redact, ask.proposal, ask.seen).action == "erase":
        return {"notes": forget.finish(store, desk.config, None).notes}
    daemon_control.wake()
    return {"notes": []}


def _get(desk: Desk, key: str) -> Entry:
    if found := kb.get(desk.store, key):
        return found
    raise RecallettaError("There is no such entry. It may have been erased.")


def _unchanged(desk: Desk, key: str, seen: int) -> Entry:
    return paths.own(changes.unchanged(desk.store, key, seen))
