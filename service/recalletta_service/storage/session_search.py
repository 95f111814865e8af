"""Queries that list sessions, and that search their messages."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection

import msgspec

from recalletta.model import Session
from recalletta.store.sqlite import decompress_text
from recalletta_service.storage.model import SessionFilter, SessionMatch
from recalletta_service.storage.sql import Connection

MESSAGE_INDEX = "message_index"

_NOT_EXCLUDED = "project NOT IN :exclude_projects"
_PASSES_FILTERS = f"""
    user_id = :user AND {_NOT_EXCLUDED}
    AND (:any_project = 1 OR project IN :projects) AND (:agent = '' OR agent = :agent)
"""
# Each session to search, with the top-level session that its matches count for. In a shared project,
# a subagent is included only if all its ancestors are in that project too. CROSS JOIN fixes the
# order of the joins in SQLite.
_FAMILIES = f"""
    WITH RECURSIVE family (owner, id, root, home, root_updated_at) AS (
        SELECT user_id, id, id, project, updated_at FROM sessions WHERE {_PASSES_FILTERS} AND NOT EXISTS (
            SELECT 1 FROM sessions AS above
            WHERE above.user_id = :user AND above.id = sessions.subagent_of
        )
        UNION ALL
        SELECT user_id, id, id, project, updated_at FROM sessions
        WHERE user_id IN :owners AND CAST(user_id AS TEXT) || '/' || project IN :shared
            AND subagent_of IS NULL AND (:agent = '' OR agent = :agent)
        UNION ALL
        SELECT owner, sessions.id, root, home, root_updated_at FROM family CROSS JOIN sessions
        WHERE user_id = owner AND subagent_of = family.id
            AND (project = home OR (owner = :user AND {_NOT_EXCLUDED}))
    )
    SELECT owner, id, root, root_updated_at FROM family
"""
_MATCHES = """
    SELECT user_id, session, messages.number, conversation, score
    FROM ({matching}) AS found CROSS JOIN messages
    WHERE messages.number = found.number AND undone = 0 AND at >= :since AND at < :until
"""
_TOOL_WEIGHT = 0.25  # a match in a tool call or result, against one in the conversation

_Root = tuple[int, str, int]  # sorts as ties are broken: minus its last update, its id, its owner

decode_session = msgspec.json.Decoder(Session).decode


def list_newest(db: Connection, user: int, filters: SessionFilter, limit: int) -> list[Session]:
    """Return a user's top-level sessions that pass the filters, the most recently started first."""
    rows = db.execute(
        f"SELECT body FROM sessions WHERE {_PASSES_FILTERS} AND subagent_of IS NULL"
        " ORDER BY started_at DESC, updated_at DESC, id LIMIT :limit",
        _build_parameters(user, filters, limit),
    )
    return [decode_session(body) for (body,) in rows]


def search(
    db: Connection,
    user: int,
    phrases: list[str],
    filters: SessionFilter,
    limit: int,
    shared: Collection[tuple[int, str]] = (),
) -> list[SessionMatch]:
    """Return the top-level sessions whose messages, or subagents' messages, best match the phrases.

    `shared` adds other users' projects, as (owner, project). The filters on projects apply only to
    the user's own. Undone turns are not searched.
    """
    if not phrases:
        return []
    owners = sorted({owner for owner, _ in shared})
    places = [f"{owner}/{project}" for owner, project in shared]
    values = _build_parameters(user, filters, limit) | {"owners": owners, "shared": places}
    rows = db.execute(_FAMILIES, values)
    roots = {(owner, id): (-updated_at, root, owner) for owner, id, root, updated_at in rows}
    best: dict[_Root, tuple[float, int]] = {}
    for (root, number), score in _score_messages(
        db, [user, *owners], phrases, values, roots
    ).items():
        if root not in best or (-score, number) < best[root]:
            best[root] = (-score, number)
    ranked = heapq.nsmallest(limit, best, key=lambda root: (_round_score(best[root][0]), root))
    rows = db.execute(
        "SELECT number, text FROM messages WHERE number IN ?", ([best[r][1] for r in ranked],)
    )
    texts = dict(rows.fetchall())
    rows = db.execute(
        "SELECT user_id, id, body FROM sessions WHERE user_id IN ? AND id IN ?",
        ([user, *owners], [id for _, id, _ in ranked]),
    )
    bodies = {(owner, id): body for owner, id, body in rows}
    return [
        SessionMatch(
            owner,
            decode_session(bodies[owner, id]),
            _round_score(-cost),
            decompress_text(texts[number]),
        )
        for (_, id, owner), (cost, number) in ((root, best[root]) for root in ranked)
    ]


def _score_messages(
    db: Connection,
    user_ids: list[int],
    phrases: list[str],
    parameters: dict[str, object],
    roots: dict[tuple[int, str], _Root],
) -> dict[tuple[_Root, int], float]:
    """Return the score of each matching message, keyed by its top-level session and its number.

    `roots` maps each searched (owner, session) to its top-level session, and other sessions are
    skipped. `parameters` holds the time range. Scores add up over the phrases, and a tool's message
    counts a quarter.

    An index weighs a phrase by how many texts have it, also texts that this user may not read, so
    its scores would leak facts about those. Dividing by the phrase's best score cancels that
    weight. The phrase is then weighed by its rarity among the searched sessions.
    """
    scores: dict[tuple[_Root, int], float] = defaultdict(float)
    searched = len(set(roots.values()))
    for phrase in phrases:
        matching, own_values = db.index(MESSAGE_INDEX).build_match_query(user_ids, phrase)
        rows = db.execute(_MATCHES.format(matching=matching), parameters | own_values)
        hits = [
            (root, number, conversation, score)
            for owner, session, number, conversation, score in rows
            if (root := roots.get((owner, session)))
        ]
        if hits:
            rarity = math.log((searched + 1) / (len({hit[0] for hit in hits}) + 0.5))
            weight = rarity / max(hit[3] for hit in hits)
            for root, number, conversation, score in hits:
                scores[root, number] += score * weight * (1 if conversation else _TOOL_WEIGHT)
    return scores


def _round_score(score: float) -> float:
    """Round a score to six significant digits, as later ones could leak facts about others' texts."""
    return float(f"{score:.6g}")


def _build_parameters(user: int, filters: SessionFilter, limit: int) -> dict[str, object]:
    """Return the named parameters that this module's queries take for a user's filters."""
    return {
        "user": user,
        "limit": limit,
        "any_project": filters.projects is None,
        "projects": filters.projects or [],
        "exclude_projects": filters.exclude_projects,
        "agent": filters.agent or "",
        "since": -(2**63) if filters.since is None else filters.since,
        "until": 2**63 - 1 if filters.until is None else filters.until,
    }
