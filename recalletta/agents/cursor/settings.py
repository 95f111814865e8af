"""Where Cursor keeps its hooks and MCP servers."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from recalletta.agents.cursor import find_home
from recalletta.agents.settings import SERVER_NAME, Profile, SettingPath, Settings, TableSetting


class CursorProfile(Profile):
    """Cursor's settings: hooks go in `hooks.json`, and servers in `mcp.json`."""

    groups_hooks = False
    groups_command = True
    handler_members: ClassVar = {}

    def __init__(self, home: Path, project: Path | None) -> None:
        """Locate `hooks.json` and `mcp.json`: in the project's `.cursor`, or with no project in
        `home`.

        The hooks need `"version": 1` in their file.
        """
        super().__init__(home, project)
        folder = project / ".cursor" if project else home
        file = SettingPath(folder / "hooks.json", "json")
        self.hooks = file.at("hooks")
        self.switch = TableSetting(file, {"version": 1})
        self.server = SettingPath(folder / "mcp.json", "json", ("mcpServers", SERVER_NAME))


class CursorSettings(Settings):
    """Finds the settings of Cursor."""

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        """Return Cursor's only profile: the project's, or with None the user's. `environment` is
        ignored.
        """
        return [CursorProfile(find_home(), project)]


SETTINGS = CursorSettings()
