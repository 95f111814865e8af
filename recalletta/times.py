"""Parses and formats times, dates and durations. A time in recalletta is epoch milliseconds."""

import re
import sys
import time
from datetime import UTC, date, datetime, timedelta
from functools import cache

from recalletta.errors import UsageError

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MAX_TIME = 253_370_764_800_000  # the year 9999 begins

Span = tuple[int, int]  # from, and up to but not including

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), SECOND),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "wk", "wks", "week", "weeks"), 7 * DAY),
    **dict.fromkeys(("mo", "month", "months"), 30 * DAY),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), 365 * DAY),
}
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?")
_DAY_FORMATS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%B %d %Y",
    "%b %d %Y",
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_YEAR_LAST = re.compile(r"\b(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})\b")
_MONTH_FORMATS = ("%Y-%m", "%Y/%m", "%B %Y", "%b %Y")


def now() -> int:
    """Return the present time in epoch milliseconds."""
    return time.time_ns() // 1_000_000


def from_iso(value: object) -> int | None:
    """Parse an ISO 8601 time, which is UTC unless it names a zone. Return None for anything else."""
    if not isinstance(value, str):
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    at = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * SECOND)
    return at if 0 <= at <= MAX_TIME else None


def to_iso(at: int) -> str:
    """Format a time as ISO 8601 in UTC: `2026-03-14T09:30:00.000Z`."""
    moment = datetime.fromtimestamp(at / SECOND, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_local(at: int) -> datetime:
    """Return a time as a naive datetime in the local zone."""
    return datetime.fromtimestamp(at / SECOND)


def format_day(at: int) -> str:
    """Format a time as its local date: `2026-03-14`."""
    return to_local(at).date().isoformat()


def format_ago(at: int) -> str:
    """Format a time like `3 hours ago`, or as a date if it is over a month back or in the future."""
    age = now() - at
    if not -MINUTE < age < 31 * DAY:
        return format_day(at)
    for size, unit in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")):
        if (count := age // size) > 0:
            return f"{count} {unit}s ago" if count > 1 else f"1 {unit} ago"
    return "just now"


def parse_duration(text: str) -> int:
    """Parse a length of time such as `1h30m` into milliseconds, or raise `UsageError`."""
    if length := _try_parse_duration(" ".join(text.lower().split())):
        return length
    raise UsageError(f"{text!r} is not a length of time.", fix="write it like 30m, 2h or 1h30m")


def parse_span(text: str) -> Span:
    """Parse `2026-03-14`, `March`, `last week`, `7d` or `A..B` into a period in local time.

    Raise `UsageError` if the text is unclear, or the period ends before it begins.
    """
    first, dots, last = " ".join(text.lower().replace(",", " ").split()).partition("..")
    if dots:  # either side may be left open
        start = _try_parse_span(first.strip()) if first else (0, 0)
        end = _try_parse_span(last.strip()) if last else (0, MAX_TIME)
    else:
        start = end = _try_parse_span(first.strip())
    if start and end:
        # Alone, `3d` or a time of day means since then. After the dots it means until then.
        until = end[0] if last and end[1] == MAX_TIME else end[1]
        if until <= start[0]:
            raise UsageError(f"{text!r} ends before it begins.", fix="put the earlier date first")
        return start[0], until
    ambiguous = _YEAR_LAST.search(text)
    reason = "could be day-first or month-first" if ambiguous else "is not a date that I can read"
    raise UsageError(
        f"{text!r} {reason}.",
        fix="write it like 2026-03-14, 'March 2026', yesterday, 'last week' or 7d",
    )


def days_span(first: date, count: int = 1) -> Span:
    """Return the period of `count` whole local days that starts on a date."""
    return _midnight(first), _midnight(first + timedelta(days=count))


def month_span(first: date) -> Span:
    """Return the period of the local month that starts on a date, which must be the first."""
    return _midnight(first), _midnight((first + timedelta(days=31)).replace(day=1))


def _midnight(when: date) -> int:
    """Return the time at which a local date begins."""
    return round(datetime(when.year, when.month, when.day).timestamp() * SECOND)


def _try_parse_duration(text: str) -> int | None:
    """Parse lower-case text such as `2 hours and 5 min` into milliseconds, or return None."""
    text = re.sub(r"(?<=[a-z])(?:,? and|,) ", " ", re.sub(r"^an? ", "1 ", text))
    parts = _AMOUNT.findall(text)
    if not parts or _AMOUNT.sub("", text) or any(unit not in _UNITS for _, unit in parts):
        return None
    return min(round(sum(float(amount) * _UNITS[unit] for amount, unit in parts)), MAX_TIME // 2)


def _try_parse_span(text: str) -> Span | None:
    """Parse one relative or calendar expression, without `..`, into a period, or return None."""
    try:
        return _parse_relative_span(text) or _parse_calendar_span(text)
    except (ValueError, OverflowError, OSError):
        return None


def _parse_relative_span(text: str) -> Span | None:
    """Parse `today`, `last week`, `monday` or `3d` into a period, or return None.

    A length of time means from that long ago, with no end.
    """
    today = date.today()
    monday = today - timedelta(days=today.weekday())
    first = today.replace(day=1)
    named = {
        "today": days_span(today),
        "yesterday": days_span(today - timedelta(days=1)),
        "this week": days_span(monday, 7),
        "last week": days_span(monday - timedelta(days=7), 7),
        "this month": month_span(first),
        "last month": month_span((first - timedelta(days=1)).replace(day=1)),
        "this year": _year_span(today.year),
        "last year": _year_span(today.year - 1),
    }
    for back in range(7):  # a weekday is the latest such day; with "last", before today
        latest = today - timedelta(days=back)
        before = latest - timedelta(days=1)
        named[_WEEKDAYS[latest.weekday()]] = days_span(latest)
        named[f"last {_WEEKDAYS[before.weekday()]}"] = days_span(before)
    if text in named:
        return named[text]
    amount = re.sub(r"^(last|past) (?=[a-z]+$)", "1 ", text)
    length = _try_parse_duration(re.sub(r"^(last|past) | ago$", "", amount))
    return (max(0, now() - length), MAX_TIME) if length else None


def _year_span(year: int) -> Span:
    """Return the period of a calendar year in local time."""
    return _midnight(date(year, 1, 1)), _midnight(date(year + 1, 1, 1))


def _parse_calendar_span(text: str) -> Span | None:
    """Parse a day, month or year into its period, or an ISO time into the period from then on.

    Return None if day and month could be either way round. Raise ValueError for what is no date.
    """
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b| of\b|(?<=[a-z])\.|(?<=\d)\.(?= [a-z])", "", text)
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", re.sub(r"\bsept\b", "sep", text))
    if (found := _YEAR_LAST.fullmatch(text)) and len(found[3]) == 4:
        low, high = sorted(map(int, found.groups()[:2]))
        return days_span(date(int(found[3]), low, high)) if high > 12 or low == high else None
    if re.fullmatch(r"\d{4}", text):
        return _year_span(int(text))
    year = date.today().year
    # Without a year, the latest such date that has begun.
    for candidate, must_be_past in (
        (text, False),
        (f"{text} {year}", True),
        (f"{text} {year - 1}", True),
    ):
        for pattern in (*_DAY_FORMATS, *_MONTH_FORMATS):
            try:
                first = datetime.strptime(candidate, pattern).date()
            except ValueError:
                continue
            if not (must_be_past and first > date.today()):
                return days_span(first) if pattern in _DAY_FORMATS else month_span(first)
    moment = datetime.fromisoformat(text.upper())
    return round(moment.timestamp() * SECOND), MAX_TIME


def process_clock_offset() -> float:
    """Return the seconds to subtract from a process's `create_time` to cancel out clock changes.

    Linux counts from the boot, whose time moves whenever the clock is set. On macOS psutil adds to
    every start however far the clock has been set since it was imported, and so to our own.
    """
    import psutil

    if sys.platform == "linux":
        return psutil.boot_time()
    return psutil.Process().create_time() - _first_seen_start_time()


@cache
def _first_seen_start_time() -> float:
    """Return this process's start time as psutil reported it on the first call."""
    import psutil

    return psutil.Process().create_time()
