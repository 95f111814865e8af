"""Which of a question's terms tell most."""

import math

import tantivy
from tantivy import Occur, Query

from recalletta.search.index import MARK, SCHEMA
from recalletta.search.query_parser import Term
from recalletta.search.stopwords import FORMS

MOST_TERMS = 24
_RECOUNTED = 28  # the best terms overall, which are counted again within the project
_POWER = 0.8  # below 1: one rare word must not outweigh several that agree


def in_index(searcher: tantivy.Searcher, name: str, text: str) -> float:
    """The inverse document frequency that tantivy will apply, counting deleted passages as it does."""
    total = searcher.doc_freq("is_tool", True) + searcher.doc_freq("is_tool", False)
    return _rarity(searcher.doc_freq(name, text), total + searcher.doc_freq("block", MARK))


def telling(
    searcher: tantivy.Searcher, terms: list[Term], project: str | None
) -> list[tuple[float, Term]]:
    """The best terms with their worth. A word that fills one project may be rare in all others."""

    def weigh(term: Term, count: int, total: int) -> float:
        return (1 + math.log(term.count)) * math.pow(_rarity(min(count, total), total), _POWER)

    def best(weighed: list[tuple[float, Term]], most: int) -> list[tuple[float, Term]]:
        return sorted(weighed, key=lambda entry: -entry[0])[:most]

    counts = ((term, count(searcher, term)) for term in terms)
    found = [(weigh(term, n, searcher.num_docs), term) for term, n in counts if n]
    if project:
        total = searcher.doc_freq("project", project)
        counts = ((t, _count_in(searcher, t, project)) for _, t in best(found, _RECOUNTED))
        found = [(weigh(term, n, total), term) for term, n in counts if n]
    return best(found, MOST_TERMS)


def forms(term: Term) -> list[str]:
    return FORMS.get(term.stem, [term.stem])


def count(searcher: tantivy.Searcher, term: Term) -> int:
    """In how many passages of conversation a term occurs; if none, in how many of tool traffic."""
    in_conversation = max(searcher.doc_freq("said", stem) for stem in forms(term))
    return in_conversation or searcher.doc_freq("tools", term.word)


def _count_in(searcher: tantivy.Searcher, term: Term, project: str) -> int:
    def within(name: str, text: str) -> int:
        both = (name, text), ("project", project)
        musts = [(Occur.Must, Query.term_query(SCHEMA, n, t, "basic")) for n, t in both]
        return int(searcher.search(Query.boolean_query(musts), 1).count)  # type: ignore[attr-defined]

    return max(within("said", stem) for stem in forms(term)) or within("tools", term.word)


def _rarity(count: int, total: int) -> float:
    return math.log(1 + (total - count + 0.5) / (count + 0.5))
