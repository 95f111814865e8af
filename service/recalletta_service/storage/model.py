"""The types that storage takes and returns, besides the changes of `recalletta.model`."""

import msgspec
from msgspec import Struct

from recalletta import model
from recalletta.model import Change, Json, Session


class User(Struct, frozen=True):
    """An account. All of a user's keys open the same data."""

    id: int
    name: str


class ApiKey(Struct, frozen=True):
    """What is stored of an API key, apart from its digest. The secret itself is not stored."""

    id: str
    user: str
    last_four: str
    created_at: int
    revoked_at: int | None = None


class OpaqueChange(Struct):
    """A change of a kind that only a newer version understands."""

    kind: str
    id: str
    fields: Json  # all but `kind` and `id`


StoredChange = Change | OpaqueChange


def kind_of(change: StoredChange) -> str:
    """Return a change's kind, such as "session", whether this version knows the kind or not."""
    return change.kind if isinstance(change, OpaqueChange) else model.kind_of_change(change)


def to_json(change: StoredChange) -> Json:
    """Return a change as the JSON object that clients send and receive."""
    if isinstance(change, OpaqueChange):
        return {"kind": change.kind, "id": change.id, **change.fields}
    return dict(msgspec.to_builtins(change))


class SessionFilter(Struct, kw_only=True):
    """Which top-level sessions to include and, for a search, the times of messages (`until` excluded)."""

    projects: list[str] | None = None
    exclude_projects: list[str] = []
    agent: str | None = None
    since: int | None = None
    until: int | None = None


class SessionMatch(Struct):
    """A top-level session that a search found, with the best message in it or in its subagents."""

    owner: int
    session: Session
    score: float
    text: str
