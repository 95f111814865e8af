"""Session rows: saving them, finding them and narrowing them down."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from recalletta import times
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID, Session
from recalletta.store import outbox
from recalletta.store.database import Store, as_json, placeholders
from recalletta.text import storable

_FIELDS = Session.__struct_fields__
_SAVED = ", ".join(f'"{name}"' for name in _FIELDS)
COLUMNS = f"{_SAVED}, owner"
OWN = "owner IS NULL"

# A subagent is part of its parent, unless we have never seen that parent.
TOP_LEVEL = """(relation IS NOT 'subagent'
    OR NOT EXISTS (SELECT 1 FROM sessions AS above WHERE above.id = sessions.parent))"""

# A path fits by whole names, anywhere in it. A subagent's files also count for those above it.
_TOUCHED = """id IN (WITH RECURSIVE found (id) AS (
    SELECT id FROM sessions WHERE pk IN
        (SELECT session FROM touched WHERE instr('/' || path || '/', '/' || ? || '/'))
    UNION SELECT parent FROM sessions JOIN found USING (id) WHERE relation = 'subagent'
) SELECT id FROM found)"""


class Shared(Session, kw_only=True):
    """A teammate's session."""

    teammate: str

    @property
    def owner(self) -> str:
        return self.teammate


@dataclass(frozen=True)
class Scope:
    """Which sessions a listing or a search may return."""

    project: str | None = None
    hidden: tuple[str, ...] = ()  # projects
    agent: str | None = None
    when: times.Span | None = None
    ended_before: int | None = None
    without: tuple[str, ...] = ()  # sessions
    file: str | None = None  # or folder, that the session read or edited
    own: bool = False  # leaves out teammates' sessions

    def covers(self, project: str | None) -> bool:
        """For a rule, which with None belongs to every project."""
        return project not in self.hidden and project in (None, self.project or project)

    def shows(self, session: Session) -> bool:
        """Whether a session that was reached through another, such as its parent, is not hidden."""
        return session.project not in self.hidden and session.id not in self.without

    def condition(self) -> tuple[str, list[object]]:
        parts = [
            f"project NOT IN ({placeholders(self.hidden)})",
            "id NOT IN (SELECT value FROM json_each(?))",
        ]
        values: list[object] = [*self.hidden, as_json(self.without)]
        for column, value in (("project", self.project), ("agent", self.agent)):
            if value:
                parts.append(f"{column} = ?")
                values.append(value)
        if self.own:
            parts.append(OWN)
        if self.when:
            parts.append("updated_at >= ? AND started_at < ?")
            values += self.when
        if self.file:
            parts.append(_TOUCHED)
            values.append(self.file.strip("/"))
        if self.ended_before is not None:
            parts.append(f"updated_at < ? AND {TOP_LEVEL}")
            values.append(self.ended_before)
        return " AND ".join(parts), values


def from_row(row: Any) -> Session:
    *saved, owner = row
    fields = dict(zip(_FIELDS, saved, strict=True))
    fields["tags"] = msgspec.json.decode(fields["tags"])
    return Session(**fields) if owner is None else Shared(**fields, teammate=owner)


def select(store: Store, condition: str, *values: object) -> list[Session]:
    rows = store.rows(f"SELECT {COLUMNS} FROM sessions WHERE {condition}", *values)
    return [from_row(row) for row in rows]


def get(store: Store, session: str) -> Session | None:
    return next(iter(select(store, "id = ?", session)), None)


def own(store: Store, session: str) -> Session | None:
    """For whoever adds to a session, or asks about a running one: a teammate's will not do."""
    return next(iter(select(store, f"id = ? AND {OWN}", session)), None)


def is_pulled(store: Store, session: str) -> bool:
    return bool(store.value("SELECT is_pulled FROM sessions WHERE id = ?", session))


def vacate(store: Store, session: str) -> str:
    """Make a teammate's session go by its spare id, and return that. Any other id is returned.

    This frees the id that it came with, and keeps whatever else names that id out of its removal.
    """
    query = f"SELECT id, spare FROM sessions WHERE (id = ?1 OR spare = ?1) AND NOT {OWN}"
    for held, spare in store.rows(query, session):
        store.run("UPDATE sessions SET id = ? WHERE id = ?", spare, held)
        store.run(f"UPDATE sessions SET parent = ? WHERE parent = ? AND NOT {OWN}", spare, held)
        store.run("UPDATE OR REPLACE pins SET id = ? WHERE id = ?", spare, held)
        return str(spare)
    return session


def key(store: Store, session: str) -> int | None:
    """The number by which other tables refer to a session."""
    return store.value("SELECT pk FROM sessions WHERE id = ?", session)  # type: ignore[no-any-return]


def newest(store: Store, scope: Scope, limit: int, by: str = "started_at") -> list[Session]:
    condition, values = scope.condition()
    order = f"ORDER BY {by} DESC, pk DESC LIMIT ?"
    return select(store, f"{condition} AND {TOP_LEVEL} {order}", *values, limit)


def subagents(store: Store, session: str) -> list[Session]:
    return select(store, "parent = ? AND relation = 'subagent' ORDER BY started_at", session)


def top(store: Store, session: Session) -> Session:
    """The session in which the user spoke: for a subagent, the one above it."""
    seen = set()
    while session.relation == "subagent" and session.parent and session.id not in seen:
        seen.add(session.id)
        session = get(store, session.parent) or session
    return session


def ancestry(store: Store, session: str) -> tuple[str, ...]:
    """The id of one of the user's own sessions, then those of the sessions that it came from."""
    known = [session]
    while (found := own(store, known[-1])) and found.parent and found.parent not in known:
        known.append(found.parent)
    return tuple(known)


def find(store: Store, spelling: str, scope: Scope = Scope()) -> Session:
    """The session that an ID argument names: our id or the agent's, a unique prefix, or `last`."""
    wanted = storable(spelling).strip()
    condition, values = scope.condition()
    if wanted.lower() == "last":
        matches = select(
            store,
            f"{condition} AND {OWN} AND {TOP_LEVEL} ORDER BY started_at DESC, pk DESC LIMIT 1",
            *values,
        )
        if not matches:
            raise RecallettaError("There is no session here yet.", fix="recalletta import")
    else:
        starts = "(id BETWEEN lower(?) AND lower(?) || '~' OR session_id BETWEEN ? AND ? || '~')"
        fitting = f"{starts} AND {condition} ORDER BY NOT {OWN}, id != ? LIMIT 6"
        matches = select(store, fitting, *[wanted] * 4, *values, wanted)
        # A teammate chooses their sessions' names, which must hide nobody else's.
        matches = [s for s in matches if not s.owner] or matches
        exact = [s for s in matches if wanted == s.id]
        matches = exact or [s for s in matches if wanted == s.session_id] or matches
    if wanted and len(matches) == 1:
        return matches[0]
    if wanted and matches:
        ids = ", ".join(session.id[: SHORT_ID + 4] for session in matches[:5])
        raise RecallettaError(f"{spelling!r} fits several sessions: {ids}.", fix="give more of it")
    raise RecallettaError(f"There is no session {spelling!r}.", fix="recalletta history list")


def choose(store: Store, spellings: list[str], scope: Scope) -> list[Session]:
    """The named sessions, or else all in scope, with their subagents; oldest first."""
    condition, values = scope.condition()
    waiting = [find(store, s, scope) for s in spellings] or select(store, condition, *values)
    chosen: dict[str, Session] = {}
    while waiting:
        if (session := waiting.pop()).id not in chosen:
            chosen[session.id] = session
            waiting += filter(scope.shows, subagents(store, session.id))
    return sorted(chosen.values(), key=lambda session: (session.started_at, session.id))


def is_forgotten(store: Store, session: Session) -> bool:
    above = session.parent if session.relation == "subagent" else None
    erased = store.value("SELECT 1 FROM tombstones WHERE id IN (?, ?)", session.id, above)
    return bool(erased) or session.updated_at <= retired_until(store, session.id)


def retired_until(store: Store, session: str) -> int:
    """Up to when the retention period has removed a session's messages. Later ones are stored."""
    until: int | None = store.value("SELECT until FROM retired WHERE id = ?", session)
    return -1 if until is None else until


def save(store: Store, session: Session) -> int:
    """Store a session under a new revision if it differs from what is there. Returns its key."""
    with store.transaction():
        before = (get if session.owner else own)(store, session.id)
        if before and replace(session, revision=before.revision) == before:
            return key(store, session.id) or 0
        # With the time in it, so that it still rises once the row was removed and captured anew.
        revision = max(times.now(), session.revision, before.revision + 1 if before else 0)
        return put(store, replace(session, revision=revision))


def put(store: Store, session: Session) -> int:
    """Store a session under the revision that it has. Returns its key."""
    with store.transaction():
        before = (get if session.owner else own)(store, session.id)
        if not session.owner:
            for needed in filter(None, (session.id, session.parent)):
                vacate(store, needed)
        row = {name: getattr(session, name) for name in _FIELDS} | {"tags": as_json(session.tags)}
        marks = placeholders(_FIELDS)
        if before:
            update = f"UPDATE sessions SET ({_SAVED}) = ({marks}) WHERE id = ?"
            store.run(update, *row.values(), session.id)
        else:
            store.run(f"INSERT INTO sessions ({_SAVED}) VALUES ({marks})", *row.values())
        pk = key(store, session.id) or 0
        if before and before.project != session.project:
            _moved(store, pk, session.project)
        if session.owner:
            return pk
        if not before or before.project != session.project:
            outbox.add_project(store, session.project)
            outbox.add_about(store, session.id)
        outbox.add_in_session(store, pk, "session", [pk])
    return pk


def _moved(store: Store, session: int, project: str) -> None:
    """The new project decides anew whether messages are uploaded, and the index must learn of it."""
    if store.value("SELECT local_only FROM projects WHERE id = ?", project):
        outbox.drop_project(store, project)
    messages = store.column("SELECT pk FROM messages WHERE session = ?", session)
    outbox.add_in_session(store, session, "message", messages)
    store.run(
        "REPLACE INTO blocks (session, number) SELECT session, number FROM blocks WHERE session = ?",
        session,
    )


def touched_files(store: Store, session: str, *, edited_only: bool = False) -> list[str]:
    return store.column(
        """SELECT path FROM touched WHERE session = (SELECT pk FROM sessions WHERE id = ?)
        AND edited >= ? ORDER BY edited DESC, path""",
        session,
        edited_only,
    )


def count(store: Store, scope: Scope) -> int:
    condition, values = scope.condition()
    return int(
        store.value(f"SELECT count(*) FROM sessions WHERE {condition} AND {TOP_LEVEL}", *values)
    )


def stored_agent(store: Store, spelling: str) -> str | None:
    """An agent of which there are sessions. It may be any tool that used `recalletta capture`."""
    name = storable(spelling).strip().lower()
    return name if store.value("SELECT 1 FROM sessions WHERE agent = ?", name) else None
