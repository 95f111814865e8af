"""Chooses and highlights the snippet of a session that shows why it matched."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from recalletta.search.query_parser import ParsedQuery
from recalletta.search.tokenizer import UNACCENTED
from recalletta.text import to_printable

_LENGTH = 220
_LEAD = 60  # characters shown before the first match
_MATCHES_TRIED = 40
_TERMS = 24
_SPACE = re.compile(r"\s")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")


def match_pattern(parsed: ParsedQuery) -> re.Pattern[str]:
    """Return a regular expression for a query's identifiers, and any word that begins like a term."""
    options = [re.escape(name.lower()) for name in parsed.identifiers]
    for term in parsed.top_terms(_TERMS):
        start = _fold(term.stem if term.word.startswith(term.stem) else term.stem[:-1] or term.word)
        start = start.replace("plusplus", "++")
        if not start.isascii():
            options.append(re.escape(start))
        elif len(start) < 4:
            # Letters first: the regex engine finds them far faster than a look-behind.
            size = len(start)
            options.append(rf"{re.escape(start)}(?<![a-z].{{{size}}})[a-z]{{0,{size}}}(?![a-z])")
        else:
            options.append(f"{re.escape(start)}[a-z]*")
    return re.compile("|".join(options))


def best_snippet(texts: Iterable[str], wanted: re.Pattern[str]) -> str:
    """Return as one printable line the stretch of the texts with the most different matches."""
    return find_best_snippet(texts, wanted)[1]


def find_best_snippet(texts: Iterable[str], wanted: re.Pattern[str]) -> tuple[int, str]:
    """Return the place of the text with the best stretch, and that stretch as one printable line.

    Of equal stretches, the earliest wins.
    """
    best_weight = -1
    best = 0, "", 0
    for place, text in enumerate(texts):
        matches = list(islice(wanted.finditer(_fold(text)), _MATCHES_TRIED))
        starts = [match.start() for match in matches]
        words = [match[0] for match in matches]
        for number, start in enumerate(starts or [0]):
            inside = set(words[number : bisect_left(starts, start + _LENGTH - _LEAD)])
            if (weight := sum(map(len, inside))) > best_weight:
                best_weight = weight
                best = place, text, start
    place, text, start = best
    return place, _cut_snippet(text, start)


def highlight(text: str, wanted: re.Pattern[str]) -> Iterator[tuple[str, bool]]:
    """Split a text into pieces, and yield each with whether it is a match."""
    done = 0
    for match in wanted.finditer(_fold(text)):
        yield text[done : match.start()], False
        yield text[match.start() : match.end()], True
        done = match.end()
    yield text[done:], False


def _cut_snippet(text: str, at: int) -> str:
    """Return about 220 characters around an offset as one printable line, with `…` at a cut."""
    start = max(0, min(at - _LEAD, len(text) - _LENGTH))
    if start and (space := _SPACE.search(text, start, at)):
        start = space.start()
    line = " ".join(to_printable(text[start : start + _LENGTH]).split())
    if start:
        line = "…" + line
    if start + _LENGTH < len(text):
        line += "…"
    return line


def _fold(text: str) -> str:
    """Return the text in lower case without accents, with every offset unchanged."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda match: _fold_character(match[0]), text)
    return text.lower()


@cache
def _fold_character(character: str) -> str:
    """Return one character in lower case, and without its accent if it is Latin or Greek."""
    character = UNACCENTED.get(character, character)
    base = unicodedata.normalize("NFD", character.lower())[0]
    return base if base.isascii() else character.lower()[0]
