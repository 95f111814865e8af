"""Removes secrets from text: the known kinds, the user's own patterns and forgotten strings.

`scanner` runs the detectors, which are in one module for each place where secrets appear. `names`
and `values` judge what they find.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

import re2

from recalletta.errors import RecallettaError
from recalletta.model import Scrub
from recalletta.redact.detector import REDACTION_MARKS
from recalletta.redact.forgotten import ScrubFinder
from recalletta.redact.forgotten import make_scrub as make_scrub
from recalletta.redact.scanner import SecretSpan, compile_re2, find_known_secrets

VERSION = 2


def _find_forgotten(text: str, finder: ScrubFinder) -> Iterator[SecretSpan]:
    """Yield the span of each forgotten string in the text, with its position converted to bytes."""
    previous = offset = 0
    for start, end in finder.find_spans(text):
        offset += len(text[previous:start].encode(errors="surrogatepass"))
        previous = start
        yield offset, offset + len(text[start:end].encode(errors="surrogatepass")), "forgotten"


def _replace_spans(data: bytes, spans: list[SecretSpan]) -> bytes:
    """Return the data with a `[REDACTED:label]` mark for each run of overlapping spans.

    A mark that is already there is never cut.
    """
    marks = [(-1, -1), *(mark.span() for mark in REDACTION_MARKS.finditer(data))]
    starts = [start for start, _ in marks]
    parts = []
    done = 0  # the bytes before this offset are already in `parts`, or replaced
    for start, end, label in sorted(spans, key=lambda span: (span[0], -span[1])):
        # Move each end of the span out of any existing mark that it lies in.
        start = max(start, marks[bisect_right(starts, start) - 1][1])
        last = marks[bisect_right(starts, end - 1) - 1]
        end = last[0] if end < last[1] else end
        if start < end:
            if start >= done:
                parts += [data[done:start], f"[REDACTED:{label}]".encode()]
            done = max(done, end)
    return b"".join([*parts, data[done:]])


class Redactor:
    """A callable that returns a text with each secret replaced by a `[REDACTED:label]` mark.

    It removes the known kinds of secret, matches of the user's RE2 patterns, and forgotten strings.
    """

    def __init__(self, patterns: Sequence[str] = (), scrubs: Sequence[Scrub] = ()) -> None:
        """Compile the user's RE2 patterns, and prepare to find the forgotten strings of `scrubs`.

        Raise `RecallettaError` for an invalid pattern. The known kinds of secret are always
        redacted.
        """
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
        self._finder = ScrubFinder(scrubs)

    def __call__(self, text: str) -> str:
        """Return the text with known secrets, pattern matches and forgotten strings redacted.

        Each becomes `[REDACTED:label]`. The search is repeated until nothing changes.
        """
        # A replacement can change how its neighbours read, so repeat until nothing changes.
        while True:
            data = text.encode(errors="surrogatepass")
            spans = list(find_known_secrets(data))
            for pattern in self._patterns:
                spans += [
                    (match.start(), match.end(), "custom") for match in pattern.finditer(data)
                ]
            spans += _find_forgotten(text, self._finder)
            if not spans or (redacted := _replace_spans(data, spans)) == data:
                return text
            try:
                text = redacted.decode(errors="surrogatepass")
            except UnicodeDecodeError:  # a pattern with \C can end inside a character
                text = redacted.decode(errors="ignore")
