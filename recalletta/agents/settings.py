"""An agent's settings, described as data. `install` does the reading and the writing."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from msgspec import Struct

from recalletta import git
from recalletta.config import Config
from recalletta.model import Json

SERVER = "recalletta"  # our name among an agent's MCP servers

Syntax = Literal["json", "jsonc", "jsonc-commas", "toml"]  # "-commas": trailing ones too
Keys = tuple[str | int, ...]


class Place(Struct, frozen=True):
    """A settings file, or with `keys` a value in it."""

    path: Path
    syntax: Syntax
    keys: Keys = ()

    def at(self, *keys: str | int) -> "Place":
        return Place(self.path, self.syntax, (*self.keys, *keys))


class Table(Struct):
    """The table at a place has these members."""

    place: Place
    members: Json


class Items(Struct):
    """The list at a place has these items."""

    place: Place
    items: Sequence[str]


class OwnFile(Struct):
    """A file that is ours alone."""

    path: Path
    text: str


Setting = Table | Items | OwnFile


class Plugin(Struct, frozen=True):
    """JavaScript that calls our hook, for an agent that runs no commands itself."""

    path: Path
    package: str  # the agent's package, whose plugin.js is appended to plugin_common.js


class Hook(Struct):
    """Anyone's hook, as it stands in a file."""

    event: str
    group: int  # its place in the event's list
    index: int | None  # in its group, where there are groups
    handler: Json
    matcher: object = None


class Obstacle(Struct):
    """A choice of the user's that keeps our hooks or tools from running. We never undo it."""

    problem: str
    fix: str
    is_of_folder: bool = False  # and says nothing of the others


Reader = Callable[[Place], Any]  # the value at a place, or None


class Profile:
    """One settings folder of an agent, as it applies to the user or to one project."""

    # An event's list is `[{"hooks": [handler]}]`, or else `[handler]`.
    groups_hooks: ClassVar[bool] = True
    # Whoever runs these hooks may append a here-document, so a command needs braces. Others keep
    # theirs as it is, since they record approvals by the exact command.
    groups_command: ClassVar[bool] = False
    handler_members: ClassVar[Mapping[str, str]] = {"type": "command"}  # besides command, timeout
    waiter_members: ClassVar[Mapping[str, object]] = {}  # that a handler which waits has too
    timeout_unit: ClassVar[int] = 1  # in a second
    lists_servers: ClassVar[bool] = False  # `server` is a list of entries, each with a `name`
    server_members: ClassVar[Mapping[str, str]] = {}  # besides `command` and `args`
    how_to_approve: ClassVar[str] = ""

    hooks: Place | Plugin  # a table of events
    borrowed: Place | None = None  # another agent's table of events, which this one runs too
    server: Place
    other_servers: Sequence[Place] = ()  # where our entry stays, if it is found there
    notifier: Place | None = None  # one command, run after each turn
    switch: Table | None = None  # turns hooks on, where `needs_switch`

    def __init__(self, home: Path, project: Path | None) -> None:
        self.home = home
        self.project = project
        self.skills: Path | None = Path.home() / ".agents" / "skills"  # the user's, not a project's

    def is_present(self) -> bool:
        """Whether its files show that the agent is installed."""
        return os.path.isdir(self.home)

    def server_entry(self, command: Sequence[str]) -> Json:
        return {**self.server_members, "command": command[0], "args": list(command[1:])}

    def launch(self, entry: Json) -> Json:
        """A server's entry as `command`, `args` and `env`."""
        return entry

    def server_tables(self, folder: Path) -> list[Place]:
        """The tables of servers in this scope that the agent reads when started in `folder`."""
        return [Place(self.server.path, self.server.syntax, self.server.keys[:-1])]

    def allowances(self, tools: Sequence[str]) -> Sequence[Setting]:
        """What lets the agent call these MCP tools of ours, and no others, without asking."""
        return ()

    def obstacles(self, read: Reader, folder: Path, ours: Sequence[Hook]) -> Iterator[Obstacle]:
        """What is in the way of our server and of `ours` when the agent is started in `folder`."""
        return iter(())

    def approval(self, hook: Hook) -> Table | None:
        """What records the user's approval of a hook, if the agent wants one."""
        return None

    def lacks_hooks(self, config: Config) -> bool:
        """Whether the installed version has only the `notifier`."""
        return False

    def needs_switch(self) -> bool:
        return True


class Settings(ABC):
    """Finds an agent's settings folders."""

    hooks_follow_server: ClassVar[bool] = False  # an MCP server added by hand installs its hooks

    @abstractmethod
    def profiles(self, environment: Mapping[str, str], project: Path | None) -> Sequence[Profile]:
        """Return the agent's profiles for the user, or for one project. They need not exist yet."""


def main_checkout(project: Path) -> Path:
    """Where some agents look for the settings of a linked worktree. A bare clone has none."""
    checkout = git.locate(str(project))
    return Path(checkout.main) if checkout and checkout.common_dir.name == ".git" else project
