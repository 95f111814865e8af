"""The structs for everything that recalletta stores: projects, sessions, messages, rules and more.

Each struct is also a *change*: the one form in which data is uploaded and exported. Applying a
change twice, or after a newer one, does nothing (see `sync_conflicts`). Times are epoch milliseconds. The
structs' docstrings are published in the service's OpenAPI document.
"""

import os
from collections.abc import Iterable
from hashlib import sha256
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from recalletta import times

Id = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]
Count = Annotated[int, Meta(ge=0, le=2**62)]
Time = Annotated[int, Meta(ge=0, le=times.MAX_TIME)]
Json = dict[str, Any]

MessageType = Literal[
    "prompt",  # the user's own words
    "task",  # what an agent or a program sent in the user's place
    "reply",
    "call",
    "output",
    "plan",  # a plan that the agent proposed, or pasted into the session that carries it out
    "summary",  # what the agent wrote of the session so far, when it compacted
    "title",  # the name that the user or the agent gave the session
    "todos",  # the agent's latest to-do list, in Markdown
    "link",  # the address of a pull request
]
Stopped = Literal["refused", "interrupted"]  # a call that was not allowed to run, or to finish
Relation = Literal["fork", "subagent"]
RuleStatus = Literal["candidate", "active", "superseded", "rejected"]
Author = Literal["user", "agent"]

_NAME = r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*"  # so that no path leads out of a folder
EntryPath = Annotated[str, Meta(pattern=rf"^(?:{_NAME}/)*{_NAME}\.md\Z", max_length=220)]

ROLES: dict[MessageType, str] = {
    "prompt": "user",
    "task": "user",
    "reply": "assistant",
    "call": "tool",
    "output": "tool",
    "plan": "assistant",
    "summary": "assistant",
    "title": "assistant",
    "todos": "assistant",
    "link": "assistant",
}
# These describe a session, and are no turn of its conversation.
STRUCTURE_TYPES: tuple[MessageType, ...] = ("title", "todos", "link")
# Agents write these beside the conversation, at any point and often with no time of their own.
ASIDE_TYPES: tuple[MessageType, ...] = (*STRUCTURE_TYPES, "summary")
ASSISTANT_ID_ENDING = "a551574e"  # of each entry and version made of an assistant's memories
SHORT_ID_LENGTH = 8
_TRUNK_BRANCHES = ("main", "master", "trunk", "develop", "HEAD")
MAX_MODEL_LENGTH = 200
MAX_USAGE_PARTS = 10_000  # of one session, each for one model and hour


def stable_id(*parts: str) -> str:
    """Return an id that is a hash of the parts, so that every machine derives the same one."""
    return sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:32]


def new_id() -> str:
    """Return a random id, for something that no other machine needs to derive."""
    return os.urandom(16).hex()


class _Change(Struct, tag_field="kind", kw_only=True, omit_defaults=True):
    """The base of every change: an id, and in JSON a `kind` that names the subclass."""

    id: Id


class Project(_Change, tag="project", kw_only=True):
    """A codebase, known by its aliases: `remote:host/path`, or `repo:`/`folder:MACHINE:PATH`."""

    name: str
    aliases: list[str] = []
    local_only: bool = False
    isolated: bool = False
    merged_into: Id | None = None  # permanent: this project's data belongs to that one
    revision: Count = 0  # of the name, so that a new alias outranks nothing
    isolation_revision: Count = 0

    @property
    def is_private(self) -> bool:
        """Return whether the project is local-only or isolated, so its knowledge stays in it."""
        return self.local_only or self.isolated

    @property
    def privacy_rank(self) -> tuple[bool, bool]:
        """Return a key that sorts projects from open to isolated to local-only.

        A session that strays into a project of higher rank becomes that project's.
        """
        return self.local_only, self.isolated


class Usage(Struct, omit_defaults=True):
    """The tokens of one response, or of all that one model gave a session in the hour from `at`."""

    model: Annotated[str, Meta(max_length=MAX_MODEL_LENGTH)]
    at: Time = 0
    responses: Count = 1
    input: Count = 0  # without cached tokens
    output: Count = 0  # with reasoning
    cache_read: Count = 0
    cache_write: Count = 0


class Session(_Change, tag="session", kw_only=True):
    """One conversation. `id` is `stable_id(agent, session_id)`."""

    agent: str
    session_id: str
    project: Id
    cwd: str = ""
    title: str = ""
    started_at: Time = 0
    updated_at: Time = 0
    branch: str | None = None
    commit: str | None = None
    parent: Id | None = None
    relation: Relation | None = None
    forked_at: Time | None = None  # a fork inherits its parent's messages up to this time
    tags: list[str] = []
    revision: Count = 0
    planned_in: Id | None = None  # the session that made the plan that this one carries out
    usage: Annotated[list[Usage], Meta(max_length=MAX_USAGE_PARTS)] = []

    @property
    def feature_branch(self) -> str | None:
        """Return the session's branch, or None if it has none or one that unrelated work shares."""
        return None if self.branch in _TRUNK_BRANCHES else self.branch

    @property
    def owner(self) -> str | None:
        """Return the teammate who owns the session, or None for the user's own.

        It is always None for a change. Only the store knows where a session came from, and
        overrides this.
        """
        return None


class Message(_Change, tag="message", kw_only=True):
    """One thing said or done. `id` is `stable_id(session, the agent's key for the record)`.

    The highest revision (parser, redactor, source position) wins; of two equal ones, the later.
    A retracted message has no text and stays only to outrank its earlier revisions.
    """

    session: Id
    type: MessageType
    text: str
    at: Time
    ordinal: Count  # sorts the messages of a session
    revision: tuple[Count, Count, Count]
    tool: str | None = None
    files: list[str] = []  # named by a call; relative to the repository where they lie inside it
    edits: bool = False  # the call changes those files
    failed: bool = False  # the output reports a failure
    retracted: bool = False
    call: Id | None = None  # of an output: its call. What 0.1.0 read has none
    exit_status: Annotated[int, Meta(ge=-(2**32), le=2**32)] | None = None
    stopped: Stopped | None = None  # then it has not `failed`
    undone: bool = False  # the user rewound the turn, so it is readable but no fact


class Tombstone(_Change, tag="tombstone", kw_only=True):
    """The session with this id is forgotten for good, and so are its subagents."""


class Scrub(_Change, tag="scrub", kw_only=True):
    """A string to remove wherever it appears, described without holding it."""

    length: Annotated[int, Meta(ge=4, le=100_000)]
    ends: Annotated[str, Meta(min_length=2, max_length=2)]  # its first and last character
    digest: str  # SHA-256 of `id`, which is random, followed by the string


class Quote(Struct):
    """Words that the user typed, which show a rule."""

    session: Id
    text: str
    at: Time


class Rule(_Change, tag="rule", kw_only=True):
    """Something that the user wants of every agent."""

    project: Id | None = None  # None for all projects
    text: str
    status: RuleStatus
    source: str
    author: str | None = None  # the teammate who offered it
    session: Id | None = None
    file: str | None = None
    created_at: Time = 0
    stated_at: Time = 0
    confirmed_at: Time | None = None
    repeats: Count = 0
    superseded_by: Id | None = None
    evidence: list[Quote] = []  # the quotes of all machines are joined, within one revision
    evidence_revision: Count = 0  # raised when a quote is removed
    overrides: list[Id] = []
    revision: Count = 0


class Entry(_Change, tag="entry", kw_only=True):
    """The place of a page in the knowledge base. Its text is in its versions."""

    project: Id | None = None  # None for all projects
    path: EntryPath
    revision: Count = 0


class Version(_Change, tag="version", kw_only=True):
    """One text of an entry. Only redaction changes it, so no edit can replace another."""

    entry: Id
    parents: list[Id] = []  # what its writer had seen; more than one after concurrent edits
    author: Author
    at: Time
    text: str


class Pin(_Change, tag="pin", kw_only=True):
    """`id` is an entry's or a session's."""

    pinned: bool
    revision: Count


class Mail(_Change, tag="mail", kw_only=True):
    """A message for a session. Once delivered, it stays so."""

    machine: str  # the sender's
    sender: Id | None = None
    agent: str | None = None
    number: Count  # rises with each message of a sender on its machine
    recipient: Id
    text: str
    sent_at: Time
    delivered_at: Time | None = None


class Erased(_Change, tag="erased", kw_only=True):
    """The rule, or the entry and its versions, with this id is deleted for good."""

    of: Literal["rule", "entry"]


class LocalOnly(_Change, tag="local_only", kw_only=True):
    """The user's choice to keep one project off the service, on all the account's machines.

    Each act of choosing has a random id, and a withdrawal covers only the ids that its machine
    knew. So of a choice and a withdrawal that are made at once, the choice stays.
    """

    projects: list[str] = []  # hashes of the ids that the project has on any machine
    commits: list[str] = []  # hashes of its first commits, if it has no remote
    withdrawn: bool = False


class RedactPattern(_Change, tag="redact_pattern", kw_only=True):
    """One of the account's `redact.patterns`. It is chosen and withdrawn like `LocalOnly`."""

    # Numbers, because a release that does not know this kind redacts all its strings.
    utf8: list[Annotated[int, Meta(ge=0, le=255)]] = []
    withdrawn: bool = False

    @property
    def text(self) -> str:
        """Return the pattern as a string."""
        return bytes(self.utf8).decode(errors="replace")


PrivacyChoice = LocalOnly | RedactPattern
Change = (
    Project
    | Session
    | Message
    | Tombstone
    | Scrub
    | Rule
    | Entry
    | Version
    | Pin
    | Mail
    | Erased
    | PrivacyChoice
)


def kind_of_change(change: Change) -> str:
    """Return a change's `kind` as it appears in JSON, such as "session" or "rule"."""
    return str(change.__struct_config__.tag)


class ModelTokens(Struct):
    """The tokens that a session used of one model. `input_tokens` leaves out the cached ones."""

    model: str
    responses: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


def sum_by_model(usage: Iterable[Usage]) -> list[ModelTokens]:
    """Return the total tokens of each model, in the order of first use."""
    totals: dict[str, ModelTokens] = {}
    for part in usage:
        total = totals.setdefault(part.model, ModelTokens(part.model))
        total.responses += part.responses
        total.input_tokens += part.input
        total.output_tokens += part.output
        total.cache_read_tokens += part.cache_read
        total.cache_write_tokens += part.cache_write
    return list(totals.values())


# The service's OpenAPI description publishes this name and docstring.
class ShownSession(Struct):
    """Times are in ISO 8601."""

    id: str
    session_id: str
    agent: str
    project: str
    project_id: str
    cwd: str
    title: str
    started_at: str
    updated_at: str
    branch: str | None
    commit: str | None
    parent: str | None
    relation: Relation | None
    tags: list[str]
    owner: str | None  # None for the user's own
    planned_in: str | None
    usage: list[ModelTokens]


def session_json(session: Session, project_name: str) -> Json:
    """Return a session as the JSON object that commands, routes and MCP tools show."""
    shown = ShownSession(
        id=session.id,
        session_id=session.session_id,
        agent=session.agent,
        project=project_name,
        project_id=session.project,
        cwd=session.cwd,
        title=session.title,
        started_at=times.to_iso(session.started_at),
        updated_at=times.to_iso(session.updated_at),
        branch=session.branch,
        commit=session.commit,
        parent=session.parent,
        relation=session.relation,
        tags=session.tags,
        owner=session.owner,
        planned_in=session.planned_in,
        usage=sum_by_model(session.usage),
    )
    return asdict(shown) | {"usage": [*map(asdict, shown.usage)]}


def message_json(message: Message) -> Json:
    """Return a message as the JSON object that commands, routes and MCP tools show."""
    shown: Json = {
        "id": message.id,
        "role": ROLES[message.type],
        "type": message.type,
        "text": message.text,
        "at": times.to_iso(message.at),
        "undone": message.undone,
    }
    if shown["role"] == "tool":
        shown |= {"tool": message.tool, "files": message.files, "failed": message.failed}
    if message.type == "output":
        shown |= {
            "call": message.call,
            "exit_status": message.exit_status,
            "stopped": message.stopped,
        }
    return shown
