"""Semantic search: finds sessions by meaning. On any fault, search goes on by words alone."""

import heapq
from typing import NamedTuple

from recalletta.config import Config
from recalletta.search.embeddings import excerpts, model_files, vectors
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import to_storable, truncate_middle

_QUERY_CHARACTERS = 1000
_FAMILIAR = 0.5  # the share of a query's words that the model must know
_CHANCE = 0.2  # the similarity that some excerpt of a session reaches by accident
_FLOOR = 0.35  # for a session that shares no word with the query
_LONE_WORD_FLOOR = 0.4  # one word also resembles those that are spelled like it


class SemanticMatches(NamedTuple):
    """How close in meaning sessions are to a query, by their ids."""

    gains: dict[str, float]  # from 0 to 0.8, for every session that has vectors
    matches: dict[str, str]  # the closest excerpt of those that are close enough without words
    is_plain: bool  # the query has no rare word or name, which only words can match


def search_by_meaning(
    store: Store, config: Config, query: str, scope: Scope, limit: int
) -> SemanticMatches | None:
    """Return how close in meaning each session in scope is, with excerpts of up to `limit` of them.

    Return None if embeddings cannot be used, nothing in scope has a vector, or the model knows too
    few of the query's words.
    """
    query = truncate_middle(to_storable(query), _QUERY_CHARACTERS)
    try:
        chosen = model_files.configured_model(config)
        with vectors.open_vectors(store) as stored:
            if not stored.embedded_sequence(chosen.fingerprint):
                return None
            from recalletta.search.embeddings import model, similarity

            loaded = model.load(chosen)
            if (familiarity := loaded.familiarity(query)) < _FAMILIAR:
                return None
            near = similarity.closest_excerpts(stored, loaded, query, scope)
    except (model_files.EmbeddingsUnavailable, vectors.UnusableVectors, ImportError):
        return None  # `embeddings info` says why
    floor = _FLOOR if len(query.split()) > 1 else _LONE_WORD_FLOOR
    matches = {}
    for session, best in heapq.nlargest(limit, near.items(), key=lambda item: item[1]):
        if best.similarity >= floor and (
            excerpt := excerpts.block_excerpts(store, best.session, best.block).get(best.hash)
        ):
            matches[session] = excerpt.text
    gains = {session: max(0, best.similarity - _CHANCE) for session, best in near.items()}
    return SemanticMatches(gains, matches, familiarity == 1) if gains else None
