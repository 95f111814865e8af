"""The classes that secret detectors are made of, and the format of redaction marks."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from recalletta.redact.vendor_keys import VENDOR_KEYS

SecretSpan = tuple[int, int, str]  # start and end in bytes, and the label to leave there
Match = re.Match[bytes]
FindSecrets = Callable[[bytes, Match], Iterator[SecretSpan]]

# What may follow the colon in a mark such as `[REDACTED:password]`.
LABELS = [
    *VENDOR_KEYS,
    "password",
    "secret",
    "token",
    "cookie",
    "private-key",
    "custom",
    "forgotten",
]
REDACTION_MARK = rf"\[REDACTED:(?:{'|'.join(LABELS)})\]"
QUOTE = r"""(?:\\*["'])"""  # a quotation mark, perhaps escaped, as inside a JSON string
LOOKAHEAD = 400  # bytes by which a value is judged; a limit keeps the cost linear


class LazyPattern:
    """A regular expression over bytes that is compiled on first use, to keep imports quick."""

    def __init__(self, source: str) -> None:
        self.source = source

    def __getattr__(self, name: str) -> Any:
        """Compile the pattern for bytes, and return its attribute `name`, cached on this object."""
        method = getattr(re.compile(self.source.encode()), name)
        setattr(self, name, method)
        return method


class Detector(LazyPattern):
    """A pattern that matches where a secret may be, and the function that finds the secrets there.

    The pattern is given to both RE2 and `re`, so it can have no lookaround or possessive
    quantifier.
    """

    def __init__(self, source: str, find: FindSecrets) -> None:
        """Store the regex `source`, uncompiled, and `find`, which yields the secrets at a match."""
        super().__init__(source)
        self.find = find


class AfterNameDetector(Detector):
    """A detector whose pattern starts where a secret's name ends, such as the `=` of `password=`."""


# One or more marks in a row.
REDACTION_MARKS = LazyPattern(f"(?:{REDACTION_MARK})+")
