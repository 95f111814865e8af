"""Patterns are kept as text and compiled on first use, so importing this package costs nothing."""

import re
import unicodedata
from functools import cache


def either(source: str) -> str:
    """A group written over several lines. Line breaks and indentation are not part of it."""
    return "(?:" + "".join(line.lstrip() for line in source.splitlines()) + ")"


def words(source: str) -> frozenset[str]:
    return frozenset(source.split())


@cache
def compiled(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


def has(source: str, text: str) -> bool:
    return compiled(source).search(text) is not None


def starts(source: str, text: str) -> bool:
    return compiled(source).match(text) is not None


def folded(text: str) -> str:
    """Lower case without the accents of Latin and Cyrillic letters, which people often leave off."""
    if text.isascii():
        return text.lower()
    bare = compiled("[\u0300-\u036f]").sub("", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", bare).replace("ı", "i").replace("’", "'")


def after(opening: str, text: str) -> str | None:
    """The rest of a text that starts with `opening`."""
    found = compiled(opening).match(text)
    return text[found.end() :] if found else None
