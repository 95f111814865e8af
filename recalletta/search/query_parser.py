"""Parses a search query into terms. It has no syntax: whatever was typed is text to look for."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from recalletta import times
from recalletta.search import query_dates, tokenizer
from recalletta.search.stopwords import COMMON_STEMS, STOP_WORDS
from recalletta.text import to_storable, truncate_middle

MAX_CHARACTERS = 4000
_COMMON_WEIGHT = 0.4
_MAX_IDENTIFIERS = 6
_MAX_DATED_LENGTH = 400  # characters; a date in anything longer is likely part of a paste

# Names that mean one thing when spelled exactly: POL-358, std::vector, src/a.py, userId, user_id.
_IDENTIFIER = re.compile(r"\b\w+(?:(?:::|->|[-./#@])\w+)+|\b\w+_\w+|\b\w*[a-z][A-Z]\w*", re.ASCII)
_ASKING = re.compile(r"[?\uff1f]|\A\W*(?:wh(?:at|ich|ere|en|o|y)|how|remind)\b", re.IGNORECASE)
_PLAIN_COMPOUND = re.compile(r"[A-Za-z][a-z]*(?:[-/][a-z]+)+|(?:[A-Za-z]\.)+[A-Za-z]")


@dataclass(frozen=True)
class Term:
    """One distinct word of a query."""

    word: str  # the form in which tool traffic is indexed
    stem: str  # the form in which conversation is indexed
    count: int  # of its occurrences in the query
    is_subject: bool  # not small talk, a routine word, a single letter or the number of an option

    @property
    def weight(self) -> float:
        """Return 1 for a subject, and less for a common word."""
        return 1.0 if self.is_subject else _COMMON_WEIGHT


@dataclass(frozen=True)
class ParsedQuery:
    """A query as its terms, pairs of adjacent terms, identifiers and dates."""

    terms: list[Term]
    pairs: list[tuple[str, str]]  # stems of terms that stand side by side
    identifiers: list[str]
    periods: list[times.Span]
    is_question: bool  # False for a statement or an order

    @property
    def subjects(self) -> list[Term]:
        """Return the terms that name a subject, leaving out small talk and routine words."""
        return [term for term in self.terms if term.is_subject]

    def top_terms(self, count: int) -> list[Term]:
        """Return the `count` terms with the most weighted occurrences, earliest first in a tie."""
        return sorted(self.terms, key=lambda term: -term.count * term.weight)[:count]


def parse_query(query: str) -> ParsedQuery:
    """Parse any text into terms, adjacent pairs, identifiers and dates, and tell if it is a
    question.

    Stop words are dropped, unless it has nothing else. A very long text loses its middle.
    """
    query = truncate_middle(to_storable(query), MAX_CHARACTERS)
    prepared = tokenizer.append_camel_case_parts(tokenizer.prepare_text(query, as_query=True))
    tokens = list(
        zip(tokenizer.WORDS.analyze(prepared), tokenizer.STEMS.analyze(prepared), strict=True)
    )
    significant = [token for token in tokens if token[0] not in STOP_WORDS] or tokens
    counts = Counter(stem for _, stem in significant)
    words = {stem: word for word, stem in reversed(significant)}
    pairs = ((a[1], b[1]) for a, b in pairwise(tokens) if STOP_WORDS.isdisjoint((a[0], b[0])))
    names = (name for name in _IDENTIFIER.findall(query) if not _PLAIN_COMPOUND.fullmatch(name))
    return ParsedQuery(
        [
            Term(words[stem], stem, count, _is_subject(words[stem], stem))
            for stem, count in counts.items()
        ],
        list(dict.fromkeys(pairs)),
        list(dict.fromkeys(names))[:_MAX_IDENTIFIERS],
        query_dates.find_periods(query) if len(query) <= _MAX_DATED_LENGTH else [],
        bool(_ASKING.search(query)),
    )


def _is_subject(word: str, stem: str) -> bool:
    """Return whether a word can name a subject: no common word, single letter or short number."""
    return stem not in COMMON_STEMS and len(word.encode()) >= (3 if word.isdigit() else 2)
