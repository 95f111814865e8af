"""The queries that choose sessions."""

import msgspec

from recalletta.model import Session
from recalletta.store.sqlite import unpack
from recalletta_service.model import Filters, Match
from recalletta_service.storage.sql import Connection

MESSAGE_INDEX = "message_index"

_NOT_EXCLUDED = "project NOT IN :exclude_projects"
_CHOSEN = f"""
    user_id = :user AND {_NOT_EXCLUDED}
    AND (:any_project = 1 OR project IN :projects) AND (:agent = '' OR agent = :agent)
"""
# CROSS JOIN fixes the order of the joins in SQLite.
_SEARCH = f"""
    WITH RECURSIVE family (id, root, home) AS (
        SELECT id, id, project FROM sessions
        WHERE {_CHOSEN} AND (:shared = 0 OR subagent_of IS NULL) AND NOT EXISTS (
            SELECT 1 FROM sessions AS above
            WHERE above.user_id = :user AND above.id = sessions.subagent_of
        )
        UNION ALL
        SELECT sessions.id, root, home FROM family CROSS JOIN sessions
        WHERE user_id = :user AND subagent_of = family.id AND {_NOT_EXCLUDED}
            AND (:shared = 0 OR project = home)
    ), hits AS MATERIALIZED (
        SELECT messages.number, session,
            CASE WHEN conversation = 1 THEN score ELSE score / 4 END AS score
        FROM ({{matching}}) AS found CROSS JOIN messages
        WHERE messages.number = found.number AND user_id = :user AND at >= :since AND at < :until
    ), ranked AS (
        SELECT root, number, score,
            row_number() OVER (PARTITION BY root ORDER BY score DESC, number) AS place
        FROM hits JOIN family ON family.id = hits.session
    )
    SELECT body, score, number FROM ranked CROSS JOIN sessions
    WHERE place = 1 AND user_id = :user AND id = root
    ORDER BY score DESC, updated_at DESC, id LIMIT :limit
"""

decode_session = msgspec.json.Decoder(Session).decode


def newest(db: Connection, user: int, filters: Filters, limit: int) -> list[Session]:
    rows = db.execute(
        f"SELECT body FROM sessions WHERE {_CHOSEN} AND subagent_of IS NULL"
        " ORDER BY started_at DESC, updated_at DESC, id LIMIT :limit",
        _values(user, filters, limit),
    )
    return [decode_session(body) for (body,) in rows]


def search(
    db: Connection, user: int, phrases: list[str], filters: Filters, limit: int
) -> list[Match]:
    if not phrases:
        return []
    matching, values = db.index(MESSAGE_INDEX).matching([user], phrases)
    statement = _SEARCH.format(matching=matching)
    rows = db.execute(statement, _values(user, filters, limit) | values).fetchall()
    numbers = [number for _, _, number in rows]
    texts = dict(
        db.execute("SELECT number, text FROM messages WHERE number IN ?", (numbers,)).fetchall()
    )
    return [Match(decode_session(body), score, unpack(texts[at])) for body, score, at in rows]


def _values(user: int, filters: Filters, limit: int) -> dict[str, object]:
    return {
        "user": user,
        "limit": limit,
        "shared": filters.shared,
        "any_project": filters.projects is None,
        "projects": filters.projects or [],
        "exclude_projects": filters.exclude_projects,
        "agent": filters.agent or "",
        "since": -(2**63) if filters.since is None else filters.since,
        "until": 2**63 - 1 if filters.until is None else filters.until,
    }
