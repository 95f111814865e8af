"""Counts of a project's knowledge-base entries, for `project show` and `project share`."""

from recalletta.store.database import Store


def count_entries(store: Store, project: str) -> int:
    """Return how many entries a project has, those of teammates included."""
    return int(store.value("SELECT count(*) FROM entries WHERE project = ?", project))


def count_own_entries(store: Store, project: str) -> int:
    """Return how many of a project's entries did not come from a teammate."""
    query = "SELECT count(*) FROM entries WHERE project = ? AND owner IS NULL"
    return int(store.value(query, project))
