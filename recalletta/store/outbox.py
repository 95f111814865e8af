"""The queue of changes to upload. It is written in the transaction that makes each change."""

from collections.abc import Iterable
from typing import NamedTuple

from recalletta.model import Json
from recalletta.store.database import Store
from recalletta.store.policy import Policy

# Lower ranks go first, so that a deletion never waits behind history.
DELETIONS, PROJECTS, HISTORY = 0, 1, 2

_INSERT = "INSERT OR REPLACE INTO outbox (kind, ref, rank, session)"
_SHARED = "SELECT id FROM projects WHERE NOT local_only"


class Item(NamedTuple):
    sequence: int
    kind: str
    ref: int
    attempts: int


def is_open(store: Store) -> bool:
    """Without a login nothing is queued; logging in queues whatever is stored."""
    return store.get("service") is not None


def add_deletion(store: Store, kind: str, ref: int | None) -> None:
    if is_open(store):
        store.run(f"{_INSERT} VALUES (?, ?, ?, NULL)", kind, ref, DELETIONS)


def add_project(store: Store, project: str) -> None:
    """A project is uploaded only once it has a session."""
    if is_open(store):
        store.run(
            f"""{_INSERT} SELECT 'project', pk, ?, NULL FROM projects WHERE id = ? AND NOT local_only
            AND EXISTS (SELECT 1 FROM sessions WHERE project = projects.id)""",
            PROJECTS,
            project,
        )


def add_in_session(store: Store, session: int, kind: str, refs: Iterable[int]) -> None:
    shared = f"SELECT 1 FROM sessions WHERE pk = ? AND project IN ({_SHARED})"
    if is_open(store) and store.value(shared, session):
        rows = ((kind, ref, HISTORY, session) for ref in refs)
        store.db.executemany(f"{_INSERT} VALUES (?, ?, ?, ?)", rows)


def add_history(store: Store, project: str) -> None:
    """Queue all that is stored of a project, newest session first."""
    if not is_open(store):
        return
    add_project(store, project)
    newest_first = "SELECT pk FROM sessions WHERE project = ? ORDER BY updated_at DESC"
    for session in store.column(newest_first, project):
        add_in_session(store, session, "session", [session])
        messages = store.column(
            "SELECT pk FROM messages WHERE session = ? ORDER BY number", session
        )
        add_in_session(store, session, "message", messages)


def add_everything(store: Store) -> None:
    with store.transaction():
        for kind, table in (("tombstone", "tombstones"), ("scrub", "scrubs")):
            for ref in store.column(f"SELECT pk FROM {table}"):
                add_deletion(store, kind, ref)
        for project in store.column(_SHARED):
            add_history(store, project)


def drop_project(store: Store, project: str) -> None:
    store.run(
        """DELETE FROM outbox WHERE session IN (SELECT pk FROM sessions WHERE project = ?1)
        OR kind = 'project' AND ref IN (SELECT pk FROM projects WHERE id = ?1)""",
        project,
    )


def hold_excluded(store: Store, policy: Policy) -> None:
    """Keep back what was queued before its folder was excluded, and release what no longer is."""
    if not (policy.exclude or policy.only):
        if store.value("SELECT 1 FROM outbox WHERE state = 'held'"):
            store.run("UPDATE outbox SET state = 'pending' WHERE state = 'held'")
        return
    queued = "SELECT pk, cwd FROM sessions WHERE EXISTS (SELECT 1 FROM outbox WHERE session = pk)"
    folders = dict(store.rows(queued))
    allowed = {cwd: policy.allows_folder(cwd) for cwd in set(folders.values())}
    with store.transaction():
        for session, cwd in folders.items():
            old, new = ("held", "pending") if allowed[cwd] else ("pending", "held")
            update = "UPDATE outbox SET state = ? WHERE session = ? AND +state = ?"
            store.run(update, new, session, old)
        store.run(
            """UPDATE outbox SET state = iif(EXISTS (
                SELECT 1 FROM sessions JOIN projects ON project = projects.id
                WHERE projects.pk = outbox.ref AND NOT EXISTS (
                    SELECT 1 FROM outbox AS o WHERE o.session = sessions.pk AND +o.state = 'held')
            ), 'pending', 'held') WHERE kind = 'project' AND state != 'parked'"""
        )


def pending(store: Store, limit: int, up_to_rank: int = HISTORY) -> list[Item]:
    rows = store.rows(
        """SELECT sequence, kind, ref, attempts FROM outbox WHERE state = 'pending' AND rank <= ?
        ORDER BY rank, attempts, sequence LIMIT ?""",
        up_to_rank,
        limit,
    )
    return [Item(*row) for row in rows]


def remove(store: Store, items: Iterable[Item]) -> None:
    with store.transaction():
        store.db.executemany(
            "DELETE FROM outbox WHERE sequence = ?", ((i.sequence,) for i in items)
        )


def note_failure(store: Store, item: Item, error: str, *, park: bool) -> None:
    store.run(
        "UPDATE outbox SET attempts = attempts + 1, error = ?, state = ? WHERE sequence = ?",
        error,
        "parked" if park else "pending",
        item.sequence,
    )


def retry_parked(store: Store) -> int:
    update = "UPDATE outbox SET state = 'pending', attempts = 0 WHERE state = 'parked'"
    return store.run(update).rowcount


def counts(store: Store) -> dict[str, int]:
    found = dict(store.rows("SELECT state, count(*) FROM outbox GROUP BY state"))
    return {state: found.get(state, 0) for state in ("pending", "parked", "held")}


def summary(store: Store) -> list[Json]:
    """The queue, with a session's changes in one row per state."""
    rows = store.rows(
        """SELECT state, iif(session IS NULL, kind, 'session'), sessions.id, title, count(*),
            max(error)
        FROM outbox LEFT JOIN sessions ON sessions.pk = session
        GROUP BY 1, 2, 3 ORDER BY state != 'parked', min(rank), min(sequence)"""
    )
    names = ("state", "kind", "session", "title", "changes", "error")
    return [dict(zip(names, row, strict=True)) for row in rows]
