"""Removing old sessions from this machine alone. Unlike forgetting, it tells nobody."""

from datetime import date

from recalletta import times
from recalletta.config import Config
from recalletta.model import Session
from recalletta.store import erasure, sessions
from recalletta.store.database import Store


def overdue(store: Store, config: Config) -> list[Session]:
    """A session is kept, with all its relatives, while one is recent, pinned or not yet uploaded.

    The limit moves once a day, because each removal costs a rewrite of the store and the index.
    """
    if not config.maintenance_retention_days:
        return []
    limit = times.days(date.today())[0] - config.maintenance_retention_days * times.DAY
    if not store.value("SELECT 1 FROM sessions WHERE updated_at < ?", limit):
        return []
    return sessions.select(
        store,
        """id NOT IN (WITH RECURSIVE kept (id) AS (
            SELECT id FROM sessions WHERE updated_at >= ?
                OR id IN (SELECT id FROM pins WHERE pinned)
                OR EXISTS (SELECT 1 FROM outbox WHERE session = sessions.pk)
            UNION SELECT parent FROM kept JOIN sessions USING (id) WHERE parent IS NOT NULL
            UNION SELECT child.id FROM kept JOIN sessions AS child ON child.parent = kept.id
                WHERE child.relation = 'subagent'
        ) SELECT id FROM kept) ORDER BY updated_at""",
        limit,
    )


def apply(store: Store, config: Config) -> list[Session]:
    """Returns what was removed. `erasure.purge` must follow."""
    if not overdue(store, config):
        return []
    with store.transaction():
        removed = overdue(store, config)
        for session in removed:
            name = sessions.vacate(store, session.id)
            store.run("REPLACE INTO retired VALUES (?, ?)", name, session.updated_at)
            _spare_rejections(store, name)
            erasure.remove(store, sessions.key(store, name) or 0)
    return removed


def _spare_rejections(store: Store, session: str) -> None:
    """A rejected rule that went with its session could be learned again."""
    rejected = "SELECT id FROM rules WHERE status = 'rejected'"
    store.run(f"DELETE FROM rule_evidence WHERE session = ? AND rule IN ({rejected})", session)
    store.run(f"UPDATE rules SET session = NULL WHERE session = ? AND id IN ({rejected})", session)
