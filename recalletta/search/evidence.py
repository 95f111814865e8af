"""Weighs the evidence that a query is about an exchange, which orders recall and opens the hint.

A ranking's scores cannot tell, since something always comes first. So several signs are added up,
to log odds against silence. `tests/benchmarks/silence.py` fits their weights.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, pairwise
from typing import NamedTuple

import tantivy

from recalletta.search import excerpts, idf, queries, term_counts
from recalletta.search.candidates import Candidate
from recalletta.search.query_parser import ParsedQuery, Term
from recalletta.store.search_queries import CONVERSATION_TYPES

# A small store cannot know that a word is rare, so it counts as if it had these passages too.
_PRIOR_PASSAGES = 300
_PRIOR_WEIGHT = 4.0  # so that all of a vague prompt counts for less than all of a specific one
_PRIOR_WORDS = 30  # added to an exchange's length, so that one word of three is not a third
_OWN_WORDS = 15  # of a hundred in a prompt about an exchange, how many are taken from it
_FEW = 3  # sessions with an identifier, or passages with a word, past which it is not rare
_SUPPORTING = 3.0  # how much weaker than the strongest an exchange may be, and be quoted beside it


class Signs(NamedTuple):
    """What suggests that a prompt is about an exchange. Rare words count for more."""

    nearby: float  # the prompt's subjects within three excerpts
    density: float  # how much more often the exchange has them than the store does
    phrases: float  # the prompt's pairs of words that it has side by side
    common: float  # the prompt's other words, which a true match tends to share as well
    title: float  # the subjects in its session's title
    topic: float  # how much of its session is about them
    relevance: float  # its session's score, against the best session's
    size: float  # a long session has more by chance
    familiarity: float  # so have words that the store is full of
    question: float
    constant: float = 1.0


WEIGHTS = Signs(
    nearby=2.5,
    density=3.2,
    phrases=1.5,
    common=2.8,
    title=5.3,
    topic=11.7,
    relevance=2.1,
    size=-6.3,
    familiarity=-5.3,
    question=1.0,
    constant=-4.8,
)


def weigh_exchanges(searcher: tantivy.Searcher, query: ParsedQuery, found: list[Candidate]) -> None:
    """Set each exchange's evidence, and whether the query names it or shares enough for a hint.

    Those with a rare identifier, word or pair of words are raised, until one has enough for a hint.
    """
    owners = {candidate.owner.session.id: candidate.owner for candidate in found}.values()
    is_rare = sum(owner.is_exact for owner in owners) <= _FEW
    rare = {t.stem for t in query.subjects if idf.count_passages(searcher, t) <= _FEW}
    names = {pair for pair in query.pairs if rare.issuperset(pair)}
    # A small store cannot know that one of several unusual words is rare, and more than chance.
    needed = 2 if searcher.num_docs < _PRIOR_PASSAGES and len(rare) > 2 else 1
    named = []
    for candidate, signs in zip(found, measure_signs(searcher, query, found), strict=True):
        owner = candidate.owner
        candidate.evidence = sum(a * b for a, b in zip(WEIGHTS, signs, strict=True))
        candidate.is_named = owner.is_complete and (
            (owner.is_exact and is_rare) or owner.has_rare_word
        )
        shared = _list_shared_subjects(query, candidate)
        candidate.may_be_hinted = candidate.is_named or len(shared) >= needed
        has_name = 2 * len(shared) > len(query.subjects) and _find_pairs(names, candidate)
        if candidate.is_named or has_name:
            named.append(candidate)
    _raise_to(named, 0)
    _lift_rare_word(rare, found)


def _find_pairs(pairs: set[tuple[str, str]], candidate: Candidate) -> set[tuple[str, str]]:
    """Return those of the pairs of stems that stand side by side in one of an exchange's excerpts."""
    firsts = {first for first, _ in pairs}
    said = (each.stems for each in candidate.excerpts if not firsts.isdisjoint(each.stems))
    return pairs.intersection(chain.from_iterable(map(pairwise, said)))


def _lift_rare_word(rare: set[str], found: list[Candidate]) -> None:
    """If the query has one rare word among common ones, put the exchanges with it ahead of the rest.

    The best gets the evidence of the strongest, and the rest lose, since the query is about that word.
    """
    with_word = [
        candidate
        for candidate in found
        if candidate.owner.has_rare_word
        and any(not rare.isdisjoint(excerpt.stems) for excerpt in candidate.excerpts)
    ]
    if with_word:
        _raise_to(with_word, max(candidate.evidence for candidate in found))
        for candidate in found:
            if candidate not in with_word:
                candidate.evidence -= _SUPPORTING


def _raise_to(group: list[Candidate], floor: float) -> None:
    """Raise the evidence of all these exchanges by one amount, until the strongest has `floor`."""
    strongest = max((candidate.evidence for candidate in group), default=floor)
    for candidate in group if strongest < floor else ():
        candidate.evidence = floor - (strongest - candidate.evidence)


def keep_strong(found: list[Candidate], margin: float = 0) -> list[Candidate]:
    """Return the exchanges that may be quoted in a hint, or none unless one matches strongly.

    `margin` raises the evidence that this needs, except of a rare identifier or word.
    """
    matching = [each for each in found if each.may_be_hinted]
    if not any(each.is_named or each.evidence >= margin for each in matching):
        return []
    floor = max(each.evidence for each in matching) - _SUPPORTING
    return [each for each in matching if each.evidence >= floor]


def _list_shared_subjects(query: ParsedQuery, candidate: Candidate) -> set[str]:
    """Return the stems of the query's subjects that an exchange has.

    If the query has identifiers, a line of tool traffic counts only if it spells one of them: the
    same parts in another order are another error.
    """
    names = [name.lower() for name in query.identifiers]
    said = (
        excerpt.stems
        for excerpt in candidate.excerpts
        if excerpt.type in CONVERSATION_TYPES
        or not names
        or any(name in excerpt.text.lower() for name in names)
    )
    return {term.stem for term in query.subjects}.intersection(chain.from_iterable(said))


def measure_signs(
    searcher: tantivy.Searcher, query: ParsedQuery, found: list[Candidate]
) -> list[Signs]:
    """Return the signs for each of the exchanges."""
    terms = query.top_terms(term_counts.MAX_OPTIONS)
    size = searcher.num_docs + _PRIOR_PASSAGES
    shares = {term.stem: (idf.count_passages(searcher, term) + 1) / size for term in terms}
    rarity = {term.stem: -math.log(shares[term.stem]) for term in terms if term.is_subject}
    others = {term.stem: -math.log(shares[term.stem]) for term in terms if not term.is_subject}
    scale = 4 * math.sqrt(sum(rarity.values()) + _PRIOR_WEIGHT)
    familiarity = 1 - sum(rarity.values()) / math.log(size) / max(1, len(rarity))
    pairs = {pair for pair in query.pairs if not rarity.keys().isdisjoint(pair)}
    topics = _measure_topics(searcher, terms, found)
    titles = {title: excerpts.to_stems(title) for title in {c.owner.session.title for c in found}}
    subjects = frozenset(rarity)

    def weigh(stems: Iterable[str], weights: dict[str, float] = rarity) -> float:
        """Return the total weight of the query's words among these stems, against that of all."""
        return sum(weights[stem] for stem in sorted(weights.keys() & stems)) / scale

    def measure(candidate: Candidate) -> Signs:
        """Return one exchange's signs."""
        said, owner = [excerpt.stems for excerpt in candidate.excerpts], candidate.owner
        counts = Counter(chain.from_iterable(said))
        gain = _OWN_WORDS / (counts.total() + _PRIOR_WORDS)
        density = sum(math.log(1 + gain * counts[stem] / shares[stem]) for stem in rarity)
        shared = [*map(subjects.intersection, said)]
        stretches = {own.union(*shared[n + 1 : n + 3]) for n, own in enumerate(shared) if own}
        return Signs(
            nearby=max(map(weigh, stretches), default=0.0),
            density=density / math.sqrt(1 + len(rarity)) / 4,
            phrases=len(_find_pairs(pairs, candidate)) / math.sqrt(1 + len(pairs)),
            common=weigh(counts.keys(), others),
            title=weigh(titles[owner.session.title]),
            topic=topics[owner.session.id],
            relevance=owner.relevance,
            size=math.log(1 + owner.size) / 4,
            familiarity=familiarity,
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
