"""Where Claude Code keeps its hooks, MCP servers and permissions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from recalletta.agents.claude import Claude, find_homes
from recalletta.agents.content import text_parts
from recalletta.agents.settings import (
    SERVER_NAME,
    InstalledHook,
    ListSetting,
    Obstacle,
    Profile,
    SettingPath,
    SettingReader,
    Settings,
    find_main_checkout,
)


class ClaudeProfile(Profile):
    """One Claude Code profile: hooks go in `settings.json`, and servers in `.claude.json`."""

    groups_command = True  # Cursor runs these hooks too
    waiter_members: ClassVar = {"asyncRewake": True}
    server_members: ClassVar = {"type": "stdio"}

    def __init__(self, home: Path, project: Path | None, is_default: bool) -> None:
        """Locate the hooks, MCP server entry and skills of the profile in `home`, writing nothing.

        With a project, these are its uncommitted settings: `settings.local.json` of the main
        checkout, and its entry in `.claude.json`. `is_default` says that `.claude.json` lies beside
        `home`, not in it.
        """
        super().__init__(home, project)
        state = self._state = SettingPath(_find_state_file(home, is_default), "json")
        self._user = self._settings = SettingPath(home / "settings.json", "json")
        if project:  # the personal places; settings.json and .mcp.json there get committed
            if (project / ".git").exists():  # else it is a folder with settings of its own
                project = find_main_checkout(project)
            self._settings = SettingPath(project / ".claude" / "settings.local.json", "json")
            state = state.at("projects", project.as_posix())
        self.hooks = self._settings.at("hooks")
        self.server = state.at("mcpServers", SERVER_NAME)
        self.skills = home / "skills"

    def list_server_tables(self, folder: Path) -> list[SettingPath]:
        """Return our scope's table of MCP servers and, for a project, those of `.mcp.json` in and
        above `folder`.
        """
        shared = [above / ".mcp.json" for above in (folder, *folder.parents) if self.project]
        return super().list_server_tables(folder) + [
            SettingPath(f, "json", ("mcpServers",)) for f in shared
        ]

    def build_tool_permissions(self, tools: Sequence[str]) -> list[ListSetting]:
        """Return the `permissions.allow` entries for these MCP tools of ours."""
        names = [f"mcp__{SERVER_NAME}__{tool}" for tool in tools]
        return [ListSetting(self._settings.at("permissions", "allow"), names)]

    def find_obstacles(
        self, read: SettingReader, folder: Path, ours: Sequence[InstalledHook]
    ) -> Iterator[Obstacle]:
        """Yield an obstacle if our MCP server is turned off for `folder`, or all hooks are."""
        off = self._state.at(
            "projects", find_main_checkout(folder).as_posix(), "disabledMcpServers"
        )
        if SERVER_NAME in text_parts(read(off)):
            problem = f"Our MCP server is turned off in Claude Code for {folder}."
            yield Obstacle(problem, "turn it on with /mcp", is_folder_specific=True)
        local = (folder / ".claude" / name for name in ("settings.local.json", "settings.json"))
        for file in (
            *(SettingPath(path, "json") for path in local),
            self._user,
        ):  # the first one wins
            if (is_off := read(file.at("disableAllHooks"))) is not None:
                if is_off:
                    fix = f"remove disableAllHooks from {file.path}"
                    yield Obstacle("All of Claude Code's hooks are turned off.", fix)
                return


def _find_state_file(home: Path, is_default: bool) -> Path:
    """Return the path of a profile's `.claude.json`: beside `home` if `is_default`, else inside it.

    A non-empty `.config.json` in `home`, left by an early version, is returned instead.
    """
    with suppress(OSError):
        if (early := home / ".config.json").is_file() and early.stat().st_size:
            return early
    return (home.parent if is_default else home) / ".claude.json"


class ClaudeSettings(Settings):
    """Finds the settings of Claude Code."""

    hooks_follow_server = True

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        """Return a profile for each Claude Code folder, beginning with the one in use."""
        homes = find_homes(environment)
        default = Path.home() / ".claude"
        # Once the variable names a folder, even the default one, .claude.json lies inside it.
        named = homes[0] if environment.get(Claude.home_variable) else None
        return [ClaudeProfile(home, project, home == default and home != named) for home in homes]


SETTINGS = ClaudeSettings()
