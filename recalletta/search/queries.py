"""Builds tantivy queries from a parsed query and a scope."""

from collections.abc import Iterable
from typing import NamedTuple

import tantivy
from tantivy import Occur, Query

from recalletta import times
from recalletta.search import idf, tokenizer
from recalletta.search.index_format import SCHEMA
from recalletta.search.query_parser import ParsedQuery, Term
from recalletta.store import search_queries
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_BEST_TERMS = 10  # the rest are sought in conversation alone, and not in pairs
_MAX_PHRASES = 4
_PROMPT_WEIGHT = 0.35
_FORM_WEIGHT = 2.0  # for a word just as it was typed; shared among the terms
_TOOL_WEIGHT = 0.3
_PAIR_WEIGHT = 0.25
_IDENTIFIER_WEIGHT = 2.0  # shared among a query's identifiers
_TOOL_IDENTIFIER_WEIGHT = 0.5
_PERIOD_WEIGHT = 0.25  # of what a passage with every term would score
_AFTERMATH = 7 * times.DAY  # what happened on a day is often discussed in the days after it
_RELATIVE_WEIGHT = 0.35
_RARE = 0.01  # of all passages
_MAX_RELATIVES = 3
_MIN_ROOT_LENGTH = 4
_FEW_SESSIONS = 24  # a set query takes as long to prepare as this many single ones


def term_query(field: str, text: str, weight: float = 1.0) -> Query:
    """Return a query for one term in a field, with its score multiplied by `weight`."""
    return Query.boost_query(Query.term_query(SCHEMA, field, text, "freq"), weight)


def constant_query(field: str, text: str, score: float) -> Query:
    """Return a query that gives every passage with a term in a field the same score."""
    return Query.const_score_query(Query.term_query(SCHEMA, field, text, "basic"), score)


def phrase_query(stems: Iterable[str], slop: int = 0) -> Query:
    """Return a query for these stems in a row in the conversation, give or take `slop` words."""
    return Query.phrase_query(SCHEMA, "said", [*stems], slop)


def in_sessions(keys: Iterable[int]) -> Query:
    """Return a query for the passages of the sessions with these row keys."""
    if len(wanted := [*keys]) > _FEW_SESSIONS:
        return Query.term_set_query(SCHEMA, "session", wanted)
    return any_of(Query.term_query(SCHEMA, "session", key, "basic") for key in wanted)


def any_of(options: Iterable[Query]) -> Query:
    """Return a query that matches if any option does, and adds up their scores."""
    return Query.boolean_query([(Occur.Should, option) for option in options])


def with_filters(query: Query, *filters: Query, unless: Iterable[Query] = ()) -> Query:
    """Return the query limited to passages that match all filters and none of `unless`.

    The filters add nothing to the score. Without any, the query stays bare, so that tantivy can
    skip passages that cannot win.
    """
    limits = [(Occur.Must, Query.const_score_query(wanted, 0.0)) for wanted in filters]
    limits += ((Occur.MustNot, unwanted) for unwanted in unless)
    return Query.boolean_query([(Occur.Must, query), *limits]) if limits else query


class ScoringQueries(NamedTuple):
    """The queries that score passages for one search."""

    conversation: Query
    tools: Query
    rough: Query  # conversation by single words alone, at a third of the cost
    weights: dict[str, float]  # of the stems that count
    rare: list[Term]  # see `idf.find_rare_terms`


def build_scoring_queries(
    searcher: tantivy.Searcher, parsed: ParsedQuery, project: str | None
) -> ScoringQueries:
    """Return queries that score passages by BM25 over the most distinctive terms.

    Adjacent words, identifiers, related word forms and mentioned dates add to the score.
    """
    total = idf.count_documents(searcher)

    def weighed(name: str, text: str, importance: float) -> Query:
        """Return a term query that uses our weight in place of tantivy's own IDF."""
        return term_query(
            name, text, importance / idf.bm25_idf(searcher.doc_freq(name, text), total)
        )

    def any_form(query_term: Term, importance: float) -> Query:
        """Return a query for the best-scoring form of a term, irregular forms included."""
        forms = [weighed("said", stem, importance) for stem in idf.stem_forms(query_term)]
        return Query.disjunction_max_query(forms) if len(forms) > 1 else forms[0]

    best_terms = idf.weigh_terms(searcher, parsed.terms, project)
    words = [any_form(query_term, importance) for importance, query_term in best_terms]
    conversation = [*words]
    tools = []
    form_weight = _FORM_WEIGHT / max(1, len(best_terms)) ** 1.5
    gain = 1 + form_weight  # so that identifiers and dates keep their weight against the words
    for importance, query_term in best_terms[:_BEST_TERMS]:
        conversation.append(weighed("typed", query_term.stem, importance * _PROMPT_WEIGHT))
        conversation.append(weighed("forms", query_term.word, importance * form_weight))
        tools.append(weighed("tools", query_term.word, importance * _TOOL_WEIGHT))
    if len(parsed.terms) <= idf.MAX_TERMS:
        conversation += (
            query
            for query_term in parsed.subjects
            for query in _related_form_queries(searcher, query_term)
        )
    stems = {query_term.stem for _, query_term in best_terms[:_BEST_TERMS]}
    for pair in [pair for pair in parsed.pairs if stems.issuperset(pair)][:_MAX_PHRASES]:
        conversation.append(Query.boost_query(phrase_query(pair), _PAIR_WEIGHT))
    for name in parsed.identifiers[:_MAX_PHRASES]:
        # Its words in order; or in tool traffic, which has no positions, all of them.
        if len(parts := tokenizer.STEMS.analyze(name)) > 1:
            weight = gain * _IDENTIFIER_WEIGHT / len(parsed.identifiers)
            conversation.append(Query.boost_query(phrase_query(parts), weight))
        if parts := tokenizer.WORDS.analyze(name):
            every = [
                (Occur.Must, term_query("tools", part, _TOOL_IDENTIFIER_WEIGHT)) for part in parts
            ]
            tools.append(Query.boolean_query(every))
    if parsed.periods:
        bonus = gain * _PERIOD_WEIGHT * max(1.0, sum(importance for importance, _ in best_terms))
        for after in (0, _AFTERMATH):
            spans = (time_range_query(start, end + after) for start, end in parsed.periods)
            conversation.append(Query.const_score_query(any_of(spans), bonus))
    weights = {query_term.stem: importance for importance, query_term in best_terms}
    rare = idf.find_rare_terms(searcher, parsed.terms)
    return ScoringQueries(any_of(conversation), any_of(tools), any_of(words), weights, rare)


def any_term_query(terms: Iterable[Term]) -> Query:
    """Return a query for the passages with one of these terms, in conversation or tool traffic."""
    fields = (pair for term in terms for pair in (("said", term.stem), ("tools", term.word)))
    return any_of(term_query(field, text) for field, text in fields)


def all_subjects_query(parsed: ParsedQuery) -> Query:
    """Return a query for the passages that have every subject of the parsed query.

    It matches nothing if there is no subject, or more than 24.
    """
    if not 0 < len(subjects := parsed.subjects) <= idf.MAX_TERMS:
        return Query.empty_query()
    conversation = with_filters(*(term_query("said", query_term.stem) for query_term in subjects))
    return any_of(
        [
            conversation,
            with_filters(*(term_query("tools", query_term.word) for query_term in subjects)),
        ]
    )


def limit_to_scope(store: Store, scope: Scope, query: Query) -> Query:
    """Return the query limited to a scope's project, agent, time and file, less hidden projects.

    The sessions in `scope.without` are not filtered out here.
    """

    def has(name: str, value: str) -> Query:
        """Return a query for the passages with exactly this value in a field."""
        return Query.term_query(SCHEMA, name, value, "basic")

    wanted = [has(n, v) for n, v in (("project", scope.project), ("agent", scope.agent)) if v]
    if scope.when:
        wanted.append(time_range_query(*scope.when))
    if scope.file or scope.ended_before is not None:  # only the store knows these
        wanted.append(in_sessions(search_queries.keys_in_scope(store, scope)))
    return with_filters(
        query, *wanted, unless=(has("project", hidden) for hidden in scope.hidden_projects)
    )


def time_range_query(start: int, end: int) -> Query:
    """Return a query for the passages written from `start` up to but not including `end`."""
    return Query.range_query(SCHEMA, "at", tantivy.FieldType.Integer, start, end - 1)


def _related_form_queries(searcher: tantivy.Searcher, query_term: Term) -> list[Query]:
    """Return at most one query, for longer and shorter forms of a rare term that stemming misses.

    For example, `dedup` and `deduplication` find each other.
    """
    stem = query_term.stem
    is_rare = idf.count_passages(searcher, query_term) <= _RARE * searcher.num_docs
    if not (is_rare and len(stem) >= _MIN_ROOT_LENGTH and stem.isalpha()):
        return []
    found = [form for form, _ in searcher.terms_with_prefix("said", stem, limit=_MAX_RELATIVES + 1)]
    found += (stem[:end] for end in range(_MIN_ROOT_LENGTH, len(stem)))
    forms = [term_query("said", form, _RELATIVE_WEIGHT) for form in found if form != stem]
    return [Query.disjunction_max_query(forms)] if forms else []
