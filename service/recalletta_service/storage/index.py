"""The FTS5 index of messages, and the queries that choose sessions."""

import json
import sqlite3

import msgspec

from recalletta.model import Session
from recalletta.store.sqlite import unpack
from recalletta_service import words
from recalletta_service.model import Filters, Match

_LONGEST_STRUCTURE = 1000  # bytes; about 500 levels

_NOT_EXCLUDED = "project NOT IN (SELECT value FROM json_each(:exclude_projects))"
_CHOSEN = f"""
    user_id = :user AND {_NOT_EXCLUDED}
    AND (:projects = 'null' OR project IN (SELECT value FROM json_each(:projects)))
    AND (:agent IS NULL OR agent = :agent)
"""
# CROSS JOIN fixes the order of the joins. LIMIT -1 keeps `hits` from being flattened into the
# aggregate, where bm25() is not allowed. A bare column beside max() comes from the row that won.
_SEARCH = f"""
    WITH RECURSIVE family (id, root) AS (
        SELECT id, id FROM sessions WHERE {_CHOSEN} AND NOT EXISTS (
            SELECT 1 FROM sessions AS above
            WHERE above.user_id = :user AND above.id = sessions.subagent_of
        )
        UNION ALL
        SELECT sessions.id, root FROM family CROSS JOIN sessions
        WHERE user_id = :user AND subagent_of = family.id AND {_NOT_EXCLUDED}
    ), hits AS (
        SELECT number, session,
            CASE WHEN conversation THEN -bm25(message_index, 4) ELSE -bm25(message_index) / 4 END
            AS score
        FROM message_index CROSS JOIN messages ON number = message_index.rowid
        WHERE message_index MATCH :query AND user_id = :user
            AND (:since IS NULL OR json_extract(body, '$.at') >= :since)
            AND (:until IS NULL OR json_extract(body, '$.at') < :until)
        LIMIT -1
    ), best AS (
        SELECT root, number, max(score) AS score
        FROM hits JOIN family ON family.id = hits.session GROUP BY root
    )
    SELECT body, score, number FROM best CROSS JOIN sessions ON user_id = :user AND id = root
    ORDER BY score DESC, updated_at DESC, id LIMIT :limit
"""

decode_session = msgspec.json.Decoder(Session).decode


def add(db: sqlite3.Connection, number: int, text: str) -> None:
    if text:
        db.execute(
            "INSERT INTO message_index (rowid, text) VALUES (?, ?)", (number, words.indexed(text))
        )


def remove(db: sqlite3.Connection, number: int, text: str) -> None:
    """The index keeps no text, so it must be told exactly what was added."""
    if text:
        db.execute(
            "INSERT INTO message_index (message_index, rowid, text) VALUES ('delete', ?, ?)",
            (number, words.indexed(text)),
        )


def drop_deleted_terms(db: sqlite3.Connection) -> None:
    """A removal only adds markers, which repeat the terms. Leave neither terms nor markers."""
    db.execute("INSERT INTO message_index (message_index) VALUES ('optimize')")
    # FTS5 drops markers only when it merges into its highest level, and `optimize` can stop short
    # of that in a small index. It also adds levels, until an older SQLite calls the index corrupt.
    # Row 10 lists the levels, lowest first, and an empty level is two zero bytes.
    (structure,) = db.execute("SELECT block FROM message_index_data WHERE id = 10").fetchone()
    if structure.endswith(b"\0\0") or len(structure) > _LONGEST_STRUCTURE:
        db.execute("INSERT INTO message_index (message_index) VALUES ('delete-all')")
        for number, packed in db.execute("SELECT number, text FROM messages ORDER BY number"):
            add(db, number, unpack(packed))


def newest(db: sqlite3.Connection, user: int, filters: Filters, limit: int) -> list[Session]:
    rows = db.execute(
        f"SELECT body FROM sessions WHERE {_CHOSEN} AND subagent_of IS NULL"
        " ORDER BY started_at DESC, updated_at DESC, id LIMIT :limit",
        _parameters(user, filters, limit),
    )
    return [decode_session(body) for (body,) in rows]


def search(
    db: sqlite3.Connection, user: int, phrases: list[str], filters: Filters, limit: int
) -> list[Match]:
    if not phrases:
        return []
    query = " OR ".join('"{}"'.format(phrase.replace('"', '""')) for phrase in phrases)
    rows = db.execute(_SEARCH, _parameters(user, filters, limit) | {"query": query}).fetchall()
    return [Match(decode_session(body), score, _text(db, number)) for body, score, number in rows]


def _text(db: sqlite3.Connection, number: int) -> str:
    return unpack(db.execute("SELECT text FROM messages WHERE number = ?", (number,)).fetchone()[0])


def _parameters(user: int, filters: Filters, limit: int) -> dict[str, object]:
    return msgspec.structs.asdict(filters) | {
        "user": user,
        "limit": limit,
        "projects": json.dumps(filters.projects),
        "exclude_projects": json.dumps(filters.exclude_projects),
    }
