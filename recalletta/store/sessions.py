"""The `sessions` table: saving sessions, looking them up, and filtering them by scope."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from recalletta import times
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID_LENGTH, Session, Usage
from recalletta.store import outbox
from recalletta.store.database import Store, as_json, placeholders
from recalletta.text import to_storable

_FIELDS = Session.__struct_fields__
_SAVED_COLUMNS = ", ".join(f'"{name}"' for name in _FIELDS)
COLUMNS = f"{_SAVED_COLUMNS}, owner"
_USAGE = msgspec.json.Decoder(list[Usage])
IS_OWN = "owner IS NULL"

# A subagent is part of its parent, unless we have never seen that parent.
IS_TOP_LEVEL = """(relation IS NOT 'subagent'
    OR NOT EXISTS (SELECT 1 FROM sessions AS above WHERE above.id = sessions.parent))"""

# A session is no longer listed once a better parser has retracted all its messages. Its row stays,
# so that the retractions are uploaded.
_IS_LISTED = f"""{IS_TOP_LEVEL} AND (
    NOT EXISTS (SELECT 1 FROM messages WHERE session = sessions.pk AND retracted)
    OR EXISTS (SELECT 1 FROM messages WHERE session = sessions.pk AND NOT retracted))"""

# A path matches by whole components, at any depth. A subagent's files also count for its parents.
_TOUCHED_PATH = """id IN (WITH RECURSIVE found (id) AS (
    SELECT id FROM sessions WHERE pk IN
        (SELECT session FROM touched WHERE instr('/' || path || '/', '/' || ? || '/'))
    UNION SELECT parent FROM sessions JOIN found USING (id) WHERE relation = 'subagent'
) SELECT id FROM found)"""


class SharedSession(Session, kw_only=True):
    """A session that a teammate shares with the user."""

    teammate: str

    @property
    def owner(self) -> str:
        """Return the name of the teammate who owns the session."""
        return self.teammate


@dataclass(frozen=True)
class Scope:
    """The filter that decides which sessions a listing or a search may return."""

    project: str | None = None
    hidden_projects: tuple[str, ...] = ()  # ids
    agent: str | None = None
    when: times.Span | None = None
    ended_before: int | None = None
    hidden_sessions: tuple[str, ...] = ()  # ids
    file: str | None = None  # a file or folder that the session must have read or edited
    own_only: bool = False  # leaves out teammates' sessions

    def includes_project(self, project: str | None) -> bool:
        """Return whether a project is in scope. None, the project of a global rule, always is."""
        return project not in self.hidden_projects and project in (None, self.project or project)

    def is_visible(self, session: Session) -> bool:
        """Return whether neither a session nor its project is hidden, whatever the other filters
        say.

        This is the test for a session that was reached through another, such as a parent.
        """
        return (
            session.project not in self.hidden_projects and session.id not in self.hidden_sessions
        )

    def to_sql(self) -> tuple[str, list[object]]:
        """Return the scope as an SQL condition on `sessions`, and the values of its placeholders."""
        parts = [
            f"project NOT IN ({placeholders(self.hidden_projects)})",
            "id NOT IN (SELECT value FROM json_each(?))",
        ]
        values: list[object] = [*self.hidden_projects, as_json(self.hidden_sessions)]
        for column, value in (("project", self.project), ("agent", self.agent)):
            if value:
                parts.append(f"{column} = ?")
                values.append(value)
        if self.own_only:
            parts.append(IS_OWN)
        if self.when:
            parts.append("updated_at >= ? AND started_at < ?")
            values += self.when
        if self.file:
            parts.append(_TOUCHED_PATH)
            values.append(self.file.strip("/"))
        if self.ended_before is not None:
            parts.append(f"updated_at < ? AND {IS_TOP_LEVEL}")
            values.append(self.ended_before)
        return " AND ".join(parts), values


def from_row(row: Any) -> Session:
    """Return the session for a row of `COLUMNS`."""
    *saved, owner = row
    fields = dict(zip(_FIELDS, saved, strict=True))
    fields["tags"] = msgspec.json.decode(fields["tags"])
    fields["usage"] = _USAGE.decode(fields["usage"])
    return Session(**fields) if owner is None else SharedSession(**fields, teammate=owner)


def select(store: Store, condition: str, *values: object) -> list[Session]:
    """Return the sessions that match an SQL condition."""
    rows = store.rows(f"SELECT {COLUMNS} FROM sessions WHERE {condition}", *values)
    return [from_row(row) for row in rows]


def get(store: Store, session: str) -> Session | None:
    """Return the session with this id, the user's or a teammate's, or None."""
    return next(iter(select(store, "id = ?", session)), None)


def get_own(store: Store, session: str) -> Session | None:
    """Return the user's own session with this id, or None if it is missing or a teammate's."""
    return next(iter(select(store, f"id = ? AND {IS_OWN}", session)), None)


def is_pulled(store: Store, session: str) -> bool:
    """Return whether a session was pulled from the service."""
    return bool(store.value("SELECT is_pulled FROM sessions WHERE id = ?", session))


def move_to_spare_id(store: Store, session: str) -> str:
    """Give a teammate's session its spare id, a local one that cannot clash with the user's, and
    return that id.

    Its pin and the links to it follow. Any other id is returned unchanged. This frees the id that the
    session arrived with, and protects other rows that name that id when the session is removed.
    """
    query = f"SELECT id, spare FROM sessions WHERE (id = ?1 OR spare = ?1) AND NOT {IS_OWN}"
    for current_id, spare in store.rows(query, session):
        store.run("UPDATE sessions SET id = ? WHERE id = ?", spare, current_id)
        for link in ("parent", "planned_in"):
            update = f"UPDATE sessions SET {link} = ? WHERE {link} = ? AND NOT {IS_OWN}"
            store.run(update, spare, current_id)
        store.run("UPDATE OR REPLACE pins SET id = ? WHERE id = ?", spare, current_id)
        return str(spare)
    return session


def primary_key(store: Store, session: str) -> int | None:
    """Return the number by which other tables refer to a session, or None if it is not stored."""
    return store.value("SELECT pk FROM sessions WHERE id = ?", session)  # type: ignore[no-any-return]


def list_newest(store: Store, scope: Scope, limit: int, by: str = "started_at") -> list[Session]:
    """Return the latest top-level sessions in scope, newest first by the time column `by`."""
    condition, values = scope.to_sql()
    order = f"ORDER BY {by} DESC, pk DESC LIMIT ?"
    return select(store, f"{condition} AND {_IS_LISTED} {order}", *values, limit)


def list_subagents(store: Store, session: str) -> list[Session]:
    """Return a session's direct subagents, oldest first."""
    return select(store, "parent = ? AND relation = 'subagent' ORDER BY started_at", session)


def top_level_session(store: Store, session: Session) -> Session:
    """Return the session in which the user typed: a subagent's topmost stored parent, else the
    session itself.
    """
    seen = set()
    while session.relation == "subagent" and session.parent and session.id not in seen:
        seen.add(session.id)
        session = get(store, session.parent) or session
    return session


def lineage_ids(store: Store, session: str) -> tuple[str, ...]:
    """Return this id, then the ids of the user's own session's parent, grandparent and so on."""
    known = [session]
    while (found := get_own(store, known[-1])) and found.parent and found.parent not in known:
        known.append(found.parent)
    return tuple(known)


def resolve(store: Store, argument: str, scope: Scope = Scope()) -> Session:
    """Return the session that an ID argument names: our id, the agent's, a unique prefix, or
    `last`.

    Raise an error if no session in scope matches, or several do.
    """
    wanted = to_storable(argument).strip()
    condition, values = scope.to_sql()
    if wanted.lower() == "last":
        matches = select(
            store,
            f"{condition} AND {IS_OWN} AND {IS_TOP_LEVEL} ORDER BY started_at DESC, pk DESC LIMIT 1",
            *values,
        )
        if not matches:
            raise RecallettaError("There is no session here yet.", fix="recalletta import")
    else:
        prefix = "(id BETWEEN lower(?) AND lower(?) || '~' OR session_id BETWEEN ? AND ? || '~')"
        clauses = f"{prefix} AND {condition} ORDER BY NOT {IS_OWN}, id != ? LIMIT 6"
        matches = select(store, clauses, wanted, wanted, wanted, wanted, *values, wanted)
        # A teammate chooses their sessions' ids, which must not hide the user's own sessions.
        matches = [s for s in matches if not s.owner] or matches
        exact = [s for s in matches if wanted == s.id]
        matches = exact or [s for s in matches if wanted == s.session_id] or matches
    if wanted and len(matches) == 1:
        return matches[0]
    if wanted and matches:
        ids = ", ".join(session.id[: SHORT_ID_LENGTH + 4] for session in matches[:5])
        raise RecallettaError(f"{argument!r} fits several sessions: {ids}.", fix="give more of it")
    raise RecallettaError(f"There is no session {argument!r}.", fix="recalletta history list")


def resolve_with_subagents(store: Store, arguments: list[str], scope: Scope) -> list[Session]:
    """Return the named sessions, or all in scope if none is named, with their subagents, oldest
    first.
    """
    condition, values = scope.to_sql()
    waiting = [resolve(store, s, scope) for s in arguments] or select(store, condition, *values)
    chosen: dict[str, Session] = {}
    while waiting:
        session = waiting.pop()
        if session.id not in chosen:
            chosen[session.id] = session
            waiting += filter(scope.is_visible, list_subagents(store, session.id))
    return sorted(chosen.values(), key=lambda session: (session.started_at, session.id))


def list_with_origin(store: Store, origin: str, excluded: str) -> list[str]:
    """Return the agents' own ids of the sessions whose first message has the hash `origin`, except
    the session `excluded`.
    """
    query = "SELECT session_id FROM sessions WHERE origin = ? AND id != ?"
    return store.column(query, origin, excluded)


def set_origin(store: Store, session: str, origin: str | None, *, replaces: bool) -> None:
    """Save the hash of a session's first message. One that is saved already stays, unless `replaces`.

    With no hash, "" is saved, since any origin shows that this machine has read the transcript.
    """
    update = """UPDATE sessions SET origin = ?1
        WHERE id = ?2 AND origin IS NOT ?1 AND (ifnull(origin, '') = '' OR (?3 AND ?1 != ''))"""
    store.run(update, origin or "", session, replaces)


def is_forgotten(store: Store, session: Session) -> bool:
    """Return whether a session must not be stored again.

    That is so if it, or a subagent's parent, has a tombstone, or if retention removed it and it has
    no later activity.
    """
    parent = session.parent if session.relation == "subagent" else None
    erased = store.value("SELECT 1 FROM tombstones WHERE id IN (?, ?)", session.id, parent)
    return bool(erased) or session.updated_at <= expired_until(store, session.id)


def expired_until(store: Store, session: str) -> int:
    """Return the time up to which retention has removed a session's messages, or -1 if it has
    removed none.
    """
    until: int | None = store.value("SELECT until FROM retired WHERE id = ?", session)
    return -1 if until is None else until


def save(store: Store, session: Session) -> int:
    """Store a session under a new revision and queue it for upload, unless it is unchanged. Return
    its primary key.
    """
    with store.transaction():
        before = (get if session.owner else get_own)(store, session.id)
        if before and replace(session, revision=before.revision) == before:
            return primary_key(store, session.id) or 0
        # Based on the time, so that it still rises after the row was removed and captured anew.
        revision = max(times.now(), session.revision, before.revision + 1 if before else 0)
        return upsert(store, replace(session, revision=revision))


def upsert(store: Store, session: Session) -> int:
    """Insert or update a session with its revision as given, and return its primary key.

    Unless it is a teammate's, queue it for upload, and give another id to any teammate's session
    that has its id, or an id that it links to. If it is new or changed project, also queue its
    project and the rules, mail and pins that refer to it. A moved session's messages are queued and
    indexed again.
    """
    with store.transaction():
        before = (get if session.owner else get_own)(store, session.id)
        if not session.owner:
            for needed in filter(None, (session.id, session.parent, session.planned_in)):
                move_to_spare_id(store, needed)
        row = {name: getattr(session, name) for name in _FIELDS}
        row |= {"tags": as_json(session.tags), "usage": as_json(session.usage)}
        marks = placeholders(_FIELDS)
        if before:
            update = f"UPDATE sessions SET ({_SAVED_COLUMNS}) = ({marks}) WHERE id = ?"
            store.run(update, *row.values(), session.id)
        else:
            store.run(f"INSERT INTO sessions ({_SAVED_COLUMNS}) VALUES ({marks})", *row.values())
        pk = primary_key(store, session.id) or 0
        if before and before.project != session.project:
            _requeue_after_move(store, pk, session.project)
        if session.owner:
            return pk
        if not before or before.project != session.project:
            outbox.add_project(store, session.project)
            outbox.add_related_to_session(store, session.id)
        outbox.add_session_rows(store, pk, "session", [pk])
    return pk


def _requeue_after_move(store: Store, session: int, project: str) -> None:
    """Have a session that moved to `project` indexed again, and queue its messages for upload.

    If that project is local-only, remove its queued uploads instead.
    """
    if store.value("SELECT local_only FROM projects WHERE id = ?", project):
        outbox.remove_project(store, project)
    messages = store.column("SELECT pk FROM messages WHERE session = ?", session)
    outbox.add_session_rows(store, session, "message", messages)
    store.run(
        "REPLACE INTO blocks (session, number) SELECT session, number FROM blocks WHERE session = ?",
        session,
    )


def touched_files(store: Store, session: str, *, edited_only: bool = False) -> list[str]:
    """Return the paths that a session read or edited, the edited ones first."""
    return store.column(
        """SELECT path FROM touched WHERE session = (SELECT pk FROM sessions WHERE id = ?)
        AND edited >= ? ORDER BY edited DESC, path""",
        session,
        edited_only,
    )


def count(store: Store, scope: Scope) -> int:
    """Return how many top-level sessions are in scope."""
    condition, values = scope.to_sql()
    return int(
        store.value(f"SELECT count(*) FROM sessions WHERE {condition} AND {_IS_LISTED}", *values)
    )


def count_by_agent(store: Store) -> tuple[dict[str, int], int]:
    """Return how many top-level sessions the user has of each agent, and how many there are in all,
    with teammates'.
    """
    query = f"SELECT agent, sum({IS_OWN}), count(*) FROM sessions WHERE {_IS_LISTED} GROUP BY agent"
    rows = store.rows(query)
    return {agent: own for agent, own, _ in rows}, sum(total for _, _, total in rows)


def find_agent_name(store: Store, argument: str) -> str | None:
    """Return the normalised agent name if any session has it, else None.

    The agent may be any tool that used `recalletta capture`.
    """
    name = to_storable(argument).strip().lower()
    return name if store.value("SELECT 1 FROM sessions WHERE agent = ?", name) else None
