"""opencode's database, seen as one transcript for each session: `DATABASE/SESSION`.

It is only ever opened read-only, and only the tables of sessions and messages are read: others
hold credentials. opencode 1 writes `session`, `message` and `part`. opencode 2 copies those to
`session_v2` and `session_message`, and goes on there. Its copies keep their ids but lose some
parts, so a message that is in both is read from the older tables.
"""

import heapq
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

from recalletta.agents import records
from recalletta.agents.content import as_object, as_string
from recalletta.agents.opencode import offsets, version2
from recalletta.agents.opencode.offsets import PER_MS, ListedMessage
from recalletta.agents.records import Record
from recalletta.agents.transcripts import TranscriptStatus
from recalletta.model import Json

_BUSY_SECONDS = 0.2
_VERSION1_TABLES = {"session", "message", "part"}
_LATER_TABLE = re.compile(r"session_v(?!2$)\d+")
_SESSION_COLUMNS = ("parent_id", "fork_session_id", "directory", "title", "revert", "time_created")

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

_IS_CONVERSATION = f"type NOT IN {version2.BOOKKEEPING}"
_OWN_V2 = f"FROM session_message WHERE session_id = session.id AND {_IS_CONVERSATION}"
_STATUS_V2 = f"""SELECT id,
    coalesce((SELECT max(time_created) + 1 {_OWN_V2}), 0),
    (SELECT time_created + 1 {_OWN_V2} ORDER BY seq DESC LIMIT 1),
    (SELECT max(session.time_updated, coalesce(max(time_updated), 0)) * 1000000
        + coalesce(sum(time_updated % 1000000), 0) % 1000000
        FROM (SELECT time_updated {_OWN_V2} ORDER BY seq DESC LIMIT 4))
    FROM {{table}} AS session"""
_JUST_WRITTEN_V2 = """WHERE id IN (
    SELECT session_id FROM session_message ORDER BY rowid DESC LIMIT 32)"""


class _Layout:
    """Which of opencode's tables a database has."""

    def __init__(self, db: sqlite3.Connection) -> None:
        """Read the names of the tables. Raise `OSError` if they are those of no known version."""
        names = {str(name) for (name,) in db.execute("SELECT name FROM sqlite_master")}
        self.has_version1 = names >= _VERSION1_TABLES
        # Previews of opencode 2 have its messages, but keep their sessions in `session`.
        self.session_tables = [name for name in ("session_v2", "session") if name in names]
        self.has_version2 = bool("session_message" in names and self.session_tables)
        self.has_later_version = any(map(_LATER_TABLE.fullmatch, names))
        if not (self.has_version1 or self.has_version2):
            raise OSError("its tables are not known")
        if self.has_version2 and self.has_version1 and "session_v2" not in names:
            self.has_version2 = "seq" in _list_columns(db, "session_message")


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


def _list_columns(db: sqlite3.Connection, table: str) -> list[str]:
    """Return the names of a table's columns, which differ between releases."""
    return [column[0] for column in db.execute(f"SELECT * FROM {table} LIMIT 0").description]


def _query_statuses(
    db: sqlite3.Connection, layout: _Layout, conditions: tuple[str, str], *values: str
) -> dict[str, TranscriptStatus]:
    """Return the status of each session that matches, by its id.

    `conditions` are an SQL `WHERE` clause for each version, and `values` fill their placeholders.
    The nanoseconds of `modified` are a checksum, so that an update at an earlier time shows.
    """
    queries = [f"{_STATUS} {conditions[0]}"] if layout.has_version1 else []
    if layout.has_version2:
        queries.append(f"{_STATUS_V2.format(table=layout.session_tables[0])} {conditions[1]}")
    found: dict[str, TranscriptStatus] = {}
    for query in queries:
        for session, end, last_row_end, modified in db.execute(query, values).fetchall():
            if isinstance(session, str) and isinstance(end, int) and isinstance(modified, int):
                if end and last_row_end != end and (listed := _list_messages(db, layout, session)):
                    end = listed[-1].place + 1
                other = found.get(session, TranscriptStatus(0, 0))
                size, modified = max(end * PER_MS, other.size), max(modified, other.modified)
                found[session] = TranscriptStatus(size, modified)
    return found


def list_sessions(file: str, *, just_written: bool) -> Iterator[tuple[str, TranscriptStatus]]:
    """Yield the path and status of every session, or with `just_written` of those changed last.

    Raise `OSError` after them if a later version keeps sessions in tables that are not known.
    """
    with _open_read_only(file) as db:
        layout = _Layout(db)
        conditions = (_JUST_WRITTEN, _JUST_WRITTEN_V2) if just_written else ("", "")
        found = _query_statuses(db, layout, conditions)
    yield from ((os.path.join(file, session), status) for session, status in found.items())
    if layout.has_later_version:
        raise OSError("some of its tables are not known")


def get_status(path: str) -> TranscriptStatus | None:
    """Return the status of the session `DATABASE/SESSION`, or None if it does not exist."""
    file, session = os.path.split(path)
    if not os.path.isfile(file):
        return None
    with _open_read_only(file) as db:
        return _query_statuses(db, _Layout(db), ("WHERE id = ?",) * 2, session).get(session)


def list_subagents(path: str) -> list[str]:
    """Return the paths of the sessions that the session `DATABASE/SESSION` started."""
    file, session = os.path.split(path)
    with _open_read_only(file) as db:
        children = {
            str(child)
            for table in _Layout(db).session_tables
            for (child,) in db.execute(f"SELECT id FROM {table} WHERE parent_id = ?", (session,))
        }
    return [os.path.join(file, child) for child in sorted(children)]


def read_records(path: Path, offset: int) -> Iterator[Record]:
    """Yield the records of the session `DATABASE/SESSION` from `offset` on; see `offsets.py`."""
    session = path.name
    with _open_read_only(str(path.parent)) as db:
        layout = _Layout(db)
        if not (row := _read_session_row(db, layout, session)):
            return
        moves = _list_moves(db, session) if layout.has_version2 else []
        header = {
            "parent": row.get("parent_id"),
            "folder": moves[0][1] if moves else row.get("directory"),
            "created": row["time_created"],
            "title": row.get("title"),
            "revert": records.parse(as_string(row.get("revert")).encode()),
        }
        if _read_session_row(db, layout, as_string(row.get("fork_session_id"))):
            header["forked_from"] = row["fork_session_id"]
        elif layout.has_version1 and not (offset or header["parent"]):
            header["forked_from"] = _find_fork_parent(db, session, row["time_created"])

        def load(message: ListedMessage) -> Json | None:
            """Return a message's `info`, `parts` and the folder that it ran in; None if broken."""
            later_moves = (left for at, left in moves if at > message.created)
            data = _read_message(db, message)
            return data and data | {"folder": next(later_moves, row.get("directory"))}

        yield from offsets.build_records(header, _list_messages(db, layout, session), load, offset)


def _read_session_row(db: sqlite3.Connection, layout: _Layout, session: str) -> Json | None:
    """Return a session's row by column name, from the newest table that has it, or None."""
    for table in layout.session_tables if session else ():
        names = [name for name in _list_columns(db, table) if name in _SESSION_COLUMNS]
        query = f"SELECT {', '.join(names)} FROM {table} WHERE id = ?"
        for row in db.execute(query, (session,)).fetchall():
            return dict(zip(names, row, strict=True))
    return None


def _list_moves(db: sqlite3.Connection, session: str) -> list[tuple[int, str]]:
    """Return each time at which a session moved to another folder, with the folder that it left."""
    query = """SELECT data FROM session_message
        WHERE session_id = ? AND type = 'location-switched' ORDER BY seq"""
    moves = []
    for data in _query_json(db, query, session):
        match as_object(data):
            case {"time": {"created": int(at)}, "previous": {"location": {"directory": str(left)}}}:
                moves.append((at, left))
    return moves


def _read_message(db: sqlite3.Connection, message: ListedMessage) -> Json | None:
    """Return a message's `info` and `parts` in the shape of opencode 1, or None if it is broken."""
    if message.is_version2:
        query = "SELECT type, CAST(data AS BLOB) FROM session_message WHERE id = ?"
        for kind, text in db.execute(query, (message.id,)).fetchall():
            if (data := records.parse(text or b"")) is not None:
                return version2.convert_message(kind, data)
        return None
    info = _query_json(db, "SELECT data FROM message WHERE id = ?", message.id)
    parts = _query_json(db, "SELECT data FROM part WHERE message_id = ? ORDER BY id", message.id)
    return {"info": info[0], "parts": parts} if info and info[0] else None


def _list_messages(db: sqlite3.Connection, layout: _Layout, session: str) -> list[ListedMessage]:
    """List a session's messages in order and with their places, each once whichever tables have it."""
    older = _list_version1_messages(db, session) if layout.has_version1 else []
    newer = []
    # Some releases of opencode 1 mirror their messages in the new table, under other ids.
    if layout.has_version2 and ("session_v2" in layout.session_tables or not older):
        copied = {message.id for message in older}
        query = f"""SELECT id, time_created FROM session_message WHERE session_id = ?
            AND {_IS_CONVERSATION} AND typeof(time_created) = 'integer' ORDER BY seq"""
        newer = [
            ListedMessage(message, created, is_version2=True)
            for message, created in db.execute(query, (session,)).fetchall()
            if message not in copied
        ]
    return offsets.assign_places(heapq.merge(older, newer, key=lambda message: message.created))


def _list_version1_messages(db: sqlite3.Connection, session: str) -> list[ListedMessage]:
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
    return [ListedMessage(message, created, bool(early)) for created, message, _, early in rows]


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
