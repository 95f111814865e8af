"""What happens to shares and offers when two projects merge."""

from recalletta.model import Project, stable_id
from recalletta.protocol import ShareScope
from recalletta_service.storage import Records, offers, shares
from recalletta_service.storage.offers import OfferRow
from recalletta_service.storage.shares import ShareRow
from recalletta_service.sync.share_visibility import get_remotes

_SCOPES_BY_WIDTH: list[ShareScope | None] = [None, "knowledge", "sessions"]


def scope_width(share: ShareRow | OfferRow | None) -> int:
    """Return 0 for no share, 1 for the scope "knowledge" and 2 for "sessions"."""
    return _SCOPES_BY_WIDTH.index(share.scope if share else None)


def move_shares(records: Records, merged: Project, survivor: str) -> None:
    """Move a merged project's shares and offers to the survivor, the project that it merged into.

    First, each reader is narrowed to the scope that they have of both projects, unless the two are
    clones of one repository. A survivor gains the other's remotes, and may first be uploaded with
    them, so its aliases prove nothing. Its id does, as that derives from its first remote.
    """
    if all(stable_id("project", remote) != survivor for remote in get_remotes(merged)):
        narrow_to_common_scope(records, merged.id, survivor)
    _move_accepted_shares(records, merged.id, survivor)
    _move_offers(records, merged.id, survivor)


def narrow_to_common_scope(records: Records, one: str, other: str) -> None:
    """Reduce each reader's shares and offers of two projects to the scope that they have of both.

    A reader of only one project loses that share or offer. The projects are about to be mixed:
    nothing private may become readable, and nothing may arrive that the reader has not accepted.
    """
    shared = [shares.get_by_reader(records, project) for project in (one, other)]
    offered = [offers.get_by_reader(records, project) for project in (one, other)]
    for reader in set[str]().union(*shared, *offered):
        reader_shares = [side.get(reader) for side in shared]
        reader_offers = [side.get(reader) for side in offered]
        accepted = min(map(scope_width, reader_shares))
        pairs = zip(reader_shares, reader_offers, strict=True)
        allowed = min(max(scope_width(share), scope_width(offer)) for share, offer in pairs)
        for share in filter(None, reader_shares):
            if scope_width(share) != accepted:
                _replace_share(records, share, share.project, _SCOPES_BY_WIDTH[accepted])
        for offer in filter(None, reader_offers):
            scope = _SCOPES_BY_WIDTH[allowed] if allowed > accepted else None
            if offer.scope != scope:
                _replace_offer(records, offer, offer.project, scope)


def _move_accepted_shares(records: Records, merged: str, survivor: str) -> None:
    """Move a merged project's shares to the survivor. A reader who has both keeps the wider one."""
    survivor_shares = shares.get_by_reader(records, survivor)
    for reader, share in shares.get_by_reader(records, merged).items():
        existing = survivor_shares.get(reader)
        is_wider = scope_width(share) > scope_width(existing)
        if existing and is_wider:
            shares.remove(records, existing.id)
        _replace_share(records, share, survivor, share.scope if is_wider else None)


def _move_offers(records: Records, merged: str, survivor: str) -> None:
    """Move a merged project's offers to the survivor, keeping only each reader's widest offer.

    That offer is deleted too if the reader's share of the survivor already covers it.
    """
    shared = shares.get_by_reader(records, survivor)
    moving, existing = (offers.get_by_reader(records, project) for project in (merged, survivor))
    for reader in {*moving, *existing}:
        both = filter(None, (existing.get(reader), moving.get(reader)))
        widest, *others = sorted(both, key=scope_width, reverse=True)
        for other in others:
            offers.remove(records, other.id)
        if scope_width(widest) <= scope_width(shared.get(reader)):
            offers.remove(records, widest.id)
        elif widest.project != survivor:
            _replace_offer(records, widest, survivor, widest.scope)


def _replace_share(
    records: Records, share: ShareRow, project: str, scope: ShareScope | None
) -> None:
    """Delete a share and, unless `scope` is None, give its reader one of `project` under a new id."""
    shares.remove(records, share.id)
    if scope:
        shares.add(records, share.reader, project, scope, share.remotes)


def _replace_offer(
    records: Records, offer: OfferRow, project: str, scope: ShareScope | None
) -> None:
    """Delete an offer and, unless `scope` is None, make one of `project` that is declined if this was."""
    offers.remove(records, offer.id)
    if scope:
        new = offers.add(records, offer.reader, project, scope)
        offers.set_declined(records, new.id, offer.declined)
