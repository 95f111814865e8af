"""Whether a match is strong enough to be offered unasked.

A score cannot tell: it rests on how rare words are, which a small store does not know. These
measures look only at the question and the session, so they mean the same in any store.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

import tantivy
from tantivy import Query

from recalletta.search import queries, term_counts
from recalletta.search.query_parser import Question, Term
from recalletta.search.ranker import Ranked

CANDIDATES = 6
_SLOP = 2  # words that may come between a pair
_DWELLING_WEIGHT = 4.0  # against phrasing, which has weight 1
_ENOUGH = 1.65  # the evidence that a hint needs
_SMALL = 400  # passages; in a smaller store less matches by chance
_RELIEF = 0.2  # taken off the threshold for each factor of e below that size
_LONE_WORD = 0.25  # added to the threshold if a session has only one of the subjects
_SPECIFIC = 3  # subjects that make a query specific
_FEW_SESSIONS = 3  # an identifier that more sessions have is not rare


def strong(
    searcher: tantivy.Searcher, question: Question, ranked: list[Ranked], passages: int
) -> Iterator[Ranked]:
    """`passages` is how much conversation there was to choose from."""
    terms = question.leading(term_counts.MOST_OPTIONS)
    pairs = _pairs(question, terms)
    with_terms = _held(searcher, [queries.term("said", term.stem) for term in terms], ranked)
    with_pairs = _held(searcher, [queries.phrase(pair, _SLOP) for pair in pairs], ranked)
    subjects = sum(1 << n for n, term in enumerate(terms) if term.is_subject)
    relief = _RELIEF * max(0, math.log(_SMALL / (passages + 5)))
    is_rare = sum(entry.is_exact for entry in ranked) <= _FEW_SESSIONS

    def threshold(subject_count: int) -> float:
        return _ENOUGH - relief if subject_count > 1 else _ENOUGH + _LONE_WORD

    def is_strong(entry: Ranked) -> bool:
        held = with_terms[entry.session.id]
        phrasing = _union(with_pairs[entry.session.id]).bit_count() / math.sqrt(1 + len(pairs))
        evidence = phrasing + _DWELLING_WEIGHT * _dwelling(terms, held, entry.size)
        if evidence >= threshold((_union(held) & subjects).bit_count()):
            return True
        # A topic that came up only once counts if the session has a rare identifier exactly, or
        # if one passage has all the subjects (or all but one, and some words side by side).
        if entry.is_exact and entry.is_complete and is_rare:
            return True
        most = max(((bits & subjects).bit_count() for bits in held), default=0)
        if most == subjects.bit_count():
            return most >= (2 if question.asks else _SPECIFIC)
        return most == subjects.bit_count() - 1 >= _SPECIFIC and phrasing > 0

    return filter(is_strong, ranked)


def _pairs(question: Question, terms: list[Term]) -> list[tuple[str, str]]:
    subjects = {term.stem for term in question.subjects}
    stems = {term.stem for term in terms}
    pairs = [pair for pair in question.pairs if not subjects.isdisjoint(pair)]
    pairs.sort(key=lambda pair: -len(stems.intersection(pair)))
    return pairs[: term_counts.MOST_OPTIONS]


def _held(
    searcher: tantivy.Searcher, options: Sequence[Query], ranked: list[Ranked]
) -> dict[str, list[int]]:
    owners = {key: entry.session.id for entry in ranked for key in entry.keys}
    held = defaultdict(list)
    for key, bits in term_counts.held(searcher, options, owners):
        held[owners[key]].append(bits)
    return held


def _union(held: list[int]) -> int:
    return reduce(or_, held, 0)


def _dwelling(terms: list[Term], held: list[int], size: int) -> float:
    """From 0 to 1: how much of a session is about these terms. Longer words tend to say more."""
    total = 0.0
    most = 1.0
    alike = Counter(held).items()
    for n, term in enumerate(terms):
        weight = min(len(term.word.encode()), 10) / 6 * term.weight
        with_term = sum([count for bits, count in alike if bits >> n & 1])
        total += weight * math.sqrt(with_term / (size + 2))
        most += weight
    return total / most
