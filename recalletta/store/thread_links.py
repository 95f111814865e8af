"""Queries for the sessions that are linked to others by a plan, a fork, a branch or a pull request."""

from recalletta.model import Session
from recalletta.store import sessions, titles
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_LINKS = f"{titles.IS_INDEXED_TYPE} AND type = 'link' AND NOT retracted AND NOT undone"


def list_on_branch(store: Store, scope: Scope, branch: str, limit: int) -> list[Session]:
    """Return the latest top-level sessions in scope that ran on a branch, newest first."""
    condition, values = scope.to_sql()
    clauses = (
        f"branch = ? AND {condition} AND {sessions.IS_TOP_LEVEL} ORDER BY updated_at DESC LIMIT ?"
    )
    return sessions.select(store, clauses, branch, *values, limit)


def list_by_plan_or_fork(store: Store, session: Session) -> list[Session]:
    """Return the same owner's sessions that a session was planned in or forked from, and those that
    were planned in it or forked from it.
    """
    parent = session.parent if session.relation == "fork" else None
    condition = "id IN (?1, ?2) OR planned_in = ?3 OR (parent = ?3 AND relation = 'fork')"
    found = sessions.select(store, condition, session.planned_in, parent, session.id)
    return [other for other in found if other.owner == session.owner]


def list_by_pull_request(store: Store, session: Session) -> list[Session]:
    """Return the sessions of the same project for which an agent recorded one of this session's
    pull requests.
    """
    query = f"SELECT body FROM messages WHERE session = ? AND {_LINKS}"
    condition = f"""project = ? AND EXISTS (
        SELECT 1 FROM messages WHERE session = sessions.pk AND {_LINKS} AND body = ?)"""
    bodies = store.column(query, sessions.primary_key(store, session.id))
    return [s for body in bodies for s in sessions.select(store, condition, session.project, body)]
