"""The options that several commands share, and how they resolve to projects and session filters."""

import os
from dataclasses import replace
from typing import Annotated

import typer

from recalletta import files, times
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import Project
from recalletta.store import projects, sessions
from recalletta.store.database import Store
from recalletta.store.sessions import Scope


def list_agent_names() -> list[str]:
    """Return the names of all supported agents, for shell completion."""
    from recalletta.agents import AGENTS

    return list(AGENTS)


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Limit = Annotated[
    int, typer.Option("-n", "--limit", min=1, max=1_000_000, help="How many at most.")
]
ProjectName = Annotated[
    str | None, typer.Option("-r", "--project", help="A project: owner/repo, its name or a folder.")
]
AgentName = Annotated[
    str | None, typer.Option("--agent", help="Only this agent.", autocompletion=list_agent_names)
]
When = Annotated[
    str | None,
    typer.Option("--when", help="A day or period: 2026-03-14, March, 'last week', 7d or FROM..TO."),
]


def get_cwd() -> str:
    """Return the working folder, or raise RecallettaError if it has been deleted."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise RecallettaError("This folder has been deleted.", fix="change to another") from None


def build_scope(
    store: Store,
    config: Config,
    project: str | None,
    agent: str | None = None,
    when: str | None = None,
) -> Scope:
    """Return the session filter for `-r`, `--agent` and `--when`, limited to what the caller may
    read.

    Without `project` it covers all projects but the isolated ones of other folders. Raise for an
    unknown project, agent or period, and for an agent that works where memory is off.
    """
    if agent is not None:
        from recalletta import agents

        agent = sessions.find_agent_name(store, agent) or agents.get_agent(agent).name
    span = times.parse_span(when) if when is not None else None
    chosen = find_visible_project(store, config, project) if project is not None else None
    current = None
    if not chosen and projects.has_isolated(store):
        current = projects.find_for_folder(store, projects.inspect_folder(config, get_cwd()))
    usual = projects.make_scope(store, chosen, current)
    allowed = get_readable_scope(store, config)
    hidden = tuple({*usual.hidden_projects, *allowed.hidden_projects})
    return replace(allowed, project=usual.project, hidden_projects=hidden, agent=agent, when=span)


def get_readable_scope(store: Store, config: Config) -> Scope:
    """Return the filter for the stored text that the caller may read. The user may read everything.

    For an agent, raise RecallettaError where memory is off, and otherwise print a notice on stderr
    that marks the output as recalletta's own.
    """
    from recalletta.cli import viewer

    return viewer.require_readable_scope(store, config)


def list_hidden_projects(store: Store, config: Config) -> tuple[str, ...]:
    """Return the ids of the projects that are hidden from the calling agent; none for the user."""
    from recalletta.cli import viewer

    return viewer.get_visible_scope(store, config).hidden_projects


def find_visible_project(store: Store, config: Config, name: str) -> Project:
    """Return the project that `-r` names. Raise if there is none, or it is hidden from the caller."""
    return projects.resolve(store, config, name, list_hidden_projects(store, config))


def find_any_project(store: Store, config: Config, name: str) -> Project:
    """Return the named project even if it is hidden, for a command that prints none of its text."""
    try:
        return projects.resolve(store, config, name)
    except RecallettaError:  # its message may list hidden projects, so fail again without them
        return find_visible_project(store, config, name)


def find_or_register_project(store: Store, config: Config, name: str | None) -> Project:
    """Return the project that `name` (a name or a folder) means, or with None this folder's.

    A folder without a project is registered as one. Raise for an unknown name, or a project that is
    hidden from the calling agent.
    """
    if name is None or files.is_folder(name):
        folder = name or get_cwd()
        _find_folder_project(store, config, folder)
        return projects.register_folder(store, projects.inspect_folder(config, folder))
    return find_visible_project(store, config, name)


def find_project_id(store: Store, config: Config, name: str | None) -> str | None:
    """Return the id of the project that `name` (a name or a folder) means, or with None this
    folder's.

    A folder without a project gives None, and is not registered. Raise for an unknown name, a
    project that is hidden from the calling agent, or an agent that works where memory is off.
    """
    get_readable_scope(store, config)
    if name is None or files.is_folder(name):
        found = _find_folder_project(store, config, name or get_cwd())
        return found.id if found else None
    return find_visible_project(store, config, name).id


def _find_folder_project(store: Store, config: Config, folder: str) -> Project | None:
    """Return a folder's project, or None. Raise if that project is hidden from the calling agent."""
    found = projects.find_for_folder(store, projects.inspect_folder(config, folder))
    if found and found.id in list_hidden_projects(store, config):
        raise RecallettaError(
            "This folder's memory is private, and only for the user and the sessions that work in it."
        )
    return found
