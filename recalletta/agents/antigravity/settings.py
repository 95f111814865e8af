"""Antigravity's settings, which lie inside Gemini CLI's folder."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from recalletta.agents.antigravity import find_home
from recalletta.agents.settings import (
    SERVER,
    Hook,
    Obstacle,
    Place,
    Profile,
    Reader,
    Settings,
    Table,
)

_FILES = ("hooks.json", "mcp_config.json")


def is_used_by_antigravity(folder: Path) -> bool:
    """Whether Antigravity uses this `.gemini` folder."""
    return any(folder.glob("antigravity*")) or any((folder / "config" / f).exists() for f in _FILES)


class AntigravityProfile(Profile):
    groups_hooks = False

    def __init__(self, home: Path, project: Path | None) -> None:
        super().__init__(home, project)
        hooks, servers = ((project / ".agents" if project else home) / name for name in _FILES)
        self.hooks = self._group = Place(hooks, "json", (SERVER,))
        self.switch = Table(self._group, {"enabled": True})
        self.server = Place(servers, "json", ("mcpServers", SERVER))
        self.skills = None  # it reads `.agents/skills` only in a workspace

    def is_present(self) -> bool:
        return is_used_by_antigravity(self.home.parent)

    def obstacles(self, read: Reader, folder: Path, ours: Sequence[Hook]) -> Iterator[Obstacle]:
        if read(self._group.at("enabled")) is False:
            fix = f"set {SERVER}.enabled to true in {self._group.path}"
            yield Obstacle("Our hooks are turned off in Antigravity.", fix)


class AntigravitySettings(Settings):
    """Finds the settings of Antigravity."""

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        return [AntigravityProfile(find_home(), project)]


SETTINGS = AntigravitySettings()
