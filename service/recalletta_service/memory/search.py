"""Search in a container's memories, its documents and its linked project. No model is involved."""

from collections.abc import Callable
from typing import Literal

from recalletta_service.memory import project_search, ranker, terms
from recalletta_service.memory.model import RankedHit
from recalletta_service.storage import Records, documents, memories
from recalletta_service.storage.memories import Container
from recalletta_service.storage.postings import Postings

_MAX_TERMS = 160
_MAX_CANDIDATES = 100

# The documents whose own text is searched: none, those that gave no fact, or all.
ChunkScope = Literal["none", "factless", "all"]


def search_container(
    records: Records, name: str, query: str, limit: int, chunks: ChunkScope
) -> list[RankedHit]:
    """Return the best hits among the named container's memories and its linked project, best first.

    `chunks` says which documents' own text is searched too: "none", "factless" (those that gave no
    fact) or "all". An unknown container gives no hits.
    """
    if not (container := memories.get_container(records, name)):
        return []
    found = search_memories(container, query, limit)
    if container.project:
        found += project_search.search(records, container.project, query)
    if chunks != "none":
        found += _search_chunks(container, query, factless=chunks == "factless")
    return sorted(found, key=lambda match: -match.hit.score)[:limit]


def search_memories(container: Container, query: str, limit: int) -> list[RankedHit]:
    """Return the container's current memories that best match the query, best first."""
    numbers, coverage = _find_candidates(
        container.fact_terms, container.last_number("memories"), query
    )
    found = [
        terms.build_hit("memory", memory.id, memory.fact, coverage(memory.number), memory.kind)
        for memory in reversed(container.find_memories("number", numbers))
    ]
    return sorted(found, key=lambda match: -match.hit.score)[:limit]


def _search_chunks(container: Container, query: str, *, factless: bool) -> list[RankedHit]:
    """Return the best matching document chunks as hits, newest first.

    With `factless`, only chunks of documents that gave no fact are returned.
    """
    numbers, coverage = _find_candidates(
        container.chunk_terms, container.last_number("chunks"), query
    )
    chunks = sorted(documents.get_chunks(container, numbers, factless=factless), reverse=True)
    return [terms.build_hit("chunk", c.document, c.text, coverage(c.number)) for c in chunks]


def _find_candidates(
    postings: Postings, total: int, query: str
) -> tuple[list[int], Callable[[int], float]]:
    """Return the numbers of up to 100 best matching texts, unordered, and a scoring function.

    The function takes a text's number, and returns how much of the query that text covers, from 0
    to 1. `total` is the number of texts, by which a term's rarity is weighed.
    """
    query_terms = terms.extract(query, as_query=True)
    if len(query_terms) > _MAX_TERMS:
        query_terms = query_terms[: _MAX_TERMS // 2] + query_terms[-_MAX_TERMS // 2 :]
    bitmaps = postings.get_bitmaps(query_terms)
    weights = terms.compute_weights(
        {term: bits.bit_count() for term, bits in bitmaps.items()}, total
    )

    def coverage(number: int) -> float:
        bit = 1 << number
        return terms.compute_coverage(
            weights, [term for term, bits in bitmaps.items() if bits & bit]
        )

    numbers = ranker.select_best(bitmaps, weights, _MAX_CANDIDATES) if query_terms else []
    return numbers, coverage
