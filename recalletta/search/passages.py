"""Cutting a block of messages into the passages that are indexed and ranked."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from recalletta.store.database import Store
from recalletta.store.messages import BLOCK
from recalletta.store.sqlite import unpack

_WORDS = 120


class Part(NamedTuple):
    number: int
    type: str
    at: int
    text: str


@dataclass
class Passage:
    first: int  # the number of the message that it starts in
    at: int
    said: list[str] = field(default_factory=list)  # prompts, tasks and replies
    typed: list[str] = field(default_factory=list)  # prompts alone
    tools: list[str] = field(default_factory=list)


def read(store: Store, session: int, block: int) -> list[Part]:
    rows = store.rows(
        """SELECT number, type, at, body FROM messages
        WHERE session = ? AND number >= ? AND number < ? AND NOT retracted ORDER BY number""",
        *(session, block * BLOCK, (block + 1) * BLOCK),
    )
    return [Part(number, kind, at, unpack(body)) for number, kind, at, body in rows]


def texts(store: Store, session: int, first: int, of_tools: bool) -> Iterator[str]:
    """The messages that a passage was cut from, given the number of the first."""
    bodies = store.column(
        """SELECT body FROM messages WHERE session = ? AND number >= ? AND number < ?
        AND (type IN ('call', 'output')) = ? AND NOT retracted ORDER BY number""",
        *(session, first, (first // BLOCK + 1) * BLOCK, of_tools),
    )
    words = 0  # in the messages after the first, which may only have begun the passage
    for count, text in enumerate(map(unpack, bodies)):
        yield text
        if count and not of_tools and (words := words + len(text.split())) >= _WORDS * 1.5:
            return


def is_tool(part: Part) -> bool:
    return part.type in ("call", "output")


def cut(parts: list[Part]) -> Iterator[Passage]:
    """The conversation in passages of about equal length, then one passage of all tool traffic."""
    spoken = [(part, part.text.split()) for part in parts if not is_tool(part)]
    total = sum(len(words) for _, words in spoken)
    size = -(-total // max(1, round(total / _WORDS)))
    passage, room = None, 0
    for part, words in spoken:
        start = 0
        while start < len(words):
            if passage is None or room == 0:
                if passage:
                    yield passage
                passage, room = Passage(part.number, part.at), size
            taken = words[start : start + room]
            start, room = start + len(taken), room - len(taken)
            passage.said.append(" ".join(taken))
            if part.type == "prompt":
                passage.typed.append(passage.said[-1])
    if passage:
        yield passage
    if tools := [part for part in parts if is_tool(part)]:
        yield Passage(tools[0].number, tools[0].at, tools=[part.text for part in tools])
