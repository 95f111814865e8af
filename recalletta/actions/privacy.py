"""Keeping sessions out of the store: excluding folders, pausing capture, and saving settings."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from recalletta import config, excluded_folders, times
from recalletta.actions import daemon_control
from recalletta.actions.interaction import RequireUser
from recalletta.capture import pauses
from recalletta.errors import RecallettaError
from recalletta.store.database import Store
from recalletta.store.privacy import policy

_EXCLUDE = "capture.exclude"


class AddedExclusion(NamedTuple):
    """A folder or pattern that is now excluded, and what it covers on disk."""

    folder: str
    has_match: bool
    link_targets: list[str]  # where links in the folder lead; these are excluded too


class RemovedExclusion(NamedTuple):
    """A folder or pattern that is off the list of exclusions."""

    folder: str
    is_still_excluded: bool  # by another entry


def save_setting(
    name: str, change: Callable[[config.Value | None], object], require_user: RequireUser
) -> config.Value:
    """Replace a setting in config.toml by `change(old value)`, wake the daemon and return the
    value.

    The store records the moment, so that a new privacy policy applies from then on. An invalid
    value raises, and so does `require_user` if an agent loosens privacy.
    """
    before = config.value_in_file(name)
    after = config.validate(name, change(before))
    if policy.loosens_privacy(name, before, after):
        require_user(f"make {name} less private")
    with Store() as store:
        with suppress(RecallettaError):  # the file may be broken, and this change may repair it
            pauses.sync_periods(store, config.load())
        saved = config.update(name, change)
        pauses.sync_periods(store, config.load())
    daemon_control.wake()
    return saved


def list_exclusions() -> list[str]:
    """Return the excluded folders and patterns as absolute paths."""
    return [excluded_folders.to_absolute(entry) for entry in config.load().capture_exclude]


def add_exclusion(path: str, require_user: RequireUser) -> AddedExclusion:
    """Add a folder or pattern to `capture.exclude`. Sessions that are already stored stay."""
    config.load()  # raises if the list is broken, which only the user can correct
    folder = excluded_folders.to_absolute(path)
    entry = excluded_folders.to_portable(path)
    save_setting(_EXCLUDE, lambda entries: [*_without_folder(entries, folder), entry], require_user)
    has_match = bool(excluded_folders.first_match(folder))
    return AddedExclusion(folder, has_match, sorted(excluded_folders.link_targets(folder)))


def remove_exclusion(path: str, require_user: RequireUser) -> RemovedExclusion:
    """Remove a folder or pattern from `capture.exclude`, and say if another entry still covers it.

    Raise if it has no entry of its own, or if an agent asks for this.
    """
    folder = excluded_folders.to_absolute(path)
    if folder not in excluded_folders.record_home_and_resolve(config.load().capture_exclude):
        raise RecallettaError(
            f"{folder} is not excluded by an entry of its own. Nothing was changed.",
            fix="recalletta exclude --list",
        )
    save_setting(_EXCLUDE, lambda entries: _without_folder(entries, folder), require_user)
    is_excluded = policy.from_settings(config.load()).excludes(policy.PathForms.from_path(folder))
    return RemovedExclusion(folder, is_excluded)


def _without_folder(entries: config.Value | None, folder: str) -> list[str]:
    """Return the exclusions without the entries that name this folder."""
    assert isinstance(entries, tuple)
    return [
        entry
        for entry in entries
        if folder not in excluded_folders.record_home_and_resolve([entry])
    ]


def pause_capture(until: int | None, require_user: RequireUser) -> None:
    """Pause capture and upload until a time, or with None until unpaused, and wake the daemon.

    Only the user may shorten a pause.
    """
    with Store() as store:
        if until and until < (policy.paused_until(store) or 0):
            require_user("shorten the pause")
        pauses.pause_until(store, config.load(), until or times.MAX_TIME)
    daemon_control.wake()


def unpause_capture(require_user: RequireUser) -> bool:
    """End the pause, which only the user may do, and wake the daemon. Return False if not paused."""
    with Store() as store:
        was_paused = policy.paused_until(store) is not None
        if was_paused:
            require_user("end the pause")
            pauses.pause_until(store, config.load(), times.now())
    daemon_control.wake()
    return was_paused
