"""What a search asks of embeddings. Whatever is wrong with them, it goes on by words."""

from typing import TYPE_CHECKING

from recalletta.config import Config
from recalletta.search.embeddings import source, vectors
from recalletta.store.database import Store
from recalletta.store.sessions import Scope
from recalletta.text import head_and_tail, storable

if TYPE_CHECKING:
    from recalletta.search.embeddings.similarity import Near

_QUERY_CHARACTERS = 1000


def nearest(store: Store, config: Config, query: str, scope: Scope) -> dict[str, "Near"]:
    """The closest excerpt of each session in scope, by its id. Empty if that cannot be told."""
    query = head_and_tail(storable(query), _QUERY_CHARACTERS)
    try:
        chosen = source.chosen(config)
        with vectors.opened(store) as held:
            if not held.reached(chosen.fingerprint):
                return {}
            from recalletta.search.embeddings import model, similarity

            loaded = model.load(chosen)
            return (
                similarity.nearest(held, loaded, query, scope) if loaded.understands(query) else {}
            )
    except (source.Unavailable, vectors.UnusableVectors, ImportError):
        return {}  # `embeddings info` says why
