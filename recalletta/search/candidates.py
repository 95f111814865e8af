"""Reads the exchanges around the best passages, as the excerpts that recall chooses from."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice

from recalletta.search import excerpts, snippets
from recalletta.search.excerpts import Excerpt
from recalletta.search.query_parser import ParsedQuery
from recalletta.search.ranker import PassageMatch, RankedSession, Ranking
from recalletta.store import exchanges, messages, search_queries
from recalletta.store.database import Store
from recalletta.store.exchanges import Exchange

_ANSWERS = ("reply", "plan")
_PASSAGES = 10  # reading 30 takes twice as long, and answers no more questions
_SESSION_WEIGHT = 0.6  # against the passage's own score, in choosing what to read
_READ_AROUND = 200  # messages on either side of a passage, in which its exchange is looked for
# A passage is read as this many messages, or as this many bytes of short ones.
_PASSAGE_MESSAGES = 4
_PASSAGE_BYTES = 1000


@dataclass(eq=False)
class Candidate:
    """An exchange that matched, with the excerpts of those of its messages that were read."""

    owner: RankedSession
    exchange: Exchange
    following: list[Exchange]  # the next exchanges of its session
    wanted: set[int] = field(default_factory=set)  # the numbers of the messages to read
    excerpts: list[Excerpt] = field(default_factory=list)
    evidence: float = 0.0  # that the query is about it; 0 is just enough for a hint
    is_named: bool = False  # the query has an identifier or a word that few other sessions have
    may_be_hinted: bool = False  # it shares enough with the query, and does not just lie nearby

    @property
    def best(self) -> Excerpt:
        """Return the excerpt with the highest score."""
        return max(self.excerpts, key=lambda excerpt: excerpt.score)

    def tie_to_answer(self) -> None:
        """Make the agent's best excerpt a companion of the request and of any tool traffic.

        Those show a problem, and the answer may share no word with the query.
        """
        answers = [excerpt for excerpt in self.excerpts if excerpt.type in _ANSWERS]
        answers.sort(key=lambda answer: -answer.score)
        for excerpt in self.excerpts:
            if excerpt.type not in _ANSWERS:
                later = (answer for answer in answers if answer.number > excerpt.number)
                excerpt.companions += islice(later, 1)


def read_candidates(
    store: Store, ranking: Ranking, listed: int, query: ParsedQuery
) -> list[Candidate]:
    """Return the exchanges of the best passages, and of the best one in each of the first `listed`
    sessions.

    Of each, the request, the matching messages and the last reply are read.
    """
    pattern = snippets.match_pattern(query)
    # A line of tool traffic with a rare word is chosen by that word, however many others match.
    rare = snippets.match_pattern(replace(query, terms=ranking.rare, identifiers=[]))
    by_session: dict[int, list[tuple[RankedSession, PassageMatch]]] = defaultdict(list)
    for owner, passage in _choose_passages(ranking.sessions, listed):
        by_session[passage.session].append((owner, passage))
    found = []
    for session, passages in by_session.items():
        firsts = [passage.first for _, passage in passages]
        outline = exchanges.list_exchanges(
            store, session, min(firsts) - _READ_AROUND, max(firsts) + _READ_AROUND
        )
        has_rare_word = any(owner.has_rare_word for owner, _ in passages)
        candidates = _locate_passages(store, outline, passages, rare if has_rare_word else pattern)
        wanted = {number: each for each in candidates for number in each.wanted}
        for message in exchanges.read_messages(store, session, wanted):
            wanted[message.number].excerpts += excerpts.cut_message(session, message, pattern)
        for candidate in candidates:
            candidate.excerpts.sort(key=lambda excerpt: excerpt.order)
        found += [candidate for candidate in candidates if candidate.excerpts]
    return found


def _choose_passages(
    ranked: list[RankedSession], listed: int
) -> list[tuple[RankedSession, PassageMatch]]:
    """Return the best passages of conversation, and the best passage of each listed session."""
    spoken = [(owner, match) for owner in ranked for match in owner.matches if not match.is_tool]
    best = max((match.score for _, match in spoken), default=0) or 1
    spoken.sort(key=lambda pair: -pair[1].score / best - _SESSION_WEIGHT * pair[0].word_score)
    chosen = spoken[:_PASSAGES]
    for owner in ranked[:listed]:
        if owner.matches and not any(match == owner.matches[0] for _, match in chosen):
            chosen.append((owner, owner.matches[0]))
    return chosen


def _locate_passages(
    store: Store,
    outline: list[Exchange],
    passages: list[tuple[RankedSession, PassageMatch]],
    pattern: re.Pattern[str],
) -> list[Candidate]:
    """Return a candidate for each exchange of the outline that a passage touches, with the messages
    to read.

    A passage of tool traffic adds its matching line at once, as an excerpt.
    """
    places = [(number, n) for n, exchange in enumerate(outline) for number in exchange.numbers]
    ends = list(accumulate(size for exchange in outline for size in exchange.sizes))
    candidates: dict[int, Candidate] = {}

    def get_candidate(owner: RankedSession, n: int) -> Candidate:
        """Return the candidate for the outline's exchange `n`, making it if need be."""
        if n not in candidates:
            numbers = outline[n].numbers
            candidates[n] = Candidate(
                owner, outline[n], outline[n + 1 :], {numbers[0], numbers[-1]}
            )
        return candidates[n]

    for owner, passage in passages:
        line = _find_tool_line(store, passage, pattern) if passage.is_tool else None
        number = line.number if line else passage.first
        start = max(0, bisect_right(places, (number, len(outline))) - 1)
        end = start + _PASSAGE_MESSAGES
        if places and not line:
            end = max(end, bisect_right(ends, ends[start] + _PASSAGE_BYTES) + 1)
        for wanted, n in places[start:end]:
            get_candidate(owner, n).wanted.add(wanted)
        if line:
            empty = Candidate(owner, Exchange(passage.session, None, [], []), [])
            candidate = get_candidate(owner, places[start][1]) if places else empty
            candidates.setdefault(places[start][1] if places else number, candidate)
            candidate.excerpts.append(line)
    return list(candidates.values())


def _find_tool_line(
    store: Store, passage: PassageMatch, pattern: re.Pattern[str]
) -> Excerpt | None:
    """Return the stretch of a passage of tool traffic that matches best, or None if it has gone."""
    block = search_queries.block_messages(
        store, passage.session, passage.first // messages.BLOCK_SIZE
    )
    bulk = [message for message in block if message.type in search_queries.BULK_TYPES]
    if not bulk:
        return None
    place, text = snippets.find_best_snippet([message.text for message in bulk], pattern)
    number, kind, at, _ = bulk[place]
    return Excerpt(passage.session, number, kind, at, text, -1)
