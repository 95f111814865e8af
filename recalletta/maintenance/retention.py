"""Removes old sessions from this machine alone. Unlike forgetting, this is not synced."""

from datetime import date

from recalletta import times
from recalletta.config import Config
from recalletta.model import Session
from recalletta.store.database import Store
from recalletta.store.retention import list_removable_sessions, retire_session


def list_overdue(store: Store, config: Config) -> list[Session]:
    """Return the sessions that the retention period would remove, or none if no period is set.

    The limit moves once a day, because each removal costs a rewrite of the store and the index.
    """
    if not config.maintenance_retention_days:
        return []
    limit = times.days_span(date.today())[0] - config.maintenance_retention_days * times.DAY
    return list_removable_sessions(store, limit)


def remove_overdue(store: Store, config: Config) -> list[Session]:
    """Remove and return the sessions past the retention period. `erasure.purge` must follow."""
    if not list_overdue(store, config):
        return []
    with store.transaction():
        removed = list_overdue(store, config)
        for session in removed:
            retire_session(store, session)
    return removed
