"""Finding the known kinds of secret.

RE2 finds candidates in the UTF-8 bytes, so ordinary text costs next to no Python. The standard
library then reads each candidate, which it does faster than RE2 can capture.

The rules that start from a name are scanned apart from the others: one automaton for both outgrows
RE2's cache, and is several times slower. For the same reason a rule should start with rare text.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any

import re2

from recalletta.redact import (
    assignments,
    commands,
    connections,
    private_keys,
    structured_data,
    tables,
)
from recalletta.redact.detector import LABELS, LOOK, PLACEHOLDER, AfterName, Hit, LazyPattern, Rule
from recalletta.redact.detector import Span as Span
from recalletta.redact.names import NAME
from recalletta.redact.vendor_keys import VENDORS

_OVERLAP = 100  # the end of one secret is searched again for the start of another


def _whole_match(data: bytes, hit: Hit) -> Iterator[Span]:
    yield hit.start(), hit.end(), "api-key"


_VENDOR = Rule("|".join(rf"({pattern})[\w-]*" for pattern in VENDORS.values()), _whole_match)
_NAME = LazyPattern(rf"{NAME}(?!_?[A-Za-z0-9])")
_BY_PLACE = (_VENDOR, *private_keys.RULES, *connections.RULES, *commands.RULES)
_BY_NAME = (*assignments.RULES, *structured_data.RULES, *tables.RULES)


def compile_re2(pattern: str, encoding: Any) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.encoding = False, True, encoding
    options.max_mem = 64 << 20
    return re2.compile(pattern.encode(errors="replace"), options)


@cache
def _scanner(rules: tuple[Rule, ...]) -> Any:
    sources = [PLACEHOLDER, *(rule.source for rule in rules if not isinstance(rule, AfterName))]
    if endings := [rule.source for rule in rules if isinstance(rule, AfterName)]:
        sources.append(f"{NAME}(?:{'|'.join(endings)})")
    return compile_re2("|".join(sources), re2.Options.Encoding.LATIN1)


def _spans_at(
    data: bytes, start: int, rules: Sequence[Rule], read_to: dict[Rule, int]
) -> list[Span]:
    """Return what the first successful rule finds here.

    `read_to` holds where each rule found its last secret, so that no rule reads a block twice.
    """
    name = _NAME.match(data, start)
    for rule in rules:
        if isinstance(rule, AfterName):
            hit = name and rule.match(data, name.end())
        else:
            hit = rule.match(data, start)
        if hit and start >= read_to.get(rule, 0) and (spans := list(rule.find(data, hit))):
            read_to[rule] = spans[-1][0]
            return spans
    return []


def _scan(data: bytes, rules: tuple[Rule, ...]) -> Iterator[Span]:
    search, position = _scanner(rules).search, 0
    read_to: dict[Rule, int] = {}
    while candidate := search(data, position):
        start, end = candidate.span()
        if data.startswith(b"[REDACTED:", start):
            position = end
            continue
        position = start + 1
        for span in _spans_at(data, start, rules, read_to):
            if span[0] - start < LOOK:
                position = max(position, span[1] - _OVERLAP)
            yield span


def known_secrets(data: bytes) -> Iterator[Span]:
    """Yield the span of every secret of a known kind, under a vendor's label where one fits.

    Spans may overlap. Of two equal ones, the first has the better label.
    """
    for start, end, label in chain(_scan(data, _BY_PLACE), _scan(data, _BY_NAME)):
        vendor = _VENDOR.match(data, start, end)
        yield start, end, LABELS[vendor.lastindex - 1] if vendor else label
