"""Keeping things out: `exclude`, `pause` and `unpause`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from recalletta import config, files, times
from recalletta.capture import periods
from recalletta.cli import output
from recalletta.cli.options import AsJson
from recalletta.errors import RecallettaError, UsageError
from recalletta.operations import control
from recalletta.store import policy
from recalletta.store.database import Store
from recalletta.text import storable

app = typer.Typer()


def save_setting(name: str, value: object) -> config.Value:
    """Change a setting, marking this moment as the one where a new policy begins."""
    items = value if isinstance(value, list) else [value]
    if any(str(item) != storable(str(item)) for item in items):
        raise UsageError(f"{name} can hold only UTF-8 text. Nothing was changed.")
    with Store() as store:
        with suppress(RecallettaError):  # this may be the change that mends the file
            periods.reconcile(store, config.load())
        saved = config.save(name, value)
        periods.reconcile(store, config.load())
    control.wake()
    return saved


@app.command()
def exclude(
    path: Annotated[Path | None, typer.Argument(help="A folder, with all below it.")] = None,
    show: Annotated[bool, typer.Option("--list", help="List the excluded folders.")] = False,
    remove: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Capture there again.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Never capture or upload sessions in a folder."""
    if (path is not None) + show + (remove is not None) != 1:
        raise UsageError("Give a folder, --list or --remove PATH.")
    listed = list(config.load().capture_exclude)
    if (named := path or remove) is None:
        return output.result(as_json, listed, *listed)
    folder = files.canonical(named)
    others = [entry for entry in listed if files.canonical(entry) != folder]
    if remove and others == listed:
        raise RecallettaError(f"{folder} is not excluded.", fix="recalletta exclude --list")
    if path and not Path(folder).is_dir():
        output.note(f"There is no folder {folder} at present.")
    listed = others if remove else [*others, folder]
    save_setting("capture.exclude", listed)
    said = (
        f"{folder} is captured again from now on."
        if remove
        else f"{folder} is excluded. What is already stored stays, until `recalletta forget` erases it."
    )
    return output.result(as_json, listed, said)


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
        periods.pause(store, config.load(), until or times.LATEST)
    control.wake()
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
            periods.pause(store, config.load(), times.now())
    control.wake()
    said = "Capturing again." if was_paused else "Capture was not paused."
    output.result(as_json, {"paused": False, "paused_until": None}, said)
