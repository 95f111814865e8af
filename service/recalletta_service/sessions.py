"""Listing, reading and searching a user's sessions."""

from typing import Annotated

from msgspec import Meta, Struct

from recalletta.model import Count, Id, Json, Project, Session, message_json, session_json
from recalletta_service import words
from recalletta_service.model import Filters
from recalletta_service.storage import Records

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
