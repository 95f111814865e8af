"""`Agent`, which assembles the parts of one coding agent, and the parts that are plain data."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct

from recalletta.agents.process import Process

if TYPE_CHECKING:
    from recalletta.agents.hooks import Hooks
    from recalletta.agents.notes import Notes
    from recalletta.agents.settings import Settings
    from recalletta.agents.transcripts import Transcripts


class Waking(Struct, frozen=True, kw_only=True):
    """How mail can start a turn in an idle session. By default it cannot."""

    by_waiter: bool = False  # the agent starts a turn with the output of a waiting hook
    waiter_events: Sequence[str] = ()  # the hook events on which we install that waiter
    # The arguments that start a turn with `{text}` in `{session}`. They work only if the agent's
    # process was started with `server_flag`.
    arguments: Sequence[str] = ()
    server_flag: str = ""


class Resuming(Struct, frozen=True, kw_only=True):
    """The arguments with which `recalletta resume` starts the agent. None: no way is known."""

    prompt_arguments: Sequence[str] | None = None  # precede the first prompt of a new session
    resume_arguments: Sequence[str] | None = None  # precede the id of a session to reopen


class InstructionFiles(Struct, frozen=True, kw_only=True):
    """The files of a repository, such as AGENTS.md, from which the agent takes instructions."""

    # In each folder, the agent reads the first existing file of each group of names.
    groups: Sequence[Sequence[str]] = ()
    max_bytes: int | None = None  # how much of these files it reads in all
    follows_imports: bool = False  # a line `@PATH` in these files includes that file
    rule_files: Sequence[str] = ()  # what `scan` reads besides AGENTS.md; a folder ends with /


class Agent:
    """One coding agent, subclassed in the `__init__.py` of the agent's folder.

    The three large parts are modules of that folder: `transcripts.py`, `hooks.py` and
    `settings.py`. Each is imported on first use, because every search and hook loads the registry.
    """

    name: ClassVar[str]
    program: ClassVar[str] = ""  # its command, if that differs from its name
    home_variable: ClassVar[str] = ""  # the environment variable that moves its settings folder
    runs_hooks_of: ClassVar[Sequence[str]] = ()  # other agents whose installed hooks it also runs
    colour: ClassVar[int | None] = None  # its number in the dashboard's palette; None is grey
    keeps_shell_folder: ClassVar[bool] = False  # a `cd` lasts until its later shell calls
    process: ClassVar[Process]
    waking: ClassVar[Waking] = Waking()
    resuming: ClassVar[Resuming] = Resuming()
    instructions: ClassVar[InstructionFiles] = InstructionFiles()
    keeps_notes: ClassVar[bool] = False  # it has a memory of its own, which its `notes.py` reads

    @cached_property
    def transcripts(self) -> "Transcripts":
        """Return the part that finds and reads the agent's transcripts."""
        part: Transcripts = import_module(f"{self.__module__}.transcripts").TRANSCRIPTS
        return part

    @cached_property
    def hooks(self) -> "Hooks":
        """Return the part that lists the agent's hook events, and parses and answers them."""
        part: Hooks = import_module(f"{self.__module__}.hooks").HOOKS
        return part

    @cached_property
    def settings(self) -> "Settings":
        """Return the part that describes the agent's settings files, for `init` and `doctor`."""
        part: Settings = import_module(f"{self.__module__}.settings").SETTINGS
        return part

    @cached_property
    def notes(self) -> "Notes":
        """Return the part that finds the agent's own notes. It exists only with `keeps_notes`."""
        part: Notes = import_module(f"{self.__module__}.notes").NOTES
        return part


def home_folder(environment: Mapping[str, str], variable: str, default: str) -> Path:
    """Return the folder that an environment variable names, else `default` in the user's home."""
    override = environment.get(variable)
    return Path(override).expanduser().absolute() if override else Path.home() / default
