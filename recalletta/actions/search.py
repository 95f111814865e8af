"""Searching sessions, entries, rules and commands on this machine, and merging the hits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from recalletta import times
from recalletta.config import Config
from recalletta.kb import agent_notes
from recalletta.kb import search as kb_search
from recalletta.kb.agent_notes import Passage, Reader
from recalletta.model import Json
from recalletta.search import engine, query_parser, snippets
from recalletta.search.index import Index
from recalletta.search.query_parser import ParsedQuery
from recalletta.store import kb, projects, sessions
from recalletta.store.database import Store
from recalletta.store.kb import EntryRow
from recalletta.store.rules import RuleRow
from recalletta.store.sessions import Scope

INDEX_WAIT_SECONDS = 3.0  # for another process that is updating the index
INDEX_BEHIND = "The index is still catching up, so some sessions may be missing."

_QUOTED_CHARACTERS = 2600
_WEAK_WEIGHT = 0.5


class _Candidate(NamedTuple):
    """An entry, note or rule that matches a query, before it is ranked among the sessions."""

    item: EntryRow | RuleRow | Passage
    score: float  # from 0 to 1
    is_strong: bool


@dataclass(frozen=True)
class KnowledgeHit:
    """An entry, an agent's note or a rule in a search's results."""

    item: EntryRow | RuleRow | Passage
    score: float
    snippet: str


SearchHit = engine.SessionHit | KnowledgeHit


def search_memory(
    store: Store,
    config: Config,
    index: Index,
    query: str,
    scope: Scope,
    limit: int,
    types: Collection[str] = ("messages", "kb"),
    budget: int = _QUOTED_CHARACTERS,
    reader: Reader | None = None,
) -> list[SearchHit]:
    """Return the best hits of the wanted `types`: "messages" (sessions), "kb" and "rules".

    Sessions get quotes of `budget` characters in all. The caller brings the index up to date first.
    With a `reader`, "kb" includes the other agents' own notes.
    """
    session_hits = []
    if "messages" in types:
        session_hits = engine.search(store, index, query, scope, limit, None, config, budget)
    notes = []
    if reader and "kb" in types:
        notes = agent_notes.list_passages(store, config, scope, reader)
    return _merge_knowledge(store, query, scope, limit, session_hits, types, notes)


def search_entries(store: Store, query: str, scope: Scope, limit: int) -> list[SearchHit]:
    """Return the best entries of the knowledge base. This needs no index."""
    return _merge_knowledge(store, query, scope, limit, [], ["kb"])


def search_commands(store: Store, query: str, scope: Scope, limit: int) -> list[Json]:
    """Return as JSON the working commands that match a query, or with none the main ones by job."""
    from recalletta.history import working_commands  # most searches are for no command

    if query.strip():
        found = working_commands.search(store, scope, query, limit)
    else:
        found = working_commands.list_main(store, scope, limit)
    names = projects.names_by_id(store)
    return [command.to_json(names.get(command.run.session.project, "")) for command in found]


def list_sessions_of_file(store: Store, scope: Scope, limit: int) -> list[SearchHit]:
    """Return the latest sessions that read or edited `scope.file`, as hits without a score."""
    latest = sessions.list_newest(store, scope, limit, "updated_at")
    return [engine.SessionHit(session, 0.0, f"Worked on {scope.file}") for session in latest]


def _merge_knowledge(
    store: Store,
    query: str,
    scope: Scope,
    limit: int,
    session_hits: list[engine.SessionHit],
    types: Collection[str],
    notes: Sequence[Passage] = (),
) -> list[SearchHit]:
    """Search entries and rules as `types` asks, and the `notes`. Return the best `limit` of them and
    the sessions.

    Strong matches come before every session, but take at most half of the places unless sessions
    are too few. Partial matches come after the best session. A filter by agent or file leaves only
    sessions.
    """
    hits: list[SearchHit] = list(session_hits)
    if (
        scope.agent
        or scope.file
        or not (notes or "rules" in types or ("kb" in types and kb.has_entries(store)))
    ):
        return hits
    parsed = query_parser.parse_query(query)
    candidates = _match_rules(store, parsed, scope) if "rules" in types else []
    if "kb" in types:
        for match in kb_search.find_entries(store, parsed, scope, limit):
            candidates.append(_Candidate(match.entry, match.relevance.score, match.is_strong))
    for passage, fit, is_strong in agent_notes.find_matches(notes, parsed):
        candidates.append(_Candidate(passage, fit.score, is_strong))
    if not candidates:
        return hits
    candidates.sort(key=lambda candidate: (not candidate.is_strong, -candidate.score))
    top_score = max((hit.score for hit in session_hits), default=0.0) or 1.0
    top_places = max(1, limit // 2, limit - len(session_hits))
    pattern = snippets.match_pattern(parsed)
    for place, (item, score, is_strong) in enumerate(candidates[:limit]):
        is_top = is_strong and place < top_places
        factor = 1 + score if is_top else _WEAK_WEIGHT * (score + is_strong) / 2
        text = item.version.text if isinstance(item, EntryRow) else item.text
        hits.append(KnowledgeHit(item, top_score * factor, snippets.best_snippet([text], pattern)))
    return sorted(hits, key=lambda hit: -hit.score)[:limit]


def _match_rules(store: Store, query: ParsedQuery, scope: Scope) -> list[_Candidate]:
    """Return the active and candidate rules in scope that contain some of the query's words."""
    from recalletta.actions.rules import list_live_rules  # most searches are for no rule

    start, end = scope.when or (0, times.MAX_TIME)
    rules = {r.id: r for r in list_live_rules(store, scope) if start <= r.stated_at < end}
    fits = kb_search.rank_texts(
        query, {rule.id: kb_search.build_terms(rule.text) for rule in rules.values()}
    )
    return [_Candidate(rules[rule_id], fit.score, fit.is_strong) for rule_id, fit in fits]


def hit_json(hit: SearchHit, project_names: dict[str, str]) -> Json:
    """Return a hit as JSON, whose `type` is "session", "kb", "note" or "rule"."""
    if isinstance(hit, engine.SessionHit):
        return hit.json(project_names.get(hit.session.project, ""))
    item = hit.item
    match_json = {"score": round(hit.score, 4), "snippet": hit.snippet}
    if isinstance(item, EntryRow):
        return {"type": "kb"} | match_json | item.json(project_names)
    if isinstance(item, Passage):
        return {"type": "note"} | match_json | item.json(project_names)
    return {
        "type": "rule",
        **match_json,
        "id": item.id,
        "text": item.text,
        "status": item.status,
        "author": item.author,
        "project": item.project and project_names.get(item.project, ""),
        "project_id": item.project,
        "updated_at": times.to_iso(item.stated_at),
    }
