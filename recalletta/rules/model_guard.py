"""The one thing that no model may do: change which rules are active, or what they say."""

from collections.abc import Iterator
from contextlib import contextmanager

from recalletta.store.database import Store


@contextmanager
def sparing_active_rules(store: Store) -> Iterator[None]:
    """Inside a transaction: take back all that the block did, if it did that."""
    query = "SELECT id, text FROM rules WHERE status = 'active' ORDER BY pk"
    active = store.rows(query)
    store.run("SAVEPOINT guarded")
    yield
    if store.rows(query) != active:
        store.run("ROLLBACK TO guarded")
    store.run("RELEASE guarded")
