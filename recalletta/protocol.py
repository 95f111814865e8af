"""The requests and responses that a client and the service exchange, around the changes of `model`.

The structs' docstrings are published in the service's OpenAPI document.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalletta.model import Id, Json, stable_id

# Raised when a change gains a field or a value, which an older service drops or rejects.
CHANGE_FORMAT = 2
MAX_WAIT_SECONDS = 25  # proxies tend to give up at 30 or 60

# Random, and kept only while a process runs. The feed leaves out what that process uploaded.
Origin = Annotated[str, Meta(max_length=64)]
# Names a write. A service that does not know it has been restored from an older backup.
WriteMark = Annotated[str, Meta(max_length=128)]
ShareScope = Literal["knowledge", "sessions"]  # rules and entries; or sessions as well
ContainerName = Annotated[
    str,
    Meta(
        min_length=1,
        max_length=128,
        pattern=r"\S",
        description="A separate memory, such as one for each assistant. It needs no creating.",
    ),
]


class Link(Struct):
    """An assistant's container, and the project whose coding agents share its memories."""

    container: ContainerName
    project: Id | None


# One container's link.
class Linked(Struct):
    link: Link


# The links of the user's containers.
class Links(Struct):
    links: list[Link]


# How much one container holds.
class ContainerContents(Struct):
    container: str
    memories: int  # superseded ones too
    documents: int
    last_activity: int


class ProjectContents(Struct):
    """What the service has of one of the user's projects, and the containers linked to it."""

    sessions: list[Id]
    rules: list[Id]
    entries: list[Id]
    containers: list[ContainerContents]


_TIME_DIGITS = 12


def memory_erasure_id(project: str, until: int) -> str:
    """Return the id of an erasure that deletes a project's linked memories up to a time.

    The id holds the time. As an ordinary erasure of an entry, it is queued while offline and sent
    again after a restore.
    """
    time = f"{until:0{_TIME_DIGITS}x}"
    return time + stable_id("memories", project, time)[_TIME_DIGITS:]


def memories_erased_until(erasure_id: str, project: str) -> int | None:
    """Return the time inside a `memory_erasure_id` of this project, or None for any other id."""
    until = int(erasure_id[:_TIME_DIGITS], 16)
    return until if erasure_id == memory_erasure_id(project, until) else None


class Share(Struct):
    """One user may read one project of another, once they accept. Another scope has a new `id`."""

    id: Id
    owner: str
    user: str
    project: Id  # the owner's id for it
    scope: ShareScope
    accepted: bool = False
    # The project's, in the reader's list, while the share waits to be accepted.
    name: str = ""
    remotes: list[str] = []


# One share.
class OneShare(Struct):
    share: Share


# The shares that the user has given and received.
class Shares(Struct):
    given: list[Share]
    received: list[Share]
    refused: list[str]  # the owners from whom the user takes no new share


# A request for the changes after a cursor.
class FeedRequest(Struct):
    cursor: Annotated[str, Meta(max_length=200_000)] | None = None  # None starts from nothing
    origin: Origin | None = None
    mark: WriteMark | None = None
    wait: Annotated[float, Meta(ge=0, le=MAX_WAIT_SECONDS)] = (
        0  # for a change, if there is none yet
    )
    only_choices: bool = False  # all the user's privacy choices at once, whatever the cursor


class Group(Struct):
    """Changes in an order that can be applied: each follows whatever it belongs to."""

    share: Id | None  # None for the user's own
    changes: list[Json]
    withdrawn: list[Id] = []  # sessions, rules and entries that the share no longer covers


# One page of the feed, with the cursor for the next.
class FeedPage(Struct):
    epoch: str
    cursor: str
    more: bool
    restored: bool  # the service lacks what it once had; this page starts from nothing
    shares: list[Share]  # all that the user may read now
    groups: list[Group]
    waiting: int = 0  # how many shares wait for the user to accept them
