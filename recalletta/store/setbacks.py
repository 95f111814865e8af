"""Queries for the changes to a file that the user refused."""

from recalletta.store.database import Store
from recalletta.store.sessions import Scope


def list_refusals(store: Store, scope: Scope, path: str) -> list[tuple[int, int, int]]:
    """Return the refused edits of a file that a prompt follows, newest first.

    Each is (the call's position, the call's primary key, the prompt's primary key).
    """
    condition, values = scope.to_sql()
    query = f"""SELECT edit.number, edit.pk, said.pk FROM messages AS result
        JOIN messages AS edit ON edit.session = result.session AND edit.id = result.call
        JOIN messages AS said ON said.session = result.session AND said.number = result.number + 1
        WHERE result.session IN (SELECT pk FROM sessions WHERE {condition}
            AND EXISTS (SELECT 1 FROM touched WHERE session = pk AND path = ? AND edited))
        AND result.stopped = 'refused' AND edit.edits AND said.type = 'prompt'
        AND NOT said.retracted AND ? IN (SELECT value FROM json_each(edit.files))
        ORDER BY said.at DESC LIMIT 1"""
    return store.rows(query, *values, path, path)
