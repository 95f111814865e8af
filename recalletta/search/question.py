"""Reading a query. It has no syntax: whatever was typed is text to look for."""

import re
from collections import Counter
from dataclasses import dataclass

from recalletta.search import analysis
from recalletta.text import head_and_tail, storable

MAX_CHARACTERS = 8000
_MAX_IDENTIFIERS = 6

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but
    by can could d did do does doing done for from had has have having he her here hers him his how
    i if in into is it its just let ll m me my of on or our please re s she should so some such t
    than that the their them then there these they this those to too us ve very was we were what
    when where which while who whom why will with would you your""".split()  # noqa: SIM905
)
# Names that mean one thing when spelled exactly: POL-358, std::vector, src/a.py, userId, user_id.
_IDENTIFIER = re.compile(r"\b\w+(?:(?:::|->|[-./#@])\w+)+|\b\w+_\w+|\b\w*[a-z][A-Z]\w*", re.ASCII)
_PLAIN_COMPOUND = re.compile(r"[A-Za-z][a-z]*(?:[-/][a-z]+)+|(?:[A-Za-z]\.)+[A-Za-z]")


@dataclass(frozen=True)
class Term:
    word: str  # as tool traffic is indexed
    stem: str  # as conversation is
    count: int


@dataclass(frozen=True)
class Question:
    terms: list[Term]
    identifiers: list[str]


def read(query: str) -> Question:
    query = head_and_tail(storable(query), MAX_CHARACTERS)
    prepared = analysis.with_parts(analysis.prepare(query, as_query=True))
    pairs = list(
        zip(analysis.WORDS.analyze(prepared), analysis.STEMS.analyze(prepared), strict=True)
    )
    pairs = [pair for pair in pairs if pair[0] not in STOP_WORDS] or pairs
    counts = Counter(stem for _, stem in pairs)
    words = {stem: word for word, stem in reversed(pairs)}
    names = (name for name in _IDENTIFIER.findall(query) if not _PLAIN_COMPOUND.fullmatch(name))
    return Question(
        [Term(words[stem], stem, count) for stem, count in counts.items()],
        list(dict.fromkeys(names))[:_MAX_IDENTIFIERS],
    )
