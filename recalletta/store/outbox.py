"""The queue of changes to upload. It is written in the transaction that makes each change.

An item is `pending`, `parked` (the service rejected it) or `held` (blocked by the folder lists).
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from recalletta.model import Json
from recalletta.store import merged_projects, meta
from recalletta.store.database import Store
from recalletta.store.privacy.policy import Policy
from recalletta.store.privacy.upload_filter import UploadFilter, Verdict

# Lower ranks go first, so that a deletion never waits behind history.
DELETIONS, PROJECTS, KNOWLEDGE, HISTORY, BACKLOG = range(5)

ACCOUNT = meta.Key[Any]("service", None)  # the login; `sync/account.py` defines its fields
PULL_AGAIN = meta.Key[bool | None]("pull_again", None)  # the feed must be read from its start
# The `exclude` and `only` folder lists that the queue was last checked against.
_FOLDER_LISTS = meta.Key[list[list[str]] | None]("held_by", None)

_INSERT = "INSERT OR REPLACE INTO outbox (kind, ref, rank, session)"
# A backlog item counts as a session and all its messages, until those are queued one by one.
_CHANGE_COUNT = f"""sum(iif(rank < {BACKLOG}, 1,
    (SELECT ifnull(max(number) + 2, 1) FROM messages WHERE messages.session = outbox.session)))"""
_IN_ORDER = "ORDER BY rank, attempts, sequence"
_UPLOADABLE_PROJECTS = "SELECT id FROM projects WHERE NOT local_only"
_TABLES = {
    "project": "projects",
    "merge": "merges",
    "rule": "rules",
    "entry": "entries",
    "version": "versions",
    "pin": "pins",
    "mail": "mail",
}
_DELETION_TABLES = {
    "choice": "choices",  # as urgent as a deletion
    "tombstone": "tombstones",
    "scrub": "scrubs",
    "erased rule": "rule_tombstones",
    "erased entry": "entry_tombstones",
}


class Item(NamedTuple):
    """A queued change. `ref` is the primary key of its row in the table for its `kind`."""

    sequence: int
    kind: str
    ref: int
    attempts: int


def is_logged_in(store: Store) -> bool:
    """Return whether this machine is logged in. Until then nothing is queued; logging in queues
    everything.
    """
    return ACCOUNT.get(store) is not None


@contextmanager
def muted(store: Store, is_muted: bool = True) -> Iterator[None]:
    """Queue nothing for upload during the block, whose changes came from the service.

    With `is_muted` False, turn queuing back on for the block, inside a muted one.
    """
    before = store.is_muted
    store.is_muted = is_muted
    try:
        yield
    finally:
        store.is_muted = before


def _is_queuing(store: Store) -> bool:
    """Return whether changes are queued now: this machine is logged in, and the outbox is not
    muted.
    """
    return not store.is_muted and is_logged_in(store)


def add_deletion(store: Store, kind: str, ref: int | None) -> None:
    """Queue the tombstone, scrub or privacy choice with the primary key `ref`, ahead of all other
    changes.

    Do nothing while logged out or muted.
    """
    if _is_queuing(store):
        store.run(f"{_INSERT} VALUES (?, ?, ?, NULL)", kind, ref, DELETIONS)


def add_rows(store: Store, kind: str, condition: str, *values: object) -> None:
    """Queue the rows of a kind, such as "rule", that match an SQL condition, except those that may
    not be uploaded.

    A rule's or an entry's project is queued too. Do nothing while logged out or muted. For sessions
    and messages, use `add_session_rows`.
    """
    if not _is_queuing(store):
        return
    upload_filter = UploadFilter(store, Policy())
    rank = PROJECTS if kind in ("project", "merge") else KNOWLEDGE
    rows = f"FROM {_TABLES[kind]} WHERE {condition}"
    if kind in ("rule", "entry"):
        for project in store.column(f"SELECT DISTINCT project {rows}", *values):
            add_project(store, project)
    for ref in store.column(f"SELECT pk {rows} ORDER BY pk", *values):
        if upload_filter.check_row(kind, ref) == Verdict.ALLOWED:
            store.run(f"{_INSERT} VALUES (?, ?, ?, NULL)", kind, ref, rank)


def add_project(store: Store, project: str, *, merged_too: bool = False) -> None:
    """Queue a project, if it has anything to upload.

    At its first upload, or with `merged_too`, also queue the merges of other projects into it.
    """
    add_rows(store, "project", "id = ?", project)
    is_first = store.value("SELECT NOT is_synced FROM projects WHERE id = ?", project)
    if _is_queuing(store) and (merged_too or is_first):
        for merged in store.column("SELECT id FROM merges"):
            if merged_projects.survivor_id(store, merged) == project:
                add_rows(store, "merge", "id = ?", merged)


def add_session_rows(store: Store, session: int, kind: str, refs: Iterable[int]) -> None:
    """Queue the rows of a session that have the primary keys `refs`. `kind` is "session" or
    "message".

    Do nothing while logged out or muted, or if the session is local-only or a teammate's.
    """
    uploadable = f"""SELECT 1 FROM sessions
        WHERE pk = ? AND owner IS NULL AND project IN ({_UPLOADABLE_PROJECTS})"""
    if _is_queuing(store) and store.value(uploadable, session):
        rows = ((kind, ref, HISTORY, session) for ref in refs)
        store.db.executemany(f"{_INSERT} VALUES (?, ?, ?, ?)", rows)


def add_related_to_session(store: Store, session: str) -> None:
    """Queue the rules, mail and pins that refer to a session.

    They could not be queued until it was known that the session may be uploaded.
    """
    _add_related(store, "?1", session)


def _add_related(store: Store, sessions: str, value: str) -> None:
    """Queue the rules, mail and pins that refer to the sessions whose ids the SQL `sessions` gives.
    `value` is bound to its `?1`.
    """
    quoted = f"SELECT rule FROM rule_evidence WHERE session IN ({sessions})"
    add_rows(store, "rule", f"session IN ({sessions}) OR id IN ({quoted})", value)
    add_rows(store, "mail", f"sender IN ({sessions}) OR recipient IN ({sessions})", value)
    add_rows(store, "pin", f"id IN ({sessions})", value)


def add_project_contents(store: Store, project: str) -> None:
    """Queue a project with everything that is stored of it."""
    add_project(store, project, merged_too=True)
    _add_knowledge(store, project)
    _add_related(store, "SELECT id FROM sessions WHERE project = ?1", project)
    _add_backlog(store, "project = ?", project)


def _add_backlog(store: Store, condition: str, *values: object) -> None:
    """Queue one backlog item for each uploadable session that matches an SQL condition, newest
    first.

    The item stands for the session and all its messages, since a row for each message would lock
    the store for many seconds.
    """
    if _is_queuing(store):
        store.run(
            f"""{_INSERT} SELECT 'backlog', pk, {BACKLOG}, pk FROM sessions
            WHERE {condition} AND owner IS NULL AND project IN ({_UPLOADABLE_PROJECTS})
            ORDER BY updated_at DESC""",
            *values,
        )


def expand_backlog(store: Store, budget: int) -> None:
    """Replace queue items that stand for a whole session by one item for the session and one for
    each message, until about `budget` changes are pending.
    """
    budget -= len(list_pending(store, budget, HISTORY))
    following = "SELECT session FROM outbox WHERE state = 'pending' AND rank = ?"
    while budget > 0 and (session := store.value(f"{following} {_IN_ORDER} LIMIT 1", BACKLOG)):
        store.run("DELETE FROM outbox WHERE kind = 'backlog' AND ref = ?", session)
        keys = store.column("SELECT pk FROM messages WHERE session = ? ORDER BY number", session)
        add_session_rows(store, session, "session", [session])
        add_session_rows(store, session, "message", keys)
        budget -= len(keys) + 1


def _add_knowledge(store: Store, project: str | None) -> None:
    """Queue a project's rules, entries, versions and pins, or with None the global ones."""
    entries = "SELECT id FROM entries WHERE project IS ?"
    add_rows(store, "rule", "project IS ?", project)
    add_rows(store, "entry", "project IS ?", project)
    add_rows(store, "version", f"entry IN ({entries})", project)
    add_rows(store, "pin", f"id IN ({entries})", project)


def add_everything(store: Store) -> None:
    """Queue all stored data that may be uploaded, as is needed after a login."""
    with store.transaction():
        for kind, table in _DELETION_TABLES.items():
            for ref in store.column(f"SELECT pk FROM {table}"):
                add_deletion(store, kind, ref)
        for project in store.column(_UPLOADABLE_PROJECTS):
            add_project(store, project, merged_too=True)
            _add_knowledge(store, project)
        _add_knowledge(store, None)
        _add_backlog(store, "TRUE")
        add_rows(store, "pin", "TRUE")
        add_rows(store, "mail", "TRUE")


def remove_project(store: Store, project: str) -> None:
    """Remove all queued changes of a project that has become local-only, and run the upload filter
    again over the queued rules, entries, pins and mail.
    """
    sessions = "SELECT pk FROM sessions WHERE project = ?"
    store.run(f"DELETE FROM outbox WHERE session IN ({sessions})", project)
    refilter(store)


def record_declined(store: Store, target: str) -> None:
    """Record that a pulled session, rule or entry was not applied, because its project is
    local-only.
    """
    store.run("INSERT OR IGNORE INTO declined VALUES (?)", target)


def pull_declined_again(store: Store, target: str | None = None) -> None:
    """Forget that a pulled id, or with None every id, was declined as local-only. If any was, have
    the next sync read the feed from its start.
    """
    which = "id = ?" if target else "? IS NULL"
    if store.run(f"DELETE FROM declined WHERE {which}", target).rowcount:
        PULL_AGAIN.set(store, True)


def make_upload_filter(store: Store) -> UploadFilter:
    """Return an upload filter with the folder lists that `apply_folder_lists` last saved."""
    exclude, only = _FOLDER_LISTS.get(store) or ([], [])
    return UploadFilter(store, Policy(exclude=tuple(exclude), only=tuple(only)))


def refilter(store: Store) -> None:
    """Put each queued item that belongs to no session through the upload filter again, and block,
    release or remove it.
    """
    upload_filter = make_upload_filter(store)
    for sequence, kind, ref, state in store.rows(
        "SELECT sequence, kind, ref, state FROM outbox WHERE session IS NULL AND rank > ?",
        DELETIONS,
    ):
        new = {Verdict.ALLOWED: "pending", Verdict.BLOCKED: "held"}.get(
            upload_filter.check_row(kind, ref)
        )
        if not new:
            store.run("DELETE FROM outbox WHERE sequence = ?", sequence)
        elif state not in (new, "parked"):
            store.run("UPDATE outbox SET state = ? WHERE sequence = ?", new, sequence)


def apply_folder_lists(store: Store, policy: Policy) -> None:
    """Save the policy's folder lists, block the queued changes that they exclude, and release those
    that they no longer do.

    If earlier lists have changed, queue the rules that have quotes again, since quotes may have
    been left out.
    """
    lists = [[*policy.exclude], [*policy.only]] if policy.exclude or policy.only else None
    if lists != _FOLDER_LISTS.get(store):
        with store.transaction():
            if _FOLDER_LISTS.get(store):  # these may have been uploaded without their quotes
                add_rows(store, "rule", "id IN (SELECT rule FROM rule_evidence)")
            _FOLDER_LISTS.set(store, lists)
    if not lists:
        if store.value("SELECT 1 FROM outbox WHERE state = 'held'"):
            store.run("UPDATE outbox SET state = 'pending' WHERE state = 'held'")
        return
    # Another machine's folder is not ours to exclude, unless its transcript was read here too.
    queued = store.rows(
        """SELECT DISTINCT session, state, sessions.id, iif(is_pulled AND origin IS NULL, NULL, cwd)
        FROM outbox CROSS JOIN sessions ON sessions.pk = session WHERE state != 'parked'"""
    )
    refused = policy.refused_sessions((name, cwd) for _, _, name, cwd in queued if cwd is not None)
    with store.transaction():
        for session, old, name, _ in queued:
            new = "held" if name in refused else "pending"
            if new != old:
                update = "UPDATE outbox SET state = ? WHERE session = ? AND +state = ?"
                store.run(update, new, session, old)
        refilter(store)


def list_pending(store: Store, limit: int, up_to_rank: int = BACKLOG) -> list[Item]:
    """Return the next items to upload, in order. `up_to_rank` leaves out the less urgent ranks."""
    rows = store.rows(
        f"""SELECT sequence, kind, ref, attempts FROM outbox WHERE state = 'pending' AND rank <= ?
        {_IN_ORDER} LIMIT ?""",
        up_to_rank,
        limit,
    )
    return [Item(*row) for row in rows]


def remove(store: Store, items: Iterable[Item]) -> None:
    """Remove items from the queue once they are uploaded, and mark the projects among them as
    synced.
    """
    with store.transaction():
        for item in items:
            store.run("DELETE FROM outbox WHERE sequence = ?", item.sequence)
            if item.kind == "project":
                store.run("UPDATE projects SET is_synced = 1 WHERE pk = ?", item.ref)


def record_failure(store: Store, item: Item, error: str, *, reject: bool) -> None:
    """Count a failed upload of an item, and save the error. With `reject`, stop retrying the item."""
    store.run(
        "UPDATE outbox SET attempts = attempts + 1, error = ?, state = ? WHERE sequence = ?",
        error,
        "parked" if reject else "pending",
        item.sequence,
    )


def retry_rejected(store: Store) -> int:
    """Make the items that the service rejected pending again, and return how many there were."""
    update = "UPDATE outbox SET state = 'pending', attempts = 0 WHERE state = 'parked'"
    return store.run(update).rowcount


def count_by_state(store: Store) -> dict[str, int]:
    """Return how many changes are pending, rejected (`parked`) and blocked (`held`)."""
    found = dict(store.rows(f"SELECT state, {_CHANGE_COUNT} FROM outbox GROUP BY state"))
    return {state: found.get(state, 0) for state in ("pending", "parked", "held")}


def summarize(store: Store) -> list[Json]:
    """Return the queue for display, with one row for each state and session, or state and kind."""
    rows = store.rows(
        f"""SELECT state, iif(session IS NULL, kind, 'session'), sessions.id, title, {_CHANGE_COUNT},
            max(error)
        FROM outbox LEFT JOIN sessions ON sessions.pk = session
        GROUP BY 1, 2, 3 ORDER BY state != 'parked', min(rank), min(sequence)"""
    )
    names = ("state", "kind", "session", "title", "changes", "error")
    return [dict(zip(names, row, strict=True)) for row in rows]
