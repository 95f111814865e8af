"""Cuts a block of messages into the passages that are indexed and ranked."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from recalletta.store.database import Store
from recalletta.store.search_queries import (
    BULK_TYPES,
    CONVERSATION_TYPES,
    BlockMessage,
    texts_to_block_end,
)

_WORDS = 120  # in a passage of conversation, roughly
_DOCUMENT_TYPES = ("summary",)


@dataclass
class Passage:
    """What the index ranks: a stretch of conversation, a summary or a block's tool traffic."""

    first: int  # the number of the message that it starts in
    at: int
    conversation: list[str] = field(default_factory=list)  # prompts, tasks and replies
    prompts: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)


def passage_texts(store: Store, session: int, first: int, of_tools: bool) -> Iterator[str]:
    """Yield the texts of the messages that a passage was cut from, starting at message `first`.

    `session` is a row key. With `of_tools` these are the block's tool traffic and other bulk, and
    otherwise about a passage's worth of conversation.
    """
    words = 0  # in the messages after the first, which may only have begun the passage
    for index, text in enumerate(texts_to_block_end(store, session, first, of_tools)):
        yield text
        if index and not of_tools:
            words += len(text.split())
            if words >= _WORDS * 1.5:
                return


def cut_into_passages(messages: list[BlockMessage]) -> Iterator[Passage]:
    """Yield a block's conversation as passages of about equal length, then its other text.

    Each summary is one passage, and weighs like tool traffic, since it only retells the rest.
    """
    conversation = [(m, m.text.split()) for m in messages if m.type in CONVERSATION_TYPES]
    total = sum(len(words) for _, words in conversation)
    size = -(-total // max(1, round(total / _WORDS)))  # rounded up
    passage = None
    words_left = 0
    for message, words in conversation:
        start = 0
        while start < len(words):
            if passage is None or words_left == 0:
                if passage:
                    yield passage
                passage = Passage(message.number, message.at)
                words_left = size
            chunk = words[start : start + words_left]
            start += len(chunk)
            words_left -= len(chunk)
            passage.conversation.append(" ".join(chunk))
            if message.type == "prompt":
                passage.prompts.append(passage.conversation[-1])
    if passage:
        yield passage
    for message in messages:
        if message.type in _DOCUMENT_TYPES:
            yield Passage(message.number, message.at, tools=[message.text])
    if tools := [m for m in messages if m.type in BULK_TYPES and m.type not in _DOCUMENT_TYPES]:
        yield Passage(tools[0].number, tools[0].at, tools=[message.text for message in tools])
