"""Searching the sessions on the service, for `search --remote`."""

from recalletta.config import Config
from recalletta.model import Json
from recalletta.search import query_parser
from recalletta.store import erasure, redaction, sharing
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.sync import account, shares
from recalletta.text import truncate_middle

_MAX_HITS = 100
_TEXT_FIELDS = ("title", "snippet", "project", "cwd", "branch")


def search_service(
    store: Store, config: Config, query: str, scope: Scope, limit: int
) -> list[Json]:
    """Return the service's best hits, redacted, and without those that this machine must not show.

    `scope.project` may be a project's id, or a name that only the service knows.
    """
    since, until = scope.when or (None, None)
    request = {
        "query": truncate_middle(query, query_parser.MAX_CHARACTERS),
        "limit": min(limit, _MAX_HITS),
        "project": scope.project,
        "agent": scope.agent,
        "since": since,
        "until": until,
        "exclude_projects": scope.hidden_projects,
    }
    with account.connect(store) as service:
        hits = service.search(request)
        if any(_is_forgotten(store, hit) for hit in hits):  # fetch others to take their places
            hits = service.search(request | {"limit": _MAX_HITS})
    hits = shares.filter_accepted_hits(store, hits)
    redact = redaction.load(store, config).text  # the service does not scrub a teammate's text
    return [
        hit
        | {name: redact(hit[name]) for name in _TEXT_FIELDS if isinstance(hit.get(name), str)}
        | {"id": _local_session_id(store, hit)}
        for hit in hits
        if not (_is_forgotten(store, hit) or hit.get("id") in scope.hidden_sessions)
    ][:limit]


def _local_session_id(store: Store, hit: Json) -> str:
    """Return this machine's id for a hit's session. A teammate's id may be in use here already."""
    session_id = str(hit.get("id"))
    if owner := hit.get("owner"):
        return sharing.local_session_id(store, owner, session_id)
    return session_id


def _is_forgotten(store: Store, hit: Json) -> bool:
    """Return whether the user has forgotten a hit's session on this machine.

    The service still has a teammate's session, and the user's own while its deletion is queued.
    """
    session_id = str(hit.get("id"))
    if owner := hit.get("owner"):
        return sharing.is_session_forgotten(store, owner, session_id)
    return erasure.is_erased(store, session_id)
