"""Where pi keeps its extensions, MCP servers and trusted folders."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from recalletta import files
from recalletta.agents.pi import find_home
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


class PiProfile(Profile):
    """pi's settings: an extension stands in for hooks, and servers go in `mcp.json`."""

    server_members: ClassVar = {"exposure": "direct"}  # else the model is not told of the tools

    def __init__(self, home: Path, project: Path | None) -> None:
        """Locate our extension and the entry in `mcp.json`: in the project's `.pi`, or with no
        project in `home`.
        """
        super().__init__(home, project)
        folder = project / ".pi" if project else home
        self.hooks = Plugin(folder / "extensions" / f"{SERVER_NAME}.js", __package__)
        self.server = SettingPath(folder / "mcp.json", "json", ("mcpServers", SERVER_NAME))

    def find_obstacles(
        self, read: SettingReader, folder: Path, ours: Sequence[InstalledHook]
    ) -> Iterator[Obstacle]:
        """Yield an obstacle if our MCP server is turned off, or the project is not trusted."""
        if read(self.server.at("enabled")) is False:
            yield Obstacle("Our MCP server is turned off in pi.", "turn it on with /mcp")
        if self.project and not self._is_trusted(read, self.project):
            yield Obstacle(
                f"pi does not trust {self.project}, so it ignores the settings there.",
                "start pi there and use /trust",
            )

    def _is_trusted(self, read: SettingReader, project: Path) -> bool:
        """Return whether pi trusts a project, by the nearest decision in `trust.json` or its default."""
        saved = SettingPath(self.home / "trust.json", "json")
        for folder in files.folder_and_parents(files.canonical(project)):
            if isinstance(decision := read(saved.at(folder)), bool):
                return decision
        default = SettingPath(self.home / "settings.json", "json", ("defaultProjectTrust",))
        return bool(read(default) == "always")


class PiSettings(Settings):
    """Finds the settings of pi."""

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        """Return pi's only profile, for the user or the project."""
        return [PiProfile(find_home(environment), project)]


SETTINGS = PiSettings()
