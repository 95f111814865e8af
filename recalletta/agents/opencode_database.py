"""opencode's database, seen as one transcript for each session: `DATABASE/SESSION`.

It is only ever opened read-only, and only `session`, `message` and `part` are read: other tables
hold credentials. An offset is a message's time of creation, which no deletion shifts.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from recalletta.agents import records
from recalletta.agents.base import Status
from recalletta.agents.records import Record
from recalletta.model import Json

_PER_MS = 1024  # offsets: room to keep the entries of one message in order
_BUSY_SECONDS = 0.2

# Rows change in place, but only those of a session's last few messages.
_LATEST = "FROM message WHERE session_id = session.id ORDER BY time_created DESC LIMIT 4"
_STATUS = f"""SELECT id,
    coalesce((SELECT max(time_created) + 1 FROM message WHERE session_id = session.id), 0),
    max(time_updated,
        coalesce((SELECT max(time_updated) FROM (SELECT time_updated {_LATEST})), 0),
        coalesce((SELECT max(time_updated) FROM part WHERE message_id IN (SELECT id {_LATEST})), 0))
    FROM session"""
_JUST_WRITTEN = """WHERE id IN (
    SELECT * FROM (SELECT session_id FROM part ORDER BY rowid DESC LIMIT 64)
    UNION SELECT * FROM (SELECT session_id FROM message ORDER BY rowid DESC LIMIT 16))"""


@contextmanager
def _opened(file: str) -> Iterator[sqlite3.Connection]:
    """Its faults become `OSError`, so that none is taken for a fault of our own store."""
    # With no log or journal nobody is writing, and even a reader would create the log's files.
    is_idle = not any(os.path.exists(file + suffix) for suffix in ("-wal", "-journal"))
    address = f"{Path(file).absolute().as_uri()}?mode=ro&immutable={int(is_idle)}"
    try:
        with closing(sqlite3.connect(address, timeout=_BUSY_SECONDS, uri=True)) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            yield db
    except sqlite3.Error as error:
        raise OSError(str(error)) from None


def _statuses(file: str, condition: str = "", *values: str) -> list[tuple[str, Status]]:
    with _opened(file) as db:
        return [
            (os.path.join(file, session), Status(end * _PER_MS, updated * 1_000_000))
            for session, end, updated in db.execute(f"{_STATUS} {condition}", values)
            if isinstance(session, str) and isinstance(end, int) and isinstance(updated, int)
        ]


def transcripts(file: str, *, just_written: bool) -> list[tuple[str, Status]]:
    return _statuses(file, _JUST_WRITTEN if just_written else "")


def status(path: str) -> Status | None:
    file, session = os.path.split(path)
    found = _statuses(file, "WHERE id = ?", session) if os.path.isfile(file) else []
    return found[0][1] if found else None


def subagents(path: str) -> list[str]:
    file, session = os.path.split(path)
    with _opened(file) as db:
        rows = db.execute("SELECT id FROM session WHERE parent_id = ?", (session,))
        return [os.path.join(file, str(child)) for (child,) in rows]


def read(path: Path, offset: int) -> Iterator[Record]:
    """The session, then its messages from the last reply before `offset`, which may have grown."""
    session = path.name
    with _opened(str(path.parent)) as db:
        about = "SELECT parent_id, directory, time_created FROM session WHERE id = ?"
        for parent, folder, created in db.execute(about, (session,)).fetchall():
            header = {"type": "session", "parent": parent, "folder": folder, "created": created}
            header["forked_from"] = None if offset or parent else _original(db, session, created)
            yield Record(0, offset, header)
        listed = db.execute(
            """SELECT id, time_created FROM message WHERE session_id = ? AND time_created >= ?
            ORDER BY time_created, id""",
            (session, _last_reply(db, session, offset // _PER_MS)),
        ).fetchall()
        before, tie = None, 0
        for message, created in listed:
            before, tie = created, tie + 1 if created == before else 0
            info = _data(db, "SELECT data FROM message WHERE id = ?", message)
            parts = _data(db, "SELECT data FROM part WHERE message_id = ? ORDER BY id", message)
            data = {"type": "message", "created": created, "tie": tie, "parts": parts}
            whole = data | {"info": info[0]} if info and info[0] else None
            yield Record(created * _PER_MS, (created + 1) * _PER_MS, whole)


def _data(db: sqlite3.Connection, query: str, key: str) -> list[Json | None]:
    """Each query is over before its rows are used, so that opencode's log is never held up."""
    rows = db.execute(query, (key,)).fetchall()
    return [records.parse(d if isinstance(d, bytes) else str(d).encode()) for (d,) in rows]


def _last_reply(db: sqlite3.Connection, session: str, before: int) -> int:
    row = db.execute(
        """SELECT time_created FROM message WHERE session_id = ? AND time_created < ?
        AND CASE WHEN json_valid(data) THEN json_extract(data, '$.role') END = 'assistant'
        ORDER BY time_created DESC LIMIT 1""",
        (session, before),
    ).fetchone()
    return int(row[0]) if row else 0


def _original(db: sqlite3.Connection, session: str, created: int) -> str | None:
    """A fork does not name its parent, but its copies keep their times."""
    copied = "SELECT max(time_created) FROM message WHERE session_id = ? AND time_created < ?"
    if (last := db.execute(copied, (session, created)).fetchone()[0]) is None:
        return None
    row = db.execute(
        """SELECT id FROM session WHERE time_created < ? AND EXISTS
        (SELECT 1 FROM message WHERE session_id = session.id AND message.time_created = ?)
        ORDER BY time_created LIMIT 1""",
        (created, last),
    ).fetchone()
    return str(row[0]) if row else None
