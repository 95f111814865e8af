"""Finds the last word on a matching exchange: the correction, or the later change of a decision.

A correction seldom shares a word with the problem that it solves, so ranking alone would hand over
the proposal that it replaced.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import tantivy

from recalletta import times
from recalletta.search import excerpt_ranker, excerpts, queries, ranker, term_counts
from recalletta.search.candidates import Candidate
from recalletta.search.excerpts import Excerpt
from recalletta.search.stopwords import COMMON_STEMS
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
_SHORT_TURN = 2  # replies
_SHORT_TEXT = 8  # excerpts
_WHOLE_REPLY = 2  # excerpts
_SURE = 2  # signs
_DOUBT = 2  # the further signs that it takes after a long exchange
_SEQUEL_DISCOUNT = 3.2
_SIGN_WEIGHT = 0.6
_NO_WORDS = re.compile(r"(?!)")
_OBJECTION = re.compile(
    r"^\W*(?:no|nope|nah|wait|hmm+|hold on|stop|but|ugh|sorry)\b|\b(?:actually|instead|rather|wrong"
    r"|revert|undo|scrap|scratch that|changed my mind|second thought|too \w+|still|get rid|drop"
    r"|not|dont|cant|cannot|wont|no longer|any ?more)\b|n't\b"
)
_CHANGE = re.compile(
    r"\b(?:instead|switch(?:ed|ing)|replac(?:ed|ing|es)|revert(?:ed|ing)|dropp(?:ed|ing)"
    r"|remov(?:ed|ing)|deleted|swapp(?:ed|ing)|restored|changed|moved|backed out|rolled back"
    r"|no longer|(?:is|are) gone|you'?re right|agreed|good (?:point|catch)|my mistake|i was wrong"
    r"|took out|back to)\b"
)
_LOOKING_BACK = re.compile(r"\b(?:go(?:ing)? back|back to|earlier|first thing|second thought)\b")
_MOVING_ON = re.compile(
    r"^\W*(?:also|and|next|now|thanks?|nice|great|good|cool|perfect|btw|by the way|unrelated"
    r"|separately|one more|another|while you|commit|push)\b"
)


class _Turn(NamedTuple):
    """An exchange as its user's and its agent's excerpts."""

    request: list[Excerpt]
    replies: list[Excerpt]

    @property
    def opening(self) -> str:
        """Return the start of the request, in lower case."""
        return " ".join(excerpt.text for excerpt in self.request[:2]).lower()

    @property
    def is_assent(self) -> bool:
        """Return whether the request is a few common words that only let the agent go on."""
        stems = [stem for excerpt in self.request for stem in excerpt.stems]
        is_empty = len(stems) <= 6 and COMMON_STEMS.issuperset(stems)
        return is_empty and not _OBJECTION.search(self.opening)

    @property
    def gist(self) -> list[Excerpt]:
        """Return the request, the start of the reply, and what reports a change."""
        return [*self.request, *self.replies[:2], *self.changes[:2]]

    @property
    def changes(self) -> list[Excerpt]:
        """Return the agent's excerpts that report a change of course."""
        return [excerpt for excerpt in self.replies if _CHANGE.search(excerpt.text.lower())]


class _Sequel(NamedTuple):
    """A later exchange that may revise a topic."""

    signs: int  # how many things suggest that it does
    quotes: list[Excerpt]  # what the user said, then the agent's outcome


class Reviser:
    """Looks for what was said later about exchanges, within one search."""

    def __init__(self, store: Store, searcher: tantivy.Searcher, scope: Scope) -> None:
        self._store, self._searcher, self._scope = store, searcher, scope

    def follow_up(self, candidate: Candidate) -> list[Excerpt]:
        """Tie a candidate's excerpts to what revises them, and return what else may do so, scored.

        The first is sure to be handed over with them. The second is if there is room, and only
        after a short exchange.
        """
        topic = self._weigh(sorted(candidate.excerpts, key=lambda e: -e.score)[:_TOPIC_EXCERPTS])
        # A long turn does many things, so what follows is less likely to be about this one.
        is_long = len(candidate.exchange.replies) > _SHORT_TURN
        doubt = _DOUBT if is_long or len(candidate.excerpts) > _SHORT_TEXT else 0
        found = [*self._follow(candidate.following, topic)]
        found += self._find_later_changes(candidate, topic)
        needed = _SURE + doubt if doubt else 0
        sequels = [_Sequel(signs - doubt, quotes) for signs, quotes in found if signs >= needed]
        sure = [sequel for sequel in sequels if sequel.signs >= _SURE]
        strongest = max(reversed(sure), key=lambda sequel: sequel.signs, default=None)
        last_word = [e for s in sure if s is strongest or s is sure[-1] for e in s.quotes]
        for excerpt in candidate.excerpts if last_word else ():
            excerpt.companions += last_word
            excerpt.is_revised = excerpt.type != "prompt"
        best = max(excerpt.score for excerpt in candidate.excerpts)
        for signs, quotes in sequels:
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
            is_aside = turn.is_assent or (_MOVING_ON.match(turn.opening) and not was_revised)
            if signs or (turn.request and not is_aside and (is_next or not has_revision)):
                yield _Sequel(signs, _quote(turn, topic))
            elif is_next and turn.is_assent and turn.replies and not has_revision:
                yield _Sequel(1, turn.replies[:_WHOLE_REPLY])  # what came of it
            was_revised = signs > 1
            has_revision |= was_revised
            is_next = was_revised or (is_next and turn.is_assent)
            if is_next:
                topic |= self._weigh([*turn.request, *turn.replies])

    def _find_later_changes(self, candidate: Candidate, topic: dict[str, float]) -> list[_Sequel]:
        """Return the exchanges of later sessions that take up the topic and may change it, in order."""
        found = {}
        for outline in self._search_later(candidate, topic):
            earlier = 0.0  # the overlap of the exchange before, to which an objection refers
            for exchange in outline:
                turn = self._read(exchange)
                overlap = _measure_overlap(turn.gist, topic)
                together, earlier = overlap + earlier, overlap
                has_cue = bool(turn.changes or _OBJECTION.search(turn.opening))
                is_related = (together if has_cue else overlap) >= _SOME_OVERLAP
                if is_related and (quotes := _quote(turn, topic)):
                    is_named = _measure_overlap(turn.changes, topic) >= _SOME_OVERLAP
                    signs = 1 + (together >= _CLEAR_OVERLAP) + is_named if has_cue else 0
                    found[quotes[0].at, quotes[0].order] = _Sequel(signs, quotes)
        return [found[key] for key in sorted(found)]

    def _search_later(
        self, candidate: Candidate, topic: dict[str, float]
    ) -> Iterator[list[Exchange]]:
        """Yield the exchanges from where later sessions use the topic's rarest words.

        Only the same person's sessions of the same project count. A long one needs more of the
        words, since it has some by chance, unless it is on the same feature branch.
        """
        store, searcher = self._store, self._searcher
        shared = (stem for stem in topic if searcher.doc_freq("said", stem) > 1)
        terms = sorted(shared, key=lambda stem: -topic[stem])[:_TOPIC_TERMS]
        since = max(excerpt.at for excerpt in candidate.excerpts) + 1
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
        keys = [match.session for match in passages]
        owners = search_queries.top_level_sessions(store, keys)
        sizes = term_counts.session_sizes(searcher, keys)
        close = []
        for match in passages:
            later = owners.get(match.session, first)
            is_same_work = first.feature_branch and later.feature_branch == first.feature_branch
            chance = 1 if is_same_work else sizes.get(match.session, 1) ** _LENGTH_POWER
            is_other = later.id != first.id and later.owner == first.owner
            if is_other and scope.is_visible(later) and match.score >= _LATER_OVERLAP * chance:
                close.append((match.score / chance, match))
        for score, match in sorted(close, reverse=True)[:_LATER_PASSAGES]:
            if score >= _RUNNER_UP * max(close)[0]:
                around = match.first - _READ_AROUND, match.first + _READ_AROUND
                outline = exchanges.list_exchanges(store, match.session, *around)
                yield [each for each in outline if each.numbers[-1] >= match.first][
                    :_LATER_EXCHANGES
                ]

    def _read(self, exchange: Exchange) -> _Turn:
        """Return the excerpts of an exchange's request, and of its first and last replies."""
        turn = _Turn([], [])
        numbers = {*exchange.numbers[:2], *exchange.numbers[-1:]}
        for message in exchanges.read_messages(self._store, exchange.session, numbers):
            cut = excerpts.cut_message(exchange.session, message, _NO_WORDS, _OPENING * 2)
            if message.type == "prompt":
                turn.request.extend(cut[:_OPENING])
            elif message.type == "reply":
                turn.replies.extend(cut)
        return turn

    def _weigh(self, said: Iterable[Excerpt]) -> dict[str, float]:
        """Return how rare each of the excerpts' uncommon stems is in the index, from 0 to 1."""
        total = self._searcher.num_docs + 2
        stems = {stem for excerpt in said for stem in excerpt.stems if len(stem) > 2}
        counts = {s: self._searcher.doc_freq("said", s) for s in sorted(stems - COMMON_STEMS)}
        return {s: math.log(total / max(1, n - 1), total) for s, n in counts.items()}


def _count_signs(turn: _Turn, topic: dict[str, float], is_next: bool) -> int:
    """Count the signs that an exchange revises the topic. `is_next` says that nothing came between.

    It counts none unless it is tied to the topic, by its place or its words.
    """
    if not turn.request or (turn.is_assent and not turn.changes):
        return 0
    overlap = _measure_overlap(turn.gist, topic)
    ties = (overlap >= _SOME_OVERLAP) + (overlap >= _CLEAR_OVERLAP)
    ties += bool(_LOOKING_BACK.search(turn.opening))
    objects = bool(_OBJECTION.search(turn.opening))
    if is_next and not _MOVING_ON.match(turn.opening):
        return 1 + min(ties, 1) + objects + bool(turn.changes)
    cues = objects + bool(turn.changes)
    return ties + cues - (not is_next and bool(ties)) if cues else 0


def _quote(turn: _Turn, topic: dict[str, float]) -> list[Excerpt]:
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
