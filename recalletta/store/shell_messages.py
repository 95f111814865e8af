"""Queries for the calls and results of shell tools, from which working commands are learned."""

from collections.abc import Callable

from recalletta.model import Message
from recalletta.store import messages
from recalletta.store.database import Store, placeholders
from recalletta.store.sessions import Scope, primary_key


def list_latest(
    store: Store, session: str, is_shell_tool: Callable[[str], bool], limit: int
) -> list[Message]:
    """Return in order up to `limit` of a session's latest shell calls and results."""
    query = """SELECT DISTINCT tool FROM (SELECT tool FROM messages
        WHERE session = ? AND type = 'call' ORDER BY number DESC LIMIT ?)"""
    tools = list(filter(is_shell_tool, store.column(query, primary_key(store, session), limit)))
    clauses = f"AND tool IN ({placeholders(tools)}) ORDER BY number DESC LIMIT ?"
    return list(messages.select(store, session, clauses, *tools, limit))[::-1] if tools else []


def get_position(store: Store, session: str, message: str) -> int:
    """Return the position of a stored message in its session."""
    query = "SELECT number FROM messages WHERE session = ? AND id = ?"
    return int(store.value(query, primary_key(store, session), bytes.fromhex(message)) or 0)


def list_latest_projects(store: Store, scope: Scope, limit: int) -> list[str]:
    """Return the ids of the projects with sessions in scope, the most recently active first."""
    condition, values = scope.to_sql()
    query = f"""SELECT project FROM sessions WHERE {condition}
        GROUP BY project ORDER BY max(updated_at) DESC LIMIT ?"""
    return store.column(query, *values, limit)
