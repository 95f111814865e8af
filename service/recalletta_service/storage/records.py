"""One user's rows. Every statement names the user. Changes are written through `applying`."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, get_args

import msgspec
from msgspec.structs import replace

from recalletta import merge
from recalletta.model import ROLES, Change, Entry, Mail, Message, Project, Rule, Session, Version
from recalletta.store.sqlite import pack, unpack
from recalletta_service.model import Opaque, Stored, User, as_json, kind_of
from recalletta_service.storage.feed import Feed
from recalletta_service.storage.session_search import MESSAGE_INDEX, decode_session
from recalletta_service.storage.sql import Connection, Indexed, Rows, replacing

C = TypeVar("C", bound=Change)

KINDS: dict[str, type[Change]] = {kind.__struct_config__.tag: kind for kind in get_args(Change)}

_PAGE = 200
_decode_message = msgspec.json.Decoder(Message).decode


class Records:
    def __init__(self, db: Connection, user: User) -> None:
        self.db = db
        self.user = user
        self.feed = Feed(db, user.id)
        self.erased = False  # set it, and replaced text leaves no trace in the files
        self._merged_into: dict[str, str | None] = {}

    def epoch(self) -> str:
        return str(self.db.execute("SELECT epoch FROM service").fetchone()[0])

    def get(self, kind: str, id: str) -> Stored | None:
        if kind == "session":
            return self.session(id)
        if kind == "message":
            return self.messages_by_id([id]).get(id)
        body = self._value(
            "SELECT body FROM entities WHERE user_id = ? AND kind = ? AND id = ?", kind, id
        )
        return _decode(kind, body) if body else None

    def every(self, kind: type[C], *, under: str | None = None, naming: str = "") -> list[C]:
        """Not for sessions or messages. `under` is a project or an entry; `naming` is any id."""
        statement = "SELECT body FROM entities WHERE user_id = ? AND kind = ?"
        values = [kind.__struct_config__.tag]
        if under:
            statement, values = f"{statement} AND parent = ?", [*values, under]
        if naming:
            statement, values = f"{statement} AND body LIKE ?", [*values, f'%"{naming}"%']
        return [msgspec.json.decode(body, type=kind) for body in self._values(statement, *values)]

    def put(self, change: Stored) -> None:
        """For messages, `put_messages` is much quicker."""
        if isinstance(change, Message):
            return self.put_messages([change])
        if isinstance(change, Session):
            return self._put_session(change)
        if isinstance(change, Project):
            self._merged_into[change.id] = change.merged_into
        project = change.project if isinstance(change, Rule | Entry) else None
        self._run(
            "INSERT INTO entities (user_id, kind, id, parent, body) VALUES (?, ?, ?, ?, ?)"
            + replacing("user_id, kind, id", "parent body"),
            kind_of(change),
            change.id,
            change.entry if isinstance(change, Version) else project,
            json.dumps(as_json(change)) if isinstance(change, Opaque) else _encode(change),
        )
        return None

    def remove(self, kind: str, ids: list[str]) -> bool:
        """Not for sessions or messages. Returns whether there was anything to remove."""
        removed = self._values(
            "DELETE FROM entities WHERE user_id = ? AND kind = ? AND id IN ? RETURNING id",
            kind,
            ids,
        )
        for id in removed:
            self.feed.drop(kind, id)
        return bool(removed)

    def deleted_among(self, ids: Iterable[str | None]) -> set[str]:
        """Those for which there is a tombstone or an erasure."""
        return set(
            self._values(
                "SELECT id FROM entities WHERE user_id = ? AND kind IN ('tombstone', 'erased')"
                " AND id IN ?",
                [id for id in set(ids) if id],
            )
        )

    def project(self, id: str) -> Project | None:
        found = self.get("project", id)
        return found if isinstance(found, Project) else None

    def survivor(self, project: str) -> str:
        """The project that stands for this one after all merges. It need not have arrived."""
        return merge.survivor(project, self._next_in_line)

    def active_rules(self, project: str) -> list[Rule]:
        rules = self.every(Rule, under=self.survivor(project))
        return [rule for rule in rules if rule.status == "active"]

    def current_entries(
        self, project: str, is_unwanted: Callable[[str], bool]
    ) -> list[tuple[Entry, list[Version]]]:
        """Each with the versions that none builds on, latest first: several if they conflict."""
        entries = self.every(Entry, under=self.survivor(project))
        entries = [entry for entry in entries if not is_unwanted(entry.id)]
        versions: dict[str, list[Version]] = {entry.id: [] for entry in entries}
        for body in self._values(
            "SELECT body FROM entities WHERE user_id = ? AND kind = 'version' AND parent IN ?",
            [*versions],
        ):
            version = msgspec.json.decode(body, type=Version)
            versions[version.entry].append(version)
        return [(entry, heads) for entry in entries if (heads := _heads(versions[entry.id]))]

    def delivered_mail(self) -> list[str]:
        """The ids of what the feed has, the most recently changed first."""
        rows = self._values(
            "SELECT body FROM entities JOIN feed USING (user_id, kind, id)"
            " WHERE user_id = ? AND kind = 'mail' ORDER BY sequence DESC"
        )
        mail = (msgspec.json.decode(body, type=Mail) for body in rows)
        return [each.id for each in mail if each.delivered_at is not None]

    def session(self, id: str) -> Session | None:
        return next(iter(self.sessions("id", id)), None)

    def sessions(self, column: str, value: str) -> list[Session]:
        """By `id`, `session_id`, `project`, `subagent_of` or `fork_of`."""
        bodies = self._values(
            f"SELECT body FROM sessions WHERE user_id = ? AND {column} = ?", value
        )
        return [*map(decode_session, bodies)]

    def remove_session(self, session: str) -> None:
        """With its messages."""
        rows = self._run(
            "DELETE FROM messages WHERE user_id = ? AND session = ? RETURNING number, id, text",
            session,
        ).fetchall()
        self.db.index(MESSAGE_INDEX).remove(
            Indexed(number, self.user.id, unpack(packed)) for number, _, packed in sorted(rows)
        )
        for _, id, _ in rows:
            self.feed.drop("message", id)
        deleted = self._run("DELETE FROM sessions WHERE user_id = ? AND id = ?", session).rowcount
        self.feed.drop("session", session)
        self.erased |= bool(rows or deleted)

    def messages_by_id(self, ids: list[str]) -> dict[str, Message]:
        return {message.id: message for message in self.each_message(ids) if message}

    def each_message(self, ids: list[str]) -> Iterator[Message | None]:
        """One statement, but each text is unpacked only when its turn comes."""
        rows = self._run("SELECT id, body, text FROM messages WHERE user_id = ? AND id IN ?", ids)
        found = {id: row for id, *row in rows}
        yield from (_message(*found[id]) if id in found else None for id in ids)

    def messages(self, session: str, offset: int, limit: int) -> Iterator[Message]:
        rows = self._run(
            "SELECT body, text FROM messages WHERE user_id = ? AND session = ? AND retracted = 0"
            " ORDER BY ordinal, id LIMIT ? OFFSET ?",
            session,
            limit,
            offset,
        )
        return (_message(*row) for row in rows.fetchall())

    def message_ids(self, session: str) -> list[str]:
        return self._values(
            "SELECT id FROM messages WHERE user_id = ? AND session = ? ORDER BY ordinal", session
        )

    def put_messages(self, messages: Iterable[Message]) -> None:
        """A few round trips for any number of messages. Of two with one id, the later stays."""
        new = {message.id: message for message in messages}
        if not new:
            return
        user, index = self.user.id, self.db.index(MESSAGE_INDEX)
        rows = self._run(
            "SELECT id, number, text FROM messages WHERE user_id = ? AND id IN ?", [*new]
        )
        old = {id: Indexed(number, user, unpack(packed)) for id, number, packed in rows}
        self.db.executemany(
            "INSERT INTO messages (user_id, id, session, ordinal, at, conversation, retracted,"
            " body, text) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            + replacing("user_id, id", "session ordinal at conversation retracted body text"),
            ((user, *_message_row(message)) for message in new.values()),
        )
        changed = [id for id in new if id not in old or old[id].text != new[id].text]
        index.remove(sorted(old[id] for id in changed if id in old))
        rows = self._run("SELECT id, number FROM messages WHERE user_id = ? AND id IN ?", changed)
        index.add(sorted(Indexed(number, user, new[id].text) for id, number in rows))

    def texts(self) -> Iterator[Stored]:
        """Everything that can hold text. Each may be put again while this runs."""
        rows = self._run(
            "SELECT kind, body FROM entities WHERE user_id = ?"
            " AND kind NOT IN ('tombstone', 'erased', 'scrub', 'pin')"
        )
        yield from (_decode(kind, body) for kind, body in rows.fetchall())
        yield from map(decode_session, self._values("SELECT body FROM sessions WHERE user_id = ?"))
        last = ""
        while page := self._run(
            "SELECT id, body, text FROM messages WHERE user_id = ? AND id > ? ORDER BY id LIMIT ?",
            last,
            _PAGE,
        ).fetchall():
            yield from (_message(body, packed) for _, body, packed in page)
            last = page[-1][0]

    def _put_session(self, session: Session) -> None:
        columns = "session_id agent project subagent_of fork_of started_at updated_at body"
        is_subagent = session.relation == "subagent"
        self._run(
            f"INSERT INTO sessions (user_id, id, {', '.join(columns.split())})"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)" + replacing("user_id, id", columns),
            session.id,
            session.session_id,
            session.agent,
            session.project,
            (session.parent or "") if is_subagent else None,
            None if is_subagent else session.parent,
            session.started_at,
            session.updated_at,
            _encode(session),
        )

    def _next_in_line(self, id: str) -> str | None:
        if id not in self._merged_into:
            project = self.project(id)
            self._merged_into[id] = project.merged_into if project else None
        return self._merged_into[id]

    def _run(self, statement: str, *values: object) -> Rows:
        """The first parameter of every statement is the user."""
        return self.db.execute(statement, (self.user.id, *values))

    def _values(self, statement: str, *values: object) -> list[Any]:
        return [value for (value,) in self._run(statement, *values)]

    def _value(self, statement: str, *values: object) -> Any:
        return next(iter(self._values(statement, *values)), None)


def _encode(change: Change) -> str:
    return msgspec.json.encode(change).decode()


def _decode(kind: str, body: str) -> Stored:
    if kind in KINDS:
        return msgspec.json.decode(body, type=KINDS[kind])
    fields = json.loads(body)
    return Opaque(fields.pop("kind"), fields.pop("id"), fields)


def _heads(versions: list[Version]) -> list[Version]:
    built_on = {parent for version in versions for parent in version.parents}
    heads = (version for version in versions if version.id not in built_on)
    return sorted(heads, key=lambda version: (version.at, version.id), reverse=True)


def _message_row(message: Message) -> tuple[object, ...]:
    return (
        message.id,
        message.session,
        message.ordinal,
        message.at,
        ROLES[message.type] != "tool",
        message.retracted,
        _encode(replace(message, text="")),
        pack(message.text),
    )


def _message(body: str, packed: bytes) -> Message:
    return replace(_decode_message(body), text=unpack(packed))
