"""Queries that remove sessions older than the retention period, and tidy the database."""

from recalletta.model import Session
from recalletta.store import erasure, sessions
from recalletta.store.database import Store


def list_removable_sessions(store: Store, before: int) -> list[Session]:
    """Return the sessions last updated before a time that nothing still needs, oldest first.

    A session that is recent, pinned or not yet uploaded stays, and so do its ancestors and all
    their subagents.
    """
    if not store.value("SELECT 1 FROM sessions WHERE updated_at < ?", before):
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
        before,
    )


def retire_session(store: Store, session: Session) -> None:
    """Remove a session from this machine alone, keep its messages from being stored again, and
    schedule a purge.

    Rejected rules are unlinked from it first, so that they outlive it.
    """
    session_id = sessions.move_to_spare_id(store, session.id)
    store.run("REPLACE INTO retired VALUES (?, ?)", session_id, session.updated_at)
    _detach_rejected_rules(store, session_id)
    erasure.delete_session_rows(store, sessions.primary_key(store, session_id) or 0)


def optimize_database(store: Store) -> None:
    """Refresh SQLite's query statistics and checkpoint its log, without waiting for anyone."""
    store.rows("PRAGMA optimize")
    store.rows("PRAGMA wal_checkpoint(PASSIVE)")


def _detach_rejected_rules(store: Store, session: str) -> None:
    """Unlink rejected rules from a session, so that they outlive it and are not learned again."""
    rejected = "SELECT id FROM rules WHERE status = 'rejected'"
    store.run(f"DELETE FROM rule_evidence WHERE session = ? AND rule IN ({rejected})", session)
    store.run(f"UPDATE rules SET session = NULL WHERE session = ? AND id IN ({rejected})", session)
