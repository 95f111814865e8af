"""Searches sessions: the entry point for commands, MCP tools, the dashboard and hints."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import tantivy

from recalletta.config import Config
from recalletta.model import Json, Session, session_json
from recalletta.search import hint_threshold, query_parser, ranker, snippets, term_counts
from recalletta.search.boosts import WorkContext
from recalletta.search.index import DamagedIndex, Index, translate_tantivy_errors
from recalletta.search.query_parser import ParsedQuery
from recalletta.search.ranker import RankedSession
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_REBUILD_WAIT = 60.0


@dataclass(frozen=True)
class SessionHit:
    """A session that a search found, with its score and a snippet that shows why."""

    session: Session
    score: float
    snippet: str
    passage: ranker.PassageMatch | None = None  # the passage that the snippet is from

    def json(self, project_name: str) -> Json:
        """Return the hit as the JSON object that commands and tools show."""
        found = {"type": "session", "score": round(self.score, 4), "snippet": self.snippet}
        return found | session_json(self.session, project_name)


def search(
    store: Store,
    index: Index,
    query: str,
    scope: Scope,
    limit: int,
    present: WorkContext | None = None,
    config: Config | None = None,
) -> list[SessionHit]:
    """Return the sessions that best match a query, with snippets, among those indexed so far.

    An index that proves damaged is rebuilt, and the search repeated. `present` boosts sessions on
    the user's branch and files; with None only recency is boosted. With a `config` that has
    embeddings, meaning counts too; a hook must not wait for that.
    """
    parsed = query_parser.parse_query(query)
    semantic = None
    if config and config.embeddings_model:
        from recalletta.search.embeddings.search import search_by_meaning

        semantic = search_by_meaning(store, config, query, scope, limit)

    def choose(searcher: tantivy.Searcher) -> list[RankedSession]:
        """Rank the sessions by words, meaning and the present work."""
        return ranker.rank_sessions(
            store, searcher, parsed, scope, limit, present or WorkContext(), semantic
        ).sessions[:limit]

    return _run_search(store, index, parsed, choose)


def strong_matches(
    store: Store, index: Index, query: str, scope: Scope, limit: int, present: WorkContext
) -> list[SessionHit]:
    """Search by words for sessions that match strongly enough for an unrequested hint; often none.

    A query of only small talk finds nothing. `present` boosts recent and related sessions. An index
    that proves damaged is rebuilt.
    """
    parsed = query_parser.parse_query(query)
    if not parsed.subjects:
        return []

    def choose(searcher: tantivy.Searcher) -> list[RankedSession]:
        """Rank a few candidates, and keep those that pass the hint threshold."""
        ranked = ranker.rank_sessions(
            store, searcher, parsed, scope, hint_threshold.CANDIDATES, present
        ).sessions[: hint_threshold.CANDIDATES]
        passages = term_counts.count_project_passages(searcher, scope.project)
        return list(islice(hint_threshold.filter_strong(searcher, parsed, ranked, passages), limit))

    return _run_search(store, index, parsed, choose)


def _run_search(
    store: Store,
    index: Index,
    parsed: ParsedQuery,
    choose: Callable[[tantivy.Searcher], list[RankedSession]],
) -> list[SessionHit]:
    """Run `choose` on the index, and return its sessions as hits with snippets.

    If the index turns out to be damaged, rebuild it and try once more.
    """

    def attempt() -> list[RankedSession]:
        """Return what `choose` finds, or nothing if there is no index."""
        with translate_tantivy_errors():
            searcher = index.searcher()
            return choose(searcher) if searcher else []

    try:
        ranked = attempt()
    except DamagedIndex:
        index.update(store, _REBUILD_WAIT, anew=True)
        ranked = attempt()
    if not ranked:
        return []
    pattern = snippets.match_pattern(parsed)
    return [
        SessionHit(
            r.session,
            r.score,
            snippets.best_snippet(r.texts(store), pattern),
            next(iter(r.matches), None),
        )
        for r in ranked
    ]
