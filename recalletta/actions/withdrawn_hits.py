"""Cuts rules that no longer hold out of the search hits that an agent reads."""

from dataclasses import replace

import msgspec

from recalletta.actions.search import SearchHit
from recalletta.history import withdrawn_rules
from recalletta.model import Json
from recalletta.search.engine import SessionHit
from recalletta.store import sessions
from recalletta.store.database import Store


def cut_local(store: Store, hit: SearchHit) -> SearchHit:
    """Return a hit without withdrawn rules in its title, snippet and quotes."""
    if not isinstance(hit, SessionHit):
        return hit
    sources = [hit.session.id, *(quote.session for quote in hit.quotes)]
    cut = withdrawn_rules.load(store, hit.session.project, sources).cut
    return replace(
        hit,
        session=msgspec.structs.replace(hit.session, title=cut(hit.session.title)),
        snippet=cut(hit.snippet),
        quotes=[quote._replace(text=cut(quote.text)) for quote in hit.quotes],
    )


def cut_remote(store: Store, hit: Json) -> Json:
    """Return a hit of the service without withdrawn rules, if this machine has its session."""
    if not (session := sessions.get(store, str(hit.get("id")))):
        return hit
    cut = withdrawn_rules.load(store, session.project, [session.id]).cut
    return hit | {
        key: cut(hit[key]) for key in ("title", "snippet") if isinstance(hit.get(key), str)
    }
