"""Statistics on when, where and with which agent sessions ran, for the dashboard."""

from recalletta.store.database import Store
from recalletta.store.sessions import IS_TOP_LEVEL, Scope


def get_last_active_by_project(store: Store) -> dict[str, int]:
    """Map each project's id to the time at which one of its sessions was last updated."""
    return dict(store.rows("SELECT project, max(updated_at) FROM sessions GROUP BY project"))


def list_agents_by_use(store: Store) -> list[str]:
    """Return the agents that have stored sessions, the one with the most first."""
    return store.column("SELECT agent FROM sessions GROUP BY 1 ORDER BY count(*) DESC")


def list_session_starts(store: Store, scope: Scope, since: int) -> list[tuple[int, str, str]]:
    """Return the start time, agent and project of each top-level session begun since a time."""
    condition, values = scope.to_sql()
    query = f"""SELECT started_at, agent, project FROM sessions
        WHERE {condition} AND {IS_TOP_LEVEL} AND started_at >= ?"""
    return store.rows(query, *values, since)
