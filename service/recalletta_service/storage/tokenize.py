"""How text and queries are split into words, and how a match is quoted."""

import re
import unicodedata
from itertools import pairwise

from recalletta import text as texts
from recalletta.search.stopwords import STOP_WORDS

TOKENIZER = "porter unicode61 remove_diacritics 2"  # FTS5's
WEIGHT = 4  # of each occurrence in BM25, so that a text's length and repeats count for less
MAX_PHRASES = 64
SNIPPET = 240
_LEAD = 60

# Thai, Lao, kana, Han and Hangul: no space marks where a word ends, so each character is a term.
_UNSPACED = (
    "\u0e00-\u0eff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
)
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")


def indexed(text: str) -> str:
    """The text as the index takes it. Changing this needs a migration that rebuilds the index."""
    text = texts.without_escapes(text)  # or a colour code would join the word after it
    if not text.isascii():
        text = _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", _composed(text))
    return _with_pluses(text)


def phrases(query: str) -> list[str]:
    """What to look for, any of which is a match. The parts of `POL-358` stay together."""
    found: list[str] = []
    for position, part in enumerate(_UNSPACED_RUN.split(_composed(query))):
        if position % 2 == 0:
            found += _with_pluses(part).split()
        else:
            found += [" ".join(pair) for pair in pairwise(part)] or [part]
    found = list(dict.fromkeys(filter(_WORD.search, found)))
    return (list(filter(_is_telling, found)) or found)[:MAX_PHRASES]


def snippet(text: str, query: str) -> str:
    """One plain line of the text, from just before the most telling word of the query."""
    line = " ".join(texts.printable(text).split())
    found = _position(line, query)
    if found <= _LEAD or len(line) <= SNIPPET:
        return texts.one_line(line, SNIPPET)
    start = max(line.find(" ", found - _LEAD, found), found - _LEAD)
    return "…" + texts.one_line(line[start:], SNIPPET - 1)


def _is_telling(phrase: str) -> bool:
    """A word such as `the` is in most texts, so it costs the most and says the least."""
    return not STOP_WORDS.issuperset(_WORD.findall(phrase.lower()))


def _position(line: str, query: str) -> int:
    """Try the longest word first: as typed, then in parts, then without its ending."""
    line, query = _folded(line), _folded(query)
    typed = sorted(query.split()[:MAX_PHRASES], key=len, reverse=True)
    parts = [part for phrase in phrases(query) for part in _WORD.findall(phrase.replace(" ", ""))]
    parts = sorted(parts, key=len, reverse=True)[:MAX_PHRASES]
    stems = [part[: max(3, len(part) - 4)] for part in parts]
    positions = (line.find(word) for word in (*typed, *parts, *stems))
    return next((position for position in positions if position >= 0), 0)


def _folded(text: str) -> str:
    """Lower case without accents, character for character, so that positions hold."""
    if text.isascii():
        return text.lower()
    plain = {c: _ACCENT.sub("", unicodedata.normalize("NFD", c.lower())) for c in set(text)}
    return text.translate({ord(c): base for c, base in plain.items() if len(base) == 1})


def _composed(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _with_pluses(text: str) -> str:
    """Keep `C++` apart from `C`, though punctuation is not indexed."""
    return text.replace("++", "-plusplus-")
