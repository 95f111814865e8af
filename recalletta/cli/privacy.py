"""Keeping things out: `exclude`, `pause` and `unpause`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from recalletta import config, folder_patterns, times
from recalletta.actions import daemon_control
from recalletta.capture import pauses
from recalletta.cli import invoker, output
from recalletta.cli.options import AsJson
from recalletta.errors import RecallettaError, UsageError
from recalletta.store.database import Store
from recalletta.store.privacy import policy

app = typer.Typer()


def save_setting(name: str, change: Callable[[config.Value | None], object]) -> config.Value:
    """Change a setting, marking this moment as the one where a new policy begins.

    Only the user may make a change that loosens privacy.
    """
    before = config.in_file(name)
    after = config.checked(name, change(before))
    if policy.is_loosened(name, before, after):
        invoker.require_user(f"make {name} less private")
    with Store() as store:
        with suppress(RecallettaError):  # this may be the change that mends the file
            pauses.reconcile(store, config.load())
        saved = config.update(name, change)
        pauses.reconcile(store, config.load())
    daemon_control.wake()
    return saved


@app.command()
def exclude(
    path: Annotated[
        str | None, typer.Argument(help="A folder, with all below it, or a pattern: '~/work/*'.")
    ] = None,
    show: Annotated[bool, typer.Option("--list", help="List the excluded folders.")] = False,
    remove: Annotated[str | None, typer.Option(metavar="PATH", help="Capture there again.")] = None,
    as_json: AsJson = False,
) -> None:
    """Never capture or upload sessions in a folder."""
    if (path is not None) + show + (remove is not None) != 1 or "" in (path, remove):
        raise UsageError("Give a folder, --list or --remove PATH.")
    said = _add_exclusion(path) if path else _remove_exclusion(remove) if remove else None
    listed = [folder_patterns.absolute(entry) for entry in config.load().capture_exclude]
    output.result(as_json, listed, *([said] if said else listed))


def _without(listed: config.Value | None, folder: str) -> list[str]:
    """The exclusions less those that name this folder."""
    assert isinstance(listed, tuple)
    return [entry for entry in listed if folder not in folder_patterns.resolve([entry])]


def _add_exclusion(spelling: str) -> str:
    config.load()  # raises if the list has a fault, which only the user can correct
    folder, entry = folder_patterns.absolute(spelling), folder_patterns.portable(spelling)
    save_setting("capture.exclude", lambda listed: [*_without(listed, folder), entry])
    if not folder_patterns.first_match(folder):
        output.note(f"Nothing matches {folder} yet. Whatever comes to match it is excluded.")
    for target in sorted(folder_patterns.link_targets(folder)):
        output.note(f"A link in it leads to {target}, which is excluded too.")
    return (
        f"{folder} is excluded. What is already stored stays, until `recalletta forget` erases it."
    )


def _remove_exclusion(spelling: str) -> str:
    folder = folder_patterns.absolute(spelling)
    if folder not in folder_patterns.resolve(config.load().capture_exclude):
        raise RecallettaError(
            f"{folder} is not excluded by an entry of its own. Nothing was changed.",
            fix="recalletta exclude --list",
        )
    save_setting("capture.exclude", lambda listed: _without(listed, folder))
    if policy.of_settings(config.load()).excludes(policy.Location.of(folder)):
        return f"{folder} is off the list, but another entry still excludes it."
    return f"{folder} is captured again from now on."


@app.command()
def pause(
    length: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Such as 30m or 2h.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Stop capturing and uploading. What is said meanwhile is never picked up."""
    until = None if length is None else times.now() + times.parse_duration(length)
    with Store() as store:
        if until and until < (policy.paused_until(store) or 0):
            invoker.require_user("shorten the pause")
        pauses.pause(store, config.load(), until or times.LATEST)
    daemon_control.wake()
    end = f"{times.local(until):%Y-%m-%d %H:%M:%S}" if until else "you run `recalletta unpause`"
    output.result(
        as_json,
        {"paused": True, "paused_until": until and times.iso(until)},
        f"Paused until {end}.",
    )


@app.command()
def unpause(as_json: AsJson = False) -> None:
    """Capture again."""
    with Store() as store:
        if was_paused := policy.paused_until(store) is not None:
            invoker.require_user("end the pause")
            pauses.pause(store, config.load(), times.now())
    daemon_control.wake()
    said = "Capturing again." if was_paused else "Capture was not paused."
    output.result(as_json, {"paused": False, "paused_until": None}, said)
