"""Sharing the user's projects with teammates: granting, revoking and listing shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from recalletta.actions.interaction import Interaction
from recalletta.errors import RecallettaError
from recalletta.model import Project
from recalletta.protocol import Share, ShareScope
from recalletta.store import (
    merged_projects,
    outbox,
    project_counts,
    projects,
    rules,
    sessions,
    sharing,
    sync_state,
)
from recalletta.store.database import Store
from recalletta.store.privacy import policy
from recalletta.sync import shares
from recalletta.text import one_line, to_storable

SCOPE_DESCRIPTIONS = {"knowledge": "rules and entries", "sessions": "rules, entries and sessions"}


class ProjectShare(NamedTuple):
    """A share, and the project that it covers on this machine, or None if that is not here."""

    share: Share
    project: Project | None


@dataclass
class ShareResult:
    """The shares that were just granted, and what their readers can read."""

    granted: list[Share]
    narrowed: list[Share]  # earlier shares whose readers have lost the sessions
    readable: dict[str, int]  # the numbers of `rules`, `entries` and `sessions`


@dataclass
class ShareListing:
    """All of the user's shares, in both directions."""

    given: list[ProjectShare]
    received: list[ProjectShare]  # and accepted
    offers: list[Share]  # received, and not accepted yet
    refused: list[str]  # the teammates whose offers the user refuses


def share_project(
    store: Store, project: Project, teammates: list[str], scope: ShareScope, user: Interaction
) -> ShareResult:
    """Upload the outbox with this project in it, then offer the project to these teammates.

    `scope` says whether its sessions are shared too, and replaces that of an earlier share. Raise
    if the project is local-only, or the upload or an offer fails. Offers made before a failure
    stay.
    """
    if project.local_only:
        raise RecallettaError(
            f"{project.name} is local-only, so it is never uploaded. Nothing was shared.",
            fix=f"recalletta project set {project.name} --no-local-only",
        )
    earlier = shares.filter_by_project(store, shares.fetch_shares(store).given, project)
    _upload_project(store, project, user)
    granted: list[Share] = []
    for teammate in _deduplicate_names(teammates):
        try:
            granted.append(shares.grant(store, project, teammate, scope))
        except RecallettaError as error:
            fix = "`recalletta project shares` lists what is shared"
            if policy.paused_until(store) is not None:
                fix = "uploads are paused, so run `recalletta unpause` and share it again"
            readers = format_readers(granted) or "nobody"
            message = f"{error} {project.name} was newly shared with {readers}."
            raise RecallettaError(message, fix=fix) from None
    narrowed = []
    if scope != "sessions":
        names = {share.user for share in granted}
        narrowed = [share for share in earlier if share.user in names and share.scope == "sessions"]
    return ShareResult(granted, narrowed, _count_readable(store, project, scope))


def _upload_project(store: Store, project: Project, user: Interaction) -> None:
    """Queue a project and upload the whole outbox, since the service shares only what it has.

    Raise if the upload fails, and tell the user if changes remain in the outbox.
    """
    from recalletta.sync import uploader

    sync_state.queue_project_even_if_empty(store, project.id)
    with user.progress("Uploading"):
        report = uploader.upload(store)
    if report.error:
        raise RecallettaError(f"{report.error} Nothing was shared.", fix="recalletta sync")
    if any(outbox.count_by_state(store).values()):
        user.notify("Some changes are not uploaded yet: see `recalletta queue list`.")


def _count_readable(store: Store, project: Project, scope: ShareScope) -> dict[str, int]:
    """Return how many active rules, entries and sessions a share with this scope exposes."""
    own_sessions = sessions.Scope(project.id, own_only=True)
    return {
        "rules": rules.count_own_active(store, project.id),
        "entries": project_counts.count_own_entries(store, project.id),
        "sessions": sessions.count(store, own_sessions) if scope == "sessions" else 0,
    }


def unshare_project(store: Store, project: Project, teammates: list[str]) -> list[Share]:
    """Revoke these teammates' shares of a project, and return the revoked shares.

    Raise, and revoke nothing, if the project is not shared with one of the teammates.
    """
    given = shares.filter_by_project(store, shares.fetch_shares(store).given, project)
    names = _deduplicate_names(teammates)
    readers = {share.user for share in given}
    if unknown := [name for name in names if name not in readers]:
        raise RecallettaError(
            f"{project.name} is not shared with {one_line(', '.join(unknown), 200)}. "
            "Nothing was changed.",
            fix="recalletta project shares",
        )
    revoked = [share for share in given if share.user in names]
    for share in revoked:
        shares.delete(store, share)
    return revoked


def list_shares(store: Store) -> ShareListing:
    """Fetch the user's shares from the service, each with its project on this machine."""
    listed = shares.fetch_shares(store)
    project_ids = sharing.projects_by_share(store)
    return ShareListing(
        given=[
            ProjectShare(
                share, projects.get(store, merged_projects.survivor_id(store, share.project))
            )
            for share in listed.given
        ],
        received=[
            ProjectShare(share, projects.get(store, project_ids.get(share.id, "")))
            for share in listed.received
            if share.accepted
        ],
        offers=[share for share in listed.received if not share.accepted],
        refused=listed.refused,
    )


def warn_if_shared(
    store: Store, affected: list[Project], consequence: str, notify: Callable[[str], None]
) -> bool:
    """If any of these projects is shared, `notify` who reads it and `consequence`, and return True.

    The service is asked, and if it cannot be reached, the cached list of shares is used with a
    warning. Without a login, return False.
    """
    if not outbox.is_logged_in(store):
        return False
    try:
        given = shares.fetch_shares(store).given
    except RecallettaError:
        notify("The service cannot be asked, so a share made elsewhere may be missed.")
        given = shares.get_cached_given(store)
    sentences = []
    for project in affected:
        if found := shares.filter_by_project(store, given, project):
            readers = (f"{share.user} ({SCOPE_DESCRIPTIONS[share.scope]})" for share in found)
            sentences.append(f"{project.name} is shared with {', '.join(readers)}.")
    if sentences:
        notify(" ".join([*sentences, consequence]))
    return bool(sentences)


def format_readers(given: list[Share]) -> str:
    """Return the names of the teammates who read these shares, each once, joined by commas."""
    return ", ".join(dict.fromkeys(share.user for share in given))


def _deduplicate_names(names: list[str]) -> list[str]:
    """Return each name once, in order, without characters that cannot be stored or sent."""
    return list(dict.fromkeys(map(to_storable, names)))
