"""The queue of changes to upload. It is written in the transaction that makes each change."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from recalletta.model import Json
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy
from recalletta.store.projects import merges
from recalletta.store.replication.upload_filter import Gate, Verdict

# Lower ranks go first, so that a deletion never waits behind history.
DELETIONS, PROJECTS, KNOWLEDGE, HISTORY, BACKLOG = range(5)

_INSERT = "INSERT OR REPLACE INTO outbox (kind, ref, rank, session)"
# An item of the backlog stands for a session and all its messages, until `unfold` queues those.
_CHANGES = f"""sum(iif(rank < {BACKLOG}, 1,
    (SELECT ifnull(max(number) + 2, 1) FROM messages WHERE messages.session = outbox.session)))"""
_IN_ORDER = "ORDER BY rank, attempts, sequence"
_SHARED = "SELECT id FROM projects WHERE NOT local_only"
_TABLES = {
    "project": "projects",
    "merge": "merges",
    "rule": "rules",
    "entry": "entries",
    "version": "versions",
    "pin": "pins",
    "mail": "mail",
}
_DELETIONS = {
    "choice": "choices",  # as urgent as a deletion
    "tombstone": "tombstones",
    "scrub": "scrubs",
    "erased rule": "rule_tombstones",
    "erased entry": "entry_tombstones",
}


class Item(NamedTuple):
    sequence: int
    kind: str
    ref: int
    attempts: int


def is_open(store: Store) -> bool:
    """Without a login nothing is queued; logging in queues whatever is stored."""
    return store.get("service") is not None


@contextmanager
def muted(store: Store, is_muted: bool = True) -> Iterator[None]:
    """Queue nothing meanwhile: these changes came from the service."""
    before, store.is_muted = store.is_muted, is_muted
    try:
        yield
    finally:
        store.is_muted = before


def _queues(store: Store) -> bool:
    return not store.is_muted and is_open(store)


def add_deletion(store: Store, kind: str, ref: int | None) -> None:
    if _queues(store):
        store.run(f"{_INSERT} VALUES (?, ?, ?, NULL)", kind, ref, DELETIONS)


def add(store: Store, kind: str, condition: str, *values: object) -> None:
    """Queue the rows of a kind that belongs to no one session, but none that must stay here."""
    if not _queues(store):
        return
    judge, rank = Gate(store, Policy()), PROJECTS if kind in ("project", "merge") else KNOWLEDGE
    rows = f"FROM {_TABLES[kind]} WHERE {condition}"
    if kind in ("rule", "entry"):
        for project in store.column(f"SELECT DISTINCT project {rows}", *values):
            add_project(store, project)
    for ref in store.column(f"SELECT pk {rows} ORDER BY pk", *values):
        if judge.verdict(kind, ref) == Verdict.GOES:
            store.run(f"{_INSERT} VALUES (?, ?, ?, NULL)", kind, ref, rank)


def add_project(store: Store, project: str, *, merged_too: bool = False) -> None:
    """A project is uploaded only once it has something in it, and so are those merged into it."""
    add(store, "project", "id = ?", project)
    is_first = store.value("SELECT NOT is_synced FROM projects WHERE id = ?", project)
    if _queues(store) and (merged_too or is_first):
        for merged in store.column("SELECT id FROM merges"):
            if merges.survivor(store, merged) == project:
                add(store, "merge", "id = ?", merged)


def add_in_session(store: Store, session: int, kind: str, refs: Iterable[int]) -> None:
    shared = f"SELECT 1 FROM sessions WHERE pk = ? AND owner IS NULL AND project IN ({_SHARED})"
    if _queues(store) and store.value(shared, session):
        rows = ((kind, ref, HISTORY, session) for ref in refs)
        store.db.executemany(f"{_INSERT} VALUES (?, ?, ?, ?)", rows)


def add_about(store: Store, session: str) -> None:
    """Queue what had to stay while it was not known that this session may be uploaded."""
    _add_about_any(store, "?1", session)


def _add_about_any(store: Store, sessions: str, value: str) -> None:
    quoted = f"SELECT rule FROM rule_evidence WHERE session IN ({sessions})"
    add(store, "rule", f"session IN ({sessions}) OR id IN ({quoted})", value)
    add(store, "mail", f"sender IN ({sessions}) OR recipient IN ({sessions})", value)
    add(store, "pin", f"id IN ({sessions})", value)


def add_history(store: Store, project: str) -> None:
    """Queue all that is stored of a project."""
    add_project(store, project, merged_too=True)
    _add_knowledge(store, project)
    _add_about_any(store, "SELECT id FROM sessions WHERE project = ?1", project)
    _add_backlog(store, "project = ?", project)


def _add_backlog(store: Store, condition: str, *values: object) -> None:
    """A row for each message would lock the store for many seconds. The newest go first."""
    if _queues(store):
        store.run(
            f"""{_INSERT} SELECT 'backlog', pk, {BACKLOG}, pk FROM sessions
            WHERE {condition} AND owner IS NULL AND project IN ({_SHARED})
            ORDER BY updated_at DESC""",
            *values,
        )


def unfold(store: Store, room: int) -> None:
    """Queue the next sessions of the backlog, until about so many changes are pending."""
    room -= len(pending(store, room, HISTORY))
    following = "SELECT session FROM outbox WHERE state = 'pending' AND rank = ?"
    while room > 0 and (session := store.value(f"{following} {_IN_ORDER} LIMIT 1", BACKLOG)):
        store.run("DELETE FROM outbox WHERE kind = 'backlog' AND ref = ?", session)
        keys = store.column("SELECT pk FROM messages WHERE session = ? ORDER BY number", session)
        add_in_session(store, session, "session", [session])
        add_in_session(store, session, "message", keys)
        room -= len(keys) + 1


def _add_knowledge(store: Store, project: str | None) -> None:
    entries = "SELECT id FROM entries WHERE project IS ?"
    add(store, "rule", "project IS ?", project)
    add(store, "entry", "project IS ?", project)
    add(store, "version", f"entry IN ({entries})", project)
    add(store, "pin", f"id IN ({entries})", project)


def add_everything(store: Store) -> None:
    with store.transaction():
        for kind, table in _DELETIONS.items():
            for ref in store.column(f"SELECT pk FROM {table}"):
                add_deletion(store, kind, ref)
        for project in store.column(_SHARED):
            add_project(store, project, merged_too=True)
            _add_knowledge(store, project)
        _add_knowledge(store, None)
        _add_backlog(store, "TRUE")
        add(store, "pin", "TRUE")
        add(store, "mail", "TRUE")


def drop_project(store: Store, project: str) -> None:
    """Withdraw all that is queued of a project that has become local-only."""
    sessions = "SELECT pk FROM sessions WHERE project = ?"
    store.run(f"DELETE FROM outbox WHERE session IN ({sessions})", project)
    review(store)


def decline(store: Store, target: str) -> None:
    """Note that something was not taken from the feed, because its project is local-only."""
    store.run("INSERT OR IGNORE INTO declined VALUES (?)", target)


def accept(store: Store, target: str | None = None) -> None:
    """What was declined, or with None all of it, is now wanted: the feed must be read again."""
    which = "id = ?" if target else "? IS NULL"
    if store.run(f"DELETE FROM declined WHERE {which}", target).rowcount:
        store.set("pull_again", True)


def gate(store: Store) -> Gate:
    """With the exclusions that `hold_excluded` was last given."""
    exclude, only = store.get("held_by", ((), ()))
    return Gate(store, Policy(exclude=tuple(exclude), only=tuple(only)))


def review(store: Store) -> None:
    """Decide again about each queued item that belongs to no one session."""
    judge = gate(store)
    for sequence, kind, ref, state in store.rows(
        "SELECT sequence, kind, ref, state FROM outbox WHERE session IS NULL AND rank > ?",
        DELETIONS,
    ):
        new = {Verdict.GOES: "pending", Verdict.HELD: "held"}.get(judge.verdict(kind, ref))
        if not new:
            store.run("DELETE FROM outbox WHERE sequence = ?", sequence)
        elif state not in (new, "parked"):
            store.run("UPDATE outbox SET state = ? WHERE sequence = ?", new, sequence)


def hold_excluded(store: Store, policy: Policy) -> None:
    """Keep back what was queued before its folder was excluded, and release what no longer is."""
    limits = [[*policy.exclude], [*policy.only]] if policy.exclude or policy.only else None
    if limits != store.get("held_by"):
        with store.transaction():
            if store.get("held_by"):  # these may have gone without their quotes
                add(store, "rule", "id IN (SELECT rule FROM rule_evidence)")
            store.set("held_by", limits)
    if not limits:
        if store.value("SELECT 1 FROM outbox WHERE state = 'held'"):
            store.run("UPDATE outbox SET state = 'pending' WHERE state = 'held'")
        return
    # Another machine's folder is not ours to exclude, unless its transcript was read here too.
    queued = store.rows(
        """SELECT DISTINCT session, state, sessions.id, iif(is_pulled AND origin IS NULL, NULL, cwd)
        FROM outbox CROSS JOIN sessions ON sessions.pk = session WHERE state != 'parked'"""
    )
    refused = policy.refused((name, cwd) for _, _, name, cwd in queued if cwd is not None)
    with store.transaction():
        for session, old, name, _ in queued:
            if (new := "held" if name in refused else "pending") != old:
                update = "UPDATE outbox SET state = ? WHERE session = ? AND +state = ?"
                store.run(update, new, session, old)
        review(store)


def pending(store: Store, limit: int, up_to_rank: int = BACKLOG) -> list[Item]:
    rows = store.rows(
        f"""SELECT sequence, kind, ref, attempts FROM outbox WHERE state = 'pending' AND rank <= ?
        {_IN_ORDER} LIMIT ?""",
        up_to_rank,
        limit,
    )
    return [Item(*row) for row in rows]


def remove(store: Store, items: Iterable[Item]) -> None:
    with store.transaction():
        for item in items:
            store.run("DELETE FROM outbox WHERE sequence = ?", item.sequence)
            if item.kind == "project":
                store.run("UPDATE projects SET is_synced = 1 WHERE pk = ?", item.ref)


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
    found = dict(store.rows(f"SELECT state, {_CHANGES} FROM outbox GROUP BY state"))
    return {state: found.get(state, 0) for state in ("pending", "parked", "held")}


def summary(store: Store) -> list[Json]:
    """The queue, with a session's changes in one row per state."""
    rows = store.rows(
        f"""SELECT state, iif(session IS NULL, kind, 'session'), sessions.id, title, {_CHANGES},
            max(error)
        FROM outbox LEFT JOIN sessions ON sessions.pk = session
        GROUP BY 1, 2, 3 ORDER BY state != 'parked', min(rank), min(sequence)"""
    )
    names = ("state", "kind", "session", "title", "changes", "error")
    return [dict(zip(names, row, strict=True)) for row in rows]
