"""Queries for what describes a session: its to-do list, its links and its plans."""

from recalletta.model import STRUCTURE_TYPES, Message, Session
from recalletta.store import messages, sessions, titles
from recalletta.store.database import Store
from recalletta.store.sqlite import decompress_text

_OPEN_ITEM = "- [ ] "


def list_of_type(store: Store, session: str, kind: str) -> list[Message]:
    """Return a session's plans, summaries, to-do lists or links in order, without undone ones."""
    clauses = f"AND {titles.IS_INDEXED_TYPE} AND type = ? ORDER BY +number"
    return list(messages.select(store, session, clauses, kind))


def list_open_todos(store: Store, session: str) -> list[str]:
    """Return the open items of a session's to-do list, or none if an undone turn wrote that list."""
    if not (found := list_of_type(store, session, "todos")):
        return []
    todos = found[-1]
    # A list is revised in place, so the position in its revision tells which turn wrote it.
    query = f"""SELECT undone FROM messages WHERE session = ? AND ordinal <= ? AND NOT retracted
        AND type NOT IN {STRUCTURE_TYPES} ORDER BY number DESC LIMIT 1"""
    if store.value(query, sessions.primary_key(store, session), todos.revision[2]):
        return []
    lines = todos.text.split("\n")
    return [line.removeprefix(_OPEN_ITEM) for line in lines if line.startswith(_OPEN_ITEM)]


def list_planned_in(store: Store, session: str) -> list[Session]:
    """Return the sessions that name this one as the source of their plan."""
    return sessions.select(store, "planned_in = ?", session)


def get_opening_plan(store: Store, session: str) -> Message | None:
    """Return the plan that a session began with, or None."""
    key = titles.find_opening_plan(store, session)
    return None if key is None else messages.get_by_primary_key(store, key)


def list_with_same_plan(store: Store, project: str, plans: list[Message]) -> list[Message]:
    """Return a project's plans that have the text of one of these, apart from white space."""
    if not (wanted := {tuple(plan.text.split()) for plan in plans}):
        return []
    query = f"""SELECT pk, body FROM messages WHERE {titles.IS_INDEXED_TYPE} AND type = 'plan'
        AND NOT retracted AND session IN (SELECT pk FROM sessions WHERE project = ?)"""
    rows = store.rows(query, project)
    keys = [key for key, body in rows if tuple(decompress_text(body).split()) in wanted]
    return [plan for key in keys if (plan := messages.get_by_primary_key(store, key))]
