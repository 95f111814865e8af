"""Queries for one user's synced changes. Every statement names the user.

Other code writes changes through `sync/apply.py`, which redacts and merges them first.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, get_args

import msgspec
from msgspec.structs import replace

from recalletta import sync_conflicts
from recalletta.model import ROLES, Change, Entry, Mail, Message, Project, Rule, Session, Version
from recalletta.store.sqlite import compress_text, decompress_text
from recalletta_service.storage.feed import Feed
from recalletta_service.storage.model import OpaqueChange, StoredChange, User, kind_of, to_json
from recalletta_service.storage.session_search import MESSAGE_INDEX, decode_session
from recalletta_service.storage.sql import Connection, IndexedText, Rows, on_conflict_update

C = TypeVar("C", bound=Change)

KINDS: dict[str, type[Change]] = {kind.__struct_config__.tag: kind for kind in get_args(Change)}

_PAGE_SIZE = 200
_decode_message = msgspec.json.Decoder(Message).decode


class Records:
    """One user's stored changes, bound to one transaction."""

    def __init__(self, db: Connection, user: User) -> None:
        """Bind to one transaction and user, with an empty queue of feed updates and nothing erased."""
        self.db = db
        self.user = user
        self.feed = Feed(db, user.id)
        self.erased = False  # set it to have deleted text purged from the files after the commit
        self._merged_into: dict[str, str | None] = {}

    def epoch(self) -> str:
        """Return the database's random id, which a restore changes so that clients notice it."""
        return str(self.db.execute("SELECT epoch FROM service").fetchone()[0])

    def get(self, kind: str, id: str) -> StoredChange | None:
        """Return the stored change of this kind and id, or None."""
        if kind == "session":
            return self.get_session(id)
        if kind == "message":
            return self.get_messages([id]).get(id)
        body = self._fetch_value(
            "SELECT body FROM entities WHERE user_id = ? AND kind = ? AND id = ?", kind, id
        )
        return _decode_change(kind, body) if body else None

    def list_changes(self, kind: type[C], *, under: str | None = None, naming: str = "") -> list[C]:
        """Return the stored changes of one kind, other than sessions and messages.

        `under` selects only one project's rules or entries, or one entry's versions. `naming`
        selects only changes that mention this id anywhere.
        """
        statement = "SELECT body FROM entities WHERE user_id = ? AND kind = ?"
        values = [kind.__struct_config__.tag]
        if under:
            statement += " AND parent = ?"
            values.append(under)
        if naming:
            statement += " AND body LIKE ?"
            values.append(f'%"{naming}"%')
        return [
            msgspec.json.decode(body, type=kind) for body in self._fetch_column(statement, *values)
        ]

    def put(self, change: StoredChange) -> None:
        """Insert or replace a change, without touching the feed.

        For many messages, use `put_messages`.
        """
        if isinstance(change, Message):
            return self.put_messages([change])
        if isinstance(change, Session):
            return self._put_session(change)
        if isinstance(change, Project):
            self._merged_into[change.id] = change.merged_into
        project = change.project if isinstance(change, Rule | Entry) else None
        self._execute(
            "INSERT INTO entities (user_id, kind, id, parent, body) VALUES (?, ?, ?, ?, ?)"
            + on_conflict_update("user_id, kind, id", "parent body"),
            kind_of(change),
            change.id,
            change.entry if isinstance(change, Version) else project,
            json.dumps(to_json(change))
            if isinstance(change, OpaqueChange)
            else _encode_change(change),
        )
        return None

    def remove(self, kind: str, ids: list[str]) -> bool:
        """Delete changes other than sessions and messages, and queue their removal from the feed.

        Return True if any existed.
        """
        removed = self._fetch_column(
            "DELETE FROM entities WHERE user_id = ? AND kind = ? AND id IN ? RETURNING id",
            kind,
            ids,
        )
        for id in removed:
            self.feed.remove(kind, id)
        return bool(removed)

    def find_deleted(self, ids: Iterable[str | None]) -> set[str]:
        """Return those of the ids that have a tombstone or an erasure."""
        return set(
            self._fetch_column(
                "SELECT id FROM entities WHERE user_id = ? AND kind IN ('tombstone', 'erased')"
                " AND id IN ?",
                [id for id in set(ids) if id],
            )
        )

    def get_project(self, id: str) -> Project | None:
        """Return the project with this id, or None if it has not been uploaded."""
        found = self.get("project", id)
        return found if isinstance(found, Project) else None

    def resolve_project(self, project: str) -> str:
        """Return the id that a project has after all merges.

        That project need not have been uploaded.
        """
        return sync_conflicts.surviving_project(project, self._get_merge_target)

    def list_active_rules(self, project: str) -> list[Rule]:
        """Return the active rules of a project, or of the project that it was merged into."""
        rules = self.list_changes(Rule, under=self.resolve_project(project))
        return [rule for rule in rules if rule.status == "active"]

    def list_current_entries(
        self, project: str, is_unwanted: Callable[[str], bool]
    ) -> list[tuple[Entry, list[Version]]]:
        """Return a project's entries, each with its head versions: the latest, or several that
        conflict.

        A merged project stands for its survivor. Entries whose id `is_unwanted`, and those with no
        version, are left out.
        """
        entries = self.list_changes(Entry, under=self.resolve_project(project))
        entries = [entry for entry in entries if not is_unwanted(entry.id)]
        versions: dict[str, list[Version]] = {entry.id: [] for entry in entries}
        for body in self._fetch_column(
            "SELECT body FROM entities WHERE user_id = ? AND kind = 'version' AND parent IN ?",
            [*versions],
        ):
            version = msgspec.json.decode(body, type=Version)
            versions[version.entry].append(version)
        return [
            (entry, heads)
            for entry in entries
            if (heads := _find_head_versions(versions[entry.id]))
        ]

    def list_delivered_mail_ids(self) -> list[str]:
        """Return the ids of the delivered mail in the feed, the most recently changed first."""
        rows = self._fetch_column(
            "SELECT body FROM entities JOIN feed USING (user_id, kind, id)"
            " WHERE user_id = ? AND kind = 'mail' ORDER BY sequence DESC"
        )
        mail = (msgspec.json.decode(body, type=Mail) for body in rows)
        return [each.id for each in mail if each.delivered_at is not None]

    def get_session(self, id: str) -> Session | None:
        """Return the session with this id, or None."""
        return next(iter(self.find_sessions("id", id)), None)

    def find_sessions(self, column: str, value: str) -> list[Session]:
        """Return the sessions with this `id`, `session_id`, `project`, `subagent_of`, `fork_of` or
        `planned_in`.
        """
        bodies = self._fetch_column(
            f"SELECT body FROM sessions WHERE user_id = ? AND {column} = ?", value
        )
        return [*map(decode_session, bodies)]

    def remove_session(self, session: str) -> None:
        """Delete a session and its messages, with their index terms and feed rows.

        If anything was deleted, set `erased`, so that its text is purged from disk after the
        commit.
        """
        rows = self._execute(
            "DELETE FROM messages WHERE user_id = ? AND session = ? RETURNING number, id, text",
            session,
        ).fetchall()
        self.db.index(MESSAGE_INDEX).remove(
            IndexedText(number, self.user.id, decompress_text(packed))
            for number, _, packed in sorted(rows)
        )
        for _, id, _ in rows:
            self.feed.remove("message", id)
        deleted = self._execute(
            "DELETE FROM sessions WHERE user_id = ? AND id = ?", session
        ).rowcount
        self.feed.remove("session", session)
        self.erased |= bool(rows or deleted)

    def get_messages(self, ids: list[str]) -> dict[str, Message]:
        """Return the stored messages among these ids, by id."""
        return {message.id: message for message in self.iter_messages_by_id(ids) if message}

    def iter_messages_by_id(self, ids: list[str]) -> Iterator[Message | None]:
        """Yield the message for each id, or None.

        One query fetches all, but texts are unpacked lazily.
        """
        rows = self._execute(
            "SELECT id, body, text FROM messages WHERE user_id = ? AND id IN ?", ids
        )
        found = {id: row for id, *row in rows}
        yield from (_message_from_row(*found[id]) if id in found else None for id in ids)

    def iter_session_messages(self, session: str, offset: int, limit: int) -> Iterator[Message]:
        """Return a page of a session's messages in order, without retracted ones."""
        rows = self._execute(
            "SELECT body, text FROM messages WHERE user_id = ? AND session = ? AND retracted = 0"
            " ORDER BY ordinal, id LIMIT ? OFFSET ?",
            session,
            limit,
            offset,
        )
        return (_message_from_row(*row) for row in rows.fetchall())

    def list_conversation(self, session: str) -> list[Message]:
        """Return a session's messages in order, without tools' and retracted ones."""
        rows = self._execute(
            "SELECT body, text FROM messages WHERE user_id = ? AND session = ? AND retracted = 0"
            " AND conversation = 1 ORDER BY ordinal, id",
            session,
        )
        return [_message_from_row(*row) for row in rows.fetchall()]

    def list_message_ids(self, session: str) -> list[str]:
        """Return the ids of all of a session's messages in order, retracted ones too."""
        return self._fetch_column(
            "SELECT id FROM messages WHERE user_id = ? AND session = ? ORDER BY ordinal", session
        )

    def put_messages(self, messages: Iterable[Message]) -> None:
        """Insert or replace messages in bulk, and update the search index.

        Of two with one id, the later wins.
        """
        new = {message.id: message for message in messages}
        if not new:
            return
        user = self.user.id
        index = self.db.index(MESSAGE_INDEX)
        rows = self._execute(
            "SELECT id, number, text FROM messages WHERE user_id = ? AND id IN ?", [*new]
        )
        old = {
            id: IndexedText(number, user, decompress_text(packed)) for id, number, packed in rows
        }
        self.db.executemany(
            "INSERT INTO messages (user_id, id, session, ordinal, at, conversation, retracted,"
            " undone, body, text) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            + on_conflict_update(
                "user_id, id", "session ordinal at conversation retracted undone body text"
            ),
            ((user, *_message_to_row(message)) for message in new.values()),
        )
        changed = [id for id in new if id not in old or old[id].text != new[id].text]
        index.remove(sorted(old[id] for id in changed if id in old))
        rows = self._execute(
            "SELECT id, number FROM messages WHERE user_id = ? AND id IN ?", changed
        )
        index.add(sorted(IndexedText(number, user, new[id].text) for id, number in rows))

    def iter_changes_with_text(self) -> Iterator[StoredChange]:
        """Yield every stored change that can hold text.

        The caller may `put` each one while iterating.
        """
        rows = self._execute(
            "SELECT kind, body FROM entities WHERE user_id = ?"
            " AND kind NOT IN ('tombstone', 'erased', 'scrub', 'pin')"
        )
        yield from (_decode_change(kind, body) for kind, body in rows.fetchall())
        yield from map(
            decode_session, self._fetch_column("SELECT body FROM sessions WHERE user_id = ?")
        )
        last = ""
        while page := self._execute(
            "SELECT id, body, text FROM messages WHERE user_id = ? AND id > ? ORDER BY id LIMIT ?",
            last,
            _PAGE_SIZE,
        ).fetchall():
            yield from (_message_from_row(body, packed) for _, body, packed in page)
            last = page[-1][0]

    def _put_session(self, session: Session) -> None:
        """Insert or replace a session, with the columns that queries need beside its JSON."""
        columns = (
            "session_id agent project subagent_of fork_of planned_in started_at updated_at body"
        )
        is_subagent = session.relation == "subagent"
        self._execute(
            f"INSERT INTO sessions (user_id, id, {', '.join(columns.split())})"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            + on_conflict_update("user_id, id", columns),
            session.id,
            session.session_id,
            session.agent,
            session.project,
            (session.parent or "") if is_subagent else None,
            None if is_subagent else session.parent,
            session.planned_in,
            session.started_at,
            session.updated_at,
            _encode_change(session),
        )

    def _get_merge_target(self, id: str) -> str | None:
        """Return the id of the project that this one was directly merged into, or None.

        Results are cached.
        """
        if id not in self._merged_into:
            project = self.get_project(id)
            self._merged_into[id] = project.merged_into if project else None
        return self._merged_into[id]

    def _execute(self, statement: str, *values: object) -> Rows:
        """Run a statement whose first parameter is the user's id, and whose others are `values`."""
        return self.db.execute(statement, (self.user.id, *values))

    def _fetch_column(self, statement: str, *values: object) -> list[Any]:
        """Run a one-column statement for this user, and return that column's values."""
        return [value for (value,) in self._execute(statement, *values)]

    def _fetch_value(self, statement: str, *values: object) -> Any:
        """Run a one-column query for this user, and return its first value, or None if it has no row."""
        return next(iter(self._fetch_column(statement, *values)), None)


def _encode_change(change: Change) -> str:
    """Return a change as the JSON text that a `body` column holds."""
    return msgspec.json.encode(change).decode()


def _decode_change(kind: str, body: str) -> StoredChange:
    """Parse a `body` column into a change, which is opaque if this version does not know its kind."""
    if kind in KINDS:
        return msgspec.json.decode(body, type=KINDS[kind])
    fields = json.loads(body)
    return OpaqueChange(fields.pop("kind"), fields.pop("id"), fields)


def _find_head_versions(versions: list[Version]) -> list[Version]:
    """Return the versions that no other version builds on, latest first."""
    built_on = {parent for version in versions for parent in version.parents}
    heads = (version for version in versions if version.id not in built_on)
    return sorted(heads, key=lambda version: (version.at, version.id), reverse=True)


def _message_to_row(message: Message) -> tuple[object, ...]:
    """Return a message's column values, with its text compressed and apart from its JSON."""
    return (
        message.id,
        message.session,
        message.ordinal,
        message.at,
        ROLES[message.type] != "tool",
        message.retracted,
        message.undone,
        _encode_change(replace(message, text="")),
        compress_text(message.text),
    )


def _message_from_row(body: str, packed: bytes) -> Message:
    """Rebuild a message from its JSON body and its compressed text."""
    return replace(_decode_message(body), text=decompress_text(packed))
