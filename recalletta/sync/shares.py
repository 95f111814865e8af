"""The service's calls for listing, granting, accepting and ending shares."""

import msgspec

from recalletta.errors import RecallettaError
from recalletta.model import Json, Project
from recalletta.protocol import OneShare, Share, Shares, ShareScope
from recalletta.store import merged_projects, sharing
from recalletta.store.database import Store
from recalletta.sync import account


def fetch_shares(store: Store) -> Shares:
    """Return the user's shares from the service.

    Also cache the shares that the user gave and the number of offers that wait, for use offline.
    """
    with account.connect(store) as service:
        shares = service.call("GET", "/v1/shares", None, Shares)
    sharing.GIVEN_SHARES.set(store, shares.given)
    sharing.UNACCEPTED_COUNT.set(store, sum(not share.accepted for share in shares.received))
    return shares


def filter_accepted_hits(store: Store, hits: list[Json]) -> list[Json]:
    """Return the search hits without those of teammates whose share the user has not accepted.

    An older service searches those shares too. If any hit is a teammate's, this fetches the shares
    from the service, which refreshes their cache.
    """
    if not any(hit.get("owner") for hit in hits):
        return hits
    owners = {share.owner for share in fetch_shares(store).received if share.accepted}
    return [hit for hit in hits if not hit.get("owner") or hit["owner"] in owners]


def filter_by_project(store: Store, given: list[Share], project: Project) -> list[Share]:
    """Return the shares of this project, including those of projects since merged into it."""
    return [
        share for share in given if merged_projects.survivor_id(store, share.project) == project.id
    ]


def get_cached_given(store: Store) -> list[Share]:
    """Return the shares that the user gave, as the service last listed them."""
    return msgspec.convert(sharing.GIVEN_SHARES.get(store), list[Share])


def grant(store: Store, project: Project, user: str, scope: ShareScope) -> Share:
    """Offer a project to a teammate on the service, and cache the share that results."""
    request = {"project": project.id, "user": user, "scope": scope}
    with account.connect(store) as service:
        share = service.call("POST", "/v1/shares", request, OneShare).share
    others = [
        s for s in get_cached_given(store) if (s.project, s.user) != (share.project, share.user)
    ]
    sharing.GIVEN_SHARES.set(store, [*others, share])
    return share


def accept(store: Store, offer: Share) -> Share:
    """Accept exactly this offer on the service, and return the accepted share.

    Raise RecallettaError if its owner has changed or revoked it since, or the service is too old.
    """
    from recalletta.sync.service_client import ServiceError  # loads httpx

    try:
        with account.connect(store) as service:
            return service.call("POST", f"/v1/shares/{offer.id}/accept", None, OneShare).share
    except ServiceError as error:
        if error.status != 404:
            raise
    if any(share.id == offer.id for share in fetch_shares(store).received):
        raise RecallettaError(
            "This service is too old to record that you accept a share, so nothing arrives from it.",
            fix="have recalletta-service upgraded, then run this again",
        )
    raise RecallettaError(
        f"{offer.owner} has just changed or revoked that share, so it was not accepted.",
        fix="recalletta project shares",
    )


def set_refused(store: Store, owner: str, is_refused: bool) -> None:
    """Make the service hide this teammate's offers, or show them again. Accepted shares go on."""
    with account.connect(store) as service:
        service.call("POST", "/v1/refusals", {"owner": owner, "refused": is_refused}, object)


def delete(store: Store, share: Share) -> None:
    """Delete a share on the service and in the cache: revoke a given share, or leave a received
    one.

    A share that is already gone is no error.
    """
    from recalletta.sync.service_client import ServiceError  # loads httpx

    try:
        with account.connect(store) as service:
            service.call("DELETE", f"/v1/shares/{share.id}", None, object)
    except ServiceError as error:
        if error.status != 404:  # 404: this is a retry, or the other user ended it first
            raise
    sharing.GIVEN_SHARES.set(
        store, [other for other in get_cached_given(store) if other.id != share.id]
    )
