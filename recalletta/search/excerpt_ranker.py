"""Scores excerpts for a query, by their own words and those around them, and by what they say.

The weights were fitted to model-labelled questions on real history, and rounded.
"""

import math
import re
from collections.abc import Iterable, Mapping

import tantivy

from recalletta.search import excerpts
from recalletta.search.candidates import Candidate
from recalletta.search.excerpts import Excerpt
from recalletta.search.stopwords import COMMON_STEMS, IRREGULAR_FORMS

_OWN_WEIGHT = 2.4
_NEARBY_WEIGHT = 2.5
_EXCHANGE_WEIGHT = 1.2
_REQUEST_WEIGHT = 1.2
_SESSION_WEIGHT = 1.8
_FEEDBACK_WEIGHT = 1.8
_FADE = 0.7  # of a word's count, for each excerpt that lies between
_FEEDBACK_EXCERPTS = 12
_FEEDBACK_TERMS = 12
_MAX_TYPED_EXCERPTS = 4  # a longer prompt is mostly pasted

# These read a text with a space in front. Beginning with a character, instead of a word boundary,
# lets the regex engine skip most places.
_CONCLUSION = re.compile(
    r"[^a-z0-9_](?:because|root cause|the (?:issue|problem|bug|reason|fix|cause|solution)|caused by|due to"
    r"|instead of|rather than|so that|turns out|since|decided|fixed by|which means|to avoid"
    r"|to prevent)\b"
)
_CONSTRAINT = re.compile(r"[^a-z0-9_](?:not|never|always|must|no longer|only)\b")
_NARRATION = re.compile(r"[^a-z0-9_](?:let me|let's|i'll|i will|i need to|i'm going)\b")
_NOW = re.compile(r"now\b")


def score_excerpts(
    searcher: tantivy.Searcher, candidates: list[Candidate], weights: Mapping[str, float]
) -> None:
    """Set the score of each of the candidates' excerpts.

    `weights` has the importance of each of the query's stems.
    """
    forms = {form: stem for stem in weights for form in IRREGULAR_FORMS.get(stem, [stem])}
    every = [excerpt for candidate in candidates for excerpt in candidate.excerpts]
    own: list[float] = []
    nearby: list[float] = []
    exchange: list[float] = []
    session: list[float] = []
    request: list[float] = []
    for candidate in candidates:
        counts = [_count_stems([excerpt], forms) for excerpt in candidate.excerpts]
        own += (_saturate(count, weights) for count in counts)
        nearby += (_saturate(count, weights, 0.8) for count in _spread(counts))
        length = 0.4 + 0.6 * len(counts) / 20
        total = _count_stems(candidate.excerpts, forms)
        exchange += [_saturate(total, weights, 1.2 * length)] * len(counts)
        asked = [excerpt for excerpt in candidate.excerpts if excerpt.type == "prompt"]
        half = 0.6 + 0.4 * len(asked)
        request += [_saturate(_count_stems(asked, forms), weights, half)] * len(counts)
        session += [candidate.owner.relevance] * len(counts)
    for weight, scores in (
        (_OWN_WEIGHT, own),
        (_NEARBY_WEIGHT, nearby),
        (_EXCHANGE_WEIGHT, exchange),
        (_REQUEST_WEIGHT, request),
        (_SESSION_WEIGHT, session),
    ):
        _add_scores(every, scores, weight)
    _add_scores(every, _score_feedback(searcher, every, forms), _FEEDBACK_WEIGHT)
    for excerpt in every:
        excerpt.score += judge_content(excerpt)


def judge_content(excerpt: Excerpt) -> float:
    """Return how much more an excerpt is worth for its kind, whatever the query; it may be negative.

    Causes, decisions and the opening of an answer gain. Narration, questions and pastes lose.
    """
    text = excerpt.text.lower()
    score = 1.3 * math.log(min(len(text), excerpts.LENGTH) / excerpts.LENGTH)
    spaced = " " + text
    if _CONCLUSION.search(spaced):
        score += 1.4
    if "n't" in text or _CONSTRAINT.search(spaced):
        score += 0.5
    if _NOW.match(text) or _NARRATION.search(spaced):
        score -= 0.5
    if text.endswith(":"):
        score -= 0.5
    if "?" in text:
        score -= 0.7
    if text.count("|") > 3:
        score -= 0.7
    if excerpt.type in ("prompt", "task"):
        score -= 2.0 if excerpt.count > _MAX_TYPED_EXCERPTS else 0.7
    if excerpt.count > 1:
        score += 1.4 / math.sqrt(1 + excerpt.place)
    return score


def _count_stems(said: Iterable[Excerpt], forms: dict[str, str]) -> dict[str, int]:
    """Return how often the excerpts have each of the query's stems, which `forms` maps to."""
    counts: dict[str, int] = {}
    for excerpt in said:
        for stem in filter(None, map(forms.get, excerpt.stems)):
            counts[stem] = counts.get(stem, 0) + 1
    return counts


def _saturate(
    counts: Mapping[str, float], weights: Mapping[str, float], half: float = 1.2
) -> float:
    """Return BM25's sum over these counts of stems. A count of `half` gives half a stem's weight."""
    total = 0.0
    for stem, count in counts.items():
        total += weights[stem] * count / (count + half)
    return total


def _spread(counts: list[dict[str, int]]) -> list[dict[str, float]]:
    """Return each excerpt's counts plus those of its neighbours, which fade with distance."""
    spread: list[dict[str, float]] = [{**own} for own in counts]
    for source, own in enumerate(counts):
        for target in range(max(0, source - 4), min(len(counts), source + 5)) if own else ():
            if target != source:
                share, sums = _FADE ** abs(target - source), spread[target]
                for stem, count in own.items():
                    sums[stem] = sums.get(stem, 0) + share * count
    return spread


def _add_scores(every: list[Excerpt], scores: list[float], weight: float) -> None:
    """Add the scores to the excerpts' own, scaled so that the best adds `weight`."""
    scale = weight / (max(scores, default=0) or 1)
    for excerpt, score in zip(every, scores, strict=True):
        excerpt.score += scale * score


def _score_feedback(
    searcher: tantivy.Searcher, every: list[Excerpt], asked: Mapping[str, str]
) -> list[float]:
    """Return how much each excerpt has of the words that the best ones share, but the query lacks.

    Those words are usually the answer's.
    """
    shared: dict[str, float] = {}
    best = sorted(every, key=lambda excerpt: -excerpt.score)[:_FEEDBACK_EXCERPTS]
    for rank, excerpt in enumerate(best):
        for stem in sorted({*excerpt.stems} - COMMON_STEMS - asked.keys()):
            shared[stem] = shared.get(stem, 0) + 1 / (1 + 0.15 * rank)
    terms = {
        stem: (votes - 1) * math.log(1 + searcher.num_docs / (1 + searcher.doc_freq("said", stem)))
        for stem, votes in shared.items()
        if votes > 1
    }
    terms = dict(sorted(terms.items(), key=lambda item: -item[1])[:_FEEDBACK_TERMS])
    find_shared = frozenset(terms).intersection
    return [math.fsum(map(terms.__getitem__, find_shared(excerpt.stems))) for excerpt in every]
