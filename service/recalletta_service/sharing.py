"""The `/v1/shares` and `/v1/refusals` routes: offer, accept, list, end and refuse shares.

No response depends on whether a name has an account, until that user accepts an offer.
"""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from recalletta.model import Id
from recalletta.protocol import OneShare, Share, Shares, ShareScope
from recalletta_service.http import api_keys
from recalletta_service.http.errors import HttpError
from recalletta_service.http.operation import ApiCall, Operation
from recalletta_service.storage import Records, offers, shares
from recalletta_service.storage.model import User
from recalletta_service.storage.offers import OfferRow
from recalletta_service.storage.shares import ShareRow
from recalletta_service.sync.share_visibility import get_remotes

MAX_RECEIVED = 1000  # for each reader, whose feed cursor has a position for every share
MAX_FROM_ONE = 200  # so that one owner cannot flood a reader's list
MAX_OFFERS = 1000  # for each owner; without a limit, made-up names could fill the table
MAX_REFUSED = 1000


# The body of `POST /v1/shares`.
class Offer(Struct):
    project: Id
    user: Annotated[str, Meta(max_length=64)]
    scope: ShareScope


# The body and the response of `POST /v1/refusals`: whether to refuse an owner's offers.
class Wish(Struct):
    owner: Annotated[str, Meta(max_length=64)]
    refused: bool


def _handle_list(call: ApiCall) -> Shares:
    """Handle `GET /v1/shares`: return the caller's shares and offers, and the owners they refuse."""
    with call.database.reading(call.user) as records:
        given = [each.to_share() for each in _list_outgoing(records)]
        received = [share.to_share() for share in shares.list_incoming(records)]
        received += (_describe_offer(records, offer) for offer in offers.list_incoming(records))
        return Shares(given, received, offers.list_refused_owners(records))


def _list_outgoing(records: Records) -> list[ShareRow | OfferRow]:
    """Return the user's shares with others: the accepted ones, then the open offers."""
    return [*shares.list_outgoing(records), *offers.list_outgoing(records)]


def _describe_offer(records: Records, offer: OfferRow) -> Share:
    """Return an offer with its project's name and remotes, which help the reader to decide."""
    if not (project := Records(records.db, offer.owner).get_project(offer.project)):
        return offer.to_share()
    remote_names = sorted(remote.removeprefix("remote:") for remote in get_remotes(project))
    return replace(offer.to_share(), name=project.name, remotes=remote_names)


def _handle_offer(call: ApiCall) -> OneShare:
    """Handle `POST /v1/shares`: offer a project to a user, or change the scope that they have.

    An accepted share is narrowed at once. A wider scope is only offered, and must be accepted.
    Repeating a declined offer shows it to the reader again. Raise 404 if the project is unknown,
    and 400 if it was merged into another, the user's name is invalid, or a limit is reached.
    """
    request: Offer = call.params
    with call.database.writing(call.user) as records:
        if not (project := records.get_project(request.project)):
            raise HttpError(404, "not_found", "You have uploaded no project with this id.")
        if (
            records.resolve_project(project.id) != project.id
        ):  # it now holds more than the owner chose
            problem = "This project was merged into another. Sync, and share that one if you wish."
            raise HttpError(400, "invalid_request", problem)
        _validate_user_name(call.user, request.user)
        share = shares.get_by_reader(records, project.id).get(request.user)
        offer = offers.get_by_reader(records, project.id).get(request.user)
        if offer and offer.scope == request.scope:
            offers.set_declined(records, offer.id, False)
            return OneShare(offer.to_share())
        if offer:
            offers.remove(records, offer.id)
        if share and share.scope == request.scope:
            return OneShare(share.to_share())
        if share and share.scope == "sessions":
            shares.remove(records, share.id)
            narrower = shares.add(records, share.reader, project.id, request.scope, share.remotes)
            return OneShare(narrower.to_share())
        if not (share or offer):
            _check_offer_limits(records, request.user)
        return OneShare(offers.add(records, request.user, project.id, request.scope).to_share())


def _validate_user_name(caller: User, name: str) -> None:
    """Raise 400 if `name` is the caller's own, or cannot be a user's name."""
    if name == caller.name:
        raise HttpError(400, "invalid_request", "That is your own name.")
    if not api_keys.is_user_name(name):
        raise HttpError(400, "invalid_request", api_keys.USER_NAME_RULE)


def _check_offer_limits(records: Records, reader: str) -> None:
    """Raise 400 if the owner has too many shares with this reader, or too many open offers."""
    given = [each.to_share() for each in _list_outgoing(records)]
    if len({share.project for share in given if share.user == reader}) >= MAX_FROM_ONE:
        problem = f"You can give one user at most {MAX_FROM_ONE} shares. Revoke one first."
        raise HttpError(400, "invalid_request", problem)
    if sum(not share.accepted for share in given) >= MAX_OFFERS:
        problem = f"At most {MAX_OFFERS:,} of your shares can wait for readers. Revoke one first."
        raise HttpError(400, "invalid_request", problem)


def _handle_accept(call: ApiCall) -> OneShare:
    """Handle `POST /v1/shares/{id}/accept`: turn an offer into a share, replacing a narrower one.

    The share keeps the offer's id, so the owner can still revoke it by that id. Accepting twice
    changes nothing. Raise 404 for an unknown id, and 400 if the caller reads too many shares.
    """
    with call.database.reading(call.user) as records:
        incoming = shares.list_incoming(records)
        found = _require_share(call, [*incoming, *offers.list_incoming(records)])
    with call.database.writing(found.owner) as records:
        offer = _require_share(
            call, _list_outgoing(records)
        )  # it may have been revoked or accepted meanwhile
        if isinstance(offer, ShareRow):
            return OneShare(offer.to_share())
        if narrower := shares.get_by_reader(records, offer.project).get(offer.reader):
            shares.remove(records, narrower.id)
        elif len(incoming) >= MAX_RECEIVED:
            problem = f"A user reads at most {MAX_RECEIVED:,} shares. You must leave one first."
            raise HttpError(400, "invalid_request", problem)
        offers.remove(records, offer.id)
        project = records.get_project(offer.project)
        hashes = shares.hash_remotes(get_remotes(project) if project else ())
        share = shares.add(records, call.user, offer.project, offer.scope, hashes, offer.id)
    return OneShare(share.to_share())


def _handle_delete(call: ApiCall) -> OneShare:
    """Handle `DELETE /v1/shares/{id}`: revoke, leave or decline a share, and return it.

    The owner deletes both the share and the offer that the reader has of the project. A reader
    leaves the share if the id names it, and in any case declines the project's open offer. Raise
    404 for an unknown id.
    """
    with call.database.reading(call.user) as records:
        known = [
            *_list_outgoing(records),
            *shares.list_incoming(records),
            *offers.list_incoming(records),
        ]
    found = _require_share(call, known)
    ended = found.to_share()
    is_owner = found.owner == call.user
    with call.database.writing(found.owner) as records:
        share = shares.get_by_reader(records, ended.project).get(ended.user)
        if share and (is_owner or share.id == ended.id):
            shares.remove(records, share.id)
        if offer := offers.get_by_reader(records, ended.project).get(ended.user):
            if is_owner:
                offers.remove(records, offer.id)
            else:  # an offer that vanished would tell its owner that the name has an account
                offers.set_declined(records, offer.id, True)
    return OneShare(ended)


def _require_share(call: ApiCall, known: list[ShareRow | OfferRow]) -> ShareRow | OfferRow:
    """Return the share or offer among `known` whose id is in the URL, or raise 404."""
    for each in known:
        if each.id == call.path["id"]:
            return each
    raise HttpError(404, "not_found", "No share has this id.")


def _handle_refusal(call: ApiCall) -> Wish:
    """Handle `POST /v1/refusals`: hide all of an owner's offers from the caller, or show them
    again.

    Declining is not enough, since an owner can make offers faster than they are declined. Raise 400
    if the name is invalid, or the caller refuses too many owners.
    """
    request: Wish = call.params
    _validate_user_name(call.user, request.owner)
    with call.database.writing(call.user) as records:
        if (
            request.refused
            and len({request.owner, *offers.list_refused_owners(records)}) > MAX_REFUSED
        ):
            problem = f"You can refuse at most {MAX_REFUSED:,} users. Allow one again first."
            raise HttpError(400, "invalid_request", problem)
        offers.set_refused(records, request.owner, request.refused)
    return request


OPERATIONS = [
    Operation(
        "GET", "/v1/shares", _handle_list, "List shares, given and received", None, {200: Shares}
    ),
    Operation(
        "POST", "/v1/shares", _handle_offer, "Offer a user a project", Offer, {200: OneShare}
    ),
    Operation(
        "POST", "/v1/shares/{id}/accept", _handle_accept, "Accept a share", None, {200: OneShare}
    ),
    Operation(
        "DELETE",
        "/v1/shares/{id}",
        _handle_delete,
        "Revoke or leave a share",
        None,
        {200: OneShare},
    ),
    Operation(
        "POST", "/v1/refusals", _handle_refusal, "Refuse or allow new shares", Wish, {200: Wish}
    ),
]
