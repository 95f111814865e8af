"""Recall: the excerpts that answer a query, behind the hint, `start`, `search` and the MCP tools."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import tantivy

from recalletta.model import Session
from recalletta.search import candidates, excerpt_ranker, snippets
from recalletta.search.excerpts import Excerpt
from recalletta.search.query_parser import ParsedQuery
from recalletta.search.ranker import Ranking
from recalletta.search.revisions import Reviser
from recalletta.search.stopwords import STOP_WORDS
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_REVISED = 3
_MARGIN = 9
_P = 1.5
_C = 0.5
_CONSIDERED = 60
_REPEAT = 0.6
_LABEL = 14
_HEADING = 31


@dataclass
class Recall:
    excerpts: list[Excerpt]
    owners: dict[int, Session]
    candidates: list


def find_excerpts(store, searcher, parsed, scope, ranking: Ranking, listed: int) -> Recall:
    pattern = snippets.match_pattern(parsed)
    found = candidates.read_candidates(store, ranking.sessions, listed, pattern)
    best = excerpt_ranker.score_excerpts(searcher, found, {t.stem: ranking.weights[t.stem] ** _P * (1 if t.is_subject else _C) for t in parsed.terms if t.stem in ranking.weights})
    reviser = Reviser(store, searcher, scope)
    found.sort(key=lambda c: -max(e.score for e in c.excerpts))
    for candidate in found:
        if answers := [e for e in candidate.excerpts if e.type in ("reply", "plan")]:
            answer = max(answers, key=lambda e: e.score)
            for e in candidate.excerpts:
                if e.type not in ("reply", "plan"): e.companions.append(answer)
    firsts = {}
    for candidate in found: firsts.setdefault(candidate.owner.session.id, candidate)
    for candidate in [*firsts.values()][:_REVISED]:
        best += reviser.follow_up(candidate)
    best.sort(key=lambda e: -e.score)
    return Recall(best, {c.exchange.session: c.owner.session for c in found} | reviser.owners, found)


def fill_budget(best: list[Excerpt], budget: int) -> list[Excerpt]:
    chosen: dict[tuple[int, int, int], Excerpt] = {}
    for excerpt in best[:_CONSIDERED]:
        if excerpt.score < best[0].score - _MARGIN: break
        words = {*excerpt.stems} - STOP_WORDS
        if any(len(words.intersection(c.stems)) > _REPEAT * len(words) for c in chosen.values()):
            continue
        wider = {e.order: e for e in (excerpt, *excerpt.companions)} | chosen
        if _measure(wider.values()) <= budget:
            chosen |= wider
    return list(chosen.values())


def _measure(chosen) -> int:
    return sum(len(e.text) + 2 for e in chosen) + _LABEL * len({e.order[:2] for e in chosen}) + _HEADING * len({e.session for e in chosen})
