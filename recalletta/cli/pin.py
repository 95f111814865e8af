"""`recalletta pin`: pinning, unpinning and listing entries and sessions."""

from dataclasses import replace
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.actions import pins
from recalletta.cli import invoker, options, output, pin_proposals
from recalletta.cli.options import AsJson, ProjectName, Yes
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.kb import changes, lookup
from recalletta.kb import pin_proposals as kb_pin_proposals
from recalletta.model import SHORT_ID_LENGTH, Json, Session, session_json
from recalletta.store import kb, projects
from recalletta.store.database import Store
from recalletta.store.kb import EntryRow
from recalletta.store.pin_proposals import Action, Target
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
    """Keep an entry or a session in every start context of its project.

    The options unpin, list the pins, or show, accept and drop agents' proposals. --list and
    --pending cover all projects unless -r or --global is given. An agent's pin or unpin is only
    proposed, and waits for you.
    """
    is_name_wrong = not pending and listing == (name is not None)
    if is_name_wrong or listing + remove + pending + accept + drop > 1 or (is_global and project):
        raise UsageError(
            "Give ID or PATH, alone or with --remove, --accept or --drop; or --list; or --pending."
        )
    config = settings.load()
    with Store() as store:
        if name is None or pending:
            scope = (
                Scope(kb.NO_PROJECT) if is_global else options.build_scope(store, config, project)
            )
            if not pending:
                _print_pinned(store, scope, as_json)
                return
            if project is None and not is_global and not invoker.detect_agent():
                scope = Scope()  # as `status` counts them: with those of isolated projects
            pin_proposals.print_pending(store, scope, name, as_json)
        elif accept:
            pin_proposals.accept(store, config, name, yes, as_json)
        elif drop:
            pin_proposals.drop(store, name, as_json)
        else:
            target = _find_target(store, config, name, project, is_global)
            _set_pin(store, target, not remove, as_json)


def _find_target(
    store: Store, config: Config, name: str, project: str | None, is_global: bool
) -> Target:
    """Return the entry or session that `name` means: a path, an id or `last`. Raise if there is
    none.

    A path is looked up in `project` (None means this folder's) and then among the global entries,
    or with `is_global` only there.
    """
    project_id = None
    if not is_global:
        project_id = options.find_project_id(store, config, project) or kb.NO_PROJECT
    scope = options.get_readable_scope(store, config)
    if name.lower() == "last":
        scope = replace(scope, project=project_id)
    if target := lookup.find_entry_or_session(store, name, [project_id, None], scope):
        return target
    raise RecallettaError(
        f"{name!r} names no one entry or session.",
        fix="recalletta kb list, or recalletta history list",
    )


def _set_pin(store: Store, target: Target, pinned: bool, as_json: bool) -> None:
    """Pin or unpin an entry or session, or only propose that for an agent, and print the result.

    Unpinning what has no pin raises RecallettaError.
    """
    label = kb_pin_proposals.format_target(target)
    action: Action = "pin" if pinned else "unpin"
    if not pinned and not changes.alters_pinned(store, target, action):
        raise RecallettaError(f"There is no pin on {label}.", fix="recalletta pin --list")
    author = pin_proposals.identify_author(store, target, action)
    names = projects.names_by_id(store)
    target_json = _target_json(target, names)
    if proposal := pins.set_pin(store, target, pinned, author):
        pin_proposals.print_proposed(as_json, target_json | {"pinned": not pinned}, proposal)
        return
    if not pinned:
        line = f"Unpinned {label}."
    elif target.project:
        line = f"Pinned {label}: it is in every start context of {names[target.project]}."
    else:
        line = f"Pinned {label}: it is in every start context."
    output.print_result(as_json, target_json | {"pinned": pinned}, line)


def format_row(target: Target, names: dict[str, str], proposal_ids: list[str]) -> tuple[str, ...]:
    """Return the table row for an entry or session: id, path or kind, remarks and title.

    `names` maps project ids to names. Any `proposal_ids` add the remark that a change waits.
    """
    remarks = [names[target.project] if target.project else "global"]
    if proposal_ids:
        remarks.append("a change waits")
    if isinstance(target, Session):
        label = output.format_owned(target.owner, f"{target.agent} session")
    else:
        label = target.path
        if target.owner:
            remarks.append(f"{target.owner}'s")
        if target.pinned:
            remarks.append("pinned")
        if target.version.author == "agent":
            remarks.append("by an agent")
        if target.concurrent:
            remarks.append("has a concurrent version")
    return target.id[:SHORT_ID_LENGTH], label, ", ".join(remarks), one_line(target.title, 60)


def _target_json(target: Target, names: dict[str, str]) -> Json:
    """Return an entry or a session as JSON, with a `type` that tells them apart.

    A session is always reported as pinned. `names` maps project ids to names.
    """
    if isinstance(target, EntryRow):
        return {"type": "kb"} | target.json(names)
    return {"type": "session", "pinned": True} | session_json(target, names[target.project])


def _print_pinned(store: Store, scope: Scope, as_json: bool) -> None:
    """Print a scope's pinned entries and sessions."""
    pinned = pins.list_pinned(store, scope)
    names = projects.names_by_id(store)
    if as_json:
        output.print_json([_target_json(target, names) for target in pinned])
    elif not pinned:
        output.print_stderr("Nothing is pinned.")
    else:
        rows = [
            format_row(target, names, kb_pin_proposals.list_ids(store, target)) for target in pinned
        ]
        output.print_table(rows, ("yellow", "bold", "dim"))
