"""`recalletta search`."""

import os
from dataclasses import replace
from pathlib import PurePath
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta import files
from recalletta.actions.search import (
    hit_json,
    list_sessions_of_file,
    search_commands,
    search_memory,
)
from recalletta.cli import invoker, options, output, search_results
from recalletta.cli.open_store import open_current_index, open_current_store
from recalletta.cli.options import AgentName, AsJson, Limit, ProjectName, When
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.kb.agent_notes import Reader
from recalletta.model import Json
from recalletta.search.engine import SessionHit
from recalletta.search.index import Index
from recalletta.search.quotes import format_quotes
from recalletta.store import projects
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import to_storable

_TYPES = {
    "messages": "messages",
    "sessions": "messages",
    "kb": "kb",
    "rules": "rules",
    "commands": "commands",
}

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
            "-t",
            "--type",
            metavar="TYPE",
            help="messages, kb, rules or commands. Else the first two.",
        ),
    ] = None,
    remote: Remote = False,
    as_json: AsJson = False,
) -> None:
    """Search sessions and the knowledge base, of all projects unless -r names one, best first.

    Other folders' isolated projects are left out unless named. `-t commands` finds the commands that
    work in this folder's project, and needs no query.
    """
    config = settings.load()
    words = to_storable(" ".join(query or ()))
    wanted = _parse_types(types)
    if not (query or file or wanted == {"commands"}):
        raise UsageError("There is nothing to search for.", fix="give some words, or --file")
    if remote and file:
        raise UsageError("The service cannot search by file.", fix="leave out --remote or --file")
    if "messages" not in wanted and (remote or ((file or agent) and "commands" not in wanted)):
        raise UsageError("--remote, --file and --agent find only sessions.", fix="leave out -t")
    quoted = {}
    if caller := invoker.detect_agent():
        from recalletta.actions import withdrawn_hits  # slow to load
    with open_current_store() as store:
        if remote:
            hits_json = _search_remote(store, config, words, limit, project, agent, when)
            if caller:
                hits_json = [withdrawn_hits.cut_remote(store, hit) for hit in hits_json]
        else:
            scope = options.build_scope(store, config, project, agent, when)
            scope = replace(scope, file=file and _parse_file(config, file))
            if query:
                index = open_current_index(store) if "messages" in wanted else Index()
                reader = Reader(caller, os.curdir)
                hits = search_memory(
                    store, config, index, words, scope, limit, wanted, reader=reader
                )
            else:
                hits = list_sessions_of_file(store, scope, limit) if "messages" in wanted else []
            if caller:
                hits = [withdrawn_hits.cut_local(store, hit) for hit in hits]
            names = projects.names_by_id(store)  # only now: a hit's project may have just been made
            hits_json = [hit_json(hit, names) for hit in hits]
            if "commands" in wanted:
                room = max(1, limit // 2, limit - len(hits))
                commands = search_commands(
                    store, words, _narrow_to_here(store, config, scope), room
                )
                hits_json = [*commands, *hits_json][:limit]
            found = (hit for hit in hits if isinstance(hit, SessionHit))
            quoted = {h.session.id: list(format_quotes(h.session, h.quotes)) for h in found}
    search_results.print_hits(hits_json, words, as_json, quoted)


def _narrow_to_here(store: Store, config: Config, scope: Scope) -> Scope:
    """Return the scope limited to this folder's project, if there is one and `-r` named none.

    Another project's way to run its tests is no answer here.
    """
    return replace(scope, project=scope.project or options.find_project_id(store, config, None))


def _parse_types(arguments: list[str] | None) -> set[str]:
    """Return the types that the `--type` options name, or without any "messages" and "kb".

    An option may list several with commas, and "sessions" means "messages". An unknown type raises
    UsageError.
    """
    parts = arguments or ["messages,kb"]
    names = [name.strip().lower() for part in parts for name in part.split(",")]
    if unknown := [name for name in names if name not in _TYPES]:
        raise UsageError(
            f"{unknown[0]!r} is not a type.", fix="use messages, kb, rules or commands"
        )
    return {_TYPES[name] for name in names}


def _parse_file(config: Config, argument: str) -> str:
    """Return the `--file` argument as sessions store paths: relative to the project's root.

    A path outside the project becomes absolute, and a relative name that does not exist here stays
    as it is. The root itself raises UsageError.
    """
    name = os.path.normpath(argument)
    path = files.canonical(argument)
    if os.path.lexists(path) or os.path.isabs(name) or name.startswith(os.pardir):
        place = projects.inspect_folder(config, os.path.dirname(path))
        root = (
            place.root
            if place.checkout
            else projects.inspect_folder(config, options.get_cwd()).root
        )
        if path == root:
            raise UsageError(f"{argument!r} is a whole project.", fix="use -r instead of --file")
        name = os.path.relpath(path, root) if files.is_within(path, root) else path
    return to_storable(PurePath(name).as_posix())


def _search_remote(
    store: Store,
    config: Config,
    query: str,
    limit: int,
    project: str | None,
    agent: str | None,
    when: str | None,
) -> list[Json]:
    """Return the service's hits for a query, as JSON, within `-r`, `--agent` and `--when`.

    A project that this machine does not know is sent by its name, with a remark on stderr.
    """
    from recalletta.actions.remote_search import search_service

    scope = options.build_scope(store, config, None, agent, when)
    if project is not None:
        try:
            project = options.find_visible_project(store, config, project).id
        except RecallettaError as error:  # the service may know it from another machine
            output.print_stderr(f"On this machine, {error} The service is asked for that name.")
            project = to_storable(project)
    hidden = options.list_hidden_projects(store, config) if project else scope.hidden_projects
    return search_service(
        store, config, query, replace(scope, project=project, hidden_projects=hidden), limit
    )
