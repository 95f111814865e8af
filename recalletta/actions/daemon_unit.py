"""The daemon under systemd or launchd: installing and removing its unit, and its state."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from recalletta import paths
from recalletta.actions import daemon_control
from recalletta.errors import RecallettaError
from recalletta.install import autostart, manifest
from recalletta.install.autostart import Unit
from recalletta.install.edits import Edits
from recalletta.model import Json


def get_state() -> Json:
    """Return whether the daemon runs and answers, with its pid, version, unit file and log file."""
    pid = daemon_control.get_pid()
    unit = autostart.get_installed_unit()
    health = daemon_control.fetch_health() if pid else None
    return {
        "running": pid is not None,
        "pid": pid,
        "reachable": health is not None,
        "version": health and health["version"],
        "unit": unit and str(unit.path),
        "log": os.path.join(paths.data_dir(), daemon_control.LOG_FILE),
    }


def stop_daemon(warn: Callable[[str], None]) -> None:
    """Stop the daemon, through its systemd or launchd unit first if it has one.

    The unit stays installed. An error from the service manager goes to `warn`.
    """
    if unit := autostart.get_installed_unit():
        with _warn_on_error(warn):
            unit.stop()
    daemon_control.stop()  # a hook may have started a daemon outside the unit


def install_unit(warn: Callable[[str], None]) -> None:
    """Write and enable the unit that starts the daemon at login, and restart the daemon under it.

    Raise if there is no systemd or launchd, or the unit cannot be enabled. A new unit's file is
    then removed again.
    """
    if not (unit := autostart.get_unit()):
        raise RecallettaError(
            "A unit needs systemd or launchd. Nothing was changed.", fix="recalletta daemon start"
        )
    was_installed = unit.is_installed
    _set_unit_file(unit, present=True)
    try:
        unit.enable()
    except RecallettaError as error:
        if was_installed:
            raise
        _set_unit_file(unit, present=False)
        raise RecallettaError(f"{error} No unit was installed.", fix=error.fix) from None
    stop_daemon(warn)
    daemon_control.ensure_running(stay=True)


def remove_unit(warn: Callable[[str], None]) -> bool:
    """Disable the daemon's unit and delete its file. Return False if no unit was installed.

    An error from the service manager goes to `warn`, and the file is deleted all the same.
    """
    if unit := autostart.get_installed_unit():
        with _warn_on_error(warn):
            unit.disable()
        _set_unit_file(unit, present=False)
    return unit is not None


def _set_unit_file(unit: Unit, *, present: bool) -> None:
    """Write the unit's file or delete it, and record that in the install manifest."""
    with manifest.setup_lock():
        edits = Edits()
        if present:
            edits.add(unit.render_file())
        else:
            edits.remove(unit.render_file())
        for change in edits.list_changes():
            edits.write(change)
        edits.clean_up([unit.path] if present else [])


@contextmanager
def _warn_on_error(warn: Callable[[str], None]) -> Iterator[None]:
    """Suppress a RecallettaError in the block, and pass its message to `warn`.

    A service manager that cannot be reached, as over SSH, must not keep the daemon from stopping.
    """
    try:
        yield
    except RecallettaError as error:
        warn(str(error))
