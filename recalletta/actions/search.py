"""One list of hits from sessions, entries and rules."""

from collections.abc import Collection
from dataclasses import dataclass

from recalletta import times
from recalletta.kb import search as kb_search
from recalletta.model import Json
from recalletta.search import engine, query_parser, snippets
from recalletta.search.query_parser import Question
from recalletta.store import kb, rules
from recalletta.store.database import Store
from recalletta.store.kb import Entry
from recalletta.store.rules import Rule
from recalletta.store.sessions import Scope

_WEAK_WEIGHT = 0.5

_Match = tuple[Entry | Rule, float, bool]  # a score from 0 to 1, and whether it really matches


@dataclass(frozen=True)
class Curated:
    found: Entry | Rule
    score: float
    snippet: str


Hit = engine.Hit | Curated


def search(
    store: Store,
    query: str,
    scope: Scope,
    limit: int,
    sessions: list[engine.Hit],
    types: Collection[str] = ("kb",),
) -> list[Hit]:
    """The sessions that `engine.search` found, with the `kb` entries and `rules` that match.

    What really matches comes before every session, but takes half the places at most. What
    matches only in part comes after the best session.
    """
    if scope.agent or scope.file or not ("rules" in types or ("kb" in types and kb.exists(store))):
        return [*sessions]
    asked = query_parser.read(query)
    matches = _rules(store, asked, scope) if "rules" in types else []
    if "kb" in types:
        found = kb_search.entries(store, asked, scope, limit)
        matches += ((match.entry, match.fit.score, match.is_strong) for match in found)
    if not matches:
        return [*sessions]
    matches.sort(key=lambda match: (not match[2], -match[1]))
    top = max((hit.score for hit in sessions), default=0.0) or 1.0
    places = max(1, limit // 2, limit - len(sessions))
    wanted, hits = snippets.pattern(asked), list[Hit](sessions)
    for place, (item, fit, is_strong) in enumerate(matches[:limit]):
        share = 1 + fit if is_strong and place < places else _WEAK_WEIGHT * (fit + is_strong) / 2
        text = item.version.text if isinstance(item, Entry) else item.text
        hits.append(Curated(item, top * share, snippets.best([text], wanted)))
    return sorted(hits, key=lambda hit: -hit.score)[:limit]


def _rules(store: Store, asked: Question, scope: Scope) -> list[_Match]:
    from recalletta.rules import teammates  # most searches are for no rule

    start, end = scope.when or (0, times.LATEST)
    live = {
        rule.id: rule
        for rule in (*rules.select(store, rules.LIVE), *teammates.waiting(store))
        if start <= rule.stated_at < end and scope.covers(rule.project)
    }
    fits = kb_search.best(asked, {id: kb_search.terms(rule.text) for id, rule in live.items()})
    return [(live[id], fit.score, fit.is_strong) for id, fit in fits]


def json(hit: Hit, project_names: dict[str, str]) -> Json:
    if isinstance(hit, engine.Hit):
        return hit.json(project_names.get(hit.session.project, ""))
    shown, found = {"score": round(hit.score, 4), "snippet": hit.snippet}, hit.found
    if isinstance(found, Entry):
        return {"type": "kb"} | shown | found.json(project_names)
    return {
        "type": "rule",
        **shown,
        "id": found.id,
        "text": found.text,
        "status": found.status,
        "author": found.author,
        "project": found.project and project_names.get(found.project, ""),
        "project_id": found.project,
        "updated_at": times.iso(found.stated_at),
    }
