"""One user's rows. Every statement names the user, and every write is noted in the feed."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from recalletta.model import ROLES, Change, Message, Project, Scrub, Session, Tombstone
from recalletta.store.sqlite import pack, unpack
from recalletta_service.model import Filters, Match, Opaque, User
from recalletta_service.storage import finding
from recalletta_service.storage.finding import MESSAGE_INDEX, decode_session
from recalletta_service.storage.sql import Connection, Indexed, Rows, replacing

_NO_PROJECT = ""
_PAGE = 200
_decode_message = msgspec.json.Decoder(Message).decode


class Records:
    def __init__(self, db: Connection, user: User) -> None:
        self.db = db
        self.user = user
        self._sequence: int | None = None
        self.erased = False  # set it, and replaced text leaves no trace in the files

    def project(self, id: str) -> Project | None:
        body = self._entity("project", id)
        return msgspec.json.decode(body, type=Project) if body else None

    def projects(self) -> list[Project]:
        return [msgspec.json.decode(body, type=Project) for body in self._entities("project")]

    def put_project(self, project: Project) -> None:
        self._put_entity("project", project.id, _encode(project), project.id)

    def scrubs(self) -> list[Scrub]:
        return [msgspec.json.decode(body, type=Scrub) for body in self._entities("scrub")]

    def put_scrub(self, scrub: Scrub) -> None:
        self._put_entity("scrub", scrub.id, _encode(scrub), _NO_PROJECT)

    def opaque(self, kind: str, id: str) -> Opaque | None:
        body = self._entity(kind, id)
        return _decode_opaque(body) if body else None

    def put_opaque(self, change: Opaque) -> None:
        body = json.dumps({"kind": change.kind, "id": change.id, **change.fields})
        self._put_entity(change.kind, change.id, body, _NO_PROJECT)

    def session(self, id: str) -> Session | None:
        body = self._value("SELECT body FROM sessions WHERE user_id = ? AND id = ?", id)
        return decode_session(body) if body else None

    def session_called(self, session_id: str) -> Session | None:
        """The session that its agent knows by this id; of several, the latest top-level one."""
        body = self._value(
            "SELECT body FROM sessions WHERE user_id = ? AND session_id = ?"
            " ORDER BY subagent_of IS NOT NULL, updated_at DESC LIMIT 1",
            session_id,
        )
        return decode_session(body) if body else None

    def newest_sessions(self, filters: Filters, limit: int) -> list[Session]:
        return finding.newest(self.db, self.user.id, filters, limit)

    def search(self, phrases: list[str], filters: Filters, limit: int) -> list[Match]:
        return finding.search(self.db, self.user.id, phrases, filters, limit)

    def subagents(self, parent: str) -> list[str]:
        return self._values("SELECT id FROM sessions WHERE user_id = ? AND subagent_of = ?", parent)

    def put_session(self, session: Session) -> None:
        moved = self._project_of(session.id) != session.project
        self._run(
            "INSERT INTO sessions (user_id, id, session_id, agent, project, subagent_of,"
            " started_at, updated_at, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            + replacing(
                "user_id, id", "session_id agent project subagent_of started_at updated_at body"
            ),
            session.id,
            session.session_id,
            session.agent,
            session.project,
            (session.parent or "") if session.relation == "subagent" else None,
            session.started_at,
            session.updated_at,
            _encode(session),
        )
        self._note([("session", session.id, session.project)])
        if moved:  # whoever follows this project has not seen the messages yet
            self._note(("message", id, session.project) for id in self._message_ids(session.id))

    def is_forgotten(self, session: str) -> bool:
        return self._entity("tombstone", session) is not None

    def forget(self, session: str) -> None:
        """Put a tombstone in place of one session and its messages."""
        tombstone = _encode(Tombstone(id=session))
        self._put_entity("tombstone", session, tombstone, self._project_of(session))
        rows = self._run(
            "SELECT id, number, text FROM messages WHERE user_id = ? AND session = ? ORDER BY number",
            session,
        ).fetchall()
        self.db.index(MESSAGE_INDEX).remove(
            Indexed(number, self.user.id, unpack(packed)) for _, number, packed in rows
        )
        unlist = "DELETE FROM feed WHERE user_id = ? AND kind = ? AND id IN ?"
        self._run(unlist, "message", [id for id, _, _ in rows])
        self._run(unlist, "session", [session])
        deleted = self._run("DELETE FROM messages WHERE user_id = ? AND session = ?", session)
        self.erased |= deleted.rowcount > 0
        deleted = self._run("DELETE FROM sessions WHERE user_id = ? AND id = ?", session)
        self.erased |= deleted.rowcount > 0

    def forgotten_among(self, sessions: list[str]) -> set[str]:
        statement = "SELECT id FROM entities WHERE user_id = ? AND kind = 'tombstone' AND id IN ?"
        return set(self._values(statement, sessions))

    def messages_by_id(self, ids: list[str]) -> dict[str, Message]:
        rows = self._run("SELECT id, body, text FROM messages WHERE user_id = ? AND id IN ?", ids)
        return {id: _message(body, packed) for id, body, packed in rows}

    def messages(self, session: str, offset: int, limit: int) -> list[Message]:
        rows = self._run(
            "SELECT body, text FROM messages WHERE user_id = ? AND session = ? AND retracted = 0"
            " ORDER BY ordinal, id LIMIT ? OFFSET ?",
            session,
            limit,
            offset,
        )
        return [_message(*row) for row in rows]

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
        sessions = list({message.session for message in new.values()})
        rows = self._run("SELECT id, project FROM sessions WHERE user_id = ? AND id IN ?", sessions)
        projects = dict(rows.fetchall())
        self._note(("message", id, projects.get(new[id].session, _NO_PROJECT)) for id in new)

    def texts(self) -> Iterator[Project | Session | Message | Opaque]:
        """Everything that can hold text. Each may be put again while this runs."""
        yield from self.projects()
        yield from map(decode_session, self._values("SELECT body FROM sessions WHERE user_id = ?"))
        unknown = self._values(
            "SELECT body FROM entities WHERE user_id = ?"
            " AND kind NOT IN ('project', 'tombstone', 'scrub')"
        )
        yield from map(_decode_opaque, unknown)
        last = ""
        while rows := self._run(
            "SELECT id, body, text FROM messages WHERE user_id = ? AND id > ? ORDER BY id LIMIT ?",
            last,
            _PAGE,
        ).fetchall():
            yield from (_message(body, packed) for _, body, packed in rows)
            last = rows[-1][0]

    def save_sequence(self) -> None:
        if self._sequence is not None:
            self.db.execute(
                "UPDATE users SET sequence = ? WHERE id = ?", (self._sequence, self.user.id)
            )

    def _note(self, entities: Iterable[tuple[str, str, str]]) -> None:
        """Move each (kind, id, project) to the end of the feed."""
        last = self._sequence or self._value("SELECT sequence FROM users WHERE id = ?")
        rows = [(self.user.id, at, *entity) for at, entity in enumerate(entities, last + 1)]
        self._sequence = last + len(rows)
        self.db.executemany(
            "INSERT INTO feed (user_id, sequence, kind, id, project) VALUES (?, ?, ?, ?, ?)"
            + replacing("user_id, kind, id", "sequence project"),
            rows,
        )

    def _project_of(self, session: str) -> str:
        project = self._value("SELECT project FROM sessions WHERE user_id = ? AND id = ?", session)
        return project or _NO_PROJECT

    def _message_ids(self, session: str) -> list[str]:
        return self._values(
            "SELECT id FROM messages WHERE user_id = ? AND session = ? ORDER BY ordinal", session
        )

    def _entity(self, kind: str, id: str) -> str | None:
        body: str | None = self._value(
            "SELECT body FROM entities WHERE user_id = ? AND kind = ? AND id = ?", kind, id
        )
        return body

    def _entities(self, kind: str) -> list[str]:
        return self._values("SELECT body FROM entities WHERE user_id = ? AND kind = ?", kind)

    def _put_entity(self, kind: str, id: str, body: str, project: str) -> None:
        self._run(
            "INSERT INTO entities (user_id, kind, id, body) VALUES (?, ?, ?, ?)"
            + replacing("user_id, kind, id", "body"),
            kind,
            id,
            body,
        )
        self._note([(kind, id, project)])

    def _run(self, statement: str, *values: object) -> Rows:
        """The first parameter of every statement is the user."""
        return self.db.execute(statement, (self.user.id, *values))

    def _values(self, statement: str, *values: object) -> list[Any]:
        return [value for (value,) in self._run(statement, *values)]

    def _value(self, statement: str, *values: object) -> Any:
        return next(iter(self._values(statement, *values)), None)


def _encode(change: Change) -> str:
    return msgspec.json.encode(change).decode()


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


def _decode_opaque(body: str) -> Opaque:
    fields = json.loads(body)
    return Opaque(fields.pop("kind"), fields.pop("id"), fields)
