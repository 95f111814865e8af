"""Where Codex keeps its hooks, MCP servers and approvals, and which versions have hooks."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from recalletta.agents.codex import Codex, find_home
from recalletta.agents.settings import (
    SERVER_NAME,
    InstalledHook,
    Obstacle,
    Profile,
    SettingPath,
    SettingReader,
    Settings,
    TableSetting,
    find_main_checkout,
)
from recalletta.config import Config

_HOOKS_ON_BY_DEFAULT = (0, 124, 0)
_VERSION_SECONDS = 10


class CodexProfile(Profile):
    """Codex's settings: hooks go in `hooks.json`, and everything else in `config.toml`."""

    how_to_approve = "start codex and approve them once with /hooks"

    def __init__(self, home: Path, project: Path | None) -> None:
        """Locate `hooks.json` and the entries in `config.toml`: in the project's `.codex`, or else
        in `home`.

        A worktree's hooks are those of its main checkout. Nothing is written.
        """
        super().__init__(home, project)
        folder = project / ".codex" if project else home
        self._user = SettingPath(home / "config.toml", "toml")
        self._settings = SettingPath(folder / "config.toml", "toml")
        shared = find_main_checkout(project) / ".codex" if project else home
        self.hooks = SettingPath(shared / "hooks.json", "json", ("hooks",))
        self.server = self._settings.at("mcp_servers", SERVER_NAME)
        self.notifier = self._settings.at("notify")
        self.switch = TableSetting(self._settings.at("features"), {"codex_hooks": True})

    def build_tool_permissions(self, tools: Sequence[str]) -> list[TableSetting]:
        """Return a table for each of these MCP tools of ours that approves it in advance."""
        return [
            TableSetting(self.server.at("tools", t), {"approval_mode": "approve"}) for t in tools
        ]

    def build_approval(self, hook: InstalledHook) -> TableSetting:
        """Return the setting in the user's `config.toml` that approves a hook, as Codex's `/hooks`
        writes it.

        It is a hash of the hook's definition, keyed by the hook's position.
        """
        event = re.sub(r"\B(?=[A-Z])", "_", hook.event).lower()
        identity = {"event_name": event, "hooks": [{"async": False, **hook.handler}]}
        if isinstance(hook.matcher, str):
            identity["matcher"] = hook.matcher
        text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        key = f"{self.hooks.path}:{event}:{hook.group}:{hook.index}"
        digest = sha256(text.encode(errors="replace")).hexdigest()
        return TableSetting(
            self._user.at("hooks", "state", key), {"trusted_hash": f"sha256:{digest}"}
        )

    def find_obstacles(
        self, read: SettingReader, folder: Path, ours: Sequence[InstalledHook]
    ) -> Iterator[Obstacle]:
        """Yield an obstacle for hooks or a server that are turned off, and for an untrusted project."""
        for file in dict.fromkeys([self._user, self._settings]):
            for name in ("hooks", "codex_hooks"):
                if read(file.at("features", name)) is False:
                    fix = f"remove features.{name} from {file.path}"
                    yield Obstacle("All of Codex's hooks are turned off.", fix)
        if any(read(self.build_approval(hook).place.at("enabled")) is False for hook in ours):
            yield Obstacle("Some of our hooks are turned off in Codex.", "turn them on with /hooks")
        if read(self.server.at("enabled")) is False:
            fix = f"remove `enabled = false` from its table in {self.server.path}"
            yield Obstacle("Our MCP server is turned off in Codex.", fix)
        if self.project:
            roots = map(str, (self.project, find_main_checkout(self.project)))
            levels = (read(self._user.at("projects", root, "trust_level")) for root in roots)
            if next(filter(None, levels), None) != "trusted":
                yield Obstacle(
                    f"Codex does not trust {self.project}, so it ignores the settings there.",
                    "start codex there and trust the folder",
                )

    def lacks_hooks(self, config: Config) -> bool:
        """Return whether `codex --version` is older than `codex_hooks_min_version`; False if
        unknown.
        """
        return bool(self._installed_version) and self._installed_version < _parse_version(
            config.codex_hooks_min_version
        )

    def needs_switch(self) -> bool:
        """Return whether `codex --version` is too old to have hooks on by default; False if
        unknown.
        """
        return bool(self._installed_version) and self._installed_version < _HOOKS_ON_BY_DEFAULT

    @cached_property
    def _installed_version(self) -> tuple[int, ...]:
        """Run `codex --version` once, with a temporary home, and return the numbers, or () if it
        gives none.

        An unknown version, such as that of a Codex bundled with an editor, counts as current.
        """
        import subprocess

        if not (program := shutil.which("codex")):
            return ()
        # Even this command writes to its home folder.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            try:
                answer = subprocess.run(
                    [program, "--version"],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    env=os.environ | {"CODEX_HOME": scratch},
                    timeout=_VERSION_SECONDS,
                )
            except (OSError, subprocess.TimeoutExpired):
                return ()
        version = _parse_version(answer.stdout.decode(errors="replace"))
        return version if any(version) else ()  # a build from source calls itself 0.0.0


def _parse_version(version: str) -> tuple[int, ...]:
    """Return the numbers of the first dotted version in a text, or () if it has none."""
    found = re.search(r"\d+(\.\d+)+", version)
    return tuple(map(int, found[0].split("."))) if found else ()


class CodexSettings(Settings):
    """Finds the settings of Codex CLI."""

    def profiles(self, environment: Mapping[str, str], project: Path | None) -> list[Profile]:
        """Return Codex's only profile, for the user or the project."""
        home = find_home(environment)
        if environment.get(Codex.home_variable):
            home = home.resolve()  # as Codex does; our approvals must name the same path
        return [CodexProfile(home, project)]


SETTINGS = CodexSettings()
