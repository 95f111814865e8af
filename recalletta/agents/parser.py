"""The base class of transcript parsers, and the events that a parser yields."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from recalletta.agents.records import Record
from recalletta.model import Json, MessageType, Relation, Stopped, Usage


class SessionFacts(Struct, kw_only=True, omit_defaults=True):
    """What a transcript has revealed about its session so far. Ids are the agent's own.

    The fields are saved by name in the checkpoint.
    """

    session_id: str = ""
    stored_as: str = ""  # set by ingest: the `session_id` that an older parser found
    cwd: str = ""  # the folder in which the session began
    now_in: str = ""  # the folder in which it works at present, if the agent says
    remote: str | None = None  # the git remote, normalised so that it holds no token
    branch: str | None = None
    commit: str | None = None
    started_at: int | None = None
    parent: str | None = None
    relation: Relation | None = None
    forked_at: int | None = None
    planned_in: str | None = None  # the session that made the plan that this one carries out
    # Is added to every position in a file that continues a session, so that it sorts after the last.
    first_position: int = 0
    has_import: bool = False  # it holds a copy of another agent's session, which is not stored
    unattended: bool = False  # run by a script, as with `codex exec` or `claude -p`
    has_scripted_prompt: bool = False  # a script continued a session that a person began


class ParsedMessage(Struct):
    """A message as the transcript has it: not yet redacted, shortened or given our id."""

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
    # For a message that is yielded late: its own record's start and end, and `now_in` at that time.
    buffered_from: tuple[int, int, str] | None = None
    command: str = ""  # the shell command that a call runs
    folder: str = ""  # the folder in which a call runs, if the call says
    paths: Sequence[str] = ()  # what a call names besides `files`, such as a folder to search
    call_key: str = ""  # of a tool result: the key of its call
    exit_status: int | None = None  # of a tool result, if the agent gives one
    stopped: Stopped | None = None  # of a tool result whose call was refused or interrupted
    usage: Usage | None = None  # see `content.build_usage`
    # Of a tool result: it adds its text and outcome to the stored result with the same key, from
    # whose start `replaces` is removed. This is for a command that outlives its call.
    continues: bool = False
    replaces: str = ""
    quotes: str = ""  # the key of a call whose text it repeats, so that it is hidden with that call
    is_hidden: bool = False  # set by ingest: only its place in the session is stored


class Retraction(Struct):
    """Says that the message with this key turned out not to be part of the conversation."""

    key: str


class Rewind(Struct):
    """Says that the user undid the messages of the records from `start` to before `end`.

    These are offsets, as in `Record.start`. With no `end`, it is the start of the present record.
    """

    start: int
    end: int | None = None
    undone: bool = True  # False brings them back
    is_deleted: bool = False  # their records are gone, so what an older parser stored counts too


Event = ParsedMessage | Retraction | Rewind


class Parser(ABC):
    """Turns one transcript's records into events, and can be stopped after any record.

    `facts` and `memory` are saved in the checkpoint and passed back for the next reading, so they
    must stay small and must never hold conversation text.
    """

    def __init__(self, path: Path, facts: SessionFacts, memory: Json) -> None:
        self.path = path
        self.facts = facts
        self.memory = memory

    @abstractmethod
    def feed(self, record: Record) -> Iterator[Event]:
        """Update `facts` and `memory` from a record, and yield its messages and retractions.

        Raise `UnknownRecord` for an unknown kind.
        """

    @property
    def has_buffered_messages(self) -> bool:
        """Return whether messages are waiting for a later record, so that stopping now would lose them."""
        return False

    def flush(self) -> Iterator[Event]:
        """Yield and remove the buffered messages, as the file has no more records for now; by
        default none.
        """
        return iter(())


class UnknownRecord(Exception):
    """Raised for a record of unknown kind. It is counted, and a later parser version rereads it."""
