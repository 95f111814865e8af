"""Records where each agent has our MCP server, so that a hook need not read the agent's settings."""

from collections.abc import Iterable

from recalletta import files, git
from recalletta.store import meta
from recalletta.store.database import Store

Registration = tuple[str, str]  # an agent, and a project's folder or "" for everywhere

_REGISTRATIONS = meta.Key[list[Registration] | None]("mcp_registrations", None)


def save(store: Store, registrations: Iterable[Registration]) -> None:
    """Replace the record of where agents have our MCP server with these (agent, folder) pairs."""
    if (wanted := sorted(set(registrations))) != _load(store):
        _REGISTRATIONS.set(store, wanted or None)


def add(store: Store, agent: str, folder: str) -> None:
    """Record that an agent has started our MCP server in a folder, unless a recorded registration
    covers it or the store is busy.
    """
    if not is_registered(store, agent, folder):
        with store.optional_write(), store.transaction():
            save(store, [*_load(store), (agent, files.canonical(folder))])


def is_registered(store: Store, agent: str, folder: str) -> bool:
    """Return whether our MCP server is recorded for the agent everywhere, or for a folder that
    contains this one or its main checkout.
    """
    projects = [project for name, project in _load(store) if name == agent]
    if not projects or "" in projects:
        return bool(projects)
    checkout = git.find_checkout(folder := files.canonical(folder))
    places = [folder, checkout.main] if checkout else [folder]
    return any(files.is_within(place, project) for place in places for project in projects)


def _load(store: Store) -> list[Registration]:
    """Return the recorded (agent, folder) pairs for our MCP server. A folder of "" means
    everywhere.
    """
    return [(agent, project) for agent, project in _REGISTRATIONS.get(store) or []]
