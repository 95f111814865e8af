"""The commands `exclude`, `pause` and `unpause`."""

from typing import Annotated

import typer

from recalletta import times
from recalletta.actions import privacy
from recalletta.cli import invoker, output
from recalletta.cli.options import AsJson
from recalletta.errors import UsageError

app = typer.Typer()


@app.command()
def exclude(
    path: Annotated[
        str | None, typer.Argument(help="A folder, with all below it, or a pattern: '~/work/*'.")
    ] = None,
    show: Annotated[bool, typer.Option("--list", help="List the excluded folders.")] = False,
    remove: Annotated[str | None, typer.Option(metavar="PATH", help="Capture there again.")] = None,
    as_json: AsJson = False,
) -> None:
    """Never capture or upload sessions in a folder.

    What is already stored stays. The options list the exclusions, or remove one, which an agent may
    not do.
    """
    if [path is not None, show, remove is not None].count(True) != 1 or "" in (path, remove):
        raise UsageError("Give a folder, --list or --remove PATH.")
    summary = None
    if path:
        summary = _add_exclusion(path)
    elif remove:
        summary = _remove_exclusion(remove)
    excluded = privacy.list_exclusions()
    lines = [summary] if summary else excluded
    output.print_result(as_json, excluded, *lines)


def _add_exclusion(path: str) -> str:
    """Exclude a folder, print remarks on what that covers, and return the closing sentence."""
    folder, has_match, link_targets = privacy.add_exclusion(path, invoker.require_user)
    if not has_match:
        output.print_stderr(
            f"Nothing matches {folder} yet. Whatever comes to match it is excluded."
        )
    for target in link_targets:
        output.print_stderr(f"A link in it leads to {target}, which is excluded too.")
    return (
        f"{folder} is excluded. What is already stored stays, until `recalletta forget` erases it."
    )


def _remove_exclusion(path: str) -> str:
    """Remove a folder's exclusion, and return a sentence on whether the folder is captured again."""
    folder, is_still_excluded = privacy.remove_exclusion(path, invoker.require_user)
    if is_still_excluded:
        return f"{folder} is off the list, but another entry still excludes it."
    return f"{folder} is captured again from now on."


@app.command()
def pause(
    length: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Such as 30m or 2h.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Stop capturing and uploading. What is said meanwhile is never picked up.

    Agents get no context or tools either. It covers all projects, and without --for it lasts until
    `unpause`.
    """
    until = None if length is None else times.now() + times.parse_duration(length)
    privacy.pause_capture(until, invoker.require_user)
    end = f"{times.to_local(until):%Y-%m-%d %H:%M:%S}" if until else "you run `recalletta unpause`"
    output.print_result(
        as_json,
        {"paused": True, "paused_until": until and times.to_iso(until)},
        f"Paused until {end}.",
    )


@app.command()
def unpause(as_json: AsJson = False) -> None:
    """End the pause, and capture again. An agent may not do this."""
    was_paused = privacy.unpause_capture(invoker.require_user)
    summary = "Capturing again." if was_paused else "Capture was not paused."
    output.print_result(as_json, {"paused": False, "paused_until": None}, summary)
