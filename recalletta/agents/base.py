"""What an agent's module provides, and what its parser may say about a transcript."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from msgspec import Struct

from recalletta.agents import hooks
from recalletta.agents.records import Record, json_lines
from recalletta.agents.settings import Profile
from recalletta.model import Json, MessageType, Relation


class Facts(Struct, kw_only=True, omit_defaults=True):
    """What a transcript has told about its session so far. Ids are the agent's own."""

    session_id: str = ""
    cwd: str = ""  # where the session began
    now_in: str = ""  # where it works at present, if the agent says
    remote: str | None = None  # normalised, so that it holds no token
    branch: str | None = None
    commit: str | None = None
    started_at: int | None = None
    parent: str | None = None
    relation: Relation | None = None
    forked_at: int | None = None
    unattended: bool = False  # run by a script, as with `codex exec` or `claude -p`
    has_scripted_prompt: bool = False  # a script went on with a session that a person began


class Entry(Struct):
    """A message as the transcript has it: not yet redacted, cut or given our id."""

    key: str  # the agent's id for it, else its position; the same on every reading
    type: MessageType
    text: str
    at: int | None
    tool: str | None = None
    files: Sequence[str] = ()
    edits: bool = False
    failed: bool = False
    owner: str | None = None  # the session that a fork copied it from
    amends: bool = False  # only changes the text of a message that is already stored
    held_from: tuple[int, int, str] | None = None  # its record's start, end and `now_in`
    command: str = ""  # that a call runs
    folder: str = ""  # in which it runs, if it says
    paths: Sequence[str] = ()  # that it names beside `files`, such as a folder to search
    answers: str = ""  # the key of an output's call
    is_hidden: bool = False  # set by ingest: only its place in the session is stored


class Retraction(Struct):
    """The entry with this key turned out not to be part of the conversation."""

    key: str


Event = Entry | Retraction


class Status(NamedTuple):
    """A transcript needs no reading while its size and time stay the same."""

    size: int  # the `end` of its last record
    modified: int  # nanoseconds
    inode: int = 0


class Parser(ABC):
    """Reads one transcript, a record at a time, and can be stopped after any of them.

    `facts` and `memory` are saved with the position and handed back, so they must stay small
    and must never hold conversation text.
    """

    def __init__(self, path: Path, facts: Facts, memory: Json) -> None:
        self.path = path
        self.facts = facts
        self.memory = memory

    @abstractmethod
    def feed(self, record: Record) -> Iterator[Event]:
        """What this record adds. Raises `UnknownRecord` for a kind that it has never seen."""

    @property
    def is_holding(self) -> bool:
        """Whether entries wait for a later record, which makes this a bad place to stop."""
        return False

    def finish(self) -> Iterator[Event]:
        """Give up whatever was held back: the file has no more records for now."""
        return iter(())


class UnknownRecord(Exception):
    """Formats change without notice: the record is counted, and a later parser rereads it."""


class Agent(ABC):
    """One coding agent: its processes, transcripts, hooks and settings."""

    name: ClassVar[str]
    parser: ClassVar[type[Parser]]
    parser_version: ClassVar[int]  # raise it to have every transcript read again
    forks_by_copying: ClassVar[bool] = False  # a fork repeats its parent's records, keys and all
    has_times: ClassVar[bool] = True  # its records say when they were written
    # Its transcripts are `FILE/SESSION`, for a file directly in a root; their offsets are no bytes.
    shares_files: ClassVar[bool] = False
    root_in_projects: ClassVar[str] = ""  # a root, relative to the folder of each project
    tags: ClassVar[Sequence[str]] = ()  # of all its sessions
    runs_hooks_of: ClassVar[Sequence[str]] = ()  # other agents; see `claims`
    hook_variables: ClassVar[Sequence[str]] = ()  # that it needs from a hook's environment
    program: ClassVar[str] = ""  # its command, if that is not its name
    hook_events: ClassVar[Mapping[str, hooks.HookKind]]  # those that we install
    names_event_in_command: ClassVar[bool] = False  # its payloads do not, so `--event NAME` does
    waiter_events: ClassVar[Sequence[str]] = ()  # on which it runs a waiter for mail
    home_variable: ClassVar[str] = ""  # moves its settings folder, if anything does
    hooks_follow_server: ClassVar[bool] = False  # an MCP server added by hand installs its hooks
    session_variable: ClassVar[str | None] = None  # names the session to a program that it starts
    shell_variable: ClassVar[str] = ""  # is set in the shell of its tool calls, and in no other
    has_editor: ClassVar[bool] = False  # the user's own terminals may run below its process
    session_meta_key: ClassVar[str | None] = None  # names the session in an MCP call's `_meta`
    is_woken_by_waiter: ClassVar[bool] = False  # it begins a turn with what a waiter says
    # Signs of a headless run, which a waiter would keep alive: a flag, or another value of these.
    headless_flags: ClassVar[Sequence[str]] = ()
    attended_variables: ClassVar[Mapping[str, str]] = {}
    needs_terminal: ClassVar[bool] = False  # it runs headless when its input or output is a pipe
    records_unattended: ClassVar[bool] = False  # its parser sets `Facts.unattended`
    # To begin a turn with `{text}` in `{session}`, if its process was started with this flag.
    wake_arguments: ClassVar[Sequence[str]] = ()
    wake_server_flag: ClassVar[str] = ""
    # Before a prompt, to open a session that has it; before a session's id, to reopen that one.
    prompt_arguments: ClassVar[Sequence[str] | None] = None  # None: no way is known
    resume_arguments: ClassVar[Sequence[str] | None] = None
    # What it reads in each folder of a repository: of each group of names, the first that exists.
    instruction_files: ClassVar[Sequence[Sequence[str]]] = ()
    instruction_bytes: ClassVar[int | None] = None  # how much of them it reads in all
    rule_files: ClassVar[Sequence[str]] = ()  # its own for `scan`; a folder's name ends with /
    imports_instructions: ClassVar[bool] = False  # a line `@PATH` in them brings in that file

    @abstractmethod
    def is_process(self, name: str, command: Sequence[str]) -> bool: ...

    @abstractmethod
    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        """The folders below which transcripts appear. They need not exist yet."""

    @abstractmethod
    def profiles(self, environment: Mapping[str, str], project: Path | None) -> Sequence[Profile]:
        """Its settings for the user, or for one project. They need not exist yet."""

    @abstractmethod
    def is_transcript(self, path: str) -> bool:
        """Whether a file below a root is a transcript, judging by its path."""

    @abstractmethod
    def recognises(self, record: Json) -> bool:
        """Whether this record, from the start of a file found anywhere, is the agent's."""

    def status(self, path: str) -> Status | None:
        """None if there is no such transcript."""
        try:
            found = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        is_file = stat.S_ISREG(found.st_mode)
        return Status(found.st_size, found.st_mtime_ns, found.st_ino) if is_file else None

    def held_in(self, file: str, *, just_written: bool = False) -> Iterator[tuple[str, Status]]:
        """The transcripts in a file; or only those that its latest change may have concerned."""
        if status := self.status(file):
            yield file, status

    def is_superseded(self, path: str) -> bool:
        """Whether another file holds all that this one does."""
        return False

    def transcript_name(self, path: str) -> str:
        """What tells a transcript from all others, and stays when it is archived or compressed."""
        return os.path.basename(path).removesuffix(".zst")

    def is_filed_under(self, path: Path, folder: str) -> bool:
        """Whether a transcript that names no folder lies where those of this folder would."""
        return False

    def records(self, path: Path, offset: int) -> Iterator[Record]:
        return json_lines(path, offset)

    def is_document(self, path: Path) -> bool:
        """Whether the agent rewrites this file whole, where others append."""
        return False

    def read_hook(self, payload: Json) -> hooks.HookCall | None:
        """What a hook's input means, or None if it is no event of ours."""
        return hooks.read_common(self.hook_events, payload)

    def is_unattended(self, command: Sequence[str], variables: Mapping[str, str]) -> bool:
        """Whether its command line or its hook's variables show that a script drives it."""
        return any(word.partition("=")[0] in self.headless_flags for word in command[1:])

    def claims(self, payload: Json, variables: Mapping[str, str]) -> bool:
        """Whether a hook that was installed for one of `runs_hooks_of` was run by this agent."""
        return False

    def hooked_transcripts(self, call: hooks.HookCall, variables: Mapping[str, str]) -> list[str]:
        """Where the session of a hook is written. With none, all the agent's roots are searched."""
        return call.transcripts

    def idle_since(self, pid: int, transcript: str) -> int:
        """When that process went idle, by its own account, or 0. An interrupt fires no hook."""
        return 0

    def answer_hook(self, call: hooks.HookCall, context: str) -> Json:
        """The output that makes the agent pass `context` to its model."""
        return hooks.answer_common(call, context)


def home_folder(environment: Mapping[str, str], variable: str, default: str) -> Path:
    """The folder that an agent's override variable names, else `default` in the home folder."""
    override = environment.get(variable)
    return Path(override).expanduser().absolute() if override else Path.home() / default


def runs(program: str, name: str, command: Sequence[str]) -> bool:
    """Whether a process is `program`: itself, or as the script of an interpreter."""
    if program in (_stem(name), _stem(command[0]) if command else None):
        return True
    interpreters = ("node", "nodejs", "bun", "deno", "python", "sh", "bash")
    if not command or _stem(command[0]).rstrip("0123456789.") not in interpreters:
        return False
    script = next((word for word in command[1:] if not word.startswith("-")), "")
    return "-c" not in command[1:2] and _stem(script) == program


def _stem(path: str) -> str:
    name = os.path.basename(path)
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in (".exe", ".js", ".mjs", ".cjs") else name
