"""Changes to pinned text that wait for the user, and the ending of a pin that another person
changed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct

from recalletta import times
from recalletta.model import Session, new_id
from recalletta.store import kb, outbox, pins, sessions
from recalletta.store.database import Store
from recalletta.store.kb import EntryRow

Action = Literal["write", "move", "erase", "pin", "unpin", "repin"]
Target = EntryRow | Session


class Proposal(Struct, frozen=True):
    """A proposed change to a pin, or to a pinned entry or session."""

    id: str
    target: Target  # as it is now
    action: Action
    seen: int  # how many versions the entry had when this was proposed
    at: int
    text: str  # the new text or path, or ''

    @property
    def is_stale(self) -> bool:
        """Return whether the entry has got a new version since this was proposed."""
        return count_versions(self.target) != self.seen


def count_versions(target: Target) -> int:
    """Return how many versions an entry has, concurrent ones included, or 0 for a session."""
    return target.version.number if isinstance(target, EntryRow) else 0


def add(store: Store, target: Target, action: Action, text: str) -> Proposal:
    """Store a proposal and return it, or return an identical one that waits. `text` must be
    redacted.
    """
    seen = count_versions(target)
    for known in list_for_target(store, target.id):
        if (known.action, known.text, known.seen) == (action, text, seen):
            return known
    proposal = Proposal(new_id(), target, action, seen, times.now(), text)
    store.db.execute(
        "INSERT INTO proposals (id, target, action, seen, at, text) VALUES (?, ?, ?, ?, ?, ?)",
        (proposal.id, target.id, action, seen, proposal.at, text),
    )
    return proposal


@contextmanager
def unpin_if_changed(store: Store, entry: str) -> Iterator[None]:
    """Unpin an entry, and propose to pin it again, if the block changes its path or text.

    This wraps a teammate's or an assistant's change. The user pinned the text that they had read,
    and every session gets what is pinned.
    """
    before = kb.select(store, f"id = ? AND {pins.PINNED}", entry)
    yield
    for old in before:
        new = kb.get(store, entry)
        if new and (new.path, new.version.text) != (old.path, old.version.text):
            end_pin(store, new)


def end_pin(store: Store, target: Target) -> None:
    """If the entry or session is pinned, unpin it and propose to pin it again."""
    with outbox.muted(store, False):  # the user's other machines must drop the pin too
        was_pinned = pins.set_pin(store, target.id, False)
    if was_pinned:
        add(store, target, "repin", "")


def remove(store: Store, proposal: Proposal) -> None:
    """Delete a proposal."""
    store.run("DELETE FROM proposals WHERE id = ?", proposal.id)


def list_for_target(store: Store, target: str) -> list[Proposal]:
    """Return the proposals about the entry or session with this id, oldest first."""
    return _select(store, "target = ?", target)


def list_in_scope(store: Store, scope: sessions.Scope) -> list[Proposal]:
    """Return the proposals about a scope's entries and sessions, oldest first."""
    return [
        proposal
        for proposal in _select(store, "TRUE")
        if (project := proposal.target.project) is None
        or (project not in scope.hidden_projects and scope.project in (None, project))
    ]


def _select(store: Store, condition: str, *values: object) -> list[Proposal]:
    """Return the proposals that meet an SQL condition and whose target still exists, oldest first."""
    query = (
        f"SELECT id, target, action, seen, at, text FROM proposals WHERE {condition} ORDER BY pk"
    )
    return [
        Proposal(proposal, found, *rest)
        for proposal, target, *rest in store.rows(query, *values)
        if (found := kb.get(store, target) or sessions.get(store, target))
    ]
