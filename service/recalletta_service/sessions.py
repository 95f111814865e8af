"""The `/v1/sessions` routes: list, read and search a user's own and shared sessions."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from recalletta.model import (
    STRUCTURE_TYPES,
    Count,
    Id,
    Json,
    MessageType,
    Project,
    Session,
    ShownSession,
    Stopped,
    message_json,
    session_json,
)
from recalletta_service.http.errors import HttpError
from recalletta_service.http.operation import ApiCall, Operation
from recalletta_service.storage import Records, session_search, tokenize
from recalletta_service.storage.model import SessionFilter
from recalletta_service.sync import share_visibility
from recalletta_service.sync.share_visibility import View, get_remotes

MAX_PAGE_CHARACTERS = 4 * 2**20  # characters; a page ends with the message that takes it past this

_PageSize = Annotated[int, Meta(ge=1, le=1000)]
_Timestamp = Annotated[int, Meta(ge=-(2**62), le=2**62)]


# The query string of `GET /v1/sessions`.
class Listing(Struct):
    project: str | None = None
    agent: str | None = None
    limit: _PageSize = 100


# The query string of `GET /v1/sessions/{id}`: which messages to return.
class Page(Struct):
    offset: Count = 0
    limit: _PageSize = 1000


# The body of `POST /v1/sessions/search`.
class Search(Struct):
    query: Annotated[str, Meta(max_length=100_000)]
    limit: Annotated[int, Meta(ge=1, le=100)] = 10
    project: str | None = None
    agent: str | None = None
    since: _Timestamp | None = None
    until: _Timestamp | None = None
    exclude_projects: list[Id] = []


class ShownMessage(Struct):
    """Only a tool's message has `tool`, `files` and `failed`, and only its output has `call`,
    `exit_status` and `stopped`.
    """

    id: str
    role: Literal["user", "assistant", "tool"]
    type: MessageType
    text: str
    at: str
    undone: bool
    tool: str | None = None
    files: list[str] = []
    failed: bool = False
    call: str | None = None
    exit_status: int | None = None
    stopped: Stopped | None = None


# The response of `GET /v1/sessions/{id}`.
class Transcript(ShownSession):
    messages: list[ShownMessage]
    next_offset: int | None


# A session that a search found.
class Hit(ShownSession):
    type: Literal["session"]
    score: float
    snippet: str


# The response of `GET /v1/sessions`.
class Sessions(Struct):
    sessions: list[ShownSession]


# The response of `POST /v1/sessions/search`.
class Hits(Struct):
    hits: list[Hit]


def _handle_list(call: ApiCall) -> Json:
    """Handle `GET /v1/sessions`: return the newest sessions that the caller may read."""
    with call.database.reading(call.user) as records:
        return {"sessions": list_sessions(records, call.params)}


def _handle_read(call: ApiCall) -> Json:
    """Handle `GET /v1/sessions/{id}`: return the session and a page of its messages, or raise 404."""
    with call.database.reading(call.user) as records:
        if session := read_session(records, call.path["id"], call.params):
            return session
    raise HttpError(404, "not_found", "No session has this id.")


def _handle_search(call: ApiCall) -> Json:
    """Handle `POST /v1/sessions/search`: return the sessions that best match the query."""
    with call.database.reading(call.user) as records:
        return {"hits": search_sessions(records, call.params)}


OPERATIONS = [
    Operation(
        "GET", "/v1/sessions", _handle_list, "List the newest sessions", Listing, {200: Sessions}
    ),
    Operation(
        "POST", "/v1/sessions/search", _handle_search, "Search sessions", Search, {200: Hits}
    ),
    Operation(
        "GET", "/v1/sessions/{id:path}", _handle_read, "Read a session", Page, {200: Transcript}
    ),
]


def list_sessions(records: Records, request: Listing) -> list[Json]:
    """Return the newest top-level sessions that pass the filters, both own and shared."""
    filters, shared = _select_projects(records, request.project, [])
    filters = replace(filters, agent=request.agent or None)
    sources = [(View(records), filters)]
    sources += [(view, replace(filters, projects=[id])) for (_, id), view in shared.items()]
    found = [
        (session, view)
        for view, wanted in sources
        for session in session_search.list_newest(
            records.db, view.records.user.id, wanted, request.limit
        )
    ]
    found.sort(key=lambda each: (-each[0].started_at, -each[0].updated_at))
    return [
        shown
        for session, view in found[: request.limit]
        if (shown := _session_to_json(view, session))
    ]


def read_session(records: Records, id: str, page: Page) -> Json | None:
    """Return a session and a page of its messages, or None if the user may read no such session.

    `id` is our id or the agent's. Of several matches, prefer the user's own, then a top-level
    session, then the latest.
    """
    for view in share_visibility.list_views(records):
        matches = view.records.find_sessions("id", id) or view.records.find_sessions(
            "session_id", id
        )
        for session in sorted(matches, key=lambda s: (s.relation == "subagent", -s.updated_at)):
            if shown := _session_to_json(view, session):
                return shown | _read_message_page(view.records, session.id, page)
    return None


def _read_message_page(records: Records, session: str, page: Page) -> Json:
    """Return a page of a session's messages, and the offset of the next page (None after the last).

    Its name, to-do list and links are no turns. They count in offsets, but are left out.
    """
    shown: list[Json] = []
    size = 0
    found = records.iter_session_messages(session, page.offset, page.limit + 1)
    for count, message in enumerate(found):
        if count == page.limit or size >= MAX_PAGE_CHARACTERS:
            return {"messages": shown, "next_offset": page.offset + count}
        if message.type not in STRUCTURE_TYPES:
            shown.append(message_json(message))
            size += len(message.text)
    return {"messages": shown, "next_offset": None}


def search_sessions(records: Records, request: Search) -> list[Json]:
    """Return the own and shared sessions that match the query, best first, with scores and snippets."""
    filters, shared = _select_projects(records, request.project, request.exclude_projects)
    filters = replace(
        filters, agent=request.agent or None, since=request.since, until=request.until
    )
    user = records.user.id
    phrases = tokenize.split_query(request.query)
    hits = []
    for hit in session_search.search(records.db, user, phrases, filters, request.limit, shared):
        view = View(records) if hit.owner == user else shared[hit.owner, hit.session.project]
        if shown := _session_to_json(view, hit.session):
            snippet = tokenize.make_snippet(hit.text, request.query)
            hits.append(shown | {"type": "session", "score": hit.score, "snippet": snippet})
    return hits


def _session_to_json(view: View, stored: Session) -> Json | None:
    """Return a session as JSON in the form that the view's reader may see, or None if hidden.

    The JSON includes the project's name and, for a shared session, the owner's.
    """
    if not isinstance(session := view.filter_change(stored), Session):
        return None
    project = view.get("project", session.project)
    shown = session_json(session, project.name if isinstance(project, Project) else "")
    return shown | {"owner": view.share.owner.name if view.share else None}


def _select_projects(
    records: Records, name: str | None, excluded: list[str]
) -> tuple[SessionFilter, dict[tuple[int, str], View]]:
    """Turn a project name and excluded ids into a filter for own projects, and views of shared
    ones.

    No `name` selects all projects. `name` may also be an id, even of a project that has not been
    uploaded. Only shares that include sessions give a view, keyed by owner and project id. A shared
    project is also selected or excluded through an own project with which it has a remote in
    common.
    """
    own = records.list_changes(Project) if name or excluded else []
    named = [name, *(project.id for project in own if _matches_name(project, name))] if name else []
    named = _add_survivors(records, own, named)
    excluded = _add_survivors(records, own, excluded)

    def is_among(shared_project: Project, ids: set[str]) -> bool:
        return shared_project.id in ids or any(
            get_remotes(shared_project) & get_remotes(p) for p in own if p.id in ids
        )

    shared = {}
    for view in share_visibility.list_views(records):
        shared_project = view.get_session_project()
        if shared_project is None:
            continue
        is_named = (
            not name or _matches_name(shared_project, name) or is_among(shared_project, set(named))
        )
        if is_named and not is_among(shared_project, set(excluded)):
            shared[view.records.user.id, shared_project.id] = view
    return SessionFilter(projects=named or None, exclude_projects=excluded), shared


def _add_survivors(records: Records, own: list[Project], ids: list[str]) -> list[str]:
    """Return the project ids, plus the projects that any of them were merged into."""
    merged = {project.id for project in own if project.merged_into}
    return [*ids, *map(records.resolve_project, merged.intersection(ids))]


def _matches_name(project: Project, name: str) -> bool:
    """Return True if the project's name or a remote ends in `name`, as whole path parts in any case."""
    remote_names = (remote.removeprefix("remote:") for remote in get_remotes(project))
    ending = f"/{name}".casefold()
    return any(f"/{known}".casefold().endswith(ending) for known in (project.name, *remote_names))
