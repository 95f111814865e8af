"""Changing entries and pins: the checks that commands, MCP tools and the dashboard share.

Pinned text is in every start context, so an agent's change to it, or to what is pinned, becomes a
proposal that waits for the user. And no writer replaces a version that it has not seen.
"""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

from recalletta import times
from recalletta.errors import Conflict, RecallettaError
from recalletta.kb import entries, paths
from recalletta.model import SHORT_ID, Json
from recalletta.store import erasure, kb, pin_proposals, sessions
from recalletta.store.database import Store
from recalletta.store.kb import Author, Entry
from recalletta.store.pin_proposals import Action, Proposal, Target
from recalletta.text import one_line

MOST_PROPOSALS = 20  # for one entry or session

_EVERYTHING = sessions.Scope()


class Written(NamedTuple):
    entry: Entry  # unchanged, if there is a proposal
    proposal: Proposal | None
    was_redacted: bool


def unchanged(store: Store, entry: str, seen: int) -> Entry:
    """Return the entry if its latest version is still number `seen`, else raise `Conflict`.

    Call it in the transaction that changes the entry.
    """
    if not (found := kb.get(store, entry)):
        raise RecallettaError("That entry was erased meanwhile. Nothing was saved.")
    if found.version.number != seen:
        raise Conflict(
            f"{found.path} was changed meanwhile, and was left as it is.",
            fix=f"read version {found.version.number}, and make the change to that",
        )
    return found


def require_free(store: Store, project: str | None, path: str) -> None:
    if kb.at(store, project, path):
        raise RecallettaError(
            f"{path} exists, and was left as it is.", fix="edit that entry, or choose another path"
        )


def write(
    store: Store, redact: entries.Redact, project: str | None, path: str, text: str, author: Author
) -> Written:
    """Save a text as the next version of the entry at `path`, or propose it."""
    cleaned = entries.clean(redact, text)
    was_redacted = cleaned != entries.tidy(text)
    with store.transaction():
        before = kb.at(store, project, path)
        is_guarded = author == "agent" and before and before.pinned
        if before and is_guarded and (before.version.text != cleaned or before.concurrent):
            return Written(before, _propose(store, before, "write", cleaned), was_redacted)
        return Written(entries.save(store, project, path, cleaned, author), None, was_redacted)


def apply(
    store: Store, target: Target, action: Action, author: Author, path: str = ""
) -> Proposal | None:
    """Move, erase, pin or unpin, or propose that. After an erasure, `erasure.purge` must follow."""
    with store.transaction():
        if author == "agent" and needs_user(store, target, action):
            return _propose(store, target, action, path)
        _carry_out(store, target, action, path)
    return None


def needs_user(store: Store, target: Target, action: Action) -> bool:
    """Whether an action would change the pinned text of start contexts."""
    ids = [target.id]
    if action == "erase" and not isinstance(target, Entry):  # its subagents would go with it
        ids = [session.id for session in sessions.choose(store, ids, _EVERYTHING)]
    is_pinned = not kb.pinned_ids(store).isdisjoint(ids)
    return not is_pinned if action == "pin" else is_pinned


def may_alter_pinned(store: Store, exported: Iterable[Json]) -> bool:
    """Whether the lines of an export hold a pin, anything about pinned text, or a deletion that
    could reach it."""
    pinned = kb.pinned_ids(store)
    kinds = ("pin", "scrub", "tombstone") if pinned else ("pin",)
    return any(
        line.get("kind") in kinds or any(str(line.get(key)) in pinned for key in ("id", "entry"))
        for line in exported
    )


def accept(store: Store, redact: entries.Redact, proposal: str, seen: int) -> Proposal:
    """Carry out a proposal for the user, who saw it beside version number `seen` of its entry."""
    with store.transaction():
        found = find(store, proposal)
        if isinstance(target := found.target, Entry):
            unchanged(store, target.id, seen)
        pin_proposals.remove(store, found)
        if found.action == "write" and isinstance(target, Entry):
            entries.write(store, redact, target.project, target.path, found.text, "agent")
        else:
            path = entries.new_path(redact, found.text) if found.action == "move" else ""
            _carry_out(store, target, found.action, path)
    return found


def find(store: Store, spelling: str, scope: sessions.Scope = _EVERYTHING) -> Proposal:
    """The one proposal in scope whose id begins like this."""
    prefix = one_line(spelling, 40).lower()
    found = [each for each in pin_proposals.listed(store, scope) if each.id.startswith(prefix)]
    if not prefix or len(found) != 1:
        raise RecallettaError(
            f"{prefix!r} names no one waiting change.", fix="recalletta pin --pending"
        )
    return found[0]


def _propose(store: Store, target: Target, action: Action, text: str) -> Proposal:
    proposal = pin_proposals.add(store, target, action, text)
    if len(pin_proposals.of(store, target.id)) > MOST_PROPOSALS:
        raise RecallettaError(
            f"{MOST_PROPOSALS} changes to {name(target)} wait for the user. This one was not kept.",
            fix="ask the user to run `recalletta pin --pending`",
        )
    return proposal


def _carry_out(store: Store, target: Target, action: Action, path: str) -> None:
    if action in ("pin", "unpin", "repin"):
        kb.set_pin(store, target.id, action != "unpin")
    elif not isinstance(target, Entry):
        erasure.forget_sessions(store, [target.id])
    elif action == "erase":
        kb.erase(store, paths.own(target))
    else:
        if (other := kb.at(store, target.project, path)) and other.id != target.id:
            raise RecallettaError(f"{other.path} exists. Nothing was moved.")
        kb.move(store, paths.own(target), target.project, path)


def name(target: Target) -> str:
    return target.path if isinstance(target, Entry) else f"session {target.id[:SHORT_ID]}"


def summary(proposal: Proposal) -> str:
    """What a proposal would do, in words that follow "to"."""
    return {
        "write": "change the text of {}",
        "move": "move {} to {}",
        "erase": "erase {} for good",
        "pin": "pin {}",
        "unpin": "unpin {}",
        "repin": "pin {} again",
    }[proposal.action].format(name(proposal.target), proposal.text)


def _heading(proposal: Proposal) -> str:
    if proposal.action != "repin":
        return f"An agent proposes to {summary(proposal)}"
    who = f"Teammate {proposal.target.owner}" if proposal.target.owner else "An assistant"
    return f"{who} changed {name(proposal.target)}, which ended its pin. Accept to pin it again"


def waiting_notice(proposal: Proposal) -> str:
    """What the agent is told."""
    return (
        "Nothing has changed yet: only the user changes what is pinned. "
        f"Your proposal to {summary(proposal)} waits for the user. Tell them that "
        f"`recalletta pin --pending {proposal.id[:SHORT_ID]}` shows it, and how to accept it."
    )


def difference(old: str, new: str) -> str:
    """The changed lines, as in a unified diff."""
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="")
    return "\n".join([*lines][2:])


def proposal_json(proposal: Proposal, project_names: dict[str, str]) -> Json:
    """`preview` is the diff of a new text, or else the text or title that the action concerns."""
    target = proposal.target
    preview = target.version.text if isinstance(target, Entry) else target.title
    if proposal.action == "write":
        preview = difference(preview, proposal.text)
    return {
        "id": proposal.id,
        "action": proposal.action,
        "summary": summary(proposal),
        "heading": _heading(proposal),
        "type": "kb" if isinstance(target, Entry) else "session",
        "target": target.id,
        "project": target.project and project_names.get(target.project, ""),
        "project_id": target.project,
        "text": proposal.text,
        "preview": preview,
        "version": pin_proposals.version_count(target),
        "stale": proposal.is_stale,
        "at": times.iso(proposal.at),
    }
