"""Queries for the sessions that may have written a file's lines."""

from collections.abc import Collection

from recalletta.store.database import Store, placeholders
from recalletta.store.sessions import Scope


def list_editors(store: Store, scope: Scope, paths: Collection[str], limit: int) -> dict[str, str]:
    """Return the latest sessions that edited any of these paths, as {session id: project id}."""
    condition, values = scope.to_sql()
    edited = f"SELECT session FROM touched WHERE edited AND path IN ({placeholders([*paths])})"
    query = f"""SELECT id, project FROM sessions WHERE {condition} AND pk IN ({edited})
        ORDER BY updated_at DESC LIMIT ?"""
    return dict(store.rows(query, *values, *paths, limit))


def list_nearest_in_time(store: Store, scope: Scope, at: int, limit: int) -> dict[str, str]:
    """Return the sessions that ran at a time or closest to it, as {session id: project id}."""
    condition, values = scope.to_sql()
    query = f"""SELECT id, project FROM sessions WHERE {condition}
        ORDER BY max(0, started_at - ?, ? - updated_at) LIMIT ?"""
    return dict(store.rows(query, *values, at, at, limit))
