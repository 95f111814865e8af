"""The one search behind every command."""

from dataclasses import dataclass

from recalletta.model import Json, Session, session_json
from recalletta.search import question, ranking, snippets
from recalletta.search.index import DamagedIndex, Index, guarded
from recalletta.store.database import Store
from recalletta.store.sessions import Scope

_REBUILD_WAIT = 60.0


@dataclass(frozen=True)
class Hit:
    session: Session
    score: float
    snippet: str

    def json(self, project_name: str) -> Json:
        found = {"type": "session", "score": round(self.score, 4), "snippet": self.snippet}
        return found | session_json(self.session, project_name)


def search(store: Store, index: Index, query: str, scope: Scope, limit: int) -> list[Hit]:
    """The best sessions, as far as the index has got. A damaged index is rebuilt first."""
    asked = question.read(query)

    def attempt() -> list[ranking.Ranked]:
        with guarded():
            searcher = index.searcher()
            return ranking.rank(store, searcher, asked, scope, limit) if searcher else []

    try:
        ranked = attempt()
    except DamagedIndex:
        index.update(store, _REBUILD_WAIT, anew=True)
        ranked = attempt()
    wanted = snippets.pattern(asked)
    return [Hit(r.session, r.score, snippets.best(r.found[0].texts(store), wanted)) for r in ranked]
