"""Listing, reading and searching a user's sessions, and those that are shared with them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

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
from recalletta_service import access, words
from recalletta_service.access import View, remotes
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
    owner: str | None  # None for the user's own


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
    found = [
        (session, view)
        for view, filters in _chosen(records, asked.project, [], Filters(agent=asked.agent or None))
        for session in view.records.newest_sessions(filters, asked.limit)
    ]
    found.sort(key=lambda each: (-each[0].started_at, -each[0].updated_at))
    return [shown for session, view in found[: asked.limit] if (shown := _shown(view, session))]


def read(records: Records, id: str, page: Page) -> Json | None:
    """Of several sessions with this id: the user's own, a top-level one, the latest."""
    for view in access.views(records):
        called = view.records.sessions("id", id) or view.records.sessions("session_id", id)
        for session in sorted(called, key=lambda s: (s.relation == "subagent", -s.updated_at)):
            if shown := _shown(view, session):
                messages = view.records.messages(session.id, page.offset, page.limit + 1)
                return shown | {
                    "messages": [message_json(message) for message in messages[: page.limit]],
                    "next_offset": page.offset + page.limit if len(messages) > page.limit else None,
                }
    return None


def search(records: Records, asked: Search) -> list[Json]:
    wanted = Filters(agent=asked.agent or None, since=asked.since, until=asked.until)
    phrases = words.phrases(asked.query)
    found = [
        (hit, view)
        for view, filters in _chosen(records, asked.project, asked.exclude_projects, wanted)
        for hit in view.records.search(phrases, filters, asked.limit)
    ]
    found.sort(key=lambda each: -each[0].score)
    return [
        shown
        | {"type": "session", "score": hit.score, "snippet": words.snippet(hit.text, asked.query)}
        for hit, view in found[: asked.limit]
        if (shown := _shown(view, hit.session))
    ]


def _shown(view: View, stored: Session) -> Json | None:
    if not isinstance(session := view.shown(stored), Session):
        return None
    project = view.get("project", session.project)
    shown = session_json(session, project.name if isinstance(project, Project) else "")
    return shown | {"owner": view.grant.owner.name if view.grant else None}


def _chosen(
    records: Records, name: str | None, excluded: list[str], filters: Filters
) -> list[tuple[View, Filters]]:
    """Where to look. A teammate's project also answers to the id of an own one with its remote.

    `name` may itself be an id, even of a project that has not arrived.
    """
    own, *others = access.views(records)
    projects = records.every(Project) if name or excluded else []
    merged = {project.id: records.survivor(project.id) for project in projects}
    named = [name, *(p.id for p in projects if _is_called(p, name))] if name else []
    named, excluded = ([*ids, *filter(None, map(merged.get, ids))] for ids in (named, excluded))
    chosen = [(own, replace(filters, projects=named or None, exclude_projects=excluded))]

    def is_among(theirs: Project, ids: list[str]) -> bool:
        return theirs.id in ids or any(
            remotes(theirs) & remotes(p) for p in projects if p.id in ids
        )

    for view in others:
        is_readable = view.grant and view.grant.scope == "sessions"
        theirs = view.get("project", view.grant.project) if view.grant and is_readable else None
        if not isinstance(theirs, Project) or is_among(theirs, excluded):
            continue
        if not name or _is_called(theirs, name) or is_among(theirs, named):
            chosen.append((view, replace(filters, projects=[theirs.id], shared=True)))
    return chosen


def _is_called(project: Project, name: str) -> bool:
    places = (remote.removeprefix("remote:") for remote in remotes(project))
    ending = f"/{name}".casefold()
    return any(f"/{known}".casefold().endswith(ending) for known in (project.name, *places))
