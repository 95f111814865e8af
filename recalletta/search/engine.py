"""Searches sessions: the entry point for commands, MCP tools, the dashboard and hints."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import tantivy

from recalletta.config import Config
from recalletta.model import Json, Session, session_json
from recalletta.search import hint_threshold, query_parser, ranker, snippets, term_counts
from recalletta.search.boosts import Present
from recalletta.search.index import DamagedIndex, Index, guarded
from recalletta.search.query_parser import Question
from recalletta.search.ranker import Ranked
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_REBUILD_WAIT = 60.0


@dataclass(frozen=True)
class Hit:
    """A session that a search found, with its score and a snippet that shows why."""

    session: Session
    score: float
    snippet: str
    passage: ranker.Found | None = None  # the passage that the snippet is from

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
    present: Present | None = None,
    config: Config | None = None,
) -> list[Hit]:
    """Return the sessions that best match a query, among those indexed so far.

    A damaged index is rebuilt first. With a `config` that has embeddings, meaning counts too; a
    hook must not wait for that.
    """
    parsed = query_parser.read(query)
    semantic = None
    if config and config.embeddings_model:
        from recalletta.search.embeddings.search import nearest

        semantic = nearest(store, config, query, scope, limit)

    def choose(searcher: tantivy.Searcher) -> list[Ranked]:
        """Rank the sessions by words, meaning and the present work."""
        return ranker.rank(store, searcher, parsed, scope, limit, present or Present(), semantic)

    return _run_search(store, index, parsed, choose)


def strong_matches(
    store: Store, index: Index, query: str, scope: Scope, limit: int, present: Present
) -> list[Hit]:
    """Return the best sessions that match strongly enough for an unrequested hint; often none."""
    parsed = query_parser.read(query)
    if not parsed.subjects:
        return []

    def choose(searcher: tantivy.Searcher) -> list[Ranked]:
        """Rank a few candidates, and keep those that pass the hint threshold."""
        ranked = ranker.rank(store, searcher, parsed, scope, hint_threshold.CANDIDATES, present)
        passages = term_counts.passages(searcher, scope.project)
        return list(islice(hint_threshold.strong(searcher, parsed, ranked, passages), limit))

    return _run_search(store, index, parsed, choose)


def _run_search(
    store: Store, index: Index, parsed: Question, choose: Callable[[tantivy.Searcher], list[Ranked]]
) -> list[Hit]:
    """Run `choose` on the index, and return its sessions as hits with snippets.

    If the index turns out to be damaged, rebuild it and try once more.
    """

    def attempt() -> list[Ranked]:
        """Return what `choose` finds, or nothing if there is no index."""
        with guarded():
            searcher = index.searcher()
            return choose(searcher) if searcher else []

    try:
        ranked = attempt()
    except DamagedIndex:
        index.update(store, _REBUILD_WAIT, anew=True)
        ranked = attempt()
    if not ranked:
        return []
    pattern = snippets.pattern(parsed)
    return [
        Hit(r.session, r.score, snippets.best(r.texts(store), pattern), next(iter(r.found), None))
        for r in ranked
    ]
