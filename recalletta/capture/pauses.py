"""Remembering when capture was restricted, so that no later rescan picks those words up.

A message is withheld if its time falls in such a period, or its bytes were written in one.
The bytes cover records with no usable time; the times cover copies made later, as by a fork.
"""

from recalletta import config as settings
from recalletta import times
from recalletta.capture import discovery
from recalletta.config import Config
from recalletta.store import meta, outbox, pause_periods, transcript_offsets
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.privacy.policy import Policy

# The key of the period that pauses the whole past after a rebuild of the store, if there is one.
_PAST_PAUSE = meta.Key[int | None]("doubted", None)
_UNRESTRICTED = Policy()


class Gate:
    """Decides for one transcript which messages may be stored."""

    def __init__(self, store: Store, present: Policy, name: bytes) -> None:
        self._periods = pause_periods.list_ended(store, name)
        self._present = present
        self._policies = {present, *(period.policy for period in self._periods)}
        # True if capture was never restricted, which is the usual case.
        self.is_open = present == _UNRESTRICTED and not self._periods
        self._verdicts: dict[tuple[Policy, str], bool] = {}

    def is_current(self, store: Store, config: Config) -> bool:
        """False once a period has begun or ended since the gate was made, if only by running out."""
        ended = pause_periods.count_ended(store)
        is_same = (
            policy.current(store, config) == pause_periods.get_open(store).policy == self._present
        )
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
                is_allowed = rules.allows(folder)
                if not is_allowed and not rules.paused:
                    rules.check_known(folder)  # a skipped message is never read again
                self._verdicts[rules, folder] = is_allowed
        return all(self._verdicts[rules, folder] for folder in folders)


def reconcile(store: Store, config: Config) -> Policy:
    """The present policy. If it has changed, one period ends here and the next begins."""
    present = policy.current(store, config)
    if present == pause_periods.get_open(store).policy:
        return present
    on_disk = list(discovery.everything(store))
    with store.transaction():
        present = policy.current(store, config)
        period, started_at, before = pause_periods.get_open(store)
        if present == before:
            return present
        at = max(started_at, _changed_at(store, started_at, before, present))
        if period is not None:
            _close(store, period, at, on_disk)
        if present != _UNRESTRICTED:
            pause_periods.begin(store, at, present, ((t.name, t.size) for t in on_disk))
        transcript_offsets.reconsider_withheld(store)
        outbox.hold_excluded(store, present)
    return present


def _changed_at(store: Store, since: int, before: Policy, present: Policy) -> int:
    """A pause may have run out, or the file been edited, long before anyone looked."""
    now = times.now()
    if before.paused != present.paused:
        return now if present.paused else min(now, int(policy.PAUSED_UNTIL.get(store) or now))
    try:
        edited = settings.path().stat().st_mtime_ns // 1_000_000
    except OSError:
        return now
    return min(now, edited) if edited > since else now  # else a link or the home folder changed


def _close(store: Store, period: int, at: int, on_disk: list[discovery.Transcript]) -> None:
    # A file that went on growing after the period has no known boundary, so its records' times
    # decide. If its records have no times, everything that it has gained until now is skipped.
    sizes = [
        (transcript.name, transcript.size)
        for transcript in on_disk
        if transcript.modified // 1_000_000 <= at or not transcript.agent.transcripts.has_times
    ]
    pause_periods.end(store, period, at, sizes)


def pause(store: Store, config: Config, until: int) -> None:
    """Pause until a time. With `times.now()` this ends a pause."""
    reconcile(store, config)
    policy.PAUSED_UNTIL.set(store, until)
    reconcile(store, config)


def doubt_the_past(store: Store) -> None:
    """Treat all time until now as a pause: it is not known what was forgotten or paused in it."""
    trust_the_past(store)
    sizes = ((t.name, t.size) for t in discovery.everything(store))
    _PAST_PAUSE.set(store, pause_periods.add_past_pause(store, times.now(), sizes))


def is_past_paused(store: Store) -> bool:
    """Return whether `pause_the_past` is in force, so that old transcripts are not read."""
    return bool(_PAST_PAUSE.get(store))


def trust_the_past(store: Store) -> None:
    """Undo `doubt_the_past`, and have every transcript read again."""
    if period := _PAST_PAUSE.get(store):
        with store.transaction():
            pause_periods.delete(store, period)
            transcript_offsets.rewind(store)
            _PAST_PAUSE.delete(store)
