"""Removing secrets from text: the known kinds, the user's patterns and forgotten strings."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from hashlib import sha256

import re2

from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Scrub, new_id
from recalletta.redact.finding import Span, compile_re2, known_secrets
from recalletta.redact.patterns import LABELS, PLACEHOLDERS

VERSION = 2


def _digest(salt: str, text: str) -> str:
    return sha256((salt + text).encode(errors="surrogatepass")).hexdigest()


def make_scrub(text: str) -> Scrub:
    """Describe a string so that a `Redactor` can remove it without holding it."""
    if not 4 <= len(text) <= 100_000:
        raise UsageError("The text to forget must be 4 to 100,000 characters long.")
    if any(text in f"[REDACTED:{label}]" for label in LABELS):
        raise UsageError("That text is part of the marks that stand in for removed secrets.")
    salt = new_id()
    return Scrub(id=salt, length=len(text), ends=text[0] + text[-1], digest=_digest(salt, text))


def _forgotten(text: str, data: bytes, scrub: Scrub, ends: re.Pattern[str]) -> Iterator[Span]:
    tried = ""
    for hit in ends.finditer(text):
        if tried and text.startswith(tried, hit.start()):
            continue
        tried = text[hit.start() : hit.start() + scrub.length]
        if _digest(scrub.id, tried) == scrub.digest:
            found, end = tried.encode(errors="surrogatepass"), 0
            while (start := data.find(found, end)) >= 0:
                end = start + len(found)
                yield start, end, "forgotten"
            return


def _replaced(data: bytes, spans: list[Span]) -> bytes:
    """Put a placeholder for each run of overlapping spans, never cutting an existing one."""
    marks = [(-1, -1), *(mark.span() for mark in PLACEHOLDERS.finditer(data))]
    starts = [start for start, _ in marks]
    parts, done = [], 0
    for start, end, label in sorted(spans, key=lambda span: (span[0], -span[1])):
        start = max(start, marks[bisect_right(starts, start) - 1][1])
        last = marks[bisect_right(starts, end - 1) - 1]
        end = last[0] if end < last[1] else end
        if start < end:
            if start >= done:
                parts += [data[done:start], f"[REDACTED:{label}]".encode()]
            done = max(done, end)
    return b"".join([*parts, data[done:]])


class Redactor:
    """Replaces known kinds of secret, the user's RE2 patterns and forgotten strings."""

    def __init__(self, patterns: Sequence[str] = (), scrubs: Sequence[Scrub] = ()) -> None:
        self._patterns = []
        for pattern in patterns:
            try:
                self._patterns.append(compile_re2(pattern, re2.Options.Encoding.UTF8))
            except re2.error as error:
                problem = error.args[0].decode(errors="replace")
                raise RecallettaError(
                    f"A redaction pattern is not valid: {problem}.",
                    fix="correct it in config.toml; RE2 has no lookaround or backreferences",
                ) from None
        self._scrubs = []
        for scrub in scrubs:
            first, last = map(re.escape, scrub.ends)
            ends = re.compile(f"{first}(?=.{{{scrub.length - 2}}}{last})", re.DOTALL)
            self._scrubs.append((scrub, ends))

    def __call__(self, text: str) -> str:
        # A replacement can change how its neighbours read, so repeat until nothing changes.
        while True:
            data = text.encode(errors="surrogatepass")
            spans = list(known_secrets(data))
            for pattern in self._patterns:
                spans += [(hit.start(), hit.end(), "custom") for hit in pattern.finditer(data)]
            for scrub, ends in self._scrubs:
                spans += _forgotten(text, data, scrub, ends)
            if not spans or (redacted := _replaced(data, spans)) == data:
                return text
            try:
                text = redacted.decode(errors="surrogatepass")
            except UnicodeDecodeError:  # a pattern with \C can end inside a character
                text = redacted.decode(errors="ignore")
