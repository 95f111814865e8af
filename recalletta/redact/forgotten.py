"""Makes scrubs, which describe a forgotten string by its hash, and finds such strings in a text.

The end of a scrub's id says how it matches, and its digest covers that mode too. A field would not
do: 0.1.0 drops unknown fields when it relays a scrub, and would then match inside other words. As
it is, 0.1.0 passes such a scrub on intact and never finds a match for it.
"""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

from recalletta.errors import UsageError
from recalletta.model import Scrub, new_id
from recalletta.redact.detector import LABELS, REDACTION_MARK

_MIN_LENGTH = 4
_MAX_LENGTH = 100_000


class MatchMode(NamedTuple):
    """How a forgotten string matches: only as a whole word or not, and in any letter case or not."""

    whole_word: bool = False
    any_case: bool = False


_EXACT = MatchMode()
_ID_ENDINGS = {
    MatchMode(whole_word=True): "5c2bb0de0001",
    MatchMode(any_case=True): "5c2bb0de0002",
    MatchMode(whole_word=True, any_case=True): "5c2bb0de0003",
}
# Scripts in which no space marks the end of a word, by the start of their characters' names.
_UNSPACED = (
    "CJK",
    "IDEOGRAPHIC",
    "HIRAGANA",
    "KATAKANA",
    "HALFWIDTH",
    "HANGUL",
    "BOPOMOFO",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
    "TIBETAN",
)
# These end in a letter or digit, yet belong to no word: \n, \u00a0, %20 and a terminal's colour.
_ESCAPE = re.compile(r"(?:\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|(?:\x1b|\\u001b)\[[0-9;]*m)\Z")
_MAX_ESCAPE_LENGTH = 24


def _is_word_character(character: str) -> bool:
    """Return whether a character is a letter, digit or accent in a script that has spaces.

    An underscore is not, so `Mark_id` and Markdown's `_Mark_` contain the whole word `Mark`.
    """
    if character.isascii():
        return character.isalnum()
    is_letter_or_digit = unicodedata.category(character)[0] in "LMN"
    return is_letter_or_digit and not unicodedata.name(character, "").startswith(_UNSPACED)


def is_plain_words(text: str) -> bool:
    """Return whether a text is only words of letters, as a name is and a random key is not."""
    for word in re.split(r"\s+|['\u2019]", text):
        if not word or not all(_is_word_character(c) and not c.isnumeric() for c in word):
            return False
        if sum(a.islower() and b.isupper() for a, b in pairwise(word)) > 1:  # McDonald has one
            return False
    return True


def _is_whole_word(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is not part of a longer word. An escape may precede it."""
    if end < len(text) and _is_word_character(text[end]):
        return False
    if start == 0 or not _is_word_character(text[start - 1]):
        return True
    return bool(_ESCAPE.search(text, max(0, start - _MAX_ESCAPE_LENGTH), start))


def _fold_case(text: str) -> str:
    """Return one form for all letter cases of a text, the Turkish dotted and dotless i included."""
    return text.replace("\u0130", "i").upper().casefold()


def _lower_same_length(text: str) -> str:
    """Return the text in lower case, with every character at its old position, unlike `_fold_case`."""
    return text.replace("\u0130", "i").lower().replace("\u0131", "i").replace("\u03c2", "\u03c3")


def _digest(scrub_id: str, mode: MatchMode, text: str) -> str:
    """Return the SHA-256 by which a scrub recognises its string, salted with its id and mode."""
    salt = scrub_id if mode == _EXACT else f"mode:{scrub_id}"
    form = _fold_case(text) if mode.any_case else text
    return sha256((salt + form).encode(errors="surrogatepass")).hexdigest()


def make_scrub(text: str, mode: MatchMode = _EXACT) -> Scrub:
    """Return a scrub: a salted hash by which a `Redactor` removes a string without storing it.

    By default it matches anywhere, in the exact letter case. Raise `UsageError` if the text is too
    short, too long, or part of a redaction mark.
    """
    if not _MIN_LENGTH <= len(text) <= _MAX_LENGTH:
        raise UsageError("The text to forget must be 4 to 100,000 characters long.")
    if any(text in f"[REDACTED:{label}]" for label in LABELS) and not mode.whole_word:
        raise UsageError("That text is part of the marks that stand in for removed secrets.")
    ending = _ID_ENDINGS.get(mode, "")
    scrub_id = new_id()[len(ending) :] + ending
    digest = _digest(scrub_id, mode, text)
    return Scrub(id=scrub_id, length=len(text), ends=text[0] + text[-1], digest=digest)


def make_scrubs(text: str, *, any_case: bool) -> list[Scrub]:
    """Return scrubs for a string, and for it with other line ends, accent forms and JSON escapes.

    Plain words match only as whole words, and any other string matches anywhere. With `any_case`,
    letter case is ignored. Raise `UsageError` for a text that `make_scrub` refuses.
    """
    mode = MatchMode(is_plain_words(text), any_case and text.upper() != text.lower())
    unix = text.replace("\r\n", "\n")
    variants = [unix, unix.replace("\n", "\r\n")]
    variants += [unicodedata.normalize(form, s) for form in ("NFC", "NFD") for s in variants]
    if mode.any_case:  # a capital may be longer than its letter, as SS is
        variants += [s.upper() for s in variants if len(s.upper()) != len(s)]
    variants += [json.dumps(unix, ensure_ascii=flag)[1:-1] for flag in (True, False)]
    others = {s for s in variants if s != text and _MIN_LENGTH <= len(s) <= _MAX_LENGTH}
    scrubs = [make_scrub(variant, mode) for variant in (text, *sorted(others))]
    # A machine that is not upgraded yet knows only exact scrubs, and must lose the secret too.
    if mode == MatchMode(any_case=True):
        scrubs += make_scrubs(text, any_case=False)
    return scrubs


class _Matcher:
    """Finds one scrub's string, by hashing each stretch that has the right length and ends."""

    def __init__(self, scrub: Scrub) -> None:
        """Read the match mode from the scrub's id, and compile a regex that finds candidates.

        A candidate has the length and the first and last character of the forgotten string.
        """
        self._scrub = scrub
        self.mode = next((m for m, end in _ID_ENDINGS.items() if scrub.id.endswith(end)), _EXACT)
        ends = _lower_same_length(scrub.ends) if self.mode.any_case else scrub.ends
        first, last = map(re.escape, ends)
        self._ends = re.compile(f"{first}(?=.{{{scrub.length - 2}}}{last})", re.DOTALL)

    def spans(self, text: str, lowered: str) -> Iterator[tuple[int, int]]:
        """Yield the (start, end) of each occurrence. `lowered` is the same text in lower case."""
        scrub = self._scrub
        mode = self.mode
        tried = ""  # the last candidate that was hashed; a repeat of it needs no hashing
        is_match = False
        done = 0
        for match in self._ends.finditer(lowered if mode.any_case else text):
            start = match.start()
            end = start + scrub.length
            if start < done or (mode.whole_word and not _is_whole_word(text, start, end)):
                continue
            if not (tried and text.startswith(tried, start)):
                tried = text[start:end]
                is_match = _digest(scrub.id, mode, tried) == scrub.digest
            if is_match:
                yield start, end
                done = end


class ScrubFinder:
    """Finds the forgotten strings that some scrubs describe. Positions count characters."""

    def __init__(self, scrubs: Sequence[Scrub]) -> None:
        """Build a matcher for each scrub, and note whether any of them ignores letter case."""
        self._matchers = [_Matcher(scrub) for scrub in scrubs]
        self._ignores_case = any(matcher.mode.any_case for matcher in self._matchers)

    def find_spans(self, text: str) -> list[tuple[int, int]]:
        """Return the (start, end) of each forgotten string outside redaction marks, in order."""
        # Lowering the text is quicker than re.IGNORECASE.
        lowered = _lower_same_length(text) if self._ignores_case else text
        found = {span for matcher in self._matchers for span in matcher.spans(text, lowered)}
        if not found:
            return []
        # In an entry's path a mark has a dash for its colon.
        marks = re.finditer(REDACTION_MARK.replace("REDACTED:", "REDACTED[:-]"), text)
        marked = {at for mark in marks for at in range(*mark.span())}
        return sorted(span for span in found if not marked.issuperset(range(*span)))

    def occurs_in(self, text: str) -> bool:
        """Return whether the text contains any of the forgotten strings."""
        return bool(self.find_spans(text))
