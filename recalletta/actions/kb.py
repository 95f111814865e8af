"""Creating, editing, erasing, importing and exporting entries of the knowledge base.

Where an agent's change touches pinned text, each function returns a proposal and changes nothing.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.kb import changes, entries, import_export, lookup
from recalletta.kb.changes import WriteResult
from recalletta.kb.import_export import TransferReport
from recalletta.store import kb, redaction
from recalletta.store.database import Store
from recalletta.store.kb import Author, EntryRow
from recalletta.store.pin_proposals import Proposal, Target
from recalletta.store.sessions import Scope

if TYPE_CHECKING:
    from recalletta.search.index import Progress


@dataclass(frozen=True)
class EraseResult:
    """The outcome of erasing an entry or a session."""

    proposal: Proposal | None = None  # if set, nothing was erased
    notes: list[str] = field(default_factory=list)  # about parts of the erasure that must wait


def validate_path(store: Store, config: Config, path: str) -> str:
    """Return the normalized form of a new path. Raise if it is invalid or holds a secret."""
    return entries.validate_path(redaction.load(store, config).text, path)


def create_entry(
    store: Store, config: Config, project: str | None, path: str, text: str, author: Author
) -> WriteResult:
    """Redact and save a new entry in a project, or with None a global one.

    Raise if its path is invalid or in use.
    """
    redact = redaction.load(store, config).text
    path = entries.validate_path(redact, path)
    with store.transaction():
        if kb.get_by_path(store, project, path):
            raise RecallettaError(
                f"{path} exists, and was left as it is.",
                fix="edit that entry, or choose another path",
            )
        return changes.write_or_propose(store, redact, project, path, text, author)


def update_entry(
    store: Store, config: Config, entry_id: str, seen_version: int, text: str, author: Author
) -> WriteResult:
    """Redact and save an entry's next version, or only propose it if an agent changes pinned text.

    Raise EditConflict if a version came after `seen_version`, and RecallettaError for a teammate's
    entry.
    """
    redact = redaction.load(store, config).text
    with store.transaction():
        entry = changes.require_own(changes.require_unchanged(store, entry_id, seen_version))
        return changes.write_or_propose(store, redact, entry.project, entry.path, text, author)


def upsert_entry(
    store: Store,
    config: Config,
    project: str | None,
    name: str,
    text: str,
    author: Author,
    seen_version: int | None,
) -> WriteResult:
    """Update the project's entry whose path or id is `name`, or else create one at that path.

    A `project` of None means the global entries. An agent's change to pinned text is only proposed.
    Raise EditConflict if a version came after `seen_version`; with None, any version is replaced.
    Raise UsageError if `name` is the id of a global entry and a project is given.
    """
    with store.transaction():
        entry = lookup.find_entry(
            store, name, [project], Scope(project or kb.NO_PROJECT, own_only=True)
        )
        if not entry:
            return create_entry(store, config, project, name, text, author)
        if entry.project != project:
            raise UsageError("That entry is global. Nothing was saved.", fix="set `global`")
        changes.require_own(entry)
        if seen_version is None:
            seen_version = entry.version.number
        return update_entry(store, config, entry.id, seen_version, text, author)


def erase_entry(
    store: Store,
    config: Config,
    entry_id: str,
    seen_version: int,
    author: Author,
    progress: "Progress | None" = None,
) -> EraseResult:
    """Erase an entry with all its versions, here and on the service.

    For an agent and a pinned entry, only a proposal is stored and returned. Raise EditConflict if a
    version came after `seen_version`, and RecallettaError for a teammate's entry.
    """
    if proposal := _delete_or_propose(store, entry_id, seen_version, author):
        return EraseResult(proposal)
    from recalletta.actions import forget  # slow to load, and only erasing needs it

    return EraseResult(notes=forget.purge_and_upload(store, config, progress).notes)


def erase_entry_or_session(
    store: Store, config: Config, target: Target, author: Author, index_wait: float
) -> EraseResult:
    """Erase an entry, or a session with its subagents, here and on the service.

    For an agent and a pinned target, only a proposal is stored and returned. If another process
    holds the index for over `index_wait` seconds, that process finishes the purge.
    """
    if isinstance(target, EntryRow):
        proposal = _delete_or_propose(store, target.id, target.version.number, author)
    else:
        proposal = changes.apply_or_propose(store, target, "erase", author)
    if proposal:
        return EraseResult(proposal)
    from recalletta.actions import forget  # slow to load, and only erasing needs it

    return EraseResult(notes=forget.purge_and_upload(store, config, None, index_wait).notes)


def _delete_or_propose(
    store: Store, entry_id: str, seen_version: int, author: Author
) -> Proposal | None:
    """Delete an entry's rows and return None, or for an agent and a pinned entry return a new
    proposal.

    Raise if the entry is a teammate's, or has a version after `seen_version`.
    """
    with store.transaction():
        entry = changes.require_own(changes.require_unchanged(store, entry_id, seen_version))
        return changes.apply_or_propose(store, entry, "erase", author)


def import_entries(
    store: Store, config: Config, project: str | None, folder: Path, author: Author
) -> TransferReport:
    """Redact a folder's Markdown files, and save them as a project's entries or as global ones.

    A `project` of None means global. An agent's change to a pinned entry is only proposed.
    """
    redact = redaction.load(store, config).text
    return import_export.import_folder(store, redact, project, folder, author)


def export_entries(store: Store, project: str | None, folder: Path) -> TransferReport:
    """Write the user's own entries of a project, or the global ones, as files. Raise if none."""
    if not (exported := kb.list_own(store, project)):
        raise RecallettaError("There are no such entries to export.", fix="recalletta kb list")
    return import_export.export_folder(store, exported, folder)
