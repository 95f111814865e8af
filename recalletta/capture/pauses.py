"""Remembering when capture was restricted, so that no later rescan picks those words up.

A message is withheld if its time falls in such a period, or its bytes were written in one.
The bytes cover records with no usable time; the times cover copies made later, as by a fork.
"""

from dataclasses import dataclass
from functools import lru_cache

import msgspec

from recalletta import config as settings
from recalletta import times
from recalletta.capture import discovery
from recalletta.config import Config
from recalletta.store import outbox, transcript_offsets
from recalletta.store.database import Store, as_json
from recalletta.store.privacy import policy
from recalletta.store.privacy.policy import Policy

DOUBTED = "doubted"  # in `meta`; see `doubt_the_past`
_UNRESTRICTED = Policy()


@dataclass(frozen=True)
class _Period:
    policy: Policy
    times: times.Span
    offsets: tuple[int, int]


class Gate:
    """Decides for one transcript which messages may be stored."""

    def __init__(self, store: Store, present: Policy, name: bytes) -> None:
        rows = store.rows(
            """SELECT policy, started_at, ended_at, coalesce(start, 0), coalesce("end", 0)
            FROM periods LEFT JOIN gaps ON period = pk AND name = ? WHERE ended_at IS NOT NULL""",
            name,
        )
        self._periods = [_Period(_decode(row[0]), row[1:3], row[3:5]) for row in rows]
        self._present = present
        self._policies = {present, *(period.policy for period in self._periods)}
        self.is_open = present == _UNRESTRICTED and not rows  # as it usually is
        self._verdicts: dict[tuple[Policy, str], bool] = {}

    def is_current(self, store: Store, config: Config) -> bool:
        """False once a period has begun or ended since the gate was made, if only by running out."""
        ended = store.value("SELECT count(ended_at) FROM periods")
        is_same = policy.current(store, config) == _open_period(store)[2] == self._present
        return is_same and ended == len(self._periods)

    def listed_folders(self) -> set[str]:
        return {folder for rules in self._policies for folder in (*rules.exclude, *rules.only)}

    def exclusions(self) -> set[str]:
        """All that is excluded now, or once was."""
        return {entry for rules in self._policies for entry in rules.exclude}

    def allows_now(self, *folders: str) -> bool:
        return self._allows(self._present, folders)

    def allowed_then(self, at: int | None, end: int, *folders: str) -> bool:
        return all(self._allows(rules, folders) for rules in self._in_force(at, end))

    def with_lists(self, at: int | None, end: int) -> list[Policy]:
        """The policies with folder lists that hold now, or held when a message was written."""
        return [rules for rules in (self._present, *self._in_force(at, end)) if rules.has_lists]

    def _in_force(self, at: int | None, end: int) -> list[Policy]:
        return [
            period.policy
            for period in self._periods
            if period.offsets[0] < end <= period.offsets[1]
            or (at is not None and period.times[0] <= at < period.times[1])
        ]

    def _allows(self, rules: Policy, folders: tuple[str, ...]) -> bool:
        for folder in folders:
            if (rules, folder) not in self._verdicts:
                if not (is_allowed := rules.allows(folder)) and not rules.paused:
                    rules.check_known(folder)  # what is passed over here would not be read again
                self._verdicts[rules, folder] = is_allowed
        return all(self._verdicts[rules, folder] for folder in folders)


@lru_cache(maxsize=256)
def _decode(text: str) -> Policy:
    return msgspec.json.decode(text, type=Policy)


def _open_period(store: Store) -> tuple[int | None, int, Policy]:
    rows = store.rows("SELECT pk, started_at, policy FROM periods WHERE ended_at IS NULL")
    return (rows[0][0], rows[0][1], _decode(rows[0][2])) if rows else (None, 0, _UNRESTRICTED)


def reconcile(store: Store, config: Config) -> Policy:
    """The present policy. If it has changed, one period ends here and the next begins."""
    present = policy.current(store, config)
    if present == _open_period(store)[2]:
        return present
    on_disk = list(discovery.everything(store))
    with store.transaction():
        present = policy.current(store, config)
        period, started_at, before = _open_period(store)
        if present == before:
            return present
        at = max(started_at, _changed_at(store, started_at, before, present))
        if period is not None:
            _close(store, period, at, on_disk)
        if present != _UNRESTRICTED:
            opened = store.run(
                "INSERT INTO periods VALUES (NULL, ?, NULL, ?)", at, as_json(present)
            )
            sizes = ((t.name, opened.lastrowid, t.size) for t in on_disk)
            store.db.executemany("INSERT OR IGNORE INTO gaps VALUES (?, ?, ?, NULL)", sizes)
        transcript_offsets.reconsider_withheld(store)
        outbox.hold_excluded(store, present)
    return present


def _changed_at(store: Store, since: int, before: Policy, present: Policy) -> int:
    """A pause may have run out, or the file been edited, long before anyone looked."""
    now = times.now()
    if before.paused != present.paused:
        return now if present.paused else min(now, int(store.get("paused_until", now)))
    try:
        edited = settings.path().stat().st_mtime_ns // 1_000_000
    except OSError:
        return now
    return min(now, edited) if edited > since else now  # else a link or the home folder changed


def _close(store: Store, period: int, at: int, on_disk: list[discovery.Transcript]) -> None:
    starts = dict(store.rows("SELECT name, start FROM gaps WHERE period = ?", period))
    store.run("DELETE FROM gaps WHERE period = ?", period)
    store.run("UPDATE periods SET ended_at = ? WHERE pk = ?", at, period)
    for transcript in on_disk:
        name = transcript.name
        # A file that went on growing after the period has no known boundary: its times decide.
        # If it has none, all that it has gained until now is withheld.
        is_bounded = (
            transcript.modified // 1_000_000 <= at or not transcript.agent.transcripts.has_times
        )
        if transcript.size > starts.get(name, 0) and is_bounded:
            gap = name, period, starts.get(name, 0), transcript.size
            store.run("INSERT OR REPLACE INTO gaps VALUES (?, ?, ?, ?)", *gap)


def pause(store: Store, config: Config, until: int) -> None:
    """Pause until a time. With `times.now()` this ends a pause."""
    reconcile(store, config)
    store.set("paused_until", until)
    reconcile(store, config)


def doubt_the_past(store: Store) -> None:
    """Treat all time until now as a pause: it is not known what was forgotten or paused in it."""
    trust_the_past(store)
    paused = as_json(Policy(paused=True))
    period = store.run("INSERT INTO periods VALUES (NULL, 0, ?, ?)", times.now(), paused).lastrowid
    sizes = [(t.name, period, t.size) for t in discovery.everything(store)]
    store.db.executemany("REPLACE INTO gaps VALUES (?, ?, 0, ?)", sizes)
    store.set(DOUBTED, period)


def trust_the_past(store: Store) -> None:
    """Undo `doubt_the_past`, and have every transcript read again."""
    if period := store.get(DOUBTED):
        with store.transaction():
            store.run("DELETE FROM periods WHERE pk = ?", period)
            store.run("DELETE FROM gaps WHERE period = ?", period)
            transcript_offsets.rewind(store)
            store.set(DOUBTED, None)
