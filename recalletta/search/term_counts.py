"""Counts which terms the passages of a few sessions have, from the index alone."""

from collections.abc import Collection, Iterator, Sequence

import tantivy
from tantivy import Query

from recalletta.search import queries
from recalletta.search.index_format import SCHEMA

MAX_OPTIONS = 24  # the whole numbers that a 32-bit score holds exactly
_MAX_PASSAGES = 1500


def count_project_passages(searcher: tantivy.Searcher, project: str | None) -> int:
    """Return about how many passages a project has or, with None, the whole index."""
    return searcher.doc_freq("project", project) if project else searcher.num_docs


def session_sizes(searcher: tantivy.Searcher, keys: Collection[int]) -> dict[int, int]:
    """Return how many passages of conversation each of these sessions has, by row key."""
    return count_matches(searcher, Query.term_query(SCHEMA, "is_tool", False, "basic"), keys)


def count_matches(
    searcher: tantivy.Searcher, query: Query, keys: Collection[int]
) -> dict[int, int]:
    """Return how many passages of each session match, by row key. A session with none is left out."""
    by_session = {"counts": {"terms": {"field": "session", "size": len(keys) or 1}}}
    counted = searcher.aggregate(queries.with_filters(query, queries.in_sessions(keys)), by_session)
    return {int(bucket["key"]): bucket["doc_count"] for bucket in counted["counts"]["buckets"]}


def match_masks(
    searcher: tantivy.Searcher, options: Sequence[Query], keys: Collection[int]
) -> Iterator[tuple[int, int]]:
    """Return (session key, bit mask) for each passage of these sessions that matches an option.

    Bit `n` is set if `options[n]` matches. That option scores 2**n, so one search tells them all.
    Only the highest masks are returned, so put the options that matter most last.
    """
    # Narrowed one by one, since a union would first match each over thousands of passages.
    among = queries.any_of(Query.term_query(SCHEMA, "session", key, "basic") for key in keys)
    query = queries.any_of(
        Query.const_score_query(queries.with_filters(option, among), 2.0**n)
        for n, option in enumerate(options)
    )
    hits = searcher.search(query, _MAX_PASSAGES, count=False).hits
    owners = searcher.fast_field_values("session", [address for _, address in hits])
    return ((int(key or 0), int(score)) for key, (score, _) in zip(owners, hits, strict=True))
