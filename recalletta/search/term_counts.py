"""Counting what the passages of a few sessions hold, without reading them."""

from collections.abc import Collection, Iterator, Sequence

import tantivy
from tantivy import Query

from recalletta.search import queries
from recalletta.search.index import SCHEMA

MOST_OPTIONS = 24  # the whole numbers that a 32-bit score holds exactly
_MOST_PASSAGES = 1500


def passages(searcher: tantivy.Searcher, project: str | None) -> int:
    """About how many passages a project has, or the whole index."""
    return searcher.doc_freq("project", project) if project else searcher.num_docs


def sizes(searcher: tantivy.Searcher, keys: Collection[int]) -> dict[int, int]:
    """How many passages of conversation each session has."""
    return counts(searcher, Query.term_query(SCHEMA, "is_tool", False, "basic"), keys)


def counts(searcher: tantivy.Searcher, query: Query, keys: Collection[int]) -> dict[int, int]:
    """How many passages of each session match. A session with none is left out."""
    by_session = {"counts": {"terms": {"field": "session", "size": len(keys) or 1}}}
    counted = searcher.aggregate(queries.narrowed(query, queries.in_sessions(keys)), by_session)
    return {int(bucket["key"]): bucket["doc_count"] for bucket in counted["counts"]["buckets"]}


def held(
    searcher: tantivy.Searcher, options: Sequence[Query], keys: Collection[int]
) -> Iterator[tuple[int, int]]:
    """For each passage that matches an option: its session, and a bit for each that it matches.

    Option `n` scores 2**n, so one search tells them all. Put the ones that matter most last.
    """
    # Narrowed one by one, since a union would first match each over thousands of passages.
    among = queries.any_of(Query.term_query(SCHEMA, "session", key, "basic") for key in keys)
    query = queries.any_of(
        Query.const_score_query(queries.narrowed(option, among), 2.0**n)
        for n, option in enumerate(options)
    )
    hits = searcher.search(query, _MOST_PASSAGES, count=False).hits
    owners = searcher.fast_field_values("session", [address for _, address in hits])
    return ((int(key or 0), int(score)) for key, (score, _) in zip(owners, hits, strict=True))
