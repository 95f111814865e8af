"""The dashboard's endpoint for searching as you type."""

from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalletta import times
from recalletta.actions.search import hit_json, search_memory
from recalletta.actions.search_as_you_type import complete_query, locate_snippet
from recalletta.model import Json
from recalletta.search import engine
from recalletta.store import sessions
from recalletta.text import to_storable
from recalletta.web import markdown_ast
from recalletta.web.request_context import RequestContext

_SEARCHED_TYPES = {
    None: ("messages", "kb", "rules"),
    "sessions": ("messages",),
    "kb": ("kb",),
    "rules": ("rules",),
}


class SearchRequest(Struct):
    """A query and its filters."""

    query: str = ""
    project: str | None = None
    agent: str | None = None
    when: str | None = None
    type: Literal["sessions", "kb", "rules"] | None = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 25


def search(context: RequestContext, request: SearchRequest) -> Json:
    """Return the best hits with highlighted snippets, or without a query the latest sessions.

    A query first has the index updated and its unfinished last word completed. The reply gives the
    query that was used, and whether the index is behind.
    """
    store, index = context.store, context.shared.index
    when = times.parse_span(request.when) if request.when else None
    scope = replace(context.build_scope(request.project), agent=request.agent, when=when)
    query = to_storable(request.query)
    if not query.strip():
        latest = sessions.list_newest(store, scope, request.limit, "updated_at")
        listed = [context.session_json(session) | {"type": "session"} for session in latest]
        return {"hits": listed, "query": "", "total": sessions.count(store, scope)}
    is_current = context.update_index()
    query = complete_query(index, query)
    types = _SEARCHED_TYPES[request.type]
    pattern = markdown_ast.compile_query(query)
    hits = []
    for hit in search_memory(store, context.config, index, query, scope, request.limit, types, 0):
        described = hit_json(hit, context.project_names)
        described["snippet"] = markdown_ast.mark_matches([hit.snippet], pattern)
        if (
            pattern
            and isinstance(hit, engine.SessionHit)
            and (ids := locate_snippet(store, hit, pattern))
        ):
            described["in"], described["message"] = ids
        hits.append(described)
    return {"hits": hits, "query": query, "is_behind": not is_current}
