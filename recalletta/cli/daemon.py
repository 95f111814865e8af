"""`recalletta daemon`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from recalletta import config, paths
from recalletta.actions import daemon_control
from recalletta.cli import output
from recalletta.cli.options import AsJson
from recalletta.errors import RecallettaError
from recalletta.install import autostart, manifest
from recalletta.install.autostart import Unit
from recalletta.install.edits import Edits
from recalletta.model import Json

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Manage the background process.")
app.add_typer(group, name="daemon")


@group.command()
def install(as_json: AsJson = False) -> None:
    """Run it from login on, under systemd or launchd."""
    config.load()  # a fault is better told here than in the manager's log
    install_unit()
    _show(as_json)


@group.command()
def uninstall(as_json: AsJson = False) -> None:
    """Stop it and remove its unit. Hooks still start it when they need it."""
    if remove_unit():
        daemon_control.stop()
    _show(as_json)


@group.command()
def start(as_json: AsJson = False) -> None:
    """Start it, and keep it running when idle."""
    config.load()
    daemon_control.bring_up(stay=True)
    _show(as_json)


@group.command()
def stop(as_json: AsJson = False) -> None:
    """Stop it, until a hook or a command starts it again."""
    bring_down()
    _show(as_json)


@group.command()
def restart(as_json: AsJson = False) -> None:
    """Stop it and start it, which applies its settings."""
    config.load()
    bring_down()
    daemon_control.bring_up(stay=True)
    _show(as_json)


@group.command()
def status(as_json: AsJson = False) -> None:
    """Show whether it runs."""
    _show(as_json)


def state() -> Json:
    pid, managed = daemon_control.pid(), autostart.installed()
    health = daemon_control.health() if pid else None
    return {
        "running": pid is not None,
        "pid": pid,
        "reachable": health is not None,
        "version": health and health["version"],
        "unit": managed and str(managed.path),
        "log": os.path.join(paths.data_dir(), daemon_control.LOG_FILE),
    }


def bring_down() -> None:
    if managed := autostart.installed():
        with _or_note():
            managed.stop()
    daemon_control.stop()  # a hook may have started one outside the unit


def install_unit() -> None:
    if not (managed := autostart.here()):
        raise RecallettaError(
            "A unit needs systemd or launchd. Nothing was changed.", fix="recalletta daemon start"
        )
    was_there = managed.is_installed
    _write(managed, wanted=True)
    try:
        managed.enable()
    except RecallettaError as error:
        if was_there:
            raise
        _write(managed, wanted=False)
        raise RecallettaError(f"{error} No unit was installed.", fix=error.fix) from None
    bring_down()
    daemon_control.bring_up(stay=True)


def remove_unit() -> bool:
    """False if there was none."""
    if managed := autostart.installed():
        with _or_note():
            managed.disable()
        _write(managed, wanted=False)
    return managed is not None


def _write(managed: Unit, *, wanted: bool) -> None:
    with manifest.locked():
        edits = Edits()
        (edits.add if wanted else edits.remove)(managed.file())
        for change in edits.changes():
            edits.write(change)
        edits.tidy([managed.path] if wanted else [])


@contextmanager
def _or_note() -> Iterator[None]:
    """A manager that cannot be reached, as over SSH, must not keep us from stopping."""
    try:
        yield
    except RecallettaError as error:
        output.note(str(error))


def _show(as_json: bool) -> None:
    now = state()
    said = (
        f"The daemon is running (pid {now['pid']})." if now["pid"] else "The daemon is not running."
    )
    if now["pid"] and not now["reachable"] and daemon_control.can_ask():
        said += " It does not answer; `recalletta daemon restart` replaces it."
    starts = (
        f"It starts at login, by {now['unit']}."
        if now["unit"]
        else "It has no unit, and starts on demand."
    )
    output.result(as_json, now, said, starts)
