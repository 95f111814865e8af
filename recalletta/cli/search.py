"""`recalletta search` and `history search`."""

import os
from dataclasses import replace
from pathlib import PurePath
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files
from recalletta.actions import search as actions_search
from recalletta.cli import options, output, search_results
from recalletta.cli.open_store import current_index, opened
from recalletta.cli.options import AgentName, AsJson, Limit, ProjectName, When
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Json
from recalletta.search import engine, query_parser
from recalletta.store import erasure, projects, redaction, sessions
from recalletta.store.database import Store
from recalletta.text import head_and_tail, storable

_REMOTE_LIMIT = 100
_WORDS = "title", "snippet", "project", "cwd", "branch"  # of a hit
_TYPES = {"messages": "messages", "sessions": "messages", "kb": "kb", "rules": "rules"}

Query = Annotated[list[str] | None, typer.Argument(help="Plain words; there is no syntax.")]
File = Annotated[
    str | None,
    typer.Option("--file", help="Only sessions that read or edited this file or folder."),
]
Remote = Annotated[bool, typer.Option("--remote", help="Ask the service.")]

app = typer.Typer()


@app.command()
def search(
    query: Query = None,
    limit: Limit = 10,
    project: ProjectName = None,
    agent: AgentName = None,
    when: When = None,
    file: File = None,
    types: Annotated[
        list[str] | None,
        typer.Option(
            "-t", "--type", metavar="TYPE", help="messages, kb or rules. Else the first two."
        ),
    ] = None,
    remote: Remote = False,
    as_json: AsJson = False,
) -> None:
    """Search sessions and the knowledge base, best first."""
    config, words, wanted = settings.load(), storable(" ".join(query or ())), _types(types)
    if not (query or file):
        raise UsageError("There is nothing to search for.", fix="give some words, or --file")
    if remote and file:
        raise UsageError("The service cannot search by file.", fix="leave out --remote or --file")
    if "messages" not in wanted and (remote or file or agent):
        raise UsageError("--remote, --file and --agent find only sessions.", fix="leave out -t")
    with opened() as store:
        if remote:
            shown = _remote_hits(store, config, words, limit, project, agent, when)
        else:
            scope = options.scope(store, config, project, agent, when)
            scope, found = replace(scope, file=file and _stored_name(config, file)), []
            if not query:
                latest = sessions.newest(store, scope, limit, "updated_at")
                found = [engine.Hit(session, 0.0, f"Worked on {scope.file}") for session in latest]
            elif "messages" in wanted:
                found = engine.search(
                    store, current_index(store), words, scope, limit, config=config
                )
            merged = actions_search.search(store, words, scope, limit, found, wanted)
            names = projects.names(store)  # only now: a hit's project may have just been made
            shown = [actions_search.json(hit, names) for hit in merged]
    search_results.show(shown, words, as_json)


def _types(given: list[str] | None) -> set[str]:
    names = [name.strip().lower() for part in given or ["messages,kb"] for name in part.split(",")]
    if unknown := [name for name in names if name not in _TYPES]:
        raise UsageError(f"{unknown[0]!r} is not a type.", fix="use messages, kb or rules")
    return {_TYPES[name] for name in names}


def _stored_name(config: Config, spelling: str) -> str:
    """A path as sessions have it: from the project's root. A name that is not here stays as it is."""
    name, path = os.path.normpath(spelling), files.canonical(spelling)
    if os.path.lexists(path) or os.path.isabs(name) or name.startswith(os.pardir):
        where = projects.place(config, os.path.dirname(path))
        root = where.root if where.checkout else projects.place(config, options.cwd()).root
        if path == root:
            raise UsageError(f"{spelling!r} is a whole project.", fix="use -r instead of --file")
        name = os.path.relpath(path, root) if files.is_within(path, root) else path
    return storable(PurePath(name).as_posix())


def _remote_hits(
    store: Store,
    config: Config,
    query: str,
    limit: int,
    project: str | None,
    agent: str | None,
    when: str | None,
) -> list[Json]:
    from recalletta.sync import account, shares

    scope = options.scope(store, config, None, agent, when)
    if project is not None:
        try:
            project = options.named_project(store, config, project).id
        except RecallettaError as error:  # the service may know it from another machine
            output.note(f"On this machine, {error} The service is asked for that name.")
            project = storable(project)
    since, until = scope.when or (None, None)
    request = {
        "query": head_and_tail(query, query_parser.MAX_CHARACTERS),
        "limit": min(limit, _REMOTE_LIMIT),
        "project": project,
        "agent": scope.agent,
        "since": since,
        "until": until,
        "exclude_projects": options.hidden_projects(store, config) if project else scope.hidden,
    }
    with account.connect(store) as service:
        found = service.search(request)
        if any(_is_forgotten(store, hit) for hit in found):  # others take their places
            found = service.search(request | {"limit": _REMOTE_LIMIT})
    found = shares.accepted_hits(store, found)
    redact = redaction.current(store, config).text  # the user's scrubs do not reach a teammate's
    return [
        hit
        | {name: redact(hit[name]) for name in _WORDS if isinstance(hit.get(name), str)}
        | {"id": _id_here(store, hit)}
        for hit in found
        if not (_is_forgotten(store, hit) or hit.get("id") in scope.without)
    ][:limit]


def _id_here(store: Store, hit: Json) -> str:
    """A teammate's id may name another session here."""
    from recalletta.store import sharing

    owner, session = hit.get("owner"), str(hit.get("id"))
    return sharing.local_id(store, owner, session) if owner else session


def _is_forgotten(store: Store, hit: Json) -> bool:
    """The service keeps a teammate's session, and the user's own while its deletion is queued."""
    from recalletta.store import sharing

    owner, session = hit.get("owner"), str(hit.get("id"))
    if owner:
        return sharing.is_forgotten(store, owner, session)
    return erasure.is_erased(store, session)
