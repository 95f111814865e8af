"""What the raw transcripts say, in a form that is the same for every agent."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import zstandard

Json = dict[str, Any]

ORDINARY = "ordinary"
MID_TURN = "typed while the agent worked"
REFUSAL = "typed when refusing a call"
ANSWER = "answers to questions"
COMMAND = "custom slash commands"
KINDS = (ORDINARY, MID_TURN, REFUSAL, ANSWER, COMMAND)

OK = frozenset({"ok"})
FAILED = frozenset({"failed"})
REFUSED = frozenset({"refused"})
INTERRUPTED = frozenset({"interrupted"})


@dataclass(frozen=True)
class Place:
    """Where a record is, and its time in epoch milliseconds."""

    file: Path
    line: int
    at: int = 0

    def __str__(self) -> str:
        """Return the place as FILE:LINE."""
        return f"{self.file}:{self.line}"


@dataclass
class Words:
    """Something that the user typed."""

    place: Place
    kind: str
    text: str
    question: str = ""  # of an answer
    optional: bool = False  # the transcript does not show whether the agent was told this


@dataclass(eq=False)
class Call:
    """A tool call, and the ways in which the store may say that it ended."""

    place: Place
    tool: str
    text: str
    optional: bool = False  # it may be stored as a plan, a to-do list or an answer instead
    outcomes: frozenset[str] = frozenset()  # empty while it has not ended
    statuses: tuple[int | None, ...] = (None,)
    ended: Place | None = None


@dataclass(eq=False)
class Result:
    """What a call returned. A poll's result may also be paired with the command that it watches."""

    place: Place
    text: str
    call: Call | None  # None if the transcript lacks the call
    watched: Call | None = None


@dataclass(frozen=True)
class Tokens:
    """The tokens of one response. `input` leaves out the cached ones."""

    model: str
    input: int
    output: int
    cache_read: int
    cache_write: int


@dataclass
class Conversation:
    """One transcript file."""

    agent: str
    session_id: str
    file: Path
    cwd: str = ""
    is_subagent: bool = False  # of Claude Code, where `session_id` is its parent's
    is_copy: bool = False  # of another agent's session, with nothing added
    has_turns: bool = False
    shares_with: set[str] = field(default_factory=set)  # the sessions that it repeats records of
    words: list[Words] = field(default_factory=list)
    notices: dict[int, tuple[str, Place]] = field(default_factory=dict)  # not typed, by time
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    undone: list[tuple[Place, Place]] = field(default_factory=list)  # from, and up to
    tokens: dict[str, Tokens] = field(default_factory=dict)  # by a key that copies share
    unreadable: list[Place] = field(default_factory=list)


def read_records(conversation: Conversation) -> Iterator[tuple[Place, Json]]:
    """Yield a transcript's records, also several on one line, and note the unreadable lines."""
    path, decoder = conversation.file, json.JSONDecoder()
    opener = zstandard.open if path.suffix == ".zst" else open
    at = 0
    with opener(path, "rt", encoding="utf-8", errors="replace", newline="\n") as lines:
        for number, line in enumerate(lines, 1):
            while line := line.strip():
                try:
                    record, end = decoder.raw_decode(line)
                    if stamp := record.get("timestamp"):
                        at = round(datetime.fromisoformat(stamp).timestamp() * 1000)
                except (ValueError, TypeError, AttributeError):
                    conversation.unreadable.append(Place(path, number))
                    break
                yield Place(path, number, at), record
                line = line[end:]


def text_of(content: Any) -> str:
    """Return the text of a string or of a list of content blocks."""
    if isinstance(content, list):
        return "\n".join(part.get("text") or "" for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def squeeze(text: str) -> str:
    """Return the text with each run of white space as one space."""
    return " ".join(text.split())
