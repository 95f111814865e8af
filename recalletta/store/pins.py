"""The `pins` table: which entries and sessions are put in every start context."""

from recalletta.model import Session
from recalletta.store import outbox, sessions
from recalletta.store.database import Store

PINNED = "id IN (SELECT id FROM pins WHERE pinned)"


def set_pin(store: Store, target: str, pinned: bool) -> bool:
    """Pin or unpin the entry or session with this id, and queue the upload. Return False if it was
    so already.
    """
    with store.transaction():
        found = store.rows("SELECT pinned, revision FROM pins WHERE id = ?", target)
        was_pinned, revision = found[0] if found else (False, 0)
        if was_pinned != pinned:
            put_pin(store, target, pinned, revision + 1)
    return bool(was_pinned != pinned)


def put_pin(store: Store, target: str, pinned: bool, revision: int) -> None:
    """Store a pin's state under the given revision, and queue its upload.

    Pinning also deletes any proposal to pin the target again.
    """
    store.db.execute(
        """INSERT INTO pins (id, pinned, revision) VALUES (?1, ?2, ?3)
        ON CONFLICT (id) DO UPDATE SET pinned = ?2, revision = ?3""",
        (target, pinned, revision),
    )
    if pinned:
        store.run("DELETE FROM proposals WHERE target = ? AND action = 'repin'", target)
    outbox.add_rows(store, "pin", "id = ?", target)


def get_pinned_ids(store: Store) -> set[str]:
    """Return the ids of all pinned entries and sessions."""
    return set(store.column("SELECT id FROM pins WHERE pinned"))


def list_pinned_sessions(store: Store, scope: sessions.Scope) -> list[Session]:
    """Return a scope's pinned sessions, the most recently active first."""
    if not store.value(f"SELECT 1 FROM sessions WHERE {PINNED}"):  # a scope reads all its sessions
        return []
    condition, values = scope.to_sql()
    return sessions.select(store, f"{PINNED} AND {condition} ORDER BY updated_at DESC", *values)
