"""Our entry among the MCP servers of one profile."""

from recalletta.agents.base import Agent
from recalletta.agents.settings import SERVER, Place, Profile, Table
from recalletta.install import commands
from recalletta.install.edits import Edits
from recalletta.model import Json


def place(edits: Edits, profile: Profile) -> Place:
    """Where the entry is, or else where it belongs."""
    if not profile.lists_servers:
        return next(filter(edits.read, profile.other_servers), profile.server)
    listed = edits.read(profile.server)
    entries = listed if isinstance(listed, list) else []
    names = [entry.get("name") if isinstance(entry, dict) else None for entry in entries]
    return profile.server.at(names.index(SERVER) if SERVER in names else len(names))


def launch(edits: Edits, profile: Profile) -> Json | None:
    """The `command`, `args` and `env` of the entry, if there is one."""
    if not (entry := edits.read(place(edits, profile))):
        return None
    return profile.launch(entry) if isinstance(entry, dict) else {}


def install(edits: Edits, agent: Agent, profile: Profile) -> bool:
    """Returns whether the entry is ours."""
    if _is_foreign(edits, profile):
        return False
    name = {"name": SERVER} if profile.lists_servers else {}
    entry = profile.server_entry(commands.server(agent.name))
    edits.add(Table(place(edits, profile), name | entry))
    return True


def uninstall(edits: Edits, profile: Profile) -> None:
    while (
        not _is_foreign(edits, profile) and edits.read(found := place(edits, profile)) is not None
    ):
        edits.drop(found)


def _is_foreign(edits: Edits, profile: Profile) -> bool:
    """Whether our name is on a server that the user starts in some way of their own."""
    found = place(edits, profile)
    entry = edits.open(found).expect(found.keys, dict)
    program = profile.launch(entry).get("command")
    return bool(entry) and not commands.is_program(program, commands.SERVER)
