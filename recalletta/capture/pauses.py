"""Pauses and other periods of restricted capture, remembered so that no later rescan undoes them.

A message is skipped if its time falls in such a period, or its bytes were written during one. The
bytes cover records with no usable time; the times cover copies made later, as by a fork.
"""

from recalletta import config, times
from recalletta.capture import discovery
from recalletta.config import Config
from recalletta.store import meta, outbox, pause_periods, transcript_offsets
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.privacy.policy import Policy

# The key of the period that pauses the whole past after a rebuild of the store, if there is one.
_PAST_PAUSE = meta.Key[int | None]("doubted", None)
_UNRESTRICTED = Policy()


class MessageFilter:
    """Decides which messages of one transcript may be stored, by the present and all past policies."""

    def __init__(self, store: Store, present: Policy, transcript_name: bytes) -> None:
        """Load the ended periods of restricted capture, with their offsets in the transcript of
        this stable name.

        `present` is the policy now in force.
        """
        self._periods = pause_periods.list_ended(store, transcript_name)
        self.present = present
        self._policies = {present, *(period.policy for period in self._periods)}
        # True if capture was never restricted, which is the usual case.
        self.is_unrestricted = present == _UNRESTRICTED and not self._periods
        self._verdicts: dict[tuple[Policy, str], bool] = {}

    def is_current(self, store: Store, settings: Config) -> bool:
        """Return False if a period has begun or ended since the filter was made, if only by expiring."""
        ended = pause_periods.count_ended(store)
        is_same = (
            policy.load(store, settings) == pause_periods.get_open(store).policy == self.present
        )
        return is_same and ended == len(self._periods)

    def list_folders(self) -> set[str]:
        """Return the entries of the `exclude` and `only` lists of the present and all past policies."""
        return {folder for rules in self._policies for folder in (*rules.exclude, *rules.only)}

    def list_exclusions(self) -> set[str]:
        """Return every entry that is excluded now, or ever was."""
        return {entry for rules in self._policies for entry in rules.exclude}

    def allows_now(self, *folders: str) -> bool:
        """Return whether the present policy allows capture in all these folders."""
        return self._allows(self.present, folders)

    def allowed_when_written(self, at: int | None, end: int, *folders: str) -> bool:
        """Return whether the past policies allowed these folders for a message at time `at` that
        ends at offset `end`.
        """
        return all(self._allows(rules, folders) for rules in self._list_past_policies(at, end))

    def has_skipped_bytes(self, *folders: str) -> bool:
        """Return whether the transcript grew while capture was off in these folders.

        That is known even if the agent has since rewritten the file without those records.
        """
        gaps = (period for period in self._periods if period.offsets[1] > period.offsets[0])
        return not all(self._allows(period.policy, folders) for period in gaps)

    def list_folder_policies(self, at: int | None, end: int) -> list[Policy]:
        """Return the policies with folder lists that apply now, or applied at time `at` or file
        offset `end`.
        """
        return [
            rules for rules in (self.present, *self._list_past_policies(at, end)) if rules.has_lists
        ]

    def _list_past_policies(self, at: int | None, end: int) -> list[Policy]:
        """Return the policies of the ended periods that cover a message's time or its end offset."""
        return [
            period.policy
            for period in self._periods
            if period.offsets[0] < end <= period.offsets[1]
            or (at is not None and period.times[0] <= at < period.times[1])
        ]

    def _allows(self, folder_policy: Policy, folders: tuple[str, ...]) -> bool:
        """Return whether a policy allows all these folders, caching each verdict.

        Raise `UnknownFolderPrivacy` if a folder is refused only because it cannot be examined.
        """
        for folder in folders:
            if (folder_policy, folder) not in self._verdicts:
                is_allowed = folder_policy.allows(folder)
                if not is_allowed and not folder_policy.paused:
                    folder_policy.require_traceable(folder)  # a skipped message is never read again
                self._verdicts[folder_policy, folder] = is_allowed
        return all(self._verdicts[folder_policy, folder] for folder in folders)


def sync_periods(store: Store, settings: Config) -> Policy:
    """Return the present policy. If it has changed, first end the stored open period and begin the
    next.

    Only a policy that restricts capture gets a period. A change also has skipped transcripts judged
    again, and blocks the upload of what is now excluded.
    """
    present = policy.load(store, settings)
    if present == pause_periods.get_open(store).policy:
        return present
    on_disk = list(discovery.find_all_transcripts(store))
    with store.transaction():
        present = policy.load(store, settings)
        period, started_at, before = pause_periods.get_open(store)
        if present == before:
            return present
        at = max(started_at, _estimate_change_time(store, started_at, before, present))
        if period is not None:
            _end_period(store, period, at, on_disk)
        if present != _UNRESTRICTED:
            pause_periods.begin(store, at, present, ((t.stable_name, t.size) for t in on_disk))
        transcript_offsets.mark_skipped_unread(store)
        outbox.apply_folder_lists(store, present)
    return present


def _estimate_change_time(store: Store, since: int, before: Policy, present: Policy) -> int:
    """Return when the policy changed: when the pause expired or the settings were edited, else now.

    The change may have happened long before any process noticed it. An edit counts only after
    `since`, when the policy `before` began.
    """
    now = times.now()
    if before.paused != present.paused:
        return now if present.paused else min(now, int(policy.PAUSED_UNTIL.get(store) or now))
    try:
        edited = config.path().stat().st_mtime_ns // 1_000_000
    except OSError:
        return now
    return min(now, edited) if edited > since else now  # else a link or the home folder changed


def _end_period(store: Store, period: int, at: int, on_disk: list[discovery.Transcript]) -> None:
    """End a period, recording the bytes that each transcript is known to have gained during it."""
    # A file that went on growing after the period has no known boundary, so its records' times
    # decide. If its records have no times, everything that it has gained until now is skipped.
    sizes = [
        (transcript.stable_name, transcript.size)
        for transcript in on_disk
        if transcript.modified // 1_000_000 <= at or not transcript.agent.transcripts.has_times
    ]
    pause_periods.end(store, period, at, sizes)


def pause_until(store: Store, settings: Config, until: int) -> None:
    """Pause capture until a time, and record the period of the pause. Passing `times.now()` ends a
    pause.
    """
    sync_periods(store, settings)
    policy.PAUSED_UNTIL.set(store, until)
    sync_periods(store, settings)


def pause_the_past(store: Store) -> None:
    """Treat all time until now as a pause, so that old transcripts are not read again.

    This is for a rebuilt store that does not know what was forgotten or paused in that time.
    """
    unpause_the_past(store)
    sizes = ((t.stable_name, t.size) for t in discovery.find_all_transcripts(store))
    _PAST_PAUSE.set(store, pause_periods.add_past_pause(store, times.now(), sizes))


def is_past_paused(store: Store) -> bool:
    """Return whether `pause_the_past` is in force, so that old transcripts are not read."""
    return bool(_PAST_PAUSE.get(store))


def unpause_the_past(store: Store) -> None:
    """Undo `pause_the_past`, if it is in force, and have every transcript read again."""
    if period := _PAST_PAUSE.get(store):
        with store.transaction():
            pause_periods.delete(store, period)
            transcript_offsets.rewind_all(store)
            _PAST_PAUSE.delete(store)
