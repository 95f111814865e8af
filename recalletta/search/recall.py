"""Ranks the excerpts that answer a query, and fills a budget of characters with the best."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import tantivy

from recalletta.search import candidates, evidence, excerpt_ranker
from recalletta.search.candidates import Candidate
from recalletta.search.excerpts import Excerpt
from recalletta.search.query_parser import ParsedQuery
from recalletta.search.ranker import Ranking
from recalletta.search.revisions import Reviser
from recalletta.search.stopwords import STOP_WORDS
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_FOLLOWED = 2  # sessions whose best exchange is followed to its last word
_CONSIDERED = 60  # excerpts
_REPEAT = 0.55  # an excerpt with more than this share of another's words says nothing new
_RARITY_POWER = 1.5
_COMMON_WEIGHT = 0.5
_EVIDENCE_WEIGHT = 0.5
# What each takes of a budget besides its text, as `quotes.py` prints it.
_EXCERPT_CHARACTERS = 2
_MESSAGE_CHARACTERS = 14
_SESSION_CHARACTERS = 33


@dataclass
class Recall:
    """One query's search for excerpts."""

    store: Store
    searcher: tantivy.Searcher
    query: ParsedQuery
    scope: Scope

    def rank_exchanges(self, ranking: Ranking, listed: int) -> list[Candidate]:
        """Return the exchanges that match, best first, weighed and with their excerpts scored.

        Each of the first `listed` sessions gets at least one.
        """
        found = candidates.read_candidates(self.store, ranking, listed, self.query)
        weights = {
            term.stem: ranking.weights[term.stem] ** _RARITY_POWER
            * (1 if term.is_subject else _COMMON_WEIGHT)
            for term in self.query.terms
            if term.stem in ranking.weights
        }
        excerpt_ranker.score_excerpts(self.searcher, found, weights)
        evidence.weigh_exchanges(self.searcher, self.query, found)
        for candidate in found:
            for excerpt in candidate.excerpts:
                excerpt.score += _EVIDENCE_WEIGHT * candidate.evidence
        return sorted(found, key=lambda candidate: -candidate.best.score)

    def choose(
        self, found: list[Candidate], budget: int, known: Iterable[Collection[str]] = ()
    ) -> dict[str, list[Excerpt]]:
        """Return the best excerpts that fit the budget, by session id, the best session first.

        A request or an error comes with how it ended, and a proposal with its correction, even from
        a later session. Excerpts that repeat one of the `known` sets of stems are left out.
        """
        chosen: dict[tuple[int, int, int], tuple[str, Excerpt]] = {}
        said = [frozenset(stems) for stems in known]
        used = 0
        for session, excerpt in islice(self._list_best_first(found), _CONSIDERED):
            if excerpt.order not in chosen and used + len(excerpt.text) > budget:
                continue
            words = {*excerpt.stems} - STOP_WORDS
            if any(len(words & other) > _REPEAT * len(words) for other in said):
                continue
            new = {
                e.order: (session, e) for e in excerpt.with_companions() if e.order not in chosen
            }
            if (size := _measure([*chosen.values(), *new.values()])) <= budget:
                used = size
                chosen |= new
                said += (frozenset(companion.stems) for _, companion in new.values())
        by_session: dict[str, list[Excerpt]] = {}
        for session, excerpt in chosen.values():
            by_session.setdefault(session, []).append(excerpt)
        return by_session

    def _list_best_first(self, found: list[Candidate]) -> Iterator[tuple[str, Excerpt]]:
        """Tie each excerpt to its companions, and return all, with the id of the session to list
        each under.
        """
        reviser = Reviser(self.store, self.searcher, self.scope)
        followed: set[str] = set()
        every = []
        for candidate in found:
            session = candidate.owner.session.id
            candidate.tie_to_answer()
            sequels = []
            if session not in followed and len(followed) < _FOLLOWED:
                followed.add(session)
                sequels = reviser.follow_up(candidate)
            every += [(session, excerpt) for excerpt in (*candidate.excerpts, *sequels)]
        return iter(sorted(every, key=lambda pair: -pair[1].score))


def _measure(chosen: list[tuple[str, Excerpt]]) -> int:
    """Return about how many characters these (session, excerpt) pairs take when printed."""
    messages = {(excerpt.session, excerpt.number) for _, excerpt in chosen}
    return (
        sum(len(excerpt.text) + _EXCERPT_CHARACTERS for _, excerpt in chosen)
        + _MESSAGE_CHARACTERS * len(messages)
        + _SESSION_CHARACTERS * len({session for session, _ in chosen})
    )
