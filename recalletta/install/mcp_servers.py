"""Adds and removes our entry among the MCP servers of one profile."""

from recalletta.agents.base import Agent
from recalletta.agents.settings import SERVER_NAME, Profile, SettingPath, TableSetting
from recalletta.install import command_lines
from recalletta.install.edits import Edits
from recalletta.model import Json


def locate_server_setting(edits: Edits, profile: Profile) -> SettingPath:
    """Return the address of our server's entry, or else of the place where it belongs."""
    if not profile.lists_servers:
        return next(filter(edits.read, profile.other_servers), profile.server)
    listed = edits.read(profile.server)
    entries = listed if isinstance(listed, list) else []
    names = [entry.get("name") if isinstance(entry, dict) else None for entry in entries]
    return profile.server.at(names.index(SERVER_NAME) if SERVER_NAME in names else len(names))


def read_entry(edits: Edits, profile: Profile) -> Json | None:
    """Return the `command`, `args` and `env` of our server's entry, or None if there is no entry."""
    if not (entry := edits.read(locate_server_setting(edits, profile))):
        return None
    return profile.parse_server_entry(entry) if isinstance(entry, dict) else {}


def install(edits: Edits, agent: Agent, profile: Profile) -> bool:
    """Plan to add or update our server's entry. Return False, and leave it, if the user made their own."""
    if _is_users_own_entry(edits, profile):
        return False
    name = {"name": SERVER_NAME} if profile.lists_servers else {}
    entry = profile.build_server_entry(command_lines.server_command(agent.name))
    edits.add(TableSetting(locate_server_setting(edits, profile), name | entry))
    return True


def uninstall(edits: Edits, profile: Profile) -> None:
    """Plan to remove every entry of our server, stopping at one with our name that runs another
    program.
    """
    while not _is_users_own_entry(edits, profile):
        found = locate_server_setting(edits, profile)
        if edits.read(found) is None:
            break
        edits.remove_value(found)


def _is_users_own_entry(edits: Edits, profile: Profile) -> bool:
    """Return whether the entry with our name starts some other program than our MCP server."""
    found = locate_server_setting(edits, profile)
    entry = edits.open(found).get_container(found.keys, dict)
    program = profile.parse_server_entry(entry).get("command")
    return bool(entry) and not command_lines.is_program(program, command_lines.SERVER_PROGRAM)
