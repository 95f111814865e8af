"""The periods in which capture was paused or restricted, and the gaps that they leave.

A gap is the range of bytes that one transcript gained during one period.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import msgspec

from recalletta import times
from recalletta.store.database import Store, as_json
from recalletta.store.privacy.policy import Policy


class OpenPeriod(NamedTuple):
    """The period that is still going on."""

    pk: int | None  # None while capture is unrestricted
    started_at: int
    policy: Policy


class EndedPeriod(NamedTuple):
    """A period that is over, with its gap in one transcript."""

    policy: Policy
    times: times.Span
    offsets: tuple[int, int]  # (0, 0) if the transcript has no gap


def get_open(store: Store) -> OpenPeriod:
    """Return the present period of paused or restricted capture. If there is none, return one with
    no key and no restrictions.
    """
    rows = store.rows("SELECT pk, started_at, policy FROM periods WHERE ended_at IS NULL")
    if not rows:
        return OpenPeriod(None, 0, Policy())
    pk, started_at, policy = rows[0]
    return OpenPeriod(pk, started_at, _decode_policy(policy))


def list_ended(store: Store, name: bytes) -> list[EndedPeriod]:
    """Return every ended period of paused or restricted capture, each with the range of bytes that
    the transcript `name` gained during it.
    """
    rows = store.rows(
        """SELECT policy, started_at, ended_at, coalesce(start, 0), coalesce("end", 0)
        FROM periods LEFT JOIN gaps ON period = pk AND name = ? WHERE ended_at IS NOT NULL""",
        name,
    )
    return [EndedPeriod(_decode_policy(row[0]), row[1:3], row[3:5]) for row in rows]


def count_ended(store: Store) -> int:
    """Return how many periods of paused or restricted capture have ended."""
    return int(store.value("SELECT count(ended_at) FROM periods"))


def begin(store: Store, at: int, policy: Policy, sizes: Iterable[tuple[bytes, int]]) -> None:
    """Record the start of a period in which `policy` pauses or restricts capture, with each
    transcript's (name, size) at that time.
    """
    opened = store.run("INSERT INTO periods VALUES (NULL, ?, NULL, ?)", at, as_json(policy))
    gaps = ((name, opened.lastrowid, size) for name, size in sizes)
    store.db.executemany("INSERT OR IGNORE INTO gaps VALUES (?, ?, ?, NULL)", gaps)


def end(store: Store, period: int, at: int, sizes: Iterable[tuple[bytes, int]]) -> None:
    """Record the end of a period, and the range of bytes that each transcript gained during it.
    `sizes` has each one's present (name, size).
    """
    starts = dict(store.rows("SELECT name, start FROM gaps WHERE period = ?", period))
    store.run("DELETE FROM gaps WHERE period = ?", period)
    store.run("UPDATE periods SET ended_at = ? WHERE pk = ?", at, period)
    for name, size in sizes:
        start = starts.get(name, 0)
        if size > start:
            store.run("INSERT OR REPLACE INTO gaps VALUES (?, ?, ?, ?)", name, period, start, size)


def add_past_pause(store: Store, until: int, sizes: Iterable[tuple[bytes, int]]) -> int | None:
    """Add a pause that covers all time before `until` and each named transcript up to its size.

    Return the key of the new period.
    """
    paused = as_json(Policy(paused=True))
    period = store.run("INSERT INTO periods VALUES (NULL, 0, ?, ?)", until, paused).lastrowid
    gaps = [(name, period, size) for name, size in sizes]
    store.db.executemany("REPLACE INTO gaps VALUES (?, ?, 0, ?)", gaps)
    return period


def delete(store: Store, period: int) -> None:
    """Delete a period of paused or restricted capture, and the byte ranges of transcripts recorded
    for it.
    """
    store.run("DELETE FROM periods WHERE pk = ?", period)
    store.run("DELETE FROM gaps WHERE period = ?", period)


@lru_cache(maxsize=256)
def _decode_policy(text: str) -> Policy:
    """Parse a policy from the JSON in a period's row."""
    return msgspec.json.decode(text, type=Policy)
