"""The dashboard's additions to search: completing the last word, and locating a hit's message."""

import re
from contextlib import suppress

from recalletta.search import engine, passages, snippets, tokenizer
from recalletta.search.index import DamagedIndex, Index, translate_tantivy_errors
from recalletta.store import message_outline
from recalletta.store.database import Store

_LAST_WORD = re.compile(r"(?<!\S)[A-Za-z]{2,30}\Z")
_MIN_STEM_LETTERS = 4
_MAX_SUFFIX_LETTERS = 5
_SUFFIXES = ("ing", "ion", "ation", "ization", "ed", "ment", "able", "ity", "ness", "ally", "ive")


def complete_query(index: Index, query: str) -> str:
    """Return the query with an unfinished last word replaced by its likeliest indexed term.

    A last word counts as unfinished if it is in no session. It is completed, or cut back to its
    stem if it ends in part of a suffix. If neither helps, the query is returned as it is.
    """
    if not (last := _LAST_WORD.search(query)):
        return query
    word = last[0].lower()
    with (
        suppress(DamagedIndex),
        translate_tantivy_errors(),
    ):  # the search itself repairs a damaged index
        if not (searcher := index.searcher()):
            return query
        if any(searcher.doc_freq("said", stem) for stem in tokenizer.STEMS.analyze(word)):
            return query
        if searcher.doc_freq("tools", word):
            return query
        for field in ("said", "tools"):
            if longer := searcher.terms_with_prefix(field, word, limit=1):
                return query[: last.start()] + longer[0][0]
        shortest = max(_MIN_STEM_LETTERS, len(word) - _MAX_SUFFIX_LETTERS)
        for end in range(len(word) - 1, shortest - 1, -1):  # typed past its stem: `migrati`
            if _starts_suffix(word[end:]) and searcher.doc_freq("said", word[:end]):
                return query[: last.start() + end]
    return query


def _starts_suffix(letters: str) -> bool:
    """Return whether these letters are the start of a common English suffix."""
    return any(suffix.startswith(letters) for suffix in _SUFFIXES)


def locate_snippet(
    store: Store, hit: engine.SessionHit, pattern: re.Pattern[str]
) -> tuple[str, str] | None:
    """Return the ids of the session and the message that a hit's snippet is from, or None.

    That session may be a subagent of the hit's.
    """
    if not (passage := hit.passage):
        return None
    texts = enumerate(
        passages.passage_texts(store, passage.session, passage.first, passage.is_tool)
    )
    offset = next(
        (n for n, text in texts if snippets.best_snippet([text], pattern) == hit.snippet), 0
    )
    return message_outline.find_nth_message(
        store, passage.session, passage.first, passage.is_tool, offset
    )
