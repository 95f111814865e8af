"""Helpers for the grammar's regular expressions.

Patterns stay text until their first use, so importing this package compiles nothing.
"""

import re
import unicodedata
from functools import cache


def any_of(source: str) -> str:
    """Return a pattern written over several lines as one group, without line breaks or indents."""
    return "(?:" + "".join(line.lstrip() for line in source.splitlines()) + ")"


def word_set(source: str) -> frozenset[str]:
    """Return the set of the whitespace-separated words in a text."""
    return frozenset(source.split())


@cache
def compile_cached(source: str) -> re.Pattern[str]:
    """Compile a pattern that ignores case, and cache it."""
    return re.compile(source, re.IGNORECASE)


def contains(source: str, text: str) -> bool:
    """Return whether the pattern `source` matches anywhere in the text, ignoring case."""
    return compile_cached(source).search(text) is not None


def starts_with(source: str, text: str) -> bool:
    """Return whether the pattern `source` matches at the start of the text, ignoring case."""
    return compile_cached(source).match(text) is not None


def fold(text: str) -> str:
    """Return the text in lower case, with straight apostrophes, and without accents, which people
    often leave off.
    """
    if text.isascii():
        return text.lower()
    bare = compile_cached("[\u0300-\u036f]").sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).replace("ı", "i").replace("’", "'")


def text_after(opening: str, text: str) -> str | None:
    """Return the text that follows the pattern `opening`, or None if it does not start with it."""
    found = compile_cached(opening).match(text)
    return text[found.end() :] if found else None
