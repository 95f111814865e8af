"""What the service's layers pass to each other, besides the changes of `recalletta.model`."""

from msgspec import Struct

from recalletta.model import Json, Session


class User(Struct, frozen=True):
    id: int
    name: str


class Key(Struct, frozen=True):
    """What is known of a key once it has been handed out."""

    id: str
    user: str
    last_four: str
    created_at: int
    revoked_at: int | None = None


class Opaque(Struct):
    """A change of a kind that only a newer version understands."""

    kind: str
    id: str
    fields: Json  # all but `kind` and `id`


class Filters(Struct, kw_only=True):
    """Which top-level sessions count and, in a search, from when to just before when."""

    projects: list[str] | None = None
    exclude_projects: list[str] = []
    agent: str | None = None
    since: int | None = None
    until: int | None = None


class Match(Struct):
    """A top-level session, and the text of the best message in it or in its subagents."""

    session: Session
    score: float
    text: str
