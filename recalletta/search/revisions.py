"""Finds the last word on a matching exchange: the correction, or the later change of a decision.

A correction seldom shares a word with the problem that it solves, so ranking alone would hand over
the proposal that it replaced.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

import tantivy

from recalletta import times
from recalletta.search import excerpt_ranker, excerpts, queries, ranker, term_counts
from recalletta.search.candidates import Candidate
from recalletta.search.excerpts import Excerpt
from recalletta.search.stopwords import COMMON_STEMS
from recalletta.search.turns import Turn
from recalletta.store import exchanges, search_queries
from recalletta.store.database import Store
from recalletta.store.exchanges import Exchange
from recalletta.store.sessions import Scope

_FOLLOWING = 6  # exchanges in which a correction is looked for
_SEARCHED_PASSAGES = 20
_LATER_PASSAGES = 3  # of those, the most that are read
_RUNNER_UP = 0.75  # the share of the best one's score that the others need
_LENGTH_POWER = 0.25
_LATER_EXCHANGES = 3  # from each of those passages on
_READ_AROUND = 60  # messages
_TOPIC_TERMS = 24
_OPENING = 3  # the excerpts of a message that say what it is about
_SOME_OVERLAP = 0.4  # about one rare word
_CLEAR_OVERLAP = 1.2
_LATER_OVERLAP = 1.25  # two rare words are often shared by chance
_TOPIC_EXCERPTS = 5
_SHORT_TURN = 2  # replies, besides narration
_NARRATION_BYTES = 100  # as stored
_LATER_STEPS = 3  # a change of a change of a change
_SHORT_TEXT = 8  # excerpts
_WHOLE_REPLY = 2  # excerpts
_SURE = 2  # signs
_DOUBT = 2  # the further signs that it takes after a long exchange
_SEQUEL_DISCOUNT = 3.2
_SIGN_WEIGHT = 0.6


class _Sequel(NamedTuple):
    """A later exchange that may revise a topic."""

    signs: int  # how many things suggest that it does
    quotes: list[Excerpt]  # what the user said, then the agent's outcome
    is_outright: bool = False  # the user turned the topic down, at once or by name


class Reviser:
    """Looks for what was said later about exchanges, within one search."""

    def __init__(self, store: Store, searcher: tantivy.Searcher, scope: Scope) -> None:
        self._store, self._searcher, self._scope = store, searcher, scope
        self._count = cache(partial(searcher.doc_freq, "said"))  # the passages with a stem

    def follow_up(self, candidate: Candidate) -> list[Excerpt]:
        """Tie a candidate's excerpts to what revises them, and return what else may do so, scored.

        The first is sure to be handed over with them. The second is if there is room, and only
        after a short exchange.
        """
        topic = self._weigh(sorted(candidate.excerpts, key=lambda e: -e.score)[:_TOPIC_EXCERPTS])
        found = [*self._follow(candidate.following, topic)]
        found += self._find_distant_rejections(candidate.following[_FOLLOWING:], topic)
        found += self._find_later_changes(candidate, topic)
        doubt = _DOUBT if _is_long(candidate) else 0
        sequels = [
            sequel if sequel.is_outright else sequel._replace(signs=sequel.signs - doubt)
            for sequel in found
            if sequel.is_outright or not doubt or sequel.signs >= _SURE + doubt
        ]
        sure = [sequel for sequel in sequels if sequel.signs >= _SURE]
        strongest = max(reversed(sure), key=lambda sequel: sequel.signs, default=None)
        last_word = [e for s in sure if s is strongest or s is sure[-1] for e in s.quotes]
        for excerpt in candidate.excerpts if last_word else ():
            excerpt.companions += last_word
            excerpt.is_revised = excerpt.type != "prompt"
        best = max(excerpt.score for excerpt in candidate.excerpts)
        for signs, quotes, _ in sequels:
            quotes[-1].score = best - _SEQUEL_DISCOUNT + _SIGN_WEIGHT * signs
            quotes[-1].companions = [*quotes[:-1], candidate.best]
        return [sequel.quotes[-1] for sequel in sequels]

    def _follow(self, following: list[Exchange], topic: dict[str, float]) -> Iterator[_Sequel]:
        """Yield the next exchanges of a session that may revise the topic, or carry it out.

        The words of those that do are added to `topic`, so that a second correction is found too.
        """
        is_next, was_revised, has_revision = True, False, False
        for exchange in following[:_FOLLOWING]:
            turn = self._read(exchange)
            signs = _count_signs(turn, topic, is_next)
            # Right after a correction, an "and" or an "also" may well go on with it.
            is_aside = turn.is_assent or (turn.moves_on and not was_revised)
            if signs or (turn.request and not is_aside and (is_next or not has_revision)):
                is_tied = is_next or _measure_overlap(turn.request, topic) >= _SOME_OVERLAP
                is_outright = turn.rejects and is_tied and signs >= _SURE
                yield _Sequel(signs, _quote(turn, topic), is_outright)
            elif is_next and turn.is_assent and turn.replies and not has_revision:
                yield _Sequel(1, turn.replies[:_WHOLE_REPLY])  # what came of it
            was_revised = signs > 1
            has_revision |= was_revised
            is_next = was_revised or (is_next and turn.is_assent)
            if is_next:
                topic |= self._weigh([*turn.request, *turn.replies])

    def _find_distant_rejections(
        self, distant: list[Exchange], topic: dict[str, float]
    ) -> Iterator[_Sequel]:
        """Yield those of a session's much later exchanges that turn the topic down by name."""
        by_request = {each.request: each for each in distant if each.request is not None}
        session = distant[0].session if distant else 0
        for message in exchanges.read_messages(self._store, session, by_request):
            request = excerpts.cut_opening(session, message, _OPENING)
            if Turn(request, []).rejects and _measure_overlap(request, topic) >= _LATER_OVERLAP:
                yield _Sequel(_SURE, _quote(self._read(by_request[message.number]), topic), True)

    def _find_later_changes(self, candidate: Candidate, topic: dict[str, float]) -> list[_Sequel]:
        """Return the later exchanges that take up the topic and may change it, in order.

        A change may be changed again, so the search goes on from the last sure one, with its words.
        """
        found: dict[tuple[int, tuple[int, int, int]], _Sequel] = {}
        since = max(excerpt.at for excerpt in candidate.excerpts)
        for _ in range(_LATER_STEPS):
            for outline in self._search_later(candidate, topic, since + 1):
                for sequel in self._list_changes(outline, topic):
                    found.setdefault((sequel.quotes[0].at, sequel.quotes[0].order), sequel)
            sure = [key for key, sequel in found.items() if sequel.signs >= _SURE]
            if not sure or max(sure)[0] <= since:
                break
            change = found[max(sure)].quotes
            since, topic = change[-1].at, topic | self._weigh(change)
        return [found[key] for key in sorted(found)]

    def _list_changes(self, outline: list[Exchange], topic: dict[str, float]) -> Iterator[_Sequel]:
        """Yield those of a later session's consecutive exchanges that are on the topic."""
        earlier = 0.0  # the overlap of the exchange before, to which an objection refers
        for exchange in outline:
            turn = self._read(exchange)
            overlap = _measure_overlap(turn.gist, topic)
            together, earlier = overlap + earlier, overlap
            has_cue = bool(turn.changes) or turn.objects
            is_outright = turn.rejects and _measure_overlap(turn.request, topic) >= _SOME_OVERLAP
            is_related = (together if has_cue else overlap) >= _SOME_OVERLAP
            if is_related and (quotes := _quote(turn, topic)):
                is_named = is_outright or _measure_overlap(turn.changes, topic) >= _SOME_OVERLAP
                signs = 1 + (together >= _CLEAR_OVERLAP) + is_named if has_cue else 0
                yield _Sequel(signs, quotes, is_outright)

    def _search_later(
        self, candidate: Candidate, topic: dict[str, float], since: int
    ) -> Iterator[list[Exchange]]:
        """Yield the exchanges from where the topic's rarest words are used, after a time.

        Only the same person's sessions of the same project count. A long one needs more of the
        words, since it has some by chance, unless it is on the same feature branch.
        """
        store, searcher = self._store, self._searcher
        rarest = sorted(topic, key=lambda stem: -topic[stem])
        terms = islice((stem for stem in rarest if self._count(stem) > 1), _TOPIC_TERMS)
        query = queries.with_filters(
            queries.any_of(
                queries.constant_query("said", stem, topic[stem] ** 3) for stem in terms
            ),
            queries.time_range_query(since, times.MAX_TIME),
            unless=[queries.in_sessions([candidate.exchange.session])],
        )
        first = candidate.owner.session
        scope = replace(self._scope, project=first.project)
        query = queries.limit_to_scope(store, scope, query)
        passages = ranker.search_passages(searcher, query, _SEARCHED_PASSAGES)
        passages = [match for match in passages if match.score >= _LATER_OVERLAP]
        if not (keys := [*{match.session for match in passages}]):
            return
        owners = search_queries.top_level_sessions(store, keys)
        sizes = term_counts.session_sizes(searcher, keys)
        close = []
        for match in passages:
            if (later := owners.get(match.session)) and scope.is_visible(later):
                is_same_work = first.feature_branch and later.feature_branch == first.feature_branch
                chance = 1 if is_same_work else sizes.get(match.session, 1) ** _LENGTH_POWER
                is_other = later.id != first.id and later.owner == first.owner
                if is_other and match.score >= _LATER_OVERLAP * chance:
                    close.append((match.score / chance, match))
        for score, match in sorted(close, reverse=True)[:_LATER_PASSAGES]:
            if score >= _RUNNER_UP * max(close)[0]:
                around = match.first - _READ_AROUND, match.first + _READ_AROUND
                outline = exchanges.list_exchanges(store, match.session, *around)
                onward = [each for each in outline if each.numbers[-1] >= match.first]
                yield onward[:_LATER_EXCHANGES]

    def _read(self, exchange: Exchange) -> Turn:
        """Return the excerpts of an exchange's request, and of its first and last replies."""
        request: list[Excerpt] = []
        replies: list[Excerpt] = []
        numbers = {*exchange.numbers[:2], *exchange.numbers[-1:]}
        for message in exchanges.read_messages(self._store, exchange.session, numbers):
            if message.type == "prompt":
                request += excerpts.cut_opening(exchange.session, message, _OPENING)
            elif message.type == "reply":
                replies += excerpts.cut_opening(exchange.session, message, _OPENING * 2)
        return Turn(request, replies)

    def _weigh(self, said: Iterable[Excerpt]) -> dict[str, float]:
        """Return how rare each of the excerpts' uncommon stems is in the index, from 0 to 1."""
        total = self._searcher.num_docs + 2
        stems = {stem for excerpt in said for stem in excerpt.stems if len(stem) > 2}
        counts = {s: self._count(s) for s in sorted(stems - COMMON_STEMS)}
        return {s: math.log(total / max(1, n - 1), total) for s, n in counts.items()}


def _is_long(candidate: Candidate) -> bool:
    """Return whether an exchange does many things, so that what follows may be about another."""
    reports = sum(size > _NARRATION_BYTES for size in candidate.exchange.sizes[1:])
    return reports > _SHORT_TURN or len(candidate.excerpts) > _SHORT_TEXT


def _count_signs(turn: Turn, topic: dict[str, float], is_next: bool) -> int:
    """Count the signs that an exchange revises the topic. `is_next` says that nothing came between.

    It counts none unless it is tied to the topic, by its place or its words.
    """
    if not turn.request or (turn.is_assent and not turn.changes):
        return 0
    overlap = _measure_overlap(turn.gist, topic)
    ties = (overlap >= _SOME_OVERLAP) + (overlap >= _CLEAR_OVERLAP)
    ties += turn.looks_back
    objects = turn.objects
    if is_next and not turn.moves_on:
        is_supported = turn.rejects or ties or turn.changes  # a "not" alone may start a new matter
        return 1 + min(ties, 1) + bool(objects and is_supported) + bool(turn.changes)
    cues = objects + bool(turn.changes)
    return ties + cues - (not is_next and bool(ties)) if cues else 0


def _quote(turn: Turn, topic: dict[str, float]) -> list[Excerpt]:
    """Return what the user said in a revising exchange, and the agent's outcome."""
    changes = turn.changes

    def judge_outcome(excerpt: Excerpt) -> float:
        """Return how likely one of the agent's excerpts is to state the outcome."""
        overlap = min(1, _measure_overlap([excerpt], topic))
        return 2 * (excerpt in changes) + overlap + excerpt_ranker.judge_content(excerpt)

    if len(turn.replies) <= _WHOLE_REPLY:
        return turn.request[:2] + turn.replies
    return [*turn.request[:2], max(turn.replies, key=judge_outcome)]


def _measure_overlap(said: Iterable[Excerpt], topic: dict[str, float]) -> float:
    """Return the total weight of the topic's stems that the excerpts have, counting rare ones most."""
    stems = {stem for excerpt in said for stem in excerpt.stems}
    return sum(topic[stem] ** 3 for stem in sorted(stems & topic.keys()))
