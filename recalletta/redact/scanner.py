"""Scans text for the known kinds of secret, by running every detector.

RE2 finds candidates in the UTF-8 bytes, so ordinary text costs next to no Python. The standard
library then reads each candidate, which it does faster than RE2 can capture.

The detectors that start from a name are scanned apart from the others: one automaton for both
outgrows RE2's cache, and is several times slower. For the same reason a pattern should start with
rare text.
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
from recalletta.redact.detector import (
    LABELS,
    LOOKAHEAD,
    REDACTION_MARK,
    AfterNameDetector,
    Detector,
    LazyPattern,
    Match,
)
from recalletta.redact.detector import SecretSpan as SecretSpan
from recalletta.redact.names import NAME
from recalletta.redact.vendor_keys import VENDOR_KEYS

_OVERLAP = 100  # the end of one secret is searched again for the start of another


def _find_whole_match(data: bytes, match: Match) -> Iterator[SecretSpan]:
    """Yield the span of the whole match with the label `api-key`. `data` is not used."""
    yield match.start(), match.end(), "api-key"


_VENDOR = Detector(
    "|".join(rf"({pattern})[\w-]*" for pattern in VENDOR_KEYS.values()), _find_whole_match
)
_NAME = LazyPattern(rf"{NAME}(?!_?[A-Za-z0-9])")
# Secrets that are known by their own shape or by where they stand, as in a URL.
_BY_PLACE = (_VENDOR, *private_keys.DETECTORS, *connections.DETECTORS, *commands.DETECTORS)
# Secrets that are known by a name such as `password`.
_BY_NAME = (*assignments.DETECTORS, *structured_data.DETECTORS, *tables.DETECTORS)


def compile_re2(pattern: str, encoding: Any) -> Any:
    """Compile a pattern for bytes with RE2, without capture groups and without logging errors."""
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.encoding = encoding
    options.max_mem = 64 << 20
    return re2.compile(pattern.encode(errors="replace"), options)


@cache
def _compile_scanner(detectors: tuple[Detector, ...]) -> Any:
    """Return one RE2 pattern that matches wherever any of the detectors does, or a redaction mark."""
    sources = [
        REDACTION_MARK,
        *(detector.source for detector in detectors if not isinstance(detector, AfterNameDetector)),
    ]
    if endings := [
        detector.source for detector in detectors if isinstance(detector, AfterNameDetector)
    ]:
        sources.append(f"{NAME}(?:{'|'.join(endings)})")
    return compile_re2("|".join(sources), re2.Options.Encoding.LATIN1)


def _run_detectors_at(
    data: bytes, start: int, detectors: Sequence[Detector], read_to: dict[Detector, int]
) -> list[SecretSpan]:
    """Try the detectors at an offset, and return the secrets of the first that finds any.

    `read_to` holds where each detector found its last secret, and is updated, so that none reads a
    block twice.
    """
    name = _NAME.match(data, start)
    for detector in detectors:
        if isinstance(detector, AfterNameDetector):
            match = name and detector.match(data, name.end())
        else:
            match = detector.match(data, start)
        if (
            match
            and start >= read_to.get(detector, 0)
            and (spans := list(detector.find(data, match)))
        ):
            read_to[detector] = spans[-1][0]
            return spans
    return []


def _scan(data: bytes, detectors: tuple[Detector, ...]) -> Iterator[SecretSpan]:
    """Yield every secret that these detectors find in the data, skipping existing redaction marks."""
    search = _compile_scanner(detectors).search
    position = 0
    read_to: dict[Detector, int] = {}
    while candidate := search(data, position):
        start, end = candidate.span()
        if data.startswith(b"[REDACTED:", start):
            position = end
            continue
        position = start + 1
        for span in _run_detectors_at(data, start, detectors, read_to):
            if span[0] - start < LOOKAHEAD:
                position = max(position, span[1] - _OVERLAP)
            yield span


def find_known_secrets(data: bytes) -> Iterator[SecretSpan]:
    """Yield the span of every secret of a known kind, under a vendor's label where one fits.

    Spans may overlap. Of two equal ones, the first has the better label.
    """
    for start, end, label in chain(_scan(data, _BY_PLACE), _scan(data, _BY_NAME)):
        vendor = _VENDOR.match(data, start, end)
        yield start, end, LABELS[vendor.lastindex - 1] if vendor else label
