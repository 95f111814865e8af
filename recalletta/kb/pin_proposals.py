"""Finding and describing the proposed changes to pinned text, which wait for the user."""

import difflib

from recalletta import times
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.store import pin_proposals
from recalletta.store.database import Store
from recalletta.store.kb import EntryRow
from recalletta.store.pin_proposals import Proposal, Target
from recalletta.store.sessions import Scope
from recalletta.text import one_line

_ACTION_PHRASES = {
    "write": "change the text of {}",
    "move": "move {} to {}",
    "erase": "erase {} for good",
    "pin": "pin {}",
    "unpin": "unpin {}",
    "repin": "pin {} again",
}


def find(store: Store, id_prefix: str, scope: Scope | None = None) -> Proposal:
    """Return the proposal whose id starts with `id_prefix`, in `scope` or with None in any project.

    Raise unless exactly one does.
    """
    prefix = one_line(id_prefix, 40).lower()
    listed = pin_proposals.list_in_scope(store, scope or Scope())
    found = [proposal for proposal in listed if proposal.id.startswith(prefix)]
    if not prefix or len(found) != 1:
        raise RecallettaError(
            f"{prefix!r} names no one waiting change.", fix="recalletta pin --pending"
        )
    return found[0]


def list_ids(store: Store, target: Target) -> list[str]:
    """Return the ids of the proposals about an entry or a session."""
    return [proposal.id for proposal in pin_proposals.list_for_target(store, target.id)]


def format_target(target: Target) -> str:
    """Return an entry's path, or "session" followed by a session's short id."""
    return target.path if isinstance(target, EntryRow) else f"session {target.id[:SHORT_ID_LENGTH]}"


def _format_action(proposal: Proposal) -> str:
    """Return what a proposal would do, as a phrase such as "unpin deploy.md"."""
    return _ACTION_PHRASES[proposal.action].format(format_target(proposal.target), proposal.text)


def _format_heading(proposal: Proposal) -> str:
    """Return the sentence that tells the user who proposes which change."""
    if proposal.action != "repin":
        return f"An agent proposes to {_format_action(proposal)}"
    target = proposal.target
    who = f"Teammate {target.owner}" if target.owner else "An assistant"
    return f"{who} changed {format_target(target)}, which ended its pin. Accept to pin it again"


def format_agent_notice(proposal: Proposal) -> str:
    """Return the text that tells an agent that its change waits for the user."""
    return (
        "Nothing has changed yet: only the user changes what is pinned. "
        f"Your proposal to {_format_action(proposal)} waits for the user. Tell them that "
        f"`recalletta pin --pending {proposal.id[:SHORT_ID_LENGTH]}` shows it, and how to accept it."
    )


def format_diff(old: str, new: str) -> str:
    """Return a unified diff of two texts, without its two header lines."""
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))
    return "\n".join(lines[2:])


def to_json(proposal: Proposal, project_names: dict[str, str]) -> Json:
    """Return a proposal as JSON. Its `preview` is a diff, or else the target's text or title."""
    target = proposal.target
    preview = target.version.text if isinstance(target, EntryRow) else target.title
    if proposal.action == "write":
        preview = format_diff(preview, proposal.text)
    return {
        "id": proposal.id,
        "action": proposal.action,
        "summary": _format_action(proposal),
        "heading": _format_heading(proposal),
        "type": "kb" if isinstance(target, EntryRow) else "session",
        "target": target.id,
        "project": target.project and project_names.get(target.project, ""),
        "project_id": target.project,
        "text": proposal.text,
        "preview": preview,
        "version": pin_proposals.count_versions(target),
        "stale": proposal.is_stale,
        "at": times.to_iso(proposal.at),
    }
