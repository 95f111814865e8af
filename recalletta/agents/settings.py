"""An agent's settings files, described as data. The `install` package reads and writes them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from msgspec import Struct

from recalletta import git
from recalletta.config import Config
from recalletta.model import Json

SERVER_NAME = "recalletta"  # our name among an agent's MCP servers

Syntax = Literal["json", "jsonc", "jsonc-commas", "toml"]  # "-commas": trailing ones too
Keys = tuple[str | int, ...]


class SettingPath(Struct, frozen=True):
    """The address of a settings file or, with `keys`, of a value in it."""

    path: Path
    syntax: Syntax
    keys: Keys = ()

    def at(self, *keys: str | int) -> "SettingPath":
        """Return the address of the value at `keys` below this one."""
        return SettingPath(self.path, self.syntax, (*self.keys, *keys))


class TableSetting(Struct):
    """A setting that is met when the table at `place` has these members."""

    place: SettingPath
    members: Json


class ListSetting(Struct):
    """A setting that is met when the list at `place` has these items."""

    place: SettingPath
    items: Sequence[str]


class OwnFile(Struct):
    """A whole file that belongs to recalletta, and the text that it should have."""

    path: Path
    text: str


Setting = TableSetting | ListSetting | OwnFile


class Plugin(Struct, frozen=True):
    """A JavaScript file that calls our hook, for an agent that cannot run hook commands itself."""

    path: Path
    package: str  # the agent's package, whose plugin.js is appended to plugin_common.js


class InstalledHook(Struct):
    """One hook, ours or anyone else's, and its position in a settings file."""

    event: str
    group: int  # its place in the event's list
    index: int | None  # in its group, where there are groups
    handler: Json
    matcher: object = None


class Obstacle(Struct):
    """A setting of the user's that stops our hooks or tools. We report it and never undo it."""

    problem: str
    fix: str
    is_folder_specific: bool = False  # it applies to one folder, and others may be fine


SettingReader = Callable[[SettingPath], Any]  # the value at a place, or None


class Profile:
    """One settings folder of an agent, for the user or for one project.

    It says where our hooks and MCP server go, and in which shape.
    """

    # An event's list is `[{"hooks": [handler]}]`, or else `[handler]`.
    groups_hooks: ClassVar[bool] = True
    # The program that runs these hooks may append a here-document, so a command needs braces.
    # Other agents' commands must stay as they are, since approvals record the exact command.
    groups_command: ClassVar[bool] = False
    handler_members: ClassVar[Mapping[str, str]] = {"type": "command"}  # besides command, timeout
    waiter_members: ClassVar[Mapping[str, object]] = {}  # the extra keys of a waiter's handler
    timeout_unit: ClassVar[int] = 1  # units of `timeout` in one second
    lists_servers: ClassVar[bool] = False  # `server` is a list of entries, each with a `name`
    server_members: ClassVar[Mapping[str, str]] = {}  # besides `command` and `args`
    how_to_approve: ClassVar[str] = ""

    hooks: SettingPath | Plugin  # a table of events
    borrowed: SettingPath | None = None  # another agent's table of events, which this one runs too
    server: SettingPath
    other_servers: Sequence[SettingPath] = ()  # where our entry stays, if it is found there
    notifier: SettingPath | None = None  # one command, run after each turn
    switch: TableSetting | None = None  # turns hooks on, where `needs_switch`

    def __init__(self, home: Path, project: Path | None) -> None:
        """Describe the settings folder `home` for one project, or with None for the user.

        Skills go in `~/.agents/skills`, unless a subclass says otherwise.
        """
        self.home = home
        self.project = project
        self.skills: Path | None = Path.home() / ".agents" / "skills"  # the user's, not a project's

    def is_present(self) -> bool:
        """Return whether the agent seems to be installed: by default, whether its settings folder
        exists.
        """
        return os.path.isdir(self.home)

    def build_server_entry(self, command: Sequence[str]) -> Json:
        """Return the settings entry that makes the agent start an MCP server with this command."""
        return {**self.server_members, "command": command[0], "args": list(command[1:])}

    def parse_server_entry(self, entry: Json) -> Json:
        """Return an MCP server's entry with the common keys `command`, `args` and `env`; by default
        unchanged.
        """
        return entry

    def list_server_tables(self, folder: Path) -> list[SettingPath]:
        """Return the tables of MCP servers that the agent reads in this scope when started in
        `folder`.

        By default that is only the table that holds our entry, whatever the folder.
        """
        return [SettingPath(self.server.path, self.server.syntax, self.server.keys[:-1])]

    def build_tool_permissions(self, tools: Sequence[str]) -> Sequence[Setting]:
        """Return the settings that let the agent call just these MCP tools of ours unasked; by
        default none.
        """
        return ()

    def find_obstacles(
        self, read: SettingReader, folder: Path, ours: Sequence[InstalledHook]
    ) -> Iterator[Obstacle]:
        """Yield the user's settings that stop our server, or our hooks in `ours`, in `folder`; by
        default none.
        """
        return iter(())

    def build_approval(self, hook: InstalledHook) -> TableSetting | None:
        """Return the setting that records the user's approval of a hook; by default None, as none
        is needed.
        """
        return None

    def lacks_hooks(self, config: Config) -> bool:
        """Return whether the installed agent is too old for hooks, and has only `notifier`; by
        default False.
        """
        return False

    def needs_switch(self) -> bool:
        """Return whether the installed agent runs hooks only once `switch`, if any, is set; by
        default True.
        """
        return True


class Settings(ABC):
    """Finds an agent's settings folders."""

    hooks_follow_server: ClassVar[bool] = False  # an MCP server added by hand installs its hooks

    @abstractmethod
    def profiles(self, environment: Mapping[str, str], project: Path | None) -> Sequence[Profile]:
        """Return the agent's profiles for the user, or for one project. They need not exist yet."""


def find_main_checkout(project: Path) -> Path:
    """Return the main checkout of a linked worktree, where some agents look for its settings.

    For a bare clone's worktree or a plain folder, return `project` itself.
    """
    checkout = git.find_checkout(str(project))
    return Path(checkout.main) if checkout and checkout.common_dir.name == ".git" else project
