"""What becomes of shares and offers when two projects merge."""

from recalletta.model import Project, stable_id
from recalletta.protocol import Scope
from recalletta_service.access import remotes
from recalletta_service.storage import Records, offers, shares
from recalletta_service.storage.offers import Offer
from recalletta_service.storage.shares import Grant

_WIDTHS: list[Scope | None] = [None, "knowledge", "sessions"]


def width(share: Grant | Offer | None) -> int:
    """Orders scopes by how much they cover. No share at all is 0."""
    return _WIDTHS.index(share.scope if share else None)


def follow_merge(records: Records, merged: Project, survivor: str) -> None:
    """Move readers to the survivor. Only clones of one repository keep all their readers.

    A survivor takes the other's remotes, and may first be heard of with them. So its aliases prove
    nothing, but its id does: that derives from the remote that it began with.
    """
    if all(stable_id("project", remote) != survivor for remote in remotes(merged)):
        narrow(records, merged.id, survivor)
    _hand_over_shares(records, merged.id, survivor)
    _hand_over_offers(records, merged.id, survivor)


def narrow(records: Records, one: str, other: str) -> None:
    """Leave each reader only what they were given of both projects, which are about to be mixed.

    Nothing private becomes readable, and nothing arrives that the reader has not accepted.
    """
    granted = [shares.of_project(records, project) for project in (one, other)]
    offered = [offers.of_project(records, project) for project in (one, other)]
    for reader in set[str]().union(*granted, *offered):
        grants = [side.get(reader) for side in granted]
        waiting = [side.get(reader) for side in offered]
        accepted = min(map(width, grants))
        given = min(max(width(g), width(o)) for g, o in zip(grants, waiting, strict=True))
        for grant in filter(None, grants):
            if width(grant) != accepted:
                _replace_share(records, grant, grant.project, _WIDTHS[accepted])
        for offer in filter(None, waiting):
            scope = _WIDTHS[given] if given > accepted else None
            if offer.scope != scope:
                _replace_offer(records, offer, offer.project, scope)


def _hand_over_shares(records: Records, merged: str, survivor: str) -> None:
    kept = shares.of_project(records, survivor)
    for reader, grant in shares.of_project(records, merged).items():
        held = kept.get(reader)
        is_wider = width(grant) > width(held)
        if held and is_wider:
            shares.remove(records, held.id)
        _replace_share(records, grant, survivor, grant.scope if is_wider else None)


def _hand_over_offers(records: Records, merged: str, survivor: str) -> None:
    """Keep each reader's widest offer, unless their share covers it already."""
    granted = shares.of_project(records, survivor)
    moving, kept = (offers.of_project(records, project) for project in (merged, survivor))
    for reader in {*moving, *kept}:
        both = filter(None, (kept.get(reader), moving.get(reader)))
        widest, *others = sorted(both, key=width, reverse=True)
        for other in others:
            offers.remove(records, other.id)
        if width(widest) <= width(granted.get(reader)):
            offers.remove(records, widest.id)
        elif widest.project != survivor:
            _replace_offer(records, widest, survivor, widest.scope)


def _replace_share(records: Records, grant: Grant, project: str, scope: Scope | None) -> None:
    shares.remove(records, grant.id)
    if scope:
        shares.add(records, grant.reader, project, scope, grant.remotes)


def _replace_offer(records: Records, offer: Offer, project: str, scope: Scope | None) -> None:
    offers.remove(records, offer.id)
    if scope:
        new = offers.add(records, offer.reader, project, scope)
        offers.set_declined(records, new.id, offer.declined)
