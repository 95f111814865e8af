"""Where Antigravity keeps its hooks and MCP servers, inside Gemini CLI's folder."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from recalletta.agents.antigravity import find_home
from recalletta.agents.settings import (
    SERVER_NAME,
    InstalledHook,
    Obstacle,
    Profile,
    SettingPath,
    SettingReader,
    Settings,
    TableSetting,
)

_FILES = ("hooks.json", "mcp_config.json")


def is_used_by_antigravity(folder: Path) -> bool:
    """Return whether Antigravity has files in this `.gemini` folder."""
    return any(folder.glob("antigravity*")) or any((folder / "config" / f).exists() for f in _FILES)


class AntigravityProfile(Profile):
    """Antigravity's settings: our hooks are one named group in `hooks.json`."""

    groups_hooks = False

    def __init__(self, home: Path, project: Path | None) -> None:
        """Locate `hooks.json` and `mcp_config.json`: in the project's `.agents`, or with no project
        in `home`.

        Our hooks need `enabled` in their group. The profile has no folder for the user's skills.
        """
        super().__init__(home, project)
        hooks, servers = ((project / ".agents" if project else home) / name for name in _FILES)
        self.hooks = self._group = SettingPath(hooks, "json", (SERVER_NAME,))
        self.switch = TableSetting(self._group, {"enabled": True})
        self.server = SettingPath(servers, "json", ("mcpServers", SERVER_NAME))
        self.skills = None  # it reads `.agents/skills` only in a workspace

    def is_present(self) -> bool:
        """Return whether Antigravity has files in the `.gemini` folder."""
        return is_used_by_antigravity(self.home.parent)

    def find_obstacles(
        self, read: SettingReader, folder: Path, ours: Sequence[InstalledHook]
    ) -> Iterator[Obstacle]:
        """Yield an obstacle if the user has turned off our group of hooks. `folder` and `ours` are
        ignored.
        """
        if read(self._group.at("enabled")) is False:
            fix = f"set {SERVER_NAME}.enabled to true in {self._group.path}"
            yield Obstacle("Our hooks are turned off in Antigravity.", fix)


class AntigravitySettings(Settings):
    """Finds the settings of Antigravity."""

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        """Return Antigravity's only profile: the project's, or with None the user's. `environment`
        is ignored.
        """
        return [AntigravityProfile(find_home(), project)]


SETTINGS = AntigravitySettings()
