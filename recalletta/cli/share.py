"""The commands `project share`, `project unshare` and `project shares`."""

import shlex
from typing import Annotated

import typer

from recalletta import config
from recalletta.actions.shares import (
    SCOPE_DESCRIPTIONS,
    format_readers,
    list_shares,
    share_project,
    unshare_project,
)
from recalletta.cli import invoker, options, output
from recalletta.cli.interaction import use_terminal
from recalletta.cli.options import AsJson, ProjectName
from recalletta.cli.share_format import describe_offer, offers_to_json, share_to_json
from recalletta.model import SHORT_ID_LENGTH, Json
from recalletta.protocol import ShareScope
from recalletta.store.database import Store
from recalletta.text import plural

Users = Annotated[list[str], typer.Argument(metavar="USER...", help="Their names on the service.")]


def share(
    users: Users,
    project: ProjectName = None,
    with_sessions: Annotated[
        bool, typer.Option("--sessions", help="Its sessions too, with all tool output.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Let teammates read a project's active rules and its entries, once they accept.

    It uploads and shares this project, unless -r names another. An agent may not do this.
    """
    invoker.require_user("share a project")
    settings = config.load()
    scope: ShareScope = "sessions" if with_sessions else "knowledge"
    with Store() as store:
        chosen = options.find_or_register_project(store, settings, project)
        result = share_project(store, chosen, users, scope, use_terminal())
    readers = format_readers(result.granted)
    readable = result.readable
    lines = [
        f"{readers} can read this of {chosen.name}, and whatever is added later:",
        "  its name and remotes",
        f"  {plural(readable['rules'], 'active rule')}",
        f"  {plural(readable['entries'], 'entry', 'entries')}, with every earlier version",
    ]
    unshared = "candidates, the quotes behind rules, global rules and entries, pins and messages"
    if with_sessions:
        lines.append(f"  {plural(readable['sessions'], 'session')} in full")
        lines.append(f"Not shared: {unshared}.")
    else:
        lines.append(f"Not shared: sessions, {unshared}.")
    if waiting := [each for each in result.granted if not each.accepted]:
        lines.append(
            f"First {format_readers(waiting)} must run "
            f"`recalletta project accept {shlex.quote(waiting[0].owner)}`."
        )
    if result.narrowed:
        lines.append(f"{format_readers(result.narrowed)} can no longer read its sessions.")
    granted = [share_to_json(each, chosen) for each in result.granted]
    output.print_result(as_json, {"shares": granted, "readable": readable}, *lines)


def unshare(users: Users, project: ProjectName = None, as_json: AsJson = False) -> None:
    """Stop teammates from reading this project, or the one that -r names.

    Their copies are erased when they next sync.
    """
    with Store() as store:
        chosen = options.find_any_project(store, config.load(), project or options.get_cwd())
        revoked = unshare_project(store, chosen, users)
    output.print_result(
        as_json,
        {"shares": [share_to_json(each, chosen) for each in revoked]},
        f"{format_readers(revoked)} can no longer read {chosen.name}.",
        "Their copies are erased when they next sync. Rules that they have confirmed or rejected "
        "stay theirs.",
    )


def shares(as_json: AsJson = False) -> None:
    """List what you share with teammates, and what they share with you."""
    with Store() as store:
        listing = list_shares(store)
        hidden = options.list_hidden_projects(store, config.load())
    given, received = (
        [share_to_json(*each) for each in found if not (each.project and each.project.id in hidden)]
        for found in (listing.given, listing.received)
    )
    if as_json:
        waiting = offers_to_json(listing.offers)
        output.print_json(
            {"given": given, "received": received, "waiting": waiting, "refused": listing.refused}
        )
        return
    rows = [_format_row(each, f"to {each['user']}") for each in given]
    rows += [_format_row(each, f"from {each['owner']}") for each in received]
    output.print_table(rows, ("bold", "", "dim"))
    if listing.offers:
        count = plural(len(listing.offers), "share")
        output.print_line(f"Waiting for `recalletta project accept`: {count}")
        if not invoker.detect_agent():
            for offer in listing.offers:
                output.print_line(f"  {offer.id[:SHORT_ID_LENGTH]}  {describe_offer(offer)}")
    elif not rows:
        output.print_stderr(
            "Nothing is shared. `recalletta project share USER` shares this project."
        )
    if listing.refused:
        names = ", ".join(listing.refused)
        output.print_stderr(
            f"You refuse new shares from {names}: see `recalletta project leave --help`."
        )


def _format_row(data: Json, direction: str) -> tuple[str, str, str]:
    """Return a share's row in the table: its project, to or from whom, and what it covers."""
    covers = SCOPE_DESCRIPTIONS[data["scope"]]
    if not data["accepted"]:
        covers += " (not accepted yet)"
    return data["project"] or "(not synced yet)", direction, covers
