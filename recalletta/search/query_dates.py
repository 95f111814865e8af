"""Finds the dates that a query mentions: "last week", "in March", "on 3 June 2025"."""

import re
from contextlib import suppress

from recalletta import times
from recalletta.errors import UsageError

_MONTH = """(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?
    |sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"""
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR = r",?\ ?20\d\d"
_PERIOD = re.compile(
    rf"""(?<![\w/.-])(?:
        {_DAY}\ (?:of\ )?{_MONTH}(?:{_YEAR})? | {_MONTH}\ {_DAY}(?:{_YEAR})? | {_MONTH}{_YEAR}
        | (?:(?<=\bin\ )|(?<=\bof\ )|(?<=\blast\ )|(?<=\bduring\ )){_MONTH}
        | 20\d\d-\d\d-\d\d | today | yesterday | (?:this|last)\ (?:week|month|year)
        | \d{{1,3}}\ (?:hour|day|week|month)s?\ ago
    )(?![\w/-]|\.\w)""",
    re.IGNORECASE | re.VERBOSE,
)
_MAX_PERIODS = 3


def find_periods(text: str) -> list[times.Span]:
    """Return the periods of the first three date phrases in a text, skipping impossible dates."""
    spans = []
    for phrase in _PERIOD.findall(text)[:_MAX_PERIODS]:
        with suppress(UsageError):  # 31 February
            start, end = times.parse_span(phrase)
            if end == times.MAX_TIME:  # as a filter "3 days ago" means since then; here, about then
                slack = (times.now() - start) // 3
                end = start + slack
                start -= slack
            spans.append((start, end))
    return spans
