"""`recalletta pin`."""

from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.cli import options, output
from recalletta.cli.options import AsJson, ProjectName
from recalletta.errors import RecallettaError, UsageError
from recalletta.knowledge.kb import naming
from recalletta.model import SHORT_ID, Json, Session, session_json
from recalletta.store import kb, projects
from recalletta.store.database import Store
from recalletta.store.kb import Entry
from recalletta.store.sessions import Scope
from recalletta.text import one_line


def pin(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID|PATH]", help="An entry, or a session.")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List what is pinned.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Unpin it.")] = False,
    project: ProjectName = None,
    is_global: Annotated[bool, typer.Option("--global", help="PATH is a global entry's.")] = False,
    as_json: AsJson = False,
) -> None:
    """Keep an entry or a session in every start context of its project."""
    if listing == (name is not None) or (listing and remove) or (is_global and project):
        raise UsageError("Give ID or PATH, with or without --remove; or else --list.")
    config = settings.load()
    with Store() as store:
        names = projects.names(store)
        if name is None:
            scope = Scope(kb.NO_PROJECT) if is_global else options.scope(store, config, project)
            entries = [entry for entry in kb.listed(store, scope) if entry.pinned]
            _list([*entries, *kb.pinned_sessions(store, scope)], names, as_json)
            return
        here = None if is_global else options.known_project(store, config, project) or kb.NO_PROJECT
        scope = Scope(here) if name.lower() == "last" else Scope()
        if not (found := naming.entry_or_session(store, name, [here, None], scope)):
            raise RecallettaError(
                f"{name!r} names no one entry or session.",
                fix="recalletta kb list, or recalletta history list",
            )
        what = found.path if isinstance(found, Entry) else f"session {found.id[:SHORT_ID]}"
        if not kb.set_pin(store, found.id, not remove) and remove:
            raise RecallettaError(f"There is no pin on {what}.", fix="recalletta pin --list")
    where = f"every start context{f' of {names[found.project]}' if found.project else ''}"
    said = f"Unpinned {what}." if remove else f"Pinned {what}: it is in {where}."
    output.result(as_json, _json(found, names) | {"pinned": not remove}, said)


def row(found: Entry | Session, names: dict[str, str]) -> tuple[str, ...]:
    facts = [names[found.project] if found.project else "global"]
    if isinstance(found, Session):
        kind = output.of(found.owner, f"{found.agent} session")
        return found.id[:SHORT_ID], kind, facts[0], one_line(found.title, 60)
    facts += [f"{found.owner}'s"] * bool(found.owner)
    facts += ["pinned"] * found.pinned + ["by an agent"] * (found.version.author == "agent")
    facts += ["has a concurrent version"] * bool(found.concurrent)
    return found.id[:SHORT_ID], found.path, ", ".join(facts), one_line(found.title, 60)


def _json(found: Entry | Session, names: dict[str, str]) -> Json:
    if isinstance(found, Entry):
        return {"type": "kb"} | found.json(names)
    return {"type": "session", "pinned": True} | session_json(found, names[found.project])


def _list(pinned: list[Entry | Session], names: dict[str, str], as_json: bool) -> None:
    if as_json:
        output.as_json([_json(found, names) for found in pinned])
    elif not pinned:
        output.note("Nothing is pinned.")
    else:
        output.table([row(found, names) for found in pinned], ("yellow", "bold", "dim"))
