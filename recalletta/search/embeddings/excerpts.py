"""Cuts a block's conversation into the excerpts that get a vector each."""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from recalletta.store import search_queries
from recalletta.store.database import Store
from recalletta.text import truncate_middle

_CHARACTERS = 600  # a small model blurs longer text
_MESSAGE_CHARACTERS = 6000  # the middle of a longer one is a pasted log or file


class EmbeddedExcerpt(NamedTuple):
    """A stretch of conversation that gets one vector, with the time at which it starts."""

    at: int
    text: str


def block_excerpts(store: Store, session: int, block: int) -> dict[bytes, EmbeddedExcerpt]:
    """Return a block's excerpts by the hash of their text.

    A new message changes only the last excerpt, so the others keep their vectors.
    """
    rows = search_queries.block_conversation(store, session, block)
    return {sha256(e.text.encode()).digest()[:8]: e for e in _cut_into_excerpts(rows)}


def _cut_into_excerpts(rows: list[tuple[str, int, str]]) -> Iterator[EmbeddedExcerpt]:
    """Join (type, time, text) messages, and yield them as excerpts of at most 600 characters."""
    started_at = 0
    text = ""
    for kind, at, message in rows:
        if kind != "reply" and len(text) > _CHARACTERS // 2:  # a request may change the subject
            yield EmbeddedExcerpt(started_at, text)
            text = ""
        if not text:
            started_at = at
        line = " ".join(truncate_middle(message, _MESSAGE_CHARACTERS).split())
        text = f"{text} {line}".strip()
        while len(text) > _CHARACTERS:
            space = text.rfind(" ", _CHARACTERS // 2, _CHARACTERS)
            end = space if space > 0 else _CHARACTERS
            yield EmbeddedExcerpt(started_at, text[:end])
            started_at = at
            text = text[end:].lstrip()
    if text:
        yield EmbeddedExcerpt(started_at, text)
