"""Options that several commands share, and what they mean."""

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


def agent_names() -> list[str]:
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
    str | None, typer.Option("--agent", help="Only this agent.", autocompletion=agent_names)
]
When = Annotated[
    str | None,
    typer.Option("--when", help="A day or period: 2026-03-14, March, 'last week', 7d or FROM..TO."),
]


def cwd() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise RecallettaError("This folder has been deleted.", fix="change to another") from None


def scope(
    store: Store,
    config: Config,
    project: str | None,
    agent: str | None = None,
    when: str | None = None,
) -> Scope:
    if agent is not None:
        from recalletta import agents

        agent = sessions.stored_agent(store, agent) or agents.named(agent).name
    span = times.parse_span(when) if when is not None else None
    chosen = named_project(store, config, project) if project is not None else None
    current = None
    if not chosen and projects.select(store, "isolated"):
        current = projects.at(store, projects.place(config, cwd()))
    usual, allowed = projects.scope(store, chosen, current), readable(store, config)
    hidden = tuple({*usual.hidden, *allowed.hidden})
    return replace(allowed, project=usual.project, hidden=hidden, agent=agent, when=span)


def readable(store: Store, config: Config) -> Scope:
    """All that this command may print, which for the user is everything."""
    from recalletta.cli import viewer

    return viewer.readable(store, config)


def hidden_projects(store: Store, config: Config) -> tuple[str, ...]:
    from recalletta.cli import viewer

    return viewer.visible(store, config).hidden


def named_project(store: Store, config: Config, spelling: str) -> Project:
    """The project that `-r` names. An agent cannot name one that is hidden from it."""
    return projects.find(store, config, spelling, hidden_projects(store, config))


def any_project(store: Store, config: Config, spelling: str) -> Project:
    """`named_project`, hidden ones too, for a command that prints none of a project's text."""
    try:
        return projects.find(store, config, spelling)
    except RecallettaError:  # whose words would list the hidden ones
        return named_project(store, config, spelling)


def taken_project(store: Store, config: Config, spelling: str | None) -> Project:
    """The named project, or this folder's. A folder becomes one before its first session."""
    if spelling is None or files.is_folder(spelling):
        folder = spelling or cwd()
        _folder_project(store, config, folder)
        return projects.register(store, projects.place(config, folder))
    return named_project(store, config, spelling)


def known_project(store: Store, config: Config, spelling: str | None) -> str | None:
    """The id of `taken_project`, for a command that only looks. None for a folder that has none."""
    readable(store, config)
    if spelling is None or files.is_folder(spelling):
        found = _folder_project(store, config, spelling or cwd())
        return found.id if found else None
    return named_project(store, config, spelling).id


def _folder_project(store: Store, config: Config, folder: str) -> Project | None:
    found = projects.at(store, projects.place(config, folder))
    if found and found.id in hidden_projects(store, config):
        raise RecallettaError(
            "This folder's memory is private, and only for the user and the sessions that work in it."
        )
    return found
