"""`project share`, `accept`, `unshare`, `leave` and `shares`, and what other commands say of them."""

import shlex
from contextlib import suppress
from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.cli import invoker, options, output
from recalletta.cli.options import AsJson, ProjectName, Yes
from recalletta.config import Config
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import SHORT_ID, Json, Project
from recalletta.protocol import Scope, Share
from recalletta.store import outbox, projects, sessions, sharing
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.store.projects import merges
from recalletta.text import one_line, plural, storable

_COVERS = {"knowledge": "rules and entries", "sessions": "rules, entries and sessions"}

Users = Annotated[list[str], typer.Argument(metavar="USER...", help="Their names on the service.")]


def share(
    users: Users,
    project: ProjectName = None,
    with_sessions: Annotated[
        bool, typer.Option("--sessions", help="Its sessions too, with all tool output.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Let teammates read a project's active rules and its entries, once they accept."""
    from recalletta.sync import shares as service

    invoker.require_user("share a project")
    config = settings.load()
    scope: Scope = "sessions" if with_sessions else "knowledge"
    with Store() as store:
        chosen = options.taken_project(store, config, project)
        if chosen.local_only:
            raise RecallettaError(
                f"{chosen.name} is local-only, so it is never uploaded. Nothing was shared.",
                fix=f"recalletta project set {chosen.name} --no-local-only",
            )
        before = service.of_project(store, service.ask(store).given, chosen)
        _upload(store, chosen)
        granted: list[Share] = []
        for user in _distinct(users):
            try:
                granted.append(service.grant(store, chosen, user, scope))
            except RecallettaError as error:
                raise RecallettaError(
                    f"{error} {chosen.name} was newly shared with {_readers(granted) or 'nobody'}.",
                    fix="uploads are paused, so run `recalletta unpause` and share it again"
                    if policy.paused_until(store) is not None
                    else "`recalletta project shares` lists what is shared",
                ) from None
        readable = _readable(store, chosen, scope)
        shown = [_json(each, chosen) for each in granted]
    counts = [plural(readable["rules"], "active rule"), _entries(readable["entries"])]
    counts += [f"{plural(readable['sessions'], 'session')} in full"] * with_sessions
    lines = [
        f"{_readers(granted)} can read this of {chosen.name}, and whatever is added later:",
        "  its name and remotes",
        *(f"  {count}" for count in counts),
        f"Not shared: {'sessions, ' * (not with_sessions)}candidates, the quotes behind rules, "
        "global rules and entries, pins and messages.",
    ]
    if waiting := [each for each in granted if not each.accepted]:
        lines.append(
            f"First {_readers(waiting)} must run "
            f"`recalletta project accept {shlex.quote(waiting[0].owner)}`."
        )
    names = {each.user for each in granted}
    if narrowed := [s for s in before if s.user in names and s.scope == "sessions" != scope]:
        lines.append(f"{_readers(narrowed)} can no longer read its sessions.")
    output.result(as_json, {"shares": shown, "readable": readable}, *lines)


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
    """Let what a teammate shares with you reach your machines and your agents."""
    from recalletta.actions import daemon_control
    from recalletta.sync import shares as service

    invoker.require_user("accept a share")
    with Store() as store:
        offers = _offers(store, settings.load(), owner, project)
        if not offers:
            raise RecallettaError(
                "No such share waits for you. Nothing was changed.", fix="recalletta project shares"
            )
        if owner is None:
            for offer in offers:
                output.note(_describe(offer))
            output.confirm(f"Accept {plural(len(offers), 'share')}?", yes)
        shown = []
        for offer in offers:
            shown.append(_json(offer, None) | {"accepted": service.accept(store, offer).accepted})
            if not as_json:
                output.say(f"Accepted {_describe(offer)}.")
        service.ask(store)  # for the count that `status` shows
    daemon_control.wake()
    output.result(as_json, {"shares": shown}, "It arrives with the next sync (`recalletta sync`).")


def _offers(store: Store, config: Config, owner: str | None, spelling: str | None) -> list[Share]:
    """The shares that wait for the user: all, or those of one owner or one project."""
    from recalletta.sync import shares as service

    received = service.ask(store).received
    offers = [each for each in received if not each.accepted and owner in (None, each.owner)]
    if spelling is None:
        return offers
    remotes: set[str] = set()
    with suppress(RecallettaError):  # the user need not have the project
        remotes.update(projects.remotes(options.any_project(store, config, spelling)))

    def is_named(offer: Share) -> bool:
        names = (f"/{name}".casefold() for name in (f"{offer.owner}/{offer.name}", *offer.remotes))
        return (
            any(name.endswith(f"/{spelling}".casefold()) for name in names)
            or not remotes.isdisjoint(offer.remotes)
            or (len(spelling) >= SHORT_ID and offer.id.startswith(spelling))
        )

    return [offer for offer in offers if is_named(offer)]


def _describe(offer: Share) -> str:
    """An offer with its remotes, since they decide which of the user's projects it joins."""
    remotes = f" ({one_line(', '.join(offer.remotes), 500)})" if offer.remotes else ""
    name = one_line(offer.name, 100) or "project"
    return f"{offer.owner}'s {name}{remotes}: {_COVERS[offer.scope]}"


def unshare(users: Users, project: ProjectName = None, as_json: AsJson = False) -> None:
    """Stop teammates from reading a project. Their copies are erased when they next sync."""
    from recalletta.sync import shares as service

    with Store() as store:
        chosen = options.any_project(store, settings.load(), project or options.cwd())
        given = service.ask(store).given
        shares, names = service.of_project(store, given, chosen), _distinct(users)
        if strangers := [name for name in names if name not in {s.user for s in shares}]:
            raise RecallettaError(
                f"{chosen.name} is not shared with {one_line(', '.join(strangers), 200)}. "
                "Nothing was changed.",
                fix="recalletta project shares",
            )
        for each in (ended := [s for s in shares if s.user in names]):
            service.end(store, each)
    output.result(
        as_json,
        {"shares": [_json(each, chosen) for each in ended]},
        f"{_readers(ended)} can no longer read {chosen.name}.",
        "Their copies are erased when they next sync. Rules that they have confirmed or rejected "
        "stay theirs.",
    )


def leave(
    owner: Annotated[str, typer.Argument(help="The teammate who shares with you.")],
    project: Annotated[
        str | None, typer.Option("-r", "--project", help="Keep their other shares.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Let them share with you again.")] = False,
    as_json: AsJson = False,
) -> None:
    """End or decline a teammate's shares, erase your copies, and refuse new shares from them."""
    from recalletta.actions import forget
    from recalletta.sync import shares as service

    if undo and project is not None:
        raise UsageError("--undo is about a teammate, not one project.", fix="leave out -r")
    config, owner = settings.load(), one_line(storable(owner), 100)
    with Store() as store:
        offers = [] if undo else _offers(store, config, owner, project)
        only = None if project is None else _left_project(store, config, owner, project, offers)
        service.refuse(store, owner, not undo)  # first, so that none comes meanwhile
        if undo:
            return output.result(as_json, {"shares": []}, f"{owner} can share with you again.")
        for offer in offers:
            service.end(store, offer)
        service.ask(store)  # for the count that `status` shows
        shown = _end_shares(store, owner, only) if only or project is None else []
        with output.progress("Erasing") as progress:
            outcome = forget.finish(store, config, progress)
    for note in outcome.notes:
        output.note(note)
    names = (each["project"] for each in shown if each["project"])
    declined = [f"Declined {plural(len(offers), 'share')} that waited."] if offers else []
    return output.result(
        as_json,
        {"shares": [*shown, *_offers_json(offers)]},
        *declined,
        *(f"Left {owner}'s {name}, and erased your copy." for name in names),
        f"{owner} can give you no new share until you run `recalletta project leave {owner} --undo`.",
    )


def _left_project(
    store: Store, config: Config, owner: str, spelling: str, offers: list[Share]
) -> Project | None:
    """The project that `leave -r` names. None if it names only shares that wait."""
    try:
        project = options.any_project(store, config, spelling)
    except RecallettaError:
        if offers:
            return None
        raise
    if not (offers or _held(store, owner, project)):
        raise RecallettaError(
            f"{owner} does not share {project.name} with you. Nothing was changed.",
            fix="recalletta project shares",
        )
    return project


def _end_shares(store: Store, owner: str, only: Project | None) -> list[Json]:
    """End an owner's accepted shares, or those of one project, and remove their copies."""
    from recalletta.sync import shares as service

    left, homes = _received(store, owner), sharing.homes(store, owner)
    if only and any(each.id not in homes for each in left):
        _pull(store)  # a share that was changed has a new id, and no project here yet
        homes = sharing.homes(store, owner)
    left = [each for each in left if not only or homes.get(each.id) == only.id]
    shown = [_json(each, projects.get(store, homes.get(each.id, ""))) for each in left]
    for each in left:
        service.end(store, each)
    for held in _held(store, owner, only):  # also those that have ended since the last sync
        sharing.purge(store, held)
    return shown


def _received(store: Store, owner: str) -> list[Share]:
    from recalletta.sync import shares as service

    return [each for each in service.ask(store).received if each.accepted and each.owner == owner]


def _held(store: Store, owner: str, only: Project | None) -> list[str]:
    homes = sharing.homes(store, owner)
    return [each for each, home in homes.items() if not only or home == only.id]


def _pull(store: Store) -> None:
    from recalletta.sync import puller

    with output.progress("Downloading"):
        if error := puller.pull(store).error:
            raise RecallettaError(f"{error} No share was left.", fix="run this again")


def shares(as_json: AsJson = False) -> None:
    """List what you share with teammates, and what they share with you."""
    from recalletta.sync import shares as service

    with Store() as store:
        found, homes = service.ask(store), sharing.homes(store)
        given = [
            _json(s, projects.get(store, merges.survivor(store, s.project))) for s in found.given
        ]
        accepted = [each for each in found.received if each.accepted]
        received = [_json(s, projects.get(store, homes.get(s.id, ""))) for s in accepted]
    offers = [each for each in found.received if not each.accepted]
    if as_json:
        waiting = _offers_json(offers)
        output.as_json(
            {"given": given, "received": received, "waiting": waiting, "refused": found.refused}
        )
        return
    rows = [
        (each["project"] or "(not synced yet)", f"{way} {each[who]}", _covers(each))
        for way, who, listed in (("to", "user", given), ("from", "owner", received))
        for each in listed
    ]
    output.table(rows, ("bold", "", "dim"))
    if offers:
        count = plural(len(offers), "share")
        output.say(f"Waiting for `recalletta project accept`: {count}")
        for offer in [] if invoker.agent() else offers:
            output.say(f"  {offer.id[:SHORT_ID]}  {_describe(offer)}")
    elif not rows:
        output.note("Nothing is shared. `recalletta project share USER` shares this project.")
    if found.refused:
        names = ", ".join(found.refused)
        output.note(f"You refuse new shares from {names}: see `recalletta project leave --help`.")


def _covers(shown: Json) -> str:
    covers = _COVERS[shown["scope"]]
    return covers if shown["accepted"] else f"{covers} (not accepted yet)"


def _offers_json(offers: list[Share]) -> list[Json]:
    """Nothing for an agent: any user of the service can choose the words in an offer."""
    return [] if invoker.agent() else [_json(offer, None) for offer in offers]


def tell(store: Store, chosen: list[Project], consequence: str) -> bool:
    """Say who reads these projects, and what follows from that. False if nobody does."""
    if not outbox.is_open(store):
        return False
    from recalletta.sync import shares as service

    try:
        given = service.ask(store).given
    except RecallettaError:
        output.note("The service cannot be asked, so a share made elsewhere may be missed.")
        given = service.last_known(store)
    said = [
        f"{project.name} is shared with "
        f"{', '.join(f'{s.user} ({_COVERS[s.scope]})' for s in found)}."
        for project in chosen
        if (found := service.of_project(store, given, project))
    ]
    if said:
        output.note(" ".join([*said, consequence]))
    return bool(said)


def warn(store: Store, project: Project, consequence: str, yes: bool) -> None:
    """Return only if the project is not shared, or the user accepts what follows from that."""
    if tell(store, [project], consequence):
        output.confirm("Go on?", yes)


def _upload(store: Store, project: Project) -> None:
    from recalletta.sync import uploader

    with store.transaction():  # by its name alone, if nothing is in it yet
        store.run("UPDATE projects SET is_synced = 1 WHERE id = ?", project.id)
        outbox.add_project(store, project.id, merged_too=True)
    with output.progress("Uploading"):
        report = uploader.push(store)
    if report.error:
        raise RecallettaError(f"{report.error} Nothing was shared.", fix="recalletta sync")
    if any(outbox.counts(store).values()):
        output.note("Some changes are not uploaded yet: see `recalletta queue list`.")


def _readable(store: Store, project: Project, scope: Scope) -> dict[str, int]:
    rules = "SELECT count(*) FROM rules WHERE project = ? AND status = 'active' AND author IS NULL"
    entries = "SELECT count(*) FROM entries WHERE project = ? AND owner IS NULL"
    own = sessions.Scope(project.id, own=True)
    return {
        "rules": store.value(rules, project.id),
        "entries": store.value(entries, project.id),
        "sessions": sessions.count(store, own) if scope == "sessions" else 0,
    }


def _entries(count: int) -> str:
    return f"{plural(count, 'entry', 'entries')}, with every earlier version"


def _distinct(users: list[str]) -> list[str]:
    return list(dict.fromkeys(map(storable, users)))


def _readers(shares: list[Share]) -> str:
    return ", ".join(dict.fromkeys(each.user for each in shares))


def _json(each: Share, project: Project | None) -> Json:
    return {
        "id": each.id,
        "owner": each.owner,
        "user": each.user,
        "project": project.name if project else one_line(each.name, 100) or None,
        "project_id": project and project.id,
        "scope": each.scope,
        "accepted": each.accepted,
        "remotes": projects.remotes(project) if project else each.remotes,
    }
