"""`pin --pending`, `--accept` and `--drop`, and who counts as the author of a change."""

from pathlib import Path

from recalletta.cli import invoker, output
from recalletta.config import Config
from recalletta.kb import changes
from recalletta.model import SHORT_ID, Json, Project
from recalletta.store import kb, pin_proposals, projects, redaction
from recalletta.store.database import Store
from recalletta.store.kb import Author
from recalletta.store.pin_proposals import Action, Proposal, Target
from recalletta.store.sessions import Scope

_STALE = "The entry has changed since this was proposed."


def author(store: Store, target: Target | None = None, action: Action = "write") -> Author:
    """Who makes a change. For pinned text, a person below an agent or editor is asked."""
    if target and changes.needs_user(store, target, action):
        question = f"This changes what is pinned: {action} {changes.name(target)}?"
        return "user" if invoker.is_user(question) else "agent"
    return "agent" if invoker.agent() else "user"


def guard_import(paths: list[Path]) -> None:
    """Refuse an agent an export that would change what is pinned. Its file keeps the change."""
    from recalletta.agents import records
    from recalletta.capture import importer

    if not (paths and invoker.agent()):
        return
    with Store() as store:
        exports = [Path(path) for agent, path, _ in importer.plan(store, paths) if agent is None]
        lines = (record.data or {} for path in exports for record in records.json_lines(path))
        if changes.may_alter_pinned(store, lines):
            invoker.require_user("import an export that may change what is pinned")


def guard_merge(store: Store, *merged: Project) -> None:
    """Refuse an agent a merge that would put one project's pins into the other's context."""
    for project in merged:
        scope = Scope(project.id)
        entries = (entry for entry in kb.listed(store, scope) if entry.project)
        if any(entry.pinned for entry in entries) or kb.pinned_sessions(store, scope):
            invoker.require_user("merge projects that have pins")
            return


def waiting(store: Store, target: Target) -> list[str]:
    """The ids of the proposals about an entry or session."""
    return [proposal.id for proposal in pin_proposals.of(store, target.id)]


def report(as_json: bool, shown: Json, proposal: Proposal) -> None:
    """Say that a change waits. `shown` is its target, which is unchanged."""
    output.result(as_json, shown | {"proposal": proposal.id}, changes.waiting_notice(proposal))


def show(store: Store, scope: Scope, spelling: str | None, as_json: bool) -> None:
    found = (
        [changes.find(store, spelling, scope)] if spelling else pin_proposals.listed(store, scope)
    )
    names = projects.names(store)
    shown = [changes.proposal_json(proposal, names) for proposal in found]
    if as_json:
        output.as_json(shown)
    elif not shown:
        output.note("No change to pinned text waits.")
    else:
        for each in shown:
            output.say(_described(each))
        output.note("Decide with `recalletta pin --accept ID` or `recalletta pin --drop ID`.")


def accept(store: Store, config: Config, spelling: str, yes: bool, as_json: bool) -> None:
    from recalletta.actions import daemon_control, forget

    invoker.require_user("accept a change to pinned text")
    proposal = changes.find(store, spelling)
    shown = changes.proposal_json(proposal, projects.names(store))
    output.note(_described(shown))
    if proposal.is_stale or proposal.action == "erase":
        output.confirm("Accept it?", yes)
    changes.accept(store, redaction.current(store, config).text, proposal.id, shown["version"])
    if proposal.action == "erase":
        with output.progress("Erasing") as progress:
            for note in forget.finish(store, config, progress).notes:
                output.note(note)
    daemon_control.wake()
    output.result(as_json, shown, f"Accepted the proposal to {shown['summary']}.")


def drop(store: Store, spelling: str, as_json: bool) -> None:
    invoker.require_user("drop a change to pinned text")
    proposal = changes.find(store, spelling)
    shown = changes.proposal_json(proposal, projects.names(store))
    pin_proposals.remove(store, proposal)
    output.result(as_json, shown, f"Dropped the proposal to {shown['summary']}.")


def _described(shown: Json) -> str:
    where = shown["project"] or "global"
    heading = f"{shown['id'][:SHORT_ID]}  {shown['heading']} ({where})."
    lines = [f"{heading} {_STALE}" if shown["stale"] else heading]
    return "\n".join([*lines, *(f"    {line}" for line in shown["preview"].splitlines())])
