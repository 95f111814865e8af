"""`pin --pending`, `--accept` and `--drop`, and the checks that keep agents from changing pins."""

from contextlib import nullcontext
from pathlib import Path

from recalletta.actions import pins
from recalletta.cli import invoker, output
from recalletta.config import Config
from recalletta.kb import changes
from recalletta.kb import pin_proposals as kb_pin_proposals
from recalletta.model import SHORT_ID_LENGTH, Json, Project
from recalletta.store import pin_proposals, projects
from recalletta.store.database import Store
from recalletta.store.kb import Author
from recalletta.store.pin_proposals import Action, Proposal, Target
from recalletta.store.sessions import Scope


def identify_author(store: Store, target: Target | None = None, action: Action = "write") -> Author:
    """Return "user" or "agent", for whoever runs this command.

    If `action` on `target` alters pinned text and the command runs below an agent or editor, it
    counts as the user's only after a yes on the terminal.
    """
    if target and changes.alters_pinned(store, target, action):
        question = (
            f"This changes what is pinned: {action} {kb_pin_proposals.format_target(target)}?"
        )
        return "user" if invoker.verify_user(question) else "agent"
    return "agent" if invoker.detect_agent() else "user"


def guard_import(paths: list[Path]) -> None:
    """Raise if an agent imports an export that could change what is pinned.

    No proposal is made, since the file itself keeps the change for the user.
    """
    if not (paths and invoker.detect_agent()):
        return
    with Store() as store:
        if pins.import_may_alter_pins(store, paths):
            invoker.require_user("import an export that may change what is pinned")


def guard_merge(store: Store, *merged: Project) -> None:
    """Raise if an agent merges projects that have pins, which would enter the other's context."""
    if any(pins.has_pins(store, project.id) for project in merged):
        invoker.require_user("merge projects that have pins")


def print_proposed(as_json: bool, target_json: Json, proposal: Proposal) -> None:
    """Print that a change to an entry or session was only proposed, and waits for the user."""
    notice = kb_pin_proposals.format_agent_notice(proposal)
    output.print_result(as_json, target_json | {"proposal": proposal.id}, notice)


def print_pending(store: Store, scope: Scope, id_prefix: str | None, as_json: bool) -> None:
    """Print a scope's proposals, or only the one with this id prefix."""
    pending = pin_proposals.list_in_scope(store, scope)
    if id_prefix:
        pending = [kb_pin_proposals.find(store, id_prefix, scope)]
    names = projects.names_by_id(store)
    described = [kb_pin_proposals.to_json(proposal, names) for proposal in pending]
    if as_json:
        output.print_json(described)
    elif not described:
        output.print_stderr("No change to pinned text waits.")
    else:
        for proposal_json in described:
            output.print_line(_format_proposal(proposal_json))
        output.print_stderr(
            "Decide with `recalletta pin --accept ID` or `recalletta pin --drop ID`."
        )


def accept(store: Store, config: Config, id_prefix: str, yes: bool, as_json: bool) -> None:
    """Print the proposal with this id prefix, make its change and print the result.

    Raise unless the user runs this. A stale proposal or an erasure is confirmed first, unless
    `yes`.
    """
    invoker.require_user("accept a change to pinned text")
    proposal = kb_pin_proposals.find(store, id_prefix)
    described = kb_pin_proposals.to_json(proposal, projects.names_by_id(store))
    output.print_stderr(_format_proposal(described))
    erases = proposal.action == "erase"
    if proposal.is_stale or erases:
        output.confirm("Accept it?", yes)
    with output.show_progress("Erasing") if erases else nullcontext() as progress:
        notes = pins.accept_proposal(store, config, proposal.id, described["version"], progress)
    for note in notes:
        output.print_stderr(note)
    output.print_result(as_json, described, f"Accepted the proposal to {described['summary']}.")


def drop(store: Store, id_prefix: str, as_json: bool) -> None:
    """Discard a proposal and print what it was. Only the user may do so."""
    invoker.require_user("drop a change to pinned text")
    described = kb_pin_proposals.to_json(
        pins.drop_proposal(store, id_prefix), projects.names_by_id(store)
    )
    output.print_result(as_json, described, f"Dropped the proposal to {described['summary']}.")


def _format_proposal(proposal_json: Json) -> str:
    """Return a proposal as a heading line, with its preview indented below."""
    project = proposal_json["project"] or "global"
    heading = f"{proposal_json['id'][:SHORT_ID_LENGTH]}  {proposal_json['heading']} ({project})."
    if proposal_json["stale"]:
        heading += " The entry has changed since this was proposed."
    preview = [f"    {line}" for line in proposal_json["preview"].splitlines()]
    return "\n".join([heading, *preview])
