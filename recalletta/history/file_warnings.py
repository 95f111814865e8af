"""Finds the warning that a file's history holds for an agent that is about to work on it."""

from recalletta import times
from recalletta.history.tool_hint import ToolHint
from recalletta.model import stable_id
from recalletta.search.index import Index
from recalletta.store import messages, sessions, setbacks
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import one_line


def find(store: Store, index: Index, scope: Scope, path: str) -> ToolHint | None:
    """Return a warning if a change to this file was refused in an earlier session, else None."""
    for position, _, key in setbacks.list_refusals(store, scope, path):
        said = messages.get_by_primary_key(store, key)
        if said and (session := sessions.get(store, said.session)):
            who = f"Teammate {one_line(session.owner, 60)}" if session.owner else "The user"
            lines = [
                f"An edit to {one_line(path, 120)} was refused on {times.format_day(said.at)}.",
                f'{who} said then: "{one_line(said.text, 240)}"',
            ]
            return ToolHint(f"file{stable_id(path)[:16]}", session, position, lines)
    return None
