"""Where Gemini CLI keeps its hooks, MCP servers, policies and trusted folders."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from recalletta import files
from recalletta.agents.antigravity.settings import is_used_by_antigravity
from recalletta.agents.content import as_object, text_parts
from recalletta.agents.gemini import find_home
from recalletta.agents.settings import (
    SERVER_NAME,
    InstalledHook,
    Obstacle,
    OwnFile,
    Profile,
    SettingPath,
    SettingReader,
    Settings,
)

_POLICY = """\
# Written by `recalletta init --trust`, and removed by `recalletta init --uninstall`.
[[rule]]
mcpName = "{server}"
toolName = {tools}
decision = "allow"
priority = 100
"""


class GeminiProfile(Profile):
    """Gemini CLI's settings: hooks and servers both go in `settings.json`."""

    timeout_unit = 1000

    def __init__(self, home: Path, project: Path | None, environment: Mapping[str, str]) -> None:
        """Locate the hooks and MCP server in `settings.json`: the project's, or with None the one
        in `home`.

        `environment` is kept to decide which folders Gemini trusts.
        """
        super().__init__(home, project)
        self._environment = environment
        self._user = SettingPath(home / "settings.json", "jsonc")
        self._settings = (
            SettingPath(project / ".gemini/settings.json", "jsonc") if project else self._user
        )
        self.hooks = self._settings.at("hooks")
        self.server = self._settings.at("mcpServers", SERVER_NAME)

    def is_present(self) -> bool:
        """Return whether Gemini's folder exists, and holds more than Antigravity's files."""
        is_used = any((self.home / name).exists() for name in ("settings.json", "tmp"))
        return super().is_present() and (is_used or not is_used_by_antigravity(self.home))

    def build_tool_permissions(self, tools: Sequence[str]) -> list[OwnFile]:
        """Return the policy file that allows these MCP tools of ours."""
        # `trust` on the server would allow every tool, and a project's policies are not read.
        policy = _POLICY.format(server=SERVER_NAME, tools=json.dumps(list(tools)))
        return [OwnFile(self.home / "policies" / f"{SERVER_NAME}.toml", policy)]

    def find_obstacles(
        self, read: SettingReader, folder: Path, ours: Sequence[InstalledHook]
    ) -> Iterator[Obstacle]:
        """Yield an obstacle for hooks or a server that are turned off, and for an untrusted folder."""
        for file in dict.fromkeys([self._user, self._settings]):
            if read(file.at("hooksConfig", "enabled")) is False:
                fix = f"remove hooksConfig.enabled from {file.path}"
                yield Obstacle("All of Gemini's hooks are turned off.", fix)
            disabled = read(file.at("hooksConfig", "disabled"))
            if isinstance(disabled, list) and any(h.handler["command"] in disabled for h in ours):
                fix = f"remove them from hooksConfig.disabled in {file.path}"
                yield Obstacle("Our hooks are turned off in Gemini.", fix)
            allowed, excluded = (
                text_parts(read(file.at("mcp", n))) for n in ("allowed", "excluded")
            )
            if SERVER_NAME in excluded or (allowed and SERVER_NAME not in allowed):
                fix = f"change mcp.allowed or mcp.excluded in {file.path}"
                yield Obstacle("Gemini's settings keep our MCP server out.", fix)
        switches = SettingPath(self.home / "mcp-server-enablement.json", "json")
        if read(switches.at(SERVER_NAME, "enabled")) is False:
            yield Obstacle(
                "Our MCP server is turned off in Gemini.", f"gemini mcp enable {SERVER_NAME}"
            )
        if not self._is_trusted(read, files.canonical(folder)):
            yield Obstacle(
                f"Gemini does not trust {folder}, so it runs no hooks or MCP servers there.",
                "start gemini there and trust the folder, or use /permissions",
                is_folder_specific=True,
            )

    def _is_trusted(self, read: SettingReader, folder: str) -> bool:
        """Return whether Gemini trusts a folder, by its environment, settings and `trustedFolders.json`."""
        if (forced := self._environment.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
            return forced == "true"
        if read(self._user.at("security", "folderTrust", "enabled")) is False:
            return True
        path = self._environment.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        rules = as_object(
            read(SettingPath(Path(path or self.home / "trustedFolders.json"), "jsonc"))
        )
        for rule in sorted(rules, key=len, reverse=True):
            covered = Path(rule).parent if rules[rule] == "TRUST_PARENT" else rule
            if files.is_within(folder, files.canonical(covered)):
                return rules[rule] in ("TRUST_FOLDER", "TRUST_PARENT")
        return False


class GeminiSettings(Settings):
    """Finds the settings of Gemini CLI."""

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        """Return Gemini's only profile, for the user or the project."""
        return [GeminiProfile(find_home(environment), project, environment)]


SETTINGS = GeminiSettings()
