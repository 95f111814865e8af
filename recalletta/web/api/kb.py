"""The dashboard's endpoints for reading, editing, pinning and erasing entries."""

from msgspec import Struct

from recalletta.actions import daemon_control, pins
from recalletta.actions.kb import create_entry, erase_entry, update_entry
from recalletta.errors import RecallettaError
from recalletta.kb import entries
from recalletta.kb import pin_proposals as kb_pin_proposals
from recalletta.model import Id, Json
from recalletta.store import kb, pin_proposals
from recalletta.store.database import Store
from recalletta.store.kb import EntryRow
from recalletta.web import markdown_ast
from recalletta.web.request_context import RequestContext


class EntryListRequest(Struct):
    """The project whose entries to list, or None for all projects."""

    project: str | None = None


class EntryRequest(Struct):
    """An entry's id, and the id of a version if not the current one."""

    entry: str
    version: str | None = None


class DraftRequest(Struct):
    """Unsaved text from the editor."""

    text: str


class SaveRequest(Struct):
    """The text of a new entry, or of an entry's next version."""

    text: str
    entry: Id | None = None  # None for a new entry, which needs `path` and `project`
    seen: int = 0  # the latest version that the user was shown
    path: str = ""
    project: str | None = None


class PinRequest(Struct):
    """An entry to pin or unpin."""

    entry: Id
    pinned: bool


class EraseRequest(Struct):
    """An entry to erase, and the latest version that the user was shown."""

    entry: Id
    seen: int


class ProposalRequest(Struct):
    """The user's decision on a proposal, and the entry's version that they were shown."""

    proposal: Id
    seen: int
    accept: bool


def list_entries(context: RequestContext, request: EntryListRequest) -> Json:
    """Return the entries without their text, and the proposals that wait for the user."""
    scope = context.build_scope(request.project)
    names = context.project_names
    pending = pin_proposals.list_in_scope(context.store, scope)
    return {
        "entries": [entry.json(names) for entry in kb.list_in_scope(context.store, scope)],
        "proposals": [kb_pin_proposals.to_json(proposal, names) for proposal in pending],
    }


def get_entry(context: RequestContext, request: EntryRequest) -> Json:
    """Return one version of an entry, rendered, with its history and any concurrent versions."""
    entry = _require_entry(context.store, request.entry)
    versions = kb.list_versions(context.store, entry)
    chosen = next((version for version in versions if version.id == request.version), entry.version)
    numbers = (entry.version.number, *entry.concurrent) if entry.concurrent else ()
    concurrent = [v for v in versions if v.number in numbers and v.id != chosen.id]
    return entry.json(context.project_names) | {
        "seen": entry.version.number,
        "text": chosen.text,
        "tree": markdown_ast.parse_markdown(chosen.text, keeps_lines=False),
        "rivals": [version.json() | {"text": version.text} for version in concurrent],
        "read": chosen.json(),
        "versions": [version.json() for version in versions],
    }


def preview_draft(context: RequestContext, request: DraftRequest) -> Json:
    """Return unsaved Markdown rendered as a tree."""
    if len(request.text) > entries.MAX_CHARACTERS:
        raise entries.too_long_error()
    return {"tree": markdown_ast.parse_markdown(request.text, keeps_lines=False)}


def save(context: RequestContext, request: SaveRequest) -> Json:
    """Save a new entry or an entry's next version as the user, and wake the daemon.

    Return the entry's id, and whether a secret was redacted. An entry that changed after the user
    saw it raises an error.
    """
    store, config = context.store, context.config
    if request.entry:
        result = update_entry(store, config, request.entry, request.seen, request.text, "user")
    else:
        project = context.get_project_id(request.project)
        result = create_entry(store, config, project, request.path, request.text, "user")
    daemon_control.wake()
    return {"id": result.entry.id, "was_redacted": result.was_redacted}


def set_pin(context: RequestContext, request: PinRequest) -> Json:
    """Pin or unpin an entry as the user, and wake the daemon. Raise if there is no such entry."""
    entry = _require_entry(context.store, request.entry)
    pins.set_pin(context.store, entry, request.pinned, "user")
    daemon_control.wake()
    return {}


def erase(context: RequestContext, request: EraseRequest) -> Json:
    """Erase an entry with all its versions, and return notes. Raise if it changed after the user
    saw it.
    """
    result = erase_entry(context.store, context.config, request.entry, request.seen, "user")
    return {"notes": result.notes}


def decide_proposal(context: RequestContext, request: ProposalRequest) -> Json:
    """Accept or drop an agent's proposed change to something pinned, and return notes on any
    erasure.

    Accepting raises an error if the entry changed after the user saw it.
    """
    if not request.accept:
        pins.drop_proposal(context.store, request.proposal)
        return {"notes": []}
    notes = pins.accept_proposal(context.store, context.config, request.proposal, request.seen)
    return {"notes": notes}


def _require_entry(store: Store, entry_id: str) -> EntryRow:
    """Return the entry with this id, or raise."""
    if entry := kb.get(store, entry_id):
        return entry
    raise RecallettaError("There is no such entry. It may have been erased.")
