"""Where Empryo keeps its hooks and MCP servers."""

from collections.abc import Mapping
from pathlib import Path

from recalletta.agents.empryo import find_home
from recalletta.agents.settings import Profile, SettingPath, Settings


class EmpryoProfile(Profile):
    """Empryo's settings, which exist only for the user. It also runs Claude Code's hooks."""

    lists_servers = True

    def __init__(self, home: Path) -> None:
        """Locate the user's `hooks.json` and `config.json` in `home`, and Claude Code's hooks,
        which it runs too.
        """
        super().__init__(home, None)
        self.hooks = SettingPath(home / "hooks.json", "json", ("hooks",))
        self.borrowed = SettingPath(Path.home() / ".claude" / "settings.json", "json", ("hooks",))
        self.server = SettingPath(home / "config.json", "json", ("mcpServers",))


class EmpryoSettings(Settings):
    """Finds the settings of Empryo."""

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        """Return the user's profile, or none for a project, since Empryo has no project settings."""
        return [] if project else [EmpryoProfile(find_home())]


SETTINGS = EmpryoSettings()
