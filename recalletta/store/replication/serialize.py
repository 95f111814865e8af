"""The store as a stream of changes: reading them out, and applying those from elsewhere."""

from collections.abc import Callable, Iterator, Sequence

from recalletta.model import Change, Session, Tombstone
from recalletta.store import messages, outbox, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.store.privacy import account_choices
from recalletta.store.projects import merges
from recalletta.store.replication import taught
from recalletta.store.replication.apply import Receiver

__all__ = ["Receiver", "dump", "read"]

_TAUGHT: dict[str, Callable[[Store, str, int], Sequence[Change]]] = {
    "entry": taught.entries,
    "version": taught.versions,
    "pin": taught.pins,
    "mail": taught.mail,
}


def read(store: Store, kind: str, ref: int) -> Change | None:
    """The present form of what an outbox item refers to, as far as it may be uploaded."""
    found: Sequence[Change]
    match kind:
        case "message":
            return messages.by_key(store, ref)
        case "session":
            found = sessions.select(store, "pk = ?", ref)
        case "project" | "merge":
            project = store.value(f"SELECT id FROM {kind}s WHERE pk = ?", ref)
            return projects.travelling(store, project) if project else None
        case "rule":
            gate = outbox.gate(store)
            found = [taught.sendable(rule, gate) for rule in taught.rules(store, "pk = ?", ref)]
        case "scrub":
            found = redaction.scrubs(store, "pk = ?", ref)
        case "choice":
            found = account_choices.select(store, "pk = ?", ref)
        case "tombstone":
            found = _tombstones(store, "pk = ?", ref)
        case "erased rule" | "erased entry":
            found = taught.erased(store, kind.split()[1], "pk = ?", ref)
        case _:
            found = _TAUGHT[kind](store, "pk = ?", ref)
    return found[0] if found else None


def _tombstones(store: Store, condition: str = "TRUE", *values: object) -> list[Tombstone]:
    ids = store.column(f"SELECT id FROM tombstones WHERE {condition}", *values)
    return [Tombstone(id=session) for session in ids]


def dump(
    store: Store, chosen: list[Session], *, is_whole: bool, project: str | None
) -> Iterator[Change]:
    """What recreates these sessions; if `is_whole`, the rest of a project, or of the store, too."""
    everything = is_whole and project is None
    if everything:
        yield from _tombstones(store)
        yield from redaction.scrubs(store)
        yield from taught.erased(store, "rule")
        yield from taught.erased(store, "entry")
    used = {session.project for session in chosen} | {project}
    for known in dict.fromkeys(p.id for p in (*projects.select(store), *merges.select(store))):
        is_wanted = everything or merges.survivor(store, known) in used
        is_wanted &= not projects.is_borrowed(store, known)
        if is_wanted and (change := projects.travelling(store, known)):
            yield change
    for session in chosen:
        yield session
        yield from messages.in_order(store, session.id, retracted_too=True)
    if is_whole:
        yield from taught.dump(store, project, {session.id for session in chosen})
