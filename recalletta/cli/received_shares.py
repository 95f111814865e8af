"""The commands `project accept` and `project leave`."""

from functools import partial
from typing import Annotated

import typer

from recalletta import config
from recalletta.actions import received_shares
from recalletta.cli import invoker, options, output
from recalletta.cli.options import AsJson, Yes
from recalletta.cli.share_format import describe_offer, offers_to_json, share_to_json
from recalletta.errors import RecallettaError, UsageError
from recalletta.protocol import Share
from recalletta.store.database import Store
from recalletta.text import one_line, plural, to_storable


def accept(
    owner: Annotated[
        str | None, typer.Argument(help="The teammate who shares with you. Else all, after asking.")
    ] = None,
    project: Annotated[
        str | None, typer.Option("-r", "--project", help="Only this one: a name, or a share's id.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Let what a teammate shares with you reach your machines and your agents.

    It accepts the waiting offers on the service, and their contents arrive with the next sync. An
    agent may not do this.
    """

    def print_accepted(offer: Share) -> None:
        """Print a line for an accepted offer, unless the output is JSON."""
        if not as_json:
            output.print_line(f"Accepted {describe_offer(offer)}.")

    invoker.require_user("accept a share")
    with Store() as store:
        find_project = partial(options.find_any_project, store, config.load())
        offers = received_shares.list_offers(store, owner, project, find_project)
        if not offers:
            raise RecallettaError(
                "No such share waits for you. Nothing was changed.", fix="recalletta project shares"
            )
        if owner is None:
            for offer in offers:
                output.print_stderr(describe_offer(offer))
            output.confirm(f"Accept {plural(len(offers), 'share')}?", yes)
        accepted = received_shares.accept_offers(store, offers, print_accepted)
    data = {"shares": [share_to_json(share, None) for share in accepted]}
    output.print_result(as_json, data, "It arrives with the next sync (`recalletta sync`).")


def leave(
    owner: Annotated[str, typer.Argument(help="The teammate who shares with you.")],
    project: Annotated[
        str | None, typer.Option("-r", "--project", help="Keep their other shares.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let them share with you again.")] = False,
    as_json: AsJson = False,
) -> None:
    """End or decline a teammate's shares, erase your copies, and refuse new shares from them."""
    if undo and project is not None:
        raise UsageError("--undo is about a teammate, not one project.", fix="leave out -r")
    settings = config.load()
    owner = one_line(to_storable(owner), 100)
    with Store() as store:
        if undo:
            received_shares.allow_offers(store, owner)
            output.print_result(as_json, {"shares": []}, f"{owner} can share with you again.")
            return
        find_project = partial(options.find_any_project, store, settings)
        result = received_shares.leave_shares(
            store, settings, owner, project, find_project, output.show_progress
        )
    for note in result.notes:
        output.print_stderr(note)
    left = [share_to_json(*each) for each in result.left]
    lines = []
    if result.declined:
        lines.append(f"Declined {plural(len(result.declined), 'share')} that waited.")
    for share in left:
        if share["project"]:
            lines.append(f"Left {owner}'s {share['project']}, and erased your copy.")
    lines.append(
        f"{owner} can give you no new share until you run `recalletta project leave {owner} --undo`."
    )
    output.print_result(as_json, {"shares": [*left, *offers_to_json(result.declined)]}, *lines)
