"""What teammates share with the user: accepting offers, and leaving shares."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from recalletta.actions import daemon_control
from recalletta.actions.interaction import ShowProgress
from recalletta.actions.shares import ProjectShare
from recalletta.config import Config
from recalletta.errors import RecallettaError
from recalletta.model import SHORT_ID_LENGTH, Project
from recalletta.protocol import Share
from recalletta.store import projects, sharing
from recalletta.store.database import Store
from recalletta.sync import shares

# Returns the user's project that has this name, or raises RecallettaError.
FindProject = Callable[[str], Project]


@dataclass
class LeaveResult:
    """The shares that the user left, and the offers that were declined with them."""

    left: list[ProjectShare]
    declined: list[Share]
    notes: list[str]  # on what could not be erased yet


def list_offers(
    store: Store, owner: str | None, name: str | None, find_project: FindProject
) -> list[Share]:
    """Fetch the offers that wait for the user: all, or only those of one owner or with one name.

    `name` is an offer's project name, remote or id, or names the user's own clone of that project.
    """
    received = shares.fetch_shares(store).received
    offers = [share for share in received if not share.accepted and owner in (None, share.owner)]
    if name is None:
        return offers
    remotes: set[str] = set()
    with suppress(RecallettaError):  # the user need not have the project
        remotes.update(projects.list_remotes(find_project(name)))
    return [offer for offer in offers if _matches_offer(offer, name, remotes)]


def _matches_offer(offer: Share, name: str, remotes: set[str]) -> bool:
    """Return whether `name` or `remotes` picks this offer.

    `name` may be the last path parts of its `owner/name` or of a remote, in any case, or a prefix
    of its id. It also matches if it has one of `remotes`.
    """
    paths = (f"/{path}".casefold() for path in (f"{offer.owner}/{offer.name}", *offer.remotes))
    return (
        any(path.endswith(f"/{name}".casefold()) for path in paths)
        or not remotes.isdisjoint(offer.remotes)
        or (len(name) >= SHORT_ID_LENGTH and offer.id.startswith(name))
    )


def accept_offers(
    store: Store, offers: list[Share], on_accepted: Callable[[Share], None]
) -> list[Share]:
    """Accept these offers on the service, wake the daemon to pull them, and return them.

    `on_accepted` is called after each, so that the user hears of it even if a later offer fails.
    """
    accepted = []
    for offer in offers:
        accepted.append(replace(offer, accepted=shares.accept(store, offer).accepted))
        on_accepted(offer)
    shares.fetch_shares(store)  # refreshes the count of offers that `status` shows
    daemon_control.wake()
    return accepted


def leave_shares(
    store: Store,
    config: Config,
    owner: str,
    name: str | None,
    find_project: FindProject,
    progress: ShowProgress,
) -> LeaveResult:
    """End a teammate's shares and offers, erase the local copies, and refuse their new offers.

    With `name`, only the shares and offers of that project end.
    """
    from recalletta.actions import forget

    offers = list_offers(store, owner, name, find_project)
    project = None
    if name is not None:
        project = _find_project_to_leave(store, owner, name, offers, find_project)
    shares.set_refused(store, owner, True)  # first, so that no new offer comes meanwhile
    for offer in offers:
        shares.delete(store, offer)
    shares.fetch_shares(store)  # refreshes the count of offers that `status` shows
    left = []
    if project or name is None:
        left = _end_accepted_shares(store, owner, project, progress)
    with progress("Erasing") as advance:
        outcome = forget.purge_and_upload(store, config, advance)
    return LeaveResult(left, offers, outcome.notes)


def allow_offers(store: Store, owner: str) -> None:
    """Let a teammate offer shares again, after the user has left theirs."""
    shares.set_refused(store, owner, False)


def _find_project_to_leave(
    store: Store, owner: str, name: str, offers: list[Share], find_project: FindProject
) -> Project | None:
    """Return the project with this name, or None if the name matches only offers.

    Raise RecallettaError if the teammate neither shares nor offers such a project.
    """
    try:
        project = find_project(name)
    except RecallettaError:
        if offers:
            return None
        raise
    if not (offers or _list_stored_share_ids(store, owner, project)):
        raise RecallettaError(
            f"{owner} does not share {project.name} with you. Nothing was changed.",
            fix="recalletta project shares",
        )
    return project


def _end_accepted_shares(
    store: Store, owner: str, project: Project | None, progress: ShowProgress
) -> list[ProjectShare]:
    """End an owner's accepted shares on the service, erase their data here, and return them.

    With `project`, only its shares end, which may take a pull first to learn which those are.
    """
    received = shares.fetch_shares(store).received
    accepted = [share for share in received if share.accepted and share.owner == owner]
    project_ids = sharing.projects_by_share(store, owner)
    if project and any(share.id not in project_ids for share in accepted):
        _pull_or_raise(store, progress)  # a changed share has a new id, and no project here yet
        project_ids = sharing.projects_by_share(store, owner)
    ending = [
        ProjectShare(share, projects.get(store, project_ids.get(share.id, "")))
        for share in accepted
        if not project or project_ids.get(share.id) == project.id
    ]
    for share, _ in ending:
        shares.delete(store, share)
    # These include the shares that have ended on the service since the last sync.
    for share_id in _list_stored_share_ids(store, owner, project):
        sharing.purge(store, share_id)
    return ending


def _list_stored_share_ids(store: Store, owner: str, project: Project | None) -> list[str]:
    """Return the ids of an owner's shares that are stored here, in one project or in any."""
    return [
        share_id
        for share_id, project_id in sharing.projects_by_share(store, owner).items()
        if not project or project_id == project.id
    ]


def _pull_or_raise(store: Store, progress: ShowProgress) -> None:
    """Pull the whole feed, and raise RecallettaError if that fails."""
    from recalletta.sync import puller

    with progress("Downloading"):
        if error := puller.pull(store).error:
            raise RecallettaError(f"{error} No share was left.", fix="run this again")
