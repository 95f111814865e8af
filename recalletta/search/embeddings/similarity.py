"""Compares a query's vector with every stored vector in scope, a page at a time."""

from typing import NamedTuple

import numpy as np

from recalletta.search.embeddings.model import SCALE, EmbeddingModel
from recalletta.search.embeddings.vectors import Vectors
from recalletta.store import search_queries, vector_file
from recalletta.store.sessions import Scope


class ClosestExcerpt(NamedTuple):
    """The excerpt of a session, or of its subagents, that is closest to a query."""

    similarity: float  # 0 is unrelated and 1 the same, whatever the model
    session: int
    block: int
    hash: bytes


def closest_excerpts(
    vectors: Vectors, model: EmbeddingModel, query: str, scope: Scope
) -> dict[str, ClosestExcerpt]:
    """Return the excerpt closest to a query for each session in scope that has vectors, by its id."""
    owners = search_queries.top_level_ids_in_scope(vectors.store, scope)
    start, end = scope.when or (0, 2**62)
    query_vector = model.embed(query) / SCALE
    best: dict[str, ClosestExcerpt] = {}
    for page in vector_file.read_pages(vectors.db, list(owners), start, end, model.dimensions):
        matrix = np.frombuffer(b"".join([row[3] for row in page]), np.int8).reshape(len(page), -1)
        # The `@` operator would start threads.
        cosines = np.einsum("ij,j", matrix.astype(np.float32), query_vector)
        scores = (cosines - model.baseline) / (1 - model.baseline)
        for row, score in zip(page, scores.tolist(), strict=True):
            if (owner := owners[row[0]]) not in best or score > best[owner].similarity:
                best[owner] = ClosestExcerpt(score, *row[:3])
    return best
