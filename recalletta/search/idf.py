"""Weighs a query's terms by inverse document frequency (IDF): the rarer a term, the more it counts."""

import math

import tantivy
from tantivy import Occur, Query

from recalletta.search.index_format import PROGRESS_MARK, SCHEMA
from recalletta.search.query_parser import Term
from recalletta.search.stopwords import IRREGULAR_FORMS

MAX_TERMS = 24
_RECOUNTED = 28  # the best terms overall, which are counted again within the project
_RARE_PASSAGES = 3
_COMMON_PASSAGES = 40
_MAX_TELLING = 2
_RARER = 8  # a rare word is this many times rarer than the query's other words
_POWER = 0.8  # below 1: one rare word must not outweigh several that agree


def count_documents(searcher: tantivy.Searcher) -> int:
    """Return the total from which tantivy computes a term's IDF. Deleted passages count too."""
    total = searcher.doc_freq("is_tool", True) + searcher.doc_freq("is_tool", False)
    return total + searcher.doc_freq("block", PROGRESS_MARK)


def weigh_terms(
    searcher: tantivy.Searcher, terms: list[Term], project: str | None
) -> list[tuple[float, Term]]:
    """Return (weight, term) for up to 24 of the most distinctive terms in the index, best first.

    With a project, rarity is judged within it: a word that fills one project may be rare in all
    others.
    """

    def weigh(term: Term, count: int, total: int) -> float:
        """Return the weight of a term that is in `count` of `total` passages."""
        return (1 + math.log(term.count)) * math.pow(bm25_idf(min(count, total), total), _POWER)

    def best(weighed: list[tuple[float, Term]], limit: int) -> list[tuple[float, Term]]:
        """Return the heaviest terms, best first."""
        return sorted(weighed, key=lambda entry: -entry[0])[:limit]

    counts = ((term, count_passages(searcher, term)) for term in terms)
    found = [(weigh(term, n, searcher.num_docs), term) for term, n in counts if n]
    if project:
        total = searcher.doc_freq("project", project)
        counts = ((t, _count_in_project(searcher, t, project)) for _, t in best(found, _RECOUNTED))
        found = [(weigh(term, n, total), term) for term, n in counts if n]
    return best(found, MAX_TERMS)


def find_rare_terms(searcher: tantivy.Searcher, terms: list[Term]) -> list[Term]:
    """Return the subjects that only a few passages have, if the query's other words are common.

    Such a word is what the query is about. Among other telling words it may be there by chance.
    """
    counts = {
        term: searcher.doc_freq("said", term.stem) + searcher.doc_freq("tools", term.word)
        for term in terms[:MAX_TERMS]
        if term.is_subject
    }
    next_rarest = min((n for n in counts.values() if n > _RARE_PASSAGES), default=_COMMON_PASSAGES)
    limit = min(_RARE_PASSAGES, next_rarest / _RARER)
    rare = [term for term, count in counts.items() if 0 < count <= limit]
    telling = [count for count in counts.values() if 0 < count < _COMMON_PASSAGES]
    return rare if len(terms) > len(rare) and len(telling) <= _MAX_TELLING else []


def stem_forms(term: Term) -> list[str]:
    """Return a term's stem and those of its irregular forms, such as "chose" for "choose"."""
    return IRREGULAR_FORMS.get(term.stem, [term.stem])


def count_passages(searcher: tantivy.Searcher, term: Term) -> int:
    """Return how many passages of conversation have a term or, if none, how many of tool traffic."""
    in_conversation = max(searcher.doc_freq("said", stem) for stem in stem_forms(term))
    return in_conversation or searcher.doc_freq("tools", term.word)


def _count_in_project(searcher: tantivy.Searcher, term: Term, project: str) -> int:
    """Count a project's passages of conversation that have a term or, if none, of tool traffic."""

    def within(name: str, text: str) -> int:
        """Return how many of the project's passages have this text in this field."""
        both = (name, text), ("project", project)
        musts = [(Occur.Must, Query.term_query(SCHEMA, n, t, "basic")) for n, t in both]
        return int(searcher.search(Query.boolean_query(musts), 1).count)  # type: ignore[attr-defined]

    return max(within("said", stem) for stem in stem_forms(term)) or within("tools", term.word)


def bm25_idf(count: int, total: int) -> float:
    """Return BM25's inverse document frequency for a term that is in `count` of `total` passages."""
    return math.log(1 + (total - count + 0.5) / (count + 0.5))
