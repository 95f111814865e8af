"""Preparing text and queries for the full-text index, and cutting a snippet from a match."""

import re
import unicodedata
from itertools import pairwise

from recalletta.search.stopwords import STOP_WORDS
from recalletta.text import one_line, strip_terminal_escapes, to_printable

TOKENIZER = "porter unicode61 remove_diacritics 2"  # FTS5's
WEIGHT = 4  # of each occurrence in BM25, so that a text's length and repeats count for less
MAX_PHRASES = 64
SNIPPET_LENGTH = 240
_SNIPPET_LEAD = 60

# Thai, Lao, kana, Han and Hangul: no space marks where a word ends, so each character is a term.
_UNSPACED = (
    "\u0e00-\u0eff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
)
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")


def prepare_text(text: str) -> str:
    """Return text as the index takes it: no escape codes, Unicode normalized, and `++` spelled out.

    Scripts that have no spaces, such as Chinese, are split into characters. Changing this needs a
    migration that rebuilds the index.
    """
    text = strip_terminal_escapes(text)  # or a colour code would join the word after it
    if not text.isascii():
        text = _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", _normalize_unicode(text))
    return _spell_out_pluses(text)


def split_query(query: str) -> list[str]:
    """Split a query into at most 64 distinct phrases, any of which is a match.

    A phrase is a word, or two adjacent characters of a script that has no spaces. The parts of
    `POL-358` stay together. Stop words are dropped, unless the query has nothing else.
    """
    found: list[str] = []
    for position, part in enumerate(_UNSPACED_RUN.split(_normalize_unicode(query))):
        if position % 2 == 0:
            found += _spell_out_pluses(part).split()
        else:
            found += [" ".join(pair) for pair in pairwise(part)] or [part]
    found = list(dict.fromkeys(filter(_WORD.search, found)))
    return (list(filter(_has_content_word, found)) or found)[:MAX_PHRASES]


def make_snippet(text: str, query: str) -> str:
    """Return up to 240 characters of the text as one plain line, to show where the query matches.

    The line starts just before the longest query word that the text contains, or at the text's
    beginning if that word is near it or none is found.
    """
    line = " ".join(to_printable(text).split())
    found = _find_query_position(line, query)
    if found <= _SNIPPET_LEAD or len(line) <= SNIPPET_LENGTH:
        return one_line(line, SNIPPET_LENGTH)
    start = max(line.find(" ", found - _SNIPPET_LEAD, found), found - _SNIPPET_LEAD)
    return "…" + one_line(line[start:], SNIPPET_LENGTH - 1)


def _has_content_word(phrase: str) -> bool:
    """Return True if a phrase has a word that is not a stop word. Those cost much and say little."""
    return not STOP_WORDS.issuperset(_WORD.findall(phrase.lower()))


def _find_query_position(line: str, query: str) -> int:
    """Return where a word of the query occurs in the line, or 0 if none does.

    Longer words are tried first: as typed, then in parts, then without their endings.
    """
    line, query = _fold_case_and_accents(line), _fold_case_and_accents(query)
    typed = sorted(query.split()[:MAX_PHRASES], key=len, reverse=True)
    parts = [
        part for phrase in split_query(query) for part in _WORD.findall(phrase.replace(" ", ""))
    ]
    parts = sorted(parts, key=len, reverse=True)[:MAX_PHRASES]
    stems = [part[: max(3, len(part) - 4)] for part in parts]
    positions = (line.find(word) for word in (*typed, *parts, *stems))
    return next((position for position in positions if position >= 0), 0)


def _fold_case_and_accents(text: str) -> str:
    """Return the text in lower case without accents, character for character, so positions hold."""
    if text.isascii():
        return text.lower()
    plain = {c: _ACCENT.sub("", unicodedata.normalize("NFD", c.lower())) for c in set(text)}
    return text.translate({ord(c): base for c, base in plain.items() if len(base) == 1})


def _normalize_unicode(text: str) -> str:
    """Return the text in Unicode's form NFKC, so that equivalent characters compare equal."""
    return unicodedata.normalize("NFKC", text)


def _spell_out_pluses(text: str) -> str:
    """Replace `++` with a word, so that `C++` differs from `C` though punctuation is not indexed."""
    return text.replace("++", "-plusplus-")
