"""What the service's layers pass to each other, besides the changes of `recalletta.model`."""

import msgspec
from msgspec import Struct

from recalletta import model
from recalletta.model import Change, Json, Session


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


Stored = Change | Opaque


def kind_of(change: Stored) -> str:
    return change.kind if isinstance(change, Opaque) else model.kind_of(change)


def as_json(change: Stored) -> Json:
    if isinstance(change, Opaque):
        return {"kind": change.kind, "id": change.id, **change.fields}
    return dict(msgspec.to_builtins(change))


class Filters(Struct, kw_only=True):
    """Which top-level sessions count and, in a search, from when to just before when."""

    projects: list[str] | None = None
    exclude_projects: list[str] = []
    agent: str | None = None
    since: int | None = None
    until: int | None = None


class Match(Struct):
    """A top-level session, and the text of the best message in it or in its subagents."""

    owner: int
    session: Session
    score: float
    text: str
