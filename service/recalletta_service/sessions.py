"""Listing, reading and searching a user's sessions."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalletta.model import (
    Count,
    Id,
    Json,
    MessageType,
    Project,
    Relation,
    Session,
    message_json,
    session_json,
)
from recalletta_service import words
from recalletta_service.model import Filters
from recalletta_service.routing import Call, Operation
from recalletta_service.storage import Records
from recalletta_service.wire import Refusal

_PageSize = Annotated[int, Meta(ge=1, le=1000)]
_Moment = Annotated[int, Meta(ge=-(2**62), le=2**62)]


class Listing(Struct):
    project: str | None = None
    agent: str | None = None
    limit: _PageSize = 100


class Page(Struct):
    offset: Count = 0
    limit: _PageSize = 1000


class Search(Struct):
    query: Annotated[str, Meta(max_length=100_000)]
    limit: Annotated[int, Meta(ge=1, le=100)] = 10
    project: str | None = None
    agent: str | None = None
    since: _Moment | None = None
    until: _Moment | None = None
    exclude_projects: list[Id] = []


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


class ShownMessage(Struct):
    """Only a tool's message has `tool`, `files` and `failed`."""

    id: str
    role: Literal["user", "assistant", "tool"]
    type: MessageType
    text: str
    at: str
    tool: str | None = None
    files: list[str] = []
    failed: bool = False


class Transcript(ShownSession):
    messages: list[ShownMessage]
    next_offset: int | None


class Hit(ShownSession):
    type: Literal["session"]
    score: float
    snippet: str


class Sessions(Struct):
    sessions: list[ShownSession]


class Hits(Struct):
    hits: list[Hit]


def _list(call: Call) -> Json:
    with call.database.reading(call.user) as records:
        return {"sessions": newest(records, call.asked)}


def _read(call: Call) -> Json:
    with call.database.reading(call.user) as records:
        if session := read(records, call.path["id"], call.asked):
            return session
    raise Refusal(404, "not_found", "No session has this id.")


def _search(call: Call) -> Json:
    with call.database.reading(call.user) as records:
        return {"hits": search(records, call.asked)}


OPERATIONS = [
    Operation("GET", "/v1/sessions", _list, "List the newest sessions", Listing, {200: Sessions}),
    Operation("POST", "/v1/sessions/search", _search, "Search sessions", Search, {200: Hits}),
    Operation("GET", "/v1/sessions/{id:path}", _read, "Read a session", Page, {200: Transcript}),
]


def newest(records: Records, asked: Listing) -> list[Json]:
    filters = Filters(projects=_project_ids(records, asked.project), agent=asked.agent or None)
    return [_shown(records, session) for session in records.newest_sessions(filters, asked.limit)]


def read(records: Records, id: str, page: Page) -> Json | None:
    session = records.session(id) or records.session_called(id)
    if session is None:
        return None
    messages = records.messages(session.id, page.offset, page.limit + 1)
    return _shown(records, session) | {
        "messages": [message_json(message) for message in messages[: page.limit]],
        "next_offset": page.offset + page.limit if len(messages) > page.limit else None,
    }


def search(records: Records, asked: Search) -> list[Json]:
    filters = Filters(
        projects=_project_ids(records, asked.project),
        exclude_projects=asked.exclude_projects,
        agent=asked.agent or None,
        since=asked.since,
        until=asked.until,
    )
    return [
        _shown(records, hit.session)
        | {"type": "session", "score": hit.score, "snippet": words.snippet(hit.text, asked.query)}
        for hit in records.search(words.phrases(asked.query), filters, asked.limit)
    ]


def _shown(records: Records, session: Session) -> Json:
    project = records.project(session.project)
    return session_json(session, project.name if project else "")


def _project_ids(records: Records, name: str | None) -> list[str] | None:
    """`name` may itself be an id, even of a project that has not arrived."""
    if not name:
        return None
    return [name, *(project.id for project in records.projects() if _is_called(project, name))]


def _is_called(project: Project, name: str) -> bool:
    remotes = (a.removeprefix("remote:") for a in project.aliases if a.startswith("remote:"))
    ending = f"/{name}".casefold()
    return any(f"/{known}".casefold().endswith(ending) for known in (project.name, *remotes))
