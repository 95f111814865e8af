"""`recalletta pin`."""

from dataclasses import replace
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.cli import invoker, options, output, pin_proposals
from recalletta.cli.options import AsJson, ProjectName, Yes
from recalletta.errors import RecallettaError, UsageError
from recalletta.kb import changes, paths
from recalletta.model import SHORT_ID, Json, Session, session_json
from recalletta.store import kb, projects
from recalletta.store.database import Store
from recalletta.store.kb import Entry
from recalletta.store.pin_proposals import Action
from recalletta.store.sessions import Scope
from recalletta.text import one_line

app = typer.Typer()


@app.command()
def pin(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID|PATH]", help="An entry, or a session.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List what is pinned.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Unpin it.")] = False,
    pending: Annotated[
        bool, typer.Option("--pending", help="Show agents' changes to pinned text, which wait.")
    ] = False,
    accept: Annotated[bool, typer.Option("--accept", help="Make the waiting change ID.")] = False,
    drop: Annotated[bool, typer.Option("--drop", help="Discard the waiting change ID.")] = False,
    project: ProjectName = None,
    is_global: Annotated[bool, typer.Option("--global", help="PATH is a global entry's.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Keep an entry or a session in every start context of its project."""
    is_name_wrong = not pending and listing == (name is not None)
    if is_name_wrong or listing + remove + pending + accept + drop > 1 or (is_global and project):
        raise UsageError(
            "Give ID or PATH, alone or with --remove, --accept or --drop; or --list; or --pending."
        )
    config = settings.load()
    with Store() as store:
        names = projects.names(store)
        if name is None or pending:
            scope = Scope(kb.NO_PROJECT) if is_global else options.scope(store, config, project)
            if pending:
                if project is None and not is_global and not invoker.agent():
                    scope = Scope()  # as `status` counts them: with those of isolated projects
                return pin_proposals.show(store, scope, name, as_json)
            entries = [entry for entry in kb.listed(store, scope) if entry.pinned]
            return _list(store, [*entries, *kb.pinned_sessions(store, scope)], as_json)
        if accept:
            return pin_proposals.accept(store, config, name, yes, as_json)
        if drop:
            return pin_proposals.drop(store, name, as_json)
        here = None if is_global else options.known_project(store, config, project) or kb.NO_PROJECT
        readable = options.readable(store, config)
        scope = replace(readable, project=here) if name.lower() == "last" else readable
        if not (found := paths.entry_or_session(store, name, [here, None], scope)):
            raise RecallettaError(
                f"{name!r} names no one entry or session.",
                fix="recalletta kb list, or recalletta history list",
            )
        what = changes.name(found)
        action: Action = "unpin" if remove else "pin"
        if remove and not changes.needs_user(store, found, action):
            raise RecallettaError(f"There is no pin on {what}.", fix="recalletta pin --list")
        if proposal := changes.apply(
            store, found, action, pin_proposals.author(store, found, action)
        ):
            return pin_proposals.report(as_json, _json(found, names) | {"pinned": remove}, proposal)
    where = f"every start context{f' of {names[found.project]}' if found.project else ''}"
    said = f"Unpinned {what}." if remove else f"Pinned {what}: it is in {where}."
    return output.result(as_json, _json(found, names) | {"pinned": not remove}, said)


def row(found: Entry | Session, names: dict[str, str], waiting: list[str]) -> tuple[str, ...]:
    facts = [names[found.project] if found.project else "global"]
    if waiting:
        facts.append("a change waits")
    if isinstance(found, Session):
        kind = output.of(found.owner, f"{found.agent} session")
        return found.id[:SHORT_ID], kind, ", ".join(facts), one_line(found.title, 60)
    facts += [f"{found.owner}'s"] * bool(found.owner)
    facts += ["pinned"] * found.pinned + ["by an agent"] * (found.version.author == "agent")
    facts += ["has a concurrent version"] * bool(found.concurrent)
    return found.id[:SHORT_ID], found.path, ", ".join(facts), one_line(found.title, 60)


def _json(found: Entry | Session, names: dict[str, str]) -> Json:
    if isinstance(found, Entry):
        return {"type": "kb"} | found.json(names)
    return {"type": "session", "pinned": True} | session_json(found, names[found.project])


def _list(store: Store, pinned: list[Entry | Session], as_json: bool) -> None:
    names = projects.names(store)
    if as_json:
        output.as_json([_json(found, names) for found in pinned])
    elif not pinned:
        output.note("Nothing is pinned.")
    else:
        rows = [row(found, names, pin_proposals.waiting(store, found)) for found in pinned]
        output.table(rows, ("yellow", "bold", "dim"))
