"""opencode's database, seen as one transcript for each session: `DATABASE/SESSION`.

It is only ever opened read-only, and only `session`, `message` and `part` are read: other tables
hold credentials. An offset is a message's time of creation, which no deletion shifts. While
a clock that was set back is behind, each message is placed a millisecond after the one before.
"""

import os
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from recalletta.agents import records
from recalletta.agents.records import Record
from recalletta.agents.transcripts import TranscriptStatus
from recalletta.model import Json

_PER_MS = 1024  # offsets in one millisecond, which keep the parts of one message in order
_BUSY_SECONDS = 0.2

# Rows change in place, but only those of a session's last few messages.
_LATEST = "SELECT rowid FROM message WHERE session_id = session.id ORDER BY rowid DESC LIMIT 4"
_UPDATES = f"""SELECT time_updated FROM message WHERE rowid IN ({_LATEST}) UNION ALL
    SELECT time_updated FROM part
    WHERE message_id IN (SELECT id FROM message WHERE rowid IN ({_LATEST}))"""
_STATUS = f"""SELECT id,
    coalesce((SELECT max(time_created) + 1 FROM message WHERE session_id = session.id), 0),
    (SELECT time_created + 1 FROM message WHERE rowid =
        (SELECT max(rowid) FROM message WHERE session_id = session.id)),
    (SELECT max(session.time_updated, coalesce(max(time_updated), 0)) * 1000000
        + coalesce(sum(time_updated % 1000000), 0) % 1000000 FROM ({_UPDATES}))
    FROM session"""
_JUST_WRITTEN = """WHERE id IN (
    SELECT * FROM (SELECT session_id FROM part ORDER BY rowid DESC LIMIT 64)
    UNION SELECT * FROM (SELECT session_id FROM message ORDER BY rowid DESC LIMIT 16))"""


class _MessageRow(NamedTuple):
    """The id of a row in opencode's `message` table, and its place in the session's order."""

    id: str
    created: int
    tie: int  # how many earlier messages have the same time
    place: int  # its offset, in milliseconds
    is_backdated: bool  # written after the clock was set back to before its session began


@contextmanager
def _open_read_only(file: str) -> Iterator[sqlite3.Connection]:
    """Open opencode's database read-only.

    SQLite errors are raised as `OSError`, so that none is mistaken for a fault of our own store.
    """
    # With no log or journal nobody is writing, and even a reader would create the log's files.
    is_idle = not any(os.path.exists(file + suffix) for suffix in ("-wal", "-journal"))
    address = f"{Path(file).absolute().as_uri()}?mode=ro&immutable={int(is_idle)}"
    try:
        with closing(sqlite3.connect(address, timeout=_BUSY_SECONDS, uri=True)) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            yield db
    except sqlite3.Error as error:
        raise OSError(str(error)) from None


def _query_statuses(
    file: str, condition: str = "", *values: str
) -> list[tuple[str, TranscriptStatus]]:
    """Return the path and status of each session that matches an SQL `WHERE` clause; by default, of
    all.

    `values` fill the clause's placeholders. The nanoseconds of `modified` are a checksum, so that
    an update at an earlier time shows.
    """
    found = []
    with _open_read_only(file) as db:
        rows = db.execute(f"{_STATUS} {condition}", values).fetchall()
        for session, end, last_row_end, modified in rows:
            if isinstance(session, str) and isinstance(end, int) and isinstance(modified, int):
                if last_row_end != end and (listed := _list_messages(db, session)):
                    end = listed[-1].place + 1
                found.append(
                    (os.path.join(file, session), TranscriptStatus(end * _PER_MS, modified))
                )
    return found


def list_sessions(file: str, *, just_written: bool) -> list[tuple[str, TranscriptStatus]]:
    """Return the path and status of every session, or with `just_written` of those changed last."""
    return _query_statuses(file, _JUST_WRITTEN if just_written else "")


def get_status(path: str) -> TranscriptStatus | None:
    """Return the status of the session `DATABASE/SESSION`, or None if it does not exist."""
    file, session = os.path.split(path)
    found = _query_statuses(file, "WHERE id = ?", session) if os.path.isfile(file) else []
    return found[0][1] if found else None


def list_subagents(path: str) -> list[str]:
    """Return the paths of the sessions that the session `DATABASE/SESSION` started."""
    file, session = os.path.split(path)
    with _open_read_only(file) as db:
        rows = db.execute("SELECT id FROM session WHERE parent_id = ?", (session,))
        return [os.path.join(file, str(child)) for (child,) in rows]


def read_records(path: Path, offset: int) -> Iterator[Record]:
    """Yield a session's header, then its messages from the last reply before `offset` on.

    `path` is `DATABASE/SESSION`. That reply is read again because it may have grown, and after an
    undo every message is. A broken message is a record with no data.
    """
    session = path.name
    with _open_read_only(str(path.parent)) as db:
        about = "SELECT parent_id, directory, time_created FROM session WHERE id = ?"
        for parent, folder, created in db.execute(about, (session,)).fetchall():
            header = {"type": "session", "parent": parent, "folder": folder, "created": created}
            header["forked_from"] = (
                None if offset or parent else _find_fork_parent(db, session, created)
            )
            yield Record(0, offset, header)
        listed = _list_messages(db, session)
        for message in listed[_find_resume_index(db, listed, offset) :]:
            info = _query_json(db, "SELECT data FROM message WHERE id = ?", message.id)
            parts = _query_json(
                db, "SELECT data FROM part WHERE message_id = ? ORDER BY id", message.id
            )
            data: Json = {"type": "message", "created": message.created, "tie": message.tie}
            data |= {"parts": parts, "is_backdated": message.is_backdated}
            whole = data | {"info": info[0]} if info and info[0] else None
            yield Record(message.place * _PER_MS, (message.place + 1) * _PER_MS, whole)


def _list_messages(db: sqlite3.Connection, session: str) -> list[_MessageRow]:
    """List a session's messages by time, or in the order of writing if the clock was set back.

    That shows in a row that was last written before an earlier row was created. The order of
    writing is not always used, because rows that were copied in need not be in any order.
    """
    rows = db.execute(
        """SELECT message.time_created, message.id, message.time_updated,
            message.time_updated < session.time_created
        FROM message JOIN session ON session.id = session_id
        WHERE session_id = ? AND typeof(message.time_created) = 'integer'
        AND typeof(message.time_updated) = 'integer' ORDER BY message.rowid""",
        (session,),
    ).fetchall()
    if all(later[2] >= earlier[0] for earlier, later in pairwise(rows)):
        rows.sort(key=lambda row: (row[0], str(row[1])))
    listed, place, ties = [], 0, Counter[int]()
    for created, message, _, is_backdated in rows:
        place = created if created >= place else place + 1
        listed.append(_MessageRow(message, created, ties[created], place, bool(is_backdated)))
        ties[created] += 1
    return listed


def _find_resume_index(db: sqlite3.Connection, listed: list[_MessageRow], offset: int) -> int:
    """Return the index in `listed` of the last reply before `offset`, at which reading resumes.

    Return 0 if there is none, or an undo removed the message at `offset`. A reply that is not
    placed at its own time is passed over: an undo frees its place for another.
    """
    read = [message for message in listed if message.place < offset // _PER_MS]
    if not read or read[-1].place + 1 != offset // _PER_MS:
        return 0
    for index, message in reversed(list(enumerate(read))):
        if message.place == message.created:
            infos = _query_json(db, "SELECT data FROM message WHERE id = ?", message.id)
            if any(info and info.get("role") == "assistant" for info in infos):
                return index
    return 0


def _query_json(db: sqlite3.Connection, query: str, parameter: str) -> list[Json | None]:
    """Run a query of one JSON column, and return each row parsed, or None where it is broken.

    All rows are fetched at once, so that opencode's write-ahead log is never held up.
    """
    rows = db.execute(query, (parameter,)).fetchall()
    return [records.parse(d if isinstance(d, bytes) else str(d).encode()) for (d,) in rows]


def _find_fork_parent(db: sqlite3.Connection, session: str, created: int) -> str | None:
    """Return the id of the session that this one was forked from, or None if it is not a fork.

    A fork does not name its parent, but the messages that it copied keep their times.
    """
    copied = """SELECT max(time_created) FROM message
        WHERE session_id = ? AND time_created < ? AND time_updated >= ?"""
    if (last := db.execute(copied, (session, created, created)).fetchone()[0]) is None:
        return None
    row = db.execute(
        """SELECT id FROM session WHERE time_created < ? AND EXISTS
        (SELECT 1 FROM message WHERE session_id = session.id AND message.time_created = ?)
        ORDER BY time_created LIMIT 1""",
        (created, last),
    ).fetchone()
    return str(row[0]) if row else None
