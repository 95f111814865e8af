"""Who may change an entry or a pin, and when a change becomes a proposal instead.

Pinned text is in every start context, so an agent's change to it, or to what is pinned, becomes a
proposal that waits for the user. And no writer replaces a version that it has not seen.
"""

from collections.abc import Iterable
from typing import NamedTuple

from recalletta.errors import EditConflict, RecallettaError
from recalletta.kb import entries
from recalletta.kb import pin_proposals as kb_pin_proposals
from recalletta.model import Json
from recalletta.store import erasure, kb, pin_proposals, pins, sessions
from recalletta.store.database import Store
from recalletta.store.kb import Author, EntryRow
from recalletta.store.pin_proposals import Action, Proposal, Target

MAX_PROPOSALS = 20  # for one entry or session


class WriteResult(NamedTuple):
    """The outcome of writing an entry's text."""

    entry: EntryRow  # unchanged, if there is a proposal
    proposal: Proposal | None
    was_redacted: bool


def require_unchanged(store: Store, entry_id: str, seen_version: int) -> EntryRow:
    """Return the entry if its latest version is still `seen_version`, else raise EditConflict.

    Raise RecallettaError if it was erased. Call this in the transaction that changes the entry.
    """
    if not (entry := kb.get(store, entry_id)):
        raise RecallettaError("That entry was erased meanwhile. Nothing was saved.")
    if entry.version.number != seen_version:
        raise EditConflict(
            f"{entry.path} was changed meanwhile, and was left as it is.",
            fix=f"read version {entry.version.number}, and make the change to that",
        )
    return entry


def require_own(entry: EntryRow) -> EntryRow:
    """Return the entry, or raise if it is a teammate's and therefore read-only."""
    if entry.owner:
        raise RecallettaError(
            f"{entry.path} is {entry.owner}'s, and read-only here. Nothing was changed.",
            fix=f"ask {entry.owner}, or add an entry of your own, which may have the same path",
        )
    return entry


def write_or_propose(
    store: Store, redact: entries.Redact, project: str | None, path: str, text: str, author: Author
) -> WriteResult:
    """Clean and redact a text, and save it as a new entry or the next version at `path`.

    An agent's change to a pinned entry is stored as a proposal instead. A `project` of None means a
    global entry. Raise if the text is empty or too long.
    """
    cleaned = entries.clean_text(redact, text)
    was_redacted = cleaned != entries.normalize_text(text)
    with store.transaction():
        before = kb.get_by_path(store, project, path)
        is_guarded = author == "agent" and before and before.pinned
        if before and is_guarded and (before.version.text != cleaned or before.concurrent):
            return WriteResult(before, _propose(store, before, "write", cleaned), was_redacted)
        saved = entries.save_cleaned(store, project, path, cleaned, author)
        return WriteResult(saved, None, was_redacted)


def apply_or_propose(
    store: Store, target: Target, action: Action, author: Author, new_path: str = ""
) -> Proposal | None:
    """Erase, pin or unpin an entry or a session, or move an entry to `new_path`, and return None.

    If an agent would change what is pinned, store and return a proposal for the user instead. After
    an erasure, `erasure.purge` must follow.
    """
    with store.transaction():
        if author == "agent" and alters_pinned(store, target, action):
            return _propose(store, target, action, new_path)
        _apply(store, target, action, new_path)
    return None


def alters_pinned(store: Store, target: Target, action: Action) -> bool:
    """Return whether an action would change the pinned text of start contexts."""
    ids = [target.id]
    if action == "erase" and not isinstance(target, EntryRow):  # its subagents would go with it
        ids = [
            session.id for session in sessions.resolve_with_subagents(store, ids, sessions.Scope())
        ]
    is_pinned = not pins.get_pinned_ids(store).isdisjoint(ids)
    return not is_pinned if action == "pin" else is_pinned


def import_may_alter_pinned(store: Store, lines: Iterable[Json]) -> bool:
    """Return whether importing an export's lines could change what is pinned.

    That is so if they hold a pin, a change to pinned text, or a deletion that could affect it.
    """
    pinned = pins.get_pinned_ids(store)
    kinds = ("pin", "scrub", "tombstone") if pinned else ("pin",)
    return any(
        line.get("kind") in kinds or any(str(line.get(key)) in pinned for key in ("id", "entry"))
        for line in lines
    )


def _propose(store: Store, target: Target, action: Action, text: str) -> Proposal:
    """Store a proposal and return it. Raise if the target then has too many.

    `text` is the new text for a write, or the new path for a move.
    """
    proposal = pin_proposals.add(store, target, action, text)
    if len(pin_proposals.list_for_target(store, target.id)) > MAX_PROPOSALS:
        raise RecallettaError(
            f"{MAX_PROPOSALS} changes to {kb_pin_proposals.format_target(target)} wait for the user. "
            "This one was not kept.",
            fix="ask the user to run `recalletta pin --pending`",
        )
    return proposal


def _apply(store: Store, target: Target, action: Action, new_path: str) -> None:
    """Pin, unpin or erase an entry or a session, or move an entry to `new_path`, whoever the author
    is.

    Raise if the new path is taken, or if a teammate's entry would be moved or erased.
    """
    if action in ("pin", "unpin", "repin"):
        pins.set_pin(store, target.id, action != "unpin")
    elif not isinstance(target, EntryRow):
        erasure.erase_sessions(store, [target.id])
    elif action == "erase":
        kb.erase(store, require_own(target))
    else:
        if (other := kb.get_by_path(store, target.project, new_path)) and other.id != target.id:
            raise RecallettaError(f"{other.path} exists. Nothing was moved.")
        kb.move(store, require_own(target), target.project, new_path)
