"""The base class of transcript parsers, and the events that a parser yields."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from recalletta.agents.records import Record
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
