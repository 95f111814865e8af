"""Comparing a query with every vector in scope, a page at a time."""

from typing import NamedTuple

import numpy as np

from recalletta.search.embeddings.model import SCALE, Model
from recalletta.search.embeddings.vectors import Vectors
from recalletta.store.database import Store, as_json, placeholders
from recalletta.store.sessions import TOP_LEVEL, Scope

_PAGE = 4096


class Near(NamedTuple):
    """A session's closest excerpt. It may be one of a subagent's."""

    similarity: float  # 0 is unrelated and 1 the same, whatever the model
    session: int
    block: int
    hash: bytes


def nearest(vectors: Vectors, model: Model, query: str, scope: Scope) -> dict[str, Near]:
    """For each session in scope that has vectors, by its id."""
    owners = _owners(vectors.store, scope)
    start, end = scope.when or (0, 2**62)
    rows = vectors.db.execute(
        """SELECT session, block, hash, vector FROM vectors
        WHERE session IN (SELECT value FROM json_each(?)) AND at >= ? AND at < ?
        AND length(vector) = ?""",
        (as_json(list(owners)), start, end, model.dimensions),
    )
    asked = model.embed(query) / SCALE
    best: dict[str, Near] = {}
    while page := rows.fetchmany(_PAGE):
        matrix = np.frombuffer(b"".join([row[3] for row in page]), np.int8).reshape(len(page), -1)
        cosines = np.einsum("ij,j", matrix.astype(np.float32), asked)  # `@` would start threads
        scores = (cosines - model.baseline) / (1 - model.baseline)
        for row, score in zip(page, scores.tolist(), strict=True):
            if (owner := owners[row[0]]) not in best or score > best[owner].similarity:
                best[owner] = Near(score, *row[:3])
    return best


def _owners(store: Store, scope: Scope) -> dict[int, str]:
    """The keys of the sessions in scope and of their subagents, each with the id that it counts for."""
    condition, values = scope.condition()
    query = f"""WITH RECURSIVE found (pk, id, top) AS (
        SELECT pk, id, id FROM sessions WHERE {condition} AND {TOP_LEVEL}
        UNION SELECT sessions.pk, sessions.id, top FROM found JOIN sessions ON parent = found.id
        WHERE relation = 'subagent' AND project NOT IN ({placeholders(scope.hidden)})
    ) SELECT pk, top FROM found"""
    return dict(store.rows(query, *values, *scope.hidden))
