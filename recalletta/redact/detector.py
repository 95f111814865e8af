"""What the redaction rules are made of, and the marks that they leave."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from recalletta.redact.vendor_keys import VENDORS

Span = tuple[int, int, str]  # start and end in bytes, and the label to leave there
Hit = re.Match[bytes]
Finder = Callable[[bytes, Hit], Iterator[Span]]

LABELS = [*VENDORS, "password", "secret", "token", "cookie", "private-key", "custom", "forgotten"]
PLACEHOLDER = rf"\[REDACTED:(?:{'|'.join(LABELS)})\]"
QUOTE = r"""(?:\\*["'])"""  # perhaps escaped, as inside a JSON string
LOOK = 400  # a value is judged by this many bytes, which keeps rejections linear


class LazyPattern:
    """A pattern over bytes that is compiled when first needed."""

    def __init__(self, source: str) -> None:
        self.source = source

    def __getattr__(self, name: str) -> Any:
        method = getattr(re.compile(self.source.encode()), name)
        setattr(self, name, method)
        return method


class Rule(LazyPattern):
    """A pattern that marks a candidate, and the function that finds the secrets there.

    The pattern is given to both RE2 and `re`, so it can have no lookaround or possessive quantifier.
    """

    def __init__(self, source: str, find: Finder) -> None:
        super().__init__(source)
        self.find = find


class AfterName(Rule):
    """A rule whose pattern continues a secret's name, so that its match starts where that ends."""


PLACEHOLDERS = LazyPattern(f"(?:{PLACEHOLDER})+")
