"""`project share`, `unshare`, `leave` and `shares`, and what other commands must say of a share."""

from typing import Annotated

import typer

from recalletta import config as settings
from recalletta.cli import options, output
from recalletta.cli.options import AsJson, ProjectName
from recalletta.errors import RecallettaError, UsageError
from recalletta.model import Json, Project
from recalletta.protocol import Scope, Share
from recalletta.store import merges, outbox, policy, projects, sessions, sharing
from recalletta.store.database import Store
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
    """Let teammates read a project's active rules and its entries."""
    from recalletta.sync import sharing as service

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
        f"{_readers(granted)} can now read this of {chosen.name}, and whatever is added later:",
        "  its name and remotes",
        *(f"  {count}" for count in counts),
        f"Not shared: {'sessions, ' * (not with_sessions)}candidates, the quotes behind rules, "
        "global rules and entries, pins and messages.",
    ]
    names = {each.user for each in granted}
    if narrowed := [s for s in before if s.user in names and s.scope == "sessions" != scope]:
        lines.append(f"{_readers(narrowed)} can no longer read its sessions.")
    output.result(as_json, {"shares": shown, "readable": readable}, *lines)


def unshare(users: Users, project: ProjectName = None, as_json: AsJson = False) -> None:
    """Stop teammates from reading a project. Their copies are erased when they next sync."""
    from recalletta.sync import sharing as service

    with Store() as store:
        chosen = projects.find(store, settings.load(), project or options.cwd())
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
    """End a teammate's shares, erase your copies, and refuse new shares from them."""
    from recalletta.operations import forgetting
    from recalletta.sync import sharing as service

    if undo and project is not None:
        raise UsageError("--undo is about a teammate, not one project.", fix="leave out -r")
    config, owner = settings.load(), one_line(storable(owner), 100)
    with Store() as store:
        only = None if project is None else projects.find(store, config, project)
        if only and not _held(store, owner, only):
            raise RecallettaError(
                f"{owner} does not share {only.name} with you. Nothing was changed.",
                fix="recalletta project shares",
            )
        service.refuse(store, owner, not undo)  # first, so that none comes meanwhile
        if undo:
            return output.result(as_json, {"shares": []}, f"{owner} can share with you again.")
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
        with output.progress("Erasing") as progress:
            outcome = forgetting.finish(store, config, progress)
    for note in outcome.notes:
        output.note(note)
    names = (each["project"] for each in shown if each["project"])
    return output.result(
        as_json,
        {"shares": shown},
        *(f"Left {owner}'s {name}, and erased your copy." for name in names),
        f"{owner} can give you no new share until you run `recalletta project leave {owner} --undo`.",
    )


def _received(store: Store, owner: str) -> list[Share]:
    from recalletta.sync import sharing as service

    return [each for each in service.ask(store).received if each.owner == owner]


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
    from recalletta.sync import sharing as service

    with Store() as store:
        found, homes = service.ask(store), sharing.homes(store)
        given = [
            _json(s, projects.get(store, merges.survivor(store, s.project))) for s in found.given
        ]
        received = [_json(s, projects.get(store, homes.get(s.id, ""))) for s in found.received]
    if as_json:
        output.as_json({"given": given, "received": received, "refused": found.refused})
        return
    rows = [
        (each["project"] or "(not synced yet)", f"{way} {each[who]}", _COVERS[each["scope"]])
        for way, who, listed in (("to", "user", given), ("from", "owner", received))
        for each in listed
    ]
    output.table(rows, ("bold", "", "dim"))
    if not rows:
        output.note("Nothing is shared. `recalletta project share USER` shares this project.")
    if found.refused:
        names = ", ".join(found.refused)
        output.note(f"You refuse new shares from {names}: see `recalletta project leave --help`.")


def tell(store: Store, chosen: list[Project], consequence: str) -> bool:
    """Say who reads these projects, and what follows from that. False if nobody does."""
    if not outbox.is_open(store):
        return False
    from recalletta.sync import sharing as service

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
        "project": project and project.name,
        "project_id": project and project.id,
        "scope": each.scope,
    }
