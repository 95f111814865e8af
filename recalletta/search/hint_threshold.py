"""Decides whether a match is strong enough to be injected as a hint, or the hint stays silent.

A ranking's scores cannot tell, since something always comes first. So several signs are weighed
that a prompt is about an exchange. `tests/benchmarks/silence.py` fits their weights.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import tantivy

from recalletta.search import idf, queries, term_counts
from recalletta.search.candidates import Candidate
from recalletta.search.excerpts import Excerpt
from recalletta.search.query_parser import ParsedQuery, Term

_JUDGED = 8  # exchanges
# A small store cannot know that a word is rare, so it counts as if it had these passages too.
_PRIOR_PASSAGES = 300
_LARGE_STORE = 2000  # passages, past which size makes no difference
_PRIOR_WEIGHT = 4.0  # so that all of a vague prompt counts for less than all of a specific one
_FEW_SESSIONS = 3  # an identifier that more sessions have is not rare
_SUPPORTING = -3.0  # the evidence of an exchange that may be quoted beside a strong one


class Signs(NamedTuple):
    """What suggests that a prompt is about an exchange. Rare words count for more."""

    request: float  # the share of the prompt's subjects that the exchange's request has
    nearby: float  # the subjects within three excerpts, against the root of all
    phrases: float  # the prompt's pairs of words that it has side by side
    topic: float  # how much of its session is about the prompt's words
    length: float  # a long exchange has more by chance
    familiarity: float  # so have words that the store is full of
    history: float  # the store's size
    question: float
    constant: float = 1.0


WEIGHTS = Signs(
    request=5.0,
    nearby=5.4,
    phrases=3.6,
    topic=13.0,
    length=-2.7,
    familiarity=-4.3,
    history=5.7,
    question=1.0,
    constant=-9.4,
)


def keep_strong(
    searcher: tantivy.Searcher, query: ParsedQuery, found: list[Candidate], margin: float = 0
) -> list[Candidate]:
    """Return the exchanges that may be quoted in a hint, or none unless one matches strongly.

    `margin` raises the evidence that this needs. A rare identifier or word needs no other.
    """
    judged = found[:_JUDGED]
    owners = {candidate.owner.session.id: candidate.owner for candidate in found}.values()
    is_rare = sum(owner.is_exact for owner in owners) <= _FEW_SESSIONS
    evidence = []
    for candidate, signs in zip(judged, measure_signs(searcher, query, judged), strict=True):
        weight = sum(a * b for a, b in zip(WEIGHTS, signs, strict=True))
        owner = candidate.owner
        is_named = owner.is_complete and ((owner.is_exact and is_rare) or owner.has_rare_word)
        if is_named:
            weight = max(weight, margin)
        elif not signs.nearby:  # it only lies beside the match
            weight = -math.inf
        evidence.append(weight)
    if max(evidence, default=-1) < margin:
        return []
    return [each for each, weight in zip(judged, evidence, strict=True) if weight >= _SUPPORTING]


def measure_signs(
    searcher: tantivy.Searcher, query: ParsedQuery, found: list[Candidate]
) -> list[Signs]:
    """Return the signs for each of the exchanges. The query must have a subject."""
    terms = query.top_terms(term_counts.MAX_OPTIONS)
    size = searcher.num_docs + _PRIOR_PASSAGES
    counts = {term.stem: idf.count_passages(searcher, term) for term in terms if term.is_subject}
    rarity = {stem: math.log(size / (count + 1)) for stem, count in counts.items()}
    total = sum(rarity.values()) + _PRIOR_WEIGHT
    familiarity = 1 - sum(rarity.values()) / math.log(size) / max(1, len(rarity))
    pairs = {pair for pair in query.pairs if not rarity.keys().isdisjoint(pair)}
    topics = _measure_topics(searcher, terms, found)

    def weigh(said: Iterable[Excerpt]) -> float:
        """Return the total rarity of the query's subjects that the excerpts have."""
        return sum(rarity[s] for s in rarity.keys() & {s for e in said for s in e.stems})

    def measure(candidate: Candidate) -> Signs:
        """Return one exchange's signs."""
        said = candidate.excerpts
        phrases = pairs.intersection(pair for e in said for pair in pairwise(e.stems))
        return Signs(
            request=weigh(e for e in said[:2] if e.type == "prompt") / total,
            nearby=max(weigh(said[n : n + 3]) for n in range(len(said))) / math.sqrt(total) / 4,
            phrases=len(phrases) / math.sqrt(1 + len(pairs)),
            topic=topics[candidate.owner.session.id],
            length=math.log(len(said)) / 3,
            familiarity=familiarity,
            history=math.log(min(size, _LARGE_STORE)) / 8,
            question=query.is_question,
        )

    return [measure(candidate) for candidate in found]


def _measure_topics(
    searcher: tantivy.Searcher, terms: list[Term], found: list[Candidate]
) -> dict[str, float]:
    """Return, by session id, how much of a session is about these terms, from 0 to 1.

    Longer words count for more.
    """
    terms = terms[::-1]  # the most important get the highest bits, whose matches are kept
    owners = {key: each.owner for each in found for key in each.owner.session_keys}
    options = [queries.term_query("said", term.stem) for term in terms]
    masks: dict[str, Counter[int]] = defaultdict(Counter)
    for key, bits in term_counts.match_masks(searcher, options, owners):
        masks[owners[key].session.id][bits] += 1
    weights = [min(len(term.word.encode()), 10) / 6 * term.weight for term in terms]
    topics = {}
    for owner in owners.values():
        alike = masks[owner.session.id].items()
        having = (sum(count for bits, count in alike if bits >> n & 1) for n in range(len(terms)))
        shares = (math.sqrt(count / (owner.size + 2)) for count in having)
        covered = sum(weight * share for weight, share in zip(weights, shares, strict=True))
        topics[owner.session.id] = covered / (1 + sum(weights))
    return topics
