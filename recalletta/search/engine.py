"""The one search behind every command."""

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
    session: Session
    score: float
    snippet: str
    passage: ranker.Found | None = None  # that the snippet is from

    def json(self, project_name: str) -> Json:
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
    """The best sessions, as far as the index has got. A damaged index is rebuilt first.

    With a `config` that has embeddings, meaning counts too. A hook must not wait for that.
    """
    asked, near = query_parser.read(query), None
    if config and config.embeddings_model:
        from recalletta.search.embeddings import search as embeddings_search

        near = embeddings_search.nearest(store, config, query, scope, limit)

    def choose(searcher: tantivy.Searcher) -> list[Ranked]:
        return ranker.rank(store, searcher, asked, scope, limit, present or Present(), near)

    return _hits(store, index, asked, choose)


def strong_matches(
    store: Store, index: Index, query: str, scope: Scope, limit: int, present: Present
) -> list[Hit]:
    """Those of the best sessions that are worth mentioning unasked. Often there is none."""
    asked = query_parser.read(query)
    if not asked.subjects:
        return []

    def choose(searcher: tantivy.Searcher) -> list[Ranked]:
        ranked = ranker.rank(store, searcher, asked, scope, hint_threshold.CANDIDATES, present)
        passages = term_counts.passages(searcher, scope.project)
        return list(islice(hint_threshold.strong(searcher, asked, ranked, passages), limit))

    return _hits(store, index, asked, choose)


def _hits(
    store: Store, index: Index, asked: Question, choose: Callable[[tantivy.Searcher], list[Ranked]]
) -> list[Hit]:
    def attempt() -> list[Ranked]:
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
    wanted = snippets.pattern(asked)
    return [
        Hit(r.session, r.score, snippets.best(r.texts(store), wanted), next(iter(r.found), None))
        for r in ranked
    ]
