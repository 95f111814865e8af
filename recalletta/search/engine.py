"""Searches sessions: the entry point for commands, MCP tools, the dashboard and hints."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import tantivy

from recalletta.config import Config
from recalletta.model import Json, Session, session_json
from recalletta.search import evidence, query_parser, quotes, ranker, snippets
from recalletta.search.boosts import WorkContext
from recalletta.search.excerpts import Excerpt
from recalletta.search.index import DamagedIndex, Index, translate_tantivy_errors
from recalletta.search.query_parser import ParsedQuery
from recalletta.search.quotes import Quote
from recalletta.search.ranker import RankedSession
from recalletta.search.recall import Recall
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_REBUILD_WAIT = 60.0
_HINT_SESSIONS = 6


@dataclass(frozen=True)
class SessionHit:
    """A session that a search found, with its score and the words that show why."""

    session: Session
    score: float
    snippet: str  # the stretch with the most of the query's words
    passage: ranker.PassageMatch | None = None  # the passage that the snippet is from
    quotes: Sequence[Quote] = ()  # what it says in answer to the query
    quote_rank: int = 0  # 0 for the session with the best quote

    def json(self, project_name: str) -> Json:
        """Return the hit as the JSON object that commands and tools show."""
        found = {"type": "session", "score": round(self.score, 4), "snippet": self.snippet}
        quoted = {"quotes": [quote.to_json() for quote in self.quotes]}
        return found | quoted | session_json(self.session, project_name)


@dataclass(frozen=True)
class Knowledge:
    """What a running session knows already, which a hint need not tell it."""

    texts: Sequence[Collection[str]] = ()  # the stems of each
    places: Collection[tuple[int, int]] = ()  # (session key, position) of earlier hints' quotes
    margin: float = 0.0  # how much stronger than usual a match must be


NO_KNOWLEDGE = Knowledge()


def search(
    store: Store,
    index: Index,
    query: str,
    scope: Scope,
    limit: int,
    present: WorkContext | None = None,
    config: Config | None = None,
    budget: int = 0,
    with_snippets: bool = True,
) -> list[SessionHit]:
    """Return the sessions that best match a query, among those indexed so far.

    The best excerpts of them all are quoted, up to `budget` characters. `present` boosts sessions on
    the user's branch and files; with None only recency is boosted. With a `config` that has
    embeddings, meaning counts too; a hook must not wait for that. An index that proves damaged is
    rebuilt, and the search repeated. Unless `with_snippets`, only a match by meaning gets a snippet.
    """
    parsed = query_parser.parse_query(query)
    semantic = None
    if config and config.embeddings_model:
        from recalletta.search.embeddings.search import search_by_meaning

        semantic = search_by_meaning(store, config, query, scope, limit)

    def find(searcher: tantivy.Searcher) -> list[SessionHit]:
        """Rank the sessions, then the excerpts of those that are listed."""
        ranking = ranker.rank_sessions(
            store, searcher, parsed, scope, limit, present or WorkContext(), semantic
        )
        listed = ranking._replace(sessions=ranking.sessions[:limit])
        chosen = {}
        if budget:
            recall = Recall(store, searcher, parsed, scope)
            chosen = recall.choose(recall.rank_exchanges(listed, 1), budget)
        return _make_hits(store, parsed, listed.sessions, chosen, with_snippets)

    return _run_search(store, index, find)


def strong_matches(
    store: Store,
    index: Index,
    query: str,
    scope: Scope,
    present: WorkContext,
    budget: int,
    known: Knowledge = NO_KNOWLEDGE,
) -> list[SessionHit]:
    """Return the sessions with quotes that are worth an unrequested hint, best first; often none.

    It goes by words alone, and a query of only small talk finds nothing. `present` boosts recent and
    related sessions. The quotes fit `budget`. An index that proves damaged is rebuilt.
    """
    parsed = query_parser.parse_query(query)
    if not parsed.subjects:
        return []

    def find(searcher: tantivy.Searcher) -> list[SessionHit]:
        """Rank the exchanges, and quote those that pass the hint threshold and are news."""
        ranking = ranker.rank_sessions(store, searcher, parsed, scope, _HINT_SESSIONS, present)
        recall = Recall(store, searcher, parsed, scope)
        found = [
            candidate
            for candidate in recall.rank_exchanges(ranking, 1)
            if not any(excerpt.order[:2] in known.places for excerpt in candidate.excerpts)
        ]
        strong = evidence.keep_strong(found, known.margin)
        chosen = recall.choose(strong, budget, known.texts)
        quoted = [entry for entry in ranking.sessions if entry.session.id in chosen]
        hits = _make_hits(store, parsed, quoted, chosen, with_snippets=False)
        return sorted(hits, key=lambda hit: hit.quote_rank)

    return _run_search(store, index, find)


def _make_hits(
    store: Store,
    parsed: ParsedQuery,
    ranked: list[RankedSession],
    chosen: dict[str, list[Excerpt]],
    with_snippets: bool,
) -> list[SessionHit]:
    """Return the sessions as hits, with their snippets and the excerpts `chosen` for each."""
    pattern = snippets.match_pattern(parsed)
    ranks = {session: rank for rank, session in enumerate(chosen)}
    return [
        SessionHit(
            entry.session,
            entry.score,
            snippets.best_snippet(entry.texts(store), pattern)
            if with_snippets or not entry.matches
            else "",
            next(iter(entry.matches), None),
            quotes.join_excerpts(store, chosen.get(entry.session.id, [])),
            ranks.get(entry.session.id, len(ranks)),
        )
        for entry in ranked
    ]


def _run_search(
    store: Store, index: Index, find: Callable[[tantivy.Searcher], list[SessionHit]]
) -> list[SessionHit]:
    """Return what `find` finds in the index. If that is damaged, rebuild it and try once more."""

    def attempt() -> list[SessionHit]:
        """Return what `find` finds, or nothing if there is no index."""
        with translate_tantivy_errors():
            searcher = index.searcher()
            return find(searcher) if searcher else []

    try:
        return attempt()
    except DamagedIndex:
        index.update(store, _REBUILD_WAIT, anew=True)
        return attempt()
