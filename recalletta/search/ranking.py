"""Ranking sessions for a question."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import tantivy
from tantivy import Occur, Query

from recalletta.model import Session
from recalletta.search import analysis, passages
from recalletta.search.index import SCHEMA
from recalletta.search.question import Question, Term
from recalletta.store import sessions
from recalletta.store.database import Store
from recalletta.store.messages import BLOCK
from recalletta.store.sessions import Scope

_MAX_TERMS = 24
_PASSAGES = 200
_PASSAGE_WEIGHTS = (1.0, 0.3, 0.15)
_TYPED_WEIGHT = 0.2
_TOOL_WEIGHT = 0.3
_EXACT_CHECKS = 12
_EXACT_FACTOR = 3.0


class Found(NamedTuple):
    """A passage that matched."""

    score: float
    session: int
    first: int
    is_tool: bool

    def texts(self, store: Store) -> list[str]:
        parts = passages.read(store, self.session, self.first // BLOCK)
        return [
            p.text for p in parts if p.number >= self.first and passages.is_tool(p) == self.is_tool
        ]


@dataclass
class Ranked:
    session: Session
    found: list[Found] = field(default_factory=list)  # best first
    score: float = 0.0


def rank(
    store: Store, searcher: tantivy.Searcher, question: Question, scope: Scope, limit: int
) -> list[Ranked]:
    if not (terms := _best_terms(searcher, question)):
        return []
    clauses = [(Occur.Must, _matching(terms, question.identifiers)), *_filters(scope)]
    ranked: dict[str, Ranked] = {}
    tops: dict[int, Session | None] = {}
    size = max(_PASSAGES, limit * 4)
    while True:
        # One enormous session can fill a whole page, so the next page leaves out those seen.
        seen = (
            [(Occur.MustNot, Query.term_set_query(SCHEMA, "session", list(tops)))] if tops else []
        )
        page = _search(searcher, Query.boolean_query(clauses + seen), size)
        for found in _exact_first(store, page, question.identifiers):
            if found.session not in tops:
                tops[found.session] = _top_level(store, found.session)
            if (session := tops[found.session]) and session.id not in scope.without:
                ranked.setdefault(session.id, Ranked(session)).found.append(found)
        if len(page) < size or len(ranked) >= limit:
            break
    for entry in ranked.values():
        entry.score = sum(w * f.score for w, f in zip(_PASSAGE_WEIGHTS, entry.found, strict=False))
    return sorted(ranked.values(), key=lambda r: (-r.score, -r.session.updated_at))[:limit]


def _best_terms(searcher: tantivy.Searcher, question: Question) -> list[tuple[Term, float]]:
    """The terms that tell most, each with a weight for how often the question uses it."""
    telling = []
    for term in question.terms:
        if count := searcher.doc_freq("said", term.stem) or searcher.doc_freq("tools", term.word):
            weight = 1 + math.log(term.count)
            telling.append((weight * math.log(1 + searcher.num_docs / count), term, weight))
    telling.sort(key=lambda entry: -entry[0])
    return [(term, weight) for _, term, weight in telling[:_MAX_TERMS]]


def _term(name: str, text: str, weight: float = 1.0) -> Query:
    return Query.boost_query(Query.term_query(SCHEMA, name, text, "freq"), weight)


def _matching(terms: list[tuple[Term, float]], identifiers: list[str]) -> Query:
    options = []
    for term, weight in terms:
        options.append(_term("said", term.stem, weight))
        options.append(_term("typed", term.stem, weight * _TYPED_WEIGHT))
        options.append(_term("tools", term.word, weight * _TOOL_WEIGHT))
    for name in identifiers:
        if len(stems := analysis.STEMS.analyze(name)) > 1:
            options.append(Query.phrase_query(SCHEMA, "said", [*stems]))
        if words := analysis.WORDS.analyze(name):
            every = [(Occur.Must, _term("tools", word, 1 - _TOOL_WEIGHT)) for word in words]
            options.append(Query.boolean_query(every))
    return Query.boolean_query([(Occur.Should, option) for option in options])


def _filters(scope: Scope) -> list[tuple[Occur, Query]]:
    def has(name: str, value: str) -> Query:
        return Query.term_query(SCHEMA, name, value, "basic")

    wanted = [has(n, v) for n, v in (("project", scope.project), ("agent", scope.agent)) if v]
    if scope.when:
        start, end = scope.when
        wanted.append(Query.range_query(SCHEMA, "at", tantivy.FieldType.Integer, start, end - 1))
    return [
        *((Occur.Must, Query.const_score_query(query, 0.0)) for query in wanted),
        *((Occur.MustNot, has("project", project)) for project in scope.hidden),
    ]


def _search(searcher: tantivy.Searcher, query: Query, size: int) -> list[Found]:
    hits = searcher.search(query, size, count=False).hits
    addresses = [address for _, address in hits]
    columns = (searcher.fast_field_values(n, addresses) for n in ("session", "first", "is_tool"))
    return [
        Found(score, int(session or 0), int(first or 0), bool(is_tool))
        for (score, _), session, first, is_tool in zip(hits, *columns, strict=True)
    ]


def _exact_first(store: Store, page: list[Found], identifiers: list[str]) -> list[Found]:
    """The index drops punctuation, so the leading passages are read for the exact spelling."""
    if not identifiers:
        return page
    checked = []
    for found in page[:_EXACT_CHECKS]:
        text = "\n".join(found.texts(store)).lower()
        share = sum(name.lower() in text for name in identifiers) / len(identifiers)
        checked.append(found._replace(score=found.score * (1 + share * (_EXACT_FACTOR - 1))))
    return sorted(checked, reverse=True) + page[_EXACT_CHECKS:]


def _top_level(store: Store, key: int) -> Session | None:
    """What a subagent found counts for the session that started it."""
    session = next(iter(sessions.select(store, "pk = ?", key)), None)
    seen = set()
    while session and session.relation == "subagent" and session.parent and session.id not in seen:
        seen.add(session.id)
        session = sessions.get(store, session.parent) or session
    return session
