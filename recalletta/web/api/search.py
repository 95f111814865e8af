"""Search as you type."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalletta import times
from recalletta.actions import search as actions_search
from recalletta.model import Json
from recalletta.search import engine, passages, snippets, tokenizer
from recalletta.search.index import DamagedIndex, Index, guarded
from recalletta.store import sessions
from recalletta.text import storable
from recalletta.web import markdown_ast
from recalletta.web.request_context import Desk

_LAST_WORD = re.compile(r"(?<!\S)[A-Za-z]{2,30}\Z")
_SHORTEST_STEM = 4
_LONGEST_ENDING = 5


class Search(Struct):
    query: str = ""
    project: str | None = None
    agent: str | None = None
    when: str | None = None
    type: Literal["sessions", "kb", "rules"] | None = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 25


def search(desk: Desk, ask: Search) -> Json:
    """Without a query, the latest sessions."""
    when = times.parse_span(ask.when) if ask.when else None
    scope = replace(desk.scope(ask.project), agent=ask.agent, when=when)
    if not (query := storable(ask.query)).strip():
        latest = sessions.newest(desk.store, scope, ask.limit, "updated_at")
        listed = [desk.shown(session) | {"type": "session"} for session in latest]
        return {"hits": listed, "query": "", "total": sessions.count(desk.store, scope)}
    is_current, index = desk.has_current_index(), desk.shared.index
    query, found = _completed(index, query), []
    if ask.type in (None, "sessions"):
        found = engine.search(desk.store, index, query, scope, ask.limit, config=desk.config)
    types = [ask.type] if ask.type else ["kb", "rules"]
    words, hits = markdown_ast.wanted(query), []
    for hit in actions_search.search(desk.store, query, scope, ask.limit, found, types):
        shown = actions_search.json(hit, desk.names) | {
            "snippet": markdown_ast.marked([hit.snippet], words)
        }
        hits.append(shown | (_place(desk, hit, words) if isinstance(hit, engine.Hit) else {}))
    return {"hits": hits, "query": query, "is_behind": not is_current}


def _completed(index: Index, query: str) -> str:
    """A last word that nobody has said is still being typed: take the likeliest that it begins."""
    if not (last := _LAST_WORD.search(query)):
        return query
    word = last[0].lower()
    with suppress(DamagedIndex), guarded():  # the search itself mends that
        if not (searcher := index.searcher()):
            return query
        if any(searcher.doc_freq("said", stem) for stem in tokenizer.STEMS.analyze(word)):
            return query
        if searcher.doc_freq("tools", word):
            return query
        for field in ("said", "tools"):
            if longer := searcher.terms_with_prefix(field, word, limit=1):
                return query[: last.start()] + longer[0][0]
        shortest = max(_SHORTEST_STEM, len(word) - _LONGEST_ENDING)
        for end in range(len(word) - 1, shortest - 1, -1):  # typed past its stem: `migrati`
            if _may_end(word[end:]) and searcher.doc_freq("said", word[:end]):
                return query[: last.start() + end]
    return query


def _may_end(letters: str) -> bool:
    endings = ("ing", "ion", "ation", "ization", "ed", "ment", "able", "ity", "ness", "ally", "ive")
    return any(ending.startswith(letters) for ending in endings)


def _place(desk: Desk, hit: engine.Hit, words: re.Pattern[str] | None) -> Json:
    """The message that the snippet is from, which may be a subagent's."""
    if not (hit.passage and words):
        return {}
    key, first, is_tool = hit.passage.session, hit.passage.first, hit.passage.is_tool
    texts = enumerate(passages.texts(desk.store, key, first, is_tool))
    nth = next((n for n, text in texts if snippets.best([text], words) == hit.snippet), 0)
    found = desk.store.rows(
        """SELECT sessions.id, messages.id FROM messages JOIN sessions ON sessions.pk = session
        WHERE session = ? AND number >= ? AND (type IN ('call', 'output')) = ? AND NOT retracted
        ORDER BY number LIMIT 1 OFFSET ?""",
        *(key, first, is_tool, nth),
    )
    return {"in": found[0][0], "message": found[0][1].hex()} if found else {}
