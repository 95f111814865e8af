"""Where opencode keeps its plugins and MCP servers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from recalletta.agents.opencode import find_home
from recalletta.agents.settings import (
    SERVER_NAME,
    InstalledHook,
    Obstacle,
    Plugin,
    Profile,
    SettingPath,
    SettingReader,
    Settings,
)
from recalletta.model import Json


class OpencodeProfile(Profile):
    """opencode's settings: a plugin stands in for hooks, and servers go in `opencode.json(c)`."""

    def __init__(self, home: Path, project: Path | None) -> None:
        """Locate our plugin and MCP server entry: in the project's `.opencode`, or with no project
        in `home`.

        The entry goes in `opencode.jsonc` if that file exists, else in `opencode.json`.
        """
        super().__init__(home, project)
        folder = project / ".opencode" if project else home
        self.hooks = Plugin(folder / "plugins" / f"{SERVER_NAME}.js", __package__)
        plain, commented = (
            SettingPath(folder / name, "jsonc-commas", ("mcp", SERVER_NAME))
            for name in ("opencode.json", "opencode.jsonc")
        )
        self.server = commented if commented.path.is_file() else plain
        self.other_servers = (plain, commented)  # it reads both

    def build_server_entry(self, command: Sequence[str]) -> Json:
        """Return a local server's entry in opencode's shape, where the command is one list."""
        return {"type": "local", "command": list(command)}

    def parse_server_entry(self, entry: Json) -> Json:
        """Convert an opencode server entry to `command`, `args` and `env`; empty if it has no command."""
        command = entry.get("command")
        if not (command and isinstance(command, list)):
            return {}
        return {"command": command[0], "args": command[1:], "env": entry.get("environment", {})}

    def find_obstacles(
        self, read: SettingReader, folder: Path, ours: Sequence[InstalledHook]
    ) -> Iterator[Obstacle]:
        """Yield an obstacle for each settings file in which our MCP server is turned off."""
        for place in self.other_servers:
            if read(place.at("enabled")) is False:
                fix = f"remove `enabled` from its entry in {place.path}"
                yield Obstacle("Our MCP server is turned off in opencode.", fix)


class OpencodeSettings(Settings):
    """Finds the settings of opencode."""

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        """Return opencode's only profile, for the user or the project."""
        return [OpencodeProfile(find_home(environment), project)]


SETTINGS = OpencodeSettings()
