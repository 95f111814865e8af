"""Decides whether a match is strong enough to be injected as a hint, or the hint stays silent.

A score cannot tell: it rests on how rare words are, which a small store does not know. These
measures look only at the query and the session, so they mean the same in any store.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

import tantivy
from tantivy import Query

from recalletta.search import queries, term_counts
from recalletta.search.query_parser import ParsedQuery, Term
from recalletta.search.ranker import RankedSession

CANDIDATES = 6
_SLOP = 2  # words that may come between a pair
_COVERAGE_WEIGHT = 4.0  # against phrasing, which has weight 1
_THRESHOLD = 1.65  # the evidence that a hint needs
_SMALL_STORE = 400  # passages; in a smaller store less matches by chance
_SMALL_STORE_DISCOUNT = 0.2  # taken off the threshold for each factor of e below that size
_ONE_SUBJECT_PENALTY = 0.25  # added to the threshold if a session has only one of the subjects
_SPECIFIC = 3  # subjects that make a query specific
_FEW_SESSIONS = 3  # an identifier that more sessions have is not rare


def filter_strong(
    searcher: tantivy.Searcher, query: ParsedQuery, ranked: list[RankedSession], passage_count: int
) -> Iterator[RankedSession]:
    """Return those of the ranked sessions that match the query strongly enough for a hint.

    `passage_count` is the size of the searched history: a small one gets a lower threshold.
    """
    terms = query.top_terms(term_counts.MAX_OPTIONS)
    pairs = _subject_pairs(query, terms)
    with_terms = _match_masks_by_session(
        searcher, [queries.term_query("said", term.stem) for term in terms], ranked
    )
    with_pairs = _match_masks_by_session(
        searcher, [queries.phrase_query(pair, _SLOP) for pair in pairs], ranked
    )
    subjects = sum(1 << n for n, term in enumerate(terms) if term.is_subject)
    discount = _SMALL_STORE_DISCOUNT * max(0, math.log(_SMALL_STORE / (passage_count + 5)))
    is_rare = sum(entry.is_exact for entry in ranked) <= _FEW_SESSIONS

    def threshold(subject_count: int) -> float:
        """Return the evidence needed of a session that has this many of the query's subjects."""
        return _THRESHOLD - discount if subject_count > 1 else _THRESHOLD + _ONE_SUBJECT_PENALTY

    def is_strong(entry: RankedSession) -> bool:
        """Return whether a session has enough of the query's phrases and terms for a hint."""
        masks = with_terms[entry.session.id]
        phrasing = _union(with_pairs[entry.session.id]).bit_count() / math.sqrt(1 + len(pairs))
        evidence = phrasing + _COVERAGE_WEIGHT * _term_coverage(terms, masks, entry.size)
        if evidence >= threshold((_union(masks) & subjects).bit_count()):
            return True
        # A topic that came up only once counts if the session has a rare identifier exactly, or
        # if one passage has all the subjects (or all but one, and some words side by side).
        if entry.is_exact and entry.is_complete and is_rare:
            return True
        most = max(((bits & subjects).bit_count() for bits in masks), default=0)
        if most == subjects.bit_count():
            return most >= (2 if query.is_question else _SPECIFIC)
        return most == subjects.bit_count() - 1 >= _SPECIFIC and phrasing > 0

    return filter(is_strong, ranked)


def _subject_pairs(query: ParsedQuery, terms: list[Term]) -> list[tuple[str, str]]:
    """Return up to 24 pairs of adjacent terms that include a subject, those in `terms` first."""
    subjects = {term.stem for term in query.subjects}
    stems = {term.stem for term in terms}
    pairs = [pair for pair in query.pairs if not subjects.isdisjoint(pair)]
    pairs.sort(key=lambda pair: -len(stems.intersection(pair)))
    return pairs[: term_counts.MAX_OPTIONS]


def _match_masks_by_session(
    searcher: tantivy.Searcher, options: Sequence[Query], ranked: list[RankedSession]
) -> dict[str, list[int]]:
    """Return, by session id, a mask for each matching passage, with bit n for `options[n]`."""
    owners = {key: entry.session.id for entry in ranked for key in entry.session_keys}
    masks = defaultdict(list)
    for key, bits in term_counts.match_masks(searcher, options, owners):
        masks[owners[key]].append(bits)
    return masks


def _union(masks: list[int]) -> int:
    """Return the bitwise OR of the masks."""
    return reduce(or_, masks, 0)


def _term_coverage(terms: list[Term], masks: list[int], size: int) -> float:
    """Return how much of a session is about these terms, from 0 to 1. Longer words count for more.

    `masks` says which terms each matching passage has, and `size` is the session's count of
    passages.
    """
    total = 0.0
    total_weight = 1.0
    alike = Counter(masks).items()
    for n, term in enumerate(terms):
        weight = min(len(term.word.encode()), 10) / 6 * term.weight
        with_term = sum([count for bits, count in alike if bits >> n & 1])
        total += weight * math.sqrt(with_term / (size + 2))
        total_weight += weight
    return total / total_weight
