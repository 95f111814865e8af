"""Adds and removes our entry among the MCP servers of one profile."""

from recalletta.agents.base import Agent
from recalletta.agents.settings import SERVER, Place, Profile, Table
from recalletta.install import commands
from recalletta.install.edits import Edits
from recalletta.model import Json


def place(edits: Edits, profile: Profile) -> Place:
    """Return the address of our server's entry, or else of the place where it belongs."""
    if not profile.lists_servers:
        return next(filter(edits.read, profile.other_servers), profile.server)
    listed = edits.read(profile.server)
    entries = listed if isinstance(listed, list) else []
    names = [entry.get("name") if isinstance(entry, dict) else None for entry in entries]
    return profile.server.at(names.index(SERVER) if SERVER in names else len(names))


def launch(edits: Edits, profile: Profile) -> Json | None:
    """Return the `command`, `args` and `env` of our server's entry, or None if there is no entry."""
    if not (entry := edits.read(place(edits, profile))):
        return None
    return profile.launch(entry) if isinstance(entry, dict) else {}


def install(edits: Edits, agent: Agent, profile: Profile) -> bool:
    """Plan to add or update our server's entry. Return False, and leave it, if the user made their own."""
    if _is_users_own_entry(edits, profile):
        return False
    name = {"name": SERVER} if profile.lists_servers else {}
    entry = profile.server_entry(commands.server(agent.name))
    edits.add(Table(place(edits, profile), name | entry))
    return True


def uninstall(edits: Edits, profile: Profile) -> None:
    """Plan to remove every entry of our server, stopping at one that the user made themselves."""
    while not _is_users_own_entry(edits, profile):
        found = place(edits, profile)
        if edits.read(found) is None:
            break
        edits.drop(found)


def _is_users_own_entry(edits: Edits, profile: Profile) -> bool:
    """Return whether the entry with our name starts some other program than our MCP server."""
    found = place(edits, profile)
    entry = edits.open(found).expect(found.keys, dict)
    program = profile.launch(entry).get("command")
    return bool(entry) and not commands.is_program(program, commands.SERVER)
