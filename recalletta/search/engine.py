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
    passage: ranker.Found | None = None  # the passage that the snippet is from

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
    parsed = query_parser.read(query)
    semantic = None
    if config and config.embeddings_model:
        from recalletta.search.embeddings.search import nearest

        semantic = nearest(store, config, query, scope, limit)

    def choose(searcher: tantivy.Searcher) -> list[Ranked]:
        return ranker.rank(store, searcher, parsed, scope, limit, present or Present(), semantic)

    return _hits(store, index, parsed, choose)


def strong_matches(
    store: Store, index: Index, query: str, scope: Scope, limit: int, present: Present
) -> list[Hit]:
    """Those of the best sessions that are worth mentioning unasked. Often there is none."""
    parsed = query_parser.read(query)
    if not parsed.subjects:
        return []

    def choose(searcher: tantivy.Searcher) -> list[Ranked]:
        ranked = ranker.rank(store, searcher, parsed, scope, hint_threshold.CANDIDATES, present)
        passages = term_counts.passages(searcher, scope.project)
        return list(islice(hint_threshold.strong(searcher, parsed, ranked, passages), limit))

    return _hits(store, index, parsed, choose)


def _hits(
    store: Store, index: Index, parsed: Question, choose: Callable[[tantivy.Searcher], list[Ranked]]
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
    pattern = snippets.pattern(parsed)
    return [
        Hit(r.session, r.score, snippets.best(r.texts(store), pattern), next(iter(r.found), None))
        for r in ranked
    ]
