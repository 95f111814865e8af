"""The knowledge base, to read and to edit."""

from msgspec import Struct

from recalletta.errors import RecallettaError
from recalletta.knowledge.kb import naming, writing
from recalletta.model import Id, Json
from recalletta.operations import control, forgetting
from recalletta.store import kb, redaction
from recalletta.store.kb import Entry
from recalletta.web import trees
from recalletta.web.desk import Conflict, Desk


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
    seen: str = ""
    path: str = ""
    project: str | None = None


class Pin(Struct):
    entry: Id
    pinned: bool


class Erase(Struct):
    entry: Id
    seen: str


def listed(desk: Desk, ask: Listing) -> Json:
    return {"entries": [e.json(desk.names) for e in kb.listed(desk.store, desk.scope(ask.project))]}


def entry(desk: Desk, ask: Which) -> Json:
    versions = kb.versions(desk.store, found := _get(desk, ask.entry))
    read = next((version for version in versions if version.id == ask.version), found.version)
    numbers = (found.version.number, *found.concurrent) if found.concurrent else ()
    heads = [version for version in versions if version.number in numbers]
    return found.json(desk.names) | {
        "seen": _state(desk, found),
        "text": read.text,
        "tree": trees.markdown(read.text, keeps_lines=False),
        "rivals": [v.json() | {"text": v.text} for v in heads if v.id != read.id],
        "read": read.json(),
        "versions": [version.json() for version in versions],
    }


def preview(desk: Desk, ask: Draft) -> Json:
    if len(ask.text) > writing.MOST_CHARACTERS:
        raise writing.too_long()
    return {"tree": trees.markdown(ask.text, keeps_lines=False)}


def save(desk: Desk, ask: Save) -> Json:
    store, redact = desk.store, redaction.current(desk.store, desk.config).text
    with store.transaction():
        if ask.entry:
            before = _unchanged(desk, ask.entry, ask.seen)
            project, path = before.project, before.path
        else:
            chosen, path = desk.project(ask.project), writing.new_path(redact, ask.path)
            if kb.at(store, project := chosen.id if chosen else None, path):
                raise RecallettaError(
                    f"{path} exists, and was left as it is.", fix="choose another path"
                )
        saved = writing.write(store, redact, project, path, ask.text, "user")
    control.wake()
    return {"id": saved.id, "was_redacted": saved.version.text != writing.tidy(ask.text)}


def pin(desk: Desk, ask: Pin) -> Json:
    kb.set_pin(desk.store, _get(desk, ask.entry).id, ask.pinned)
    control.wake()
    return {}


def erase(desk: Desk, ask: Erase) -> Json:
    with desk.store.transaction():
        kb.erase(desk.store, _unchanged(desk, ask.entry, ask.seen))
    return {"notes": forgetting.finish(desk.store, desk.config, None).notes}


def _get(desk: Desk, key: str) -> Entry:
    if found := kb.select(desk.store, "id = ?", key):
        return found[0]
    raise RecallettaError("There is no such entry. It may have been erased.")


def _state(desk: Desk, found: Entry) -> str:
    """Differs once a version has been added, also one that did not become the current one."""
    return f"{found.version.id}:{len(kb.versions(desk.store, found))}"


def _unchanged(desk: Desk, key: str, seen: str) -> Entry:
    if _state(desk, found := naming.own(_get(desk, key))) != seen:
        raise Conflict(f"{found.path} was changed meanwhile, and was left as it is.")
    return found
