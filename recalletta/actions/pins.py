"""Pinning entries and sessions, and deciding on agents' proposed changes to pinned text."""

from pathlib import Path

from recalletta.actions import daemon_control
from recalletta.config import Config
from recalletta.kb import changes, entries
from recalletta.kb import pin_proposals as kb_pin_proposals
from recalletta.search.index import Progress
from recalletta.store import kb, pin_proposals, pins, redaction
from recalletta.store.database import Store
from recalletta.store.kb import Author, EntryRow
from recalletta.store.pin_proposals import Proposal, Target
from recalletta.store.sessions import Scope


def set_pin(store: Store, target: Target, pinned: bool, author: Author) -> Proposal | None:
    """Pin or unpin an entry or a session. If an agent would change a pin, store and return a
    proposal.
    """
    return changes.apply_or_propose(store, target, "pin" if pinned else "unpin", author)


def list_pinned(store: Store, scope: Scope) -> list[Target]:
    """Return a scope's pinned entries, by path, and then its pinned sessions."""
    pinned_entries = [entry for entry in kb.list_in_scope(store, scope) if entry.pinned]
    return [*pinned_entries, *pins.list_pinned_sessions(store, scope)]


def has_pins(store: Store, project: str) -> bool:
    """Return whether a project has a pinned entry or session. Global entries do not count."""
    return any(target.project for target in list_pinned(store, Scope(project)))


def import_may_alter_pins(store: Store, paths: list[Path]) -> bool:
    """Return whether any export among the files to import could change what is pinned."""
    from recalletta.agents import records
    from recalletta.capture import importer

    exports = [Path(path) for agent, path, _ in importer.list_jobs(store, paths) if agent is None]
    lines = (record.data or {} for path in exports for record in records.read_json_lines(path))
    return changes.import_may_alter_pinned(store, lines)


def accept_proposal(
    store: Store,
    config: Config,
    proposal_id: str,
    seen_version: int,
    progress: Progress | None = None,
) -> list[str]:
    """Make a proposed change, delete the proposal and wake the daemon.

    An erasure also reaches the index and the service, and the returned notes name any part of it
    that must wait. Raise EditConflict if the entry has a version after `seen_version`, which the
    user was shown.
    """
    from recalletta.actions import forget

    redact = redaction.load(store, config).text
    with store.transaction():
        proposal = kb_pin_proposals.find(store, proposal_id)
        target = proposal.target
        if isinstance(target, EntryRow):
            changes.require_unchanged(store, target.id, seen_version)
        pin_proposals.remove(store, proposal)
        if proposal.action == "write" and isinstance(target, EntryRow):
            entries.save_text(store, redact, target.project, target.path, proposal.text, "agent")
        elif proposal.action == "move":
            new_path = entries.validate_path(redact, proposal.text)
            changes.apply_or_propose(store, target, "move", "user", new_path)
        else:
            changes.apply_or_propose(store, target, proposal.action, "user")
    notes = (
        forget.purge_and_upload(store, config, progress).notes if proposal.action == "erase" else []
    )
    daemon_control.wake()
    return notes


def drop_proposal(store: Store, proposal_id: str) -> Proposal:
    """Delete the proposal with this id or id prefix without making its change, and return it."""
    proposal = kb_pin_proposals.find(store, proposal_id)
    pin_proposals.remove(store, proposal)
    return proposal
