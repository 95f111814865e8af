"""Searching a container, and its profile. Neither asks a model."""

from collections.abc import Callable
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from recalletta_service.memory import projects, ranker, terms
from recalletta_service.memory.model import Hit, Match
from recalletta_service.storage import Records, documents, memories
from recalletta_service.storage.memories import Container, Kind
from recalletta_service.storage.postings import Postings

_MOST_TERMS = 160
_CONTENDERS = 100
_LISTED = 25
_RULES = 10  # of those listed
_HITS = 10
_SUMMARY = 1000  # characters; Palui cuts two summaries and its hits at 4,000

Chunks = Literal["none", "factless", "all"]  # of which documents the text itself is searched


class Listed(Struct):
    id: str
    fact: str
    kind: Kind


class Profile(Struct, rename="camel"):
    container: str
    static: str
    dynamic: str
    updated_at: int | None
    static_memories: list[Listed]
    dynamic_memories: list[Listed]
    search_results: list[Hit] | UnsetType = UNSET


def profile(records: Records, name: str, query: str | None) -> Profile:
    container = memories.named(records, name)
    static, dynamic = (_latest(container, kind) for kind in ("static", "dynamic"))
    updated_at = container.active_at if container else None
    shown = Profile(name, _summary(static), _summary(dynamic), updated_at, static, dynamic)
    if container and container.project:
        rules = projects.rules(records, container.project)[:_RULES]
        listed = [Listed(rule.id, rule.text, "static") for rule in rules if rule.text]
        shown.static_memories = static[: _LISTED - len(listed)] + listed
        shown.static = f"{shown.static} {_summary(listed, _SUMMARY // 2)}".strip()
    if query:
        shown.search_results = [m.hit for m in search(records, name, query, _HITS, "none")]
    return shown


def search(records: Records, name: str, query: str, limit: int, chunks: Chunks) -> list[Match]:
    if not (container := memories.named(records, name)):
        return []
    found = facts(container, query, limit)
    if container.project:
        found += projects.search(records, container.project, query)
    if chunks != "none":
        found += _chunks(container, query, factless=chunks == "factless")
    return sorted(found, key=lambda match: -match.hit.score)[:limit]


def facts(container: Container, query: str, limit: int) -> list[Match]:
    numbers, share = _contenders(container.fact_terms, container.last_number("memories"), query)
    found = [
        terms.match("memory", memory.id, memory.fact, share(memory.number), memory.kind)
        for memory in reversed(container.having("number", numbers))
    ]
    return sorted(found, key=lambda match: -match.hit.score)[:limit]


def _chunks(container: Container, query: str, *, factless: bool) -> list[Match]:
    numbers, share = _contenders(container.chunk_terms, container.last_number("chunks"), query)
    chunks = sorted(documents.chunks(container, numbers, factless=factless), reverse=True)
    return [terms.match("chunk", c.document, c.text, share(c.number)) for c in chunks]


def _contenders(
    postings: Postings, total: int, query: str
) -> tuple[list[int], Callable[[int], float]]:
    """The texts that hold the most of a query, and how much of it each does."""
    asked = terms.of(query, as_query=True)
    if len(asked) > _MOST_TERMS:
        asked = asked[: _MOST_TERMS // 2] + asked[-_MOST_TERMS // 2 :]
    holders = postings.holders(asked)
    weights = terms.weights({term: bits.bit_count() for term, bits in holders.items()}, total)

    def share(number: int) -> float:
        bit = 1 << number
        return terms.share(weights, [term for term, bits in holders.items() if bits & bit])

    return ranker.best(holders, weights, _CONTENDERS) if asked else [], share


def _latest(container: Container | None, kind: Kind) -> list[Listed]:
    latest = container.latest(kind, _LISTED) if container else []
    return [Listed(memory.id, memory.fact, kind) for memory in latest]


def _summary(listed: list[Listed], limit: int = _SUMMARY) -> str:
    """As many whole facts as fit."""
    summary = ""
    for item in listed:
        if len(summary) + len(item.fact) < limit:
            summary += f" {item.fact}{'.' * item.fact[-1].isalnum()}"
    return summary.lstrip()
