"""Cutting a block's conversation into the excerpts that get a vector each."""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from recalletta.store.database import Store
from recalletta.store.messages import BLOCK
from recalletta.store.sqlite import unpack
from recalletta.text import head_and_tail

_CHARACTERS = 600  # a small model blurs longer text
_MESSAGE_CHARACTERS = 6000  # the middle of a longer one is a pasted log or file


class Excerpt(NamedTuple):
    at: int
    text: str


def of_block(store: Store, session: int, block: int) -> dict[bytes, Excerpt]:
    """By the hash of their text. A new message changes only the last, so the rest keep their vectors."""
    rows = store.rows(
        """SELECT type, at, body FROM messages WHERE session = ? AND number >= ? AND number < ?
        AND type IN ('prompt', 'task', 'reply') AND NOT retracted ORDER BY number""",
        *(session, block * BLOCK, (block + 1) * BLOCK),
    )
    return {sha256(e.text.encode()).digest()[:8]: e for e in _cut(rows)}


def _cut(rows: list[tuple[str, int, bytes]]) -> Iterator[Excerpt]:
    began, text = 0, ""
    for kind, at, body in rows:
        if kind != "reply" and len(text) > _CHARACTERS // 2:  # a request may change the subject
            yield Excerpt(began, text)
            text = ""
        said = " ".join(head_and_tail(unpack(body), _MESSAGE_CHARACTERS).split())
        began, text = began if text else at, f"{text} {said}".strip()
        while len(text) > _CHARACTERS:
            space = text.rfind(" ", _CHARACTERS // 2, _CHARACTERS)
            end = space if space > 0 else _CHARACTERS
            yield Excerpt(began, text[:end])
            began, text = at, text[end:].lstrip()
    if text:
        yield Excerpt(began, text)
