"""Where each agent has our MCP server, so that a hook can tell without reading its settings."""

from collections.abc import Iterable

from recalletta import files, git
from recalletta.store import meta
from recalletta.store.database import Store

Registration = tuple[str, str]  # an agent, and a project's folder or "" for everywhere

_REGISTRATIONS = meta.Key[list[Registration] | None]("mcp_registrations", None)


def save(store: Store, registrations: Iterable[Registration]) -> None:
    """Replace all that are known."""
    if (wanted := sorted(set(registrations))) != _load(store):
        _REGISTRATIONS.set(store, wanted or None)


def add(store: Store, agent: str, folder: str) -> None:
    """Note that an agent has started the server in a folder."""
    if not covers(store, agent, folder):
        with store.if_writable(), store.transaction():
            save(store, [*_load(store), (agent, files.canonical(folder))])


def covers(store: Store, agent: str, folder: str) -> bool:
    """Whether the agent has our tools when it works in this folder."""
    projects = [project for name, project in _load(store) if name == agent]
    if not projects or "" in projects:
        return bool(projects)
    checkout = git.locate(folder := files.canonical(folder))
    places = [folder, checkout.main] if checkout else [folder]
    return any(files.is_within(place, project) for place in places for project in projects)


def _load(store: Store) -> list[Registration]:
    return [(agent, project) for agent, project in _REGISTRATIONS.get(store) or []]
