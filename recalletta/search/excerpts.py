"""Cuts messages into excerpts: the sentence or two that recall ranks and hands over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from recalletta.search import tokenizer
from recalletta.store.search_queries import BlockMessage
from recalletta.text import to_printable

LENGTH = 180  # characters in an excerpt, roughly
_MAX_SENTENCE = 300
_MIN_BEFORE_HEADING = 60
_MAX_READ = 6000  # characters of one message
_SENTENCE_ENDS = (". ", "! ", "? ", "。", "！", "？")
_HEADING_OR_FENCE = re.compile(r"\s*(?:#+ |```\w*$)")
_WORD = re.compile(r"\w")


@dataclass(eq=False)
class Excerpt:
    """A short stretch of one message."""

    session: int  # the row key of the session that has the message, which may be a subagent
    number: int  # the message's position in that session
    type: str  # the message's type
    at: int
    text: str  # one printable line
    place: int = 0  # how many of the message's excerpts come before it
    count: int = 1  # of the message's excerpts
    score: float = 0.0
    # What it is never handed over without, such as the correction of a proposal.
    companions: list["Excerpt"] = field(default_factory=list)
    is_revised: bool = False  # one of them changes what it says

    @cached_property
    def stems(self) -> list[str]:
        """Return the excerpt's terms as the index has them."""
        return to_stems(self.text)

    @property
    def order(self) -> tuple[int, int, int]:
        """Return a key that identifies the excerpt, and sorts those of a session in order."""
        return self.session, self.number, self.place

    def with_companions(self) -> list["Excerpt"]:
        """Return this excerpt, its companions, and theirs."""
        found = [self]
        for excerpt in found:
            found += [other for other in excerpt.companions if other not in found]
        return found


def cut_message(session: int, message: BlockMessage, wanted: re.Pattern[str]) -> list[Excerpt]:
    """Return a message as excerpts.

    Of a long message, only the part with the most different `wanted` words is read.
    """
    return _make_excerpts(session, message, [*_join_sentences(_focus(message.text, wanted))])


def cut_opening(session: int, message: BlockMessage, count: int) -> list[Excerpt]:
    """Return the first `count` excerpts of a message."""
    texts = islice(_join_sentences(message.text[:_MAX_READ]), count)
    return _make_excerpts(session, message, [*texts])


def _make_excerpts(session: int, message: BlockMessage, texts: list[str]) -> list[Excerpt]:
    """Return an excerpt for each of the consecutive texts that were cut from a message."""
    number, kind, at, _ = message
    return [
        Excerpt(session, number, kind, at, text, place, len(texts))
        for place, text in enumerate(texts)
    ]


def to_stems(text: str) -> list[str]:
    """Return a text's terms as the index has them."""
    return tokenizer.STEMS.analyze(tokenizer.append_camel_case_parts(tokenizer.prepare_text(text)))


def _focus(text: str, wanted: re.Pattern[str]) -> str:
    """Return a short text whole, and of a long one the lines around its best part."""
    if len(text) <= _MAX_READ:
        return text
    lower = text.lower()
    starts = range(0, len(text) - _MAX_READ // 2, _MAX_READ // 2)
    best = max(starts, key=lambda start: len({*wanted.findall(lower, start, start + _MAX_READ)}))
    start = text.rfind("\n", max(0, best - _MAX_SENTENCE), best) + 1 or best
    return text[start : best + _MAX_READ]


def _join_sentences(text: str) -> Iterator[str]:
    """Yield a text in pieces of about `LENGTH`, which end where a line or a sentence does.

    A heading begins a new piece.
    """
    piece = ""
    for sentence, is_heading in _split_sentences(text):
        is_full = len(piece) + len(sentence) > LENGTH
        if piece and (is_full or (is_heading and len(piece) > _MIN_BEFORE_HEADING)):
            yield piece
            piece = ""
        piece = f"{piece} {sentence}" if piece else sentence
    if piece:
        yield piece


def _split_sentences(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each short line, and each sentence of a long one, with whether it is a heading.

    Markdown's emphasis and fences are dropped, and an endless sentence is cut at a space.
    """
    for raw in filter(None, text.split("\n")):
        raw = raw if raw.isprintable() else to_printable(raw)
        markup = _HEADING_OR_FENCE.match(raw)
        line = " ".join((raw[markup.end() :] if markup else raw).replace("**", "").split())
        if not _WORD.search(line):
            continue
        if is_heading := raw.startswith("#"):
            line = line.removesuffix(":") + ":"
        for ending in _SENTENCE_ENDS if len(line) > LENGTH else ():
            line = line.replace(ending, ending[0] + "\n")
        for sentence in line.split("\n"):
            while len(sentence) > _MAX_SENTENCE:
                end = sentence.rfind(" ", LENGTH // 2, LENGTH) + 1 or LENGTH
                yield sentence[:end].rstrip(), is_heading
                sentence = sentence[end:]
            if sentence:
                yield sentence, is_heading
