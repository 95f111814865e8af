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
from recalletta_service import access
from recalletta_service.access import View, remotes
from recalletta_service.http.requests import Refusal
from recalletta_service.http.routes import Call, Operation
from recalletta_service.model import Filters
from recalletta_service.storage import Records, session_search, tokenize

MAX_TEXT = 4 * 2**20  # characters; a page ends with the message that takes it past this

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
    filters, shared = _chosen(records, asked.project, [])
    filters = replace(filters, agent=asked.agent or None)
    places = [(View(records), filters)]
    places += [(view, replace(filters, projects=[id])) for (_, id), view in shared.items()]
    found = [
        (session, view)
        for view, wanted in places
        for session in session_search.newest(records.db, view.records.user.id, wanted, asked.limit)
    ]
    found.sort(key=lambda each: (-each[0].started_at, -each[0].updated_at))
    return [shown for session, view in found[: asked.limit] if (shown := _shown(view, session))]


def read(records: Records, id: str, page: Page) -> Json | None:
    """Of several sessions with this id: the user's own, a top-level one, the latest."""
    for view in access.views(records):
        called = view.records.sessions("id", id) or view.records.sessions("session_id", id)
        for session in sorted(called, key=lambda s: (s.relation == "subagent", -s.updated_at)):
            if shown := _shown(view, session):
                return shown | _messages(view.records, session.id, page)
    return None


def _messages(records: Records, session: str, page: Page) -> Json:
    shown: list[Json] = []
    size = 0
    for message in records.messages(session, page.offset, page.limit + 1):
        if len(shown) == page.limit or size >= MAX_TEXT:
            return {"messages": shown, "next_offset": page.offset + len(shown)}
        shown.append(message_json(message))
        size += len(message.text)
    return {"messages": shown, "next_offset": None}


def search(records: Records, asked: Search) -> list[Json]:
    filters, shared = _chosen(records, asked.project, asked.exclude_projects)
    filters = replace(filters, agent=asked.agent or None, since=asked.since, until=asked.until)
    user, phrases = records.user.id, tokenize.phrases(asked.query)
    hits = []
    for hit in session_search.search(records.db, user, phrases, filters, asked.limit, shared):
        view = View(records) if hit.owner == user else shared[hit.owner, hit.session.project]
        if shown := _shown(view, hit.session):
            snippet = tokenize.snippet(hit.text, asked.query)
            hits.append(shown | {"type": "session", "score": hit.score, "snippet": snippet})
    return hits


def _shown(view: View, stored: Session) -> Json | None:
    if not isinstance(session := view.shown(stored), Session):
        return None
    project = view.get("project", session.project)
    shown = session_json(session, project.name if isinstance(project, Project) else "")
    return shown | {"owner": view.grant.owner.name if view.grant else None}


def _chosen(
    records: Records, name: str | None, excluded: list[str]
) -> tuple[Filters, dict[tuple[int, str], View]]:
    """The user's own projects to look in, and the shared ones by their owner and id.

    `name` may itself be an id, even of a project that has not arrived. A shared project also
    answers to an own one with which it has a remote in common.
    """
    own = records.every(Project) if name or excluded else []
    named = [name, *(project.id for project in own if _is_called(project, name))] if name else []
    named, excluded = _with_merged(records, own, named), _with_merged(records, own, excluded)

    def is_among(theirs: Project, ids: set[str]) -> bool:
        return theirs.id in ids or any(remotes(theirs) & remotes(p) for p in own if p.id in ids)

    shared = {}
    for view in access.views(records):
        theirs = view.project_of_sessions()
        is_named = theirs and (not name or _is_called(theirs, name) or is_among(theirs, {*named}))
        if theirs and is_named and not is_among(theirs, {*excluded}):
            shared[view.records.user.id, theirs.id] = view
    return Filters(projects=named or None, exclude_projects=excluded), shared


def _with_merged(records: Records, own: list[Project], ids: list[str]) -> list[str]:
    merged = {project.id for project in own if project.merged_into}
    return [*ids, *map(records.survivor, merged.intersection(ids))]


def _is_called(project: Project, name: str) -> bool:
    places = (remote.removeprefix("remote:") for remote in remotes(project))
    ending = f"/{name}".casefold()
    return any(f"/{known}".casefold().endswith(ending) for known in (project.name, *places))
